"""A solver's step."""

import math
from collections.abc import Sequence

from recaffe.schedule.attributes import Rule
from recaffe.schedule.ops.base import Op, Shapes, Values, require_alike, require_count
from recaffe.schedule.values import Argument, Value


class SquaredNorm(Op):
    """The sum of the squares of all the parts' elements."""

    parts: Values
    y: Value

    def check(self, shapes: Shapes) -> None:
        require_count(1, shapes, self.y)


class Update(Op):
    """One step of a solver on every parameter; see `Settings`. `second` is empty for some rules."""

    output_names = ("new_weights", "new_gradients", "new_first", "new_second")
    rule: Rule
    settings: Argument
    #: For each parameter, what multiplies the rate and the decay.
    multipliers: tuple[tuple[float, float], ...]
    weights: Values
    gradients: Values
    first: Values
    second: Values
    squared_norm: Value | None = None
    loss: Value | None = None
    new_weights: Values
    new_gradients: Values
    new_first: Values
    new_second: Values

    def states(self) -> list[tuple[Value, ...]]:
        """For each parameter: its weights, gradient and history."""
        second = (self.second,) if self.second else ()
        return list(zip(self.weights, self.gradients, self.first, *second, strict=True))

    def check(self, shapes: Shapes) -> None:
        for weights, *others in self.states():
            require_count(math.prod(shapes[weights]), shapes, *others)
        for pair in self.accumulators():
            require_alike(shapes, *pair)
        require_count(1, shapes, self.squared_norm, self.loss)

    def accumulators(self) -> Sequence[tuple[Value, Value]]:
        old = self.weights + self.gradients + self.first + self.second
        return list(zip(self.outputs, old, strict=True))


class Average(Op):
    """average += share * (weights - average), for every parameter.

    If `settings` are guarded and the loss is not finite, nothing changes, as in `Update`.
    """

    output_names = ("new_averages",)
    share: Argument
    weights: Values
    averages: Values
    settings: Argument
    loss: Value | None = None
    new_averages: Values

    def states(self) -> list[tuple[Value, ...]]:
        return list(zip(self.weights, self.averages, strict=True))

    def check(self, shapes: Shapes) -> None:
        for pair in (*self.states(), *self.accumulators()):
            require_alike(shapes, *pair)
        require_count(1, shapes, self.loss)

    def accumulators(self) -> Sequence[tuple[Value, Value]]:
        return list(zip(self.new_averages, self.averages, strict=True))

"""What solvers need: the update, and dot products for losses and norms."""

import math
from collections.abc import Sequence

import numpy as np

from recaffe.backends.arguments import Learnable, Update
from recaffe.backends.cpu.jit.program import float_bits
from recaffe.backends.cpu.layouts import Filters
from recaffe.backends.cpu.operations.addresses import Operations, check_counts, modified, source
from recaffe.backends.cpu.programs import flat
from recaffe.backends.tensor import Tensor


def _filter_layout(tensor: Tensor) -> Filters | None:
    """The tensor's layout, if it has been used as filters of its shape."""
    layout = tensor.storage.layout
    return layout if isinstance(layout, Filters) and layout.shape == tensor.shape else None


class SolverOperations(Operations):
    def dot(self, a: Tensor, b: Tensor) -> float:
        if a.count == 1:
            return a.storage.read_host().item(0) * b.storage.read_host().item(0)
        layout = _filter_layout(a)
        if layout is not None and layout.count != math.prod(layout.shape):
            layout = None  # The numbers that fill up its panels must not count.
        result = np.zeros(1, np.float32)
        if a.count:
            program = self.machine.program(a, flat.dot, a.count)
            self.machine.run(program, source(a, layout), source(b, layout), result.ctypes.data)
        return result.item()

    def update(self, learnables: Sequence[Learnable], update: Update) -> None:
        """Weights, gradient and history share one layout, so the update is a flat pass."""
        parameters = []
        for each in learnables:
            values = each.values
            frozen = each.rate_multiplier == 0 and all(h.storage.is_zero for h in each.history)
            if frozen and update.rule in ("sgd", "nesterov"):
                each.gradient.clear()
            elif values.count:
                check_counts(values.count, each.gradient, *each.history)
                layout = _filter_layout(values)
                parameters.append(
                    (
                        modified(values, layout),
                        modified(each.gradient, layout),
                        modified(each.history[0], layout),
                        modified(each.history[1], layout) if len(each.history) > 1 else 0,
                        values.count if layout is None else layout.count,
                        each.rate_multiplier,
                        each.decay_multiplier,
                    )
                )
        if parameters:
            named = update._asdict() | {"rest": 1 - update.momentum, "rest2": 1 - update.momentum2}
            numbers = [float_bits(named[name]) for name in flat.UPDATE_OPERANDS[:-2]]
            owner = learnables[0].values
            program = self.machine.program(owner, flat.update, update.rule, tuple(parameters))
            self.machine.run(program, *numbers, int(update.l1), int(update.keep_step))

"""The built-in solvers. `schedule.attributes.Settings` has their formulas side by side."""

import math
from typing import Any, ClassVar

from recaffe.errors import Error
from recaffe.schedule.attributes import Rule, Settings
from recaffe.solvers.fields import SolverSource, read_definition
from recaffe.solvers.registry import register_solver
from recaffe.solvers.solver import Solver


@register_solver("SGD")
class SGDSolver(Solver):
    """Gradient descent with momentum: h = momentum * h + rate * g, and the step is h."""

    __module__ = "caffe"


@register_solver("Nesterov")
class NesterovSolver(SGDSolver):
    """Nesterov's accelerated gradient, as Sutskever et al. (2013) state it."""

    __module__ = "caffe"
    _rule = "nesterov"


@register_solver("AdaGrad")
class AdaGradSolver(SGDSolver):
    """Divides each step by the root of all squared gradients so far (Duchi et al., 2011)."""

    __module__ = "caffe"
    _rule = "adagrad"

    def _check_rule(self) -> None:
        _refuse_momentum(self)


@register_solver("RMSProp")
class RMSPropSolver(SGDSolver):
    """As AdaGrad, with a mean that decays by `rms_decay` (Tieleman and Hinton, 2012)."""

    __module__ = "caffe"
    _rule = "rmsprop"

    def _check_rule(self) -> None:
        _refuse_momentum(self)
        _require_decay(self, "rms_decay")

    def _adjusted(self, settings: Settings) -> Settings:
        return settings._replace(momentum2=self.param.rms_decay)


@register_solver("AdaDelta")
class AdaDeltaSolver(SGDSolver):
    """Scales by the ratio of past steps to past gradients, decayed by `momentum` (Zeiler, 2012)."""

    __module__ = "caffe"
    history_count = 2
    _rule = "adadelta"


@register_solver("Adam")
class AdamSolver(SGDSolver):
    """Adam (Kingma and Ba, 2015), with `momentum` and `momentum2` as its two decays.

    As in Caffe, `delta` is added to the root before the bias correction.
    """

    __module__ = "caffe"
    history_count = 2
    _rule: ClassVar[Rule] = "adam"

    def _check_rule(self) -> None:
        _require_decay(self, "momentum")
        _require_decay(self, "momentum2")

    def _adjusted(self, settings: Settings) -> Settings:
        steps, momentum2 = self.iter + 1, self.param.momentum2
        correction = math.sqrt(1 - momentum2**steps) / (1 - settings.momentum**steps)
        return settings._replace(rate=settings.rate * correction, momentum2=momentum2)


@register_solver("AdamW")
class AdamWSolver(AdamSolver):
    """Adam with decoupled weight decay (Loshchilov and Hutter, 2019), as PyTorch has it.

    Each step takes rate * weight_decay of the weight, `delta` is added to the root after the bias
    correction, and `momentum` is 0.9 unless it is given.
    """

    __module__ = "caffe"
    _rule = "adamw"

    def __init__(
        self, source: SolverSource, *, lean: bool = False, precision: str = "float32", **fields: Any
    ) -> None:
        definition = read_definition(source, fields)
        if not definition.param.HasField("momentum"):
            definition.param.momentum = 0.9
        super().__init__(definition, lean=lean, precision=precision)

    def _adjusted(self, settings: Settings) -> Settings:
        steps, momentum2 = self.iter + 1, self.param.momentum2
        root = math.sqrt(1 - momentum2**steps)
        correction = root / (1 - settings.momentum**steps)
        return settings._replace(
            rate=settings.rate * correction,
            decay=settings.decay / correction,
            delta=settings.delta * root,
            momentum2=momentum2,
        )


def _refuse_momentum(solver: Solver) -> None:
    if solver.param.momentum:
        raise Error(
            f"Momentum cannot be used with {solver.type}. "
            f"Remove `momentum: {solver.param.momentum:g}`."
        )


def _require_decay(solver: Solver, field: str) -> None:
    value = getattr(solver.param, field)
    if not 0 <= value < 1:
        raise Error(f"{solver.type} needs a {field} of at least 0 and below 1, not {value:g}.")

"""BatchNorm and its gradient. `passes.sums` has given each the sums that it starts from."""

from collections.abc import Callable
from typing import Any

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.operations.maps import apply, clear, epilogue_of
from recaffe.backends.cpu.passes.sums import SummingConvolve, SummingMap, Sums, norm_of
from recaffe.backends.cpu.programs import batch_norm as programs
from recaffe.backends.cpu.programs.batch_norm import NORM_OPERANDS, Settings
from recaffe.schedule import ops
from recaffe.schedule.formula import RESULT, Formula, rectify

_RECTIFIER = Formula.of(rectify(RESULT))


def launch_summing(
    op: ops.Op, b: Binding, build: Callable[..., None], *key: Any, **operands: Any
) -> None:
    """As `b.launch` for a program whose key ends with its epilogue's form, and with op's sums."""
    if not isinstance(op, Sums | SummingMap | SummingConvolve):
        b.launch(build, *key, **operands)
        return
    channels = b.count(op.sums) // 2
    if op.gradient is None:
        b.launch(programs.with_sums, channels, None, build, *key, sums=op.sums, **operands)
        return
    settings, names = Settings(op.gradient.eps, op.gradient.ceiling), op.gradient.names
    operands |= dict.fromkeys(NORM_OPERANDS) | dict(zip(names, op.norm, strict=True))
    b.launch(programs.with_sums, channels, settings, build, *key, sums=op.sums, **operands)


def sums(op: Sums | SummingMap, b: Binding) -> None:
    y, formula = (op.x, None) if isinstance(op, Sums) else (op.y, op.formula)
    if count := b.count(y):
        form, operands, _ = epilogue_of(formula, has_usual=False)
        launch_summing(op, b, programs.visit, count, b.shapes[y][1], form, y=y, **operands)


def batch_norm(op: ops.BatchNorm, b: Binding) -> None:
    if not (count := b.count(op.x)):
        clear(op.mean, b)
        clear(op.variance, b)
        return
    ceiling, rest = None, op.epilogue
    if rest is not None and rest.has_form_of(_RECTIFIER):
        ceiling, rest = rest.numbers[0], None
    form, operands, rest = epilogue_of(rest, has_usual=False)
    operands = operands | {
        name: getattr(op, name) for name in ("x", "y", "sums", "mean", "variance")
    }
    key = count, b.shapes[op.x][1], Settings(op.eps, ceiling), form
    b.launch(programs.batch_norm, *key, norm_scale=op.scale, norm_shift=op.shift, **operands)
    apply(rest, op.y, b)


def batch_norm_gradient(op: ops.BatchNormGradient, b: Binding) -> None:
    adds = op.scale_total is not None, op.shift_total is not None
    if not (count := b.count(op.x)):
        for value, has_total in zip((op.dscale, op.dshift), adds, strict=True):
            if value is not None and not has_total:
                clear(value, b)
        return
    operands = {name: getattr(op, name) for name in ("dy", "dx", "dscale", "dshift", "sums")}
    key = count, b.shapes[op.x][1], Settings(op.eps, op.ceiling), adds
    b.launch(programs.batch_norm_backward, *key, **operands, **norm_of(op))

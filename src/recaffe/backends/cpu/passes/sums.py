"""Moving sums over pixels into an op that has those pixels in its cache anyway."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from recaffe.backends.cpu.layouts import PLAIN
from recaffe.backends.cpu.passes.chains import runs_in_bands
from recaffe.backends.cpu.passes.orders import Orders
from recaffe.schedule import ops
from recaffe.schedule.formula import (
    CHANNEL,
    FULL,
    ITEM_AND_CHANNEL,
    RESULT,
    Formula,
    rectify_gradient,
)
from recaffe.schedule.ops.base import check_formula, require, require_alike, require_count
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment
from recaffe.schedule.values import Value

_PLAIN = Formula.of(Value.of_shape())
_RECTIFIER_GRADIENT = Formula.of(rectify_gradient(Value.of_shape(), RESULT))


class ParameterGradients(ops.FilterGradient):
    """Perhaps also `dbias`, the sum of dy for each channel."""

    output_names = ("y", "dbias")
    #: Whether dy comes from a max pooling that leaves most of it zero.
    is_pooled: bool = False
    bias_total: Value | None = None
    dbias: Value | None = None

    def check(self, shapes: ops.Shapes) -> None:
        super().check(shapes)
        require_count(shapes[self.dy][1], shapes, self.bias_total, self.dbias)

    def accumulators(self) -> Sequence[tuple[Value, Value]]:
        bias = self.bias_sum()
        return [*super().accumulators(), *(bias.accumulators() if bias else ())]

    def bias_sum(self) -> ops.Sum | None:
        if self.dbias is None:
            return None
        formula = _PLAIN._replace(operands=(self.dy,))
        return ops.Sum(formula=formula, span=CHANNEL, total=self.bias_total, y=self.dbias)


class Gradient(NamedTuple):
    """Of a `BatchNormGradient`: its numbers, and the names of those of `norm_of` that it has."""

    eps: float
    ceiling: float | None
    names: tuple[str, ...]


class Sums(ops.Op):
    """What a `BatchNorm` needs of x for each channel. With a `gradient` and its values in `norm`,
    it is what that needs of its dy, which x then is."""

    output_names = ("sums",)
    x: Value
    norm: ops.Values = ()
    gradient: Gradient | None = None
    sums: Value

    def check(self, shapes: ops.Shapes) -> None:
        _check_sums(self, self.x, shapes)


class SummingMap(ops.Op):
    """A `Map`, and the `Sums` of y."""

    output_names = ("y", "sums")
    formula: Formula
    norm: ops.Values = ()
    gradient: Gradient | None = None
    y: Value
    sums: Value

    def check(self, shapes: ops.Shapes) -> None:
        check_formula(self.formula, shapes[self.y], shapes)
        _check_sums(self, self.y, shapes)

    def in_place(self) -> Sequence[tuple[Value, Sequence[Value]]]:
        return ((self.y, self.formula.covering(FULL)),)


class SummingConvolve(ops.Convolve):
    """Also the `Sums` of y."""

    output_names = ("y", "sums")
    norm: ops.Values = ()
    gradient: Gradient | None = None
    sums: Value

    def check(self, shapes: ops.Shapes) -> None:
        super().check(shapes)
        _check_sums(self, self.y, shapes)


def _check_sums(op: Sums | SummingMap | SummingConvolve, x: Value, shapes: ops.Shapes) -> None:
    require(x.rank > 1, shapes[x])
    require_alike(shapes, x, *op.norm[:1])
    require_count(shapes[x][1], shapes, *op.norm[1:])
    require_count(2 * shapes[x][1], shapes, op.sums)


def norm_of(op: ops.BatchNormGradient) -> dict[str, Value | None]:
    return {
        f"norm_{name}": getattr(op, name) for name in ("x", "mean", "variance", "scale", "shift")
    }


def fuse_sums(segment: Segment, orders: Orders) -> tuple[Segment, Orders]:
    kinds = set(map(type, segment.ops))
    if ops.FilterGradient in kinds:
        segment = _with_parameter_gradients(segment)
    if ops.BatchNorm in kinds or ops.BatchNormGradient in kinds:
        segment = _with_sums_for_norms(segment, orders)
    return segment, orders


def _with_sums_for_norms(segment: Segment, orders: Orders) -> Segment:
    """The op that writes a BatchNorm's input takes its sums if it can, or else a new op does."""
    uses = Uses(segment)
    replaced: dict[ops.Op, list[ops.Op]] = {}
    for op in segment.ops:
        if not isinstance(op, ops.BatchNorm | ops.BatchNormGradient):
            continue
        x = op.x if isinstance(op, ops.BatchNorm) else op.dy
        sums = Value(lambda size=op.x.size: (2 * math.prod(size()[1:2]),), 1)  # type: ignore[misc]
        orders[sums] = PLAIN
        fields: dict[str, Any] = {"sums": sums, "norm": ()}
        if isinstance(op, ops.BatchNormGradient):
            names, values = zip(
                *(pair for pair in norm_of(op).items() if pair[1] is not None), strict=True
            )
            fields.update(norm=values, gradient=Gradient(op.eps, op.ceiling, names))
        writer, replaced[op] = uses.writer.get(x), [op.replace(sums=sums)]
        if (
            writer is not None
            and writer not in replaced
            and (kind := _summing_kind(writer))
            and all(uses.is_ready(value, writer) for value in fields["norm"])
        ):
            replaced[writer] = [kind(**writer.fields(), **fields)]
        else:
            replaced[op].insert(0, Sums(x=x, layers=op.layers, direction=op.direction, **fields))
    return segment._replace(
        ops=tuple([new for op in segment.ops for new in replaced.get(op, [op])])
    )


def _summing_kind(op: ops.Op) -> type[ops.Op] | None:
    """An epilogue's kernel does not know the items of the batch."""
    if type(op) is ops.Map and ITEM_AND_CHANNEL not in op.formula.spans:
        return None if ops.is_narrow(op) else SummingMap
    if type(op) is ops.Convolve and runs_in_bands(op):
        return None if op.epilogue and ITEM_AND_CHANNEL in op.epilogue.spans else SummingConvolve
    return None


def _with_parameter_gradients(segment: Segment) -> Segment:
    pooled = {op.y for op in segment.ops if type(op) is ops.MaxPoolGradient and _thins_out(op)}
    result: list[ops.Op] = []
    for op in segment.ops:
        if type(op) is ops.FilterGradient:
            fields, last = op.fields(), result[-1] if result else None
            if type(last) is ops.Sum and _is_of_bias(last, op):
                fields.update(bias_total=last.total, dbias=last.y)
                result.pop()
            op = ParameterGradients(is_pooled=op.dy in pooled, **fields)
        result.append(op)
    return segment._replace(ops=tuple(result))


def _thins_out(op: ops.MaxPoolGradient) -> bool:
    keeps_zeros = op.epilogue is None or op.epilogue.has_form_of(_RECTIFIER_GRADIENT)
    return keeps_zeros and math.prod(op.bound_unchecked().window.stride) >= 4


def _is_of_bias(total: ops.Sum, op: ops.FilterGradient) -> bool:
    return (
        total.span == CHANNEL
        and total.formula.has_form_of(_PLAIN)
        and total.domain is op.dy
        and total.y not in op.inputs
    )

"""Moving sums over pixels into an op that has those pixels in its cache anyway."""

from collections.abc import Sequence

from recaffe.backends.cpu.passes.orders import Orders
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL, Formula
from recaffe.schedule.program import Segment
from recaffe.schedule.values import Value

_PLAIN = Formula.of(Value.of_shape())


class FilterAndBiasGradient(ops.FilterGradient):
    """Also `dbias`, the sum of dy for each channel."""

    output_names = ("y", "dbias")
    bias_total: Value | None = None
    dbias: Value

    def check(self, shapes: ops.Shapes) -> None:
        super().check(shapes)
        self.bias_sum().check(shapes)

    def accumulators(self) -> Sequence[tuple[Value, Value]]:
        return [*super().accumulators(), *self.bias_sum().accumulators()]

    def bias_sum(self) -> ops.Sum:
        formula = _PLAIN._replace(operands=(self.dy,))
        return ops.Sum(formula=formula, span=CHANNEL, total=self.bias_total, y=self.dbias)


def fuse_sums(segment: Segment, orders: Orders) -> tuple[Segment, Orders]:
    result: list[ops.Op] = []
    for op in segment.ops:
        last = result[-1] if result else None
        if type(op) is ops.FilterGradient and type(last) is ops.Sum and _is_of_bias(last, op):
            fields = op.fields() | {"bias_total": last.total, "dbias": last.y}
            result[-1] = FilterAndBiasGradient(**fields)
        else:
            result.append(op)
    return segment._replace(ops=tuple(result)), orders


def _is_of_bias(total: ops.Sum, op: ops.FilterGradient) -> bool:
    return (
        total.span == CHANNEL
        and total.formula.has_form_of(_PLAIN)
        and total.domain is op.dy
        and total.y not in op.inputs
    )

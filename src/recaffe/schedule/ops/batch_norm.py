"""Normalising by a batch's statistics."""

from collections.abc import Sequence

from recaffe.schedule.ops.base import Op, Producer, Shapes, require, require_alike, require_count
from recaffe.schedule.values import Value


class BatchNorm(Producer):
    """y = (x - mean) / sqrt(variance + eps) * scale + shift, with the batch's biased statistics."""

    output_names = ("y", "mean", "variance")
    x: Value
    eps: float
    scale: Value | None = None
    shift: Value | None = None
    #: Two numbers for each channel, which a backend's own pass has had another op work out.
    sums: Value | None = None
    mean: Value
    variance: Value

    def check(self, shapes: Shapes) -> None:
        _check_norm(self, shapes, self.y)
        super().check(shapes)


class BatchNormGradient(Op):
    """The gradients of a `BatchNorm`, and of a rectifier after it if there is a `ceiling`.

    `rectified` is what that rectifier gave, which a backend may read or work out again.
    """

    output_names = ("dx", "dscale", "dshift")
    x: Value
    dy: Value
    mean: Value
    variance: Value
    eps: float
    scale: Value | None = None
    shift: Value | None = None
    ceiling: float | None = None
    rectified: Value | None = None
    #: As for a `BatchNorm`.
    sums: Value | None = None
    scale_total: Value | None = None
    shift_total: Value | None = None
    dx: Value
    dscale: Value | None = None
    dshift: Value | None = None

    def check(self, shapes: Shapes) -> None:
        _check_norm(self, shapes, self.dy, self.dx, self.rectified)
        sums = self.scale_total, self.shift_total, self.dscale, self.dshift
        require_count(shapes[self.x][1], shapes, *sums)

    def in_place(self) -> Sequence[tuple[Value, Sequence[Value]]]:
        return ((self.dx, (self.dy,)),)

    def accumulators(self) -> Sequence[tuple[Value, Value]]:
        pairs = (self.dscale, self.scale_total), (self.dshift, self.shift_total)
        return [(new, old) for new, old in pairs if new is not None and old is not None]


def _check_norm(op: BatchNorm | BatchNormGradient, shapes: Shapes, *images: Value | None) -> None:
    require_alike(shapes, op.x, *images)
    require(op.x.rank > 1, shapes[op.x])
    require_count(shapes[op.x][1], shapes, op.mean, op.variance, op.scale, op.shift)
    require_count(2 * shapes[op.x][1], shapes, op.sums)

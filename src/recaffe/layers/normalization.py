"""Normalising by a batch's statistics, and by a neighbourhood's energy."""

import math
from collections.abc import Sequence
from typing import Any

from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.layers.windows import check_reach
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.attributes import Response, Window
from recaffe.schedule.formula import equal, per_channel, power, scalar, sqrt, where
from recaffe.schedule.passes.batch_norm import standardized
from recaffe.schedule.values import Term, Value, late


def normalize_batch(g: Lowering, channels: int, eps: float, **terms: Value) -> ops.BatchNorm:
    """Normalise bottom 0, and keep the statistics for `batch_statistics`."""
    statistics: Any = {name: Value.of_shape(channels) for name in ("mean", "variance")}
    op = g.emit(ops.BatchNorm, x=g.bottom(), eps=eps, y=g.like_top(), **statistics, **terms)
    for name, value in statistics.items():
        g.save(name, value)
    return op


def batch_statistics(g: Lowering, channels: int, eps: float) -> dict[str, Any]:
    """What a `BatchNormGradient` needs of the forward pass."""
    saved = {name: g.saved(name, Value.of_shape(channels)) for name in ("mean", "variance")}
    return {"x": g.bottom(), **saved, "eps": eps}


@register("BatchNorm")
class BatchNorm(Layer):
    """y = (x - mean) / sqrt(variance + eps) for each channel. Scale supplies the affine part.

    TRAIN uses the batch's statistics and TEST the stored ones, unless `use_global_stats` decides.
    The three blobs are running sums of the mean, of the unbiased variance and of 1, each
    multiplied by `moving_average_fraction` at every pass; the third divides the other two.
    """

    fields = ("batch_norm_param",)
    in_place = True

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.batch_norm_param
        if len(bottom[0].dims) < 2:
            raise Error(f"its bottom must have a channel axis, but is {bottom[0].dims}")
        chosen = param.HasField("use_global_stats")
        self.uses_batch = not (param.use_global_stats if chosen else self.phase == pb.TEST)
        self.eps, self.fraction = param.eps, param.moving_average_fraction
        self.channels = bottom[0].dims[1]
        for size in (self.channels, self.channels, 1):
            self.add_parameter((size,))
        self.recomputes = self.uses_batch
        self.backward_reads = Reads.BOTTOMS if self.uses_batch else Reads.NOTHING
        self.warned = False

    def param_specs(self) -> Sequence[pb.ParamSpec]:
        """The statistics are not learned, whatever the definition says."""
        specs = [pb.ParamSpec() for _ in range(max(3, len(self.param.param)))]
        for spec, written in zip(specs, self.param.param, strict=False):
            spec.CopyFrom(written)
        for spec in specs:
            spec.lr_mult = 0
        return specs

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        if bottom[0].dims[1:2] != (self.channels,):
            raise Error(f"it has {self.channels} channels, but its bottom is {bottom[0].dims}")
        super().reshape(bottom, top)

    def inspect(self) -> None:
        uses_stored = self.phase == pb.TEST and not self.uses_batch
        if uses_stored and not self.warned and not self.blobs[2].values.read_host().any():
            self.warned = True
            warn(
                "BatchNorm layers are being used with empty statistics, which multiplies their "
                "input by 1/sqrt(eps). Train the net or load its weights first."
            )

    def lower(self, g: Lowering) -> Sequence[Value]:
        if not self.uses_batch:
            scale, shift = self._stored_terms(g)
            return [g.map(g.bottom() * scale + shift)]
        op, size = normalize_batch(g, self.channels, self.eps), g.like_bottom().size

        def unbiased() -> float:
            count = math.prod(size()) // max(self.channels, 1)
            return count / (count - 1) if count > 1 else 1

        for index, term in enumerate((op.mean, op.variance * late(unbiased), 1.0)):
            g.set_parameter(index, g.parameter(index) * self.fraction + term)
        return [op.y]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        if not self.uses_batch:
            return [g.map(g.dy() * self._stored_terms(g)[0])]
        statistics = batch_statistics(g, self.channels, self.eps)
        return [g.emit(ops.BatchNormGradient, dy=g.dy(), dx=g.like_bottom(), **statistics).dx]

    def recompute_top(self, g: Lowering) -> Value:
        return g.map(standardized(**batch_statistics(g, self.channels, self.eps)))

    def _stored_terms(self, g: Lowering) -> tuple[Term, Term]:
        means, variances = per_channel(g.parameter(0)), per_channel(g.parameter(1))
        weight = scalar(g.parameter(2))
        share = where(equal(weight, 0.0), weight, 1 / weight)
        scale = 1 / sqrt(variances * share + self.eps)
        return scale, -means * share * scale


@register("LRN")
class LRN(Layer):
    """Local response normalisation, with n = `local_size` and zeros beyond the edges.

    ACROSS_CHANNELS: y = x (k + alpha / n Σx²)^-beta, summed over the n channels around x.
    WITHIN_CHANNEL: y = x (1 + alpha / n² Σx²)^-beta, summed over the n by n square around x.
    """

    fields = ("lrn_param",)
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.lrn_param
        size = param.local_size
        if size % 2 == 0:
            raise Error(f"local_size must be odd, but is {size}")
        self.response = Response(size, param.alpha, param.beta, param.k)
        self.across = param.norm_region == param.ACROSS_CHANNELS
        self.square = Window((size, size), (1, 1), (size // 2, size // 2), (1, 1))

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        if len(dims) != 4:
            raise Error(f"its bottom must have 4 axes, but is {dims}")
        if not self.across:
            check_reach(self.square, dims, dims[2:])
        super().reshape(bottom, top)

    def lower(self, g: Lowering) -> Sequence[Value]:
        x = g.bottom()
        if self.across:
            return [g.op(ops.Lrn, x, x=x, response=self.response)]
        return [g.map(x * power(self._base(g, x), -self.response.beta))]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        x, dy, (_, alpha, beta, _) = g.bottom(), g.dy(), self.response
        if self.across:
            return [g.op(ops.Lrn, x, x=x, dy=dy, response=self.response)]
        base = self._base(g, x)
        direct = g.map(dy * power(base, -beta))
        return [g.map(direct - 2 * alpha * beta * x * self._average(g, direct * x / base))]

    def _base(self, g: Lowering, x: Value) -> Value:
        return g.map(1 + self.response.alpha * self._average(g, x * x))

    def _average(self, g: Lowering, term: Term) -> Value:
        return g.op(ops.AveragePool, g.like_bottom(), x=g.map(term), window=self.square)

"""Normalising by a batch's statistics, and by a neighbourhood's energy."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.graph.fork_settings import has_intel_scale
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.layers.batch_groups import BatchGroups
from recaffe.layers.windows import check_reach
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.attributes import Response, Window
from recaffe.schedule.formula import CHANNEL, equal, per_channel, power, scalar, sqrt, where
from recaffe.schedule.passes.batch_norm import standardized
from recaffe.schedule.values import Term, Value, late

_ONES = pb.FillerParameter(value=1)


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

    With NVIDIA's `scale_bias`, two more blobs are a learned scale and bias. The first two are then
    moving averages, which start from the first batch; the third is not read; and `eps` is at least
    1e-5. Intel's `use_weight_bias` adds the same two blobs to the running sums.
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
        #: Whether the statistics are NVIDIA's averages, and not sums.
        self.keeps_averages, fillers = _scale_and_bias(self.param)
        for _ in range(2):
            self.add_parameter((self.channels,))
        self.add_parameter((1,), _ONES if self.keeps_averages else None)
        for filler in fillers:
            self.add_parameter((self.channels,), filler)
        if self.keeps_averages:
            self.eps = max(self.eps, 1e-5)
        self.groups = None
        if param.stats_batch_size and self.uses_batch:
            self.groups = BatchGroups(param.stats_batch_size, self.eps)
        self.statistics = range(3) if self.uses_batch else ()
        self.recomputes = self.uses_batch and not (fillers or self.groups)
        self.backward_reads = Reads.BOTTOMS if self.uses_batch or fillers else Reads.NOTHING
        self.warned = False

    def param_specs(self) -> Sequence[pb.ParamSpec]:
        """The statistics are not learned, whatever the definition says."""
        specs = [pb.ParamSpec() for _ in range(max(len(self.blobs), len(self.param.param)))]
        for spec, written in zip(specs, self.param.param, strict=False):
            spec.CopyFrom(written)
        for spec in specs[:3]:
            spec.lr_mult = 0
        return specs

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        if bottom[0].dims[1:2] != (self.channels,):
            raise Error(f"it has {self.channels} channels, but its bottom is {bottom[0].dims}")
        if self.groups:
            self.groups.reshape(bottom[0].dims)
        super().reshape(bottom, top)

    def lacks_factor(self, blobs: Sequence[np.ndarray]) -> bool:
        """Whether these blobs hold statistics that their factor of 0 would wipe out."""
        is_zero = not self.keeps_averages and len(blobs) > 2 and not blobs[2].any()
        return is_zero and bool(blobs[0].any() or blobs[1].any())

    def inspect(self) -> None:
        if self.uses_batch or self.warned:
            return
        telling = self.blobs[1 if self.keeps_averages else 2]
        if telling.values.read_host().any():
            return
        if self.lacks_factor([blob.values.read_host() for blob in self.blobs]):
            self.context.warn_once("zero factor", zero_factor(self.name))
        elif self.phase == pb.TEST:
            self.warned = True
            warn(
                "BatchNorm layers are being used with empty statistics, which multiplies their "
                "input by 1/sqrt(eps). Train the net or load its weights first."
            )

    def lower(self, g: Lowering) -> Sequence[Value]:
        y = self._normalize_batch(g) if self.uses_batch else self._normalize_as_stored(g)
        if len(self.blobs) == 3:
            return [y]
        # Stated as a Scale layer would, so that the passes fuse it as they do one.
        scaled = y * per_channel(g.parameter(3))
        return [g.map(scaled + per_channel(g.parameter(4)) if len(self.blobs) == 5 else scaled)]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        dy = incoming = g.dy()
        if len(self.blobs) > 3:
            g.learn_sum(4, lambda: incoming, CHANNEL)
            g.learn_sum(3, lambda: incoming * self.recompute_top(g), CHANNEL)
            dy = g.map(incoming * per_channel(g.parameter(3)))
        if not self.uses_batch:
            return [g.map(dy * self._stored_terms(g)[0])]
        if self.groups:
            return [self.groups.gradient(g, dy)]
        statistics = batch_statistics(g, self.channels, self.eps)
        return [g.emit(ops.BatchNormGradient, dy=dy, dx=g.like_bottom(), **statistics).dx]

    def recompute_top(self, g: Lowering) -> Value:
        """Before any scale and bias."""
        if not self.uses_batch:
            return self._normalize_as_stored(g)
        if self.groups:
            return self.groups.standardized(g)
        return g.map(standardized(**batch_statistics(g, self.channels, self.eps)))

    def _normalize_batch(self, g: Lowering) -> Value:
        groups, size = self.groups, g.like_bottom().size

        def unbiased() -> float:
            count = math.prod(size()) // max(self.channels, 1) // (groups.count if groups else 1)
            if count == 1:
                self.context.warn_once("one value", _one_value(self.name, size()))
            return count / (count - 1) if count > 1 else 1

        kept: Any = self.fraction
        weight: Value | float = 1.0
        if groups:
            y, mean, variance, weight = groups.normalize(g, self.fraction)
            kept = late(lambda: self.fraction**groups.count)
        else:
            op = normalize_batch(g, self.channels, self.eps)
            y, mean, variance = op.y, op.mean, op.variance
        terms: list[Any] = [mean, variance * late(unbiased), weight]
        if self.keeps_averages:  # A variance of 0 has seen no batch yet.
            kept = where(equal(g.parameter(1), 0.0), 0.0, self.fraction)
            terms = [term * (1 - kept) for term in terms[:2]]
        for index, term in enumerate(terms):
            g.set_parameter(index, g.parameter(index) * kept + term)
        return y

    def _normalize_as_stored(self, g: Lowering) -> Value:
        scale, shift = self._stored_terms(g)
        return g.map(g.bottom() * scale + shift)

    def _stored_terms(self, g: Lowering) -> tuple[Term, Term]:
        means, variances = per_channel(g.parameter(0)), per_channel(g.parameter(1))
        share: Any = 1.0
        if not self.keeps_averages:
            weight = scalar(g.parameter(2))
            share = where(equal(weight, 0.0), weight, 1 / weight)
        scale = 1 / sqrt(variances * share + self.eps)
        return scale, -means * share * scale


def zero_factor(name: str, others: int = 0) -> str:
    layers = f"layer {name!r}" + (f" and {others} more" if others else "")
    return (
        f"The BatchNorm statistics of {layers} have a factor of 0 in their third blob, so they "
        "count as zeros, as in Caffe. NVIDIA's fork writes that beside plain averages. If these "
        f"are such, set each factor to 1: net.params[{name!r}][2].data[...] = 1."
    )


def _one_value(name: str, shape: Sequence[int]) -> str:
    return (
        f"BatchNorm layer {name!r} takes its statistics from one value for each channel, as its "
        f"bottom is {tuple(shape)}. It gives zeros, and passes no gradient. Use a larger batch "
        "(iter_size does not help), use_global_stats: true, or caffe.TEST."
    )


def _scale_and_bias(layer: pb.LayerParameter) -> tuple[bool, list[pb.FillerParameter]]:
    """Whether a BatchNorm is NVIDIA's, and the filler of each blob after its third."""
    param = layer.batch_norm_param
    written = {field.name for field, _ in param.ListFields()}
    if param.relu:
        raise Error("relu, of Intel's fork, is not supported. Put a ReLU layer after this one.")
    intel = sorted(written & {"use_weight_bias", "filler", "bias_term", "stats_batch_size"})
    if param.scale_bias or "scale_filler" in written or ("bias_filler" in written and not intel):
        if intel:
            raise Error(f"NVIDIA's scale_bias cannot be combined with Intel's {intel[0]}")
        return True, [param.scale_filler if "scale_filler" in written else _ONES, param.bias_filler]
    if not has_intel_scale(layer):
        return False, []
    scale = param.filler if "filler" in written else _ONES
    return False, [scale, param.bias_filler] if param.bias_term else [scale]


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

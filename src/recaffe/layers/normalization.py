"""Normalising by a batch's statistics, and by a neighbourhood's energy."""

from collections.abc import Sequence

from recaffe.backends.arguments import BatchStatistics, Finish, Response, Window
from recaffe.backends.tensor import Array, Tensor
from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.layers.windows import check_reach
from recaffe.roles import BatchNormalizer, ChannelAffine


@register("BatchNorm")
class BatchNorm(Layer, BatchNormalizer, ChannelAffine):
    """y = (x - mean) / sqrt(variance + eps) for each channel. Scale supplies the affine part.

    TRAIN uses the batch's statistics and TEST the stored ones, unless `use_global_stats` decides.
    The three blobs are running sums of the mean, of the unbiased variance and of 1, each
    multiplied by `moving_average_fraction` at every pass; the third divides the other two.
    """

    fields = ("batch_norm_param",)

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
        self.in_place = not self.uses_batch
        self.backward_reads = Reads.BOTTOMS if self.uses_batch else Reads.NOTHING
        self.first, self.second = self.add_buffer(), self.add_buffer()
        self.first.resize((self.channels,))
        self.second.resize((self.channels,))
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

    def statistics(self) -> BatchStatistics:
        return BatchStatistics(self.first, self.second, self.eps)

    def remember(self, x: Tensor) -> None:
        count = x.count // max(self.channels, 1)
        unbiased = count / (count - 1) if count > 1 else 1
        means, variances, weight = (blob.values for blob in self.blobs)
        self.backend.weighted_sum((means, self.first), (self.fraction, 1), means)
        self.backend.weighted_sum((variances, self.second), (self.fraction, unbiased), variances)
        weight.assign(weight.read() * self.fraction + 1)

    def channel_terms(self) -> tuple[Array, Array]:
        xp = self.xp
        means, variances, weight = (blob.values.read() for blob in self.blobs)
        if self.phase == pb.TEST and not self.warned and not self.blobs[2].values.read_host()[0]:
            self.warned = True
            warn(
                "BatchNorm layers are being used with empty statistics, which multiplies their "
                "input by 1/sqrt(eps). Train the net or load its weights first."
            )
        share = xp.where(weight == 0, weight, 1 / weight)
        scale = 1 / xp.sqrt(variances * share + self.eps)
        return scale, -means * share * scale

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if self.uses_batch:
            self.backend.batch_norm(bottom[0].values, top[0].values, self.statistics())
            self.remember(bottom[0].values)
        else:
            self.backend.apply(bottom[0].values, top[0].values, self._stored())

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if not propagate_down[0]:
            return
        dy, dx = top[0].gradient, bottom[0].gradient
        if self.uses_batch:
            x = bottom[0].values
            self.backend.batch_norm_backward(x, dy, dx, self.statistics(), None, None)
        else:
            self.backend.apply(dy, dx, Finish(self._stored().scale))

    def _stored(self) -> Finish:
        for buffer, term in zip((self.first, self.second), self.channel_terms(), strict=True):
            buffer.assign(term)
        return Finish(self.first, self.second)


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
        self.across = self.replayable = param.norm_region == param.ACROSS_CHANNELS
        self.square = Window((size, size), (1, 1), (size // 2, size // 2), (1, 1))
        self.unaveraged, self.averaged = self.add_buffer(), self.add_buffer()

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        if len(dims) != 4:
            raise Error(f"its bottom must have 4 axes, but is {dims}")
        if not self.across:
            check_reach(self.square, dims, dims[2:])
            self.unaveraged.resize(dims)
            self.averaged.resize(dims)
        super().reshape(bottom, top)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if self.across:
            self.backend.lrn(bottom[0].values, top[0].values, self.response)
        else:
            x = bottom[0].values.read()
            top[0].values.assign(x * self._base(x) ** -self.response.beta)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if not propagate_down[0]:
            return
        dy, dx = top[0].gradient, bottom[0].gradient
        if self.across:
            self.backend.lrn_backward(bottom[0].values, dy, dx, self.response)
        else:
            x = bottom[0].values.read()
            base = self._base(x)
            direct = dy.read() * base**-self.response.beta
            around = self._average(direct * x / base)
            dx.assign(direct - 2 * self.response.alpha * self.response.beta * x * around)

    def _base(self, x: Array) -> Array:
        return 1 + self.response.alpha * self._average(x * x)

    def _average(self, x: Array) -> Array:
        self.unaveraged.assign(x)
        self.backend.average_pool(self.unaveraged, self.averaged, self.square)
        return self.averaged.read()

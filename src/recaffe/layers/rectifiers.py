"""ReLU and its relatives, which a plan can fuse into the layer before them."""

from collections.abc import Sequence

from recaffe.backends.arguments import Finish, Rectifier
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.roles import Rectifying


class _Rectifier(Layer, Rectifying):
    in_place = True
    replayable = True

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self.backend.apply(bottom[0].values, top[0].values, Finish(rectifier=self.rectifier))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        dslope = self.wanted_gradient(0)
        if propagate_down[0] or dslope is not None:
            x = (top if self.backward_reads is Reads.TOPS else bottom)[0].values
            dx = bottom[0].gradient
            self.backend.rectify_backward(x, top[0].gradient, dx, self.rectifier, dslope)
            if not propagate_down[0]:
                dx.clear()


@register("ReLU")
class ReLU(_Rectifier):
    """y = x where x > 0, and `negative_slope` * x elsewhere."""

    fields: tuple[str, ...] = ("relu_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.fixed = self._read_rectifier()
        # Unless the slope is negative, y is on the same side of 0 as x, and can stand in for it.
        keeps_sign = isinstance(self.fixed.slope, float) and self.fixed.slope >= 0
        self.backward_reads = Reads.TOPS if keeps_sign else Reads.BOTTOMS

    @property
    def rectifier(self) -> Rectifier:
        return self.fixed

    def _read_rectifier(self) -> Rectifier:
        return Rectifier(self.param.relu_param.negative_slope)


@register("ReLU6")
class ReLU6(ReLU):
    """A fork's layer: y = min(x, 6) where x > 0, and `negative_slope` * x elsewhere."""

    fields = ("relu6_param", "relu_param")

    def _read_rectifier(self) -> Rectifier:
        param = self.param
        own = param.HasField("relu6_param")
        return Rectifier((param.relu6_param if own else param.relu_param).negative_slope, 6.0)


@register("PReLU")
class PReLU(_Rectifier):
    """y = x where x > 0, and slope * x elsewhere, with a learned slope for each channel.

    Slopes start at 0.25. With `channel_shared` there is only one.
    """

    fields = ("prelu_param",)
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.prelu_param
        filler = param.filler if param.HasField("filler") else pb.FillerParameter(value=0.25)
        self.add_parameter(() if param.channel_shared else bottom[0].dims[1:2], filler)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims, slopes = bottom[0].dims, self.blobs[0].dims
        if len(dims) < 2:
            raise Error(f"its bottom must have a channel axis, but is {dims}")
        if slopes not in ((), dims[1:2]):
            raise Error(f"it has slopes for {slopes[0]} channels, but its bottom is {dims}")
        super().reshape(bottom, top)

    @property
    def rectifier(self) -> Rectifier:
        return Rectifier(self.blobs[0].values)

"""ReLU and its relatives, which convolutions apply while their results are still in registers."""

import math
from collections.abc import Sequence

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.layers.activations import Activation
from recaffe.lowering import Lowering
from recaffe.schedule.formula import CHANNEL, SCALAR, Broadcast, minimum, rectify, rectify_gradient
from recaffe.schedule.values import Term, Value


@register("ReLU")
class ReLU(Activation):
    """y = x where x > 0, and `negative_slope` * x elsewhere."""

    fields: tuple[str, ...] = ("relu_param",)
    ceiling = math.inf

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.negative_slope = self.param.relu_param.negative_slope

    def value(self, x: Term) -> Term:
        return rectify(x, self.negative_slope, self.ceiling)

    def gradient(self, x: Term, y: Term, dy: Term) -> Term:
        # Unless the slope is negative, y is on the same side of 0 as x.
        known = y if self.negative_slope >= 0 else x
        return rectify_gradient(known, dy, self.negative_slope, self.ceiling)


@register("ReLU6")
class ReLU6(ReLU):
    """A fork's layer: y = min(x, 6) where x > 0, and `negative_slope` * x elsewhere."""

    fields = ("relu6_param", "relu_param")
    ceiling = 6.0

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param
        own = param.HasField("relu6_param")
        self.negative_slope = (param.relu6_param if own else param.relu_param).negative_slope


@register("PReLU")
class PReLU(Layer):
    """y = x where x > 0, and slope * x elsewhere, with a learned slope for each channel.

    Slopes start at 0.25. With `channel_shared` there is only one.
    """

    fields = ("prelu_param",)
    in_place = True
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.prelu_param
        filler = param.filler if param.HasField("filler") else pb.FillerParameter(value=0.25)
        self.add_parameter(() if param.channel_shared else bottom[0].dims[1:2], filler)
        self.span = SCALAR if param.channel_shared else CHANNEL

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims, slopes = bottom[0].dims, self.blobs[0].dims
        if len(dims) < 2:
            raise Error(f"its bottom must have a channel axis, but is {dims}")
        if slopes not in ((), dims[1:2]):
            raise Error(f"it has slopes for {slopes[0]} channels, but its bottom is {dims}")
        top[0].dims = dims

    def lower(self, g: Lowering) -> Sequence[Value]:
        return [g.map(rectify(g.bottom(), Broadcast(g.parameter(0), self.span)))]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        x, dy = g.bottom(), g.dy()
        g.learn_sum(0, lambda: dy * minimum(x, 0.0), self.span)
        return [g.map(rectify_gradient(x, dy, Broadcast(g.parameter(0), self.span)))]

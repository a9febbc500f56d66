"""Layers that reorder, reverse or pad axes, for text, faces and edges."""

from collections.abc import Sequence

from recaffe.errors import Error
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.layers.forks.rearrange import Permute
from recaffe.layers.forks.shapes import image_dims
from recaffe.layers.shapes import Crop
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.values import Shape, Value


@register("Transpose")
class Transpose(Permute):
    """CTPN's Permute: axis i of the top is axis `dim[i]` of the bottom."""

    fields = ("transpose_param",)

    def _order_for(self, dims: Shape) -> Shape:
        order = tuple(self.param.transpose_param.dim)
        if sorted(order) != list(range(len(dims))):
            raise Error(f"dim is {list(order)}, but must list each axis of the shape {dims} once")
        return order


@register("Reverse")
class Reverse(Layer):
    """y = x with `axis` reversed, as before and after the backward half of a bidirectional Lstm."""

    fields = ("reverse_param",)
    backward_reads = Reads.NOTHING

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.axes: Shape = (bottom[0].axis(self.param.reverse_param.axis),)
        top[0].reshape(bottom[0].dims)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        top[0].values.assign(self.xp.flip(bottom[0].values.read(), axis=self.axes))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if propagate_down[0]:
            bottom[0].gradient.assign(self.xp.flip(top[0].gradient.read(), axis=self.axes))


@register("Flip")
class Flip(Reverse):
    """Mirrors images, (N, C, H, W), as face recognisers do to describe a face twice."""

    fields = ("flip_param",)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.flip_param
        self.axes = (2,) * param.flip_height + (3,) * param.flip_width
        top[0].reshape(image_dims(bottom[0]))


@register("Padding")
class Padding(Layer):
    """DeepLab's border of zeros around (N, C, H, W), or with negative sizes its crop."""

    fields = ("padding_param",)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.before, self.after = self.param.padding_param.pad_beg, self.param.padding_param.pad_end
        if self.before * self.after < 0:
            raise Error("pad_beg and pad_end must both pad or both crop")
        self.grows = self.before + self.after > 0
        self.starts = (0, 0, abs(self.before), abs(self.before))

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        n, c, *sizes = image_dims(bottom[0])
        sizes = [size + self.before + self.after for size in sizes]
        if min(sizes) <= 0:
            raise Error(f"no pixel of the shape {bottom[0].dims} is left")
        top[0].reshape(n, c, *sizes)

    def lower(self, g: Lowering) -> Sequence[Value]:
        like, x = g.like_top(), g.bottom()
        return [g.op(ops.Crop, like, x=x, starts=self.starts, transposed=self.grows)]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        like, dy = g.like_bottom(), g.dy()
        return [g.op(ops.Crop, like, x=dy, starts=self.starts, transposed=not self.grows)]


@register("AutoCrop")
class AutoCrop(Crop):
    """RCF's Crop, which lines its bottoms up by itself, as the old syntax's `CROP` does.

    The offsets follow from the kernels, strides and pads of the layers that lead to the bottoms.
    """

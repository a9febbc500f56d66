"""Layers that only move values about: Permute, ShuffleChannel, Reorg and CropCenter."""

from collections.abc import Callable, Sequence

from recaffe.errors import Error
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.layers.forks.shapes import check_positive, image_dims
from recaffe.layers.shapes import Cropping
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.values import Shape, Value, late


class Rearrangement(Layer):
    """Sees the bottom with the shape `view`, puts those axes in `order`, and reshapes the result.

    A subclass's `reshape` sets both, and shapes the top.
    """

    backward_reads = Reads.NOTHING
    view: Shape
    order: Shape

    def lower(self, g: Lowering) -> Sequence[Value]:
        return [self._permuted(g, g.bottom(), g.like_top(), self.order, lambda: self.view)]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        order, inverse = self.order, tuple(map(self.order.index, range(len(self.order))))
        return [
            self._permuted(
                g,
                g.dy(),
                g.like_bottom(),
                inverse,
                lambda: tuple(self.view[axis] for axis in order),
            )
        ]

    def _permuted(
        self, g: Lowering, x: Value, like: Value, order: Shape, view: Callable[[], Shape]
    ) -> Value:
        seen = None if len(order) == x.rank else late(view)
        return g.op(ops.Permute, like, x=x, order=order, view=seen)


@register("Permute")
class Permute(Rearrangement):
    """Reorders the axes, as in SSD: axis i of the top is axis `order[i]` of the bottom.

    Axes that `order` leaves out follow in their old order.
    """

    fields = ("permute_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.order = self._order_for(bottom[0].dims)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.view = dims = bottom[0].dims
        if len(dims) != len(self.order):
            self.order = self._order_for(dims)
        top[0].dims = tuple(map(dims.__getitem__, self.order))

    def _order_for(self, dims: Shape) -> Shape:
        listed, axes = tuple(self.param.permute_param.order), range(len(dims))
        if len(set(listed)) < len(listed) or not set(listed) <= set(axes):
            raise Error(
                f"order is {list(listed)}, but must list different axes of a blob with the shape "
                f"{dims}"
            )
        return listed + tuple(axis for axis in axes if axis not in listed)


@register("ShuffleChannel")
class ShuffleChannel(Layer):
    """Interleaves `group` groups of channels, as in ShuffleNet.

    Channel j of group i becomes channel j * group + i. Bottom and top: (N, C, ...).
    """

    fields = ("shuffle_channel_param",)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.group = self.param.shuffle_channel_param.group
        check_positive(group=self.group)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        if len(dims) < 2 or dims[1] % self.group or self.group > dims[1]:
            raise Error(f"group is {self.group}, which must divide the channels of {dims}")
        self.group_size = dims[1] // self.group
        top[0].dims = dims

    def lower(self, g: Lowering) -> Sequence[Value]:
        pieces = (g.like_top(),)
        return g.emit(ops.Shuffle, parts=(g.bottom(),), groups=self.group, pieces=pieces).pieces

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        groups, pieces = late(lambda: self.group_size), (g.like_bottom(),)
        return g.emit(ops.Shuffle, parts=(g.dy(),), groups=groups, pieces=pieces).pieces


@register("Reorg")
class Reorg(Rearrangement):
    """YOLOv2's trade of resolution for channels: (N, C, H, W) to (N, C s², H / s, W / s).

    With s = `stride`, the bottom is read as (N, C / s², H, s, W, s), and the two axes of size s
    are moved in front of the channels. This is Darknet's order, on which trained weights depend,
    and not the usual space-to-depth. With `reverse` the top is (N, C / s², H s, W s): the bottom
    is read as (N, s, s, C / s², H, W), and the two axes are moved behind H and W.
    """

    fields = ("reorg_param",)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        s = self.stride = self.param.reorg_param.stride
        check_positive(stride=s)
        n, c, h, w = image_dims(bottom[0])
        if c % (s * s):
            raise Error(f"stride is {s}, so the channels must be a multiple of {s * s}, not {c}")
        if self.param.reorg_param.reverse:
            self.view, self.order = (n, s, s, c // (s * s), h, w), (0, 3, 4, 1, 5, 2)
            top[0].reshape(n, c // (s * s), h * s, w * s)
            return
        if h % s or w % s:
            raise Error(f"stride is {s}, which must divide the height and width, {h} and {w}")
        self.view, self.order = (n, c // (s * s), h, s, w, s), (0, 3, 5, 1, 2, 4)
        top[0].reshape(n, c * s * s, h // s, w // s)


@register("CropCenter")
class CropCenter(Cropping):
    """Cuts `crop_size[i]` elements off both ends of axis i, as in waifu2x."""

    fields = ("crop_center_param",)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        margins, dims = list(self.param.crop_center_param.crop_size), bottom[0].dims
        if len(margins) != len(dims):
            raise Error(f"it needs one crop_size for each axis of {dims}, but has {len(margins)}")
        pairs = list(zip(margins, dims, strict=True))
        if any(margin and not 0 < 2 * margin < size for margin, size in pairs):
            raise Error(f"crop_size {margins} cannot be cut off both ends of the shape {dims}")
        self.region = tuple(slice(margin, size - margin) for margin, size in pairs)
        top[0].reshape(tuple(size - 2 * margin for margin, size in pairs))

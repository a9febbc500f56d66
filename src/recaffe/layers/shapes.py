"""Layers that rearrange or select values by their position, and compute nothing."""

import math
from collections.abc import Sequence

from recaffe.errors import Error
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.values import Shape, Value, late


class Reshaping(Layer):
    """The top holds the bottom's values in the same order, under another shape."""

    passes_values_on = True
    backward_reads = Reads.NOTHING

    def lower(self, g: Lowering) -> Sequence[Value]:
        return [g.view_as(g.bottom(), g.like_top())]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        return [g.view_as(g.dy(), g.like_bottom())]


class Cropping(Layer):
    """The top is a box of bottom 0. A subclass's `reshape` sets its `region`."""

    backward_reads = Reads.NOTHING
    region: tuple[slice, ...]

    def lower(self, g: Lowering) -> Sequence[Value]:
        return [g.op(ops.Crop, g.like_top(), x=g.bottom(), starts=late(self._starts))]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        starts = late(self._starts)
        return [g.op(ops.Crop, g.like_bottom(), x=g.dy(), starts=starts, transposed=True)]

    def _starts(self) -> Shape:
        return tuple(cut.start for cut in self.region)


@register("Flatten")
class Flatten(Reshaping):
    """Merges the axes from `axis` to `end_axis` into one: (N, C, H, W) to (N, C * H * W)."""

    fields = ("flatten_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.axes = self.param.flatten_param.axis, self.param.flatten_param.end_axis

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        (first, last), dims = self.axes, bottom[0].dims
        start, end = bottom[0].axis(first), bottom[0].axis(last, "end_axis") + 1
        if end < start:
            raise Error(f"end_axis, {last}, comes before axis, {first}")
        top[0].reshape((*dims[:start], math.prod(dims[start:end]), *dims[end:]))


@register("Reshape")
class Reshape(Reshaping):
    """Replaces `num_axes` axes, from `axis` on, by `shape`. The values keep their order.

    A negative `axis` counts the gaps between axes from the end, so -1 appends axes.
    """

    fields = ("reshape_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.reshape_param
        self.sizes, self.axis, self.num_axes = tuple(param.shape.dim), param.axis, param.num_axes
        if self.sizes.count(-1) > 1 or any(size < -1 for size in self.sizes):
            raise Error(f"the shape {self.sizes} may have one -1, and no other negative size")

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        start, end = self._replaced_axes(dims)
        if 0 in self.sizes[len(dims) - start :]:
            raise Error(
                f"a 0 in the shape {self.sizes} keeps the size of an axis that the bottom, of "
                f"shape {dims}, does not have"
            )
        # Only the replaced axes count, so that an empty batch leaves a -1 well defined.
        middle, replaced, given = list(self.sizes), list(dims[start:end]), 1
        for index, size in enumerate(self.sizes):
            if size == 0:
                middle[index] = size = dims[start + index]
                if index < len(replaced):
                    replaced[index] = size = 1
            given *= size
        if -1 in middle:
            middle[middle.index(-1)] = math.prod(replaced) // max(1, -given)
        shape = (*dims[:start], *middle, *dims[end:])
        if math.prod(shape) != math.prod(dims):
            asked = (*dims[:start], *self.sizes, *dims[end:])
            raise Error(
                f"the bottom's {bottom[0].count} values, of shape {dims}, do not fit the shape "
                f"{asked}. A size of 0 keeps the bottom's, and -1 takes what is left."
            )
        top[0].reshape(shape)

    def _replaced_axes(self, dims: Shape) -> tuple[int, int]:
        start = self.axis if self.axis >= 0 else len(dims) + self.axis + 1
        end = len(dims) if self.num_axes == -1 else start + self.num_axes
        if not 0 <= start <= end <= len(dims):
            raise Error(
                f"axis {self.axis} and num_axes {self.num_axes} do not name a range of the "
                f"bottom's axes: its shape is {dims}"
            )
        return start, end


@register("Tile")
class Tile(Layer):
    """Repeats a whole axis `tiles` times: a, b becomes a, b, a, b."""

    fields = ("tile_param",)
    backward_reads = Reads.NOTHING

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param, dims = self.param.tile_param, bottom[0].dims
        if param.tiles < 1:
            raise Error(f"tile_param.tiles is {param.tiles}, but must be at least 1")
        self.axis = axis = bottom[0].axis(param.axis)
        self.tiles = param.tiles
        top[0].reshape((*dims[:axis], dims[axis] * param.tiles, *dims[axis + 1 :]))

    def lower(self, g: Lowering) -> Sequence[Value]:
        return [g.op(ops.Tile, g.like_top(), x=g.bottom(), axis=self.axis, tiles=self.tiles)]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        like, dy = g.like_bottom(), g.dy()
        return [g.op(ops.Tile, like, x=dy, axis=self.axis, tiles=self.tiles, transposed=True)]


@register("Crop")
class Crop(Cropping):
    """Cuts bottom 0 down to the sizes of bottom 1, on `axis` and all later axes.

    Only the shape of bottom 1 is used. Without `offset`, the crop starts at 0.
    """

    fields = ("crop_param",)
    bottom_count = Count(2, 2)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims, model = bottom[0].dims, bottom[1].dims
        axis = bottom[0].axis(self.param.crop_param.axis)
        if len(model) < len(dims):
            raise Error(
                f"the second bottom, of shape {model}, has fewer axes than the first, {dims}"
            )
        sizes = model[axis : len(dims)]
        offsets = self._offsets(dims[axis:], sizes)
        cuts = [slice(start, start + size) for start, size in zip(offsets, sizes, strict=True)]
        if any(cut.stop > size for cut, size in zip(cuts, dims[axis:], strict=True)):
            raise Error(
                f"a crop of sizes {sizes} at offsets {offsets} does not fit in the first bottom, "
                f"of shape {dims}. The first bottom is the one that is cut."
            )
        #: The index of the part of bottom 0 that is kept.
        self.region = (*(slice(0, size) for size in dims[:axis]), *cuts)
        top[0].reshape((*dims[:axis], *sizes))

    def _offsets(self, dims: Shape, sizes: Shape) -> Shape:
        param = self.param.crop_param
        if param.center:
            if param.offset:
                raise Error("crop_param has both center and offset. Keep one of them.")
            return tuple(max(0, dim - size) // 2 for dim, size in zip(dims, sizes, strict=True))
        offsets = tuple(param.offset) or (0,)
        if len(offsets) not in (1, len(sizes)):
            raise Error(
                f"there are {len(offsets)} offsets for {len(sizes)} cropped axes. Write one for "
                f"all, or one for each."
            )
        return offsets * len(sizes) if len(offsets) == 1 else offsets


@register("Silence")
class Silence(Layer):
    """Consumes its bottoms, so that they are not outputs of the net. The gradient is zero."""

    bottom_count = Count(1, None)
    top_count = Count(0, 0)
    backward_reads = Reads.NOTHING

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        """There is no top to shape."""

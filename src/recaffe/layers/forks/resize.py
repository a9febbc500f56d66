"""Layers that change a map's resolution: Interp and Upsample."""

import functools
from collections.abc import Callable, Sequence

from recaffe.errors import Error
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.forks.shapes import check_positive, image_dims
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.values import Shape, Value


@register("Interp")
class Interp(Layer):
    """Bilinear resizing with aligned corners, as in DeepLab and PSPNet: (N, C, H, W) to any size.

    Output pixel i lies at input position i (H - 1) / (H' - 1). The new size is that of a second
    bottom; else (H - 1) / `shrink_factor` + 1, then (H - 1) `zoom_factor` + 1; else `height` and
    `width`. Negative `pad_beg` and `pad_end` crop the input first.
    """

    fields = ("interp_param",)
    bottom_count = Count(1, 2)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.interp_param
        if param.pad_beg > 0 or param.pad_end > 0:
            raise Error("pad_beg and pad_end can only crop, so they cannot be positive")
        #: Where the part of the bottom that is used begins, unless that is all of it.
        self.starts: Shape | None = None
        if param.pad_beg or param.pad_end:
            self.starts = (0, 0, -param.pad_beg, -param.pad_beg)
        zooms, shrinks = param.HasField("zoom_factor"), param.HasField("shrink_factor")
        has_size = param.HasField("height") and param.HasField("width")
        #: The top's height and width, if the definition fixes them. One factor alone beats them.
        self.size: tuple[int, int] | None = None
        check_positive(zoom_factor=param.zoom_factor, shrink_factor=param.shrink_factor)
        if len(bottom) == 2:
            return
        if param.use_blob_size:
            raise Error("use_blob_size needs a second bottom, whose size the top takes")
        if has_size and zooms == shrinks:
            check_positive(height=param.height, width=param.width)
            self.size = (param.height, param.width)
        elif not (zooms or shrinks):
            raise Error("it needs zoom_factor, shrink_factor, height and width, or a second bottom")

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.interp_param
        n, c, *sizes = image_dims(bottom[0])
        sizes = [size + param.pad_beg + param.pad_end for size in sizes]
        self.cropped = (n, c, *sizes)
        if min(sizes) <= 0:
            raise Error(f"no pixel of the shape {bottom[0].dims} is left to interpolate from")
        scaled = [(size - 1) // param.shrink_factor * param.zoom_factor + 1 for size in sizes]
        like = image_dims(bottom[1], "its second bottom")[2:] if len(bottom) == 2 else None
        top[0].reshape(n, c, *(like or self.size or scaled))

    def lower(self, g: Lowering) -> Sequence[Value]:
        x = g.bottom()
        if self.starts is not None:
            x = g.op(ops.Crop, self._like_cropped(), x=x, starts=self.starts)
        return [g.op(ops.Resize, g.like_top(), x=x, nearest=False)]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        dx = g.op(ops.Resize, self._like_cropped(), x=g.dy(), nearest=False, transposed=True)
        if self.starts is not None:
            dx = g.op(ops.Crop, g.like_bottom(), x=dx, starts=self.starts, transposed=True)
        return [dx]

    def _like_cropped(self) -> Value:
        return Value(lambda: self.cropped, 4)


@register("Upsample")
class Upsample(Layer):
    """Enlarges (N, C, H, W) by `scale`, or by `scale_h` and `scale_w`.

    With one bottom it repeats each pixel, as in YOLO. With two it is SegNet's unpooling: the
    second is the index top of a MAX Pooling layer, each value goes to its index, and the rest is
    zero. There `upsample_h` and `upsample_w` give the size outright, and `pad_out_h` and
    `pad_out_w` take one row or column off it.
    """

    fields = ("upsample_param",)
    bottom_count = Count(1, 2)
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.upsample_param
        for pair in (("scale_h", "scale_w"), ("upsample_h", "upsample_w")):
            if param.HasField(pair[0]) != param.HasField(pair[1]):  # type: ignore[arg-type]
                raise Error(f"{pair[0]} and {pair[1]} must be given together")
        scale = param.stride if param.HasField("stride") else param.scale
        scales = (param.scale_h, param.scale_w) if param.HasField("scale_h") else (scale, scale)
        for value in scales:
            check_positive(scale=value)
            if value != int(value):
                raise Error(f"scale must be a whole number, but is {value:g}")
        self.scales = (int(scales[0]), int(scales[1]))
        self.trim = (int(param.pad_out_h), int(param.pad_out_w))
        self.size = (param.upsample_h, param.upsample_w) if param.HasField("upsample_h") else None
        if self.size:
            check_positive(upsample_h=self.size[0], upsample_w=self.size[1])
        if len(bottom) == 1:
            self.backward_reads = Reads.NOTHING
            if self.size or any(self.trim):
                raise Error(
                    "upsample_h, upsample_w, pad_out_h and pad_out_w are for unpooling, which "
                    "needs the pooling layer's indices as a second bottom"
                )

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        n, c, h, w = image_dims(bottom[0])
        if len(bottom) == 2 and bottom[1].dims != bottom[0].dims:
            raise Error(f"the indices have the shape {bottom[1].dims}, the values {bottom[0].dims}")
        scaled = (h * self.scales[0] - self.trim[0], w * self.scales[1] - self.trim[1])
        top[0].reshape(n, c, *(self.size or scaled))

    def lower(self, g: Lowering) -> Sequence[Value]:
        return [self._moved(g, g.bottom(), g.like_top(), transposed=False)]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        return [self._moved(g, g.dy(), g.like_bottom(), transposed=True)]

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return bottom_index == 0

    def _moved(self, g: Lowering, x: Value, like: Value, transposed: bool) -> Value:
        if len(g.bottom_blobs) == 1:
            return g.op(ops.Resize, like, x=x, nearest=True, transposed=transposed)
        complaint = functools.partial(_outside, g.like_top().size)
        indices = g.bottom(1)
        return g.op(
            ops.Unpool, like, x=indices, values=x, complaint=complaint, transposed=transposed
        )


def _outside(size: Callable[[], Shape], position: int, index: float) -> str:
    return (
        f"the index {index:g} lies outside the {size()[2]} x {size()[3]} output. Set upsample_h "
        f"and upsample_w to the size that the pooling layer was given."
    )

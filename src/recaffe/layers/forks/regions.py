"""Pooling over regions of interest: ROIPooling and PSROIPooling."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

from recaffe.errors import Error
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.forks.shapes import check_positive, image_dims
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.values import Shape, Value


class RegionPooling(Layer):
    """What the two layers share: a feature map, and rows of image index, x1, y1, x2, y2."""

    bottom_count = Count(2, 2)
    backward_reads = Reads.BOTTOMS
    averages: ClassVar[bool]

    def region_count(self, bottom: Blobs) -> int:
        dims = bottom[1].dims
        if not dims or bottom[1].count % 5 or 5 not in dims:
            raise Error(
                f"its second bottom must have rows of image index, x1, y1, x2 and y2, but has the "
                f"shape {dims}"
            )
        return bottom[1].count // 5

    def pooled(self, g: Lowering, image: Value, scale: float, dy: Value | None = None) -> Value:
        """The top, or with `dy` the gradient of the image."""
        like, complaint = g.like_top() if dy is None else image, partial(_complaint, image.size)
        fields: Any = {"scale": scale, "averages": self.averages, "complaint": complaint}
        return g.op(ops.RegionPool, like, x=g.bottom(1), image=image, dy=dy, **fields)

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return bottom_index == 0


def _complaint(size: Callable[[], Shape], position: int, value: float) -> str:
    return (
        f"region {position // 5} has {value:g} in column {position % 5}, but must be the index of "
        f"one of the {size()[0]} images and then four coordinates"
    )


@register("ROIPooling")
class ROIPooling(RegionPooling):
    """Fast R-CNN's maximum over a `pooled_h` by `pooled_w` grid of bins in each region.

    The bottoms are a map (N, C, H, W) and R rows of image index, x1, y1, x2, y2. The corners are
    multiplied by `spatial_scale` and rounded, and both belong to the region. Bins reach outwards
    to whole pixels; one outside the map gives 0. The top is (R, C, pooled_h, pooled_w).
    """

    fields = ("roi_pooling_param",)
    averages = False

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.roi_pooling_param
        check_positive(
            pooled_h=param.pooled_h, pooled_w=param.pooled_w, spatial_scale=param.spatial_scale
        )
        channels = image_dims(bottom[0], "the feature map")[1]
        top[0].reshape(self.region_count(bottom), channels, param.pooled_h, param.pooled_w)

    def lower(self, g: Lowering) -> Sequence[Value]:
        return [self.pooled(g, g.bottom(), self.param.roi_pooling_param.spatial_scale)]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        return [self.pooled(g, g.bottom(), self.param.roi_pooling_param.spatial_scale, g.dy())]


@register("PSROIPooling")
class PSROIPooling(RegionPooling):
    """R-FCN's position-sensitive average over a g by g grid of bins, where g is `group_size`.

    The bottoms are a map (N, output_dim g², H, W) and R rows of image index, x1, y1, x2, y2. Bin
    (i, j) of output channel c averages input channel (c g + i) g + j. The corners are rounded,
    and then multiplied by `spatial_scale`. The top is (R, output_dim, g, g).
    """

    fields = ("psroi_pooling_param",)
    averages = True

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.psroi_pooling_param
        self.grid, outputs = param.group_size, param.output_dim
        check_positive(group_size=self.grid, output_dim=outputs, spatial_scale=param.spatial_scale)
        channels = image_dims(bottom[0], "the feature map")[1]
        if channels != outputs * self.grid**2:
            raise Error(
                f"output_dim {outputs} and group_size {self.grid} need "
                f"{outputs * self.grid**2} channels, but the feature map has {channels}"
            )
        top[0].reshape(self.region_count(bottom), outputs, self.grid, self.grid)

    def lower(self, g: Lowering) -> Sequence[Value]:
        param = self.param.psroi_pooling_param
        return [self.pooled(g, _shuffled(g, g.bottom(), param.output_dim), param.spatial_scale)]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        # The gradient takes only its shape from the map, so the order of the channels is no matter.
        dx = self.pooled(g, g.bottom(), self.param.psroi_pooling_param.spatial_scale, g.dy())
        return [_shuffled(g, dx, self.grid**2)]


def _shuffled(g: Lowering, x: Value, groups: int) -> Value:
    """The op wants the channels of a bin side by side, as vectors do."""
    return g.emit(ops.Shuffle, parts=(x,), groups=groups, pieces=(x.alike(),)).pieces[0]

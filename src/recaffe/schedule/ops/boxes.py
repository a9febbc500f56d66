"""The ops of detectors."""

from recaffe.schedule.attributes import PriorGrid
from recaffe.schedule.ops.base import Op, Shapes, require, require_alike, require_count
from recaffe.schedule.ops.labels import Checking
from recaffe.schedule.values import Value


class PriorBoxes(Op):
    """The boxes of each grid in turn, and then their variances: (1, 2, numbers)."""

    grids: tuple[PriorGrid, ...]
    y: Value

    def check(self, shapes: Shapes) -> None:
        fitting = (1, 2, sum([grid.floats for grid in self.grids]))
        require(shapes[self.y] == fitting, shapes[self.y], fitting)


class RegionPool(Checking):
    """Pools the bins of regions of an image. x has rows of image index, x1, y1, x2, y2.

    It gives ROIPooling's maxima, or the `averages` of PSROIPooling, for which each bin has a run of
    the image's channels to itself. With `dy`, it gives the gradient of the image. An index that
    names no image is refused, and so is a corner of 2^31 or more in size.
    """

    image: Value
    scale: float
    averages: bool
    dy: Value | None = None
    y: Value

    def check(self, shapes: Shapes) -> None:
        image, bins = shapes[self.image], shapes[self.y if self.dy is None else self.dy]
        require(len(image) == len(bins) == 4 and 0 not in bins[2:], image, bins)
        require(image[1] == bins[1] * (bins[2] * bins[3] if self.averages else 1), image, bins)
        require_count(5 * bins[0], shapes, self.x)
        require_alike(shapes, self.image, None if self.dy is None else self.y)

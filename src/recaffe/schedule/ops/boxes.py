"""The ops of detectors."""

import math

from recaffe.schedule.attributes import Detection, PriorGrid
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


class Detect(Op):
    """The rows that `Backend.detect` finds for each image in turn, and then zeros: (1, 1, rows, 7).

    The priors are (1 or more, 1 or 2, ...), and y has room for as many as can be found.
    """

    offsets: Value
    scores: Value
    priors: Value
    settings: Detection
    y: Value

    def check(self, shapes: Shapes) -> None:
        scores, priors, y, settings = (
            shapes[self.scores],
            shapes[self.priors],
            shapes[self.y],
            self.settings,
        )
        require(len(priors) > 2 and priors[0] > 0 and priors[1] > settings.has_variances, priors)
        count, rest = divmod(math.prod(priors[2:]), 4)
        require(
            bool(scores) and not rest and settings.boxes_per_prior in (1, settings.classes), priors
        )
        require_count(scores[0] * count * settings.classes, shapes, self.scores)
        require_count(scores[0] * count * settings.boxes_per_prior * 4, shapes, self.offsets)
        rows = scores[0] * settings.room(count)[1]
        require(len(y) == 4 and y == (1, 1, y[2], 7) and y[2] >= rows, scores, y)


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

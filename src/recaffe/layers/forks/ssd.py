"""The head of an SSD detector: PriorBox and DetectionOutput."""

import contextlib
import math
import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.forks.shapes import check_positive, image_dims
from recaffe.layers.forks.ssd_boxes import count_priors
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.attributes import Detection, PriorGrid
from recaffe.schedule.values import Value, late

if TYPE_CHECKING:
    from recaffe.layers.forks.detection_files import ResultFiles


@register("PriorBox")
class PriorBox(Layer):
    """SSD's default boxes for each cell of a feature map, from the sizes of the map and the image.

    Cell (i, j) has its centre at ((j + offset) step_w, (i + offset) step_h); the step is the
    image's size over the map's unless given. For each `min_size` m there is a square of side m,
    one of side sqrt(m max_size), and a box m sqrt(r) by m / sqrt(r) for each `aspect_ratio` r
    (and 1 / r with `flip`). The top is (1, 2, 4 boxes): the corners x1, y1, x2, y2 as fractions of
    the image, then their variances. OpenCV's `width`, `height`, `offset_w` and `offset_h` list
    the boxes and the centres outright.
    """

    fields = ("prior_box_param",)
    bottom_count = Count(1, 2)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.prior_box_param
        if len(param.offset_w) != len(param.offset_h):
            raise Error("offset_w and offset_h must be given equally often")
        offsets = list(zip(param.offset_w, param.offset_h, strict=True))
        offsets = offsets or [(param.offset, param.offset)]
        sizes = box_sizes(param)
        #: For each box of a cell, its centre within the cell, and its corners about that centre.
        self.centres = np.tile(offsets, (len(sizes), 2))
        self.corners = np.repeat(
            [(-w / 2, -h / 2, w / 2, h / 2) for w, h in sizes], len(offsets), 0
        )
        if len(param.variance) not in (0, 1, 4):
            raise Error(f"it takes 1 or 4 variances, not {len(param.variance)}")
        for variance in param.variance:
            check_positive(variance=variance)
        self.variances = np.broadcast_to(list(param.variance) or [0.1], 4)
        parts = self.centres, self.corners, np.broadcast_to(self.variances, self.corners.shape)
        self._cell = tuple(np.ravel(parts).tolist())
        self.clip = param.clip
        #: Width and height, or None where they follow the bottoms.
        self.image_size = _width_and_height(param, "img_size", "img_w", "img_h")
        self.steps = _width_and_height(param, "step", "step_w", "step_h")
        if self.image_size is None and len(bottom) < 2:
            raise Error("it needs the image as a second bottom, or else img_size")

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        size = image_dims(bottom[0], "the feature map")[:1:-1]
        image = self.image_size or image_dims(bottom[1], "the image")[:1:-1]
        if 0 in size or 0 in image:
            raise Error("the feature map and the image cannot be empty")
        steps = self.steps or (image[0] / size[0], image[1] / size[1])
        self._grid = PriorGrid(self._cell, size, steps, image, self.clip)
        top[0].reshape((1, 2, self._grid.floats))

    def lower(self, g: Lowering) -> Sequence[Value]:
        return [g.op(ops.PriorBoxes, g.like_top(), grids=late(lambda: (self._grid,)))]


def box_sizes(param: pb.PriorBoxParameter) -> list[tuple[float, float]]:
    """The width and height of each box of a cell, in pixels."""
    for name in ("min_size", "max_size", "aspect_ratio", "width", "height"):
        for value in getattr(param, name):
            check_positive(**{name: value})
    if param.width or param.height:
        if len(param.width) != len(param.height) or param.min_size:
            raise Error("width and height must be given equally often, and without min_size")
        return list(zip(param.width, param.height, strict=True))
    if not param.min_size:
        raise Error("it needs at least one min_size")
    if len(param.max_size) not in (0, len(param.min_size)):
        raise Error("it needs one max_size for each min_size, or none")
    ratios = [1.0]
    for ratio in param.aspect_ratio:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if param.flip else [ratio]
    sizes = []
    for index, written in enumerate(param.min_size):
        # SSD cuts both sizes down to whole pixels, and its models were trained on those boxes.
        side = int(written)
        sizes.append((float(side), float(side)))
        if param.max_size:
            if param.max_size[index] <= written:
                raise Error(f"max_size {param.max_size[index]:g} must exceed min_size {written:g}")
            larger = math.sqrt(side * int(param.max_size[index]))
            sizes.append((larger, larger))
        # In float32, as in SSD: the last bit decides between priors that overlap a box equally.
        with np.errstate(all="ignore"):
            roots, length = np.sqrt(np.array(ratios[1:], np.float32)), np.float32(side)
            sizes += zip((length * roots).tolist(), (length / roots).tolist(), strict=True)
    return sizes


def _width_and_height(
    param: pb.PriorBoxParameter, both: str, width: str, height: str
) -> tuple[float, float] | None:
    written = {field.name: value for field, value in param.ListFields()}
    if width in written or height in written:
        if both in written:
            raise Error(f"give either {both}, or {width} and {height}, but not both")
        check_positive(**{name: written.get(name, 0) for name in (width, height)})
        return written[width], written[height]
    if both not in written:
        return None
    check_positive(**{both: written[both]})
    return written[both], written[both]


@register("DetectionOutput")
class DetectionOutput(Layer):
    """SSD's detections, from box offsets (N, 4 P), scores (N, P classes) and priors (1, 2, 4 P).

    For each class but the background, the `top_k` best scores above `confidence_threshold` go
    through non-maximum suppression; each image keeps its `keep_top_k` best. The top is
    (1, 1, detections, 7), with rows of image, class, score, x1, y1, x2, y2, ordered by image, then
    class, then falling score. If nothing is found, each image has one row of its index and -1s.

    With `save_output_param`, the detections of a whole test set are also written in a benchmark's
    format. Published deploy files name their authors' folders there, so a fault in it only warns.
    """

    fields = ("detection_output_param",)
    bottom_count = Count(3, 4)
    backward_reads = Reads.NOTHING
    #: Whether `table` is given each image's rows by score alone.
    by_score = False

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.detection_output_param
        check_positive(num_classes=param.num_classes)
        self.classes, self.background = param.num_classes, param.background_label_id
        self.boxes_per_prior = 1 if param.share_location else self.classes
        # OpenCV also reads the two settings of the suppression from outside nms_param.
        nms = param.nms_param
        self.overlap = (param if param.HasField("nms_threshold") else nms).nms_threshold
        holder = param if param.HasField("top_k") else nms
        self.top_k = holder.top_k if holder.HasField("top_k") and holder.top_k >= 0 else None
        self.keep_top_k = param.keep_top_k if param.keep_top_k >= 0 else None
        self.eta = nms.eta
        has_threshold = param.HasField("confidence_threshold")
        self.threshold = param.confidence_threshold if has_threshold else -math.inf
        #: What to add to x2 - x1 for a box's width: 1 if the corners are pixels.
        self.extent = 0.0 if param.normalized_bbox else 1.0
        if not self.overlap >= 0:
            raise Error(f"nms_threshold cannot be {self.overlap:g}")
        if not 0 < self.eta <= 1:
            raise Error(f"eta must be above 0 and at most 1, but is {self.eta:g}")
        if param.visualize:
            warn(
                f"{self.place}: `visualize` shows nothing and writes no video. Draw the top's rows."
            )
        self._files: ResultFiles | None = None
        self.clip = param.clip
        self.search = Detection(
            self.classes,
            self.background,
            self.boxes_per_prior,
            param.code_type,
            has_variances=not param.variance_encoded_in_target,
            extent=self.extent,
            threshold=self.threshold,
            top_k=self.top_k,
            keep_top_k=self.keep_top_k,
            overlap=self.overlap,
            eta=self.eta,
            by_score=self.by_score,
        )
        top[0].reshape(1, 1, 1, 7)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.priors = count_priors(
            bottom, self.boxes_per_prior, self.classes, self.search.has_variances
        )
        #: The highest corners that `clip` allows. Pixels are clipped to a fourth bottom's size.
        self.bounds = (math.inf, math.inf) if self.extent else (1.0, 1.0)
        if self.extent and len(bottom) == 4:
            height, width = image_dims(bottom[3], "the image")[2:]
            self.bounds = (width - 1.0, height - 1.0)
        if self.clip and self.bounds != self.search.bounds:
            self.search = self.search._replace(bounds=self.bounds)

    def initialize(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.detection_output_param.save_output_param
        if not param.output_directory or self.context.rank:
            return
        from recaffe.layers.forks.detection_files import ResultFiles

        labels = [label for label in range(self.classes) if label != self.background]
        with self._saving():
            if self.is_lowered or not self.context.allow_python:
                raise Error("only a caffe.Net or a solver writes them")
            if self.extent:
                raise Error("that needs normalized_bbox")
            self._files = ResultFiles(param, labels, self.place.path)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        offsets, scores, priors = (blob.values.read_host() for blob in bottom[:3])
        batch = len(offsets)
        offsets = offsets.reshape(batch, self.priors, self.boxes_per_prior, 4)
        scores = scores.reshape(batch, self.priors, self.classes)
        priors = priors[0].reshape(priors.shape[1], self.priors, 4)
        found = self.backend.detect(offsets, scores, priors, self.search)
        rows = self.table(found)
        top[0].reshape(1, 1, len(rows), 7)
        top[0].values.assign_host(rows)
        self.context.batch_size = batch
        if self._files is not None:
            with self._saving():
                self._files.add(found)

    def state(self) -> Any:
        return None if self._files is None else self._files.position

    def restore_state(self, state: Any) -> None:
        if self._files is not None:
            self._files.go_to(operator.index(state))

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            warn(f"{self.place}: detections are returned, but not saved: {error}")

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return False

    def table(self, found: list[np.ndarray]) -> np.ndarray:
        """The top's rows, from those of each image."""
        if any(len(rows) for rows in found):
            return np.concatenate(found)
        return np.column_stack([np.arange(len(found)), np.full((len(found), 6), -1)])

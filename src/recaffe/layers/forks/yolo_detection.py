"""The detections of MobileNet-YOLO: Yolov3DetectionOutput, and YoloDetectionOutput for YOLOv2."""

import numpy as np

from recaffe.errors import Error
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.forks import yolo_boxes
from recaffe.layers.forks.shapes import check_positive
from recaffe.layers.forks.yolo_boxes import sigmoid
from recaffe.schedule.attributes import CORNER, Detection


class YoloDetections(Layer):
    """Decodes the boxes of each grid, and suppresses those of each image whatever their class.

    The same box under a second class would be suppressed too, so only its best one is looked at.
    """

    bottom_count = Count(1, None)
    backward_reads = Reads.NOTHING
    #: For each bottom, the width and height of its anchors, in cells.
    anchors: list[np.ndarray]
    #: The values before an anchor's objectness. If 8, an uncertainty follows each coordinate.
    coordinates = 4
    #: Whether the class scores go through a softmax, rather than each through a sigmoid.
    uses_softmax = False

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = getattr(self.param, self.fields[0])
        if not param.HasField("num_classes"):
            raise Error(f"set num_classes in {self.fields[0]}")
        check_positive(num_classes=param.num_classes, num_box=param.num_box)
        if not 0 < param.nms_threshold <= 1:
            raise Error(f"nms_threshold must be above 0 and at most 1, not {param.nms_threshold:g}")
        self.classes, self.overlap = param.num_classes, param.nms_threshold
        #: What a score must exceed.
        self.threshold = param.confidence_threshold
        top[0].reshape(1, 1, 1, 7)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        for blob, anchors in zip(bottom, self.anchors, strict=True):
            yolo_boxes.check_head(blob, len(anchors), self.classes, self.coordinates)
            if blob.dims[0] != bottom[0].dims[0]:
                raise Error(f"its bottoms {bottom[0].dims} and {blob.dims} differ in batch size")

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        heads = [blob.values.read_host() for blob in bottom]
        found = [self._detect(heads, image) for image in range(len(heads[0]))]
        if any(map(len, found)):
            rows = np.concatenate(found)
        else:
            rows = np.column_stack([np.arange(len(found)), np.full((len(found), 6), -1)])
        top[0].reshape(1, 1, len(rows), 7)
        top[0].values.assign_host(rows)

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return False

    def _detect(self, heads: list[np.ndarray], image: int) -> np.ndarray:
        """One image's rows, by falling score."""
        pairs = zip(heads, self.anchors, strict=True)
        rows = np.concatenate([self._candidates(head[image], anchors) for head, anchors in pairs])
        rows = rows[np.argsort(-rows[:, 2], kind="stable")].astype(heads[0].dtype)
        rows[:, 0] = image
        if len(rows) < 2:
            return rows
        # The backend's rows have no place for a class, so a box's rank stands in for its score.
        ranks = -np.arange(len(rows), dtype=rows.dtype).reshape(1, -1, 1)
        boxes = np.ascontiguousarray(rows[None, :, None, 3:])
        search = Detection(coding=CORNER, overlap=self.overlap)
        (kept,) = self.backend.detect(boxes, ranks, np.zeros_like(boxes[:, :, 0]), search)
        return rows[(-kept[:, 2]).astype(np.intp)]

    @np.errstate(invalid="ignore")
    def _candidates(self, head: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """The rows of one grid of one image that pass the threshold, cell by cell."""
        step, (height, width) = self.coordinates // 4, head.shape[1:]
        head = head.reshape(len(anchors), -1, height, width).transpose(2, 3, 0, 1)
        objectness = sigmoid(head[..., self.coordinates])
        row, column, anchor = where = np.nonzero(objectness > self.threshold)
        raw, scores = head[where], objectness[where]
        if step == 2:
            scores = scores * (1 - sigmoid(raw[:, 1:8:2]).mean(axis=1))
        logits = raw[:, self.coordinates + 1 :]
        if self.uses_softmax:
            scores = scores * yolo_boxes.softmax(logits).max(axis=1)
        else:
            scores = scores * sigmoid(logits.max(axis=1))
        cells, grid = np.stack([column, row], axis=1), np.array([width, height])
        boxes = yolo_boxes.decode(raw[:, : self.coordinates : step], cells, anchors[anchor], grid)
        columns = np.zeros_like(scores), logits.argmax(axis=1) + 1, scores
        return np.column_stack([*columns, *yolo_boxes.corners(boxes)])[scores > self.threshold]


@register("Yolov3DetectionOutput")
class Yolov3DetectionOutput(YoloDetections):
    """YOLOv3's detections, from a bottom (N, `num_box` (5 + `num_classes`), H, W) for each grid.

    With s the sigmoid, a box has its centre at s(x), s(y) within its cell, and its anchor's size
    times exp(w), exp(h). Its score is s(objectness) s(best class). Those above the threshold go
    through non-maximum suppression, across classes. The top is as DetectionOutput's, with classes
    from 1, corners that are not clipped, and each image's rows by falling score.
    """

    fields = ("yolov3_detection_output_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        param, grids = self.param.yolov3_detection_output_param, len(bottom)
        if param.mask_group_num != grids or len(param.anchors_scale) < grids:
            raise Error(
                f"{grids} bottoms need mask_group_num {grids} and an anchors_scale each, but it "
                f"has mask_group_num {param.mask_group_num} and {len(param.anchors_scale)} of those"
            )
        group = len(param.mask) // grids
        if group < param.num_box:
            raise Error(
                f"mask must name num_box {param.num_box} anchors for each of {grids} bottoms, but "
                f"has {len(param.mask)} entries"
            )
        sizes = yolo_boxes.anchor_sizes(param.biases, param.mask)
        self.anchors = []
        for index, scale in enumerate(param.anchors_scale[:grids]):
            check_positive(anchors_scale=scale)
            self.anchors.append(sizes[param.mask[index * group :][: param.num_box]] / scale)
        self.coordinates = 8 if param.gaussian_box else 4


@register("YoloDetectionOutput")
class YoloDetectionOutput(YoloDetections):
    """YOLOv2's detections. It is like Yolov3DetectionOutput, with a softmax over the classes.

    The anchors are given in cells, and all bottoms have the same ones.
    """

    fields = ("yolo_detection_output_param",)
    uses_softmax = True

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        param = self.param.yolo_detection_output_param
        if param.coords != 4:
            raise Error(f"coords must be 4, but is {param.coords}")
        sizes = yolo_boxes.anchor_sizes(param.biases, [param.num_box - 1])
        self.anchors = [sizes[: param.num_box]] * len(bottom)
        # Here a score that equals the threshold passes.
        self.threshold = float(np.nextafter(np.float32(self.threshold), np.float32(-np.inf)))

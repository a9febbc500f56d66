"""The losses of MobileNet-YOLO: Yolov3, and RegionLoss for YOLOv2."""

import numpy as np

from recaffe.errors import Error
from recaffe.layer import Blobs, register
from recaffe.layers.forks import yolo_boxes
from recaffe.layers.forks.shapes import check_positive
from recaffe.layers.forks.yolo_boxes import Measures, overlap, sigmoid
from recaffe.layers.forks.yolo_matching import Matches, Truths, YoloLoss

_OBJECTNESS, _CLASSES = 4, slice(5, None)


def _centred(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([np.zeros_like(sizes), sizes], axis=-1)


def _sum_of_squares(errors: np.ndarray) -> float:
    return float(np.einsum("abcde,abcde->ab", errors, errors).sum(dtype=np.float64))


@register("Yolov3")
class Yolov3(YoloLoss):
    """The loss of one of YOLOv3's grids.

    Bottoms: predictions (N, `num` (5 + `num_class`), H, W), with x, y, w, h, objectness and class
    scores for each anchor; and for each image, rows of class, x, y, w, h, and then of zeros. A true
    box goes to the anchor of the most similar shape, and to those above `iou_thresh`, if they are
    in `mask`. With s the sigmoid, the errors are:

        objectness   s - 1 if matched, 0 if it overlaps a true box above `thresh`, and else s
        classes      class_scale (s - target)
        box          coord_scale (2 - w h) (s(x), s(y), w, h, less their targets), or `iou_loss`

    As in Darknet, the gradient is errors / N, and the top, sum(errors²) / N, is only a reading.
    """

    fields = ("yolov3_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        self.settings = param = self.param.yolov3_param
        check_positive(num=param.num, num_class=param.num_class, anchors_scale=param.anchors_scale)
        if len(param.mask) < param.num:
            raise Error(f"num is {param.num}, but mask names {len(param.mask)} anchors")
        self.classes, self.mask = param.num_class, param.mask[: param.num]
        self.all_anchors = yolo_boxes.anchor_sizes(param.biases, self.mask) / param.anchors_scale
        self.anchors = self.all_anchors[self.mask]
        #: For each of all anchors, its place among this grid's, or -1.
        self.places = np.array(
            [self.mask.index(n) if n in self.mask else -1 for n in range(len(self.all_anchors))]
        )

    def compare(self, raw: np.ndarray, truths: Truths, errors: np.ndarray) -> float:
        param = self.settings
        objectness = sigmoid(raw[..., _OBJECTNESS])
        background = self.is_background(raw, truths, param.thresh, param.iou_loss)
        errors[..., _OBJECTNESS] = objectness * background
        chosen, anchors = self._assign(truths)
        truths = truths.take(chosen)
        matches = self.match(raw, truths, anchors)
        weight = param.object_scale if param.use_logic_gradient else 1
        errors[(*matches.where, _OBJECTNESS)] = weight * (objectness[matches.where] - 1)
        self._compare_classes(matches, truths, errors)
        if param.iou_loss == Measures.MSE:
            where, last = matches.distinct(last=True)
            weights = param.coord_scale * (2 - truths.boxes[:, 2:].prod(axis=1, keepdims=True))
            errors[(*where, slice(4))] = (weights * matches.misses)[last]
            loss = _sum_of_squares(errors)
        else:
            loss = _sum_of_squares(errors) + self._compare_overlaps(matches, truths, errors)
        if param.use_logic_gradient:
            errors[..., _OBJECTNESS] *= objectness * (1 - objectness)
            squashed = sigmoid(matches.raw)
            slopes = squashed * (1 - squashed)
            slopes[:, 2:5] = 1
            errors[matches.where] *= slopes
        return loss

    def _assign(self, truths: Truths) -> tuple[np.ndarray, np.ndarray]:
        """The true box and the anchor of each match: for each box, its best and then the others."""
        param, shapes = self.settings, _centred(self.all_anchors / self.grid)
        fits = overlap(shapes, _centred(truths.boxes[:, None, 2:]), param.iou_loss)
        best = np.where(fits.max(axis=1) > 0, self.places[fits.argmax(axis=1)], -1)
        # MobileNet-YOLO leaves out the anchor whose number is the best one's place in the mask.
        # So on most grids the best is matched twice, which `accumulate` adds up.
        further = (fits > param.iou_thresh) & (np.arange(len(shapes)) != best[:, None])
        anchors = np.column_stack(
            [best, np.where(further & (param.iou_thresh < 1), self.places, -1)]
        )
        return np.nonzero(anchors >= 0)[0], anchors[anchors >= 0]

    def _compare_classes(self, matches: Matches, truths: Truths, errors: np.ndarray) -> None:
        """A prediction's first match sets all its errors, and a later one that of its own class."""
        param, p = self.settings, sigmoid(matches.raw[:, _CLASSES])
        is_true = np.arange(self.classes) == truths.classes[:, None]
        eps = param.label_smooth_eps
        plain = param.class_scale * (p - (is_true * (1 - eps) + eps / 2))
        firsts = plain
        if param.use_focal_loss:
            right = p[is_true][:, None] + 1e-15
            focus = 0.5 * (1 - right) * (1 - right - 2 * right * np.log(right))
            firsts = param.class_scale * (p - is_true) * focus
        where, first = matches.distinct(last=False)
        errors[(*where, _CLASSES)] = firsts[first]
        later = np.setdiff1d(np.arange(len(p)), first)
        where = tuple(indices[later] for indices in matches.where)
        errors[(*where, 5 + truths.classes[later])] = plain[is_true][later]

    def _compare_overlaps(self, matches: Matches, truths: Truths, errors: np.ndarray) -> float:
        """Set the boxes' errors under an `iou_loss`, and return their part of the reading."""
        param = self.settings
        slopes = yolo_boxes.overlap_slopes(matches.boxes, truths.boxes, param.iou_loss)
        slopes[:, 2:] *= np.exp(matches.raw[:, 2:4])
        slopes = np.nan_to_num(slopes * param.iou_normalizer, posinf=0, neginf=0)
        slopes = slopes.clip(-param.max_delta, param.max_delta)
        where, kept = (matches.where, slice(None)) if param.accumulate else matches.distinct(True)
        np.subtract.at(errors[..., :4], where, slopes[kept])
        # For plain IOU too, MobileNet-YOLO reports DIOU.
        measure = Measures.DIOU if param.iou_loss == Measures.IOU else param.iou_loss
        shortfalls = 1 - overlap(matches.boxes, truths.boxes, measure)
        return param.iou_normalizer * float(shortfalls.sum()) / max(len(shortfalls), 1)


@register("RegionLoss")
class RegionLoss(YoloLoss):
    """YOLOv2's loss, with the bottoms of Yolov3. A true box goes to the best anchor of its cell.

    With s the sigmoid and s' its slope, the errors are:

        objectness   object_scale (s - overlap) s' if matched, 0 if it overlaps a true box above
                     `thresh`, and else noobject_scale s s'
        classes      class_scale (softmax - target)
        box          coord_scale ((s(x) - target) s', the same for y, w - target, h - target)

    With `rescore: 0`, 1 takes the place of the overlap, and a box weighs 2 - w h. As in Darknet,
    the gradient is errors / N, and the top, sum(errors²) / N, is only a reading.
    """

    fields = ("region_loss_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        self.settings = param = self.param.region_loss_param
        check_positive(num=param.num, num_class=param.num_class)
        if param.coords != 4:
            raise Error(f"coords must be 4, but is {param.coords}")
        if param.softmax_tree or param.class_map:
            raise Error("softmax_tree and class_map belong to YOLO9000, which is not supported")
        self.classes = param.num_class
        self.anchors = yolo_boxes.anchor_sizes(param.biases, [param.num - 1])[: param.num]

    def compare(self, raw: np.ndarray, truths: Truths, errors: np.ndarray) -> float:
        param, s = self.settings, sigmoid(raw[..., _OBJECTNESS])
        background = self.is_background(raw, truths, param.thresh, Measures.IOU)
        errors[..., _OBJECTNESS] = param.noobject_scale * s * s * (1 - s) * background

        shapes = self.anchors / self.grid
        if not param.bias_match:
            columns, rows = self.cells_of(truths).T
            shapes = shapes * np.exp(raw[truths.images, :, rows, columns, 2:4])
        fits = overlap(_centred(shapes), _centred(truths.boxes[:, None, 2:]))
        matches = self.match(raw, truths, fits.argmax(axis=1))

        s = sigmoid(matches.raw[:, :5])
        own = np.empty_like(matches.raw)
        own[:, :4] = param.coord_scale * matches.misses
        own[:, :2] *= (s * (1 - s))[:, :2]
        aim = overlap(matches.boxes, truths.boxes) if param.rescore else 1
        if not param.rescore:
            own[:, :4] *= 2 - truths.boxes[:, 2:].prod(axis=1, keepdims=True)
        s = s[:, _OBJECTNESS]
        own[:, _OBJECTNESS] = param.object_scale * (s - aim) * s * (1 - s)
        is_true = np.arange(self.classes) == truths.classes[:, None]
        own[:, _CLASSES] = yolo_boxes.softmax(matches.raw[:, _CLASSES]) - is_true
        own[:, _CLASSES] *= param.class_scale
        where, last = matches.distinct(last=True)
        errors[where] = own[last]
        return _sum_of_squares(errors)

"""Cases of MobileNet-YOLO's layers. `forks/mobilenet_yolo.npz` has that fork's own results."""

import numpy as np

from support.layers import Case, layer_case

BIASES = (10, 14, 23, 27, 37, 58, 60, 70, 81, 82, 110, 120)
CELL_BIASES = (0.5, 0.7, 1.3, 1.1, 1.5, 3.0, 3.2, 2.0, 4.0, 4.5)
CLASSES = 3


def repeated(name: str, values) -> str:
    return " ".join(f"{name}: {value}" for value in values)


def true_boxes(counts=(9, 0, 14), seed: int = 0) -> np.ndarray:
    """Labels for some images. In each, the last box shares its cell and anchor with the first."""
    rng = np.random.RandomState(seed)
    labels = np.zeros((len(counts), 1, 300, 5), np.float32)
    for rows, count in zip(labels[:, 0], counts, strict=True):
        rows[:count, 0] = rng.randint(CLASSES, size=count)
        rows[:count, 1:3] = rng.uniform(0.05, 0.95, (count, 2))
        rows[:count, 3:] = rng.uniform(0.06, 0.8, (count, 1)) * rng.uniform(0.7, 1.2, (count, 2))
        if count > 1:
            rows[0, 3:] = 0.41, 0.5
            rows[count - 1] = (rows[0, 0] + 1) % CLASSES, *(rows[0, 1:] * 1.001)
    return labels


def yolov3(fields: str = "", mask=(3, 4, 5), labels=None, size=(4, 5)) -> Case:
    labels = true_boxes() if labels is None else labels
    text = f"num: 3 num_class: {CLASSES} {repeated('biases', BIASES)} {repeated('mask', mask)}"
    head = (len(labels), 3 * (5 + CLASSES), *size)
    return layer_case("Yolov3", f"yolov3_param {{ {text} {fields} }}", [head, labels])


def region_loss(fields: str = "", labels=None, size=(5, 5)) -> Case:
    labels = true_boxes() if labels is None else labels
    text = f"num_class: {CLASSES} {repeated('biases', CELL_BIASES)} {fields}"
    head = (len(labels), 5 * (5 + CLASSES), *size)
    return layer_case("RegionLoss", f"region_loss_param {{ {text} }}", [head, labels])


def yolov3_detections(fields: str = "", batch: int = 1, coordinates: int = 4) -> Case:
    text = (
        f"num_classes: {CLASSES} {repeated('biases', BIASES)} "
        f"{repeated('mask', (3, 4, 5, 0, 1, 2))} {repeated('anchors_scale', (32, 16))} {fields}"
    )
    channels = 3 * (coordinates + 1 + CLASSES)
    heads = [(batch, channels, 3, 4), (batch, channels, 6, 8)]
    return layer_case("Yolov3DetectionOutput", f"yolov3_detection_output_param {{ {text} }}", heads)


def yolov2_detections(fields: str = "", batch: int = 1, sides=(5,)) -> Case:
    text = f"num_classes: {CLASSES} {repeated('biases', CELL_BIASES)} {fields}"
    heads = [(batch, 5 * (5 + CLASSES), side, side) for side in sides]
    return layer_case("YoloDetectionOutput", f"yolo_detection_output_param {{ {text} }}", heads)


_PUBLISHED = "object_scale: 5 noobject_scale: 1 class_scale: 1 coord_scale: 1 thresh: 0.6"
LOSSES = {
    "v3 defaults": yolov3(),
    "v3 published": yolov3(_PUBLISHED),
    "v3 fine grid": yolov3(f"{_PUBLISHED} anchors_scale: 16", (0, 1, 2), size=(8, 10)),
    "v3 overlapping mask": yolov3("iou_thresh: 0.3", (1, 2, 3)),
    "v3 best anchor only": yolov3("iou_thresh: 1 label_smooth_eps: 0 class_scale: 2"),
    "v3 logistic": yolov3("use_logic_gradient: true object_scale: 5 thresh: 0.4"),
    "v3 focal": yolov3("use_focal_loss: true", (2, 3, 4)),
    "v3 focal, once": yolov3("use_focal_loss: true iou_thresh: 1"),
    "v3 no boxes": yolov3(labels=true_boxes((0, 0))),
    **{f"v3 {name}": yolov3(f"iou_loss: {name}") for name in ("IOU", "GIOU", "DIOU", "CIOU")},
    **{
        f"v3 {name}, small": yolov3(f"iou_loss: {name} iou_thresh: 0.01 thresh: 0.5", (0, 1, 2))
        for name in ("IOU", "GIOU", "DIOU", "CIOU")
    },
    "v3 clipped": yolov3("iou_loss: GIOU accumulate: false max_delta: 0.5 iou_normalizer: 0.7"),
    "v2 defaults": region_loss(),
    "v2 published": region_loss(_PUBLISHED),
    "v2 no rescore": region_loss("rescore: 0 class_scale: 2"),
    "v2 no bias match": region_loss("bias_match: 0 thresh: 0.4"),
}
DETECTIONS = {
    "v3 boxes": yolov3_detections(),
    "v3 few boxes": yolov3_detections("confidence_threshold: 0.5 nms_threshold: 0.2"),
    "v3 nothing": yolov3_detections("confidence_threshold: 0.999", batch=2),
    "v2 boxes": yolov2_detections(),
    "v2 two grids": yolov2_detections("confidence_threshold: 0.3", sides=(3, 6)),
}

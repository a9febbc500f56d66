"""Small nets of the forks' layers, for tests of gradients, OpenCV's answers and export."""

import numpy as np

from recaffe.formats import caffe_pb2 as pb
from support.layers import Case, layer_case, net_case

IMAGE = (2, 4, 5, 6)
#: Integers, so that the harness expects no gradient for them. Some reach beyond the map.
REGIONS = np.array(
    [[0, 0, 0, 11, 9], [1, 3, 1, 8, 7], [1, 5, 5, 5, 5], [0, -4, 3, 30, 6], [1, 40, 40, 50, 50]]
)
_RANDOM = np.random.default_rng(0)
_VARIANCE = {"layer/3": _RANDOM.uniform(0.5, 2, (1, 4, 1, 1)).astype(np.float32)}
_VARIANCES = "variance: 0.1 variance: 0.1 variance: 0.2 variance: 0.2"


def _spelled_out(fields: str, **defaults: str) -> str:
    """The fields with SSD's defaults written out, where OpenCV has others or none."""
    missing = (f" {name}: {value}" for name, value in defaults.items() if name not in fields)
    return fields + "".join(missing)


def _priors(fields: str) -> Case:
    fields = _spelled_out(fields, clip="false")
    return layer_case("PriorBox", f"prior_box_param {{ {fields} }}", [(1, 2, 3, 4), (1, 3, 30, 50)])


def detector(fields: str, classes: int = 3, boxes: int = 1) -> Case:
    """Priors, Softmax and DetectionOutput for two images of 5 by 6 cells."""
    count = 5 * 6 * 4
    fields = _spelled_out(
        fields, share_location="true", background_label_id="0", code_type="CORNER"
    )
    lines = [
        "priors PriorBox: map image -> priors; prior_box_param { min_size: 14 max_size: 25 "
        f"aspect_ratio: 2 flip: true clip: false {_VARIANCES} }}",
        "softmax Softmax: logits -> scores; softmax_param { axis: 2 }",
        "flat Flatten: scores -> flat",
        "layer DetectionOutput: offsets flat priors -> y0; "
        f"detection_output_param {{ num_classes: {classes} {fields} }}",
    ]
    inputs = {"map": (2, 1, 5, 6), "image": (2, 1, 40, 50), "logits": (2, count, classes)}
    return net_case(lines, inputs | {"offsets": (2, count * 4 * boxes)}, forced=False)


def _unpooling(shape: tuple, fields: str) -> Case:
    lines = [
        "pool Pooling: x -> pooled mask; pooling_param { kernel_size: 2 stride: 2 }",
        f"layer Upsample: pooled mask -> y0; upsample_param {{ {fields} }}",
    ]
    return net_case(lines, {"x": shape})


def _proposals(fields: str, anchors: int, inside: bool = True) -> Case:
    """OpenCV clips boxes only after suppressing them, so it agrees on those `inside` the image."""
    offsets = (_RANDOM.standard_normal((1, 4 * anchors, 6, 8)) / 9).astype(np.float32)
    offsets += np.resize([inside, inside, 0, 0], (1, 4 * anchors, 1, 1))
    scores = _RANDOM.random((1, 2 * anchors, 6, 8), np.float32)
    bottoms = [scores, offsets, np.array([[9000, 9000, 1] if inside else [96, 128, 2]])]
    return layer_case("Proposal", f"proposal_param {{ {fields} }}", bottoms, 2, forced=False)


#: Layers with a backward pass, that OpenCV 4 also has.
_SHARED = {
    "Permute": layer_case("Permute", "permute_param { order: [0, 2, 3, 1] }", [IMAGE]),
    "ShuffleChannel": layer_case(
        "ShuffleChannel", "shuffle_channel_param { group: 2 }", [(2, 6, 3, 2)]
    ),
    "Reorg": layer_case("Reorg", "reorg_param { stride: 2 }", [(2, 8, 4, 6)]),
    "Normalize": layer_case(
        "Normalize", "norm_param { across_spatial: false channel_shared: false }", [IMAGE]
    ),
    "Normalize/whole item": layer_case("Normalize", "norm_param { eps: 0.5 }", [IMAGE]),
    "NormalizeBBox": layer_case(
        "NormalizeBBox", "normalize_bbox_param { across_spatial: false }", [IMAGE]
    ),
    "Interp/size": layer_case("Interp", "interp_param { height: 8 width: 4 }", [IMAGE]),
    "Interp/zoom": layer_case("Interp", "interp_param { zoom_factor: 3 }", [IMAGE]),
    "ReLU6": layer_case("ReLU6", "", [_RANDOM.uniform(-9, 9, IMAGE).astype(np.float32)]),
    "ConvolutionDepthwise": layer_case(
        "ConvolutionDepthwise",
        "convolution_param { num_output: 4 group: 4 kernel_size: 3 }",
        [IMAGE],
    ),
    "Pooling/ceil_mode": layer_case(
        "Pooling", "pooling_param { kernel_size: 2 stride: 2 ceil_mode: false }", [IMAGE]
    ),
    "ROIPooling": layer_case(
        "ROIPooling",
        "roi_pooling_param { pooled_h: 2 pooled_w: 3 spatial_scale: 0.5 }",
        [IMAGE, REGIONS],
    ),
    "PSROIPooling": layer_case(
        "PSROIPooling",
        "psroi_pooling_param { output_dim: 2 group_size: 3 spatial_scale: 0.5 }",
        [(2, 18, 5, 6), REGIONS],
    ),
}

#: Layers with a backward pass.
DIFFERENTIABLE = _SHARED | {
    "Permute/partial": layer_case("Permute", "permute_param { order: [2, 0] }", [IMAGE]),
    "Reorg/reverse": layer_case("Reorg", "reorg_param { stride: 2 reverse: true }", [(2, 8, 3, 2)]),
    "CropCenter": layer_case(
        "CropCenter", "crop_center_param { crop_size: [0, 1, 2, 1] }", [IMAGE]
    ),
    "Normalize/two axes": layer_case("Normalize", "norm_param { channel_shared: false }", [(3, 4)]),
    "Interp/shrink": layer_case("Interp", "interp_param { shrink_factor: 2 }", [IMAGE]),
    "Interp/cropped": layer_case(
        "Interp", "interp_param { zoom_factor: 2 pad_beg: -1 pad_end: -2 }", [IMAGE]
    ),
    "Interp/like": layer_case("Interp", "", [(2, 3, 1, 2), (1, 1, 4, 7)]),
    "Interp/to one pixel": layer_case("Interp", "interp_param { height: 1 width: 1 }", [IMAGE]),
    "Upsample/nearest": layer_case("Upsample", "upsample_param { scale: 3.0 }", [IMAGE]),
    "Upsample/unequal": layer_case("Upsample", "upsample_param { scale_h: 1 scale_w: 2 }", [IMAGE]),
    "Upsample/unpool": _unpooling((2, 3, 4, 6), "scale: 2"),
    "Upsample/odd": _unpooling((2, 3, 5, 6), "scale: 2 pad_out_h: true"),
    "Upsample/sized": _unpooling((2, 3, 5, 7), "upsample_h: 5 upsample_w: 7"),
    "Axpy": layer_case("Axpy", "", [(2, 4, 1, 1), IMAGE, IMAGE]),
    "Axpy/one item": layer_case("Axpy", "", [(1, 4, 1, 1), (1, 4, 5, 6), (1, 4, 5, 6)]),
    "Axpy/flat gate": layer_case("Axpy", "", [(2, 4), IMAGE, IMAGE]),
    "BN/SegNet": layer_case("BN", "bn_param { bn_mode: LEARN }", [IMAGE], phase=pb.TEST),
    "BN/SegNet inference": layer_case("BN", "bn_param { bn_mode: INFERENCE }", [IMAGE]),
    "BN/PSPNet": layer_case("BN", "bn_param { eps: 0.01 }", [IMAGE], parameters=_VARIANCE),
    "BN/PSPNet test": layer_case("BN", "", [IMAGE], parameters=_VARIANCE, phase=pb.TEST),
    "BN/PSPNet frozen": layer_case(
        "BN", "bn_param { frozen: true }", [IMAGE], parameters=_VARIANCE
    ),
    "SmoothL1Loss": layer_case("SmoothL1Loss", "", [IMAGE, IMAGE]),
    "SmoothL1Loss/weighted": layer_case(
        "SmoothL1Loss",
        "smooth_l1_loss_param { sigma: 0.7 }",
        [(3, 8), (3, 8), *_RANDOM.integers(3, size=(2, 3, 8))],
    ),
}

_NMS = "nms_param { nms_threshold: 0.45 top_k: 40 }"
_CENTRED = "code_type: CENTER_SIZE"
_BOXES = {
    "PriorBox": _priors(f"min_size: 8 max_size: 20 aspect_ratio: [2, 3] {_VARIANCES}"),
    "PriorBox/several sizes": _priors(
        "min_size: [8, 30] max_size: [20, 40] aspect_ratio: [2, 0.5] flip: false clip: true "
        "variance: 0.1"
    ),
    "PriorBox/steps": _priors("min_size: 9 step_h: 7 step_w: 11 offset: 0.25 variance: 0.3"),
    "PriorBox/listed": _priors(
        "width: [4, 9] height: [6, 2] offset_w: [0.2, 0.7] offset_h: [0.5, 0.1] variance: 0.1"
    ),
    "DetectionOutput": detector(f"{_NMS} {_CENTRED} keep_top_k: 30 confidence_threshold: 0.3"),
    "DetectionOutput/few": detector(f"{_NMS} {_CENTRED} keep_top_k: 50 confidence_threshold: 0.85"),
    "DetectionOutput/corners": detector(f"{_NMS} keep_top_k: 200"),
    "DetectionOutput/flat fields": detector(
        f"nms_threshold: 0.2 top_k: 9 {_CENTRED} keep_top_k: 99 background_label_id: 1 clip: true"
    ),
    "DetectionOutput/own boxes": detector(
        f"{_NMS} {_CENTRED} keep_top_k: 60 share_location: false",
        boxes=3,
    ),
    "Proposal": _proposals(
        "ratio: [0.5, 1, 2] scale: [8, 16, 32] pre_nms_topn: 200 post_nms_topn: 12", 9
    ),
    "Proposal/anchors": _proposals(
        "ratio: 1 ratio: 2 scale: [1, 2, 4] post_nms_topn: 20 min_size: 0", 6
    ),
}

#: Layers without one.
DETECTORS = _BOXES | {
    "DetectionOutput/unlimited": detector("background_label_id: -1 code_type: CORNER_SIZE"),
    "DetectionOutput/encoded": detector(f"{_CENTRED} variance_encoded_in_target: true"),
    "Proposal/clipped": _proposals("scale: [1, 3] nms_thresh: 0.4", 6, inside=False),
    "DetectionOutput/nothing": detector("confidence_threshold: 2"),
}

IN_OPENCV = _SHARED | _BOXES

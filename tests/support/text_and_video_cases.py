"""Small nets of the forks' layers for text, faces, video and optical flow."""

import numpy as np

from recaffe.formats import caffe_pb2 as pb
from support.layers import Case, layer_case, net_case

IMAGE, CLIP, STEPS = (2, 3, 5, 6), (2, 3, 4, 5, 6), (6, 3, 4)
#: With 0 as the blank: a text with a repeat, one with a gap, and an empty one.
TEXTS = np.array([[1, 1, 2], [3, 0, 1], [0, 0, 0]])
CLASSES = np.array([0, 2, 2, 1, 0, 2] * 4)
MARGINS = ("SINGLE", "DOUBLE", "TRIPLE", "QUADRUPLE")
_C3D = "num_output: 4 kernel_size: 3 kernel_depth: 2 pad: 1 temporal_stride: 2 filter_group: 2"


def one(type: str, field: str, fields: str, *bottoms, **options) -> Case:
    return layer_case(type, f"{field}_param {{ {fields} }}", bottoms, **options)


def margin(type: str, kind: str, tops: int = 1) -> Case:
    """Features of two values, so that their angles to the weights cover every piece of psi."""
    field = "margin_inner_product" if type == "MarginInnerProduct" else "largemargin_inner_product"
    fields = f"num_output: 3 type: {kind} base: 3 gamma: 0.5 power: 2 lambda_min: 0.25"
    return one(type, field, fields, (len(CLASSES), 2), CLASSES, tops=tops)


def dense_block(bottlenecks: bool, phase: int) -> Case:
    fields = f"numTransition: 2 growthRate: 2 use_BC: {str(bottlenecks).lower()}"
    widths = [3, 5] * 5 + [8] * 10
    variances = (8, 9, 18, 19) if bottlenecks else (8, 9)
    rng = np.random.default_rng(0)
    stored = {f"layer/{i}": rng.uniform(1, 3, (1, widths[i], 1, 1)) for i in variances}
    stored[f"layer/{variances[-1] + 1}"] = np.array([2.0])
    return one("DenseBlock", "denseblock", fields, IMAGE, phase=phase, parameters=stored)


def correlation(fields: str) -> Case:
    return one("Correlation", "correlation", fields, IMAGE, IMAGE)


#: Layers whose backward pass is the true gradient, and that export.
EXPORTED = {
    "Transpose": one("Transpose", "transpose", "dim: [3, 0, 2, 1]", IMAGE),
    "Reverse": one("Reverse", "reverse", "axis: 1", STEPS),
    "Flip": one("Flip", "flip", "flip_height: true", IMAGE),
    "Padding": one("Padding", "padding", "pad_beg: 2 pad_end: 1", IMAGE),
    "Padding/crop": one("Padding", "padding", "pad_beg: -1", IMAGE),
    "Lstm": one("Lstm", "lstm", "num_output: 5", STEPS),
    "Lstm/limit": one("Lstm", "lstm", "num_output: 5 clipping_threshold: 1000", STEPS),
    "Normalize/faces": one("Normalize", "normalize", 'normalize_type: "L2"', IMAGE),
    "DenseBlock": dense_block(False, pb.TRAIN),
    "DenseBlock/bottlenecks": dense_block(True, pb.TRAIN),
    "DenseBlock/stored": dense_block(True, pb.TEST),
    "Convolution3D": one("Convolution3D", "convolution3d", _C3D, CLIP),
    "Deconvolution3D": one("Deconvolution3D", "convolution3d", _C3D, CLIP),
    "Pooling3D": one("Pooling3D", "pooling3d", "kernel_size: 2 stride: 2 kernel_depth: 3", CLIP),
    "Pooling3D/mean": one(
        "Pooling3D", "pooling3d", "pool: AVE kernel_size: 3 pad: 1 kernel_depth: 2", CLIP
    ),
    "NdConvolution": one(
        "NdConvolution",
        "convolution",
        "num_output: 4 kernel_shape { dim: [2, 3, 3] } stride_shape { dim: [2, 1, 1] } "
        "pad_shape { dim: [0, 1, 1] }",
        CLIP,
    ),
    "NdPooling": one(
        "NdPooling",
        "pooling",
        "kernel_shape { dim: [3, 2, 2] } stride_shape { dim: [1, 2, 2] }",
        CLIP,
    ),
    "Resample": one("Resample", "resample", "height: 10 width: 12", IMAGE),
    "Resample/shrink": one("Resample", "resample", "factor: 0.5", (1, 2, 8, 12)),
    "Resample/cubic": one("Resample", "resample", "type: CUBIC factor: 2", IMAGE),
    "Resample/nearest": one("Resample", "resample", "type: NEAREST", IMAGE, (1, 1, 15, 18)),
    "ChannelNorm": layer_case("ChannelNorm", "", [IMAGE]),
    "AutoCrop": net_case(
        [
            "grow Convolution: x -> y; convolution_param { num_output: 2 kernel_size: 3 pad: 3 }",
            "layer AutoCrop: y x -> y0",
        ],
        {"x": IMAGE},
    ),
}
DIFFERENTIABLE = EXPORTED | {
    "FlowWarp": layer_case("FlowWarp", "", [IMAGE, (2, 2, 5, 6)]),
    "Correlation": correlation("kernel_size: 1 max_displacement: 3 pad: 3 stride_2: 2"),
    "Correlation/patches": correlation("kernel_size: 3 max_displacement: 1 pad: 2 stride_1: 2"),
    "Correlation/subtract": correlation(
        "kernel_size: 1 max_displacement: 1 correlation_type: SUBTRACT"
    ),
    "WarpCTCLoss/one": layer_case("WarpCTCLoss", "", [(6, 1, 4), TEXTS[:1]]),
    "CenterLoss/fixed": layer_case(
        "CenterLoss",
        "center_loss_param { num_output: 3 } param { lr_mult: 0 }",
        [(len(CLASSES), 2), CLASSES],
    ),
    **{f"LargeMargin/{kind}": margin("LargeMarginInnerProduct", kind) for kind in MARGINS},
}
#: Layers whose backward pass is by design not the gradient.
OTHERS = {
    "WarpCTCLoss": layer_case("WarpCTCLoss", "", [STEPS, TEXTS]),
    "CtcLoss": one(
        "CtcLoss", "ctc_loss", "alphabet_size: 4 time_step: 5 blank_label: 3", STEPS, TEXTS
    ),
    "CenterLoss": one("CenterLoss", "center_loss", "num_output: 3", (len(CLASSES), 2), CLASSES),
    "Lstm/clipped": one("Lstm", "lstm", "num_output: 5 clipping_threshold: 0.05", STEPS),
    "MarginInnerProduct": margin("MarginInnerProduct", "QUADRUPLE"),
}

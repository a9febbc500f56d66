"""A definition, shape or index that cannot work gives an error that names layer and cause."""

import re

import numpy as np
import pytest
from support.layers import forward, layer_case

from recaffe.errors import Error

IMAGE = (2, 3, 5, 5)
CONT = np.ones((4, 2), int)
LSTM = "recurrent_param { num_output: 3 }"
EXPOSED = "recurrent_param { num_output: 3 expose_hidden: true }"


def convolution(fields: str) -> str:
    return f"convolution_param {{ {fields} }}"


# Type, fields, bottoms, number of tops, and part of the message.
REFUSALS = [
    ("Accuracy", "accuracy_param { top_k: 4 }", [(2, 3), (2,)], 1, "number of classes, 3"),
    ("Accuracy", "", [(2, 3), np.array([0, -1])], 1, "label -1 at position 1"),
    ("ArgMax", "argmax_param { top_k: 4 axis: 1 }", [IMAGE], 1, "values searched, 3"),
    ("ArgMax", "", [()], 1, "needs a batch axis"),
    ("BatchNorm", "", [(3,)], 1, "channel axis"),
    ("BatchReindex", "", [(3, 2), np.array([0, 3])], 1, "index 3 at position 1"),
    ("BatchReindex", "", [(3, 2), (2, 1)], 1, "need one axis"),
    ("Bias", "bias_param { num_axes: 4 }", [IMAGE], 1, "num_axes is 4"),
    ("Clip", "", [(2,)], 1, "both min and max"),
    ("Clip", "clip_param { min: 1 max: 0 }", [(2,)], 1, "must not be above max"),
    ("Concat", "", [IMAGE, (2, 3, 5, 4)], 1, "(2, 3, 5, 4)"),
    ("ContrastiveLoss", "", [(2, 3), (2, 3), (3,)], 1, "each of the 2 pairs"),
    ("Convolution", convolution("num_output: 2"), [IMAGE], 1, "kernel_size"),
    ("Convolution", convolution("kernel_size: 1"), [IMAGE], 1, "num_output"),
    ("Convolution", convolution("num_output: 2 kernel_size: 7"), [IMAGE], 1, "too small"),
    ("Convolution", convolution("num_output: 2 kernel_size: 1 group: 2"), [IMAGE], 1, "group (2)"),
    ("Convolution", convolution("num_output: 2 kernel_size: 1 stride: 0"), [IMAGE], 1, "stride"),
    (
        "Crop",
        "crop_param { offset: 2 }",
        [IMAGE, (1, 1, 4, 4)],
        1,
        "at offsets (2, 2) does not fit",
    ),
    ("Crop", "crop_param { offset: [0, 0, 0] }", [IMAGE, IMAGE], 1, "3 offsets for 2"),
    ("Crop", "", [IMAGE, (2, 3)], 1, "fewer axes"),
    ("Dropout", "dropout_param { dropout_ratio: 1 }", [IMAGE], 1, "dropout_ratio"),
    ("Eltwise", "", [IMAGE, (2, 3)], 1, "one shape"),
    ("Eltwise", "eltwise_param { coeff: 1 }", [IMAGE, IMAGE], 1, "coeff"),
    ("Embed", "embed_param { num_output: 2 }", [(2,)], 1, "input_dim"),
    ("Embed", "embed_param { num_output: 2 input_dim: 5 }", [np.array([5])], 1, "range 0 to 4"),
    ("EuclideanLoss", "", [(2, 3), (3, 2)], 1, "(2, 3) and (3, 2)"),
    ("EuclideanLoss", "", [(2, 3)], 1, "takes 2 bottoms, but has 1"),
    ("Exp", "exp_param { base: 0 }", [(2,)], 1, "must be positive"),
    ("Filter", "", [(3, 2), (3, 2)], 1, "one value for each item"),
    ("Filter", "", [(3, 2), (3,)], 2, "a top for each bottom but the last"),
    ("Flatten", "flatten_param { axis: 3 end_axis: 1 }", [IMAGE], 1, "comes before axis"),
    ("Flatten", "flatten_param { end_axis: 4 }", [IMAGE], 1, "end_axis is 4"),
    ("HingeLoss", "loss_param { class_weight: 1 }", [(2, 3), (2,)], 1, "class_weight works only"),
    ("HingeLoss", "", [(2, 3), np.array([3, 0])], 1, "label 3 at position 0"),
    ("InfogainLoss", "", [(2, 3), (2,)], 1, "needs its matrix"),
    ("InfogainLoss", "", [(2, 3), (2,), (2, 2)], 1, "matrix of 3 by 3"),
    ("InfogainLoss", 'infogain_loss_param { source: "lost.bin" }', [(2, 3), (2,)], 1, "lost.bin"),
    ("InnerProduct", "", [IMAGE], 1, "num_output"),
    ("LRN", "lrn_param { local_size: 4 }", [IMAGE], 1, "must be odd"),
    ("LSTM", "", [(4, 2, 3), CONT], 1, "needs num_output"),
    ("LSTM", LSTM, [(4, 3, 2), CONT], 1, "(4, 3, 2) and (4, 2)"),
    ("LSTM", LSTM, [(4, 2, 3), CONT, (4, 2)], 1, "static input needs the shape (2, ...)"),
    ("LSTM", EXPOSED, [(4, 2, 3), CONT], 1, "expose_hidden, which is on"),
    ("LSTMUnit", "", [(1, 2, 3), (1, 2, 9), (1, 2)], 2, "(1, N, 4H)"),
    ("Log", "log_param { base: 1 }", [(2,)], 1, "base 1"),
    ("Pooling", "pooling_param { kernel_size: 2 pad: 2 }", [IMAGE], 1, "smaller than the kernel"),
    ("Pooling", "pooling_param { kernel_size: 2 }", [(2, 3)], 1, "4 axes"),
    ("Pooling", "pooling_param { kernel_size: 2 pool: AVE }", [IMAGE], 2, "second top"),
    ("RNN", EXPOSED, [(4, 2, 3), CONT, (2, 3)], 2, "initial h needs the shape (1, 2, 3)"),
    ("Reduction", "reduction_param { axis: -5 }", [IMAGE], 1, "axis is -5"),
    ("Reshape", "reshape_param { shape { dim: [-1, -1] } }", [IMAGE], 1, "may have one -1"),
    ("Reshape", "reshape_param { shape { dim: [-1, 4] } }", [IMAGE], 1, "150 values"),
    ("Reshape", "reshape_param { shape { dim: [2, 0] } }", [(2,)], 1, "a 0 in the shape"),
    ("Reshape", "reshape_param { axis: 3 num_axes: 2 }", [IMAGE], 1, "do not name a range"),
    ("SPP", "spp_param { pyramid_height: 4 }", [IMAGE], 1, "has room for 3 levels"),
    ("SPP", "spp_param { pyramid_height: 3 }", [IMAGE], 1, "cannot be cut into 4 bins"),
    ("Scale", "", [IMAGE, (2,)], 1, "does not match"),
    ("Slice", "", [IMAGE], 2, "does not divide"),
    ("Slice", "slice_param { slice_point: 4 }", [IMAGE], 2, "slice_points"),
    ("SoftmaxWithLoss", "", [(2, 3), (2, 3)], 1, "not a one-hot vector"),
    ("SoftmaxWithLoss", "", [(2, 3), np.array([0, 255])], 1, "255 at position 1 is outside the"),
    ("SoftmaxWithLoss", "", [(2, 3), np.array([3, 0])], 1, "name it as ignore_label"),
    ("SoftmaxWithLoss", "", [(2, 3), np.array([0, np.nan])], 1, "label nan"),
    ("SoftmaxWithLoss", "loss_param { class_weight: 1 }", [(2, 3), (2,)], 1, "the 3 classes"),
    ("Tile", "", [IMAGE], 1, "at least 1"),
]


@pytest.mark.parametrize(("type", "fields", "bottoms", "tops", "message"), REFUSALS)
def test_refusal(type, fields, bottoms, tops, message):
    with pytest.raises(Error, match=rf"layer 'layer' \({type}\).*{re.escape(message)}"):
        forward(layer_case(type, fields, bottoms, tops))

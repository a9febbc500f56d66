"""Calls of `caffe.model_libs`, as text that the fork's Python can run too."""

import hashlib
import itertools

from google.protobuf import text_format

from recaffe.formats import caffe_pb2 as pb

_FLAGS = ("need_fc", "fully_conv", "reduced", "dilated", "dropout")
_HEAD = (
    "VGGNetBody(net, 'data', fully_conv=True, reduced=True, dilated=True); "
    "CreateMultiBoxHead(net, num_classes=5, from_layers=['conv4_3', 'fc7'], {})"
)


def _switched(call: str, *names: str) -> list[str]:
    """The call with every choice of these flags."""
    choices = itertools.product((False, True), repeat=len(names))
    return [
        call.format(", ".join(f"{name}={value}" for name, value in zip(names, values, strict=True)))
        for values in choices
    ]


#: Each starts from a NetSpec `net` that has an Input `data`.
CALLS = [
    *_switched("ZFNetBody(net, 'data', {})", *_FLAGS, "need_fc8"),
    *_switched("VGGNetBody(net, 'data', {})", *_FLAGS, "dilate_pool4"),
    "ZFNetBody(net, 'data', freeze_layers=['conv1', 'fc6', 'absent'])",
    "VGGNetBody(net, 'data', freeze_layers=['conv1_1', 'conv5_3'])",
    "ResNet101Body(net, 'data', eps=0.01)",
    "ResNet152Body(net, 'data', False, True, use_global_stats=True)",
    "InceptionV3Body(net, 'data')",
    "InceptionV3Body(net, 'data', True, moving_average_fraction=0.9, lr_mult=2)",
    *_switched(
        "ConvBNLayer(net, 'data', 'a', num_output=3, kernel_size=[1, 3], pad=[1], stride=2, "
        "dilation=2, lr_mult=3, conv_prefix='c', conv_postfix='d', bias_prefix='b', {})",
        *("use_bn", "use_relu", "use_scale"),
    ),
    *_switched(
        _HEAD.format(
            "min_sizes=[30, [60, 80]], max_sizes=[[], [90, 99]], aspect_ratios=[2, [2, 3]], "
            "normalizations=[20, -1], steps=[8, 16], inter_layer_depth=[7, 0], lr_mult=2, "
            "kernel_size=3, pad=1, prior_variance=[0.1, 0.1, 0.2, 0.2], conf_postfix='_x', {}"
        ),
        *("use_objectness", "use_batchnorm", "use_scale", "share_location", "flip"),
    ),
    _HEAD.format("min_sizes=[30, 60], img_height=300, img_width=300, loc_postfix='_y'"),
    _HEAD.format("min_sizes=[30, 60], img_height=300, img_width=200, clip=False, offset=0"),
    "del net['data']; net.data, net.label = CreateAnnotatedDataLayer('db')",
    "net.data = CreateAnnotatedDataLayer('db', 2, P.Data.LEVELDB, False, False, 'map', 0, "
    "{'mirror': True, 'resize_param': {'resize_mode': P.Resize.WARP, 'interp_mode': [1, 2]}}, "
    "[{'sampler': {}, 'max_trials': 1}, {'sample_constraint': {'min_jaccard_overlap': 0.5}}])",
    "net.norm = L.Normalize(net.data, eps=0.5); net.update(net.keys()[-1], {'eps': 0.25})",
]

#: Defines `nets`, which turns calls into prototxts.
SCRIPT = """
from caffe.model_libs import *

def nets(calls):
    for call in calls:
        net = caffe.NetSpec()
        net.data = L.Input(shape={"dim": [1, 3, 300, 300]})
        exec(call)
        yield str(net.to_proto())
"""


def digest(text: str) -> str:
    """Equal for two prototxts that set the same fields to the same values."""
    content = text_format.Parse(text, pb.NetParameter()).SerializeToString(deterministic=True)
    return hashlib.sha256(content).hexdigest()[:12]

"""Removing the layers that no output needs, and merging neighbours."""

import collections
from collections.abc import Collection, Sequence

import numpy as np

from recaffe.formats import caffe_pb2 as pb
from recaffe.importer.draft import Layer
from recaffe.importer.tensors import Blob


def simplify(
    layers: Sequence[Layer], outputs: Collection[Blob], kept: Collection[Blob]
) -> list[Layer]:
    """The `kept` blobs are not merged away, if an output needs them."""
    needed, live = set(outputs), []
    for layer in reversed(layers):
        if layer.type == "Input" or not needed.isdisjoint(layer.tops):
            needed.update(layer.bottoms)
            live.append(layer)
    readers = collections.Counter([*outputs, *kept, *(x for layer in live for x in layer.bottoms)])
    writers: dict[Blob, Layer] = {}
    result = []
    for layer in reversed(live):
        is_only_reader = len(layer.bottoms) == 1 and readers[layer.bottoms[0]] == 1
        if is_only_reader and _merge(earlier := writers[layer.bottoms[0]], layer):
            earlier.tops, layer = layer.tops, earlier
        else:
            result.append(layer)
        writers.update(dict.fromkeys(layer.tops, layer))
    return result


def _merge(first: Layer, second: Layer) -> bool:
    """Make the first layer do the work of both, if it can."""
    if first.type == second.type == "Power":
        return _merge_powers(first.param.power_param, second.param.power_param)
    if second.type not in ("Scale", "Bias") or not second.weights or first.is_fixed:
        return False
    if _axes(first) != _axes(second):
        return False
    scale, shift = _terms(second)
    if first.type in ("Scale", "GroupNorm", "LayerNorm"):
        own = _terms(first)
        first.weights = [own[0] * scale, own[1] * scale + shift]
        if first.type == "Scale":
            first.param.scale_param.bias_term = True
        else:
            name = "layer_norm_param" if first.type == "LayerNorm" else "group_norm_param"
            getattr(first.param, name).ClearField("affine")
        return True
    if second.type == "Bias" and first.type != "Bias":
        first.weights = [first.weights[0], sum(first.weights[1:], shift)]
        section = "inner_product_param" if first.type == "InnerProduct" else "convolution_param"
        getattr(first.param, section).ClearField("bias_term")
        return True
    return False


def _merge_powers(a: pb.PowerParameter, b: pb.PowerParameter) -> bool:
    if a.power != 1 or (a.shift and b.shift):  # Two shifts may cancel large values exactly.
        return False
    merged = {"scale": a.scale * b.scale, "shift": a.shift * b.scale + b.shift, "power": b.power}
    a.Clear()
    for name, value in merged.items():
        if value != getattr(a, name):
            setattr(a, name, value)
    return True


def _axes(layer: Layer) -> tuple[int, int] | None:
    """The first axis and the number of axes that a layer's own bias covers, or could."""
    param = layer.param
    if layer.type in ("Convolution", "Deconvolution", "GroupNorm"):
        return 1, 1
    if layer.type == "InnerProduct":
        return param.inner_product_param.axis, 1
    if layer.type == "LayerNorm":
        return param.layer_norm_param.axis, param.layer_norm_param.num_axes
    if layer.type in ("Scale", "Bias") and layer.weights:
        section = param.scale_param if layer.type == "Scale" else param.bias_param
        return section.axis, section.num_axes
    return None


def _terms(layer: Layer) -> tuple[np.ndarray, np.ndarray]:
    """The scale and the shift of a Scale, Bias, GroupNorm or LayerNorm layer."""
    start, count = _axes(layer) or (0, 0)
    ones = np.ones(layer.tops[0].shape[start : start + count], np.float32)
    given = [ones, *layer.weights] if layer.type == "Bias" else layer.weights
    return given[0] if given else ones, given[1] if len(given) > 1 else ones * 0

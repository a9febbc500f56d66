"""A train net as the PyTorch module that a person would write for it, in source form."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import caffe
from caffe.proto import caffe_pb2 as pb

_TEMPLATE = """\
import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        {modules}

    def forward(self, x0):
        {statements}
"""


def translate(
    net: pb.NetParameter, weights: Mapping[str, Sequence[np.ndarray]], probe: str
) -> tuple[str, dict[str, np.ndarray]]:
    """The source of a `Model` that returns the scores and the blob `probe`, and its parameters."""
    *body, loss = net.layer[1:]
    readers = Counter(name for layer in body for name in layer.bottom)
    variables = {"data": "x0"}
    modules, statements, parameters = [], [], {}
    for index, layer in enumerate(body):
        inputs = [variables[name] for name in layer.bottom]
        arrays = weights.get(layer.name, [])
        if layer.type == "Scale" and body[index - 1].type == "BatchNorm":
            variables[layer.top[0]] = inputs[0]
            continue
        if layer.type == "Concat":
            expression = f"torch.cat([{', '.join(inputs)}], {layer.concat_param.axis})"
        elif layer.type == "Eltwise" and layer.eltwise_param.operation == pb.EltwiseParameter.SUM:
            expression = " + ".join(inputs)
        else:
            if layer.type == "BatchNorm":
                arrays = weights[body[index + 1].name] if body[index + 1].type == "Scale" else []
            may_overwrite = layer.top == layer.bottom or readers[layer.bottom[0]] == 1
            modules.append(f"self.m{index} = {_module(layer, weights, arrays, may_overwrite)}")
            for name, array in zip(("weight", "bias"), arrays, strict=False):
                parameters[f"m{index}.{name}"] = array
            flatten = ".flatten(1)" if layer.type == "InnerProduct" else ""
            expression = f"self.m{index}({inputs[0]}{flatten})"
        # One name for each blob, so that what a later layer replaces is freed.
        output = variables.setdefault(layer.top[0], f"x{index + 1}")
        statements.append((output, expression, inputs))
    results = [variables[loss.bottom[0]], variables[probe]]
    lines = [*_with_deletions(statements, results), "return {}.flatten(1), {}".format(*results)]
    indent = "\n" + 8 * " "
    return _TEMPLATE.format(modules=indent.join(modules), statements=indent.join(lines)), parameters


def _with_deletions(statements: list[tuple[str, str, list[str]]], kept: list[str]) -> list[str]:
    """Drop each value after its last use, as a module that keeps reassigning `x` would."""
    lines, alive = [], set(kept)
    for output, expression, inputs in reversed(statements):
        lines += [f"del {name}" for name in sorted(set(inputs) - alive - {output})]
        lines.append(f"{output} = {expression}")
        alive.update(inputs)
    return lines[::-1]


def _module(
    layer: pb.LayerParameter,
    weights: Mapping[str, Sequence[np.ndarray]],
    arrays: Sequence[np.ndarray],
    may_overwrite: bool,
) -> str:
    match layer.type:
        case "Convolution":
            conv = layer.convolution_param
            outputs, channels, *kernel = arrays[0].shape
            return (
                f"nn.Conv2d({channels * conv.group}, {outputs}, {tuple(kernel)}, "
                f"stride={_pair(conv, 'stride', 1)}, padding={_pair(conv, 'pad', 0)}, "
                f"dilation={tuple(conv.dilation) or 1}, groups={conv.group}, bias={conv.bias_term})"
            )
        case "InnerProduct":
            outputs, inputs = arrays[0].shape
            return f"nn.Linear({inputs}, {outputs}, bias={len(arrays) > 1})"
        case "BatchNorm":
            channels, eps = weights[layer.name][0].size, layer.batch_norm_param.eps
            return f"nn.BatchNorm2d({channels}, eps={eps:g}, affine={bool(arrays)})"
        case "ReLU" if not layer.relu_param.negative_slope:
            return f"nn.ReLU(inplace={may_overwrite})"
        case "Dropout":
            return f"nn.Dropout({layer.dropout_param.dropout_ratio:g})"
        case "LRN" if layer.lrn_param.norm_region == pb.LRNParameter.ACROSS_CHANNELS:
            lrn = layer.lrn_param
            return f"nn.LocalResponseNorm({lrn.local_size}, {lrn.alpha:g}, {lrn.beta:g}, {lrn.k:g})"
        case "Pooling":
            pool = layer.pooling_param
            kind = "Max" if pool.pool == pool.MAX else "Avg"
            if pool.global_pooling:
                return f"nn.Adaptive{kind}Pool2d(1)"
            kernel = pool.kernel_size or (pool.kernel_h, pool.kernel_w)
            stride, pad = _pair(pool, "stride", 1), _pair(pool, "pad", 0)
            return f"nn.{kind}Pool2d({kernel}, {stride}, {pad}, ceil_mode=True)"
    raise caffe.Error(f"the benchmark cannot write layer {layer.name} ({layer.type}) for PyTorch")


def _pair(param: Any, field: str, default: int) -> tuple[int, int]:
    if param.HasField(f"{field}_h") or param.HasField(f"{field}_w"):
        return getattr(param, f"{field}_h"), getattr(param, f"{field}_w")
    value = getattr(param, field)
    values = [value] if isinstance(value, int) else list(value) or [default]
    return values[0], values[-1]

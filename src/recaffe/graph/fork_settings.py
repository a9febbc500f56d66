"""The settings of NVIDIA's and Intel's forks that reach beyond the layer they are written in."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from recaffe.errors import Error, printable, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import NetDefinition
from recaffe.graph.specs import LayerSpec

_TYPE_FIELDS = ("forward_type", "backward_type", "forward_math", "backward_math")


def apply_fork_settings(specs: Sequence[LayerSpec], definition: NetDefinition) -> list[LayerSpec]:
    """The layers, each of which now says all that it needs to know."""
    _check_precisions(specs, definition)
    specs, params = list(specs), [spec.param for spec in specs]

    def edited(index: int) -> pb.LayerParameter:
        param = pb.LayerParameter()
        param.CopyFrom(specs[index].param)
        specs[index] = dataclasses.replace(specs[index], param=param)
        return param

    for index, param in enumerate(params):
        if param.type != "BatchNorm":
            continue
        if definition.param.bn_stats_batch_size and not param.batch_norm_param.stats_batch_size:
            edited(index).batch_norm_param.stats_batch_size = definition.param.bn_stats_batch_size
        # Intel's fork merges the Scale into the BatchNorm, whose fillers then are the Scale's.
        if has_intel_scale(param) and (after := scale_after(params, index)) is not None:
            norm, scale = edited(index).batch_norm_param, edited(after).scale_param
            for name in ("filler", "bias_filler"):
                if norm.HasField(name):
                    getattr(scale, name).CopyFrom(getattr(norm, name))
                norm.ClearField(name)
            norm.use_weight_bias = False
    return specs


def has_intel_scale(param: pb.LayerParameter) -> bool:
    norm = param.batch_norm_param
    return norm.use_weight_bias if norm.HasField("use_weight_bias") else norm.HasField("filler")


def scale_after(params: Sequence[pb.LayerParameter], index: int) -> int | None:
    """The place of the first reader of a layer's top, if that is a Scale that learns."""
    for after in range(index + 1, len(params)):
        if params[index].top and params[index].top[0] in params[after].bottom:
            return (
                after if params[after].type == "Scale" and len(params[after].bottom) == 1 else None
            )
    return None


def _check_precisions(specs: Sequence[LayerSpec], definition: NetDefinition) -> None:
    """Here the caller chooses a net's precision, so a file that asks for one is told so."""
    subject = "the net" if definition.path is None else printable(definition.path)
    types = set()
    for place, name, value in _written_types(specs, definition.param, subject):
        if value not in (pb.FLOAT16, pb.DOUBLE):
            raise Error(f"{place}: {name} cannot be {pb.Type.Name(value)}")
        types.add(pb.Type.Name(value))
    if types:
        warn(
            f"{subject} asks NVIDIA's fork for {' and '.join(sorted(types))}. It is computed in "
            "float32, or in the `precision` that you pass, so the last digits will differ."
        )
    rounded = [spec for spec in specs if spec.param.HasField("quantization_param")]
    if rounded:
        warn(
            f"{subject} has Intel's quantization_param in {len(rounded)} layer(s), but nothing is "
            "rounded by it, so the results are those before quantization. For 8 bits, use "
            "`caffe quantize`."
        )


def _written_types(
    specs: Sequence[LayerSpec], net: pb.NetParameter, subject: str
) -> Iterator[tuple[object, str, Any]]:
    holders: list[tuple[object, str, Any]] = [(subject, "default_", net)]
    holders += [(spec.place, "", spec.param) for spec in specs]
    for place, prefix, message in holders:
        for name in _TYPE_FIELDS:
            if (value := getattr(message, prefix + name)) != pb.FLOAT:
                yield place, prefix + name, value

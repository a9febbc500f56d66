"""How positions in one top of a NetSpec correspond to positions in another.

A map is a tuple (axis, scale, shift). It sends position x to scale * x + shift along each axis
after `axis`, which is `None` for a map that holds for any. Fully convolutional nets use `crop` to
line an upsampled output up with the image.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from caffe.net_spec import Function, Top, layers

__all__ = [
    "PASS_THROUGH_LAYERS",
    "AxisMismatchException",
    "UndefinedMapException",
    "compose",
    "conv_params",
    "coord_map",
    "coord_map_from_to",
    "crop",
    "crop_params",
    "inverse",
]

Map = tuple[int | None, Any, Any]
_IDENTITY: Map = (None, 1, 0)

#: The types that leave every position where it is. Append your own.
PASS_THROUGH_LAYERS = [
    "AbsVal", "BNLL", "BatchNorm", "Bias", "Clip", "Dropout", "ELU", "Eltwise", "Exp", "LRN", "Log",
    "MVN", "PReLU", "Power", "ReLU", "ReLU6", "Scale", "Sigmoid", "Split", "Swish", "TanH",
    "Threshold",
]  # fmt: skip


class UndefinedMapException(Exception):
    """The layer does not keep positions in any regular way."""


class AxisMismatchException(Exception):
    """Two maps concern different axes."""


def conv_params(fn: Function) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """A convolution's or pooling's channel axis, stride, dilated kernel size and padding."""
    nested = "pooling_param" if fn.type_name == "Pooling" else "convolution_param"
    given = {**fn.params, **fn.params.get(nested, {})}

    def per_axis(field: str, default: int) -> np.ndarray:
        stem = field.removesuffix("_size")
        if f"{stem}_h" in given or f"{stem}_w" in given:
            return np.array([given.get(f"{stem}_{axis}", default) for axis in "hw"])
        return np.atleast_1d(given.get(field, default))

    if not given.keys() & {"kernel_size", "kernel_h"}:
        raise UndefinedMapException(f"this {fn.type_name} layer has no kernel_size")
    extent = (per_axis("kernel_size", 1) - 1) * per_axis("dilation", 1) + 1
    return given.get("axis", 1), per_axis("stride", 1), extent, per_axis("pad", 0)


def crop_params(fn: Function) -> tuple[int, np.ndarray]:
    """A Crop layer's first cropped axis, and its offsets."""
    given = {**fn.params, **fn.params.get("crop_param", {})}
    return given.get("axis", 2), np.atleast_1d(given.get("offset", 0))


def coord_map(fn: Function) -> Map:
    """The map from a layer's bottom to its top."""
    if fn.type_name in PASS_THROUGH_LAYERS:
        return _IDENTITY
    if fn.type_name == "Crop":
        axis, offset = crop_params(fn)
        return axis - 1, 1, -offset
    if fn.type_name not in ("Convolution", "Deconvolution", "Im2col", "Pooling"):
        raise UndefinedMapException(f"a {fn.type_name} layer has no coordinate map")
    axis, stride, extent, pad = conv_params(fn)
    first_centre = (extent - 1) / 2 - pad
    if fn.type_name == "Deconvolution":
        return axis, stride, first_centre
    return axis, 1 / stride, -first_centre / stride


def compose(base_map: Map, next_map: Map) -> Map:
    """The map that applies `next_map`, then `base_map`."""
    (axis, scale, shift), (next_axis, next_scale, next_shift) = base_map, next_map
    if None not in (axis, next_axis) and axis != next_axis:
        raise AxisMismatchException(f"one map is about axis {axis}, the other about {next_axis}")
    return next_axis if axis is None else axis, scale * next_scale, scale * next_shift + shift


def inverse(coord_map: Map) -> Map:
    axis, scale, shift = coord_map
    return axis, 1 / scale, -shift / scale


def coord_map_from_to(top_from: Top, top_to: Top) -> Map:
    """The map from one top to another, by way of a top that both are computed from."""
    to_source = dict(_ancestors(top_from))
    for ancestor, to_target in _ancestors(top_to):
        if ancestor in to_source:
            return compose(to_target, inverse(to_source[ancestor]))
    raise RuntimeError("there is no map: no chain of layers that keep positions joins these tops")


def _ancestors(top: Top) -> Iterator[tuple[Top, Map]]:
    """`top` and each top that it comes from, nearest first, with the map from there to `top`."""
    maps = {top: _IDENTITY}
    queue = [top]
    for current in queue:
        yield current, maps[current]
        try:
            step = coord_map(current.fn)
        except UndefinedMapException:
            continue
        # A Crop's second bottom gives only a size.
        for bottom in current.fn.inputs[: 1 if current.fn.type_name == "Crop" else None]:
            if bottom not in maps:
                maps[bottom] = compose(maps[current], step)
                queue.append(bottom)


def crop(top_from: Top, top_to: Top) -> Top:
    """Add a Crop layer that cuts `top_from` to lie exactly over `top_to`."""
    axis, scale, shift = coord_map_from_to(top_from, top_to)
    offsets = -np.atleast_1d(shift)
    # AssertionError is what pycaffe raises.
    if not np.allclose(scale, 1):
        raise AssertionError(f"cannot crop: the tops differ in scale, by {scale}")
    if not np.allclose(offsets, offsets.round()):
        raise AssertionError(f"cannot crop at {offsets}: the offset is not a whole number")
    if (offsets.round() < 0).any():
        raise AssertionError(f"cannot crop at {offsets}: the offset is negative; pad the input")
    settings = {"axis": 2 if axis is None else axis + 1, "offset": [round(x) for x in offsets]}
    return layers.Crop(top_from, top_to, crop_param=settings)

"""Rules for the layers that change a map's resolution."""

import operator
from typing import Any

import numpy as np

from recaffe.errors import Error
from recaffe.export.graph import END, Graph, Value, Values
from recaffe.export.rule import rule
from recaffe.formats import caffe_pb2 as pb

_LOWEST = float(np.finfo(np.float32).min)
_TINY = float(np.finfo(np.float32).tiny)


@rule("Pooling")
def pooling(g: Graph, layer: Any, bottom: Values, top: Values) -> Value | Values:
    x, param = bottom[0], layer.param.pooling_param
    if param.pool == param.STOCHASTIC:
        if layer.phase == pb.TRAIN:
            raise Error("`phase: TRAIN` keeps it random, which cannot be exported")
        return _weighted_mean(*(_average(v, layer, x, top[0]) for v in (x * x, x)))
    if param.pool == param.AVE:
        return _average(x, layer, x, top[0])
    if param.global_pooling and len(top) == 1:
        return x.op("GlobalMaxPool")
    if param.global_pooling:
        peak, index = x.reshape(*x.sizes(0, 2), x.count(2)).top_k(1, 2)
        return [value.unsqueeze(*range(3, x.rank)) for value in (peak, index.cast(np.float32))]
    kernel, stride, pad, _ = layer.window
    ends = _end_pads(layer, x, top[0])
    window = {"kernel_shape": kernel, "strides": stride}
    if any(map(operator.ge, ends, kernel)):  # Runtimes refuse windows that hold only padding.
        if len(top) == 2:
            raise Error(
                "its indices cannot be exported, since a stride above the kernel size may leave "
                "the last window empty. Set round_mode: FLOOR."
            )
        return x.pad(pad, ends, _LOWEST).op("MaxPool", **window)
    if len(top) == 1:
        return x.op("MaxPool", pads=[*pad, *ends], **window)
    y, index = g.ops("MaxPool", [x], [np.float32, np.int64], pads=[*pad, *ends], **window)
    return [y, index.op("Mod", x.count(2)).cast(np.float32)]


def _end_pads(layer: Any, x: Value, y: Value) -> list[int]:
    """The padding at the end of each axis with which rounding down gives Caffe's windows.

    ONNX's `ceil_mode` is avoided, since runtimes differ on its last window.
    """
    ends = []
    for axis, (kernel, stride, pad, _) in enumerate(zip(*layer.window, strict=True), 2):
        if not x.varies[axis]:
            ends.append(max(pad, (y.dims[axis] - 1) * stride + kernel - x.dims[axis] - pad))
        elif not layer.rounds_up:
            ends.append(pad)
        elif any(layer.window.pad):  # Caffe then drops a window that starts beyond the image.
            ends.append(min(pad + stride - 1, kernel - 1))
        else:
            ends.append(stride - 1)
    return ends


def _average(values: Value, layer: Any, x: Value, y: Value) -> Value:
    """Caffe's average, in which padding counts but the overhang from rounding up does not."""
    if layer.param.pooling_param.global_pooling:
        return values.op("GlobalAveragePool")
    kernel, stride, pad, _ = layer.window
    window = {"kernel_shape": kernel, "strides": stride}
    overhang = list(map(operator.sub, _end_pads(layer, x, y), pad))
    none = [0] * len(kernel)
    if not any(overhang):
        return values.op("AveragePool", pads=pad * 2, count_include_pad=1, **window)
    padded = values.pad(pad, pad)
    if not any(pad) and all(map(operator.lt, overhang, kernel)):
        return padded.op("AveragePool", pads=none + overhang, count_include_pad=0, **window)
    # Runtimes merge a Pad into the pooling after it and then lose count, so divide explicitly.
    inside = x.graph.full([1, 1, *(x.size(i) + 2 * p for i, p in enumerate(pad, 2))], 1)
    sums, shares = (
        value.pad(none, overhang).op("AveragePool", count_include_pad=1, **window)
        for value in (padded, inside)
    )
    return sums / shares.op("Max", _TINY)


def _weighted_mean(squares: Value, values: Value) -> Value:
    return values.graph.where(values > 0, squares / values, 0)


@rule("SPP")
def spp(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x, param = bottom[0], layer.param.spp_param
    levels = []
    for bins in (2**level for level in range(param.pyramid_height)):
        kernels = [(size + (bins - 1)) // bins for size in x.sizes(2)]
        spare = [kernel * bins - size for kernel, size in zip(kernels, x.sizes(2), strict=True)]
        before, after = [(s + 1) // 2 for s in spare], [s // 2 for s in spare]
        cells = x.pad(before, after, _LOWEST if param.pool == param.MAX else 0)
        cells = cells.reshape(*x.sizes(0, 2), bins, kernels[0], bins, kernels[1])
        if param.pool == param.MAX:
            pooled = cells.max([3, 5])
        elif param.pool == param.AVE:
            pooled = cells.mean([3, 5])
        else:
            pooled = _weighted_mean((cells * cells).mean([3, 5]), cells.mean([3, 5]))
        levels.append(pooled.op("Flatten"))
    return g.concat(levels, 1).unsqueeze(*range(2, top[0].rank))


@rule("Interp")
def interp(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x, param = bottom[0], layer.param.interp_param
    cropped = [size + param.pad_beg + param.pad_end for size in x.sizes(2)]
    scaled = [(size - 1) // param.shrink_factor * param.zoom_factor + 1 for size in cropped]
    sizes = x.sizes(0, 2) + list(bottom[1].sizes(2) if len(bottom) == 2 else layer.size or scaled)
    if param.pad_beg or param.pad_end:
        x = x.slice([2, 3], [-param.pad_beg] * 2, [param.pad_end or END] * 2)
    unused: Any = [] if g.opset < 13 else None
    corners = "align_corners"
    return x.op(
        "Resize",
        unused,
        unused,
        g.sizes(sizes),
        mode="linear",
        coordinate_transformation_mode=corners,
    )


@rule("Upsample")
def upsample(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x = bottom[0]
    if len(bottom) == 1:
        return x.op(
            "Resize",
            [] if g.opset < 13 else None,
            [1, 1, *layer.scales],
            mode="nearest",
            nearest_mode="floor",
            coordinate_transformation_mode="asymmetric",
        )
    scaled = map(operator.sub, map(operator.mul, x.sizes(2), layer.scales), layer.trim)
    height, width = layer.size or scaled
    values, indices = (value.reshape(*value.sizes(0, 2), value.count(2)) for value in bottom)
    planes = g.full([*x.sizes(0, 2), height * width], 0)
    planes = planes.op("ScatterElements", indices.cast(np.int64), values, axis=2)
    return planes.reshape(*x.sizes(0, 2), height, width)

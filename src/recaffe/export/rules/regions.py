"""Rules for pooling over regions of interest."""

from typing import Any

import numpy as np
import onnx

from recaffe.export.graph import END, Graph, Size, Value, Values
from recaffe.export.rule import rule
from recaffe.schedule.values import Shape

#: ONNX Runtime has no MaxRoiPool from this opset on, and OpenCV 5 has none at all.
_NO_ROI_KERNEL = 22


@rule("ROIPooling")
def roi_pooling(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    scale = layer.param.roi_pooling_param.spatial_scale
    regions = bottom[1].reshape(-1, 5)
    if g.opset >= _NO_ROI_KERNEL or g.for_opencv:
        return _running_maximum(g, bottom[0], regions, top[0].dims[2:], scale)
    return bottom[0].op("MaxRoiPool", regions, pooled_shape=top[0].dims[2:], spatial_scale=scale)


def _running_maximum(g: Graph, x: Value, regions: Value, grid: Shape, scale: float) -> Value:
    """A Scan over the offsets within a bin. A smaller bin than the largest repeats its last."""
    _, channels, height, width = x.sizes()
    rows, has_rows = _visits(regions, 2, height, grid[0], scale)
    columns, has_columns = _visits(regions, 1, width, grid[1], scale)
    images = regions.take(0, 1).cast(np.int64).unsqueeze(1)
    places = ((images * height + rows) * width).unsqueeze(1, 4) + columns.unsqueeze(0, 3)
    steps = [rows.size(0) * columns.size(0), regions.size(0), *grid]
    places = places.op("Reshape", g.sizes(steps))
    table = x.transpose(0, 2, 3, 1).reshape(-1, channels)

    body = Graph(g.opset, g.taken)
    body.scope = g.scope
    best, pixels, indices = body.value("best"), body.value("pixels"), body.value("at", np.int64)
    results = best.op("Max", pixels.take(indices, 0)), pixels.op("Identity")
    declared = [[_declared(value) for value in each] for each in ((best, pixels, indices), results)]
    step = body.to_proto(g.new_name(f"{g.scope}:step"), declared[0], declared[1])
    operands = [table.take(places.take(0, 0), 0), table, places]
    largest, _ = g.ops("Scan", operands, [np.float32] * 2, body=step, num_scan_inputs=1)
    is_inside = has_rows.unsqueeze(2, 3).op("And", has_columns.unsqueeze(1, 3))
    return g.where(is_inside, largest, 0).transpose(0, 3, 1, 2)


def _visits(regions: Value, column: int, limit: Size, bins: int, scale: float) -> list[Value]:
    """The positions along one axis as (offset, region, bin), and which bins have any."""
    g = regions.graph
    first, last = (_rounded(regions.part(1, i, i + 1) * scale) for i in (column, column + 2))
    cuts = (last - first + 1).op("Max", 1) / bins * np.arange(bins + 1)
    edges = cuts.part(1, 0, bins).op("Floor"), cuts.part(1, 1, END).op("Ceil")
    start, end = ((edge + first).op("Relu").op("Min", g.floats([limit])) for edge in edges)
    longest = g.concat([(end - start).reshape(-1), [1]], 0).max([0]).cast(np.int64)
    positions = g.arange(longest).cast(np.float32).reshape(-1, 1, 1) + start
    return [positions.op("Min", end - 1).op("Relu").cast(np.int64), end > start]


def _declared(value: Value) -> onnx.ValueInfoProto:
    kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(value.dtype))
    return onnx.helper.make_tensor_value_info(value.name, kind, None)


def _rounded(x: Value) -> Value:
    """ONNX's Round takes halves to even numbers, and the layers away from zero."""
    return x.op("Sign") * (x.op("Abs") + 0.5).op("Floor")


@rule("PSROIPooling")
def psroi_pooling(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    # As in the layer, a bin's sum is a signed sum of four entries in a table of running sums.
    param, grid = layer.param.psroi_pooling_param, layer.grid
    batch, _, height, width = bottom[0].sizes()
    table = bottom[0].pad([1, 1], [0, 0]).cast(np.float64)
    for axis in (2, 3):
        table = table.op("CumSum", g.constant(axis, np.int64))
    table = table.reshape(batch, param.output_dim, -1).transpose(0, 2, 1)
    table = table.reshape(-1, param.output_dim)

    regions = bottom[1].reshape(-1, 5)
    rows = [edge.unsqueeze(2) for edge in _edges(regions, 2, height, grid, param.spatial_scale)]
    columns = [edge.unsqueeze(1) for edge in _edges(regions, 1, width, grid, param.spatial_scale)]
    images = regions.take(0, 1).cast(np.int64).unsqueeze(1, 2)
    planes = images * grid**2 + np.arange(grid**2).reshape(grid, grid)

    def entry(i: int, j: int) -> Value:
        return table.take((planes * (height + 1) + rows[i]) * (width + 1) + columns[j], 0)

    sums = (entry(1, 1) - entry(1, 0) - (entry(0, 1) - entry(0, 0))).cast(np.float32)
    areas = ((rows[1] - rows[0]) * (columns[1] - columns[0])).cast(np.float32).unsqueeze(3)
    return (sums / areas.op("Max", 1)).transpose(0, 3, 1, 2)


def _edges(regions: Value, column: int, limit: Size, bins: int, scale: float) -> list[Value]:
    """The first position of each region's bins along one axis, and the one after the last."""
    first, last = (_rounded(regions.part(1, i, i + 1)) for i in (column, column + 2))
    start = first * scale
    size = ((last + 1) * scale - start).op("Max", 0.1)
    cuts = size / bins * np.arange(bins + 1) + start
    edges = (cuts.part(1, 0, bins).op("Floor"), cuts.part(1, 1, END).op("Ceil"))
    return [e.op("Relu").op("Min", regions.graph.floats([limit])).cast(np.int64) for e in edges]

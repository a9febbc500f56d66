"""Rules for pooling over regions of interest."""

import math
from typing import Any

import numpy as np

from recaffe.export.graph import END, Graph, Size, Value, Values
from recaffe.export.rule import rule
from recaffe.layer import Blobs
from recaffe.schedule.values import Shape


def _regions(rng: np.random.Generator, shape: Shape, layer: Any, bottom: Blobs) -> np.ndarray:
    batch, _, height, width = bottom[0].dims
    scale = getattr(layer.param, layer.fields[0]).spatial_scale
    count = math.prod(shape) // 5
    corners = np.sort(rng.random((count, 2, 2)), axis=1) * [width / scale, height / scale]
    return np.column_stack([rng.integers(batch, size=count), corners.reshape(-1, 4)]).reshape(shape)


@rule("ROIPooling", decides=True, samples={1: _regions})
def roi_pooling(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    scale = layer.param.roi_pooling_param.spatial_scale
    regions = bottom[1].reshape(-1, 5)
    return bottom[0].op("MaxRoiPool", regions, pooled_shape=top[0].dims[2:], spatial_scale=scale)


@rule("PSROIPooling", decides=True, samples={1: _regions})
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
    first, last = (regions.part(1, i, i + 1) for i in (column, column + 2))
    # ONNX's Round takes halves to even numbers, and the layer away from zero.
    first, last = (v.op("Sign") * (v.op("Abs") + 0.5).op("Floor") for v in (first, last))
    start = first * scale
    size = ((last + 1) * scale - start).op("Max", 0.1)
    cuts = size / bins * np.arange(bins + 1) + start
    edges = (cuts.part(1, 0, bins).op("Floor"), cuts.part(1, 1, END).op("Ceil"))
    return [e.op("Relu").op("Min", regions.graph.floats([limit])).cast(np.int64) for e in edges]

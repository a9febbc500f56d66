"""Rules for the layers that only move values about."""

import itertools
from typing import Any

from recaffe.export.graph import END, Graph, Size, Value, Values
from recaffe.export.rule import rule


@rule("Split")
def split(g: Graph, layer: Any, bottom: Values, top: Values) -> Values:
    return [bottom[0]] * len(top)


@rule("Silence")
def silence(g: Graph, layer: Any, bottom: Values, top: Values) -> Values:
    return []


@rule("Flatten")
def flatten(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x, param = bottom[0], layer.param.flatten_param
    start, end = param.axis % x.rank, param.end_axis % x.rank + 1
    return x.reshape(*x.sizes(0, start), x.count(start, end), *x.sizes(end))


@rule("Reshape")
def reshape(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x, axis, written = bottom[0], layer.param.reshape_param.axis, layer.sizes
    if not any(top[0].varies):
        return x.reshape(*top[0].dims)
    start = axis if axis >= 0 else x.rank + axis + 1
    middle = [size or x.size(index) for index, size in enumerate(written, start)]
    later = top[0].rank - start - len(written)
    return x.reshape(*x.sizes(0, start), *middle, *x.sizes(x.rank - later))


@rule("Concat")
def concat(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return g.concat(bottom, layer.axis)


@rule("Slice")
def slice_(g: Graph, layer: Any, bottom: Values, top: Values) -> Values:
    x = bottom[0]
    points: list[Size] = list(layer.param.slice_param.slice_point)
    points = points or [x.size(layer.axis) // len(top) * index for index in range(1, len(top))]
    return [x.part(layer.axis, *span) for span in itertools.pairwise([0, *points, END])]


@rule("Tile")
def tile(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    repeats = [1] * bottom[0].rank
    repeats[layer.param.tile_param.axis] = layer.param.tile_param.tiles
    return bottom[0].op("Tile", g.sizes(repeats))


@rule("Crop")
def crop(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x, model = bottom
    axes = range(layer.param.crop_param.axis % x.rank, x.rank)
    starts: list[Size] = [layer.region[axis].start for axis in axes]
    if layer.param.crop_param.center:
        starts = [(x.size(axis) - model.size(axis)) // 2 for axis in axes]
    ends = [start + model.size(axis) for start, axis in zip(starts, axes, strict=True)]
    return x.slice(axes, starts, ends)


@rule("CropCenter")
def crop_center(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    margins = dict(enumerate(layer.param.crop_center_param.crop_size))
    cut = {axis: margin for axis, margin in margins.items() if margin}
    return bottom[0].slice(cut, cut.values(), [-m for m in cut.values()]) if cut else bottom[0]


@rule("Permute")
def permute(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return bottom[0].transpose(*layer.order)


@rule("ShuffleChannel")
def shuffle_channel(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x = bottom[0]
    grouped = x.reshape(x.size(0), layer.group, x.size(1) // layer.group, x.count(2))
    return grouped.transpose(0, 2, 1, 3).reshape(*x.sizes())


@rule("Reorg")
def reorg(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x, s = bottom[0], layer.stride
    if layer.param.reorg_param.reverse:
        return x.op("DepthToSpace", blocksize=s)
    n, c, h, w = x.sizes()
    moved = x.reshape(n, c // (s * s), h * s, w * s).op("SpaceToDepth", blocksize=s)
    return moved.reshape(n, c * (s * s), h // s, w // s)

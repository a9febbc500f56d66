"""Rules for layers that move, choose or reduce values."""

from typing import Any

from recaffe.torch_export.code import affine, call, compact
from recaffe.torch_export.library import moves
from recaffe.torch_export.rule import Scope, Variables, rule


@rule("Split")
def split(scope: Scope, layer: Any, bottom: Variables) -> list[Any]:
    return [bottom[0]] * len(scope.tops)


@rule("Concat")
def concat(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call("torch.cat", list(bottom), layer.axis)


@rule("Slice")
def slice_(scope: Scope, layer: Any, bottom: Variables) -> str:
    if len(scope.tops) == 1:
        return bottom[0]
    if not layer.points:
        return bottom[0].call("chunk", len(scope.tops), layer.axis)
    return bottom[0].call("tensor_split", layer.points, layer.axis)


@rule("Flatten")
def flatten(scope: Scope, layer: Any, bottom: Variables) -> str:
    return bottom[0].call("flatten", *(layer.axes[:1] if layer.axes[1] == -1 else layer.axes))


@rule("Reshape")
def reshape(scope: Scope, layer: Any, bottom: Variables) -> str:
    x = bottom[0]
    start = layer.axis if layer.axis >= 0 else x.rank + layer.axis + 1
    end = x.rank if layer.num_axes == -1 else start + layer.num_axes
    middle = [size or x.size(start + index) for index, size in enumerate(layer.sizes)]
    return x.call("reshape", *([*x.sizes(0, start), *middle, *x.sizes(end)] or [()]))


@rule("Tile")
def tile(scope: Scope, layer: Any, bottom: Variables) -> str:
    x = bottom[0]
    return x.call("repeat", *(layer.tiles if axis == layer.axis else 1 for axis in range(x.rank)))


@rule("Crop", "AutoCrop")
def crop(scope: Scope, layer: Any, bottom: Variables) -> str:
    param = layer.param.crop_param
    axis = param.axis % bottom[0].rank
    offsets = None if param.center else [cut.start for cut in layer.region[axis:]]
    return call(moves.crop, *bottom, axis=axis, offsets=offsets)


@rule("CropCenter")
def crop_center(scope: Scope, layer: Any, bottom: Variables) -> str:
    cuts = [f"{each}:{-each}" if each else ":" for each in layer.param.crop_center_param.crop_size]
    return f"{bottom[0]}[{', '.join(cuts) or '...'}]"


@rule("Padding")
def padding(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call("F.pad", *bottom, (layer.before, layer.after) * 2)


@rule("Permute", "Transpose")
def permute(scope: Scope, layer: Any, bottom: Variables) -> str:
    return bottom[0].call("permute", *(layer.order or [()]))


@rule("Reverse", "Flip")
def reverse(scope: Scope, layer: Any, bottom: Variables) -> str:
    return bottom[0].call("flip", *layer.axes) if layer.axes else bottom[0]


@rule("ShuffleChannel")
def shuffle_channel(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(moves.shuffle_channels, *bottom, layer.group)


@rule("Reorg")
def reorg(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(moves.reorg, *bottom, layer.stride, reverse=layer.param.reorg_param.reverse)


@rule("BatchReindex")
def batch_reindex(scope: Scope, layer: Any, bottom: Variables) -> str:
    return bottom[0].call("index_select", 0, bottom[1].call("long"))


@rule("Filter")
def filter_(scope: Scope, layer: Any, bottom: Variables) -> list[Any]:
    return [f"{x}[{bottom[-1]}.flatten() != 0]" for x in bottom[:-1]]


@rule("Reduction")
def reduction(scope: Scope, layer: Any, bottom: Variables) -> str:
    x, param = bottom[0], layer.param.reduction_param
    terms = x + {param.ASUM: ".abs()", param.SUMSQ: ".square()"}.get(param.operation, "")
    method = "mean" if param.operation == param.MEAN else "sum"
    axes = tuple(range(param.axis % x.rank, x.rank))
    return affine(call(f"{terms}.{method}", compact(axes)), param.coeff)


@rule("ArgMax")
def arg_max(scope: Scope, layer: Any, bottom: Variables) -> str:
    axis = layer.axis if layer.has_axis else None
    return call(moves.arg_max, *bottom, layer.top_k, axis=axis, with_values=layer.gives_values)

"""Rules for layers that normalise."""

from typing import Any

import numpy as np
from torch import nn
from torch.nn import functional as F

from recaffe.errors import warn
from recaffe.torch_export.code import (
    Code,
    call,
    compact,
)
from recaffe.torch_export.library import normalization
from recaffe.torch_export.rule import Scope, Variables, rule
from recaffe.torch_export.rules.linear import WEIGHTS


def _averages(layer: Any, prefix: str, mean: int, variance: int, weight: int) -> dict[str, Any]:
    """The buffers of a BatchNorm, from the blobs that hold Caffe's running sums."""
    total = layer.blobs[weight].values.read_host()
    share = 1 / total.item() if total.item() else 0
    return {
        f"{prefix}running_mean": layer.blobs[mean].values.read_host() * np.float64(share),
        f"{prefix}running_var": layer.blobs[variance].values.read_host() * np.float64(share),
        f"{prefix}total_weight": total,
    }


@rule("BatchNorm")
def batch_norm(scope: Scope, layer: Any, bottom: Variables) -> str:
    param, names = layer.param.batch_norm_param, ("running_mean", "running_var", "total_weight")
    kind: Any = normalization.BatchNorm
    values = _averages(layer, "", 0, 1, 2)
    if layer.keeps_averages:
        kind = normalization.MovingBatchNorm
        values = {name: layer.blobs[i].values.read_host() for i, name in enumerate(names)}
    options = {"learned": len(layer.blobs) - 3, "items": param.stats_batch_size}
    maker = call(kind, layer.channels, eps=layer.eps, fraction=layer.fraction, **options)
    mode = not param.use_global_stats if param.HasField("use_global_stats") else scope.own_mode
    return call(scope.module(maker, names + WEIGHTS, values, mode), *bottom)


@rule("BN")
def bn(scope: Scope, layer: Any, bottom: Variables) -> str:
    if not layer.stores_statistics:
        maker = call(
            normalization.SegNetNorm,
            layer.channels,
            uses_batch=layer.uses_batch,
            tops=len(scope.tops),
        )
        return call(scope.module(maker, WEIGHTS), *bottom)
    param, names = layer.param.bn_param, ("running_mean", "running_var")
    values = {name: layer.blobs[i].values.read_host() for i, name in enumerate(names, 2)}
    options = {"eps": layer.eps, "fraction": param.momentum, "learned": 2}
    maker = call(normalization.BiasedBatchNorm, layer.channels, **options)
    mode = False if param.frozen else scope.own_mode
    return call(scope.module(maker, WEIGHTS + names, values, mode), *bottom)


@rule("DenseBlock")
def dense_block(scope: Scope, layer: Any, bottom: Variables) -> str:
    param = layer.param.denseblock_param
    if param.use_dropout and param.dropout_amount and scope.own_mode is None:
        warn(f"{layer.place}: the module does not have its dropout, even in training mode.")
    blobs: dict[str, Any] = {}
    values: dict[str, Any] = {}
    for number, units in enumerate(layer.transitions):
        for index, unit in enumerate(units):
            norm, convolution = (f"transitions.{number}.{3 * index + i}." for i in (0, 2))
            values |= _averages(layer, norm, unit.mean, unit.variance, layer.weight_index)
            blobs |= {f"{norm}weight": unit.scale, f"{norm}bias": unit.shift}
            blobs |= {f"{norm}running_mean": unit.mean, f"{norm}running_var": unit.variance}
            blobs[f"{convolution}weight"] = unit.filters
    sizes = [[tuple(unit[:3]) for unit in units] for units in layer.transitions]
    maker = call(normalization.DenseBlock, sizes, layer.fraction)
    return call(scope.module(maker, blobs, values, scope.own_mode), *bottom)


@rule("LayerNorm")
def layer_norm(scope: Scope, layer: Any, bottom: Variables) -> str:
    x, axes = bottom[0], tuple(layer.axes)
    last = tuple(range(x.rank - len(axes), x.rank))
    fed = x if axes == last else x.call("movedim", compact(axes), compact(last))
    if layer.blobs:
        y = call(scope.module(call(nn.LayerNorm, layer.blobs[0].dims, eps=layer.eps), WEIGHTS), fed)
    else:
        y = call(F.layer_norm, fed, Code(f"{x}.shape[{axes[0]}:{axes[-1] + 1}]"), eps=layer.eps)
    return y if axes == last else call(f"{y}.movedim", compact(last), compact(axes))


@rule("GroupNorm")
def group_norm(scope: Scope, layer: Any, bottom: Variables) -> str:
    maker = call(
        nn.GroupNorm, layer.groups, bottom[0].dims[1], eps=layer.eps, affine=bool(layer.blobs)
    )
    return call(scope.module(maker, WEIGHTS), *bottom)


@rule("LRN")
def lrn(scope: Scope, layer: Any, bottom: Variables) -> str:
    size, alpha, beta, k = layer.response
    if not layer.across:
        return call(normalization.lrn_within_channel, *bottom, size, alpha, beta)
    return call(
        scope.module(call(nn.LocalResponseNorm, size, alpha=alpha, beta=beta, k=k)), *bottom
    )


@rule("MVN")
def mvn(scope: Scope, layer: Any, bottom: Variables) -> str:
    param, added = layer.param.mvn_param, len(scope.tops[0].dims) - bottom[0].rank
    eps = param.eps if layer.divides else None
    y = call(normalization.mvn, *bottom, axis=1 if param.across_channels else 2, eps=eps)
    return f"{y}[...{', None' * added}]" if added else y


@rule("Normalize")
def normalize(scope: Scope, layer: Any, bottom: Variables) -> str:
    shape = layer.blobs[0].dims if layer.blobs else None
    maker = call(normalization.Normalize, shape, axes=layer.axes, eps=layer.eps)
    return call(scope.module(maker, WEIGHTS), *bottom)


@rule("ChannelNorm")
def channel_norm(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call("torch.linalg.vector_norm", *bottom, dim=1, keepdim=True)

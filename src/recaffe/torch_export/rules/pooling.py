"""Rules for pooling and resizing, and for optical flow."""

import math
from typing import Any

from torch import nn
from torch.nn import functional as F

from recaffe.torch_export.code import (
    Code,
    Variable,
    affine,
    call,
    compact,
    exact,
)
from recaffe.torch_export.library import (
    flow,
    pooling,
    regions,
)
from recaffe.torch_export.rule import Scope, Variables, rule

#: nn.Upsample multiplies by 1 / scale in float32, which misses a pixel at a scale of 41.
_MOST_EXACT_SCALE = 40


def _method(scope: Scope, name: str) -> tuple[str, bool | None]:
    """The library's name for it, and the mode that it keeps."""
    mode = scope.own_mode if name == "STOCHASTIC" else None
    scope.is_random = bool(mode)
    return {"AVE": "average"}.get(name, name.lower()), mode


@rule("Pooling", "Pooling3D", "NdPooling")
def pool(scope: Scope, layer: Any, bottom: Variables) -> str:
    x, param, has_indices = bottom[0], layer.param.pooling_param, len(scope.tops) == 2
    method, mode = _method(scope, param.PoolMethod.Name(param.pool))
    window = () if param.global_pooling else [tuple(each) for each in layer.window[:3]]
    options: dict[str, Any] = {"return_indices": True} if has_indices else {}
    stem = f"{'Max' if method == 'max' else 'Avg'}Pool{x.rank - 2}d"
    if method == "stochastic" or (window and not _is_pytorchs(layer, x)):
        maker = call(pooling.Pooling, method, *window, ceil_mode=layer.rounds_up, **options)
    elif window:
        kernel, stride, pad = map(compact, window)
        options |= {"stride": stride, "padding": pad, "ceil_mode": layer.rounds_up and stride != 1}
        maker = call(getattr(nn, stem), kernel, **options)
    else:
        maker = call(getattr(nn, f"Adaptive{stem}"), 1, **options)
    y = call(scope.module(maker, training=mode), x)
    return call(pooling.float_indices, y) if has_indices else y


def _is_pytorchs(layer: Any, x: Variable) -> bool:
    """Whether PyTorch's pooling takes this window, and has Caffe's sizes wherever it does."""
    kernel, stride, pad, _ = layer.window
    axes = list(zip(x.dims[2:], kernel, stride, pad, strict=True))
    if any(2 * p > k or (x.rank == 5 and size < k) for size, k, _, p in axes):
        return False
    return any(pad) or not layer.rounds_up or all(s <= k for _, k, s, _ in axes)


@rule("SPP")
def pyramid(scope: Scope, layer: Any, bottom: Variables) -> str:
    param = layer.param.spp_param
    method, mode = _method(scope, param.PoolMethod.Name(param.pool))
    maker = call(pooling.PyramidPooling, method, layer.height)
    return call(scope.module(maker, training=mode), *bottom)


@rule("Interp")
def interp(scope: Scope, layer: Any, bottom: Variables) -> str:
    param, x = layer.param.interp_param, Code(bottom[0])
    if layer.starts is not None:
        x = call("F.pad", x, (param.pad_beg, param.pad_end) * 2)
    if size := Code(f"{bottom[1]}.shape[2:]") if len(bottom) == 2 else layer.size:
        return call(F.interpolate, x, size, mode="bilinear", align_corners=True)
    return call(pooling.interp, x, shrink=param.shrink_factor, zoom=param.zoom_factor)


@rule("Upsample")
def upsample(scope: Scope, layer: Any, bottom: Variables) -> str:
    if len(bottom) == 1 and max(layer.scales) > _MOST_EXACT_SCALE:
        rows = bottom[0].call("repeat_interleave", layer.scales[0], 2)
        return call(f"{rows}.repeat_interleave", layer.scales[1], 3)
    if len(bottom) == 1:
        return call(scope.module(call(nn.Upsample, scale_factor=compact(layer.scales))), *bottom)
    sizes = map(affine, bottom[0].sizes(2), layer.scales, [-each for each in layer.trim])
    return call(pooling.unpool, *bottom, *(layer.size or sizes))


@rule("Resample")
def resample(scope: Scope, layer: Any, bottom: Variables) -> str:
    param = layer.param.resample_param
    size: Any = (param.height, param.width)
    if len(bottom) == 2:
        size = Code(f"{bottom[1]}.shape[2:]")
    elif not any(size):
        size = [
            call("math.floor", Code(f"{n} * {exact(param.factor)}")) for n in bottom[0].sizes(2)
        ]
    kind = param.ResampleType.Name(param.type).lower()
    return call(pooling.resample, bottom[0], size, kind, antialias=param.antialias)


@rule("ROIPooling")
def roi_pooling(scope: Scope, layer: Any, bottom: Variables) -> str:
    param = layer.param.roi_pooling_param
    return call(regions.roi_pool, *bottom, (param.pooled_h, param.pooled_w), param.spatial_scale)


@rule("PSROIPooling")
def psroi_pooling(scope: Scope, layer: Any, bottom: Variables) -> str:
    scale = layer.param.psroi_pooling_param.spatial_scale
    return call(regions.psroi_pool, *bottom, layer.grid, scale)


@rule("FlowWarp")
def flow_warp(scope: Scope, layer: Any, bottom: Variables) -> str:
    param = layer.param.flow_warp_param
    return call(flow.flow_warp, *bottom, fill=0 if param.fill_value == param.ZERO else math.nan)


@rule("Correlation")
def correlation(scope: Scope, layer: Any, bottom: Variables) -> str:
    param = layer.settings
    sizes = param.kernel_size, param.max_displacement, param.pad, (param.stride_1, param.stride_2)
    return call(flow.correlation, *bottom, *sizes, multiplies=layer.multiplies)

"""Rewrites of the fields by which forks said what Caffe's own fields say."""

from typing import Any

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb

#: Fields of V1LayerParameter that LayerParameter lacks.
V1_ONLY = ("unpooling_param", "softmaxloss_param", "strict_dim")
_HOLES = ("hole", "hole_h", "hole_w")
_SHAPES = {"kernel_shape": "kernel_size", "stride_shape": "stride", "pad_shape": "pad"}
#: For the sizes within a frame, the size in frames.
_TEMPORAL = {"kernel_size": "kernel_depth", "stride": "temporal_stride", "pad": "temporal_pad"}
_VIDEO = ("new_length", "sampling_rate", "use_image", "use_temporal_jitter", "mean_value")
_SPELLINGS = {
    "convolution_param": {*_HOLES, *_SHAPES, *_TEMPORAL.values()},
    "pooling_param": {*_SHAPES, *_TEMPORAL.values()},
    "image_data_param": {"has_label", *_VIDEO},
}


def concerns(layer: pb.LayerParameter) -> bool:
    """Whether `respell` has anything to do."""
    return any(
        field.name in ("convolution3d_param", "pooling3d_param")
        or (field.name in _SPELLINGS and not _SPELLINGS[field.name].isdisjoint(_written(value)))
        for field, value in layer.ListFields()
    )


def respell(layer: pb.LayerParameter) -> None:
    """Rewrite a layer in place. Raises `Error` with just the cause."""
    if layer.convolution3d_param.group != 1:
        raise Error("C3D does not read `group`, so it must be 1. A Convolution can have groups.")
    for stem in ("convolution", "pooling"):
        _move(layer, f"{stem}3d_param", f"{stem}_param")
    if layer.HasField("convolution_param"):
        _respell_convolution(layer.convolution_param)
    if layer.HasField("pooling_param"):
        _respell_pooling(layer.pooling_param)
    images = layer.image_data_param
    if written := [name for name in _written(images) if name in _VIDEO]:
        raise Error(f"{written[0]} in image_data_param works only in C3D's VIDEO_DATA")
    if images.HasField("has_label"):
        if layer.type != "ImageSegData":
            raise Error("has_label works only in DeepLab's ImageSegData")
        _refuse_both(images, "has_label", "label_type")
        images.label_type = images.PIXEL if images.has_label else images.NONE
        images.ClearField("has_label")


def from_v1(old: pb.V1LayerParameter, layer: pb.LayerParameter) -> None:
    """Give an upgraded layer what its `V1_ONLY` fields said, and move C3D's to their place."""
    if ignored := old.softmaxloss_param.ignore_label:
        if len(set(ignored)) > 1:
            raise Error(f"a loss can ignore one label, but softmaxloss_param has {list(ignored)}")
        layer.loss_param.ignore_label = ignored[0]
    if old.type == old.VIDEO_DATA:
        images = layer.image_data_param
        if images.HasField("mean_value") and not layer.transform_param.HasField("mean_file"):
            layer.transform_param.mean_value.append(images.mean_value)
        images.ClearField("mean_value")
        images.ClearField("show_data")
        images.use_image = images.use_image  # Its default is not that of video_data_param.
        _move(layer, "image_data_param", "video_data_param")
    if old.type == old.UNPOOLING:
        param = old.unpooling_param
        sizes = param.unpool_h or param.unpool_size, param.unpool_w or param.unpool_size
        if param.unpool != param.MAX or len(old.bottom) != 2 or 0 in sizes:
            raise Error(
                "DeconvNet's UNPOOLING is supported with `unpool: MAX`, the pooling's mask as its "
                "second bottom, and unpool_size or unpool_h and unpool_w"
            )
        layer.upsample_param.upsample_h, layer.upsample_param.upsample_w = sizes


def _respell_convolution(param: Any) -> None:
    if holes := [name for name in _HOLES if param.HasField(name)]:
        _refuse_both(param, holes[0], "dilation")
        by_axis = [getattr(param, name) if name in holes else param.hole for name in _HOLES[1:]]
        param.dilation[:] = [param.hole] if holes == ["hole"] else by_axis
    for name, field in _SHAPES.items():
        if param.HasField(name):
            _refuse_both(param, name, field)
            getattr(param, field)[:] = _sizes(param, name)
    if any(map(param.HasField, _TEMPORAL.values())):
        if not (param.HasField("kernel_depth") and param.kernel_size):
            raise Error("C3D's convolution needs both kernel_size and kernel_depth")
        for field, temporal in _TEMPORAL.items():
            sizes = getattr(param, field)
            if len(sizes) > 1:
                raise Error(f"with kernel_depth, {field} is one number for height and width")
            within = sizes[0] if sizes else int(field == "stride")
            sizes[:] = [getattr(param, temporal), within, within]
    for name in _SPELLINGS["convolution_param"]:
        param.ClearField(name)


def _respell_pooling(param: Any) -> None:
    for name, field in _SHAPES.items():
        if param.HasField(name):
            sizes, stem = _sizes(param, name), name.removesuffix("_shape")
            if len(sizes) not in (2, 3):
                raise Error(f"{name} must have 2 or 3 sizes, but has {len(sizes)}")
            _refuse_both(param, name, field)
            for letter, size in zip("dhw"[-len(sizes) :], sizes, strict=True):
                _refuse_both(param, name, f"{stem}_{letter}")
                if not (stem == "kernel" and param.global_pooling):
                    setattr(param, f"{stem}_{letter}", size)
            param.ClearField(name)
    if param.HasField("kernel_depth") or param.HasField("temporal_stride"):
        if not param.HasField("kernel_depth"):
            raise Error("C3D's pooling needs kernel_depth")
        for name in ("kernel_d", "stride_d", "pad_d"):
            _refuse_both(param, "kernel_depth", name)
        param.kernel_d, param.stride_d, param.pad_d = param.kernel_depth, param.temporal_stride, 0
        param.ClearField("kernel_depth")
        param.ClearField("temporal_stride")


def _move(layer: Any, source: str, target: str) -> None:
    """Move a message's fields to their namesakes in another."""
    if not layer.HasField(source):
        return
    _refuse_both(layer, source, target)
    for field, value in getattr(layer, source).ListFields():
        given = getattr(layer, target)
        if not hasattr(given, field.name):
            raise Error(f"it cannot apply {field.name}, which is in its {source}")
        if field.message_type:
            getattr(given, field.name).CopyFrom(value)
        elif hasattr(getattr(given, field.name), "append"):
            getattr(given, field.name).append(value)
        else:
            setattr(given, field.name, value)
    layer.ClearField(source)


def _sizes(param: Any, name: str) -> list[int]:
    sizes = list(getattr(param, name).dim)
    if not all(0 <= size < 2**31 for size in sizes):
        raise Error(f"{name} has a size that is negative or too large: {sizes}")
    return sizes


def _written(message: Any) -> list[str]:
    return [field.name for field, _ in message.ListFields()]


def _refuse_both(message: Any, name: str, other: str) -> None:
    if other in _written(message):
        raise Error(f"give either {name} or {other}, not both")

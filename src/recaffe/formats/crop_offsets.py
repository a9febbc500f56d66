"""Offsets for the crops of the first FCNs, which lined their bottoms up without being told how.

Each bottom is traced back, always through a layer's first bottom, to a blob that both come from.
The windows on the way say where each bottom's pixels lie in that blob.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb

#: For height and width, (scale, shift): position p stands for scale * p + shift.
_Map = list[tuple[Fraction, Fraction]]
_IDENTITY = [(Fraction(1), Fraction(0))] * 2
_KEEP_POSITIONS = """AbsVal BN BNLL BatchNorm Bias Concat Dropout ELU Eltwise Exp LRN Log MVN PReLU
    Power ReLU Scale Sigmoid Slice Softmax Split TanH Threshold"""
_ADVICE = 'Write it as `layer { type: "Crop" crop_param { offset: ... } }`.'


def align_crop(layers: Sequence[pb.LayerParameter]) -> None:
    """Give the last layer its offsets, unless it has some. Raises `Error` with just the cause."""
    crop = layers[-1]
    if crop.HasField("crop_param") or len(crop.bottom) != 2:
        return
    paths = [dict(_ancestry(layers[:-1], name)) for name in crop.bottom]
    common = next((blob for blob in paths[1] if blob in paths[0]), None)
    if common is None:
        raise Error(f"its bottoms do not come from one blob, so they cannot be aligned. {_ADVICE}")
    cut, model = (_placement(path, common) for path in paths)
    for (scale, shift), (model_scale, model_shift) in zip(cut, model, strict=True):
        if scale != model_scale:
            raise Error(f"its bottoms have the strides {scale} and {model_scale}, which differ")
        offset = (model_shift - shift) / scale
        if not 0 <= offset < 2**31 or offset.denominator != 1:
            raise Error(f"aligning its bottoms needs an offset of {float(offset):g}. {_ADVICE}")
        crop.crop_param.offset.append(int(offset))


def _ancestry(
    layers: Sequence[pb.LayerParameter], name: str
) -> Iterator[tuple[str, pb.LayerParameter | None]]:
    """The blob and those that it comes from, each with the layer that makes it from the next."""
    for layer in reversed(layers):
        if name in layer.top and name not in layer.bottom:
            if not layer.bottom:
                break
            yield name, layer
            name = layer.bottom[0]
    yield name, None


def _placement(path: dict[str, pb.LayerParameter | None], common: str) -> _Map:
    """From positions in the path's first blob to those in `common`."""
    total = _IDENTITY
    for name, layer in path.items():
        if name == common or layer is None:
            break
        steps = zip(_top_to_bottom(layer), total, strict=True)
        total = [(a * scale, a * shift + b) for (a, b), (scale, shift) in steps]
    return total


def _top_to_bottom(layer: pb.LayerParameter) -> _Map:
    if layer.type in _KEEP_POSITIONS.split():
        return _IDENTITY
    if layer.type in ("Crop", "AutoCrop") and layer.crop_param.axis == 2:
        offsets = [*layer.crop_param.offset] or [0]
        return [(Fraction(1), Fraction(offset)) for offset in (offsets[0], offsets[-1])]
    if layer.type not in ("Convolution", "Deconvolution", "Pooling"):
        raise Error(f"positions cannot be followed through {layer.name!r}. {_ADVICE}")
    param = layer.pooling_param if layer.type == "Pooling" else layer.convolution_param
    steps = []
    for axis in (0, 1):
        kernel, stride, dilation, pad = (
            _size(param, field, axis, default)
            for field, default in (("kernel_size", 0), ("stride", 1), ("dilation", 1), ("pad", 0))
        )
        if not (kernel and stride):
            raise Error(f"{layer.name!r} needs a kernel size and a stride, to align this crop")
        centre = Fraction((kernel - 1) * dilation, 2) - pad
        grows = layer.type == "Deconvolution"
        steps.append(
            (Fraction(1, stride), -centre / stride) if grows else (Fraction(stride), centre)
        )
    return steps


def _size(param: Any, field: str, axis: int, default: int) -> int:
    written = {descriptor.name: value for descriptor, value in param.ListFields()}
    value = written.get(f"{field.removesuffix('_size')}_{'hw'[axis]}", written.get(field, default))
    return value if isinstance(value, int) else value[min(axis, len(value) - 1)]

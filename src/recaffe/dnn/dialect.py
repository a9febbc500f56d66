"""From a layer as OpenCV reads it to one that runs here.

OpenCV has type names of its own, and gives a layer the fields of all its blocks as one flat
dictionary, whether or not a schema knows them.
"""

from collections.abc import Callable, Mapping
from typing import Any

from google.protobuf.message import Message

from recaffe.dnn.custom import flat_fields
from recaffe.dnn.syntax import Extras
from recaffe.errors import Error, did_you_mean
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats import text
from recaffe.layer import Layer, registry

#: Types that are one of ours under another name, with the fields that make it so.
ALIASES = {
    "ChannelsPReLU": ("PReLU", {}),
    "Gelu": ("GELU", {}),
    "PriorBoxClustered": ("PriorBox", {}),
    "Reciprocal": ("Power", {"power": "-1"}),
    "Shift": ("Bias", {}),
    "SoftMax": ("Softmax", {"axis": "-1"}),
    "Sqrt": ("Power", {"power": "0.5"}),
}
#: The types that only OpenCV has, by the module of this package that holds their classes.
_OWN_TYPES = {
    "functions": (
        "Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Erf Floor GeluApproximation Not Round "
        "Selu Shrink Sign Sin Sinh Softsign Tan ThresholdedRelu"
    ),
    "resizing": "MaxUnpool Resize",
    "flow": "Accum DataAugmentation",
}
OWN_TYPES = {name: module for module, names in _OWN_TYPES.items() for name in names.split()}

_WINDOW = "pad_mode pad_l pad_t pad_r pad_b"
#: Fields that change OpenCV's result, and that nothing here stands for.
_UNSUPPORTED = {
    "BatchNorm": "has_weight has_bias",
    "Concat": "padding",
    "Convolution": _WINDOW,
    "Deconvolution": f"{_WINDOW} adj adj_h adj_w",
    "DetectionOutput": "loc_pred_transposed group_by_classes",
    "Eltwise": "output_channels_mode",
    "InnerProduct": "transA transB is_matmul",
    "Interp": "zoom_factor_x zoom_factor_y half_pixel_centers",
    "Normalize": "p start_axis end_axis",
    "NormalizeBBox": "p start_axis end_axis",
    "Pooling": f"{_WINDOW} ave_pool_padded_area global_pooling_h global_pooling_w",
    "PriorBox": "normalized_bbox",
    "Scale": "mode",
    "Slice": "num_split begin end size steps",
}
#: Values with which some of those change nothing.
_NEUTRAL = {"p": ("2", "2.0"), "ave_pool_padded_area": ("true", "1"), "mode": ("scale",)}
_NEUTRAL |= {"normalized_bbox": ("true", "1"), "output_channels_mode": ("same",)}


class Options:
    """The flat fields of a layer. It keeps track of those that nothing has asked for."""

    def __init__(self, fields: Mapping[str, tuple[str, ...]]) -> None:
        self.fields, self.unused = dict(fields), set(fields)

    def __contains__(self, name: str) -> bool:
        return bool(self.fields.get(name))

    def text(self, name: str, default: str | None = None) -> str:
        self.unused.discard(name)
        if name in self:
            return self.fields[name][-1]
        if default is None:
            raise Error(f"it needs the field {name!r}")
        return default

    def number(self, name: str, default: float | None = None) -> float:
        written = self.text(name, None if default is None else repr(default))
        try:
            return float(written)
        except ValueError:
            raise Error(f"{name!r} takes a number, but got {written!r}") from None

    def count(self, name: str, default: int | None = None, least: int = 0) -> int:
        value = self.number(name, default)
        if not (least <= value < 2**31 and value == int(value)):
            raise Error(f"{name!r} takes a whole number from {least} on, but got {value:g}")
        return int(value)

    def flag(self, name: str, default: bool = False) -> bool:
        return self.text(name, str(default)).lower() not in ("false", "f", "0")


class OpenCVLayer(Layer):
    """A type that only OpenCV has."""

    options: Options


def known_types() -> set[str]:
    return {*registry, *ALIASES, *OWN_TYPES}


def adapt(layer: pb.LayerParameter, extras: Extras) -> Options:
    """Rewrite `layer` in place with what OpenCV would make of its type and its extra fields."""
    fields = {name: extra.values for name, extra in extras.items()}
    if layer.type in OWN_TYPES and layer.type not in registry:
        options = Options(flat_fields(layer, as_text=True) | fields)
        options.unused.clear()
        return options
    implied: Mapping[str, str] = {}
    if layer.type in ALIASES and layer.type not in registry:
        layer.type, implied = ALIASES[layer.type]
    options = Options(fields)
    if layer.type in _TRANSLATIONS:
        _TRANSLATIONS[layer.type](layer, options)
    blocks = [getattr(layer, name) for name in getattr(registry.get(layer.type), "fields", ())]
    for name in sorted(options.unused):
        if any(_set_field(block, name, fields[name]) for block in blocks):
            options.unused.discard(name)
        elif name in _UNSUPPORTED.get(layer.type, "").split():
            _require_neutral(name, options)
    for name, value in implied.items():
        if not blocks[0].HasField(name):
            _set_field(blocks[0], name, (value,))
    return options


def ignored(layer: pb.LayerParameter, extras: Extras) -> list[str]:
    """A sentence for each unknown block or field that has no effect on a built-in layer."""
    adapted = pb.LayerParameter()
    adapted.CopyFrom(layer)
    try:
        unused = adapt(adapted, extras).unused
    except Error:
        return []  # The first pass raises it, unless the type has been registered by then.
    blocks = [getattr(adapted, name) for name in getattr(registry.get(adapted.type), "fields", ())]
    near = [field.name for block in (adapted, *blocks) for field in block.DESCRIPTOR.fields]
    return [
        f"no schema knows {name!r}, so it is ignored, as in OpenCV.{did_you_mean(name[:60], near)}"
        for name in dict.fromkeys(extras[name].unknown for name in sorted(unused))
    ]


def _require_neutral(name: str, options: Options) -> None:
    if options.text(name, "0").lower() not in _NEUTRAL.get(name, ("0", "false")):
        raise Error(
            f"OpenCV reads its field {name!r}, which is not Caffe's and is not supported. Write "
            "the layer without it, or supply its type with registerLayer."
        )


def _set_field(block: Any, name: str, values: tuple[str, ...]) -> bool:
    """Set the field of that name in a block, or in a block within it, if there is one."""
    field = block.DESCRIPTOR.fields_by_name.get(name)
    if field is None or field.message_type is not None:
        inner = (getattr(block, each) for each in ("shape", "nms_param") if hasattr(block, each))
        return any(isinstance(each, Message) and _set_field(each, name, values) for each in inner)
    is_single = isinstance(getattr(block, name), str | bytes | int | float)
    block.ClearField(name)
    for value in values[-1:] if is_single else values:
        if field.type == field.TYPE_STRING:
            value = '"' + "".join(f"\\{byte:03o}" for byte in value.encode()) + '"'
        elif field.enum_type is not None:
            value = value.upper()
        if faults := text.parse(f"{name}: {value}", block).faults:
            raise Error(faults[0].cause)
    return True


def _convolution(layer: pb.LayerParameter, options: Options) -> None:
    if "dilation_h" in options or "dilation_w" in options:
        sizes = [options.count(f"dilation_{axis}", least=1) for axis in "hw"]
        layer.convolution_param.dilation[:] = sizes


def _lrn(layer: pb.LayerParameter, options: Options) -> None:
    param = layer.lrn_param
    for name in sorted(options.unused):
        if _set_field(param, name, options.fields[name]):
            options.unused.discard(name)
    within = param.norm_region == param.WITHIN_CHANNEL
    if "bias" in options:
        param.k = options.number("bias")
        if within and param.k != 1:
            raise Error("OpenCV's `bias` is not supported with WITHIN_CHANNEL")
    if not options.flag("norm_by_size", True):
        param.alpha *= param.local_size ** (1 + within)


def _relu6(layer: pb.LayerParameter, options: Options) -> None:
    if "min_value" in options or "max_value" in options:
        layer.type = "Clip"
        layer.clip_param.min = options.number("min_value", 0)
        layer.clip_param.max = options.number("max_value", 6)


def _reorg(layer: pb.LayerParameter, options: Options) -> None:
    if "reorg_stride" in options or not layer.reorg_param.HasField("stride"):
        layer.reorg_param.stride = options.count("reorg_stride", 2, least=1)


def _softmax(layer: pb.LayerParameter, options: Options) -> None:
    if options.flag("log_softmax"):
        layer.type = "LogSoftmax"
        if "axis" in options:
            _set_field(layer.softmax_param, "axis", (options.text("axis"),))


def _hard_sigmoid(layer: pb.LayerParameter, options: Options) -> None:
    if "alpha" in options or "beta" in options:
        layer.type = "SlopedHardSigmoid"
        options.unused -= {"alpha", "beta"}


_TRANSLATIONS: dict[str, Callable[[pb.LayerParameter, Options], None]] = {
    "Convolution": _convolution,
    "Deconvolution": _convolution,
    "HardSigmoid": _hard_sigmoid,
    "LRN": _lrn,
    "ReLU6": _relu6,
    "Reorg": _reorg,
    "Softmax": _softmax,
}
#: With `OWN_TYPES`, the module for each type that has a class of its own in these nets.
MODULES = OWN_TYPES | {"LogSoftmax": "functions", "SlopedHardSigmoid": "functions"}

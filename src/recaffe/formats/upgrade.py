"""Rewrites of old syntax into the current one: V0 to V1, V1 to `layer`, inputs, solver types."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import Message

from recaffe.errors import Error, Place, did_you_mean, printable, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats import fork_spellings

_V1 = pb.V1LayerParameter

#: Current types whose names are not simply the V1 names in camel case.
_IRREGULAR_TYPES = {
    "NONE": "",
    "ABSVAL": "AbsVal",
    "ARGMAX": "ArgMax",
    "BN": "BN",
    "BNLL": "BNLL",
    "HDF5_DATA": "HDF5Data",
    "HDF5_OUTPUT": "HDF5Output",
    "IM2COL": "Im2col",
    "LRN": "LRN",
    "MVN": "MVN",
    "PRELU": "PReLU",
    "RELU": "ReLU",
    "SOFTMAX_LOSS": "SoftmaxWithLoss",
    "TANH": "TanH",
    "UNPOOLING": "Upsample",
}
#: The current type for each number of the V1 enum.
V1_TYPES: dict[int, str] = {
    value.number: _IRREGULAR_TYPES.get(value.name, value.name.title().replace("_", ""))
    for value in _V1.DESCRIPTOR.enum_types_by_name["LayerType"].values
}
#: The V1 number for each V0 type. Most are the V1 names in lower case.
V0_TYPES: dict[str, int] = {
    value.name.lower(): value.number
    for value in _V1.DESCRIPTOR.enum_types_by_name["LayerType"].values
    if _V1.NONE < value.number < _V1.CROP
} | {
    "conv": _V1.CONVOLUTION,
    "images": _V1.IMAGE_DATA,
    "innerproduct": _V1.INNER_PRODUCT,
    "pool": _V1.POOLING,
}

#: For a V0 type, the message that takes its settings, and the V0 fields that go there.
_V0_SETTINGS = {
    _V1.CONVOLUTION: (
        "convolution_param",
        "num_output biasterm weight_filler bias_filler pad kernelsize group stride",
    ),
    _V1.INNER_PRODUCT: ("inner_product_param", "num_output biasterm weight_filler bias_filler"),
    _V1.POOLING: ("pooling_param", "pad kernelsize stride pool"),
    _V1.DROPOUT: ("dropout_param", "dropout_ratio"),
    _V1.LRN: ("lrn_param", "local_size alpha beta k"),
    _V1.CONCAT: ("concat_param", "concat_dim"),
    _V1.DATA: ("data_param", "source batchsize rand_skip"),
    _V1.HDF5_DATA: ("hdf5_data_param", "source batchsize"),
    _V1.INFOGAIN_LOSS: ("infogain_loss_param", "source"),
    _V1.IMAGE_DATA: (
        "image_data_param",
        "source batchsize rand_skip shuffle_images new_height new_width",
    ),
    _V1.WINDOW_DATA: (
        "window_data_param",
        "source batchsize det_fg_threshold det_bg_threshold det_fg_fraction det_context_pad "
        "det_crop_mode",
    ),
}
_V0_RENAMED = {
    "batchsize": "batch_size",
    "biasterm": "bias_term",
    "cropsize": "crop_size",
    "kernelsize": "kernel_size",
    "meanfile": "mean_file",
    "shuffle_images": "shuffle",
}
_TRANSFORM_FIELDS = ("scale", "mean_file", "crop_size", "mirror")
#: The V1 types that had those fields among their own.
_TRANSFORM_HOMES = {
    _V1.DATA: "data_param",
    _V1.IMAGE_DATA: "image_data_param",
    _V1.IMAGE_SEG_DATA: "image_data_param",
    _V1.VIDEO_DATA: "image_data_param",
    _V1.WINDOW_DATA: "window_data_param",
}
#: V1's parallel lists, and the fields of ParamSpec that they become.
_PARAM_LISTS = {
    "param": "name",
    "blob_share_mode": "share_mode",
    "blobs_lr": "lr_mult",
    "weight_decay": "decay_mult",
}
_SOLVER_TYPES = ("SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam")


@dataclass
class NetUpgrade:
    """Upgrades `net` in place, keeping `lines` in step with its layers."""

    net: pb.NetParameter
    path: str | None
    #: The line of each of the net's layers, in whichever syntax they are at the moment.
    lines: list[int | None]
    input_line: int | None = None
    #: What was upgraded, in words.
    done: list[str] = field(default_factory=list)

    def run(self) -> None:
        if self.net.layers and self.net.layer:
            raise self._error(
                "the net mixes `layer` with the older `layers`. Use one syntax throughout; "
                "upgrade_net_proto_text converts the old one."
            )
        if any(layer.HasField("layer") for layer in self.net.layers):
            self._fold_padding_layers()
            for layer, line in zip(self.net.layers, self.lines, strict=True):
                if layer.HasField("layer"):
                    _v0_to_v1(layer, Place(layer.layer.name, layer.layer.type, self.path, line))
            self.done.append("V0 layers")
        was_v1 = bool(self.net.layers)
        if was_v1:
            for layer, line in zip(self.net.layers, self.lines, strict=True):
                with _at(Place(layer.name, V1_TYPES[layer.type], self.path, line)):
                    _v1_to_current(layer, self.net.layer.add())
            self.net.ClearField("layers")
            self.done.append("V1 layers")
        if self.net.input:
            self._make_input_layer()
            self.done.append("input fields")
        self._freeze_batch_norm()
        self._respell(was_v1)

    def _respell(self, was_v1: bool) -> None:
        """Rewrite forks' fields as Caffe's, and give the crops that align themselves offsets."""
        has_changed = False
        for index, layer in enumerate(self.net.layer):
            aligns = layer.type == "AutoCrop" or (was_v1 and layer.type == "Crop")
            if aligns or fork_spellings.concerns(layer):
                with _at(Place(layer.name, layer.type, self.path, self.lines[index])):
                    fork_spellings.respell(layer)
                    if aligns:
                        from recaffe.formats.crop_offsets import align_crop

                        align_crop(self.net.layer[: index + 1])
                has_changed = True
        if has_changed:
            self.done.append("forks' fields")

    def _error(self, cause: str, line: int | None = None) -> Error:
        if self.path is None:
            return Error(cause if line is None else f"line {line}: {cause}")
        return Error(f"{printable(self.path)}{'' if line is None else f':{line}'}: {cause}")

    def _fold_padding_layers(self) -> None:
        """V0 padded in a layer of its own; that becomes the `pad` of the layer that reads it."""
        padded: dict[str, pb.V1LayerParameter] = {}
        for layer, line in zip(self.net.layers, self.lines, strict=True):
            place = Place(layer.layer.name, layer.layer.type, self.path, line)
            for bottom in [name for name in layer.bottom if name in padded]:
                if layer.layer.type not in ("conv", "pool") or len(layer.bottom) != 1:
                    raise place.error(
                        f"{bottom!r} comes from a padding layer, which can only feed a conv or "
                        "pool layer with one bottom."
                    )
                layer.layer.pad = padded[bottom].layer.pad
                layer.bottom[0] = padded[bottom].bottom[0]
            for top in layer.top:
                padded.pop(top, None)
            if layer.layer.type == "padding":
                if len(layer.bottom) != 1 or len(layer.top) != 1:
                    raise place.error("a padding layer takes one bottom and one top.")
                padded[layer.top[0]] = layer
        for index in reversed(range(len(self.lines))):
            if self.net.layers[index].layer.type == "padding":
                del self.net.layers[index], self.lines[index]

    def _make_input_layer(self) -> None:
        net = self.net
        shapes = self._input_shapes()
        # Without shapes Caffe drops the inputs. Those that a layer needs are kept here.
        names = list(net.input) if shapes else _read_before_written(net.input, net.layer)
        if names:
            layer = pb.LayerParameter(name="input", type="Input", top=names)
            layer.input_param.shape.extend(shapes)
            net.layer.insert(0, layer)
            self.lines.insert(0, self.input_line)
        net.ClearField("input")
        net.ClearField("input_shape")
        net.ClearField("input_dim")

    def _input_shapes(self) -> list[pb.BlobShape]:
        net, count = self.net, len(self.net.input)
        if net.input_shape:
            name, given, needed = "input_shape", len(net.input_shape), count
        else:
            is_c3d = any(layer.type.endswith("3D") for layer in net.layer)
            axes = 5 if is_c3d and len(net.input_dim) == 5 * count else 4
            name, given, needed = "input_dim", len(net.input_dim), axes * count
        if given == 0:
            return []
        if given != needed:
            cause = f"{count} `input` need{'s' * (count == 1)} {needed} `{name}`, not {given}."
            if name == "input_dim":
                cause += " For other than four axes, write input_shape { dim: ... }."
            if given < needed:
                raise self._error(cause, self.input_line)
            warn(f"{self._error(cause, self.input_line)} The extra ones are ignored, as in Caffe.")
        if net.input_shape:
            return list(net.input_shape[:count])
        return [pb.BlobShape(dim=net.input_dim[axes * i : axes * (i + 1)]) for i in range(count)]

    def _freeze_batch_norm(self) -> None:
        """Three `param` entries are the old way to say that the statistics are not learned."""
        specs = [
            spec
            for layer in self.net.layer
            if layer.type == "BatchNorm" and len(layer.param) == 3
            for spec in layer.param
        ]
        if any(spec.lr_mult != 0 or spec.decay_mult != 0 for spec in specs):
            self.done.append("BatchNorm multipliers")
        for spec in specs:
            spec.lr_mult = spec.decay_mult = 0


def upgrade_solver(solver: pb.SolverParameter, path: str | None) -> list[str]:
    """Upgrade `solver` in place, apart from its inline nets, and say what was upgraded."""
    if not solver.HasField("solver_type"):
        return []
    if solver.HasField("type"):
        subject = "the solver" if path is None else printable(path)
        raise Error(f"{subject} has both `type` and the older `solver_type`. Keep `type`.")
    solver.type = _SOLVER_TYPES[solver.solver_type]
    solver.ClearField("solver_type")
    return ["solver_type"]


@contextlib.contextmanager
def _at(place: Place) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise place.error(error) from None


def _v0_to_v1(layer: pb.V1LayerParameter, place: Place) -> None:
    old = layer.layer
    if old.type not in V0_TYPES:
        raise place.error(f"unknown type for the V0 syntax.{did_you_mean(old.type, V0_TYPES)}")
    _assign(layer, "type", V0_TYPES[old.type])
    home, accepted = _V0_SETTINGS.get(layer.type, ("", ""))
    for descriptor, value in old.ListFields():
        name = _V0_RENAMED.get(descriptor.name, descriptor.name.removeprefix("det_"))
        if name in ("name", "blobs", "blobs_lr", "weight_decay", "hdf5_output_param"):
            _assign(layer, name, value)
        elif name in _TRANSFORM_FIELDS:
            _assign(layer.transform_param, name, value)
        elif descriptor.name in accepted.split():
            _assign(getattr(layer, home), name, value)
        elif name != "type":
            warn(f"{place}: {descriptor.name!r} means nothing to this type, and is ignored.")
    layer.ClearField("layer")


def _v1_to_current(old: pb.V1LayerParameter, layer: pb.LayerParameter) -> None:
    for descriptor, value in old.ListFields():
        if descriptor.name == "type":
            layer.type = V1_TYPES[value]
        elif descriptor.name in _PARAM_LISTS:
            for _ in range(len(value) - len(layer.param)):
                layer.param.add()
            for spec, entry in zip(layer.param, value, strict=False):
                setattr(spec, _PARAM_LISTS[descriptor.name], entry)
        elif descriptor.name not in fork_spellings.V1_ONLY:
            _assign(layer, descriptor.name, value)
    if old.type in _TRANSFORM_HOMES:
        settings = getattr(layer, _TRANSFORM_HOMES[old.type])
        for name in _TRANSFORM_FIELDS:
            if settings.HasField(name):
                setattr(layer.transform_param, name, getattr(settings, name))
                settings.ClearField(name)
    fork_spellings.from_v1(old, layer)


def _assign(message: Message, name: str, value: Any) -> None:
    """Set a field of any kind; a single value for a repeated field is appended."""
    current = getattr(message, name)
    if isinstance(current, Message):
        current.SetInParent()
        current.MergeFrom(value)
    elif not hasattr(current, "extend"):
        setattr(message, name, value)
    elif isinstance(value, int):
        current.append(value)
    else:
        current.extend(value)


def _read_before_written(names: Sequence[str], layers: Sequence[pb.LayerParameter]) -> list[str]:
    written: set[str] = set()
    needed: set[str] = set()
    for layer in layers:
        needed.update(name for name in layer.bottom if name not in written)
        written.update(layer.top)
    return [name for name in names if name in needed]

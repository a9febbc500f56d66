"""Nets written in Python instead of prototxt.

n = caffe.NetSpec()
n.data = layers.Input(shape={"dim": [1, 3, 32, 32]})
n.pool = layers.Pooling(n.data, kernel_size=2, pool=params.Pooling.MAX)
n.to_proto()
"""

import numbers
import os
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from recaffe.errors import did_you_mean
from recaffe.formats import caffe_pb2 as pb

__all__ = [
    "Function",
    "Layers",
    "NetSpec",
    "Parameters",
    "Top",
    "assign_proto",
    "layers",
    "param_name_dict",
    "params",
    "to_proto",
]

# The messages of each type that does not simply read the one of its name.
_BORROWED = {
    "ConvolutionDepthwise": ["convolution"],
    "Deconvolution": ["convolution"],
    "DepthwiseConvolution": ["convolution"],
    "Im2col": ["convolution"],
    "InfogainLoss": ["infogain_loss", "loss"],
    "LSTM": ["recurrent"],
    "Lstm": ["lstm"],
    "RNN": ["recurrent"],
    "SigmoidCrossEntropyLoss": ["loss"],
    "SoftmaxWithLoss": ["loss", "softmax"],
}
_INTEGER_FIELDS = {
    FieldDescriptor.CPPTYPE_ENUM,
    FieldDescriptor.CPPTYPE_INT32,
    FieldDescriptor.CPPTYPE_INT64,
    FieldDescriptor.CPPTYPE_UINT32,
    FieldDescriptor.CPPTYPE_UINT64,
}


def param_name_dict() -> dict[str, str]:
    """The stem of each type's field in a layer, such as `{"InnerProduct": "inner_product"}`."""
    stems: dict[str, str] = {}
    for field in pb.LayerParameter.DESCRIPTOR.fields:
        if field.name.endswith("_param") and field.message_type is not None:
            kind = field.message_type.name.removesuffix("Parameter")
            stems.setdefault(kind, field.name.removesuffix("_param"))
    return stems


_param_names = param_name_dict()


def assign_proto(proto: Message, name: str, val: Any) -> None:
    """Set a field. A dict fills a message; a repeated field takes one value or many."""
    fields = proto.DESCRIPTOR.fields_by_name
    if name not in fields:
        raise AttributeError(
            f"{proto.DESCRIPTOR.name} has no field {name!r}.{did_you_mean(name, fields)}"
        )
    field, target = fields[name], getattr(proto, name)
    if f"further_{name}" in fields and isinstance(val, list | tuple) and val:
        # Some forks repeat a field that is single here, such as `resize_param`.
        assign_proto(proto, f"further_{name}", val[1:])
        val = val[0]
    try:
        if hasattr(target, "extend"):
            many = isinstance(val, Iterable) and not isinstance(val, str | bytes | Mapping)
            for item in val if many else [val]:
                if field.message_type is None:
                    target.append(_scalar(field, item))
                else:
                    _fill(target.add(), item)
        elif field.message_type is None:
            setattr(proto, name, _scalar(field, val))
        else:
            _fill(target, val)
    except (TypeError, ValueError) as error:
        raise type(error)(f"cannot set {name} to {val!r}: {error}") from None


def _fill(message: Message, values: Any) -> None:
    if isinstance(values, Mapping):
        for name, value in values.items():
            assign_proto(message, name, value)
    else:
        message.MergeFrom(values)


def _scalar(field: Any, value: Any) -> Any:
    """The value in the type that today's protobuf insists on; older ones took `1` for `True`."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if field.cpp_type == FieldDescriptor.CPPTYPE_BOOL and isinstance(value, int):
        return bool(value)
    if field.cpp_type in _INTEGER_FIELDS and isinstance(value, numbers.Real) and value % 1 == 0:
        return int(value)  # type: ignore[call-overload]  # Python 2's `size / 2` was an integer
    if field.enum_type is not None and isinstance(value, str):
        if value not in field.enum_type.values_by_name:
            raise ValueError(f"choose among {', '.join(field.enum_type.values_by_name)}")
        return field.enum_type.values_by_name[value].number
    return value


class Top:
    """Output number `n` of the layer `fn`."""

    def __init__(self, fn: "Function", n: int) -> None:
        self.fn = fn
        self.n = n

    def to_proto(self) -> pb.NetParameter:
        """The net that computes this top, with generated names."""
        return to_proto(self)

    def __repr__(self) -> str:
        return f"<Top {self.n} of a {self.fn.type_name} layer>"


class Function:
    """One layer: its type, the tops that it reads, and its keywords."""

    def __init__(self, type_name: str, inputs: Iterable[Top], params: Mapping[str, Any]) -> None:
        self.type_name = type_name
        self.inputs = tuple(inputs)
        for index, bottom in enumerate(self.inputs):
            if not isinstance(bottom, Top):
                raise TypeError(f"{type_name} input {index} is not a Top (type is {type(bottom)})")
        self.params = dict(params)
        self.ntop: int = self.params.pop("ntop", 1)
        self.in_place: bool = self.params.pop("in_place", False)
        self.tops = tuple(Top(self, n) for n in range(self.ntop))

    def __repr__(self) -> str:
        return f"<{self.type_name} layer with {len(self.inputs)} bottoms and {self.ntop} tops>"


class _Writer:
    """Writes each layer after those it reads, and names what the user left unnamed."""

    def __init__(self, names: dict[Top | Function, str]) -> None:
        self.names = names
        self.counts: Counter[str] = Counter()
        self.net = pb.NetParameter()
        self.written: dict[Function, pb.LayerParameter] = {}

    def write(self, wanted: Top | Function) -> None:
        # A stack of our own: a net may be deeper than Python's recursion limit.
        stack = [wanted.fn if isinstance(wanted, Top) else wanted]
        while stack:
            waiting = [top.fn for top in stack[-1].inputs if top.fn not in self.written]
            if waiting:
                stack.extend(reversed(waiting))
            elif (function := stack.pop()) not in self.written:
                self.written[function] = self._layer(function)

    def _layer(self, function: Function) -> pb.LayerParameter:
        layer = self.net.layer.add(type=function.type_name)
        layer.bottom.extend(self.written[top.fn].top[top.n] for top in function.inputs)
        if function.in_place:
            layer.top.extend(layer.bottom)
        else:
            layer.top.extend(self._name(top, layer.type) for top in function.tops)
        layer.name = self._name(function.tops[0] if function.tops else function, layer.type)
        for keyword, value in function.params.items():
            try:
                assign_proto(_owner_of(keyword, layer), keyword, value)
            except (AttributeError, TypeError, ValueError) as error:
                raise type(error)(f"layer {layer.name!r} ({layer.type}): {error}") from None
        return layer

    def _name(self, named: Top | Function, type_name: str) -> str:
        if named not in self.names:
            self.counts[type_name] += 1
            self.names[named] = f"{type_name}{self.counts[type_name]}"
        return self.names[named]


def _owner_of(keyword: str, layer: pb.LayerParameter) -> Message:
    """The message with this field: one that the type reads, else the layer."""
    if keyword.endswith("param"):
        return layer
    own = [_param_names[layer.type]] if layer.type in _param_names else []
    stems = _BORROWED.get(layer.type, own)
    messages = [*(getattr(layer, f"{stem}_param") for stem in stems), layer]
    for message in messages:
        if keyword in message.DESCRIPTOR.fields_by_name:
            return message
    known = [name for message in messages for name in message.DESCRIPTOR.fields_by_name]
    raise AttributeError(f"it has no setting {keyword!r}.{did_you_mean(keyword, known)}")


def to_proto(*tops: Top) -> pb.NetParameter:
    """The net that computes these tops, with generated names."""
    writer = _Writer({})
    for top in tops:
        writer.write(top)
    return writer.net


class _NoSuchTop(KeyError, AttributeError):
    """pycaffe raises KeyError; `hasattr` and `copy` need AttributeError."""


class NetSpec:
    """Named tops. Assign to attributes or items, then call `to_proto` or pass it to `caffe.Net`.

    As in SSD's fork, `keys()` lists the names, `vals()` the tops, and `update(name, fields)` sets
    a layer's keywords. A top of one of those names hides the method.
    """

    tops: OrderedDict[str, Any]

    def __init__(self) -> None:
        vars(self)["tops"] = OrderedDict()

    def __getitem__(self, name: str) -> Any:
        tops = vars(self).get("tops", {})  # copying asks before there are any
        if name not in tops:
            raise _NoSuchTop(name)
        return tops[name]

    def __setitem__(self, name: str, top: Any) -> None:
        self.tops[name] = top

    def __delitem__(self, name: str) -> None:
        del self.tops[name]

    def __contains__(self, name: object) -> bool:
        return name in self.tops

    def __getattr__(self, name: str) -> Any:
        if name in ("keys", "vals", "update") and name not in vars(self).get("tops", {}):
            return getattr(self, f"_{name}")
        return NetSpec.__getitem__(self, name)

    def _keys(self) -> list[str]:
        return list(self.tops)

    def _vals(self) -> list[Any]:
        return list(self.tops.values())

    def _update(self, name: str, params: Mapping[str, Any]) -> None:
        top = self[name]
        (top.fn if isinstance(top, Top) else top).params.update(params)

    def __setattr__(self, name: str, top: Any) -> None:
        self.tops[name] = top

    def to_proto(self) -> pb.NetParameter:
        """The net that computes every assigned top. A layer is named after its first top."""
        for name, top in self.tops.items():
            if not isinstance(top, Top | Function):
                hint = " Give each top a name: `n.a, n.b = ...`." if isinstance(top, tuple) else ""
                raise AttributeError(f"{name!r} is {top!r}, which is not a layer's top.{hint}")
        writer = _Writer({top: name for name, top in self.tops.items()})
        for top in self.tops.values():
            writer.write(top)
        return writer.net

    def __repr__(self) -> str:
        return f"<NetSpec of {', '.join(self.tops) or 'nothing'}>"


class Layers:
    """`layers.ReLU(bottom, ...)` makes a layer of that type, and returns its top.

    `ntop=2` or more returns a tuple of tops, and `ntop=0` the layer. `in_place=True` has it
    overwrite its bottoms. Other keywords are fields of the type's own message or of the layer.
    """

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)

        def make(*bottoms: Top, **keywords: Any) -> Any:
            function = Function(name, bottoms, keywords)
            return function.tops[0] if function.ntop == 1 else function.tops or function

        return make


class Parameters:
    """The constants in each type's message, such as `params.Pooling.MAX`."""

    def __getattr__(self, name: str) -> Any:
        return getattr(pb, f"{name}Parameter")


layers = Layers()
params = Parameters()

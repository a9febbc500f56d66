"""Reading an ONNX file that may be damaged or hostile."""

import itertools
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message
from onnx import TensorProto, inliner, numpy_helper

from recaffe.errors import Error, printable
from recaffe.formats import wire
from recaffe.formats.files import PathLike, open_input, open_seekable

#: Neither an ONNX file nor a caffemodel can be larger.
MAX_BYTES = 2**31 - 1
MAX_NODES = 100_000
OLDEST_OPSET = 7
STANDARD_DOMAINS = ("", "ai.onnx")


def read_model(path: PathLike) -> tuple[onnx.ModelProto, list[Path]]:
    """The model with all its weights inside it, and the files that it was read from."""
    with open_seekable(path) as (file, _):
        try:
            _check_outline(wire.Reader(file))
        except Error as error:
            raise Error(f"{printable(str(path))}: {error}") from None
        file.seek(0)
        content = file.read()
    try:
        model = parse_model(content)
        folder = Path(os.path.realpath(Path(path).parent))
        return model, [Path(path), *_load_external_data(model, folder, len(content))]
    except Error as error:
        raise Error(f"{printable(str(path))}: {error}") from None


def _check_outline(reader: wire.Reader) -> None:
    """Before the file is read whole. A node of two bytes takes a hundred in memory."""
    if reader.size > MAX_BYTES:
        raise Error("it is over 2 GiB, which no ONNX file can be.")
    entries = itertools.count()
    try:
        for number, wire_type, length in reader.fields(reader.size):
            is_graph = number == onnx.ModelProto.GRAPH_FIELD_NUMBER and wire_type == wire.BYTES
            for _ in reader.fields(length) if is_graph else [None]:
                if next(entries) > MAX_NODES:
                    raise Error(f"it has more than {MAX_NODES:,} nodes and tensors.")
    except wire.Malformed as fault:
        raise Error(f"it is not an ONNX model, or it is damaged or cut short: {fault}.") from None


def parse_model(content: bytes) -> onnx.ModelProto:
    try:
        model = onnx.ModelProto.FromString(content)
    except DecodeError:
        raise Error("it is not an ONNX model, or it is damaged or cut short.") from None
    if not (model.graph.output and model.opset_import):
        raise Error("it is not an ONNX model, or is cut short: it has no outputs or no opset.")
    if model.graph.sparse_initializer:
        raise Error("it has sparse weights, which cannot be read. Export it with dense ones.")
    newest = onnx.defs.onnx_opset_version()
    if not OLDEST_OPSET <= opset_of(model) <= newest:
        raise Error(
            f"its opset is {opset_of(model)}, but onnx {onnx.__version__} and the importer know "
            f"{OLDEST_OPSET} to {newest}. Export it again, or for a newer one upgrade onnx."
        )
    return model


def opset_of(model: onnx.ModelProto) -> int:
    return next((each.version for each in model.opset_import if each.domain in STANDARD_DOMAINS), 0)


def _messages(message: Message) -> Iterator[Any]:
    """The message and all within it. Text that is not UTF-8 comes as bytes, and is refused."""
    yield message
    if isinstance(message, TensorProto):
        if isinstance(message.name, bytes):
            raise Error("it is damaged: a name in it is not text.")
        return
    for field, value in message.ListFields():
        for each in (
            value if isinstance(value, Sequence) and not isinstance(value, str | bytes) else [value]
        ):
            if isinstance(each, Message):
                yield from _messages(each)
            elif field.type != field.TYPE_STRING:
                break
            elif isinstance(each, bytes) and field.name != "doc_string":
                raise Error("it is damaged: a name in it is not text.")


def _load_external_data(model: onnx.ModelProto, folder: Path, total: int) -> set[Path]:
    tensors = [each for each in _messages(model) if isinstance(each, TensorProto)]
    wanted = [
        (tensor, *_external_place(tensor, folder))
        for tensor in tensors
        if tensor.data_location == TensorProto.EXTERNAL
    ]
    if total + sum(length for *_, length in wanted) > MAX_BYTES:
        raise Error("its weights are over 2 GiB, which is more than Caffe can read.")
    for tensor, path, offset, length in wanted:
        with open_input(path) as file:
            file.seek(offset)
            tensor.raw_data = file.read(length)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
    return {path for _, path, _, _ in wanted}


def _external_place(tensor: TensorProto, folder: Path) -> tuple[Path, int, int]:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    subject = f"the weights {tensor.name[:200]!r} are in {location[:200]!r}, which"
    if not isinstance(location, str) or "\0" in location:
        raise Error(f"{subject} is not a path.")
    path = Path(os.path.realpath(folder / location))
    if not path.is_relative_to(folder):
        raise Error(f"{subject} is outside the model's folder. Copy that file into the folder.")
    if not os.path.isfile(path):
        raise Error(f"{subject} is missing. Keep that file beside the model.")
    size = path.stat().st_size
    try:
        offset = int(entries.get("offset", 0))
        length = int(entries.get("length", size - offset))
    except ValueError:
        offset = length = -1
    if min(offset, length) < 0 or offset + length > size:
        raise Error(f"{subject} has only {size:,} bytes. One of the two files is damaged.")
    return path, offset, length


def to_array(tensor: TensorProto) -> np.ndarray:
    try:
        if min(tensor.dims, default=0) < 0 or math.prod(tensor.dims) > MAX_BYTES:
            raise ValueError
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError):
        raise Error(
            f"it is damaged: the tensor {tensor.name[:200]!r} does not hold the values that its "
            f"type and its shape {list(tensor.dims)[:32]} call for."
        ) from None


def normalized(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model without functions of its own or stale shapes, and with float32 for all floats."""
    if model.functions:
        _check_inlined_size(model)
        try:
            model = inliner.inline_local_functions(model)
        except Exception as failure:  # Its exceptions have no common base.
            raise Error(f"its functions are damaged: {printable(str(failure))}") from None
    # In a model of another precision, doubles compute sizes, which rounding could change.
    floats = {TensorProto.FLOAT16, TensorProto.BFLOAT16}
    floats |= {TensorProto.DOUBLE} & {x.type.tensor_type.elem_type for x in model.graph.input}
    for each in list(_messages(model)):
        if isinstance(each, onnx.GraphProto):
            each.ClearField("value_info")
        elif isinstance(each, TensorProto) and each.data_type in floats:
            with np.errstate(over="ignore"):
                each.CopyFrom(numpy_helper.from_array(to_array(each).astype("f"), each.name))
        elif isinstance(each, onnx.TypeProto.Tensor) and each.elem_type in floats:
            each.elem_type = TensorProto.FLOAT
        elif isinstance(each, onnx.AttributeProto) and each.name == "to" and each.i in floats:
            each.i = TensorProto.FLOAT
    return model


def _check_inlined_size(model: onnx.ModelProto) -> None:
    """Functions that call each other can stand for any number of nodes, or for no end of them."""
    sizes = dict.fromkeys(((each.domain, each.name) for each in model.functions), 1)

    def calls(body: Message) -> list[tuple[str, str]]:
        nodes = (each for each in _messages(body) if isinstance(each, onnx.NodeProto))
        return [(node.domain, node.op_type) for node in nodes]

    bodies: dict[tuple[str, str], list[tuple[str, str]]] = {key: [] for key in sizes}
    for each in model.functions:
        bodies[each.domain, each.name] += calls(each)
    for _ in range(64):
        grown = {key: 1 + sum(sizes.get(call, 1) for call in body) for key, body in bodies.items()}
        if grown == sizes and sum(sizes.get(call, 1) for call in calls(model.graph)) <= MAX_NODES:
            return
        sizes = {key: min(size, 2 * MAX_NODES) for key, size in grown.items()}
    raise Error(f"its functions call themselves, or stand for more than {MAX_NODES:,} nodes.")

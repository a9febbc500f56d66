"""Weights files: caffemodels of every age and fork, and Caffe's HDF5 layout."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats import hdf5, wire
from recaffe.formats.files import Buffer, PathLike, atomic_file
from recaffe.formats.identify import Kind, wrong_kind
from recaffe.formats.limits import MAX_DEPTH, MAX_ENTRIES
from recaffe.formats.stored import (
    StoredBlob,
    StoredLayer,
    blob_from_proto,
    blob_to_proto,
    decode_blob,
    encode_blob,
    open_binary,
    read_blob,
)
from recaffe.formats.tokens import decode_name
from recaffe.formats.upgrade import V0_TYPES, V1_TYPES

__all__ = [
    "StoredBlob",
    "StoredLayer",
    "blob_from_proto",
    "blob_to_proto",
    "read_blob",
    "read_layers",
    "read_weights",
    "write_caffemodel",
    "write_hdf5_weights",
]


@dataclass(frozen=True)
class _Syntax:
    """The numbers of the only fields of a layer that are read."""

    name: int
    type: int
    blobs: int


_CURRENT = _Syntax(name=1, type=2, blobs=7)
_V1 = _Syntax(name=4, type=5, blobs=6)
_V0 = _Syntax(name=1, type=2, blobs=50)
_NET_NAME, _NET_LAYERS, _NET_LAYER = 1, 2, 100
_V0_IN_V1 = 1
_CAFFE_MAX_BYTES = 2**31 - 1


def read_weights(source: PathLike | Buffer) -> list[StoredLayer]:
    """Every layer of a weights file, with or without blobs. The format is told from the content.

    Arrays are read straight into place, so this takes no more memory than they do.
    """
    with open_binary(source, Kind.WEIGHTS) as (file, subject):
        return _read_hdf5(file, subject) if hdf5.is_hdf5(file) else read_layers(file)


def read_layers(file: BinaryIO) -> list[StoredLayer]:
    """The layers of a binary NetParameter. Raises `wire.Malformed`."""
    reader = wire.Reader(file)
    layers = []
    for number, wire_type, length in reader.fields(reader.size):
        if number == _NET_NAME and wire_type != wire.BYTES:
            raise wire.Malformed("it does not start like a net")
        if number in (_NET_LAYER, _NET_LAYERS) and wire_type == wire.BYTES:
            layers.append(_read_layer(reader, length, _V1 if number == _NET_LAYERS else _CURRENT))
            if reader.lists_too_many((_NET_LAYER, _NET_LAYERS), len(layers), 0, reader.size):
                raise wire.Malformed(f"it has more than {MAX_ENTRIES:,} layers")
    if not layers:
        raise wire.Malformed("it holds no layers")
    return layers


def _read_layer(reader: wire.Reader, length: int, syntax: _Syntax) -> StoredLayer:
    name = layer_type = ""
    blobs: list[StoredBlob] = []
    start = reader.position
    for number, wire_type, value in reader.fields(length):
        if wire_type == wire.VARINT and syntax is _V1 and number == syntax.type:
            layer_type = V1_TYPES.get(value, "")
        elif wire_type != wire.BYTES:
            continue
        elif syntax is _V1 and number == _V0_IN_V1:
            return _read_layer(reader, value, _V0)
        elif number == syntax.name:
            name = decode_name(reader.read(value))
        elif number == syntax.type:
            layer_type = decode_name(reader.read(value))
        elif number == syntax.blobs:
            if reader.lists_too_many((number,), len(blobs) + 1, start, start + length):
                raise wire.Malformed(f"layer {name!r} has more than {MAX_ENTRIES:,} blobs")
            try:
                blobs.append(decode_blob(reader, value))
            except wire.Malformed as error:
                raise wire.Malformed(f"in layer {name!r}, {error}") from None
    if syntax is _V0 and layer_type in V0_TYPES:
        layer_type = V1_TYPES[V0_TYPES[layer_type]]
    return StoredLayer(name, layer_type, blobs)


def write_caffemodel(
    path: PathLike, net_name: str, layers: Iterable[tuple[pb.LayerParameter, Sequence[StoredBlob]]]
) -> None:
    """Write each layer's definition with the given blobs in place of any it has."""
    with atomic_file(path) as temporary, open(temporary, "wb") as file:
        size = file.write(pb.NetParameter(name=net_name).SerializeToString())
        for param, blobs in layers:
            definition = pb.LayerParameter()
            definition.CopyFrom(param)
            definition.ClearField("blobs")
            pieces: list[bytes | memoryview] = [definition.SerializePartialToString()]
            for blob in blobs:
                pieces += wire.nested(_CURRENT.blobs, encode_blob(blob))
            size += sum(map(file.write, wire.nested(_NET_LAYER, pieces)))
    if size > _CAFFE_MAX_BYTES:
        warn(f"{path} is over 2 GiB, which other readers refuse. They can read HDF5 weights.")


def _read_hdf5(file: BinaryIO, subject: str) -> list[StoredLayer]:
    with hdf5.reading(file, subject) as root:
        groups, _ = hdf5.members(root)
        if "history" in groups:
            raise wrong_kind(subject, Kind.STATE, Kind.WEIGHTS)
        if "data" not in groups:
            raise Error(f"{subject} is an HDF5 file without Caffe's weights: no group /data.")
        diffs = _hdf5_layers(groups["diff"]) if "diff" in groups else {}
        layers = []
        for link, (name, arrays) in _hdf5_layers(groups["data"]).items():
            diff_of = dict(enumerate(diffs[link][1])) if link in diffs else {}
            blobs = [_hdf5_blob(data, diff_of.get(index)) for index, data in enumerate(arrays)]
            layers.append(StoredLayer(name, "", blobs, partial=True))
        return layers


def _hdf5_blob(data: np.ndarray | None, diff: np.ndarray | None) -> StoredBlob | None:
    if data is None:
        return None
    return StoredBlob(data, diff if diff is not None and diff.shape == data.shape else None)


def _hdf5_layers(top: Any) -> dict[str, tuple[str, list[np.ndarray | None]]]:
    """Each layer's name and arrays, by its path. Some forks nest groups for a `/` in a name."""
    layers = {}
    visited = set()

    def visit(group: Any, link: str, depth: int) -> None:
        if group.id in visited or depth > MAX_DEPTH:
            raise wire.Malformed(f"groups form a loop, or are nested over {MAX_DEPTH} deep")
        visited.add(group.id)
        groups, datasets = hdf5.members(group)
        if depth and (datasets or not groups):
            exact = group.attrs.get("layer_name")
            name = decode_name(exact.tobytes()) if isinstance(exact, np.ndarray) else link
            layers[link] = (name, hdf5.numbered_arrays(datasets))
        for child, member in groups.items():
            visit(member, f"{link}/{child}" if depth else child, depth + 1)

    visit(top, "", 0)
    return layers


def write_hdf5_weights(path: PathLike, layers: Iterable[StoredLayer]) -> None:
    """Write `/data/<layer>/<index>`, and `/diff/...` if there are diffs. None is left out.

    A name that HDF5 cannot take, or that is taken, is escaped and kept exactly in an attribute.
    """
    layers = list(layers)
    has_diffs = any(blob and blob.diff is not None for layer in layers for blob in layer.blobs)
    with hdf5.writing(path) as root:
        for part in ("data", "diff") if has_diffs else ("data",):
            top = root.create_group(part, track_order=True)
            taken = {"", "."}
            for position, layer in enumerate(layers):
                link = layer.name.replace("/", "%2F").replace("\0", "%00")
                while link in taken:
                    link += f"%{position}"
                taken.add(link)
                group = top.create_group(link)
                if link != layer.name:
                    group.attrs["layer_name"] = np.frombuffer(layer.name.encode(), np.uint8)
                for index, blob in enumerate(layer.blobs):
                    if (array := getattr(blob, part, None)) is not None:
                        group.create_dataset(str(index), data=array, dtype="<f4")

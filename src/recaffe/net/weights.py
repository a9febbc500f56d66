"""Moving parameters into a net from files and other nets, and out of it into files."""

import collections
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from recaffe import log
from recaffe.backends.storage import Storage
from recaffe.blob import Blob
from recaffe.errors import Error, printable, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.weights import (
    StoredBlob,
    StoredLayer,
    blob_from_proto,
    read_weights,
    write_caffemodel,
    write_hdf5_weights,
)
from recaffe.layer import Layer
from recaffe.net.fork_weights import in_our_layout, warn_of_zero_factors
from recaffe.net.node import Node
from recaffe.net.parameters import Parameter
from recaffe.tensor import Tensor

_NAMES_SHOWN = 12
#: For some parameters, the values to save in place of their own.
Instead = Mapping[Storage, Storage] | None


def load_weights(
    layers: Sequence[Layer], sources: Sequence[Any], quiet: bool, skip: bool = False
) -> set[Storage]:
    """Copy in the weights of files, buffers or lists of `StoredLayer`: all of them, or none.

    With `skip`, a layer that they do not fit is left out. Returns the storages that were filled.
    """
    copies: collections.deque[tuple[Blob, StoredBlob]] = collections.deque()
    skipped: set[Layer] | None = set() if skip else None
    for source in sources:
        copies += _planned_copies(layers, source, quiet, skipped)
    filled = {blob.data_storage for blob, _ in copies}
    unfilled = [
        layer.name
        for layer in layers
        if layer not in (skipped or ())
        and any(blob.data_storage not in filled for blob in layer.blobs)
    ]
    if unfilled and not quiet:
        warn(
            f"{', '.join(map(_subject, sources))} has no weights for {_listed(unfilled)}, which "
            "keep the values they had. That is right for new layers in fine-tuning."
        )
    while copies:  # Each stored array is freed as soon as it has been copied.
        _copy(*copies.popleft())
    return filled


def stored_arrays(layers: Sequence[Layer], source: Any) -> list[tuple[Blob, np.ndarray]]:
    """What loading a file would put in each parameter."""
    return [(blob, stored.data) for blob, stored in _planned_copies(layers, source, True, None)]


def load_inline_blobs(layer: Layer) -> bool:
    """Take the parameters from `blobs` in the layer's definition, if it has them."""
    if not layer.param.blobs or not layer.blobs:
        return False
    stored = [blob_from_proto(proto) for proto in layer.param.blobs]
    if faults := list(_mismatches(layer, stored, partial=False)):
        raise Error(f"the `blobs` in its definition do not fit: {'; '.join(faults)}")
    for blob, source in zip(layer.blobs, stored, strict=True):
        _copy(blob, source)
    return True


def share_weights(
    layers: Sequence[Layer],
    parameters: Sequence[Parameter],
    other_layers: Sequence[Layer],
    other_parameters: Sequence[Parameter],
) -> None:
    """Use the other net's storage for each parameter of the same layer name or parameter name."""
    faults = []
    replacements: dict[Storage, Storage] = {}
    for layer, source in _matched(layers, other_layers, quiet=True):
        shapes, other_shapes = ([blob.dims for blob in each.blobs] for each in (layer, source))
        if shapes != other_shapes:
            faults.append(f"{layer.place}: it has blobs {shapes}, but the other has {other_shapes}")
            continue
        for blob, other in zip(layer.blobs, source.blobs, strict=True):
            replacements[blob.data_storage] = other.data_storage
    named = {parameter.name: parameter.blob for parameter in other_parameters if parameter.name}
    for parameter in parameters:
        blob, named_alike = parameter.blob, named.get(parameter.name)
        if named_alike is None or blob.data_storage in replacements:
            continue
        if blob.count != named_alike.count:
            faults.append(
                f"{layers[parameter.layer_index].place}: the parameter {parameter.name!r} is "
                f"{blob.dims}, but in the other it is {named_alike.dims}"
            )
        replacements[blob.data_storage] = named_alike.data_storage
    if faults:
        raise Error("the nets cannot share their weights:\n  " + "\n  ".join(faults))
    for parameter in parameters:
        blob = parameter.blob
        blob.data_storage = replacements.get(blob.data_storage, blob.data_storage)


def save_caffemodel(
    path: Any, name: str, nodes: Sequence[Node], diffs: bool, instead: Instead = None
) -> None:
    layers = (
        (_saved_definition(node), [_stored(blob, diffs, instead) for blob in node.layer.blobs])
        for node in nodes
    )
    write_caffemodel(path, name, layers)


def save_hdf5(
    path: Any,
    layers: Sequence[Layer],
    parameters: Sequence[Parameter],
    diffs: bool,
    instead: Instead = None,
) -> None:
    borrowed = {parameter.blob for parameter in parameters if parameter.owner is not None}
    stored = []
    for layer in layers:
        blobs: list = [
            None if blob in borrowed else _stored(blob, diffs, instead) for blob in layer.blobs
        ]
        stored.append(StoredLayer(layer.name, layer.type, blobs, partial=True))
    write_hdf5_weights(path, stored)


def _planned_copies(
    layers: Sequence[Layer], source: Any, quiet: bool, skipped: set[Layer] | None
) -> list[tuple[Blob, StoredBlob]]:
    """Layers that the weights do not fit are added to `skipped`. Without one they are an error."""
    stored = source if isinstance(source, list) else read_weights(source)
    stored = in_our_layout(layers, stored)
    pairs = _matched(layers, stored, quiet)
    faults = [
        (layer, f"\n  {layer.place}: {fault}")
        for layer, found in pairs
        for fault in _mismatches(layer, found.blobs, found.partial)
    ]
    if faults:
        misfits, listing = {layer for layer, _ in faults}, "".join(line for _, line in faults)
        pairs = [pair for pair in pairs if pair[0] not in misfits]
        if skipped is None or not (pairs or quiet):
            advice = (
                "\nTo train a layer afresh instead, rename it, or skip the layers that do not fit "
                "with `caffe train -skip_mismatch` or net.copy_from(path, skip_mismatch=True)."
            )
            raise Error(
                f"the weights in {_subject(source)} do not fit the net, so none were loaded:"
                + listing
                + (advice if skipped is None else "")
            )
        skipped |= misfits
        if not quiet:
            warn(f"skipping the layers that the weights in {_subject(source)} do not fit:{listing}")
    warn_of_zero_factors(pairs, quiet)
    wanted = [layer.name for layer in layers if layer.blobs]
    if wanted and not pairs and not quiet:
        offered = [layer.name for layer in stored if layer.blobs]
        raise Error(
            f"{_subject(source)} has weights for none of the net's layers. It has them for "
            f"{_listed(offered)}, and the net wants them for {_listed(wanted)}."
        )
    if log.enabled():
        names = {layer.name for layer in layers}
        for layer in stored:
            if layer.name not in names:
                log.info(f"Ignoring source layer {layer.name}")
    return [
        (blob, stored_blob)
        for layer, found in pairs
        for blob, stored_blob in zip(layer.blobs, found.blobs, strict=False)
        if stored_blob is not None
    ]


def _matched(layers: Sequence[Layer], sources: Iterable[Any], quiet: bool) -> list[tuple]:
    """Pair the layers that have blobs by name, and those of one name by their order."""
    by_name = collections.defaultdict(list)
    for source in sources:
        if source.blobs:
            by_name[source.name].append(source)
    pairs = []
    seen: collections.Counter[str] = collections.Counter()
    for layer in layers:
        if layer.blobs:
            pairs += [(layer, found) for found in by_name[layer.name][seen[layer.name] :][:1]]
            seen[layer.name] += 1
    repeated = [name for name in seen if by_name[name] and max(seen[name], len(by_name[name])) > 1]
    if repeated and not quiet:
        warn(f"several layers share the name of {_listed(repeated)}; they get weights in order.")
    return pairs


def _mismatches(layer: Layer, stored: Sequence[StoredBlob | None], partial: bool) -> Iterator[str]:
    if len(stored) > len(layer.blobs) or (len(stored) < len(layer.blobs) and not partial):
        yield f"it has {len(layer.blobs)} blobs, but {len(stored)} are stored"
    for index, (blob, source) in enumerate(zip(layer.blobs, stored, strict=False)):
        if source is not None and not source.fits(blob.dims):
            fault = f"blob {index} has the shape {blob.dims}, but is stored as {source.data.shape}"
            if source.data.size == blob.count:
                fault += (
                    f". The counts are equal, {blob.count:,} each, so it may only need reshaping "
                    "or transposing: caffe.read_weights gives the arrays"
                )
            yield fault


def _copy(blob: Blob, source: StoredBlob) -> None:
    blob.values.assign_host(source.data)
    if source.diff is not None:
        blob.gradient.assign_host(source.diff)


def _stored(blob: Blob, diffs: bool, instead: Instead) -> StoredBlob:
    values = Tensor(
        blob.backend, blob.dims, (instead or {}).get(blob.data_storage, blob.data_storage)
    )
    return StoredBlob(values.read_host(), blob.gradient.read_host() if diffs else None)


def _saved_definition(node: Node) -> pb.LayerParameter:
    """The layer's definition, with what Caffe's set-up would have added to it."""
    param = pb.LayerParameter()
    param.CopyFrom(node.layer.param)
    param.phase = node.layer.phase  # type: ignore[assignment]
    param.ClearField("param")
    param.param.extend(node.layer.param_specs())
    if node.layer.is_loss:
        param.loss_weight[:] = node.loss_weights
    return param


def _subject(source: Any) -> str:
    return printable(os.fspath(source)) if isinstance(source, str | os.PathLike) else "the buffer"


def _listed(names: Sequence[str]) -> str:
    if not names:
        return "no layer"
    shown = ", ".join(map(repr, names[:_NAMES_SHOWN]))
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return f"layer{'s' if len(names) > 1 else ''} {shown}{more}"

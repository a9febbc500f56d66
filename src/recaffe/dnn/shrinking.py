"""Halving a caffemodel."""

from collections.abc import Sequence

import numpy as np

from recaffe.errors import Error, printable
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats import wire
from recaffe.formats.files import PathLike, atomic_file
from recaffe.formats.paths import as_path, path_or_contents
from recaffe.formats.stored import encode_blob
from recaffe.formats.weights import StoredBlob, read_weights

_LAYER = pb.NetParameter.LAYER_FIELD_NUMBER
_BLOBS = pb.LayerParameter.BLOBS_FIELD_NUMBER


def shrinkCaffeModel(src: PathLike, dst: PathLike, layersTypes: Sequence[str] = ()) -> None:
    """Copy a caffemodel, with the blobs of these layer types in half precision.

    By default those are Convolution and InnerProduct. Of each layer, the copy holds the name, the
    type and the blobs.
    """
    types = list(layersTypes or ("Convolution", "InnerProduct"))
    src, dst = path_or_contents(src), as_path(dst)
    layers = read_weights(src)
    with atomic_file(dst) as temporary, open(temporary, "wb") as file:
        for layer in layers:
            if any(blob is None for blob in layer.blobs) or (layer.blobs and not layer.type):
                raise Error(f"{printable(str(src))} does not give layer {layer.name!r} a type.")
            head = pb.LayerParameter(name=layer.name, type=layer.type)
            pieces: list[bytes | memoryview] = [head.SerializeToString()]
            for blob in filter(None, layer.blobs):
                halved = layer.type in types
                pieces += wire.nested(
                    _BLOBS, _halved(blob, layer.name) if halved else encode_blob(blob)
                )
            file.writelines(wire.nested(_LAYER, pieces))


def _halved(blob: StoredBlob, layer: str) -> list[bytes | memoryview]:
    with np.errstate(over="ignore"):
        halves = blob.data.astype("<f2")
    if (np.isinf(halves) & np.isfinite(blob.data)).any():
        raise Error(f"layer {layer!r} has values too large for half precision. Leave its type out.")
    proto = pb.BlobProto(raw_data=halves.tobytes(), raw_data_type="FLOAT16")
    if blob.legacy:
        proto.num, proto.channels, proto.height, proto.width = blob.data.shape
    else:
        proto.shape.dim[:] = blob.data.shape
    return [proto.SerializeToString()]

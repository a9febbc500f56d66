"""A weights file as plain arrays, for those who have no prototxt."""

import numpy as np

from recaffe.errors import warn
from recaffe.formats import weights
from recaffe.formats.files import Buffer
from recaffe.formats.paths import AnyPath, path_or_contents


def read_weights(path: AnyPath | Buffer) -> dict[str, list[np.ndarray]]:
    """The float32 arrays of each layer that has any, by the layer's name, in the file's order.

    It reads caffemodels of every age and fork, and HDF5 weights, from a path or from bytes. Shapes
    are as stored, so old files give four axes for every array. A repeated name gets `_1`, `_2`...
    """
    layers = [layer for layer in weights.read_weights(path_or_contents(path)) if layer.blobs]
    written = {layer.name for layer in layers}
    arrays: dict[str, list[np.ndarray]] = {}
    repeats: dict[str, int] = {}
    for layer in layers:
        name = layer.name
        while name in arrays or (name != layer.name and name in written):
            repeats[layer.name] = repeats.get(layer.name, 0) + 1
            name = f"{layer.name}_{repeats[layer.name]}"
        if name != layer.name:
            warn(f"several layers are named {layer.name!r}; a later one is listed as {name!r}.")
        # HDF5 leaves out a blob that is shared with an earlier layer.
        absent = np.empty(0, np.float32)
        arrays[name] = [absent if blob is None else blob.data for blob in layer.blobs]
    return arrays

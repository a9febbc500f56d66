"""BatchNorm's blobs as NVIDIA's and Intel's forks store them, with a scale and a bias inside."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from recaffe.errors import warn
from recaffe.formats.weights import StoredBlob, StoredLayer
from recaffe.graph.fork_settings import scale_after
from recaffe.layer import Layer
from recaffe.layers.normalization import BatchNorm, zero_factor

_ONE = StoredBlob(np.ones(1, np.float32))


def in_our_layout(layers: Sequence[Layer], stored: Sequence[StoredLayer]) -> list[StoredLayer]:
    """The stored layers, with such blobs in the order and in the layers that the net has them."""
    norms = {layer.name: at for at, layer in enumerate(layers) if isinstance(layer, BatchNorm)}
    filled, params = {each.name for each in stored if each.blobs}, [each.param for each in layers]
    result = []
    for source in stored:
        blobs = [blob for blob in source.blobs if blob is not None]
        if source.name not in norms or len(blobs) != len(source.blobs) or len(blobs) not in (4, 5):
            result.append(source)
            continue
        layer, blobs = layers[norms[source.name]], _statistics_first(blobs)
        assert isinstance(layer, BatchNorm)
        if len(layer.blobs) == 3:
            # Intel's fork saves a BatchNorm and the Scale after it as one layer.
            after = scale_after(params, norms[source.name])
            if after is None or params[after].name in filled:
                raise layer.place.error(
                    f"it has 3 blobs, but {len(blobs)} are stored, so no weights were loaded. The "
                    "others are a scale and a bias: in batch_norm_param, write `scale_bias: true` "
                    "if NVIDIA's fork trained them, or `use_weight_bias: true` if Intel's did."
                )
            result.append(StoredLayer(params[after].name, "Scale", blobs[3:]))
            del blobs[3:]
        elif layer.keeps_averages and (blobs[2].data != 1).any() and blobs[2].data.any():
            warn(
                "BatchNorm's `scale_bias` takes the stored statistics as averages, as NVIDIA's "
                "fork does, but their third blob is not 1. If they are Intel's sums, write "
                "`use_weight_bias: true` in its place."
            )
        result.append(dataclasses.replace(source, blobs=blobs))
    return result


def warn_of_zero_factors(pairs: Sequence[tuple[Layer, StoredLayer]], quiet: bool) -> None:
    """Once, for all the BatchNorm layers that are about to get statistics which they cannot use."""
    found = [
        layer
        for layer, stored in pairs
        if isinstance(layer, BatchNorm)
        and layer.lacks_factor([blob.data for blob in stored.blobs if blob is not None])
    ]
    if found and not quiet:
        found[0].context.warned.add("zero factor")
        warn(zero_factor(found[0].name, len(found) - 1))


def _statistics_first(blobs: list[StoredBlob]) -> list[StoredBlob]:
    """NVIDIA's release 0.15 has the scale and the bias first, and an unused blob last. Its cuDNN
    layer gives each four axes."""
    blobs = [
        StoredBlob(blob.data.ravel(), None if blob.diff is None else blob.diff.ravel())
        for blob in blobs
    ]
    if len(blobs) == 5 and blobs[4].data.size == 1 < blobs[2].data.size:
        return [*blobs[2:4], _ONE, *blobs[:2]]
    return blobs

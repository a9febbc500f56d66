"""Repeating a pass with next to no Python, which on a tiny net takes longer than the kernels."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from recaffe.blob import Blob
from recaffe.net import Network

#: Up to this many numbers, NumPy reorders a result sooner than a kernel can be set to it.
SMALL_RESULT = 1 << 16


class Repeat(NamedTuple):
    """It is right until the network is used in any other way, or the mode changes."""

    #: What `forward` was asked for.
    wanted: object
    #: The memory that the kernels read, by the inputs' names, and that they write.
    inputs: dict[str, np.ndarray]
    run: Callable[[], None]
    outputs: list[np.ndarray]
    mode: object


def repeat_of(
    network: Network,
    wanted: object,
    mode: object,
    inputs: Mapping[str, Blob],
    outputs: Sequence[Blob],
) -> Repeat | None:
    """For the pass that has just run."""
    run = network.repeater()
    if run is None:
        return None
    views = {}
    for name, blob in inputs.items():
        current = blob.data_storage.current
        if len(current) != 1 or current[0].layout is not None:
            return None
        views[name] = blob.values.read_host()
    results = []
    for blob in outputs:
        # The first copy is the one that the kernels wrote. Others were made from it.
        current, array = blob.data_storage.current, blob.values.read()
        is_written = bool(current) and np.may_share_memory(array, current[0].array)
        if not is_written or (array.size > SMALL_RESULT and not array.flags.c_contiguous):
            return None
        results.append(array)
    return Repeat(wanted, views, run, results, mode)

"""The passes of a layer that is not lowered, as calls between a schedule's segments."""

import contextlib
import copy
from collections.abc import Mapping, Sequence

from recaffe.backends.storage import Storage, publish
from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.net.node import Node


def call_forward(node: Node) -> None:
    layer = node.layer
    bottoms = node.bottoms if layer.in_place else _aliased(node.bottoms, "data", node.saved_bottoms)
    try:
        with _working(node):
            layer.forward(bottoms, node.tops)
    except Error as error:
        raise node.located(error) from error.__cause__
    finally:
        publish(blob.data_storage for blob in node.tops)
    node.accept_shapes()  # It may have chosen its tops' shapes itself.


def call_backward(node: Node, top_diffs: Mapping[int, Storage]) -> None:
    """`top_diffs` are copies of those that the layer would overwrite while it reads them."""
    bottoms = _aliased(node.bottoms, "data", node.saved_bottoms)
    tops = _aliased(_aliased(node.tops, "data", node.saved_tops), "diff", top_diffs)
    try:
        with _working(node):
            node.layer.backward(tops, node.propagate_down, bottoms)
    except Error as error:
        raise node.located(error) from error.__cause__
    finally:
        publish(blob.diff_storage for blob in (*node.bottoms, *node.layer.blobs))


def _working(node: Node) -> contextlib.AbstractContextManager[object]:
    """Users' layers and data layers work on the host, and may wait for another thread's net."""
    on_host = node.layer.keeps_blobs or not node.bottoms
    return contextlib.nullcontext() if on_host else node.layer.backend.working()


def _aliased(blobs: Sequence[Blob], side: str, storages: Mapping[int, Storage]) -> Sequence[Blob]:
    """The blobs, some of them as twins that have another storage for their data or diff."""
    if not storages:
        return blobs
    aliases = list(blobs)
    for index, storage in storages.items():
        aliases[index] = copy.copy(blobs[index])
        setattr(aliases[index], f"{side}_storage", storage)
    return aliases

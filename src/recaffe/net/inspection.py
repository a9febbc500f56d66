"""Looking into a running net: the lines of `debug_info`, and the search for NaN."""

from collections.abc import Sequence

import numpy as np

from recaffe import log
from recaffe.net.dataflow import read_by_backward
from recaffe.net.node import Node
from recaffe.tensor import Tensor


def log_forward(node: Node) -> None:
    prefix = f"    [Forward] Layer {node.layer.name},"
    for name, blob in zip(_top_names(node), node.tops, strict=True):
        log.info(f"{prefix} top blob {name} data: {_mean_size(blob.values):g}")
    specs = node.layer.param_specs()
    for index, blob in enumerate(node.layer.blobs):
        label = specs[index].name if index < len(specs) and specs[index].name else index
        log.info(f"{prefix} param blob {label} data: {_mean_size(blob.values):g}")


def log_backward(node: Node) -> None:
    if not node.needs_backward:
        return
    layer = node.layer
    prefix = f"    [Backward] Layer {layer.name},"
    for name, blob, wanted in zip(
        layer.param.bottom, node.bottoms, node.propagate_down, strict=True
    ):
        if wanted:
            log.info(f"{prefix} bottom blob {name} diff: {_mean_size(blob.gradient):g}")
    for index, (blob, learns) in enumerate(zip(layer.blobs, layer.learns, strict=False)):
        if learns:
            log.info(f"{prefix} param blob {index} diff: {_mean_size(blob.gradient):g}")


def log_norms(values: Sequence[Tensor], gradients: Sequence[Tensor]) -> None:
    sides = [[tensor.read_host() for tensor in tensors] for tensors in (values, gradients)]
    l1 = [sum(np.abs(array).sum(dtype=float) for array in arrays) for arrays in sides]
    l2 = [sum(np.square(array).sum(dtype=float) for array in arrays) ** 0.5 for arrays in sides]
    log.info(
        f"    [Backward] All net params (data, diff): L1 norm = ({l1[0]:g}, {l1[1]:g}); "
        f"L2 norm = ({l2[0]:g}, {l2[1]:g})"
    )


def first_non_finite(nodes: Sequence[Node]) -> str | None:
    """Words for the first parameter or top, in layer order, that holds NaN or infinity.

    A lean net has only some of its tops, and one that is overwritten may not have been saved.
    """
    intact = read_by_backward(nodes)
    for node in nodes:
        for index, blob in enumerate(node.layer.blobs):
            if not _finite(blob.values):
                return f"parameter {index} of layer {node.layer.name!r}"
        for index, (name, blob) in enumerate(zip(_top_names(node), node.tops, strict=True)):
            storage = node.saved_tops.get(index, blob.data_storage)
            is_there = bool(storage.current) and (storage.hidden is None or storage in intact)
            if is_there and not _finite(Tensor(blob.backend, blob.dims, storage)):
                return f"blob {name!r} of layer {node.layer.name!r}"
    return None


def _top_names(node: Node) -> list[str]:
    names = list(node.layer.param.top)
    return names + ["(automatic)"] * (len(node.tops) - len(names))


def _finite(tensor: Tensor) -> bool:
    return bool(np.isfinite(tensor.backend.to_host(tensor.read())).all())


def _mean_size(tensor: Tensor) -> float:
    return float(np.abs(tensor.read_host()).sum(dtype=float)) / max(tensor.count, 1)

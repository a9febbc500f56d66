"""Loss weights that a script changes: the views that take its writes, and their saved state."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from recaffe.errors import Error
from recaffe.graph import Wiring
from recaffe.net.by_name import Watched
from recaffe.net.node import Loss, Node

#: Takes new weights by the blob's index.
Assign = Callable[[dict[int, float]], None]


def checked_weight(weight: Any) -> float:
    """As a float32, like one from a definition."""
    if isinstance(weight, np.ndarray) and weight.size == 1:
        weight = weight.item()
    if not isinstance(weight, numbers.Real):
        raise TypeError(f"a loss weight is a number, not {weight!r}")
    if not abs(float(weight)) <= float(np.finfo(np.float32).max):
        raise Error(f"a loss weight must be finite, not {weight}")
    return float(np.float32(float(weight)))


def not_a_loss(blob: int, nodes: Sequence[Node], wiring: Wiring) -> Error:
    """The error for a weight given to another blob. A Split takes over its bottom's weight."""
    advice = "Give it a loss_weight other than 0 in the definition."
    for node, bottoms, tops in zip(nodes, wiring.bottoms, wiring.tops, strict=True):
        if node.layer.type == "Split" and bottoms == [blob] and node.losses:
            branch = tops[node.tops.index(node.losses[0].blob)]
            advice = f"Other layers read it too, so that is on {wiring.blob_names[branch]!r}."
    name = wiring.blob_names[blob]
    return Error(f"{name!r} does not count in the loss, so its weight cannot be changed. {advice}")


def saved_weights(losses: Sequence[Loss]) -> list[list[float]] | None:
    """Each one's weight as written, as assigned and as its diff has it. None if they all agree."""
    saved = [[loss.written, loss.weight, _in_force(loss)] for loss in losses]
    return saved if any(len(set(each)) > 1 for each in saved) else None


def restore_weights(losses: Sequence[Loss], saved: Any) -> None:
    """A weight that has since been edited in the definition stays."""
    for loss, (written, weight, in_force) in zip(losses, saved, strict=False):
        if written == loss.written:
            loss.set_weight(checked_weight(weight))
            if in_force != weight and not loss.private:
                loss.blob.gradient.write_host().fill(checked_weight(in_force))


def _in_force(loss: Loss) -> float:
    if loss.private or loss.blob.count != 1 or not loss.is_filled:
        return loss.weight
    weight = loss.blob.gradient.read_host().item()
    return weight if math.isfinite(weight) else loss.weight


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("there is one loss weight for each blob. Assign to the entry of one.")


class WeightList(list):
    """`net._blob_loss_weights`: the weights when it was asked for, which passes writes on."""

    def __init__(self, weights: Sequence[float], assign: Assign) -> None:
        super().__init__(weights)
        self._assign = assign

    def __setitem__(self, key: Any, value: Any) -> None:
        chosen = range(len(self))[key]
        indices, values = (chosen, list(value)) if isinstance(key, slice) else ([chosen], [value])
        if len(indices) != len(values):
            _refuse()
        weights = dict(zip(indices, map(checked_weight, values), strict=True))
        self._assign(weights)
        for index, weight in weights.items():
            super().__setitem__(index, weight)

    def __reduce__(self) -> Any:
        """A copy is a plain list."""
        return list, (list(self),)

    append = extend = insert = pop = remove = clear = __delitem__ = _refuse
    sort = reverse = __iadd__ = __imul__ = _refuse


class WeightDict(Watched):
    """`net.blob_loss_weights`, likewise."""

    def __init__(self, names: Sequence[str], weights: Sequence[float], assign: Assign) -> None:
        super().__init__()
        self._indices, self._assign = {name: at for at, name in enumerate(names)}, assign
        for name, index in self._indices.items():
            super().__setitem__(name, weights[index])

    def __setitem__(self, name: str, value: Any) -> None:
        weight = checked_weight(value)
        self._assign({self._indices[name]: weight})
        super().__setitem__(name, weight)

"""What a net's layers keep besides their parameters, as a snapshot holds it."""

from collections.abc import Sequence
from typing import Any

from recaffe.errors import Error
from recaffe.layer import Context
from recaffe.net.loss_weights import restore_weights, saved_weights
from recaffe.net.node import Node

#: In a type's place, for the entry of a layer's loss weights.
_LOSSES = "(loss weights)"


def save(nodes: Sequence[Node], context: Context) -> list[list[Any]]:
    states = [["", "", context.seed]]
    for node in nodes:
        layer = node.layer
        for kind, state in (layer.type, layer.state()), (_LOSSES, saved_weights(node.losses)):
            if state is not None:
                states.append([layer.name, kind, state])
    return states


def restore(nodes: Sequence[Node], context: Context, states: Sequence[Sequence[Any]]) -> None:
    """A layer that refuses its state does not keep the others from theirs."""
    seed = states[0][2]
    if type(seed) is not int or not 0 <= seed < 2**64:
        raise Error("the saved random seed is damaged")
    context.seed = seed
    waiting: dict[tuple[str, str], list[Any]] = {}
    for name, kind, state in states[1:]:
        waiting.setdefault((name, kind), []).append(state)
    failures = []
    for node in nodes:
        try:
            if queue := waiting.get((node.layer.name, _LOSSES)):
                restore_weights(node.losses, queue.pop(0))
            if queue := waiting.get((node.layer.name, node.layer.type)):
                node.layer.restore_state(queue.pop(0))
        except Error as error:
            failures.append((node, error))
    for node, failure in failures:
        raise node.located(failure) from failure.__cause__

"""Grouping consecutive layers into steps.

Layers fuse only where nobody could see the value between them: the next layer overwrites it in
place, or a lean plan may drop its blob. No backward pass may need it either, unless the step has
a backward pass of its own.
"""

import itertools
from collections.abc import Collection, Sequence

from recaffe.blob import Blob
from recaffe.layer import Reads
from recaffe.plan.node import Node
from recaffe.plan.steps import BatchNormStep, Chain, Step
from recaffe.roles import (
    BatchNormalizer,
    ChannelAffine,
    LearnedAffine,
    Producer,
    Rectifying,
    Role,
    Summing,
)

#: The order of the parts of a chain. Only the second may be repeated.
_CHAIN = (Producer, ChannelAffine, Summing, Rectifying)


def unfused_steps(nodes: Sequence[Node]) -> list[Step]:
    return [_step_at([node], 0, ()) for node in nodes]


def fused_steps(nodes: Sequence[Node], droppable: Collection[Blob]) -> list[Step]:
    steps: list[Step] = []
    index = 0
    while index < len(nodes):
        steps.append(_step_at(nodes, index, droppable))
        index += len(steps[-1].nodes)
    for step, following in itertools.pairwise(steps):
        _write_into_stand_in(step, following)
    return steps


def _step_at(nodes: Sequence[Node], index: int, droppable: Collection[Blob]) -> Step:
    if _uses_batch(nodes[index]):
        return _batch_norm_step(nodes[index : index + 3], droppable)
    if _part(nodes[index]) is not None:
        return _chain(nodes, index, droppable)
    return Step([nodes[index]])


def _plays(node: Node, role: type[Role]) -> bool:
    return isinstance(node.layer, role) and node.layer.fusable


def _uses_batch(node: Node) -> bool:
    return isinstance(node.layer, BatchNormalizer) and node.layer.uses_batch


def _part(node: Node) -> int | None:
    """Which part of a chain the layer can be."""
    parts = (index for index, role in enumerate(_CHAIN) if _plays(node, role))
    return None if _uses_batch(node) else next(parts, None)


def _hides(node: Node, following: Node, droppable: Collection[Blob]) -> bool:
    """Whether the top of `node` goes to `following`, and no script can look at it on the way."""
    blob = node.tops[0]
    if blob not in following.bottoms or node.losses:
        return False
    if following.tops[0] in following.bottoms:
        return following.tops[0] is blob
    return blob in droppable


def _chain(nodes: Sequence[Node], index: int, droppable: Collection[Blob]) -> Chain:
    members, residual = [nodes[index]], None
    for position in range(index + 1, len(nodes)):
        last, node = members[-1], nodes[position]
        before, part = _part(last), _part(node)
        if before is None or part is None or not (part > before or part == before == 1):
            break
        if last.reads_in_backward(Reads.TOPS) or node.reads_in_backward(Reads.BOTTOMS):
            break
        if not _hides(last, node, droppable):
            break
        if _plays(node, Summing):
            residual = node.bottoms[1 - node.bottoms.index(last.tops[0])]
        members.append(node)
    return Chain(members, residual)


def _batch_norm_step(nodes: Sequence[Node], droppable: Collection[Blob]) -> BatchNormStep:
    first = nodes[0]
    members = [first]
    for node in nodes[1:]:
        scales = len(members) == 1 and _plays(node, LearnedAffine)
        rectifies = isinstance(node.layer, Rectifying) and node.layer.rectifier.slope == 0
        if not (scales or rectifies) or not _hides(members[-1], node, droppable):
            break
        if node.needs_backward != first.needs_backward or node.losses:
            break
        if first.needs_backward:
            # The fused backward pass writes no diff but that of the first bottom.
            unseen = node.bottoms[0] is first.bottoms[0] or node.bottoms[0] in droppable
            if not (unseen and first.propagate_down[0] and node.propagate_down[0]):
                break
        members.append(node)
        if rectifies:
            break
    return BatchNormStep(members)


def _write_into_stand_in(step: Step, following: Step) -> None:
    """If the next step would begin by copying this one's result aside, put it there at once."""
    saves = following.first.saves
    if not isinstance(step, Chain) or step.last.losses or following.first.layer.keeps_blobs:
        return
    if len(saves) == 1 and saves[0][0] is step.output:
        step.output = saves[0][1]
        following.read_saved_input()

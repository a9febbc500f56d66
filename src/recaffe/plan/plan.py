"""Plan: the steps that run a range of a net's layers."""

import functools
import itertools
from collections.abc import Callable, Collection, Sequence
from typing import Any

from recaffe.blob import Blob, ShapeClock
from recaffe.errors import Error
from recaffe.plan.buffers import share_buffers
from recaffe.plan.fusion import fused_steps, unfused_steps
from recaffe.plan.node import Node
from recaffe.plan.placement import place_parts
from recaffe.plan.replay import Recorder, Stretch
from recaffe.plan.steps import Step

_TRAIN = 0


class Plan:
    """`droppable` holds the blobs that nobody will read afterwards: none, unless it is lean."""

    def __init__(
        self, nodes: Sequence[Node], clock: ShapeClock, fuse: bool, droppable: Collection[Blob]
    ) -> None:
        self.nodes = nodes
        self.clock = clock
        self.fuses = fuse
        self.droppable = droppable
        #: Runs one step, and returns its share of the loss.
        self.forward_step = functools.partial(_forward_step, clock)
        self.steps = fused_steps(nodes, droppable) if fuse else unfused_steps(nodes)
        for node in nodes:
            for blob in node.layer.blobs:
                blob.values.in_training = node.needs_backward and node.layer.phase == _TRAIN
        self._forward_parts = self._in_stretches()
        self._backward_steps = [
            step
            for step in reversed(self.steps)
            if any(node.needs_backward or node.silenced for node in step.nodes)
        ]

    def take_over(self, whole_net: bool, lean: bool) -> None:
        """Say where the blobs are to lie. Another plan of the net may have said otherwise."""
        place_parts(self.steps, self.droppable, whole_net)
        if lean:
            share_buffers(self.steps, self.droppable, backward=whole_net)
        for part in self._forward_parts:
            if isinstance(part, Stretch):
                part.forget()

    def forward(self) -> Any:
        loss = 0.0
        for part in self._forward_parts:
            if isinstance(part, Stretch):
                part.forward()
            else:
                loss += self.forward_step(part)
        return loss

    def backward(self, after_step: Sequence[Callable[[int], None]] = ()) -> None:
        for step in self._backward_steps:
            self.backward_step(step)
            for call in after_step:
                call(step.first.layer.index)

    def backward_step(self, step: Step) -> None:
        if step.ticks != self.clock.ticks:  # User code may reshape a blob at any time.
            reshape_nodes(step.nodes, always=False)
            step.ticks = self.clock.ticks
        try:
            step.backward(self.nodes[-1].layer.index)
        except Error as error:
            raise step.first.located(error) from error.__cause__

    def _in_stretches(self) -> list[Step | Stretch]:
        if not (self.nodes and isinstance(self.nodes[0].layer.backend, Recorder)):
            return list(self.steps)
        parts: list[Step | Stretch] = []
        for replayable, group in itertools.groupby(self.steps, lambda step: step.replayable):
            steps = list(group)
            long_enough = replayable and len(steps) > 2
            parts += [Stretch(steps, self.clock, self.forward_step)] if long_enough else steps
        return parts


def _forward_step(clock: ShapeClock, step: Step) -> Any:
    if step.ticks != clock.ticks or step.always_reshapes:
        reshape_nodes(step.nodes, always=True)
        step.ticks = clock.ticks
    try:
        step.forward()
    except Error as error:
        raise step.first.located(error) from error.__cause__
    if step.ticks != clock.ticks:
        step.last.follow_shapes()  # The layer has chosen its tops' shapes itself.
    loss = 0.0
    for top in step.last.losses:
        loss += top.value()
    return loss


def reshape_nodes(nodes: Sequence[Node], always: bool) -> None:
    """Reshape the layers whose blobs have changed; with `always`, also those that ask for it."""
    for node in nodes:
        try:
            if always and node.layer.always_reshapes:
                node.reshape()
            else:
                node.reshape_if_changed()
        except Error as error:
            raise node.located(error) from error.__cause__

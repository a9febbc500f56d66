"""Plan: the steps that run a range of a net's layers."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from recaffe.blob import Blob, ShapeClock
from recaffe.errors import Error
from recaffe.plan.buffers import share_buffers
from recaffe.plan.fusion import fused_steps, unfused_steps
from recaffe.plan.node import Node
from recaffe.plan.steps import Step

_TRAIN = 0


class Plan:
    """`droppable` holds the blobs that nobody will read afterwards: none, unless it is lean."""

    def __init__(
        self, nodes: Sequence[Node], clock: ShapeClock, fuse: bool, droppable: Collection[Blob]
    ) -> None:
        self.nodes = nodes
        self.clock = clock
        self.droppable = droppable
        self.steps = fused_steps(nodes, droppable) if fuse else unfused_steps(nodes)
        for node in nodes:
            for blob in node.layer.blobs:
                blob.values.in_training = node.needs_backward and node.layer.phase == _TRAIN
        self._backward_steps = [
            step
            for step in reversed(self.steps)
            if any(node.needs_backward or node.silenced for node in step.nodes)
        ]

    def share_buffers(self, backward: bool) -> None:
        """Take over the blobs' memory. `backward`: leave room for a backward pass."""
        share_buffers(self.steps, self.droppable, backward)

    def forward(self) -> Any:
        loss = 0.0
        for step in self.steps:
            loss += self.forward_step(step)
        return loss

    def forward_step(self, step: Step) -> Any:
        """Run one step, and return its share of the loss."""
        if step.ticks != self.clock.ticks or step.always_reshapes:
            reshape_nodes(step.nodes, always=True)
            step.ticks = self.clock.ticks
        try:
            step.forward()
        except Error as error:
            raise step.first.located(error) from error.__cause__
        loss = 0.0
        for top in step.last.losses:
            loss += top.value()
        return loss

    def backward(self, after_step: Sequence[Callable[[int], None]] = ()) -> None:
        for step in self._backward_steps:
            self.backward_step(step)
            for call in after_step:
                call(step.first.layer.index)

    def backward_step(self, step: Step) -> None:
        try:
            step.backward(self.nodes[-1].layer.index)
        except Error as error:
            raise step.first.located(error) from error.__cause__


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

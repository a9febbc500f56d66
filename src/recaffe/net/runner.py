"""Running a built net: choosing the plan for a pass, and passing control to hooks and back."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recaffe.backends import storage
from recaffe.blob import Blob, ShapeClock
from recaffe.errors import Error, warn
from recaffe.net import inspection
from recaffe.net.leftovers import Leftovers
from recaffe.net.memory import check_memory
from recaffe.plan import Node, Plan, Step, reshape_nodes

Hook = Callable[[int], Any]
_PLANS_KEPT = 1024


@dataclass
class Hooks:
    """User code to call around each layer, with the layer's index."""

    before_forward: list[Hook] = field(default_factory=list)
    after_forward: list[Hook] = field(default_factory=list)
    before_backward: list[Hook] = field(default_factory=list)
    after_backward: list[Hook] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(
            self.before_forward or self.after_forward or self.before_backward or self.after_backward
        )


class Runner:
    """`kept` holds the blobs that a lean plan must leave readable; `None` means all of them."""

    def __init__(
        self, nodes: Sequence[Node], clock: ShapeClock, kept: set[Blob] | None, subject: str
    ) -> None:
        self.nodes = nodes
        self.clock = clock
        self.kept = kept
        self.subject = subject
        self.hooks = Hooks()
        #: Called with a layer's index once backward has finished it and every later one.
        self.on_gradients: list[Hook] = []
        self.debug_info = False
        self._runs_backward = any(node.needs_backward for node in nodes)
        # A lean net runs backward only as a whole.
        self._leftovers = Leftovers(nodes if kept is None else ())
        self._plans: dict[tuple[int, int, bool], Plan] = {}
        #: The plan of the last forward pass, and the clock's readings at its end.
        self.active: Plan | None = None
        self._ticks = self._growths = -1

    def forget_plans(self) -> None:
        self._plans.clear()
        self.active = None

    def plan(self, start: int, end: int) -> Plan:
        """The plan for the layers from `start` to `end`, both included."""
        key = (start, end, not (self.hooks or self.debug_info))
        if key not in self._plans:
            if len(self._plans) >= _PLANS_KEPT:
                self._plans.clear()
            nodes = self.nodes[start : end + 1]
            droppable = self._droppable(nodes) if key[2] else set()
            self._plans[key] = Plan(nodes, self.clock, key[2], droppable)
        return self._plans[key]

    def prepare(self, plan: Plan) -> None:
        """Settle shapes and memory for a forward pass of `plan`."""
        if self.clock.ticks != self._ticks or self.active is None:
            reshape_nodes(_before_dynamic_shapes(plan.nodes), always=False)
        grown = self.clock.growths != self._growths
        if grown or plan is not self.active:
            self._check_inputs_are_there(plan)
            plan.take_over(self._is_whole(plan) and plan.fuses, lean=self.kept is not None)
        if grown:
            check_memory(plan.steps, self.subject)
            self._growths = self.clock.growths
        self.active = plan

    def time(self, end: int, backward: bool) -> list[tuple[Step, float]]:
        plan = self.plan(0, end)
        seconds = {}
        storage.take_from_user()
        with np.errstate(all="ignore"):
            self.prepare(plan)
            for step in reversed(plan.steps) if backward else plan.steps:
                began = time.perf_counter()
                (plan.backward_step if backward else plan.forward_step)(step)
                step.first.layer.backend.synchronize()
                seconds[step] = time.perf_counter() - began
        self._ticks = self.clock.ticks
        storage.hand_to_user()
        return [(step, seconds[step]) for step in plan.steps]

    def forward(self, start: int, end: int) -> Any:
        plan = self.plan(start, end)
        self._leftovers.before_forward()
        storage.take_from_user()
        try:
            with np.errstate(all="ignore"):
                self.prepare(plan)
                watched = self.hooks or self.debug_info
                return self._watch_forward(plan) if watched else plan.forward()
        except BaseException:
            # The pass may have stopped anywhere, so trust nothing that it was bringing up to date.
            self.forget_plans()
            for node in self.nodes:
                node.forget_shapes()
            self.clock.ticks += 1
            self._growths = -1
            raise
        finally:
            self._ticks = self.clock.ticks
            storage.hand_to_user()

    def backward(self, start: int, end: int) -> None:
        plan = self.plan(end, start)
        self._check_backward(plan)
        storage.take_from_user()
        try:
            with np.errstate(all="ignore"):
                if self.clock.ticks != self._ticks:
                    reshape_nodes(self.nodes[: start + 1], always=False)
                self._leftovers.before_backward(start, end)
                if self.hooks or self.debug_info:
                    self._watch_backward(plan)
                else:
                    plan.backward(self.on_gradients)
                self._leftovers.after_backward(start, end)
        finally:
            storage.hand_to_user()

    def _watch_forward(self, plan: Plan) -> Any:
        loss = 0.0
        for step in plan.steps:
            _call(self.hooks.before_forward, step.first)
            loss += plan.forward_step(step)
            if self.debug_info:
                inspection.log_forward(step.first)
            _call(self.hooks.after_forward, step.first)
        return loss

    def _watch_backward(self, plan: Plan) -> None:
        for step in reversed(plan.steps):
            _call(self.hooks.before_backward, step.first)
            plan.backward_step(step)
            if self.debug_info:
                inspection.log_backward(step.first)
            _call(self.hooks.after_backward, step.first)
            for call in self.on_gradients:
                call(step.first.layer.index)

    def _is_whole(self, plan: Plan) -> bool:
        return len(plan.nodes) == len(self.nodes)

    def _droppable(self, nodes: Sequence[Node]) -> set[Blob]:
        """The blobs that are written and used up within `nodes`."""
        if self.kept is None:
            return set()
        unread: set[Blob] = set()
        written: set[Blob] = set()
        earlier: set[Blob] = set()
        for node in nodes:
            earlier.update(blob for blob in node.bottoms if blob not in written)
            unread.difference_update(node.bottoms)
            unread.update(node.tops)
            written.update(node.tops)
        return written - unread - earlier - self.kept

    def _check_inputs_are_there(self, plan: Plan) -> None:
        written: set[Blob] = set()
        for node in plan.nodes:
            for blob in node.bottoms:
                if blob not in written and blob.values.storage.dropped is not None:
                    raise node.layer.place.error(
                        f"a pass cannot start here: {blob.values.storage.dropped}"
                    )
            written.update(node.tops)

    def _check_backward(self, plan: Plan) -> None:
        if not self._runs_backward:
            warn(
                "backward does nothing in this net: no layer that learns feeds a loss. To get "
                "gradients all the same, put `force_backward: true` in its definition."
            )
        elif plan.droppable or (self.active is not None and self.active.droppable):
            unchanged = plan is self.active and self.clock.ticks == self._ticks
            if not (unchanged and self._is_whole(plan)):
                raise Error(
                    "a lean net runs backward only through all its layers, straight after such a "
                    "forward pass. Build it without lean=True for anything else."
                )


def _before_dynamic_shapes(nodes: Sequence[Node]) -> Sequence[Node]:
    """The layers before the first whose shapes may depend on its bottoms' contents."""
    for index, node in enumerate(nodes):
        if node.layer.always_reshapes:
            return nodes[:index]
    return nodes


def _call(hooks: Sequence[Hook], node: Node) -> None:
    if hooks:
        storage.hand_to_user()
        for hook in hooks:
            hook(node.layer.index)
        storage.take_from_user()

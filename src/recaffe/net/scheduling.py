"""From a request to a schedule: each layer is lowered, with what its place in the net adds."""

import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recaffe.backends.storage import Storage
from recaffe.blob import Blob
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Reads
from recaffe.lowering import Lowering, like
from recaffe.net import inspection, int8
from recaffe.net.calls import call_backward, call_forward
from recaffe.net.dataflow import read_by_backward
from recaffe.net.node import Node
from recaffe.net.updates import Updating
from recaffe.precision import FLOAT32
from recaffe.schedule.builder import Builder
from recaffe.schedule.formula import SCALAR
from recaffe.schedule.passes.bfloat16 import round_products
from recaffe.schedule.program import Call, Schedule
from recaffe.schedule.values import Value

Hook = Callable[[int], Any]
#: Gradients are announced once this many are ready, since each announcement ends a segment.
_ANNOUNCED_FLOATS = 1 << 18
NO_LAYERS = range(0)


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


class Request(NamedTuple):
    """All that a schedule depends on, besides the net itself. It is the schedule's cache key."""

    forward: range = NO_LAYERS
    backward: range = NO_LAYERS
    update: Updating | None = None
    #: Whether to stop at every layer for hooks, and for `debug_info`. All blobs are then observed.
    hooked: bool = False
    logged: bool = False
    #: Whether to tell `on_gradients` as the backward pass goes.
    announced: bool = False
    #: Whether the loss is added to that of the last pass.
    adds_loss: bool = False
    #: The blobs' storages that a `Deferral` would have the pass leave out.
    skipped: frozenset[Storage] = frozenset()
    #: Whether the parameters' diffs are known to be zeros, so that adding to them is overwriting.
    cleared: bool = False
    #: The layers whose bottom the last forward pass left to be worked out again.
    unsaved: tuple[int, ...] = ()


class Scheduler:
    """`kept` holds the blobs that a lean net must leave readable; `None` means all of them."""

    def __init__(self, nodes: Sequence[Node], kept: set[Blob] | None, dtype: Any) -> None:
        self.nodes, self.kept = nodes, kept
        self.hooks = Hooks()
        #: Called with a layer's index once backward has finished it and every later one.
        self.on_gradients: list[Hook] = []
        self.loss = Storage(dtype)
        #: The diffs that a lean backward pass has computed and not kept.
        self.lost_diffs: set[Storage] = set()
        #: For a top that always has its bottom's storage and shape, the first blob to have them.
        self.same_shape: dict[Blob, Blob] = {}
        for node in nodes:
            if node.shares_values and node.layer.keeps_shape:
                root = self.same_shape.get(node.bottoms[0], node.bottoms[0])
                self.same_shape.update(dict.fromkeys(node.tops, root))

    def lower(self, request: Request) -> Schedule:
        """The schedule at the net's precision, before any pass that only makes it faster."""
        precision = self.nodes[0].layer.context.precision if self.nodes else FLOAT32
        return round_products(_Lowerer(self, request).schedule(), precision)

    def dropped(self, request: Request) -> set[Blob]:
        """The blobs that a lean net writes and uses up within the request's layers."""
        if self.kept is None or request.hooked or request.logged:
            return set()
        unread: set[Blob] = set()
        written: set[Blob] = set()
        earlier: set[Blob] = set()
        for index in request.forward or request.backward:
            node = self.nodes[index]
            earlier.update(blob for blob in node.bottoms if blob not in written)
            unread.difference_update(node.bottoms)
            unread.update(node.tops)
            written.update(node.tops)
        return written - unread - earlier - self.kept

    def visibility(self, request: Request) -> tuple[set[Storage], set[Storage]]:
        """Of the request's storages, those that scripts may not see after it, and the others."""
        dropped = self.dropped(request)
        hidden: set[Storage] = set()
        shown: set[Storage] = set()
        for index in request.forward or request.backward:
            for blob in self.nodes[index].tops:
                side = hidden if blob in dropped else shown
                side.add(blob.diff_storage)
                if request.forward:
                    side.add(blob.data_storage)
        # Aliases have one storage, which is shown if any of them is, or if it was there before.
        for index in request.forward:
            shown.update(b.data_storage for b in self.nodes[index].bottoms if b not in dropped)
        return hidden - shown, shown

    def unobserved(self, request: Request) -> Collection[Storage]:
        hidden = self.visibility(request)[0]
        return hidden - read_by_backward(self.nodes) if hidden else hidden


class _Backward(Lowering):
    """Reads bottoms and tops from wherever the forward pass left them."""

    def __init__(self, lowerer: "_Lowerer", node: Node) -> None:
        blobs = node.bottoms, node.tops, node.propagate_down
        super().__init__(lowerer.builder, node.layer, *blobs, lowerer.scheduler.same_shape)
        self._lowerer, self._node = lowerer, node

    def bottom(self, index: int = 0) -> Value:
        node = self._node
        assert node.layer.backward_reads & Reads.BOTTOMS, "backward_reads leaves out the bottoms"
        if index == 0 and node.recomputer is not None and node.layer.index in self._lowerer.unsaved:
            self.builder.layers.add(node.recomputer.layer.index)
            return node.recomputer.layer.recompute_top(_Backward(self._lowerer, node.recomputer))
        return self._kept(node.bottoms[index], node.saved_bottoms.get(index))

    def top(self, index: int = 0) -> Value:
        assert self._node.layer.backward_reads & Reads.TOPS, "backward_reads leaves out the tops"
        return self._kept(self._node.tops[index], self._node.saved_tops.get(index))

    def _kept(self, blob: Blob, saved: Storage | None) -> Value:
        return self.data(blob) if saved is None else self.builder.read(saved, like(blob))


class _Lowerer:
    def __init__(self, scheduler: Scheduler, request: Request) -> None:
        self.scheduler, self.request = scheduler, request
        self.unsaved = set(request.unsaved)
        self.has_loss = request.adds_loss
        zeros = [] if request.adds_loss else [scheduler.loss]
        if request.cleared:
            zeros += [blob.diff_storage for node in scheduler.nodes for blob in node.layer.blobs]
        learning = {
            blob.data_storage
            for layer in (node.layer for node in scheduler.nodes if node.needs_backward)
            for blob, learns in zip(layer.blobs, layer.learns, strict=False)
            if learns and layer.phase == pb.TRAIN
        }
        self.builder = Builder(zeros, learning)

    def schedule(self) -> Schedule:
        request, nodes, hooks = self.request, self.scheduler.nodes, self.scheduler.hooks
        for index in request.forward:
            self._hook(hooks.before_forward, index)
            self._forward(nodes[index])
            self._log(inspection.log_forward, nodes[index])
            self._hook(hooks.after_forward, index)
        unannounced = 0
        for index in reversed(request.backward):
            self._hook(hooks.before_backward, index)
            self._backward(nodes[index])
            self._log(inspection.log_backward, nodes[index])
            self._hook(hooks.after_backward, index)
            unannounced += sum(blob.count for blob in nodes[index].layer.blobs)
            has_stopped = request.hooked or index == request.backward[0]
            if request.announced and (has_stopped or unannounced >= _ANNOUNCED_FLOATS):
                announce = functools.partial(_call_each, self.scheduler.on_gradients, index)
                self.builder.call(Call(announce, direction="backward"), ())
                unannounced = 0
        if request.update is not None:
            guarded = request.forward and self.has_loss
            loss = self.builder.read(self.scheduler.loss, Value.of_shape()) if guarded else None
            request.update.lower(self.builder, loss)
        return self.builder.finish()

    def _forward(self, node: Node) -> None:
        builder, layer = self.builder, node.layer
        lowering = int8.lowering_of(layer)
        g = lowering(builder, layer, node.bottoms, node.tops, (), self.scheduler.same_shape)
        if layer.is_lowered or node.saved_bottoms:
            builder.enter(layer.index, "forward")
        for index, saved in node.saved_bottoms.items():
            if index == 0 and node.recomputer and node.recomputer.layer.index in builder.layers:
                self.unsaved.add(layer.index)
                builder.write(saved, None)
            else:
                builder.write(saved, g.bottom(index))
        if not layer.is_lowered:
            reads = [blob.data_storage for blob in node.bottoms]
            self._call(node, Call(functools.partial(call_forward, node), reads, layer.index))
        elif not node.shares_values:
            g.write_tops(layer.lower(g))
        if node.saved_tops or node.losses:
            builder.enter(layer.index, "forward")
        for index, saved in node.saved_tops.items():
            builder.write(saved, g.top(index))
        for loss in node.losses:
            factor: Any = loss.weight
            if not loss.private:
                builder.prelude(loss.fill_diff)
                factor = builder.read(loss.blob.diff_storage, like(loss.blob))
            slot, shape = self.scheduler.loss, Value.of_shape()
            builder.write(
                slot, g.sum(g.data(loss.blob) * factor, SCALAR, shape, builder.find(slot, shape))
            )
            self.has_loss = True

    def _backward(self, node: Node) -> None:
        builder, layer = self.builder, node.layer
        if node.needs_backward:
            g = _Backward(self, node)
            for loss in node.losses:
                if loss.private:
                    builder.enter(layer.index, "backward")
                    diff, shape = loss.blob.diff_storage, like(loss.blob)
                    sent = builder.find(diff, shape) if loss.is_read else None
                    builder.write(
                        diff, g.map(loss.weight if sent is None else sent + loss.weight, shape)
                    )
            if layer.is_lowered:
                builder.enter(layer.index, "backward")
                g.write_gradients(layer.lower_backward(g))
            else:
                self._call_backward(node, g)
        for blob in node.silenced:
            builder.write(blob.diff_storage, None)

    def _call_backward(self, node: Node, g: Lowering) -> None:
        layer, copies = node.layer, {}
        for index, blob in enumerate(node.tops):
            if blob in node.bottoms and not layer.in_place:
                self.builder.enter(layer.index, "backward")
                copies[index] = layer.saved.setdefault(
                    f"diff {index}", Storage(layer.backend.dtype)
                )
                self.builder.write(copies[index], g.dy(index))
        reads = [blob.diff_storage for blob in node.tops]
        self._call(
            node,
            Call(functools.partial(call_backward, node, copies), reads, layer.index, "backward"),
        )

    def _call(self, node: Node, call: Call) -> None:
        self.builder.call(call, [blob.diff_storage for blob in node.blobs()])

    def _hook(self, hooks: Sequence[Hook], index: int) -> None:
        if self.request.hooked:
            self.builder.call(Call(functools.partial(_call_each, hooks, index)))

    def _log(self, log: Callable[[Node], None], node: Node) -> None:
        if self.request.logged:
            self.builder.call(Call(functools.partial(log, node)), ())


def _call_each(hooks: Sequence[Hook], index: int) -> None:
    for hook in hooks:
        hook(index)

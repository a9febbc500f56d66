"""Network: layers wired together by blobs. `caffe.Net` is its public face."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

import recaffe.layers  # noqa: F401 (registers the built-in layers)
from recaffe import graph, log
from recaffe.backends import Backend, allocation
from recaffe.backends.storage import Storage
from recaffe.blob import Blob
from recaffe.errors import Error, did_you_mean, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import load_net
from recaffe.layer import Context, Layer, registry
from recaffe.locks import Lock
from recaffe.net import building, dataflow, inspection, int8, layer_states, weights
from recaffe.net.deferral import NOTHING, Deferral
from recaffe.net.entering import EnteringDiffs
from recaffe.net.loss_weights import not_a_loss
from recaffe.net.memory import Budget, collector_paused, out_of_memory
from recaffe.net.node import Node
from recaffe.net.origins import Origins
from recaffe.net.parameters import collect_parameters
from recaffe.net.runner import Runner, Timing
from recaffe.net.scheduling import NO_LAYERS, Hook, Hooks, Request, Scheduler
from recaffe.net.stale_diffs import StaleDiffs
from recaffe.net.updates import Updating
from recaffe.precision import BFLOAT16, FLOAT32, INT8, checked_precision, no_bfloat16
from recaffe.schedule.program import Schedule
from recaffe.settings import current_backend, next_seed, settings

#: A list that is to receive the time of each op.
Timings = list[Timing] | None


class Network:
    """A net built from a path, a `NetParameter` or a `NetDefinition`.

    `phase`, `level` and `stages` change the definition's own state; `state` replaces it whole.
    A `lean` net keeps only its inputs, outputs and losses readable. One that `defers` may run
    as if it were lean, and compute the other blobs when they are read. Without a `backend` it
    follows the process's mode. With `initialize=False` it has shapes but no memory yet. `shapes`
    gives tops of data layers their shapes by name, for when the data is not at hand. `types`
    adds to the registry of layers, for this net alone. Layers find `precision` in their `context`.

    Calls on one net take turns: each holds `lock`, as must a caller that makes one of several.
    """

    @collector_paused()
    def __init__(
        self,
        source: Any,
        phase: int | None = None,
        level: int | None = None,
        stages: Iterable[str] = (),
        *,
        state: pb.NetState | None = None,
        lean: bool = False,
        defers: bool = False,
        precision: str = FLOAT32,
        backend: Backend | None = None,
        allow_python: bool = True,
        initialize: bool = True,
        shapes: Mapping[str, Sequence[int]] | None = None,
        types: Mapping[str, type[Layer]] | None = None,
    ) -> None:
        types, self.lock = types or {}, Lock()
        precision = checked_precision(precision)
        self.definition = load_net(source, known_types={*registry, *types})
        param = self.definition.param
        self.name = param.name
        self.lean = lean
        self.state = _state(param.state, phase, level, stages) if state is None else state
        self._follows_mode = backend is None
        self._mode: object = settings.backend
        self.context = Context(
            backend or current_backend(),
            self.state.phase,
            next_seed(),
            settings.rank,
            settings.workers,
            allow_python,
            precision=checked_precision(precision, trains=self.state.phase == pb.TRAIN),
        )

        self.filtered = graph.filter_layers(graph.layer_specs(self.definition), self.state)
        if precision == INT8:
            building.require_ranges(self.filtered.kept, self.definition.path or "the net")
        specs = graph.apply_fork_settings(self.filtered.kept, self.definition)
        self.splits = graph.split_layers(specs, self.filtered.removed, building.has_implied_loss)
        self.wiring = graph.wire(self.splits.layers, building.automatic_tops)
        self.blob_names = self.wiring.blob_names
        self.inputs, self.outputs = self.wiring.inputs, self.wiring.outputs
        self.blobs = [Blob((0,), self.backend) for _ in self.blob_names]
        self._by_name = dict(zip(self.blob_names, self.blobs, strict=True))
        self._overwrites = dataflow.last_overwrites(self.wiring)
        indices = range(len(self.splits.layers))
        self.nodes = [self._build_node(index, shapes or {}, types) for index in indices]
        self.layers = [node.layer for node in self.nodes]
        self.parameters = collect_parameters(self.layers)
        self.learnable = [parameter for parameter in self.parameters if parameter.owner is None]
        facts = [building.backward_facts(node) for node in self.nodes]
        self.marks = graph.mark_backward(self.wiring, facts, param.force_backward)
        if precision != INT8:
            building.record_backward_needs(self.nodes, self.marks, param.force_backward)
        else:
            building.rule_out_backward(self.nodes)
            int8.check_ranges(self.nodes)
        edges = list(dataflow.edges_of(self.nodes, self.wiring))
        dataflow.route_gradients(self.nodes, edges)
        kept = self._always_readable() if lean else None
        dataflow.save_for_backward(edges, kept)

        self.scheduler = Scheduler(self.nodes, kept, self.backend.dtype)
        self.budget = Budget(self.nodes, self.blobs, self.definition.path or "the net")
        self.all_layers = range(len(self.nodes))
        self.runs_backward = any(node.needs_backward for node in self.nodes)
        self.debug_info = param.debug_info
        self._has_loss = any(node.losses for node in self.nodes)
        self._defers = defers and not (lean or self.runs_backward or self._has_loss)
        deferred = self.nodes if self._defers else ()
        self._deferral = Deferral(deferred, self._always_readable(), self.budget.subject)
        self._runner = Runner(self.scheduler, self.backend, self.budget, self._deferral)
        self._stale_diffs = StaleDiffs(edges)
        self._recomputing = [node for node in self.nodes if node.recomputer is not None]
        self._request = Request()
        self._entering = EnteringDiffs(self.nodes, self.wiring)
        #: The storages that weight files have filled.
        self.loaded: set[Storage] = set()
        #: For a lean net: the last forward pass, and the blobs' shapes after it if it went through.
        self._last_forward: tuple[Request | None, object] = None, None
        for blob in self.outputs:
            log.info(f"This network produces output {self.blob_names[blob]}")
        if initialize:
            self.initialize()

    @collector_paused()
    def initialize(self, *weight_sources: Any) -> None:
        """Check that the net fits in memory, and fill its parameters from files or fillers."""
        self.check_memory()
        if self.precision == BFLOAT16 and not self.backend.has_bfloat16:
            warn(no_bfloat16(self.backend.name))
        for blob in self.blobs:
            blob.data_storage.reserve(blob.count)
            blob.diff_storage.reserve(blob.count)
        self.budget.has_shrunk()
        if self.lean:
            self._runner.hide(Request(self.all_layers))
        filled = set()
        if weight_sources:
            filled = weights.load_weights(self.layers, weight_sources, quiet=False)
            self.loaded |= filled
        for node in self.nodes:
            layer = node.layer
            try:
                wanted = [blob.data_storage not in filled for blob in layer.blobs]
                if not (all(wanted) and weights.load_inline_blobs(layer)):
                    for index in np.flatnonzero(wanted):
                        layer.fill_parameter(int(index))
                filled.update(blob.data_storage for blob in layer.blobs)
                if not node.shapes_given:
                    layer.initialize(node.bottoms, node.tops)
            except Error as error:
                raise node.located(error) from error.__cause__
            except MemoryError as error:
                raise out_of_memory(error, layer.place, "its fillers") from error.__cause__
            for loss in node.losses:
                loss.fill_diff()
        self._release_temporaries()
        log.info("Network initialization done.")

    @property
    def backend(self) -> Backend:
        return self.context.backend

    @property
    def precision(self) -> str:
        return self.context.precision

    @property
    def hooks(self) -> Hooks:
        return self.scheduler.hooks

    @property
    def on_gradients(self) -> list[Hook]:
        return self.scheduler.on_gradients

    @property
    def blob_loss_weights(self) -> list[float]:
        by_blob = {loss.blob: loss.weight for node in self.nodes for loss in node.losses}
        return [by_blob.get(blob, 0.0) for blob in self.blobs]

    def set_loss_weights(self, by_index: Mapping[int, float]) -> None:
        """Change the weights of blobs that count in the loss: all of these, or none."""
        losses = {loss.blob: loss for node in self.nodes for loss in node.losses}
        for index, weight in by_index.items():
            if weight and self.blobs[index] not in losses:
                raise not_a_loss(index, self.nodes, self.wiring)
        with self.lock.held:
            for index, weight in by_index.items():
                if loss := losses.get(self.blobs[index]):
                    if loss.private:
                        self._runner.forget()
                    loss.set_weight(weight)

    def whole_request(self) -> Request:
        """A forward pass through the whole net, and a backward one if any layer needs it."""
        return Request(
            self.all_layers, self.all_layers if self.runs_backward else NO_LAYERS, cleared=True
        )

    def schedule(self, request: Request) -> Schedule:
        """After the passes that all backends share."""
        return self._runner.schedule(request)

    def check_memory(self) -> None:
        if not self.budget.surely_fits(self.backend):
            self.budget.check(self.schedule(self.whole_request()), self.backend)

    def forward(self, start: int = 0, end: int | None = None, timings: Timings = None) -> Any:
        """Run the layers from `start` to `end`, both included, and return their loss."""
        layers = self.all_layers
        if start or end is not None:
            last = len(self.nodes) - 1 if end is None else self._layer_index(end)
            layers = range(self._layer_index(start) if start else 0, last + 1)
        return self._run(layers, NO_LAYERS, "a forward pass", None, False, timings)

    def repeater(self) -> Callable[[], None] | None:
        """A quick way to repeat the last pass, for a caller that is the net's only user.

        It writes new inputs, and finds the results, in the buffers that are now current.
        """
        return self._runner.repeater()

    def backward(self, start: int | None = None, end: int = 0) -> None:
        """Run backward from layer `start` down to `end`, both included."""
        first = len(self.nodes) - 1 if start is None else self._layer_index(start)
        self._run(
            NO_LAYERS, range(self._layer_index(end) if end else 0, first + 1), "a backward pass"
        )

    def step(
        self, update: Updating | None = None, adds_loss: bool = False, timings: Timings = None
    ) -> Any:
        """Forward, backward and any update, as one schedule. Returns the loss."""
        return self._run(self.all_layers, self.all_layers, "a step", update, adds_loss, timings)

    def update(self, update: Updating) -> None:
        self._run(NO_LAYERS, NO_LAYERS, "an update", update)

    def reshape(self) -> None:
        """Pass the inputs' shapes through every layer, without computing."""
        with self.lock.held:
            for node in self.nodes:
                node.reshape()

    def clear_param_diffs(self) -> None:
        with self.lock.held:
            for parameter in self.learnable:
                parameter.blob.diff_storage.clear()

    def keep(self, blob_names: Iterable[str]) -> None:
        """Leave these blobs readable after the next passes, even if the net is lean."""
        by_name, kept = self._by_name, self.scheduler.kept
        with self.lock.held:
            for name in blob_names:
                if name not in by_name:
                    raise Error(f"the net has no blob {name!r}.{did_you_mean(name, by_name)}")
                self._deferral.keep(by_name[name].data_storage)
                if kept is not None and by_name[name] not in kept:
                    self._runner.forget()
                    kept.add(by_name[name])

    def load_weights(self, *sources: Any, quiet: bool = False, skip: bool = False) -> None:
        """Copy in weights from paths or buffers. `quiet`: it is fine if they fill few layers.
        `skip`: leave out the layers that they do not fit."""
        with self.lock.held:
            self.loaded |= weights.load_weights(self.layers, sources, quiet, skip)
            self._release_temporaries()

    def share_weights(self, other: "Network") -> None:
        with self.lock.held:
            weights.share_weights(self.layers, self.parameters, other.layers, other.parameters)
            self.context.warned = other.context.warned  # The same weights have the same faults.

    def save(self, path: Any, diffs: bool = False) -> None:
        with self.lock.held:
            weights.save_caffemodel(path, self.name, self.nodes, diffs)

    def save_hdf5(self, path: Any, diffs: bool = False) -> None:
        with self.lock.held:
            weights.save_hdf5(path, self.layers, self.parameters, diffs)

    def state_of_layers(self) -> list[list[Any]]:
        """The name, type and state of each layer that has one. Random streams count as state."""
        return layer_states.save(self.nodes, self.context)

    def restore_layers(self, states: Sequence[Sequence[Any]]) -> None:
        """Go on from `state_of_layers`. Layers that it does not mention stay as they are."""
        if any(loss.private for node in self.nodes for loss in node.losses):
            self._runner.forget()
        layer_states.restore(self.nodes, self.context, states)

    def first_non_finite(self) -> str | None:
        """Words for the first parameter or blob of the last pass that holds NaN or infinity."""
        return inspection.first_non_finite(self.nodes)

    @np.errstate(all="ignore")
    def _run(
        self,
        forward: range,
        backward: range,
        activity: str,
        update: Updating | None = None,
        adds_loss: bool = False,
        timings: Timings = None,
    ) -> Any:
        if backward and self.precision == INT8:
            raise Error("an int8 net runs only forward. For gradients, use float32 or bfloat16.")
        with self.lock.held:
            if settings.backend is not self._mode:
                self._follow_mode()
            hooked, request = bool(self.scheduler.hooks), self._request
            skipped = NOTHING
            if self._defers:
                is_watched = hooked or self.debug_info or timings is not None
                is_whole = forward == self.all_layers and not backward
                # `reference` defines the numbers, and on a GPU the inputs' copies would be slow.
                is_plain = is_whole and not is_watched and self.context.backend.name == "cpu"
                skipped = self._deferral.choose(is_plain)
            asked = forward, backward, update, hooked, self.debug_info, False, adds_loss, skipped
            if asked != request[: len(asked)]:
                request = self._request = Request(*asked)
            try:
                if backward:
                    request = self._for_backward(request)
                if forward:
                    self._last_forward = request, None
                    if self.runs_backward:
                        self._stale_diffs.after_forward(forward)
                    if self._has_loss and not adds_loss:
                        self.scheduler.loss.clear()
                self._runner.run(request, timings)
                if backward:
                    self._stale_diffs.after_backward(backward)
            except MemoryError as error:
                raise out_of_memory(error, self.budget.subject, activity) from error.__cause__
            except BaseException:
                self._stale_diffs.after_backward(backward, finished=False)
                raise
            if self.debug_info and backward == self.all_layers:
                blobs = [parameter.blob for parameter in self.learnable]
                inspection.log_norms([b.values for b in blobs], [b.gradient for b in blobs])
            if forward and self.lean and self.runs_backward:
                self._last_forward = request, [blob.dims for blob in self.blobs]
            if not (forward and self._has_loss):
                return 0.0
            return self.backend.read_scalar(self.scheduler.loss)

    def _for_backward(self, request: Request) -> Request:
        """Check that the pass can run, and add what it depends on."""
        if not self.runs_backward:
            warn(
                "backward does nothing in this net: no layer that learns feeds a loss. To get "
                "gradients all the same, put `force_backward: true` in its definition."
            )
        elif self.lean and not request.forward:
            self._check_lean_backward(request)
        unsaved: tuple[int, ...] = ()
        if not request.forward:
            for node in self.nodes[: request.backward[-1] + 1]:
                node.reshape_if_changed()
            self._stale_diffs.before_backward(request.backward)
            self._check_first_diffs(request.backward)
            unsaved = tuple(
                n.layer.index for n in self._recomputing if not n.saved_bottoms[0].current
            )
        cleared = not any(parameter.blob.diff_storage.current for parameter in self.learnable)
        return request._replace(announced=bool(self.on_gradients), cleared=cleared, unsaved=unsaved)

    def _check_first_diffs(self, layers: range) -> None:
        if self.scheduler.lost_diffs and layers != self.all_layers:
            self._entering.refuse_lost(layers, self.scheduler.lost_diffs)
        if not self.hooks:  # One of them may write a diff.
            self._entering.warn_if_zeros(layers, every_time=self.backend.name != "torch")

    def _check_lean_backward(self, request: Request) -> None:
        last, shapes = self._last_forward
        is_whole = last is not None and last.forward == request.backward == self.all_layers
        if is_whole and shapes == [blob.dims for blob in self.blobs]:
            return
        if any(map(self.scheduler.dropped, (request, last or request))):
            raise Error(
                "a lean net runs backward only through all its layers, straight after such a "
                "forward pass. Build it without lean=True for anything else."
            )

    def _build_node(
        self, index: int, shapes: Mapping[str, Sequence[int]], types: Mapping[str, type[Layer]]
    ) -> Node:
        """Make one layer and set it up. Those before it have shaped its bottoms."""
        spec = self.splits.layers[index]
        node = building.make_node(spec, index, self.wiring, self.blobs, self.context, types)
        node.origins = Origins(self.splits.layers, self.wiring, self.blobs)
        ids = self.wiring.bottoms[index][:1] + self.wiring.tops[index]
        dataflow.share_values(node, ids, self._overwrites)
        building.set_up(node, shapes)
        return node

    def _release_temporaries(self) -> None:
        """Those that the parameters were filled from."""
        allocation.release_freed(sum(parameter.blob.count for parameter in self.learnable))

    def _layer_index(self, index: int) -> int:
        if not 0 <= operator.index(index) < len(self.nodes):
            raise Error(f"there is no layer {index}: the net has {len(self.nodes)} layers")
        return int(index)

    def _always_readable(self) -> set[Blob]:
        kept = {self.blobs[blob] for blob in self.outputs}
        for node in self.nodes:
            if node.layer.keeps_blobs or not node.bottoms:
                kept.update(node.bottoms, node.tops)
            kept.update(loss.blob for loss in node.losses)
        return kept

    def _follow_mode(self) -> None:
        mode = settings.backend
        self._mode = ...  # Whatever the next mode is, a move that is cut short is made again.
        backend = current_backend() if self._follows_mode else self.backend
        if not (backend is self.backend is self._runner.backend):
            self.context.backend = backend
            for node in self.nodes:
                holders: list[Any] = [*node.blobs(), *node.layer.buffers]
                for holder in holders:
                    holder.backend = backend
            self._runner = Runner(self.scheduler, backend, self.budget, self._deferral)
        self._mode = mode


def _state(
    written: pb.NetState, phase: int | None, level: int | None, stages: Iterable[str]
) -> pb.NetState:
    state = pb.NetState()
    state.CopyFrom(written)
    if phase is not None:
        state.phase = phase  # type: ignore[assignment]
    if level is not None:
        state.level = level
    state.stage.extend(stages)
    return state

"""Network: layers wired together by blobs. `caffe.Net` is its public face."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

import recaffe.layers  # noqa: F401 (registers the built-in layers)
from recaffe import graph, log
from recaffe.backends import Backend, storage
from recaffe.backends.locks import new_lock, takes_turns
from recaffe.blob import Blob
from recaffe.errors import Error, did_you_mean
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import load_net
from recaffe.layer import Context, Layer, registry
from recaffe.net import building, inspection, weights
from recaffe.net.memory import collector_paused, out_of_memory
from recaffe.net.parameters import collect_parameters
from recaffe.net.runner import Hook, Hooks, Runner
from recaffe.plan import Node, Plan, Step, protect_overwritten_values, route_gradients
from recaffe.plan.buffers import intact_storages
from recaffe.settings import current_backend, next_seed, settings


class Network:
    """A net built from a path, a `NetParameter` or a `NetDefinition`.

    `phase`, `level` and `stages` change the definition's own state; `state` replaces it whole.
    A `lean` net keeps only its inputs, outputs and losses readable. Without a `backend` it
    follows the process's mode. With `initialize=False` it has shapes but no memory yet. `shapes`
    gives tops of data layers their shapes by name, for when the data is not at hand. `types`
    adds to the registry of layers, for this net alone.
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
        backend: Backend | None = None,
        allow_python: bool = True,
        initialize: bool = True,
        shapes: Mapping[str, Sequence[int]] | None = None,
        types: Mapping[str, type[Layer]] | None = None,
    ) -> None:
        #: Calls on one net take turns.
        self.lock = new_lock(self)
        types = types or {}
        self.definition = load_net(source, known_types={*registry, *types})
        param = self.definition.param
        self.name = param.name
        self.lean = lean
        self.state = _state(param.state, phase, level, stages) if state is None else state
        self._follows_mode = backend is None
        self.context = Context(
            backend or current_backend(),
            self.state.phase,
            next_seed(),
            settings.rank,
            settings.workers,
            allow_python,
        )

        self.filtered = graph.filter_layers(graph.layer_specs(self.definition), self.state)
        self.splits = graph.split_layers(
            self.filtered.kept, self.filtered.removed, building.has_implied_loss
        )
        self.wiring = graph.wire(self.splits.layers, building.automatic_tops)
        self.blob_names = self.wiring.blob_names
        self.inputs, self.outputs = self.wiring.inputs, self.wiring.outputs
        self.blobs = [Blob((0,), self.backend, self.context.clock) for _ in self.blob_names]
        indices = range(len(self.splits.layers))
        self.nodes = [self._build_node(index, shapes or {}, types) for index in indices]
        self.layers = [node.layer for node in self.nodes]
        self.parameters = collect_parameters(self.layers)
        self.learnable = [parameter for parameter in self.parameters if parameter.owner is None]
        facts = [building.backward_facts(node) for node in self.nodes]
        self.marks = graph.mark_backward(self.wiring, facts, param.force_backward)
        building.record_backward_needs(self.nodes, self.marks, param.force_backward)
        route_gradients(self.nodes)
        protect_overwritten_values(self.nodes)

        subject = self.definition.path or "the net"
        kept = self._always_readable() if lean else None
        self._runner = Runner(self.nodes, self.context.clock, kept, subject)
        self.debug_info = param.debug_info
        self._use_backend(self.backend)
        for blob in self.outputs:
            log.info(f"This network produces output {self.blob_names[blob]}")
        if initialize:
            self.initialize()

    @collector_paused()
    def initialize(self, *weight_sources: Any) -> None:
        """Check that the net fits in memory, and fill its parameters from files or fillers."""
        self._runner.prepare(self.plan())
        filled = set()
        if weight_sources:
            filled = weights.load_weights(self.layers, weight_sources, quiet=False)
        for node in self.nodes:
            layer = node.layer
            try:
                wanted = [blob.values.storage not in filled for blob in layer.blobs]
                if not (all(wanted) and weights.load_inline_blobs(layer)):
                    for index in np.flatnonzero(wanted):
                        layer.fill_parameter(int(index))
                filled.update(blob.values.storage for blob in layer.blobs)
                if not node.shapes_given:
                    layer.initialize(node.bottoms, node.tops)
            except Error as error:
                raise node.located(error) from error.__cause__
            except MemoryError as error:
                raise out_of_memory(error, layer.place, "its fillers") from error.__cause__
            for loss in node.losses:
                loss.fill_diff()
        log.info("Network initialization done.")

    @property
    def backend(self) -> Backend:
        return self.context.backend

    @property
    def hooks(self) -> Hooks:
        return self._runner.hooks

    @property
    def on_gradients(self) -> list[Hook]:
        return self._runner.on_gradients

    @property
    def debug_info(self) -> bool:
        return self._runner.debug_info

    @debug_info.setter
    def debug_info(self, value: bool) -> None:
        self._runner.debug_info = value

    @property
    def blob_loss_weights(self) -> list[float]:
        by_blob = {loss.blob: loss.weight for node in self.nodes for loss in node.losses}
        return [by_blob.get(blob, 0.0) for blob in self.blobs]

    def plan(self) -> Plan:
        """The plan of a pass through the whole net."""
        return self._runner.plan(0, len(self.nodes) - 1)

    @takes_turns
    def forward(self, start: int = 0, end: int | None = None) -> Any:
        """Run the layers from `start` to `end`, both included, and return their loss."""
        self._follow_mode()
        last = len(self.nodes) - 1 if end is None else self._layer_index(end)
        try:
            return self._runner.forward(self._layer_index(start) if start else 0, last)
        except MemoryError as error:
            raise out_of_memory(error, self._runner.subject, "a forward pass") from error.__cause__

    @takes_turns
    def time_forward(self, end: int | None = None) -> list[tuple[Step, float]]:
        """Run a forward pass, and return each of its steps with the seconds that it took."""
        self._follow_mode()
        return self._runner.time(len(self.nodes) - 1 if end is None else end, backward=False)

    @takes_turns
    def time_backward(self) -> list[tuple[Step, float]]:
        """The same for a whole backward pass. The steps are in forward order."""
        return self._runner.time(len(self.nodes) - 1, backward=True)

    @takes_turns
    def backward(self, start: int | None = None, end: int = 0) -> None:
        """Run backward from layer `start` down to `end`, both included."""
        self._follow_mode()
        first = len(self.nodes) - 1 if start is None else self._layer_index(start)
        try:
            self._runner.backward(first, self._layer_index(end) if end else 0)
        except MemoryError as error:
            raise out_of_memory(error, self._runner.subject, "a backward pass") from error.__cause__
        if self.debug_info and start is None and not end:
            blobs = [parameter.blob for parameter in self.learnable]
            inspection.log_norms([blob.values for blob in blobs], [blob.gradient for blob in blobs])

    @takes_turns
    def reshape(self) -> None:
        """Pass the inputs' shapes through every layer, without computing."""
        for node in self.nodes:
            try:
                node.reshape()
            except Error as error:
                raise node.located(error) from error.__cause__

    @takes_turns
    def clear_param_diffs(self) -> None:
        for parameter in self.learnable:
            parameter.blob.gradient.storage.clear()

    @takes_turns
    def keep(self, blob_names: Iterable[str]) -> None:
        """Leave these blobs readable after the next passes, even if the net is lean."""
        by_name = dict(zip(self.blob_names, self.blobs, strict=True))
        for name in blob_names:
            if name not in by_name:
                raise Error(f"the net has no blob {name!r}.{did_you_mean(name, by_name)}")
            if self._runner.kept is not None and by_name[name] not in self._runner.kept:
                self._runner.kept.add(by_name[name])
                self._runner.forget_plans()

    @takes_turns
    def load_weights(self, *sources: Any, quiet: bool = False) -> None:
        """Copy in weights from paths or buffers. `quiet`: it is fine if they fill few layers."""
        weights.load_weights(self.layers, sources, quiet)

    @takes_turns
    def share_weights(self, other: "Network") -> None:
        weights.share_weights(self.layers, self.parameters, other.layers, other.parameters)
        self.context.clock.ticks += 1

    @takes_turns
    def save(self, path: Any, diffs: bool = False) -> None:
        weights.save_caffemodel(path, self.name, self.nodes, diffs)

    @takes_turns
    def save_hdf5(self, path: Any, diffs: bool = False) -> None:
        weights.save_hdf5(path, self.layers, self.parameters, diffs)

    def state_of_layers(self) -> list[list[Any]]:
        """The name, type and state of each layer that has one. Random streams count as state."""
        states = ([layer.name, layer.type, layer.state()] for layer in self.layers)
        seed = ["", "", self.context.seed]
        return [seed, *(entry for entry in states if entry[2] is not None)]

    def restore_layers(self, states: Sequence[Sequence[Any]]) -> None:
        """Go on from `state_of_layers`. Layers that it does not mention stay as they are."""
        seed = states[0][2]
        if type(seed) is not int or not 0 <= seed < 2**64:
            raise Error("the saved random seed is damaged")
        self.context.seed = seed
        waiting: dict[tuple[str, str], list[Any]] = {}
        for name, layer_type, state in states[1:]:
            waiting.setdefault((name, layer_type), []).append(state)
        for node in self.nodes:
            if queue := waiting.get((node.layer.name, node.layer.type)):
                try:
                    node.layer.restore_state(queue.pop(0))
                except Error as error:
                    raise node.located(error) from error.__cause__

    def first_non_finite(self) -> str | None:
        """Words for the first parameter or blob of the last pass that holds NaN or infinity."""
        plan = self._runner.active or self.plan()
        return inspection.first_non_finite(plan.nodes, intact_storages(plan.steps))

    def _build_node(
        self, index: int, shapes: Mapping[str, Sequence[int]], types: Mapping[str, type[Layer]]
    ) -> Node:
        """Make one layer and set it up. Those before it have shaped its bottoms."""
        spec = self.splits.layers[index]
        node = building.make_node(spec, index, self.wiring, self.blobs, self.context, types)
        building.set_up(node, shapes)
        return node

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
        if self._follows_mode and (backend := current_backend()) is not self.context.backend:
            storage.take_from_user()
            self._use_backend(backend)
            self._runner.forget_plans()
            self.reshape()

    def _use_backend(self, backend: Backend) -> None:
        self.context.backend = backend
        for node in self.nodes:
            for blob in (*node.tops, *node.kept_bottoms, *node.layer.blobs):
                blob.values.backend = blob.gradient.backend = backend
            for buffer in node.layer.buffers:
                buffer.backend = backend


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

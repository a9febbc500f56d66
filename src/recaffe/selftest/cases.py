"""What is done with a net: the same passes on the same numbers, whatever the backend."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from recaffe.backends import Backend, get_backend
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import NetDefinition, load_net
from recaffe.net.pycaffe import Net
from recaffe.precision import FLOAT32, INT8, PRECISIONS, TRAINING_PRECISIONS
from recaffe.settings import set_random_seed, settings
from recaffe.solvers import get_solver

#: Copies of arrays, by words for them, in the order in which they were computed.
Results = dict[str, np.ndarray]


@dataclasses.dataclass
class Case:
    name: str
    definition: NetDefinition
    phase: int
    weights: str | None = None
    level: int = 0
    stages: Sequence[str] = ()
    #: The type of a solver that takes the passes' place.
    solver: str | None = None

    @property
    def precisions(self) -> Sequence[str]:
        if self.solver:
            return (FLOAT32,)
        return TRAINING_PRECISIONS if self.phase == pb.TRAIN else PRECISIONS

    def results(
        self, backend: Backend, precision: str, jitter: float = 0, seed: int = 0
    ) -> Results:
        """`jitter` is the relative noise that the parameters get, drawn from `seed`."""
        if precision == INT8:
            self._add_ranges()
        with _using(backend):
            solver: Any = None
            if self.solver:
                fields: Any = {"base_lr": 0.01, "momentum": 0.9, "weight_decay": 0.01}
                solver = get_solver(self.definition.param, type=self.solver, **fields)
            net = solver.net if solver else self._net(precision)
            _fill_parameters(net, self.weights is not None, jitter, seed)
            return dict(_steps(solver) if solver else self._passes(net))

    def _net(self, precision: str) -> Net:
        source: Any = self.definition
        return Net(source, self.phase, self.level, self.stages, self.weights, precision=precision)

    def _passes(self, net: Net) -> Iterator[tuple[str, np.ndarray]]:
        """The second pass shows what a backend wrongly keeps from the first."""
        draw = np.random.default_rng(1)
        for turn in (1, 2):
            _fill_inputs(net, draw)
            outputs = net.forward()
            # Reading the other blobs makes a TEST net give up its fusions, so that comes last.
            for name in net.blobs if turn == 2 else outputs:
                yield f"blob {name!r} in pass {turn}", net.blobs[name].data.copy()
            if self.phase == pb.TEST:
                continue
            for name in net.outputs:
                if not net.blob_loss_weights[name]:
                    net.blobs[name].diff[...] = draw.standard_normal(net.blobs[name].data.shape)
            net.clear_param_diffs()
            net.backward()
            for name, blob in reversed(list(_parameters(net))):
                yield f"the diff of {name} in pass {turn}", blob.diff.copy()
            for name in net.inputs[:1]:
                yield f"the diff of {name!r} in pass {turn}", net.blobs[name].diff.copy()

    def _add_ranges(self) -> None:
        """A net that was not quantized gets the ranges of one pass for its products."""
        if any(layer.int8_param.range for layer in self.definition.param.layer):
            return
        with _using(get_backend("reference")):
            net = self._net(FLOAT32)
            _fill_parameters(net, self.weights is not None)
            _fill_inputs(net, np.random.default_rng(1))
            net.forward()
            bottoms = net.bottom_names
            self.definition = load_net(self.definition)
            for layer in self.definition.param.layer:
                if layer.type in ("Convolution", "InnerProduct") and layer.name in bottoms:
                    x = net.blobs[bottoms[layer.name][0]].data
                    low, high = float(x.min(initial=0)), float(x.max(initial=0))
                    if math.isfinite(high - low):
                        layer.int8_param.range.add(bottom=0, min=low, max=high)


def _steps(solver: Any) -> Iterator[tuple[str, np.ndarray]]:
    draw = np.random.default_rng(1)
    before = [blob.data.copy() for _, blob in _parameters(solver.net)]
    for _ in range(3):
        _fill_inputs(solver.net, draw)
        solver.step(1)
    for (name, blob), old in zip(_parameters(solver.net), before, strict=True):
        yield f"the change of {name}", blob.data - old


@contextlib.contextmanager
def _using(backend: Backend) -> Iterator[None]:
    before = settings.shared_backend, settings.thread.gpu, settings.seeds
    try:
        settings.backend = backend
        set_random_seed(0)
        yield
    finally:
        settings.shared_backend, settings.thread.gpu, settings.seeds = before


def _parameters(net: Net) -> Iterator[tuple[str, Any]]:
    for name, blobs in net.params.items():
        yield from ((f"parameter {index} of {name!r}", blob) for index, blob in enumerate(blobs))


def _fill_parameters(net: Net, are_trained: bool, jitter: float = 0, seed: int = 0) -> None:
    """A deploy net has no fillers, and on its zeros every backend would agree."""
    draw, noise = np.random.default_rng(0), np.random.default_rng([1, seed])
    for name, blobs in net.params.items():
        for index, blob in enumerate(blobs):
            array = blob.data
            if not (are_trained or array.any()):
                if net.layer_dict[name].type == "BatchNorm" and index:
                    array[...] = 1
                else:
                    spread = math.sqrt(2 / max(array[:1].size, 1)) if array.ndim > 1 else 0.1
                    array[...] = spread * draw.standard_normal(array.shape, np.float32)
            if jitter:
                array *= 1 + jitter * noise.standard_normal(array.shape, np.float32)


def _fill_inputs(net: Net, draw: np.random.Generator) -> None:
    """Inputs that may be labels or indices get zeros and ones."""
    embeds = any(layer.type == "Embed" for layer in net.layers)
    for position, name in enumerate(net.inputs):
        array = net.blobs[name].data
        if name == "im_info" and array.shape[-1:] == (3,):
            array[...] = *net.blobs[net.inputs[0]].data.shape[-2:], 1
        elif position or (embeds and array.ndim < 4):
            array[...] = draw.integers(0, 2, array.shape)
        else:
            array[...] = draw.standard_normal(array.shape)

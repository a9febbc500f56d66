"""Feeding a model's network and running it for the outputs of some layers."""

import collections
import math
from collections.abc import Sequence

import numpy as np

from recaffe.blob import Blob
from recaffe.dnn.model import Model
from recaffe.dnn.numbering import Top
from recaffe.dnn.repeats import SMALL_RESULT, Repeat, repeat_of
from recaffe.errors import Error
from recaffe.locks import Lock
from recaffe.net import Network
from recaffe.net.runner import Timing
from recaffe.schedule.values import Shape
from recaffe.settings import settings

#: The last layer of each pass, and the blobs to copy after it for each position in the request.
_Stops = list[tuple[int, list[tuple[int, list[Blob]]]]]


class Passes:
    """Keeps the inputs from one pass to the next, and the times of the last."""

    def __init__(self, model: Model) -> None:
        self.model, self._lock = model, Lock()
        #: Inputs that are yet to be copied in, and those that a layer overwrites in every pass.
        self._waiting: dict[str, np.ndarray] = {}
        #: The input blobs that can be written at once, since no pass changes them.
        self._steady: dict[str, Blob] = {}
        self._input_blobs: dict[str, Blob] = {}
        #: The inputs that a layer reads. OpenCV does not mind if others are never set.
        self._needed = model.read_inputs()
        self._last_writers: dict[Blob, int] = {}
        self._stops: dict[tuple[str, ...], _Stops] = {}
        self._last_end: int | None = None
        #: The seconds of each layer in the last pass. Passes are timed once they are asked for.
        self._seconds: dict[str, float] | None = None
        self._repeat: Repeat | None = None
        #: What the last passes gave, and how many did so in a row at the same sizes.
        self._streak: tuple[Sequence[Top], int] = (), 0

    def set_input(self, name: str, array: np.ndarray) -> None:
        with self._lock.held:
            if (repeat := self._repeat) is not None:
                memory = repeat.inputs[name]
                if memory.shape == array.shape:
                    memory[...] = array
                    return
                self._repeat = None
            if name in self._steady:
                if self._waiting:
                    self._waiting.pop(name, None)
                if array.shape != self._steady[name].dims:
                    self._streak = (), 0
                _put(self._steady[name], array)
            else:
                self._waiting[name] = np.array(array, np.float32, order="C")

    def inputs(self) -> dict[str, np.ndarray]:
        """Copies of the inputs that have been set."""
        with self._lock.held:
            self._repeat, self._streak = None, ((), 0)
            return {name: _copy_of(blob) for name, blob in self._steady.items()} | self._waiting

    def shapes(self) -> dict[str, Shape]:
        """The shapes of the inputs that have been set, and the declared ones of the others."""
        with self._lock.held:
            shapes = self.model.declared | {name: blob.dims for name, blob in self._steady.items()}
            return shapes | {name: array.shape for name, array in self._waiting.items()}

    def copy_of_model(self) -> Model:
        """With the present weights, and no network."""
        with self._lock.held:
            self._repeat, self._streak = None, ((), 0)
            return self.model.unbuilt()

    def assign(self, name: str, arrays: Sequence[np.ndarray]) -> None:
        """Set a layer's weights."""
        with self._lock.held:
            self._repeat, self._streak = None, ((), 0)
            self.model.assign(name, arrays)

    def outputs(self, tops: Sequence[Top]) -> list[np.ndarray]:
        """Copies of these tops. Passes that are given the very same sequence are the quickest."""
        with self._lock.held:
            if (repeat := self._repeat) is not None:
                wanted, _, run, outputs, mode = repeat
                if wanted is tops and mode is settings.backend:
                    run()
                    return list(map(np.ndarray.copy, outputs))
            names, mode = tuple([name for name, _ in tops]), settings.backend
            last, count = self._streak
            results = self.run(names)
            self._streak = tops, count + 1 if tops is last else 1
            if tops is last and count == 1:
                self._repeat = self._find_repeat(tops, self._stops[names], mode)
            return [found[slot] for found, (_, slot) in zip(results, tops, strict=True)]

    def run(self, names: tuple[str, ...]) -> list[list[np.ndarray]]:
        """Copies of all the tops of each of these layers."""
        with self._lock.held:
            self._repeat, self._streak = None, ((), 0)
            if names not in self._stops:
                self._stops[names] = self._find_stops(self._network(), names)
            network = self.model.network
            assert network is not None
            results: list[list[np.ndarray]] = [[]] * len(names)
            for end, wanted in self._stops[names]:
                self._forward(network, end)
                for position, blobs in wanted:
                    results[position] = list(map(_copy_of, blobs))
            return results

    def seconds(self) -> dict[str, float]:
        """The time of the last pass by layer. Fused layers are booked to the first of them."""
        with self._lock.held:
            network = self.model.network
            if self._seconds is None:
                self._repeat, self._seconds = None, {}
                if network is not None and self._last_end is not None:
                    state = network.state_of_layers()
                    self._forward(network, self._last_end)
                    network.restore_layers(state)
            return self._seconds

    def _network(self) -> Network:
        network = self.model.network
        if network is None:
            for name in self._needed:
                if name not in self._waiting:
                    raise Error(
                        f"the input {name!r} has not been set. Call setInput(blob, {name!r})."
                    )
            network = self.model.build({name: array.shape for name, array in self._waiting.items()})
        if not self._last_writers:
            writers = {
                blob: index for index, node in enumerate(network.nodes) for blob in node.tops
            }
            blobs = {network.blob_names[index]: network.blobs[index] for index in network.inputs}
            self._input_blobs = blobs
            self._steady = {n: b for n, b in blobs.items() if not network.nodes[writers[b]].bottoms}
            self._last_writers = writers
        return network

    def _forward(self, network: Network, end: int) -> None:
        for name, array in list(self._waiting.items()) if self._waiting else ():
            _put(self._input_blobs[name], array)
            if name in self._steady:
                del self._waiting[name]
        if self._seconds is None:
            network.forward(0, end)
        else:
            timings: list[Timing] = []
            network.forward(0, end, timings)
            seconds: dict[str, float] = collections.defaultdict(float)
            for timing in timings:
                if timing.layers:
                    seconds[network.layers[timing.layers[0]].name] += timing.seconds
            self._seconds = seconds
        self._last_end = end

    def _find_repeat(self, tops: Sequence[Top], stops: _Stops, mode: object) -> Repeat | None:
        network = self.model.network
        if network is None or len(stops) > 1 or self._waiting or self._seconds is not None:
            return None
        blobs = [found[slot] for (_, found), (_, slot) in zip(stops[0][1], tops, strict=True)]
        return repeat_of(network, tops, mode, self._steady, blobs)

    def _find_stops(self, network: Network, names: Sequence[str]) -> _Stops:
        """One pass, and a shorter one for each top that a later layer overwrites in place."""
        indices = [self.model.indices[name] for name in names]
        if self.model.weights.missing:
            self.model.weights.require(network.layers[i] for i in _ancestors(network, indices))
        passes: dict[int, list[tuple[int, list[Blob]]]] = {}
        for position, index in enumerate(indices):
            # OpenCV's Silence passes its bottoms on, and scripts for colorization rely on that.
            ids = network.wiring.tops[index] or network.wiring.bottoms[index]
            network.keep(network.blob_names[blob] for blob in ids)
            blobs = [network.blobs[blob] for blob in ids]
            overwritten = any(self._last_writers[blob] > index for blob in blobs)
            passes.setdefault(index if overwritten else max(indices), []).append((position, blobs))
        return sorted(passes.items())


def _ancestors(network: Network, indices: Sequence[int]) -> list[int]:
    """These layers, and all that they depend on."""
    found = set(indices)
    for index in reversed(range(max(indices) + 1)):
        if index in found:
            found.update(port.layer for port in network.wiring.sources[index])
    return sorted(found)


def _put(blob: Blob, array: np.ndarray) -> None:
    if array.shape != blob.dims:
        blob.reshape(array.shape)
    count = array.size
    blob.data_storage.overwrite(count).array[:count].reshape(blob.dims)[...] = array


def _copy_of(blob: Blob) -> np.ndarray:
    backend, dims = blob.backend, blob.dims
    count = math.prod(dims)
    if len(dims) >= 4 and count <= SMALL_RESULT:
        array = backend.to_host(backend.read(blob.data_storage, dims))
    else:
        array = blob.data_storage.read(count).array[:count].reshape(dims)
    return array.astype(np.float32, "C")

"""The exponential moving average of a net's weights, which tests and snapshots then use."""

from collections.abc import Sequence

import numpy as np

from recaffe.backends.storage import Storage
from recaffe.blob import Blob
from recaffe.formats import caffe_pb2 as pb
from recaffe.net import Network, weights
from recaffe.net.updates import Averaging
from recaffe.schedule.values import Argument
from recaffe.tensor import Tensor


class Average:
    """It covers what training moves: the parameters that learn, and running statistics.

    As PyTorch's `AveragedModel`, it starts as a copy of the weights after its first step.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        #: How many updates it has taken in. With none, there is no average.
        self.steps = 0
        moved = {
            parameter.owner or parameter
            for parameter in network.parameters
            if parameter.lr_mult
            or parameter.blob_index in network.layers[parameter.layer_index].statistics
        }
        pairs = [
            (parameter.blob, Storage(network.backend.dtype, parameter=True))
            for parameter in network.learnable
            if parameter in moved
        ]
        self._averaging = Averaging(Argument("share", 1, np.float32), pairs)
        self._counts = [blob.count for blob, _ in pairs]

    def averaging(self, param: pb.SolverParameter) -> Averaging | None:
        """What to give the net along with the next update."""
        if not param.ema_decay:
            return None
        self._follow_shapes()
        decay = float(str(np.float32(param.ema_decay)))  # As written, or 1 - decay would be off.
        if param.ema_warmup:
            decay = min(decay, (1 + self.steps) / (10 + self.steps))
        self._averaging.share.array[:] = 1 - decay if self.steps else 1
        if not self.steps:
            self.reset()
        return self._averaging

    def reset(self) -> None:
        self.steps = 0
        for _, storage in self._averaging.pairs:
            storage.clear()

    def storages(self) -> dict[Storage, Storage]:
        """For each of the train net's parameters that has one, its average."""
        if not self.steps:
            return {}
        self._follow_shapes()
        return {blob.data_storage: storage for blob, storage in self._averaging.pairs}

    def tensors(self) -> list[Tensor]:
        pairs = self._averaging.pairs if self.storages() else ()
        return [Tensor(blob.backend, blob.dims, storage) for blob, storage in pairs]

    def share_with(self, test: Network) -> None:
        """Make a test net use the averages, and the train net's other parameters."""
        with test.lock.held:
            test.share_weights(self._network)
            storages = self.storages()
            for blob in (parameter.blob for parameter in test.parameters):
                blob.data_storage = storages.get(blob.data_storage, blob.data_storage)

    def save(self, path: str, diffs: bool = False, is_raw: bool = False) -> None:
        """Write the net with the averages for its weights, unless `is_raw`."""
        network = self._network
        with network.lock.held:
            instead = None if is_raw else self.storages()
            if path.endswith(".h5"):
                weights.save_hdf5(path, network.layers, network.parameters, diffs, instead)
            else:
                weights.save_caffemodel(path, network.name, network.nodes, diffs, instead)

    def load(self, steps: int, arrays: Sequence[tuple[Blob, np.ndarray]]) -> None:
        """A parameter that `arrays` leaves out starts from the train net's values."""
        given = {blob.data_storage: array for blob, array in arrays}
        self.reset()
        for blob, storage in self._averaging.pairs if steps else ():
            array = given.get(blob.data_storage)
            tensor = Tensor(blob.backend, blob.dims, storage)
            tensor.assign_host(blob.values.read_host() if array is None else array)
        self._counts = [blob.count for blob, _ in self._averaging.pairs]
        self.steps = steps

    def _follow_shapes(self) -> None:
        """A Python layer may resize its parameters. Their average then starts afresh."""
        counts = [blob.count for blob, _ in self._averaging.pairs]
        if counts != self._counts:
            for (blob, storage), old in zip(self._averaging.pairs, self._counts, strict=True):
                if blob.count != old:
                    storage.discard()
                    Tensor(blob.backend, blob.dims, storage).assign_host(blob.values.read_host())
            self._counts = counts

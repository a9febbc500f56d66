"""Net as scripts know it from pycaffe: a Network seen through names and NumPy arrays."""

import math
import os
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import zip_longest
from typing import Any, NoReturn, Protocol, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from recaffe.backends.storage import Storage
from recaffe.blob import Blob, BlobVec, IntVec
from recaffe.errors import Error, did_you_mean
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.paths import AnyPath, as_path, path_or_contents
from recaffe.net import Network
from recaffe.net.batches import Gatherer, padded_batches
from recaffe.net.by_name import BlobsByName, ParamsByName
from recaffe.net.loss_weights import WeightDict, WeightList
from recaffe.schedule.values import Shape


class HasProto(Protocol):
    """A NetSpec, or one of its tops."""

    def to_proto(self) -> pb.NetParameter: ...


FilePath = AnyPath
NetSource = FilePath | pb.NetParameter | HasProto
Arrays = dict[str, np.ndarray]
Hook = Callable[[int], object]


class Net:
    """A net built from a prototxt's path or text, a `NetParameter` or a `NetSpec`.

    `Net(file, phase, weights=...)` and the older `Net(file, weights, phase)` both work. With
    `lean=True` it fuses layers and reuses memory, so that only inputs, outputs and the blobs that
    `forward` is asked for can be read. `precision` is that of its products: "float32", "bfloat16"
    or, for a definition that `quantize` wrote, "int8". Blobs hold float32 in any case.
    """

    __module__ = "caffe"

    @overload
    def __init__(
        self,
        network_file: NetSource,
        phase: int,
        level: int = 0,
        stages: Iterable[str] | None = None,
        weights: FilePath | None = None,
        *,
        lean: bool = False,
        precision: str = "float32",
    ) -> None: ...
    @overload
    def __init__(
        self,
        network_file: NetSource,
        weights: FilePath,
        phase: int,
        /,
        *,
        lean: bool = False,
        precision: str = "float32",
    ) -> None: ...
    def __init__(
        self,
        network_file: Any,
        phase: Any,
        level: Any = None,
        stages: Any = None,
        weights: Any = None,
        *,
        lean: bool = False,
        precision: str = "float32",
    ) -> None:
        if isinstance(phase, str | bytes | os.PathLike):
            if level is None or weights is not None:
                raise TypeError(
                    "call Net(network_file, caffe.TEST, weights=weights_file), or "
                    "Net(network_file, weights_file, caffe.TEST)"
                )
            weights, phase, level = phase, level, None
        if phase not in (pb.TRAIN, pb.TEST):
            raise Error(f"the phase must be caffe.TRAIN or caffe.TEST, not {phase!r}")
        if hasattr(network_file, "to_proto"):
            network_file = network_file.to_proto()
        stages = [stages] if isinstance(stages, str) else list(stages or ())
        options: Any = {"lean": lean, "defers": phase == pb.TEST, "initialize": False}
        options["precision"] = precision
        self._network = Network(network_file, int(phase), level or 0, stages, **options)
        self._network.initialize(*([] if weights is None else [path_or_contents(weights)]))

    @classmethod
    def _wrap(cls, network: Network) -> Self:
        net = cls.__new__(cls)
        net._network = network
        return net

    @property
    def precision(self) -> str:
        return self._network.precision

    @cached_property
    def blobs(self) -> OrderedDict[str, Blob]:
        """Every blob by name, in the order of their making."""
        return BlobsByName(zip(self._blob_names, self._blobs, strict=True))

    @cached_property
    def params(self) -> OrderedDict[str, BlobVec]:
        """The parameters of each layer that has any, by the layer's name."""
        layers = self._network.layers
        return ParamsByName((layer.name, layer.blobs) for layer in layers if layer.blobs)

    @cached_property
    def layers(self) -> list[Any]:
        """Every layer in the order they run, inserted splits included."""
        return [layer.public for layer in self._network.layers]

    @cached_property
    def layer_dict(self) -> OrderedDict[str, Any]:
        return OrderedDict(zip(self._layer_names, self.layers, strict=True))

    @cached_property
    def inputs(self) -> list[str]:
        """The names of the tops of Input layers."""
        return self._names_of(self._inputs)

    @cached_property
    def outputs(self) -> list[str]:
        """The names of the blobs that no layer reads, sorted."""
        return self._names_of(self._outputs)

    @cached_property
    def top_names(self) -> OrderedDict[str, list[str]]:
        return self._names_by_layer(self._network.wiring.tops)

    @cached_property
    def bottom_names(self) -> OrderedDict[str, list[str]]:
        return self._names_by_layer(self._network.wiring.bottoms)

    @property
    def blob_loss_weights(self) -> OrderedDict[str, float]:
        """Assigning to an entry changes the weight of a blob that counts in the loss."""
        return WeightDict(self._blob_names, self._blob_loss_weights, self._network.set_loss_weights)

    def forward(
        self,
        blobs: Iterable[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **kwargs: ArrayLike,
    ) -> Arrays:
        """Run the layers from `start` to `end` inclusive. Keywords, if any, give all the inputs.

        Returns the data of the outputs (or of `end`'s tops) and of `blobs`. These are live views:
        the next pass overwrites them.
        """
        first = 0 if start is None else self._layer_index(start)
        last = None if end is None else self._layer_index(end)
        wanted = self.outputs if last is None else self._names_of(self._top_ids(last))
        if blobs is not None:
            wanted = wanted + self._known_blobs(blobs)
            self._network.keep(wanted)
        by_name = self.blobs
        with self._network.lock.held:
            if kwargs:
                _require_names(kwargs, self.inputs, "Input blob arguments do not match net inputs")
                for name, array in kwargs.items():
                    blob = by_name[name]
                    _copy_in(array, blob.data_storage, blob.dims, name, "Input")
            self._network.forward(first, last)
            return {name: by_name[name].data for name in wanted}

    def backward(
        self,
        diffs: Iterable[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **kwargs: ArrayLike,
    ) -> Arrays:
        """Run backward from `start` down to `end`. Keywords, if any, give all the outputs' diffs.

        Returns live views of the diffs of the inputs (or of `end`'s bottoms) and of `diffs`.
        Parameters' diffs are added to.
        """
        first = None if start is None else self._layer_index(start)
        last = 0 if end is None else self._layer_index(end)
        wanted = self.inputs if end is None else self._names_of(self._bottom_ids(last))
        wanted = wanted + self._known_blobs(diffs)
        with self._network.lock.held:
            if kwargs:
                _require_names(kwargs, self.outputs, "Top diff arguments do not match net outputs")
                for name, array in kwargs.items():
                    blob = self.blobs[name]
                    _copy_in(array, blob.diff_storage, blob.dims, name, "Diff")
            self._network.backward(first, last)
            return {name: self.blobs[name].diff for name in wanted}

    def forward_all(self, blobs: Iterable[str] | None = None, **kwargs: ArrayLike) -> Arrays:
        """`forward` for any number of items, a batch at a time. The results are copies."""
        extra = self._known_blobs(blobs)
        data = Gatherer(self.outputs + extra, self._batch_size(kwargs))
        for batch in self._batch(kwargs):
            data.add(self.forward(blobs=extra, **batch))
        return data.joined(_item_count(kwargs))

    def forward_backward_all(
        self,
        blobs: Iterable[str] | None = None,
        diffs: Iterable[str] | None = None,
        **kwargs: ArrayLike,
    ) -> tuple[Arrays, Arrays]:
        """Both passes for any number of items. Keywords give inputs' data and outputs' diffs."""
        extra_blobs, extra_diffs = self._known_blobs(blobs), self._known_blobs(diffs)
        size, count = self._batch_size(kwargs), _item_count(kwargs)
        data = Gatherer(self.outputs + extra_blobs, size)
        gradients = Gatherer(self.inputs + extra_diffs, size)
        inputs = {name: kwargs.pop(name) for name in self.inputs if name in kwargs}
        empty: dict[str, Any] = {}
        for up, down in zip_longest(self._batch(inputs), self._batch(kwargs), fillvalue=empty):
            data.add(self.forward(blobs=extra_blobs, **up))
            gradients.add(self.backward(diffs=extra_diffs, **down))
        return data.joined(count), gradients.joined(count)

    def reshape(self) -> None:
        """Carry new input shapes through the net without running it. `forward` also does this."""
        self._network.reshape()

    def clear_param_diffs(self) -> None:
        self._network.clear_param_diffs()

    def copy_from(self, path: FilePath, *, skip_mismatch: bool = False) -> None:
        """Load the layers of a caffemodel or HDF5 file whose names are in this net.

        A layer whose blobs have other shapes is an error, or with `skip_mismatch` is left as it is.
        """
        self._network.load_weights(path_or_contents(path), skip=skip_mismatch)

    def load_hdf5(self, path: FilePath) -> None:
        self._network.load_weights(path_or_contents(path))

    def share_with(self, other: "Net") -> None:
        """Use `other`'s parameters from now on, in the layers that have the same names."""
        if not isinstance(other, Net):
            raise TypeError(f"share_with takes a Net, not {other!r}. For a file, use copy_from.")
        self._network.share_weights(other._network)

    def save(self, path: FilePath) -> None:
        """Write the layers and their parameters as a caffemodel."""
        self._network.save(as_path(path))

    def save_hdf5(self, path: FilePath) -> None:
        self._network.save_hdf5(as_path(path))

    def set_input_arrays(self, data: np.ndarray, labels: np.ndarray) -> None:
        """Have the first layer, a MemoryData layer, serve batches from these float32 arrays."""
        if np.ndim(labels) == 1:
            labels = np.ascontiguousarray(labels).reshape(-1, 1, 1, 1)
        self._set_input_arrays(data, labels)

    def before_forward(self, hook: Hook) -> None:
        """Call `hook` with each layer's index before it runs forward."""
        self._network.hooks.before_forward.append(hook)

    def after_forward(self, hook: Hook) -> None:
        self._network.hooks.after_forward.append(hook)

    def before_backward(self, hook: Hook) -> None:
        self._network.hooks.before_backward.append(hook)

    def after_backward(self, hook: Hook) -> None:
        # Old scripts pass their NCCL object. Solvers send gradients early without such a hook.
        if not hasattr(hook, "_exchange"):
            self._network.hooks.after_backward.append(hook)

    # pycaffe's members with an underscore, which scripts use all the same.

    @property
    def _layer_names(self) -> list[str]:
        return [layer.name for layer in self._network.layers]

    @property
    def _blob_names(self) -> list[str]:
        return list(self._network.blob_names)

    @property
    def _blobs(self) -> BlobVec:
        return BlobVec(self._network.blobs)

    @property
    def _inputs(self) -> IntVec:
        return IntVec(self._network.inputs)

    @property
    def _outputs(self) -> IntVec:
        return IntVec(self._network.outputs)

    @property
    def _blob_loss_weights(self) -> list[float]:
        return WeightList(self._network.blob_loss_weights, self._network.set_loss_weights)

    def _bottom_ids(self, index: int) -> IntVec:
        return IntVec(self._network.wiring.bottoms[self._checked_index(index)])

    def _top_ids(self, index: int) -> IntVec:
        return IntVec(self._network.wiring.tops[self._checked_index(index)])

    def _forward(self, start: int, end: int) -> float:
        return float(self._network.forward(start, end))

    def _backward(self, start: int, end: int) -> None:
        self._network.backward(start, end)

    def _set_input_arrays(self, data: np.ndarray, labels: np.ndarray) -> None:
        first: Any = next(iter(self._network.layers), None)
        if not hasattr(first, "set_arrays"):
            raise Error("set_input_arrays needs a net whose first layer is a MemoryData layer")
        first.set_arrays(data, labels)

    def _batch(self, blobs: Mapping[str, ArrayLike]) -> Iterator[dict[str, Any]]:
        return padded_batches(blobs, self._batch_size(blobs)) if blobs else iter(())

    # Helpers.

    def _batch_size(self, arrays: Mapping[str, ArrayLike]) -> int:
        if not arrays:
            raise TypeError(f"pass the items as keywords named after the inputs, {self.inputs}")
        name = next(iter(arrays))
        blob = self.blobs[name] if name in self.blobs else self._network.blobs[0]
        if not blob.dims or blob.dims[0] == 0:
            raise Error(f"{name!r} has the shape {blob.dims}, so there is no batch size")
        return blob.dims[0]

    def _layer_index(self, name: str) -> int:
        names = self._layer_names
        if name not in names:
            raise ValueError(f"the net has no layer {name!r}.{did_you_mean(str(name), names)}")
        return names.index(name)

    def _checked_index(self, index: int) -> int:
        if not 0 <= index < len(self._network.nodes):
            raise Error(f"there is no layer {index}: the net has {len(self._network.nodes)}")
        return index

    def _known_blobs(self, names: Iterable[str] | None) -> list[str]:
        names = [] if names is None else [names] if isinstance(names, str) else list(names)
        for name in names:
            if name not in self.blobs:
                error = KeyError(name)
                error.add_note(f"The net has no such blob.{did_you_mean(str(name), self.blobs)}")
                raise error
        return names

    def _names_of(self, blob_ids: Iterable[int]) -> list[str]:
        return [self._network.blob_names[blob_id] for blob_id in blob_ids]

    def _names_by_layer(self, blob_ids: Iterable[Iterable[int]]) -> OrderedDict[str, list[str]]:
        return OrderedDict(zip(self._layer_names, map(self._names_of, blob_ids), strict=True))

    def __reduce__(self) -> NoReturn:
        raise Error(
            "a Net cannot be pickled or copied. Build another from the same files, in the process "
            "that needs it."
        )

    def __repr__(self) -> str:
        if "_network" not in vars(self):
            return super().__repr__()
        network = self._network
        count = sum(parameter.blob.count for parameter in network.learnable)
        inputs = ", ".join(f"{name} {self.blobs[name].dims}" for name in self.inputs)
        mode = pb.Phase.Name(network.state.phase)
        if self.precision != "float32":
            mode += f", {self.precision}"
        return (
            f"<{type(self).__name__} {network.name!r}, {mode}: "
            f"{len(network.nodes)} layers, {count:,} parameters, inputs [{inputs}], "
            f"outputs [{', '.join(self.outputs)}]>"
        )


def _require_names(given: Mapping[str, object], names: list[str], complaint: str) -> None:
    if list(given) != names and given.keys() != set(names):
        raise Error(f"{complaint}. The net has {names}, but the keywords were {list(given)}.")


def _copy_in(values: ArrayLike, storage: Storage, shape: Shape, name: str, kind: str) -> None:
    array = np.asarray(values)
    if array.shape == shape and array.dtype.kind in "fiub" and not storage.hidden:
        # Unlike `lend`, this does not fetch the old contents.
        storage.overwrite(array.size).array[: array.size].reshape(shape)[...] = array
        return
    shapes = f"{name!r} has the shape {shape}, but the array has {array.shape}."
    if kind == "Input":
        shapes += f" To change it, first call net.blobs[{name!r}].reshape(*array.shape)."
    if array.shape[:1] != shape[:1]:
        raise Error(f"{kind} is not batch sized: {shapes}")
    try:
        storage.lend(math.prod(shape)).reshape(shape)[...] = array
    except ValueError as error:
        raise ValueError(f"{error}: {shapes}") from None


def _item_count(arrays: Mapping[str, Any]) -> int:
    counts = {name: len(array) for name, array in arrays.items()}
    if len(set(counts.values())) > 1:
        raise Error(f"the arrays must hold the same number of items, but they hold {counts}")
    return next(iter(counts.values()))

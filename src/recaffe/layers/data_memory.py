"""The data layers that need no file: DummyData and MemoryData."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from recaffe.errors import Error, warn
from recaffe.fillers import check_filler, fill
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.data_files import saved_numbers

_LEGACY_AXES = ("num", "channels", "height", "width")
_Entry = TypeVar("_Entry")


@register("DummyData")
class DummyData(Layer):
    """Fills each top with a filler: constant ones once, random ones on every forward pass."""

    bottom_count = Count(0, 0)
    top_count = Count(1, None)
    fields = ("dummy_data_param",)
    backward_reads = Reads.NOTHING
    keeps_blobs = True

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.dummy_data_param
        shapes: list[tuple[int, ...]]
        if any(getattr(param, axis) for axis in _LEGACY_AXES):
            if param.shape:
                raise Error("give either shape, or num, channels, height and width, but not both")
            sizes = [_per_top(getattr(param, axis), axis, top) for axis in _LEGACY_AXES]
            shapes = list(zip(*sizes, strict=True))
        else:
            shapes = [tuple(shape.dim) for shape in _per_top(param.shape, "shape", top)]
        self._top_fillers = _per_top(
            param.data_filler or [pb.FillerParameter()], "data_filler", top
        )
        for blob, shape, filler in zip(top, shapes, self._top_fillers, strict=True):
            blob.reshape(shape)
            check_filler(filler, blob.dims)
        self._random_tops = [
            index for index, filler in enumerate(self._top_fillers) if filler.type != "constant"
        ]

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        """The tops keep whatever shape a script gives them."""

    def initialize(self, bottom: Blobs, top: Blobs) -> None:
        for blob, filler in zip(top, self._top_fillers, strict=True):
            if filler.type == "constant":
                blob.values.write_host().fill(filler.value)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        for index in self._random_tops:
            top[index].values.assign_host(fill(self._top_fillers[index], top[index].dims, self.rng))


def _per_top(entries: Sequence[_Entry], field: str, top: Blobs) -> list[_Entry]:
    if len(entries) not in (1, len(top)):
        raise Error(
            f"dummy_data_param has {len(entries)} of {field}. Give one, or one for each top "
            f"({len(top)})."
        )
    return list(entries) * (len(top) // len(entries))


@register("MemoryData")
class MemoryData(Layer):
    """Goes round the arrays given to `net.set_input_arrays`, a batch at a time, untransformed.

    As in Caffe, the label is (N,) until the first forward pass, and (N, 1, 1, 1) from then on.
    """

    bottom_count = Count(0, 0)
    top_count = Count(2, 2)
    fields = ("memory_data_param",)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.memory_data_param
        self._shape = (param.batch_size, param.channels, param.height, param.width)
        if 0 in self._shape:
            raise Error("set batch_size, channels, height and width in memory_data_param")
        top[0].reshape(self._shape)
        top[1].reshape(self._shape[:1])
        self._arrays: tuple[np.ndarray, np.ndarray] | None = None
        self._position = 0
        self._resumed_position: int | None = None

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        """`forward` shapes the tops."""

    def set_arrays(self, data: Any, labels: Any) -> None:
        """Start on these arrays. They are not copied, so later writes to them show."""
        data, labels = np.asarray(data), np.asarray(labels)
        batch_size, item = self._shape[0], self._shape[1:]
        if data.dtype.kind not in "biuf" or labels.dtype.kind not in "biuf":
            raise self.place.error(f"it needs numbers, not {data.dtype} and {labels.dtype}")
        if data.shape[1:] != item:
            raise self.place.error(
                f"the data has shape {data.shape}, but each of its items must have shape {item}"
            )
        if labels.shape[:1] != (len(data),) or labels.size != len(data):
            raise self.place.error(
                f"the labels have shape {labels.shape}, but must be one number for each of the "
                f"{len(data)} items"
            )
        if not len(data) or len(data) % batch_size:
            raise self.place.error(
                f"the number of items, {len(data)}, must be a multiple of batch_size, {batch_size}"
            )
        if self.param.HasField("transform_param"):
            warn(f"{self.place}: transform_param has no effect on arrays, as in Caffe.")
        self._arrays = data, labels
        self._position, self._resumed_position = self._resumed_position or 0, None

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if self._arrays is None:
            raise Error("it has no data yet. Call net.set_input_arrays(data, labels) first.")
        batch_size = self._shape[0]
        start = self._position // batch_size * batch_size % len(self._arrays[0])
        shapes = self._shape, (batch_size, 1, 1, 1)
        for blob, shape, array in zip(top, shapes, self._arrays, strict=True):
            blob.reshape(shape)
            blob.values.assign_host(array[start : start + batch_size])
        self._position = start + batch_size

    def state(self) -> Any:
        return {"position": self._position}

    def restore_state(self, state: Any) -> None:
        (self._position,) = saved_numbers(state, "position")
        # A script may give its arrays before it restores the solver, or after.
        self._resumed_position = self._position if self._arrays is None else None

"""Storages as arrays on a device.

Most of ATen's operators allocate their result. So a storage has no fixed buffer here: it takes
over each result as it is, in whatever memory order. Several may hold the same array, which is why
only accumulators, and values that end with an op, are ever written in place.
"""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import array_api_compat.torch
import numpy as np
import torch

from recaffe.backends.storage import Buffer, Storage
from recaffe.backends.torch.devices import Device, Message
from recaffe.errors import Error
from recaffe.schedule.values import Array, Shape


class OnDevice(NamedTuple):
    """The `Layout` of every storage: its first `size` numbers, under any shape."""

    device: Device
    size: int
    is_float: bool

    def buffer(self, dtype: Any, old: Buffer | None) -> Buffer:
        return Buffer(self, None)

    def pack(self, host: Buffer | None, buffer: Buffer) -> None:
        with self.device.working():
            if host is None:
                dtype = torch.float32 if self.is_float else torch.int64
                buffer.array = torch.zeros(self.size, dtype=dtype, device=self.device.place)
            else:
                array = self.device.upload(host.array[: self.size])
                buffer.array = array if self.is_float else array.long()

    def unpack(self, buffer: Buffer, host: Buffer) -> None:
        if self.size:
            with self.device.working():
                host.array[: self.size] = self.device.download(buffer.array.reshape(-1))


class DeviceArrays:
    """The part of the protocol that hands out arrays, and what the operations build on."""

    xp: Any = array_api_compat.torch
    dtype: Any = np.float32

    def __init__(self, hardware: Device) -> None:
        self.hardware = hardware
        self.device: Any = hardware.place

    @contextlib.contextmanager
    def explaining_lack_of_memory(self) -> Iterator[None]:
        try:
            yield
        except Error:
            raise
        except RuntimeError as error:  # only CUDA has a class for it
            if "out of memory" not in str(error) and "allocate memory" not in str(error):
                raise
            raise Error(
                f"out of memory on {self.device}. Lower batch_size (iter_size makes up for "
                f"it), or use lean=True. PyTorch says: {error}"
            ) from None

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        with self.hardware.working(), self.explaining_lack_of_memory():
            yield

    def memory(self) -> tuple[float, str]:
        return self.hardware.memory()

    def read_scalar(self, storage: Storage) -> Any:
        array = self.read(storage, ())
        return float(self.to_host(array)) if self.hardware.is_exclusive else array

    def read(self, storage: Storage, shape: Shape) -> Array:
        count = math.prod(shape)
        with self.working():
            return self._shaped(storage, storage.read(count, self._layout(storage, count)), shape)

    def take_over(self, storage: Storage, shape: Shape) -> Array:
        count = math.prod(shape)
        with self.working():
            return self._shaped(storage, storage.modify(count, self._layout(storage, count)), shape)

    def release(self, storage: Storage) -> None:
        if not storage.exposed:
            storage.discard()

    def store(self, storage: Storage, array: Array) -> None:
        storage.reserve(array.numel())
        storage.adopt(Buffer(self._layout(storage, array.numel()), array), owned=True)

    def write(self, storage: Storage, shape: Shape) -> Array:
        with self.working():
            array = torch.empty(shape, dtype=torch.float32, device=self.device)
        self.store(storage, array)
        return array

    def assign(self, storage: Storage, shape: Shape, array: Array) -> None:
        with self.working():
            self.store(storage, array.expand(shape).to(torch.float32, copy=True))

    def add_rows(self, storage: Storage, shape: Shape, indices: Array, rows: Array) -> None:
        with self.working():
            self.store(storage, self.take_over(storage, shape).index_add_(0, indices, rows))

    def from_host(self, array: np.ndarray) -> Array:
        host = np.asarray(array, np.float32 if array.dtype.kind == "f" else None)
        with self.working():
            return self.hardware.upload(host)

    def to_host(self, array: Array) -> np.ndarray:
        with self.working():
            return self.hardware.download(array)

    def synchronize(self) -> None:
        with self.working():
            self.hardware.synchronize()

    def require(self, condition: Array, message: Message) -> None:
        with self.working():
            self.hardware.require(condition, message)

    def zeros(self, shape: Shape) -> Array:
        return torch.zeros(shape, dtype=torch.float32, device=self.device)

    def image(self, array: Array) -> Array:
        """The array in the device's best memory order."""
        return with_strides(array, self.image_strides(tuple(array.shape)))

    def empty_image(self, shape: Shape) -> Array:
        """Backward operators take a shape and an order from it, and do not read it."""
        strides = self.image_strides(shape)
        return torch.empty_strided(shape, strides, dtype=torch.float32, device=self.device)

    def image_strides(self, shape: Shape) -> Shape:
        return _dense_strides(shape, self.hardware.channels_last and len(shape) == 4)

    def _layout(self, storage: Storage, count: int) -> OnDevice:
        return OnDevice(self.hardware, count, storage.dtype != np.int32)

    def _shaped(self, storage: Storage, buffer: Buffer, shape: Shape) -> Array:
        array = buffer.array
        if array.shape != shape:
            array = array.reshape(shape)
            # Filters are turned to the best order once, rather than in every pass.
            buffer.array = array = self.image(array) if storage.parameter else array
        return array


def representable(number: float) -> float:
    """ATen refuses a finite factor that float32 cannot hold, where NumPy overflows."""
    return math.copysign(math.inf, number) if abs(number) > 3.4e38 else number


def with_strides(array: Array, strides: Shape) -> Array:
    """ATen guesses an order from the strides, even of axes of size 1, so these are set too."""
    present = array.stride()
    if present == strides:
        return array
    if all(a == b or size == 1 for a, b, size in zip(present, strides, array.shape, strict=True)):
        return array.as_strided(array.shape, strides)
    return array.new_empty_strided(array.shape, strides).copy_(array)


@functools.lru_cache(maxsize=4096)
def _dense_strides(shape: Shape, channels_last: bool) -> Shape:
    order = [0, 2, 3, 1] if channels_last else list(range(len(shape)))
    return tuple(
        math.prod(max(shape[inner], 1) for inner in order[order.index(axis) + 1 :])
        for axis in range(len(shape))
    )

"""Tensors as arrays on a device.

Most of ATen's operators allocate their result. So a storage has no fixed buffer here: it has a
slot, and takes over each result as it is, in whatever memory order.
"""

import functools
import math
from dataclasses import dataclass
from typing import Any

import array_api_compat.torch
import numpy as np
import torch

from recaffe.backends.storage import Memory
from recaffe.backends.tensor import Array, Shape, Tensor
from recaffe.backends.torch.devices import Device, Message


class Slot:
    """`array` holds a storage's first numbers, densely. The rest, or with None all, are zeros."""

    __slots__ = ("array",)

    def __init__(self) -> None:
        self.array: Array = None


@dataclass(frozen=True)
class OnDevice:
    """The `Layout` of every storage. Those that take turns in one memory share a slot."""

    device: Device

    def bind(self, memory: Memory) -> Slot:
        if not isinstance(memory.native, Slot):
            memory.native = Slot()
        return memory.native

    def pack(self, host: np.ndarray, native: Slot) -> None:
        native.array = self.device.upload(host)

    def unpack(self, native: Slot, host: np.ndarray) -> None:
        count = 0 if native.array is None else min(native.array.numel(), host.size)
        if count:
            host[:count] = self.device.download(native.array.reshape(-1)[:count])
        host[count:] = 0

    def clear(self, native: Slot) -> None:
        native.array = None


class DeviceArrays:
    """The part of the protocol that hands out arrays, and what the other parts build on."""

    xp: Any = array_api_compat.torch
    dtype: Any = np.float32

    def __init__(self, hardware: Device) -> None:
        self.hardware = hardware
        self.device: Any = hardware.place
        self.layout = OnDevice(hardware)

    def read(self, tensor: Tensor) -> Array:
        slot = tensor.storage.read_native(self.layout)
        array = slot.array
        if array is None:
            array = slot.array = self.zeros(tensor.shape)
        elif array.shape != tensor.shape or array.dtype != torch.float32:
            flat = array.reshape(-1).float()
            if len(flat) > tensor.count:
                slot.array = flat
                return flat[: tensor.count].view(tensor.shape)
            if len(flat) < tensor.count:
                flat = torch.cat([flat, self.zeros((tensor.count - len(flat),))])
            array = slot.array = flat.view(tensor.shape)
        return array

    def write(self, tensor: Tensor) -> Array:
        return self.store(
            tensor, torch.empty(tensor.shape, dtype=torch.float32, device=self.device)
        )

    def assign(self, tensor: Tensor, array: Array) -> None:
        if array.shape != tensor.shape:
            array = array.expand(tensor.shape)
        self.store(tensor, array.to(torch.float32, copy=True))

    def from_host(self, array: np.ndarray) -> Array:
        return self.hardware.upload(
            np.asarray(array, np.float32 if array.dtype.kind == "f" else None)
        )

    def to_host(self, array: Array) -> np.ndarray:
        return self.hardware.download(array)

    def synchronize(self) -> None:
        self.hardware.synchronize()

    def require(self, condition: Array, message: Message) -> None:
        self.hardware.require(condition, message)

    def zeros(self, shape: Shape) -> Array:
        return torch.zeros(shape, dtype=torch.float32, device=self.device)

    def store(self, tensor: Tensor, array: Array) -> Array:
        """Make a dense array that no other storage holds the tensor's contents."""
        tensor.storage.write_native(self.layout).array = array
        return array

    def add_to(self, tensor: Tensor | None, array: Array) -> None:
        """As `store`, for the gradient of a parameter, which may not be wanted."""
        if tensor is not None:
            array = array.reshape(tensor.shape)
            self.store(tensor, array if tensor.storage.is_zero else self.read(tensor).add_(array))

    def read_image(self, tensor: Tensor) -> Array:
        """The contents in the device's best memory order, which the storage then keeps."""
        array = self.read(tensor)
        ordered = with_strides(array, self.image_strides(tensor.shape))
        if ordered is not array and tensor.storage.native.array is array:
            tensor.storage.native.array = ordered
        return ordered

    def image_strides(self, shape: Shape) -> Shape:
        return _dense_strides(shape, self.hardware.channels_last and len(shape) == 4)

    def read_vector(self, tensor: Tensor | None) -> Array:
        return None if tensor is None else self.read(tensor.viewed((tensor.count,)))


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

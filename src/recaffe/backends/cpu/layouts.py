"""The arrangements in which this backend keeps its own copies."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recaffe.backends import allocation
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.programs import flat
from recaffe.backends.cpu.programs.common import round_up
from recaffe.backends.storage import Memory
from recaffe.backends.tensor import Shape


class Native(NamedTuple):
    """A copy in one of these layouts."""

    address: int
    #: Its memory. For an image, the axes are Caffe's and the strides say where things are.
    array: np.ndarray


def _floats(memory: Memory, count: int) -> np.ndarray:
    if not isinstance(memory.native, np.ndarray) or memory.native.size < count:
        memory.native = allocation.allocate(max(count, memory.capacity))
    return memory.native[:count]


class _Zeroing:
    def clear(self, native: Native) -> None:
        native.array.fill(0)


@dataclass(frozen=True)
class ChannelsLast(_Zeroing):
    """(batch, *spatial axes, channels), so that a vector holds one pixel's channels."""

    shape: Shape
    machine: Machine

    def bind(self, memory: Memory) -> Native:
        batch, channels, *sizes = self.shape
        floats = _floats(memory, math.prod(self.shape))
        axes = (0, len(self.shape) - 1, *range(1, len(self.shape) - 1))
        return Native(floats.ctypes.data, floats.reshape(batch, *sizes, channels).transpose(axes))

    def pack(self, host: np.ndarray, native: Native) -> None:
        batch, channels, *sizes = self.shape
        self._transpose(host.ctypes.data, native.address, batch, channels, math.prod(sizes))

    def unpack(self, native: Native, host: np.ndarray) -> None:
        batch, channels, *sizes = self.shape
        self._transpose(native.address, host.ctypes.data, batch, math.prod(sizes), channels)

    def _transpose(self, x: int, y: int, *shape: int) -> None:
        self.machine.run(self.machine.program(None, flat.transpose, *shape), x, y)


channels_last = functools.lru_cache(4096)(ChannelsLast)


def is_image(shape: Shape) -> bool:
    """Whether channels-last differs from Caffe's order. If not, the host copy serves for both."""
    return len(shape) > 2 and shape[1] > 1 and shape[0] > 0 and math.prod(shape[2:]) > 1


@dataclass(frozen=True, eq=False)
class PartOfImage(_Zeroing):
    """Some of the channels of another tensor's channels-last copy."""

    whole: Native
    start: int
    channels: int
    machine: Machine

    def bind(self, memory: Memory) -> Native:
        array = self.whole.array[:, self.start : self.start + self.channels]
        return Native(self.whole.address + 4 * self.start, array)

    def pack(self, host: np.ndarray, native: Native) -> None:
        self.machine.spoil_recording()
        native.array[...] = host[: native.array.size].reshape(native.array.shape)

    def unpack(self, native: Native, host: np.ndarray) -> None:
        self.machine.spoil_recording()
        host[: native.array.size].reshape(native.array.shape)[...] = native.array


@dataclass(frozen=True)
class Filters(_Zeroing):
    """A convolution's weights as (group, panel, tap, channel, output within the panel).

    A group's last panel is filled up with numbers that mean nothing. Depthwise filters are one
    group in one panel that is as wide as it needs to be.
    """

    shape: Shape
    groups: int
    panel: int

    @property
    def count(self) -> int:
        outputs = round_up(self.shape[0] // self.groups, self.panel)
        return self.groups * outputs * math.prod(self.shape[1:])

    def bind(self, memory: Memory) -> Native:
        floats = _floats(memory, self.count)
        sizes = (self.groups, -1, math.prod(self.shape[2:]), self.shape[1], self.panel)
        return Native(floats.ctypes.data, floats.reshape(sizes))

    def pack(self, host: np.ndarray, native: Native) -> None:
        for plain, packed in self._pairs(host, native):
            packed[...] = plain

    def unpack(self, native: Native, host: np.ndarray) -> None:
        for plain, packed in self._pairs(host, native):
            plain[...] = packed

    def _pairs(self, host: np.ndarray, native: Native) -> list[tuple[np.ndarray, np.ndarray]]:
        """Views of both copies in which equal indices are the same weight."""
        groups, _, taps, channels, panel = native.array.shape
        plain = host[: math.prod(self.shape)].reshape(groups, -1, channels, taps)
        whole, rest = divmod(plain.shape[1], panel)
        in_panels = plain[:, : whole * panel].reshape(groups, whole, panel, channels, taps)
        pairs = [(in_panels.transpose(0, 1, 4, 3, 2), native.array[:, :whole])]
        if rest:
            last = plain[:, whole * panel :].transpose(0, 3, 2, 1)
            pairs.append((last, native.array[:, whole, :, :, :rest]))
        return pairs


filters = functools.lru_cache(4096)(Filters)

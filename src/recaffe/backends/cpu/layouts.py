"""The arrangements in which this backend keeps values.

An `Order` names one for any sizes. With a shape it makes the `Layout` that a storage is asked for.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.programs import moves
from recaffe.backends.cpu.programs.common import round_up
from recaffe.backends.storage import Buffer
from recaffe.schedule.values import Shape


class Order(NamedTuple):
    name: str
    groups: int = 0


#: Caffe's order; and (batch, *spatial axes, channels), so that a vector holds one pixel's channels.
PLAIN, CHANNELS_LAST = Order("plain"), Order("channels last")
#: A matrix, column by column.
TRANSPOSED = Order("transposed")


def packed(groups: int) -> Order:
    """The order of a convolution's weights; see `Filters`."""
    return Order("packed", groups)


def layout_of(order: Order, shape: Shape, machine: Machine) -> Any:
    """`None` if the host copy serves."""
    if order.groups:
        if is_depthwise(shape, order.groups):
            return Filters(shape, 1, order.groups)
        return Filters(shape, order.groups, machine.target.panel)
    if order is TRANSPOSED:
        return ChannelsLast((1, *shape), machine)
    return ChannelsLast(shape, machine) if order is CHANNELS_LAST and is_image(shape) else None


def is_depthwise(weights: Shape, groups: int) -> bool:
    return len(weights) > 2 and groups > 1 and weights[:2] == (groups, 1)


def is_image(shape: Shape) -> bool:
    """Whether channels-last differs from Caffe's order."""
    return len(shape) > 2 and shape[1] > 1 and shape[0] > 0 and math.prod(shape[2:]) > 1


def _buffer(layout: Any, size: int, dtype: Any, old: Buffer | None) -> Buffer:
    if old is not None and old.address and old.array.size >= size:
        return Buffer(layout, old.array, old.address)
    return Buffer.allocated(layout, size, dtype)


class ChannelsLast(NamedTuple):
    shape: Shape
    machine: Machine

    def buffer(self, dtype: Any, old: Buffer | None) -> Buffer:
        return _buffer(self, math.prod(self.shape), dtype, old)

    def view(self, buffer: Buffer) -> np.ndarray:
        """The copy with Caffe's axes. The strides say where things are."""
        batch, channels, *sizes = self.shape
        floats = buffer.array[: math.prod(self.shape)]
        last = len(sizes) + 1
        return floats.reshape(batch, *sizes, channels).transpose(0, last, *range(1, last))

    def pack(self, host: Buffer | None, buffer: Buffer) -> None:
        if host is None:
            self.view(buffer).fill(0)
        else:
            _copy(self.machine, self.shape, host, False, buffer, True)

    def unpack(self, buffer: Buffer, host: Buffer) -> None:
        _copy(self.machine, self.shape, buffer, True, host, False)


def _copy(machine: Machine, shape: Shape, x: Buffer, x_last: bool, y: Buffer, y_last: bool) -> None:
    strides = moves.strides_of(shape, x_last), moves.strides_of(shape, y_last)
    machine.run(machine.program(moves.copy, shape, *strides), x=x.address, y=y.address)


class Strided(NamedTuple):
    """A view into memory that an executable shares out. It is only ever unpacked."""

    shape: Shape
    strides: Shape
    machine: Machine

    def unpack(self, buffer: Buffer, host: Buffer) -> None:
        if 0 not in self.shape:
            key = self.shape, self.strides, moves.strides_of(self.shape, False)
            self.machine.run(
                self.machine.program(moves.copy, *key), x=buffer.address, y=host.address
            )


class Filters(NamedTuple):
    """A convolution's weights as (group, panel, tap, channel, output within the panel).

    A group's last panel is filled up with numbers that mean nothing. Depthwise filters are one
    group in one panel that is as wide as it needs to be.
    """

    shape: Shape
    groups: int
    panel: int

    @property
    def size(self) -> int:
        outputs = round_up(self.shape[0] // self.groups, self.panel)
        return self.groups * outputs * math.prod(self.shape[1:])

    def rows(self) -> list[tuple[int, int, int, int]]:
        """Where the real weights are: an offset, and rows (how many, how far apart, how long)."""
        (whole, rest), depth = (
            divmod(self.shape[0] // self.groups, self.panel),
            math.prod(self.shape[1:]),
        )
        if not rest:
            return [(0, 1, 0, self.size)]
        full, starts = whole * depth * self.panel, range(0, self.size, self.size // self.groups)
        return [
            row for at in starts for row in ((at, 1, 0, full), (at + full, depth, self.panel, rest))
        ]

    def buffer(self, dtype: Any, old: Buffer | None) -> Buffer:
        return _buffer(self, self.size, dtype, old)

    def pack(self, host: Buffer | None, buffer: Buffer) -> None:
        if host is None:
            buffer.array[: self.size] = 0
            return
        for plain, in_panels in self._pairs(host.array, buffer.array):
            in_panels[...] = plain

    def unpack(self, buffer: Buffer, host: Buffer) -> None:
        for plain, in_panels in self._pairs(host.array, buffer.array):
            plain[...] = in_panels

    def _pairs(self, host: np.ndarray, own: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Views of both copies in which equal indices are the same weight."""
        groups, taps, channels, panel = (
            self.groups,
            math.prod(self.shape[2:]),
            self.shape[1],
            self.panel,
        )
        own = own[: self.size].reshape(groups, -1, taps, channels, panel)
        plain = host[: math.prod(self.shape)].reshape(groups, -1, channels, taps)
        whole, rest = divmod(plain.shape[1], panel)
        in_panels = plain[:, : whole * panel].reshape(groups, whole, panel, channels, taps)
        pairs = [(in_panels.transpose(0, 1, 4, 3, 2), own[:, :whole])]
        if rest:
            last = plain[:, whole * panel :].transpose(0, 3, 2, 1)
            pairs.append((last, own[:, whole, :, :, :rest]))
        return pairs

"""From tensors to the addresses that kernels take, converting and marking their copies."""

import math
from typing import Any

import numpy as np

from recaffe.backends import allocation
from recaffe.backends.arguments import Finish, Rectifier
from recaffe.backends.cpu.kernels.finish import GENERAL_RECTIFIER, PLAIN_RECTIFIER
from recaffe.backends.cpu.layouts import ChannelsLast, PartOfImage, channels_last, is_image
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.programs.common import Ending
from recaffe.backends.reference import ReferenceBackend
from recaffe.backends.storage import Layout
from recaffe.backends.tensor import Shape, Tensor
from recaffe.errors import Error

_NO_ENDING = Ending()
_RELU = Ending(PLAIN_RECTIFIER)


def source(tensor: Tensor | None, layout: Layout | None = None) -> int:
    """Where to read a tensor in a layout, or without one in Caffe's order. 0 for no tensor."""
    if tensor is None:
        return 0
    if layout is not None:
        return tensor.storage.read_native(layout).address
    tensor.storage.read_host()
    return tensor.storage.host_address


def target(tensor: Tensor | None, layout: Layout | None = None) -> int:
    """Where to overwrite it. Ask for the sources first, as it may be one of them."""
    if tensor is None:
        return 0
    if layout is not None:
        return tensor.storage.write_native(layout).address
    tensor.storage.write_host()
    return tensor.storage.host_address


def modified(tensor: Tensor | None, layout: Layout | None = None) -> int:
    source(tensor, layout)
    return target(tensor, layout)


def total(tensor: Tensor, layout: Layout | None = None) -> tuple[int, bool]:
    """Where to add to a tensor, and whether that is needed: zeros can simply be overwritten."""
    if tensor.storage.is_zero:
        return target(tensor, layout), False
    return modified(tensor, layout), True


def check_parameter(fits: bool, parameter: Tensor) -> None:
    """A script can put any blob in a layer's list, so look once more before a kernel does."""
    if not fits:
        raise Error(f"a parameter of shape {parameter.shape} does not fit where it is used")


def check_counts(count: int, *parameters: Tensor | None) -> None:
    for parameter in parameters:
        if parameter is not None:
            check_parameter(parameter.count == count, parameter)


def ending_of(rectifier: Rectifier | None) -> Ending:
    if rectifier is None:
        return _NO_ENDING
    slope = rectifier.slope
    if slope == 0 and rectifier.ceiling == math.inf:
        return _RELU
    return Ending(GENERAL_RECTIFIER, 0.0 if isinstance(slope, Tensor) else slope, rectifier.ceiling)


class Operations(ReferenceBackend):
    """What every family of operations needs. Whatever has no kernel is left to the reference."""

    machine: Machine

    def image_layout(self, shape: Shape) -> ChannelsLast | None:
        """The layout in which channels come last; `None` if Caffe's order is that already."""
        return channels_last(shape, self.machine) if is_image(shape) else None

    def current_layout(self, *tensors: Tensor | None) -> ChannelsLast | None:
        """For work in any order: channels-last if one of the tensors is, and otherwise `None`."""
        for tensor in tensors:
            if tensor is not None:
                storage = tensor.storage
                if storage.exposed:
                    storage.notice_user_writes()
                layout = storage.layout
                current = storage.native_current
                if current and type(layout) is ChannelsLast and layout.shape == tensor.shape:
                    return layout
        return None

    def image_target(self, y: Tensor, finish: Finish) -> tuple[int, int]:
        """Where to write y channels-last, and how far apart its pixels are.

        If the plan has said that y will only be copied into a larger image, that is where.
        """
        layout = self.image_layout(y.shape)
        if y.part_of is not None and layout is not None and finish.residual is None:
            whole, start = y.part_of
            same_pixels = whole.shape[:1] + whole.shape[2:] == y.shape[:1] + y.shape[2:]
            if same_pixels and start + y.shape[1] <= whole.shape[1]:
                native = whole.storage.write_native(channels_last(whole.shape, self.machine))
                whole.storage.has_guests |= y.storage.dropped is None
                part = y.storage.layout
                if not (isinstance(part, PartOfImage) and part.whole is native):
                    part = PartOfImage(native, start, y.shape[1], self.machine)
                return target(y, part), whole.shape[1]
        return target(y, layout), y.shape[1]

    def finish_operands(self, finish: Finish, layout: Layout | None, channels: int) -> tuple:
        """The operands of a kernel's `Finishing`, for an output in `layout`."""
        check_counts(channels, finish.scale, finish.shift)
        scale, shift = source(finish.scale), source(finish.shift)
        if scale and not shift:
            shift = self._repeated(finish.scale, channels, zeros=True)
        return (
            scale,
            shift,
            source(finish.residual, layout),
            self.slopes(finish.rectifier, channels),
        )

    def slopes(self, rectifier: Rectifier | None, channels: int) -> int:
        slope = None if rectifier is None else rectifier.slope
        if not isinstance(slope, Tensor):
            return 0
        check_parameter(slope.count in (1, channels), slope)
        return source(slope) if slope.count == channels else self._repeated(slope, channels)

    def _repeated(self, owner: Any, channels: int, zeros: bool = False) -> int:
        """An array with the owner's one number for each channel, or with zeros."""
        key = ("zeros" if zeros else "repeated", channels)
        array: np.ndarray | None = owner.storage.derived.get(key)
        if array is None:
            array = owner.storage.derived.setdefault(key, allocation.allocate(channels))
        if not zeros:
            array[...] = owner.read_host()
        return array.ctypes.data

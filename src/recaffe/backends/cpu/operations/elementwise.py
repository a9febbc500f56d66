"""Copies, sums and dropout."""

import math
from collections.abc import Sequence

from recaffe.backends.cpu.kernels.elementwise import MOST_TERMS
from recaffe.backends.cpu.layouts import ChannelsLast, PartOfImage
from recaffe.backends.cpu.operations.addresses import Operations, check_counts, source, target
from recaffe.backends.cpu.programs import flat
from recaffe.backends.tensor import Shape, Tensor


def _around(shape: Shape, axis: int, layout: ChannelsLast | None) -> tuple[int, int]:
    """How many elements of the other axes come before `axis` in memory, and how many after."""
    if layout is not None and axis:
        shape, axis = (shape[0], *shape[2:], shape[1]), len(shape) - 1 if axis == 1 else axis - 1
    return math.prod(shape[:axis]), math.prod(shape[axis + 1 :])


class ElementwiseOperations(Operations):
    def copy(self, x: Tensor, y: Tensor) -> None:
        if x.storage is not y.storage:
            layout = self.current_layout(x) if x.shape == y.shape else None
            self._copy_rows(y, source(x, layout), target(y, layout), 1, x.count, 0, 0)

    def weighted_sum(self, xs: Sequence[Tensor], factors: Sequence[float], y: Tensor) -> None:
        check_counts(xs[-1].count, y, *xs)
        layout = self.current_layout(*xs)
        terms = list(zip([source(x, layout) for x in xs], factors, strict=True))
        y_address = target(y, layout)
        # A term that is y itself must be read by the first pass, before y is overwritten.
        terms.sort(key=lambda term: term[0] != y_address)
        while y.count and terms:
            addresses, weights = zip(*terms[:MOST_TERMS], strict=True)
            program = self.machine.program(y, flat.weighted_sum, y.count, weights)
            self.machine.run(program, y_address, *addresses)
            terms = [(y_address, 1.0), *terms[MOST_TERMS:]] if terms[MOST_TERMS:] else []

    def dropout(self, x: Tensor, y: Tensor, ratio: float, seed: int) -> None:
        layout = self.current_layout(x)
        addresses = source(x, layout), target(y, layout)
        if x.count:
            batch = x.shape[0] if x.shape else 1
            channels = x.count // batch if layout is None else x.shape[1]
            key = batch, channels, x.count // (batch * channels), ratio
            self.machine.run(self.machine.program(y, flat.dropout, *key), *addresses, seed)

    def concatenate(self, parts: Sequence[Tensor], whole: Tensor, axis: int) -> None:
        placed = any(type(part.storage.layout) is PartOfImage for part in parts)
        channels_last = placed or any(self.current_layout(part) for part in parts)
        layout = self.image_layout(whole.shape) if channels_last else None
        rows, inner = _around(whole.shape, axis, layout)
        # All sources are found before anything is written: one may lie in the whole, out of place.
        copies, start = [], 0
        for part in parts:
            if not self._is_in_place(part, whole, start):
                address = source(part, layout and self.image_layout(part.shape))
                copies.append((part, address, start * inner, part.shape[axis] * inner))
            start += part.shape[axis]
        base, stride = target(whole, layout), whole.shape[axis] * inner
        for part, address, offset, length in copies:
            self._copy_rows(part, address, base + 4 * offset, rows, length, length, stride)

    def extract(self, whole: Tensor, part: Tensor, axis: int, start: int) -> None:
        layout = self.current_layout(whole)
        rows, inner = _around(whole.shape, axis, layout)
        x = source(whole, layout) + 4 * start * inner
        y, length = target(part, layout and self.image_layout(part.shape)), part.shape[axis] * inner
        self._copy_rows(part, x, y, rows, length, whole.shape[axis] * inner, length)

    def _is_in_place(self, part: Tensor, whole: Tensor, start: int) -> bool:
        part.storage.notice_user_writes()
        layout, native = part.storage.layout, whole.storage.native
        if not (isinstance(layout, PartOfImage) and part.storage.native_current):
            return False
        return (
            layout.whole is native and layout.start == start and native.array.shape == whole.shape
        )

    def _copy_rows(self, owner: Tensor, x: int, y: int, *key: int) -> None:
        if key[0] * key[1]:
            self.machine.run(self.machine.program(owner, flat.copy_rows, *key), x, y)

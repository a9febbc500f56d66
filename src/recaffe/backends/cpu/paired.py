"""What makes *pairs*: two bfloat16 numbers in 32 bits, which an instruction multiplies at once.

A channels-last image in bfloat16 is one of pairs with half as many channels, and so are filters.
"""

import functools
import math
from collections.abc import Callable
from typing import ClassVar

from recaffe.backends.cpu.layouts import Filters
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.programs.pairs import pair_filters, pair_floats
from recaffe.backends.cpu.rounded import DerivedParameter
from recaffe.backends.storage import Buffer, Storage
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.ops.base import require
from recaffe.schedule.values import Shape, Value


class PairChannels(ops.Op):
    """Of an image. It runs in bands, as a pooling does, unless it is `planar`.

    Then x and y are in Caffe's order, and an odd channel is paired with zeros.
    """

    window: ClassVar[Window] = Window((1, 1), (1, 1), (0, 0), (1, 1))
    epilogue: ClassVar[None] = None
    x: Value
    planar: bool = False
    y: Value

    def check(self, shapes: ops.Shapes) -> None:
        _check_halving(shapes[self.x], shapes[self.y], 1, self.planar)


class PairFilters(ops.Op):
    """Of packed weights, along their outputs or their channels."""

    x: Value
    axis: int
    y: Value

    def check(self, shapes: ops.Shapes) -> None:
        _check_halving(shapes[self.x], shapes[self.y], self.axis, self.axis == 1)


class PairedParameter(DerivedParameter):
    """The same for weights that do not learn."""

    def __init__(
        self, source: Storage, machine: Machine, axis: int, shape: Callable[[], Shape]
    ) -> None:
        super().__init__(source, machine, ("pairs", axis))
        self._axis, self._shape = axis, shape

    def read(self, count: int, layout: Filters) -> Buffer:
        whole = layout._replace(shape=self._shape())
        _check_halving(whole.shape, layout.shape, self._axis, self._axis == 1)
        derive = functools.partial(self._pair, whole, layout.size)
        return self.derived(whole, derive, self.source.read(math.prod(whole.shape), whole))

    def _pair(self, whole: Filters, size: int, filters: Buffer) -> Buffer:
        pairs, machine = Buffer.allocated(None, size), self.machine
        key = whole.shape, whole.groups, self._axis, machine.dots.bfloats
        machine.run(machine.program(pair_filters, *key), x=filters.address, y=pairs.address)
        return pairs


def paired_copy(machine: Machine, count: int, floats: Buffer) -> Buffer:
    """With room to read a vector at its last number."""
    pairs = Buffer.allocated(None, (count + machine.target.width) // 2)
    program = machine.program(pair_floats, count, machine.dots.bfloats)
    machine.run(program, x=floats.address, y=pairs.address)
    return pairs


def halved(shape: Shape, axis: int) -> Shape:
    return *shape[:axis], (shape[axis] + 1) // 2, *shape[axis + 1 :]


def _check_halving(x: Shape, y: Shape, axis: int, may_be_odd: bool) -> None:
    require((may_be_odd or x[axis] % 2 == 0) and y == halved(x, axis), x, y)

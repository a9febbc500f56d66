"""Formulas that read or write bytes, and the moves of bytes."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.kernel import Kernel
from recaffe.backends.cpu.jit.program import Program, boundaries
from recaffe.backends.cpu.kernels import narrow_maps, narrow_moves
from recaffe.backends.cpu.programs.common import cuts_for
from recaffe.backends.cpu.programs.maps import operand_names
from recaffe.backends.cpu.programs.moves import numbered
from recaffe.schedule.formula import CHANNEL

#: For each array of a move: its bytes in one pixel, and to the next, or 0 if it stays where it is.
Side = tuple[tuple[int, int], ...]


@functools.lru_cache(1024)
def kernel_of(function: Callable[..., None], **fixed: Any) -> Kernel:
    """Unlike the float kernels, these are not listed, and so are compiled only when used."""
    return Kernel(function, fixed)


class Ending(NamedTuple):
    """All of a formula and its output but the operands: "y", "operand0" and so on."""

    code: narrow_maps.Code
    numbers: tuple[float, ...]
    strides: tuple[int, ...]
    pixels_per_item: int
    channels: int

    @property
    def work(self) -> int:
        return 1 + len(self.code.steps) // 8

    def arguments(self, program: Program, scattered: bool = False) -> dict[str, Any]:
        """Those of a kernel's `Finish`."""
        y, *refs = program.operands("y", *operand_names(len(self.code.spans)))
        with np.errstate(over="ignore"):
            numbers = np.array(self.numbers, np.float32)
        leaves = {"addresses": refs[0] if refs else None, "numbers": numbers}
        kernel = kernel_of(narrow_maps.finish_block, code=self.code._replace(scattered=scattered))
        part = program.part(kernel, 1, y=y, leaves=leaves, sizes=self._asdict())
        return {"function": part.function, "arguments": part.arguments, "operands": None}


def map_pixels(program: Program, ending: Ending, count: int) -> None:
    cuts = cuts_for(program, count // ending.channels, ending.work * ending.channels)
    arguments = {"length": 0, "channels": ending.channels, "finish": ending.arguments(program)}
    program.launch(kernel_of(narrow_maps.map_blocks), len(cuts) - 1, cuts=cuts, **arguments)


def map_runs(program: Program, ending: Ending, count: int, length: int) -> None:
    """Of dense values: one run of all their elements, or one for each plane."""
    code = ending.code._replace(planar=CHANNEL in ending.code.spans)
    ending = ending._replace(code=code, strides=(length,) * len(ending.strides))
    cuts = cuts_for(program, count, ending.work, 64)
    arguments = {"length": length, "channels": 0, "finish": ending.arguments(program)}
    program.launch(kernel_of(narrow_maps.map_blocks), len(cuts) - 1, cuts=cuts, **arguments)


def move_channels(program: Program, pixels: int, groups: int, parts: Side, pieces: Side) -> None:
    sides = {
        name: {
            "arrays": len(side),
            "addresses": program.operands(*numbered(name[:-1], len(side)))[0],
            "sizes": list(itertools.chain(*side)),
        }
        for name, side in (("parts", parts), ("pieces", pieces))
    }
    length = sum(length for length, _ in parts)
    rows = program.worker_scratch(length // 2 + 1 + 4 * program.target.width)
    cuts = cuts_for(program, pixels, 16 + length // 2)
    kernel = kernel_of(narrow_moves.move_channels)
    program.launch(kernel, len(cuts) - 1, cuts=cuts, groups=groups, rows=rows, **sides)


def reorder(program: Program, batch: int, channels: int, pixels: int, to_planes: bool) -> None:
    x, y = program.operands("x", "y")
    tasks = program.task_count(batch * channels * pixels // 2, batch * pixels)
    ranges = list(itertools.pairwise(boundaries(pixels, -(-tasks // batch), 64)))
    cuts = [word for item in range(batch) for each in ranges for word in (item, *each)]
    sizes = {"channels": channels, "pixels": pixels, "to_planes": to_planes}
    kernel = kernel_of(narrow_moves.reorder)
    program.launch(kernel, len(cuts) // 3, cuts=cuts, x=x, y=y, **sizes)

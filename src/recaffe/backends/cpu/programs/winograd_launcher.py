"""The arguments of Winograd's kernels, which all its programs share."""

import functools
import math
from typing import Any

import numpy as np

from recaffe.backends.cpu.jit.program import Part, Program, Ref, even_cuts, even_ranges
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.kernels import winograd as kernels
from recaffe.backends.cpu.kernels.winograd import Scheme
from recaffe.backends.cpu.kernels.winograd_products import multiply_spectra
from recaffe.backends.cpu.programs.common import (
    LINE,
    grid,
    round_up,
    skewed,
    table,
)
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.cpu.programs.links import DEEPEST, dense_sweeps, even_blocks
from recaffe.backends.cpu.programs.maps import formula_parts
from recaffe.backends.cpu.programs.narrow_maps import kernel_of
from recaffe.backends.cpu.programs.winograd_cost import tile_grid
from recaffe.schedule.values import Shape

#: All threads together take about so many floats of transformed tiles through each step.
CHUNK_FLOATS = 1 << 21


@functools.lru_cache(64)
def _zeros(count: int) -> np.ndarray:
    return np.zeros(count, np.float32)


def _filter_stride(target: Target, geometry: Geometry) -> int:
    return skewed(round_up(geometry.outputs, target.panel) * geometry.channels)


class Launcher:
    """The sizes of one convolution under one scheme, and the arguments of its kernels."""

    def __init__(self, program: Program, geometry: Geometry, scheme: Scheme) -> None:
        self.program, self.geometry = program, geometry
        #: Only the kernel that reads images depends on the rounding.
        self.scheme, self._reading = scheme._replace(rounding=None), scheme
        self.channels, self.outputs = geometry.channels, geometry.outputs
        self.elements = scheme.side**2
        self.panels = -(-self.outputs // program.target.panel)
        self.filter_stride = _filter_stride(program.target, geometry)
        self.tiles = math.prod(tile_grid(geometry, scheme))
        self.floats_per_tile = self.elements * (self.channels + self.outputs)
        chunk = max(CHUNK_FLOATS // self.floats_per_tile, 128)
        self.chunks = even_ranges(self.tiles, -(-self.tiles // chunk))
        self.columns = round_up(self.outputs, program.target.width)
        #: For the products of one tile.
        self.cycles = self.elements * self.channels * self.columns // (2 * program.target.width)
        _, down, across = tile_grid(geometry, scheme)
        self.tiling = {"tiles_down": down, "tiles_across": across}
        self.tiling["dilation"] = geometry.window.dilation[0]

    def image(self, data: Ref, shape: Shape, stride: int) -> dict[str, Any]:
        sizes = {"height": shape[2], "width": shape[3], "pixel_stride": stride}
        return {"data": data, **sizes, **self.tiling}

    def spectrum(self, rows: int, channels: int, per_worker: bool) -> dict[str, Any]:
        tile_stride = skewed(channels) if channels % 64 == 0 else round_up(channels, LINE)
        stride = skewed(rows * tile_stride)
        reserve = self.program.worker_scratch if per_worker else self.program.scratch
        return {
            "data": reserve(self.elements * stride),
            "element_stride": stride,
            "tile_stride": tile_stride,
            "panel_stride": self.program.target.panel,
        }

    def tile_tasks(self, first: int, last: int, channels: int) -> list[int]:
        """Cut a chunk's transform by tiles, and if those are too few, by channels as well."""
        wanted = self.program.task_count((last - first) * channels * self.elements, 2**30)
        rows = even_ranges(last - first, wanted)
        columns = even_ranges(channels, -(-wanted // len(rows)), 2 * LINE)
        return [n for a, b in rows for c in columns for n in (first + a, first + b, a, *c)]

    def product_tasks(self, rows: int) -> list[int]:
        """The same for its products: by elements of the square, and then by outputs."""
        wanted = self.program.task_count(rows * self.cycles, 2**30)
        threads = self.program.threads
        elements = even_ranges(
            self.elements, min(wanted, self.elements // threads * threads or wanted)
        )
        strips = -(-min(wanted, 4 * threads) // len(elements))
        columns = even_ranges(self.columns, strips, self.program.target.panel)
        return [n for e in elements for c in columns for n in (rows, *e, *c)]

    def transform(self, tasks: list[int] | Ref, x: dict, y: dict, gradient: bool = False) -> Part:
        top, left = (0, 0) if gradient else self.geometry.window.pad
        function = kernels.transform_tiles(self.scheme, gradient).function
        kernel = kernel_of(function, scheme=self._reading, gradient=gradient)
        zeros = _zeros(max(self.channels, self.outputs))
        return self.program.part(
            kernel, 1, tasks=tasks, x=x, pad_top=top, pad_left=left, nothing=zeros, y=y
        )

    def restore(self, tasks: list[int] | Ref, arguments: dict[str, Any]) -> list[Part]:
        program, after = self.program, kernels.after_restoring(self.scheme)
        return [
            program.part(kernels.restore_tiles(self.scheme), 1, tasks=tasks, **arguments),
            *formula_parts(program, after, arguments["epilogue"], tasks=tasks, **arguments),
        ]

    def multiply(self, tasks: Any, x: dict, filters: Ref, y: dict, most_rows: int = 0) -> Part:
        """If the `tasks` are an operand, none has more than `most_rows`."""
        program, target = self.program, self.program.target
        most_rows = most_rows or max(tasks[::5])
        return program.part(
            multiply_spectra(),
            1,
            tasks=tasks,
            x=x,
            y=y,
            filters=filters,
            filter_stride=self.filter_stride,
            channels=self.channels,
            block_depth=even_blocks(self.channels, DEEPEST, 4),
            c_ahead=not y["data"].per_worker,
            tables=program.worker_scratch(2 * most_rows + self.channels + 3 * LINE),
            **dense_sweeps(self.columns, True, target),
        )

    def transform_filters(
        self, filters: Ref, spectra: Ref, gradient: bool = False, adds: bool = False
    ) -> None:
        """From `filters` to `spectra`; or, for a `gradient`, the other way."""
        panel, groups, stride = self.program.target.panel, self.geometry.groups, self.filter_stride
        size = self.channels * panel
        wanted = self.program.task_count(groups * self.elements * stride, 2**30)
        cuts = even_cuts(size, -(-wanted // (self.panels * groups)), panel)
        g, p, piece = grid(groups, self.panels, len(cuts) - 1)
        sides = [
            (filters, size, (g * self.panels + p) * self.geometry.taps * size + cuts[piece]),
            (spectra, stride, g * self.elements * stride + p * size + cuts[piece]),
        ]
        (x, x_stride, x_offsets), (y, y_stride, y_offsets) = sides[::-1] if gradient else sides
        tasks = table(x_offsets, y_offsets, np.diff(cuts))
        self.program.launch(
            kernels.transform_filters(self.scheme, gradient),
            len(tasks),
            tasks=tasks,
            x=x,
            x_stride=x_stride,
            y=y,
            y_stride=y_stride,
            accumulates=adds,
        )

"""The links of a chain, apart from the sizes of their images. See `kernels.bands`."""

import functools
import itertools
import math
from typing import NamedTuple

from recaffe.backends.cpu.jit.compiler import address_of
from recaffe.backends.cpu.jit.dots import Dot
from recaffe.backends.cpu.jit.kernel import Kernel
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.kernels import band_stencils, bands, sweeps
from recaffe.backends.cpu.kernels.band_products import convolve_band
from recaffe.backends.cpu.kernels.narrow_sweep import NARROW_COLUMNS, NARROW_DEPTH, narrow_sweep
from recaffe.backends.cpu.kernels.pairs import pair_band, paired_sweep
from recaffe.backends.cpu.programs.break_even import deepest_block, sparse_share
from recaffe.backends.cpu.programs.common import round_up
from recaffe.backends.cpu.programs.geometry import Taps, transposed_taps
from recaffe.backends.cpu.programs.narrow_maps import kernel_of
from recaffe.schedule.attributes import Window
from recaffe.schedule.values import Shape

DENSE, DEPTHWISE, MAX, AVERAGE = "dense", "depthwise", "max", "average"
COPY, PAIR = "copy", "pair"
POINT = Window((1, 1), (1, 1), (0, 0), (1, 1))

# Sizes in floats. They suit the smallest caches in use: 32 KiB first level, 512 KiB second.
PANEL_FLOATS = 8192
SWEEP_FLOATS = 32768
DEEPEST = 256
SPARSE_SWEEP_FLOATS = 49152


class Work(NamedTuple):
    """What a link computes. Its channels and outputs are those of all its groups."""

    kind: str
    channels: int
    outputs: int
    groups: int
    window: Window
    transposed: bool = False
    #: Whether its source is in Caffe's order.
    planar: bool = False
    #: Whether its last windows reach further beyond the image than a sliding filter may.
    overhangs: bool = False
    #: The instruction, if it makes pairs of bfloat16, or if its channels are such pairs.
    #: A depthwise link rounds its source with it.
    dot: Dot | None = None


def function_of(kernel: Kernel, target: Target) -> int:
    return address_of(kernel.name, kernel.trace, target)


def dense_sweeps(
    columns: int, adjacent: bool, target: Target, dot: Dot | None = None
) -> dict[str, int]:
    """The sweeps that so many columns need: for whole panels, and for what is left."""
    whole, rest = divmod(columns, target.panel)
    kind = sweeps.ADJACENT if adjacent else sweeps.ANY_COLUMNS
    full = _dense_sweep(target.tile_vectors, kind, dot)
    last_kind = sweeps.MASKED if rest % target.width else kind
    last = _dense_sweep(-(-rest // target.width) or 1, last_kind, dot)
    return {
        "whole_sweep": function_of(full, target) if whole else 0,
        "last_sweep": function_of(last, target) if rest else 0,
    }


def _dense_sweep(count: int, kind: str, dot: Dot | None) -> Kernel:
    if dot is None:
        return sweeps.dense_sweep(count, kind)
    return kernel_of(paired_sweep, count=count, kind=kind, dot=dot)


def even_blocks(total: int, most: int, unit: int) -> int:
    """The size of as few near-equal blocks as cover `total`."""
    return max(round_up(-(-total // max(-(-total // most), 1)), unit), unit)


class Link:
    """All that planning and the kernels need to know of some `Work`."""

    def __init__(self, work: Work, target: Target) -> None:
        self.work, self.target = work, target
        self.kind, self.channels, self.outputs = work[:3]
        kernel, stride, pad, dilation = work.window
        self.channelwise = work.kind != DENSE
        self.groups = 1 if self.channelwise else work.groups
        self.stride: Shape
        self.step: Shape
        if work.transposed:
            axes = [transposed_taps(*axis) for axis in zip(*work.window, strict=True)]
            self.stride, self.step = (1, 1), stride
            dilation = tuple(d // math.gcd(d, s) for d, s in zip(dilation, stride, strict=True))
        else:
            axes = [[Taps(range(k), -p)] for k, p in zip(kernel, pad, strict=True)]
            self.stride, self.step = stride, (1, 1)
        self.dilation, self.phases = dilation, list(itertools.product(*axes))
        reading = [[taps for taps in axis if taps.numbers] for axis in axes]
        #: How far the first window starts before the image, and how far a window reaches.
        self.pad = [max(0, *(-taps.offset for taps in axis)) for axis in reading]
        self.span = [
            max(1, *(low + taps.offset + (len(taps.numbers) - 1) * d + 1 for taps in axis))
            for axis, low, d in zip(reading, self.pad, dilation, strict=True)
        ]
        self.slides = work.kind == DEPTHWISE and self._may_slide()
        self.has_border = work.kind in (DENSE, DEPTHWISE) and not self.slides

        taps, lanes = math.prod(kernel), -(-self.outputs // self.groups // target.width)
        each = 1 if self.channelwise else self.channels // self.groups
        self.depth = each * max(len(a.numbers) * len(b.numbers) for a, b in self.phases)
        self.weights = self.outputs * each * taps if work.kind in (DENSE, DEPTHWISE) else 0
        wide = sweeps.sparse_columns(target)
        is_plain = not (work.planar or work.dot)
        self.may_be_sparse = is_plain and each >= 32 and self.outputs >= wide * self.groups
        self.sparse_depth = even_blocks(each, deepest_block(target), target.width)
        self.sparse_rows = min(max(SPARSE_SWEEP_FLOATS // each, 64), 512)
        #: For the pixels of one window, on a core that does two multiply-adds in each.
        self.cycles = self.groups * lanes * (each * taps * 0.55 + 2 * len(self.phases))
        few = self.outputs // self.groups
        self.is_narrow = (
            is_plain
            and not self.channelwise
            and few <= min(NARROW_COLUMNS, target.width // 2)
            and each % target.width == 0
        )
        if self.is_narrow:
            self.cycles = self.outputs * (each * taps / target.width + 3 * len(self.phases))
        if work.kind in (COPY, PAIR):
            self.cycles = self.channels / target.width

    @functools.cached_property
    def words(self) -> list[int]:
        """Its `Operation`."""
        above, before = (0, 0) if self.has_border else self.pad
        return bands.Operation.table_row(
            channels=self.channels // self.groups,
            outputs=self.outputs // self.groups,
            groups=self.groups,
            channelwise=self.channelwise,
            span=self.span[0],
            above=above,
            before=before,
            phase_count=len(self.phases),
            **_both_ways(stride=self.stride, dilation=self.dilation, step=self.step),
            **({} if self.channelwise else self._product()),
        )

    @functools.cached_property
    def phase_words(self) -> list[int]:
        """A dense link's filters are panels for one phase after another."""
        words, start, across = [], 0, self.work.window.kernel[1]
        corners = itertools.product(*map(range, self.step))
        for (rows, columns), corner in zip(self.phases, corners, strict=True):
            down, along = rows.numbers, columns.numbers
            if self.channelwise:
                start = (down.start * across + along.start) * self.channels
            words += bands.Phase.table_row(
                function=function_of(self._kernel(len(along)), self.target),
                taps_down=len(down),
                taps_across=len(along),
                source_row=rows.offset + self.pad[0],
                source_column=columns.offset + self.pad[1],
                target_row=corner[0],
                target_column=corner[1],
                filters=start,
                filter_down=down.step * across * self.channels,
                filter_across=along.step * self.channels,
            )
            outputs = round_up(self.outputs // self.groups, self.target.panel)
            start += outputs * self.channels * len(down) * len(along)
        return words

    def overhangs(self, width: int, columns: int) -> bool:
        reach = (columns - 1) * self.stride[1] + self.span[1] - self.pad[1]
        return self.slides and reach - width > self.edge

    def _may_slide(self) -> bool:
        widths = {len(columns.numbers) for _, columns in self.phases}
        self.edge = band_stencils.edge_columns(min(widths))
        return (
            self.dilation[1] == 1
            and not self.work.overhangs
            and all((taps, self.stride[1]) in band_stencils.SLIDING for taps in widths)
            and self.pad[1] <= self.edge
        )

    def _kernel(self, taps: int) -> Kernel:
        narrow = self.channels < self.target.width
        if self.kind == DEPTHWISE:
            sliding = (taps, self.stride[1]) if self.slides else None
            function = band_stencils.depthwise_band(sliding, narrow, None).function
            return kernel_of(function, sliding=sliding, narrow=narrow, rounding=self.work.dot)
        if self.kind in (MAX, AVERAGE):
            return band_stencils.pool_band(self.kind == AVERAGE, narrow)
        if self.kind == PAIR:
            return kernel_of(pair_band, dot=self.work.dot)
        return convolve_band() if self.kind == DENSE else bands.copy_band()

    def _product(self) -> dict[str, int]:
        target = self.target
        if self.is_narrow:
            sweep = function_of(narrow_sweep(self.outputs // self.groups), target)
            depth = even_blocks(self.depth, NARROW_DEPTH, target.width)
            return {"last_sweep": sweep, "dense_depth": depth, "sweep_rows": 1024}
        depth = even_blocks(self.depth, max(PANEL_FLOATS // target.panel, DEEPEST), 4)
        channels = self.channels // self.groups
        in_runs = channels % sweeps.ADJACENT_COLUMNS == 0 or channels == self.depth
        adjacent = in_runs and not self.work.planar
        fields = dense_sweeps(self.outputs // self.groups, adjacent, target, self.work.dot)
        fields |= {"dense_depth": depth, "sweep_rows": min(max(SWEEP_FLOATS // depth, 24), 144)}
        if self.may_be_sparse:
            depth = self.sparse_depth
            share = sparse_share(channels / -(-channels // depth), target)
            fields["sparse_sweep"] = function_of(sweeps.sparse_sweep(), target)
            fields |= {"sparse_depth": depth, "sparse_limit": int(256 * share)}
            fields["sparse_rows"] = self.sparse_rows
        return fields


def _both_ways(**pairs: tuple[int, ...]) -> dict[str, int]:
    return {
        f"{name}_{way}": number
        for name, pair in pairs.items()
        for way, number in zip(("down", "across"), pair, strict=True)
    }


link_of = functools.lru_cache(4096)(Link)

"""The filters of a transposed convolution: for each phase, panels of its taps in which channels
and outputs have changed places."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from recaffe.backends.cpu.jit.program import Program, Ref
from recaffe.backends.cpu.programs.common import round_up, table, transpose_matrices
from recaffe.backends.cpu.programs.links import Link, Work, link_of


def flip(
    program: Program,
    groups: int,
    channels: int,
    outputs: int,
    every: int,
    phases: Sequence[Any],
    filters: Ref,
    flipped: Ref,
) -> list[Ref]:
    """`filters` go from a group's `channels` to its `outputs`, and have `every` taps in all.

    Each phase is the numbers of its taps. Returns where each one's panels are.
    """
    counts = np.array([len(phase) for phase in phases])
    taps = np.fromiter(itertools.chain.from_iterable(phases), np.int64)
    starts = flip_taps(program, groups, channels, outputs, every, taps, counts, filters, flipped)
    return [flipped.at(start) for start in starts.tolist()]


def flip_taps(
    program: Program,
    groups: int,
    channels: int,
    outputs: int,
    every: int,
    taps: np.ndarray,
    counts: np.ndarray,
    filters: Ref,
    flipped: Ref,
) -> np.ndarray:
    """The same for all phases' `taps` in one array. Returns offsets in `flipped`."""
    panel = program.target.panel
    wide_channels, wide_outputs = round_up(channels, panel), round_up(outputs, panel)
    firsts = counts.cumsum() - counts
    starts = firsts * (groups * wide_channels * outputs)
    g, c, n, o = np.ix_(
        np.arange(groups),
        np.arange(0, channels, panel),
        np.arange(len(taps)),
        np.arange(0, outputs, panel),
    )
    phase = np.arange(len(counts)).repeat(counts)[n]
    start = starts[phase] + (g * wide_channels + c) * counts[phase] * outputs
    pieces = table(
        (g * wide_outputs + o) * every * channels + (taps[n] * channels + c) * panel,
        start + ((n - firsts[phase]) * outputs + o) * panel,
        np.minimum(channels - c, panel),
        np.minimum(outputs - o, panel),
    )
    transpose_matrices(program, filters, panel, flipped, panel, pieces)
    return starts


def flipped_floats(link: Link) -> int:
    (down, across), outputs = link.work.window.kernel, link.outputs // link.groups
    return round_up(outputs, link.target.panel) * link.channels * down * across


def flipped_here(program: Program, link: Link, filters: Ref) -> Ref:
    """A transposed link's filters, made in the scratch by a stage of their own."""
    return _flip_for(program, link, filters, program.scratch(flipped_floats(link)))


def prepare_filters(program: Program, work: Work) -> None:
    link = link_of(work, program.target)
    _flip_for(program, link, *program.operands("filters", "transformed"))


def _flip_for(program: Program, link: Link, filters: Ref, flipped: Ref) -> Ref:
    (down, across), groups = link.work.window.kernel, link.groups
    phases = [[i * across + j for i in a.numbers for j in b.numbers] for a, b in link.phases]
    sizes = groups, link.outputs // groups, link.channels // groups, down * across
    return flip(program, *sizes, phases, filters, flipped)[0]

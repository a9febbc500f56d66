"""The filters of a transposed convolution: for each phase, panels of its taps in which channels
and outputs have changed places."""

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
    panel = program.target.panel
    wide_channels, wide_outputs = round_up(channels, panel), round_up(outputs, panel)
    starts, pieces, start = [], [], 0
    for phase in phases:
        taps = np.array(phase, np.int64)
        g, c, t, o = np.ix_(
            np.arange(groups),
            np.arange(0, channels, panel),
            np.arange(len(taps)),
            np.arange(0, outputs, panel),
        )
        pieces.append(
            table(
                (g * wide_outputs + o) * every * channels + (taps[t] * channels + c) * panel,
                start + (g * wide_channels + c) * len(taps) * outputs + (t * outputs + o) * panel,
                np.minimum(channels - c, panel),
                np.minimum(outputs - o, panel),
            )
        )
        starts.append(flipped.at(start))
        start += groups * wide_channels * len(taps) * outputs
    transpose_matrices(program, filters, panel, flipped, panel, np.concatenate(pieces))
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

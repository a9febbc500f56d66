"""How to cut a chain into tasks and bands. The model counts cycles, as `Link.cycles` does."""

import functools
from typing import NamedTuple

from recaffe.backends.cpu.kernels.sweeps import sparse_columns
from recaffe.backends.cpu.programs.geometry import roughly
from recaffe.backends.cpu.programs.links import COPY, POINT, Link, Work, link_of

#: To bring one float of weights, which are asked for ahead, and one of an image from another cache.
WEIGHT_CYCLES, IMAGE_CYCLES = 0.15, 0.2
#: To start a task, for each link; and for the threads to meet between stages.
TASK_CYCLES, STAGE_CYCLES = 300, 2500
#: What a band may touch, and the weights that stay cached beside it. In floats.
BAND_FLOATS, CACHED_WEIGHTS = 48 << 10, 48 << 10
#: More tasks than threads even out their speeds, which is worth this share of the time.
SLACK = 1.01
#: Fewer adjacent floats than this take as long to fetch as so many.
_LONG_PIECE = 128
#: Larger outputs share a plan with those of about their size.
_EXACT_ROWS, _EXACT_COLUMNS = 20, 8


class Sized(NamedTuple):
    """A link with the sizes of its source, and its number of windows down and across."""

    link: Link
    height: int
    width: int
    rows: int
    columns: int

    def padded(self) -> tuple[int, int]:
        """The sizes of its source, with the border that it needs."""
        link, height, width, rows, columns = self
        if not link.has_border:
            return height, width
        (top, left), (down, across), (tall, wide) = link.pad, link.stride, link.span
        return (
            max(top + height, (rows - 1) * down + tall),
            max(left + width, (columns - 1) * across + wide),
        )


class Plan(NamedTuple):
    shares: int
    strips: int
    band_rows: int
    unit: int
    units: int
    cycles: float


def with_copy(chain: tuple[Sized, ...]) -> tuple[Sized, ...]:
    """Only a buffer can have a border, so a first link that needs one gets a copy before it."""
    link, height, width, _, _ = chain[0]
    if not link.has_border or chain[0].padded() == (height, width):
        return chain
    return (Sized(_copy_for(link), height, width, height, width), *chain)


@functools.lru_cache(1024)
def _copy_for(link: Link) -> Link:
    work = Work(COPY, link.channels, link.channels, 1, POINT, False, link.work.planar)
    return link_of(work, link.target)


def plan(chain: tuple[Sized, ...], batch: int, threads: int, most_tasks: int) -> Plan:
    """That of a chain of about this size, made to fit."""
    links, total = tuple([each.link for each in chain]), batch * chain[-1].rows
    rows, columns = roughly(chain[-1].rows, _EXACT_ROWS), roughly(chain[-1].columns, _EXACT_COLUMNS)
    shares, strips, band, *rest = _plan_for(links, rows, columns, batch, threads, most_tasks)
    shares = min(shares, total)
    return Plan._make((shares, strips, min(band, -(-total // shares)), *rest))


@functools.lru_cache(4096)
def _plan_for(
    links: tuple[Link, ...], rows: int, columns: int, batch: int, threads: int, most_tasks: int
) -> Plan:
    chain: list[Sized] = []
    for link in reversed(links):
        height, width = (
            max((count - 1) * stride + span - 2 * pad, 1)
            for count, pad, span, stride in zip(
                (rows, columns), link.pad, link.span, link.stride, strict=True
            )
        )
        chain.insert(0, Sized(link, height, width, rows, columns))
        rows, columns = height, width
    return _best_plan(tuple(chain), batch, threads, most_tasks)


def _best_plan(chain: tuple[Sized, ...], batch: int, threads: int, most_tasks: int) -> Plan:
    last = chain[-1]
    total, link = batch * last.rows, last.link
    unit, units = _strip_units(chain, threads)
    pieces = units * link.groups

    # Back from the last link: each one's rows are `ratio` times the last one's, and `halo` more.
    ratio, halo, weights, fixed = 1.0, 0.0, 0, 0.0
    touched: float = last.columns * link.outputs * len(link.phases)
    # Cycles for each row and for each task, of the links that strips share out and of the others.
    each_row, each_task, packed = [touched * IMAGE_CYCLES, 0.0], [0.0, 0.0], [0, 0]
    for position, (own, _, width, _, columns) in enumerate(reversed(chain)):
        side = int(position > link.channelwise)
        each_row[side] += ratio * columns * own.cycles
        each_task[side] += halo * columns * own.cycles
        packed[side] += own.weights
        weights += own.weights
        down = own.stride[0]
        ratio, halo = ratio * down, max(halo * down + own.span[0] - down, 0)
        touched += ratio * width * own.channels
        fixed += halo * width * own.channels
    side = side if own.channelwise else 1
    each_row[side] += ratio * width * own.channels * IMAGE_CYCLES
    each_task[side] += halo * width * own.channels * IMAGE_CYCLES

    # Large weights are worth more pixels than the cache holds. Tables limit the pixels too.
    fewest = min(weights // 256, 400) // last.columns
    band = min(max(int((BAND_FLOATS - fixed) / touched), fewest, 1), 4096 // last.columns or 1, 256)

    scattered = (
        (ratio + halo / total) * width / last.columns + 1 if len(chain) < 3 and not side else 1
    )

    def cycles(shares: int, strips: int) -> float:
        rows, part = -(-total // shares), -(-pieces // strips) / pieces
        fetched = packed[0] * part + packed[1]
        fetched *= WEIGHT_CYCLES * (-(-rows // band) if fetched > CACHED_WEIGHTS else 1)
        task = (rows * each_row[0] + each_task[0]) * part + rows * each_row[1] + each_task[1]
        if strips > 1:  # Short pieces of each pixel are slow to fetch.
            piece = max(link.outputs * part, _LONG_PIECE if link.channelwise else 0)
            task += rows * last.columns * piece * IMAGE_CYCLES * scattered
        waves = -(-shares * strips // threads)
        if waves > 1:  # Tasks of different sizes even out.
            task *= (total / shares / rows * pieces / strips / (part * pieces)) ** 0.5
        return waves * (task + fetched + TASK_CYCLES * len(chain)) + STAGE_CYCLES

    takers = min(threads, most_tasks)
    splits = [(min(takers // n, total), min(n, pieces)) for n in _divisors(takers)]
    least, (shares, strips) = min([(cycles(*split), split) for split in splits])
    while 2 * shares * strips <= most_tasks:
        # Threads that share out the strips would each read all the weights if rows were cut too.
        finer = [(2 * shares, strips)] if 2 * shares <= total and shares >= strips else []
        finer += [(shares, 2 * strips)] if 2 * strips <= pieces else []
        cost, split = min([(cycles(*split), split) for split in finer], default=(0, None))
        if split is None or cost > SLACK * least:
            break
        least, (shares, strips) = min(least, cost), split
    return Plan(shares, strips, band, unit, units, least)


def runs_of(
    chain: list[Sized], joinable: tuple[bool, ...], batch: int, threads: int
) -> list[tuple[int, int]]:
    """The ranges of links that are best run together. `joinable` is for each pair of neighbours."""
    links, first = tuple([each.link for each in chain]), chain[0]
    return _runs_of(links, joinable, roughly(first.height), roughly(first.width), batch, threads)


@functools.lru_cache(4096)
def _runs_of(
    links: tuple[Link, ...],
    joinable: tuple[bool, ...],
    height: int,
    width: int,
    batch: int,
    threads: int,
) -> list[tuple[int, int]]:
    chain = []
    for link in links:
        rows, columns = (
            max((size + 2 * pad - span) // stride + 1, 1)
            for size, pad, span, stride in zip(
                (height, width), link.pad, link.span, link.stride, strict=True
            )
        )
        chain.append(Sized(link, height, width, rows, columns))
        height, width = rows, columns

    # For each number of links, the cheapest way to run that many.
    best: list[tuple[float, list[tuple[int, int]]]] = [(0.0, [])]
    for last in range(1, len(links) + 1):
        ways = []
        for first in reversed(range(last)):
            run = with_copy(tuple(chain[first:last]))
            cycles, runs = best[first]
            ways.append(
                (cycles + _best_plan(run, batch, threads, threads).cycles, [*runs, (first, last)])
            )
            if not (first and joinable[first - 1]):
                break
        best.append(min(ways))
    return best[-1][1]


def _strip_units(chain: tuple[Sized, ...], threads: int) -> tuple[int, int]:
    """The channels that a strip is a multiple of, and how many of those a group has."""
    link = chain[-1].link
    outputs, target = link.outputs // link.groups, link.target
    # The link before a channelwise one makes only the strip, which must suit it.
    maker = chain[-2].link if link.channelwise and len(chain) > 1 else link
    if link.channelwise and (maker.groups > 1 or maker.work.planar):
        return outputs, 1
    wide = sparse_columns(target)
    unit = wide if maker.may_be_sparse and outputs >= wide * min(threads, 2) else target.panel
    return unit, max(outputs // unit, 1) if link.channelwise else -(-outputs // unit)


@functools.cache
def _divisors(number: int) -> list[int]:
    return [each for each in range(1, number + 1) if number % each == 0]

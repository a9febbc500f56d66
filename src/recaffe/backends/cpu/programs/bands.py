"""The program of a chain of convolutions and poolings over two axes. See `kernels.bands`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from recaffe.backends.cpu.jit.arguments import float_bits
from recaffe.backends.cpu.jit.program import Program, Ref, rough_work, task_count
from recaffe.backends.cpu.kernels import bands as kernels
from recaffe.backends.cpu.kernels.sweeps import TABLE_SLACK
from recaffe.backends.cpu.programs import flipping
from recaffe.backends.cpu.programs.band_plans import Sized, plan, with_copy
from recaffe.backends.cpu.programs.common import LINE, round_up
from recaffe.backends.cpu.programs.links import AVERAGE, DENSE, DEPTHWISE, MAX, Link
from recaffe.backends.cpu.programs.maps import EpilogueForm, epilogue_arguments
from recaffe.errors import Error

#: From these sizes on, asking ahead for an image pays: for a product, and for any other link.
FAR_FOR_PRODUCTS, FAR_FLOATS = 1 << 17, 3 << 19
_LINK_WORDS = len(kernels.Link.names)
_NO_OPERATION = kernels.Operation.table_row()
_NO_OPERANDS = [-1, 0, 0, 0]


#: The operands that `measure` fills. The first is the address of its table, and the last two are
#: bytes into a thread's scratch.
SIZES = (
    "table",
    "total_rows",
    "shares",
    "strips",
    "band_rows",
    "unit",
    "units",
    "scratch",
    "buffers",
)


class Ends(NamedTuple):
    """A chain's input and output: their floats from pixel to pixel, and the output's sizes."""

    batch: int
    x_stride: int
    y_stride: int
    height: int
    width: int


class Measures(NamedTuple):
    table: list[int]
    #: The other `SIZES`.
    sizes: tuple[int, ...]
    worker_floats: int
    #: The arguments of `run_chain`: links with the copy before them if any, tasks, and their work.
    key: tuple[int, int, int]


def inner_operands(index: int) -> list[str]:
    """The names of the operands of a link that is not the last."""
    return [f"{name}{index}" for name in kernels.LINK_OPERANDS]


def inner_words(inner: Sequence[EpilogueForm]) -> list[list[int]]:
    """For each link, its last words. All but the last have the usual epilogue, with no residual."""
    words = [
        [4 * index, each.rectifier, float_bits(each.slope), float_bits(each.ceiling)]
        for index, each in enumerate(inner)
    ]
    return [*words, _NO_OPERANDS]


def run_chain(
    program: Program,
    count: int,
    tasks: int,
    work: int,
    inner: int,
    flips: Link | None,
    form: EpilogueForm,
) -> None:
    """So many `inner` links have operands. It `flips` the filters of a last, transposed link."""
    x, filters, y = program.operands("x", "filters", "y")
    sizes = dict(zip(SIZES, program.operands(*SIZES), strict=True))
    for name in SIZES[-2:]:
        sizes[name] = sizes[name]._replace(per_worker=1)
    if flips is not None:
        filters = flipping.flipped_here(program, flips, filters)
    names = [name for index in range(inner) for name in inner_operands(index)]
    operands = program.operands(*names)[0] if names else None
    epilogue = epilogue_arguments(program, form, y)
    program.count_work(tasks, work)
    program.launch(
        kernels.run_chain(),
        tasks,
        count=count,
        x=x,
        y=y,
        filters=filters,
        operands=operands,
        rows=Ref(0, 0, per_worker=1),
        epilogue=epilogue,
        formula=epilogue,
        **sizes,
    )


def measure(chain: tuple[Sized, ...], ends: Ends, own: list[list[int]], threads: int) -> Measures:
    """All that `run_chain` needs to know of the sizes. `own` is from `inner_words`."""
    batch, chain, work = ends.batch, with_copy(chain), 0.0
    if len(chain) > len(own):
        own = [_NO_OPERANDS, *own]
    for link, _, _, rows, columns in chain:
        work += batch * link.cycles * rows * columns
    cut = plan(chain, batch, threads, task_count(work, threads))

    # Back from the last link, with the most rows that it makes at once.
    rows = most_rows = cut.band_rows
    sources, buffers, scratch = [], 0, 0
    for position in range(len(chain) - 1, -1, -1):
        each = chain[position]
        link, height, width = each[:3]
        most_rows, scratch = max(most_rows, rows), max(scratch, _scratch(each, rows))
        if position == 0:
            limit = FAR_FOR_PRODUCTS if link.kind == DENSE else FAR_FLOATS
            is_far = batch * height * width * ends.x_stride > limit
            sources.append(
                _whole(is_far, height, width, link.channels, ends.x_stride, link.work.planar)
            )
            break
        source, floats, rows = _buffer(each, batch, rows, buffers)
        sources.append(source)
        buffers += round_up(floats, LINE)
    if max(buffers, scratch) >= 2**31:
        raise Error("with its padding, a blob is too large for 32-bit offsets")

    table: list[int] = []
    phases: list[int] = []
    for position, each in enumerate(chain):
        distance = (len(chain) + 1 - position) * _LINK_WORDS + len(phases)
        table += each.link.words
        table += *sources.pop(), each.rows, distance, *own[position]
        phases += each.link.phase_words
    is_far = batch * ends.height * ends.width * ends.y_stride > FAR_FLOATS
    output = _whole(is_far, ends.height, ends.width, 0, ends.y_stride, False)
    table += *_NO_OPERATION, *output, 0, 0, *_NO_OPERANDS, *phases
    # A thread's scratch holds the rows of a band, the links' scratch, and their buffers.
    first = round_up(6 * most_rows, LINE)
    second = first + round_up(scratch, LINE)
    sizes = batch * chain[-1].rows, *cut[:5], 4 * first, 4 * second
    key = len(chain), cut.shares * cut.strips, rough_work(work)
    return Measures(table, sizes, second + buffers, key)


def _whole(
    is_far: bool, height: int, width: int, channels: int, stride: int, planar: bool
) -> tuple[int, ...]:
    """A `Link`'s words from `height` to `is_far`, for an image that is there in full."""
    pixels = height * width
    strides = (
        (pixels * channels, width, 1, pixels)
        if planar
        else (pixels * stride, width * stride, stride, 1)
    )
    return height, width, *strides, 0, 0, 0, height, 1, 1 << 62, is_far


def _buffer(each: Sized, batch: int, rows: int, start: int) -> tuple[tuple[int, ...], int, int]:
    """The same words for a buffer; its floats; and the most rows that are put in it at once."""
    link, (height, width) = each.link, each.padded()
    (top, left), channels = link.pad if link.has_border else (0, 0), link.channels
    if link.work.planar:
        strides, lines = (width * channels, 1, width), channels
    else:
        # A depthwise link reads one vector of many pixels, which must not all fall in one set.
        pixel = channels + LINE if link.kind == DEPTHWISE and channels % 64 == 0 else channels
        strides, lines = (width * pixel, pixel, 1), 1
    down = link.stride[0]
    crossings = min(math.ceil((rows - 1) / each.rows), batch - 1)
    held = (rows - 1) * down + link.span[0] + crossings * max(height - each.rows * down, 0)
    held = min(held, batch * height)
    words = each.height, each.width, height * strides[0], *strides, start, top, left, height, lines
    return (*words, held * strides[0], 0), held * strides[0], min(held, batch * each.height)


def _scratch(each: Sized, rows: int) -> int:
    link = each.link
    if link.kind == DENSE:
        pixels, channels = rows * each.columns, link.channels // link.groups
        blocks = link.depth // channels * -(-channels // link.sparse_depth) * link.may_be_sparse
        return 2 * (pixels + blocks * min(pixels, link.sparse_rows)) + link.depth + 3 * TABLE_SLACK
    if link.kind in (MAX, AVERAGE):
        reach = (each.columns - 1) * link.stride[1] + link.span[1]
        return max(reach, link.pad[1] + each.width) * link.channels
    return 4 * link.work.window.kernel[0] + 4

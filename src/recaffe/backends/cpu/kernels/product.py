"""Products of matrices: blocks that fit the caches, around the sweeps of `kernels.sweeps`."""

from typing import NamedTuple

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    copy_floats,
    loop,
    maximum,
    minimum,
    select,
    vectors,
    when,
)
from recaffe.backends.cpu.jit.values import (
    Floats,
    Int,
    Lanes,
    Offsets,
    Trace,
    Words,
    as_int,
)
from recaffe.backends.cpu.kernels.epilogue import Block, Compiled, Epilogue
from recaffe.backends.cpu.kernels.sweeps import ADDS, OVERWRITES, StoredEpilogue, Sweep

#: A task's words: its ranges of m, n and k; offsets into A, B and C; and the channel of n = 0.
TASK_WORDS = 10
#: Packing reads short rows that lie far apart, which no CPU foresees by itself.
_ROWS_AHEAD = 8


class Left(NamedTuple):
    data: Floats
    rows: Offsets
    columns: Offsets
    #: If not null, consecutive rows are adjacent and columns far apart, which caches dislike. Each
    #: sweep is then copied here, where column k is at `packed_columns[k]`.
    packed: Floats
    packed_columns: Offsets


class Right(NamedTuple):
    data: Floats
    #: From one panel to the next; or, if `packed` is not null, from one plain row to the next.
    stride: Int
    #: Where to put a block of a plain matrix in panels.
    packed: Floats


class Result(NamedTuple):
    data: Floats
    rows: Offsets
    panel_stride: Int
    #: Whether to add to what is there.
    accumulates: Int


@kernel()
def multiply(
    task: Int,
    tasks: Words,
    a: Left,
    b: Right,
    c: Result,
    block_depth: Int,
    sweep_rows: Int,
    whole_sweep: Int,
    last_sweep: Int,
    epilogue: Epilogue,
) -> None:
    panel, s = Trace.target.panel, Sweep.local()
    s.set(c=c.data, pace=0, c_ahead=1, epilogue=StoredEpilogue.local())
    s.epilogue.set(**epilogue._asdict())
    m0, m1, n0, n1, k0, k1, a_offset, b_offset, c_offset, channel = tasks.row(task, TASK_WORDS)
    # An empty sum still has to be stored, so there is always one block of k.
    for k in loop(k0, maximum(k1, k0 + 1), block_depth):
        depth = minimum(k1 - k, block_depth)
        panels = Variable(b.data + (b_offset + n0 // panel * b.stride + k * panel))
        with when(b.packed != 0):
            _pack_right(b.data + (b_offset + k * b.stride + n0), b, depth, n1 - n0)
            panels.value = b.packed
        panel_stride = select(b.packed != 0, depth * panel, b.stride)

        for m in loop(m0, m1, sweep_rows):
            rows = minimum(m1 - m, sweep_rows)
            source, columns = Variable(a.data + a_offset), Variable(a.columns + k)
            with when(a.packed != 0):
                for row in loop(depth):
                    origin = source.value + a.rows[m]
                    _prefetch(origin + columns.value[minimum(row + _ROWS_AHEAD, depth - 1)], rows)
                    copy_floats(origin + columns.value[row], a.packed + a.packed_columns[row], rows)
                source.value, columns.value = a.packed + (0 - a.rows[m]), a.packed_columns

            s.set(a=source.value, a_columns=columns.value, a_rows=a.rows + m, c_rows=c.rows + m)
            s.set(rows=rows, depth=depth, finishes=select(k + depth >= k1, as_int(1), 0))
            s.mode = select((k > k0) | (c.accumulates != 0), as_int(ADDS), OVERWRITES)
            for n in loop(n0, n1, panel):
                block = panels.value + (n - n0) // panel * panel_stride
                s.set(b=block, ahead=block + panel_stride, channel=channel + n, columns=n1 - n)
                s.c_offset = c_offset + n // panel * c.panel_stride
                s.pass_to(select(n1 - n >= panel, whole_sweep, last_sweep))


@kernel()
def after_multiply(task: Int, tasks: Words, rows: Offsets, formula: Compiled) -> None:
    m0, m1, n0, n1, _, _, _, _, c_offset, channel = tasks.row(task, TASK_WORDS)
    offsets = (rows + m0).address()
    formula.apply(Block(c_offset + n0, offsets, 0, m1 - m0, channel + n0, n1 - n0), task)


def _prefetch(row: Floats, count: Int) -> None:
    for line in loop(0, count, 16):
        row.prefetch(line)


def _pack_right(source: Floats, b: Right, depth: Int, columns: Int) -> None:
    panel = Trace.target.panel
    for k in loop(depth):
        _prefetch(source + (k + _ROWS_AHEAD) * b.stride, columns)
        for lanes in vectors(columns):
            place = lanes.start // panel * (depth * panel) + k * panel + lanes.start % panel
            b.packed[Lanes(place)] = (source + k * b.stride)[lanes]

"""The products in the middle of Winograd's convolution."""

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import loop, minimum, select
from recaffe.backends.cpu.jit.values import Floats, Int, Offsets, Trace, Words, as_int
from recaffe.backends.cpu.kernels.sweeps import (
    OVERWRITES,
    RESUMES,
    TABLE_SLACK,
    StoredEpilogue,
    Sweep,
    fill_table,
)
from recaffe.backends.cpu.kernels.winograd import Spectrum

_SWEEP_ROWS = 96


@kernel()
def multiply_spectra(
    task: Int,
    tasks: Words,
    x: Spectrum,
    y: Spectrum,
    filters: Floats,
    filter_stride: Int,
    channels: Int,
    block_depth: Int,
    tables: Offsets,
    whole_sweep: Int,
    last_sweep: Int,
    c_ahead: Int,
) -> None:
    """For each element of the square: tiles by channels, times channels by outputs.

    A task is a number of tiles, a range of elements and a range of outputs.
    """
    rows, first, last, n0, n1 = tasks.row(task, 5)
    a_rows, c_rows, columns = (tables + (rows + TABLE_SLACK) * index for index in range(3))
    fill_table(a_rows, 0, x.tile_stride, rows)
    fill_table(c_rows, 0, y.tile_stride, rows)
    fill_table(columns, 0, 1, channels)
    s, panel, sweeps = Sweep.local(), Trace.target.panel, (rows + (_SWEEP_ROWS - 1)) // _SWEEP_ROWS
    s.set(finishes=0, pace=0, c_ahead=c_ahead, epilogue=StoredEpilogue.local())
    s.epilogue.set(upcoming=0)
    for element in loop(first, last):
        s.set(a=x.data + element * x.element_stride, c=y.data + element * y.element_stride)
        for k in loop(0, channels, block_depth):
            s.set(a_columns=columns + k, depth=minimum(channels - k, block_depth))
            s.set(mode=select(k > 0, as_int(RESUMES), OVERWRITES))
            for number in loop(sweeps):
                m = number * rows // sweeps
                s.set(a_rows=a_rows + m, c_rows=c_rows + m, rows=(number + 1) * rows // sweeps - m)
                for n in loop(n0, n1, panel):
                    b = filters + (element * filter_stride + n * channels + k * panel)
                    s.set(b=b, ahead=b + channels * panel, c_offset=n, columns=n1 - n)
                    s.pass_to(select(n1 - n >= panel, whole_sweep, last_sweep))

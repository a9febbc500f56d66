"""A band of a convolution, as a product of its windows and the filters. See `kernels.sweeps`."""

from collections.abc import Iterator

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    bit_count,
    lane_bits,
    loop,
    maximum,
    minimum,
    select,
    when,
)
from recaffe.backends.cpu.jit.values import Floats, Int, Lanes, Offsets, Trace, Words, as_int, width
from recaffe.backends.cpu.kernels.bands import Band
from recaffe.backends.cpu.kernels.sweeps import (
    OVERWRITES,
    RESUMES,
    TABLE_SLACK,
    TILE_ROWS,
    Sweep,
    fill_table,
    sparse_columns,
)

#: So many panels share out the asking for the next pixels.
_ASKING = 3


@kernel()
def convolve_band(address: Int) -> None:
    """The scratch is for two tables with an entry for each pixel, one for each k, and `present`."""
    band, s, panel = Band.at(address), Sweep.local(), Trace.target.panel
    link, phase, pixels = band.link, band.phase, band.count * band.width
    a_rows = Offsets(band.scratch.raw)
    c_rows, columns = a_rows + (pixels + TABLE_SLACK), a_rows + (pixels + TABLE_SLACK) * 2
    depth = phase.taps_down * phase.taps_across * link.channels
    present = Words((columns + (depth + TABLE_SLACK) // 2 * 2).raw)
    _fill_tables(band, a_rows, c_rows, columns)
    s.set(c=band.y, epilogue=band.epilogue, panel_stride=depth * panel)
    ends_chain = link[1].phase_count == 0
    s.c_ahead = select(ends_chain, band.y_step * (3 * TILE_ROWS), 0)

    def sweeps(most: Int) -> Iterator[None]:
        count = (pixels + most - 1) // most
        for number in loop(count):
            first = number * pixels // count
            s.set(a_rows=a_rows + first, c_rows=c_rows + first)
            s.rows = (number + 1) * pixels // count - first
            yield

    def set_block(k: Int, size: Int) -> None:
        s.set(a_columns=columns + k, depth=size, mode=select(k > 0, as_int(RESUMES), OVERWRITES))
        s.finishes = select(k + size >= depth, as_int(1), 0)

    for group in loop(band.first // link.outputs, (band.last + link.outputs - 1) // link.outputs):
        channel = group * link.outputs
        first, last = maximum(band.first - channel, 0), minimum(band.last - channel, link.outputs)
        filters = band.filters + group * ((link.outputs + (panel - 1)) // panel * panel) * depth
        s.a = band.x + group * link.channels * link.channel_stride
        wide, rest = sparse_columns(Trace.target), Variable(first)

        with when((link.sparse_sweep != 0) & (last - first >= wide) & (depth > 0)):
            density = _density(s.a, a_rows, pixels, columns, link.channels, depth // link.channels)
            with when((density < link.sparse_limit) | (pixels == 1)):
                rest.value = last - (last - first) % wide
                for _ in sweeps(link.sparse_rows):
                    for n in loop(first, rest.value, wide):
                        s.set(c_offset=channel + n, channel=channel + n)
                        s.set(present=present, is_known=select(n > first, as_int(1), 0))
                        for tap in loop(0, depth, link.channels):
                            for k in loop(tap, tap + link.channels, link.sparse_depth):
                                set_block(k, minimum(tap + link.channels - k, link.sparse_depth))
                                b, end = filters + (n * depth + k * panel), s.depth * panel
                                beyond = select(s.finishes != 0, (wide - panel) * depth, 0)
                                s.set(b=b, ahead=b + (end + beyond))
                                s.pass_to(link.sparse_sweep)
                                s.present += s.rows

        with when(rest.value < last):
            streams = (link.is_far != 0) & (band.x_step == depth) & (rest.value == first)
            streams &= link.dense_depth >= depth
            # An empty sum still has to be stored, so there is always one block of k.
            for k in loop(0, maximum(depth, 1), link.dense_depth):
                set_block(k, minimum(depth - k, link.dense_depth))
                for _ in sweeps(link.sweep_rows):
                    for n in loop(rest.value, last, panel):
                        b = filters + (n * depth + k * panel)
                        s.set(c_offset=channel + n, channel=channel + n, columns=last - n)
                        s.set(b=b, ahead=b + depth * panel, pace=0)
                        with when(streams & (n - first < _ASKING * panel)):
                            # The first few panels share out the next sweep's pixels.
                            askers = minimum((last - first + (panel - 1)) // panel, _ASKING)
                            share = s.rows + s.rows * ((n - first) // panel) // askers
                            s.ahead = s.a + (s.a_rows[0] + share * depth)
                            s.pace = TILE_ROWS // askers
                        s.pass_to(select(last - n >= panel, link.whole_sweep, link.last_sweep))


def _fill_tables(band: Band, a_rows: Offsets, c_rows: Offsets, columns: Offsets) -> None:
    for index in loop(band.count):
        x_offset, y_offset, _ = band.rows.row(index, 3)
        fill_table(a_rows + index * band.width, x_offset, band.x_step, band.width)
        fill_table(c_rows + index * band.width, y_offset, band.y_step, band.width)
    link, phase = band.link, band.phase
    for i in loop(phase.taps_down):
        for j in loop(phase.taps_across):
            tap = (
                i * link.dilation_down * link.row_stride
                + j * link.dilation_across * link.pixel_stride
            )
            place = columns + (i * phase.taps_across + j) * link.channels
            fill_table(place, tap, link.channel_stride, link.channels)


def _density(
    a: Floats, rows: Offsets, pixels: Int, columns: Offsets, channels: Int, taps: Int
) -> Int:
    """How many of 256 scattered elements of A are not zero."""
    count = Variable(as_int(0))
    for sample in loop(256 // width()):
        row, tap, channel = (
            (sample * step & 0xFFFF) * size >> 16
            for step, size in ((40503, pixels), (27146, taps), (47976, channels - (width() - 1)))
        )
        values = a[Lanes(rows[row] + columns[tap * channels] + channel)]
        count.value += bit_count(lane_bits(~(values == 0)))
    return count.value

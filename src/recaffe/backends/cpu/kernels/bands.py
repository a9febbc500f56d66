"""Running a chain of windowed ops over *bands* of rows that stay in the cache.

Each *link* of a chain is a convolution, a pooling or a copy. A task takes a few rows of the last
link's output at a time, works out which new rows each link before it must supply, and has those
made. They go to small buffers of the worker's, with borders of zeros where the next link pads, and
only the rows that windows share are kept from one band to the next.

Rows are counted through the whole batch. The links' own kernels know nothing of images, padding or
buffers: they get a `Band`.
"""

from collections.abc import Iterator

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    copy_floats,
    either,
    loop,
    maximum,
    minimum,
    select,
    when,
    zero_floats,
)
from recaffe.backends.cpu.jit.records import Record
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Row, Words, as_int
from recaffe.backends.cpu.kernels.epilogue import Block, Compiled, Epilogue
from recaffe.backends.cpu.kernels.sweeps import StoredEpilogue

MOST_LINKS = 8
#: The operands of each link but the last.
LINK_OPERANDS = ("filters", "scale", "shift", "slopes")


class Phase(Record):
    """The pixels of a transposed convolution that meet the same taps. Others have one phase."""

    function: Int
    taps_down: Int
    taps_across: Int
    #: Where its first tap is within a window, and its first pixel within the output.
    source_row: Int
    source_column: Int
    target_row: Int
    target_column: Int
    #: Where its filters start. For depthwise ones, also the steps from tap to tap.
    filters: Int
    filter_down: Int
    filter_across: Int


class Operation(Record):
    """What a link does, whatever the sizes."""

    #: Of one group.
    channels: Int
    outputs: Int
    groups: Int
    #: Whether each output channel reads that of the input alone.
    channelwise: Int
    #: A window covers `span` rows. If the source has no border, the first starts above and left.
    span: Int
    stride_down: Int
    stride_across: Int
    dilation_down: Int
    dilation_across: Int
    above: Int
    before: Int
    #: How far apart the output pixels of one phase are.
    step_down: Int
    step_across: Int
    phase_count: Int
    #: A product's sweeps: for a whole panel, for the last one, and perhaps a sparse one, which pays
    #: if fewer than `sparse_limit` of 256 inputs are not zero.
    whole_sweep: Int
    last_sweep: Int
    sparse_sweep: Int
    sparse_limit: Int
    sparse_depth: Int
    sparse_rows: Int
    dense_depth: Int
    sweep_rows: Int


class Link(Operation):
    """An operation and its source. After the last link comes one for the chain's output."""

    height: Int
    width: Int
    image_stride: Int
    row_stride: Int
    pixel_stride: Int
    channel_stride: Int
    #: A buffer's start in the scratch, its border, and its rows for each image. If its channels are
    #: planar, a row has a line for each.
    buffer: Int
    top: Int
    left: Int
    padded_height: Int
    lines: Int
    #: The floats after which a buffer's rows wrap round. Only a `channelwise` link lets them.
    capacity: Int
    #: Whether it is so large that asking for it ahead pays.
    is_far: Int
    #: The rows of windows in each image.
    rows: Int
    #: How many words after the link's own its phases are.
    phases: Int
    #: Unless it is the last link: where its `LINK_OPERANDS` are, or -1; and its rectifier.
    operands: Int
    rectifier: Int
    slope: Float
    ceiling: Float

    def reach(self, row: Int, beyond: Int | int) -> Int:
        """The source's row that is so far below the start of a row's windows."""
        height = self.padded_height
        inside = row % self.rows * self.stride_down - self.above + beyond
        return row // self.rows * height + minimum(maximum(inside, 0), height)

    def wrapped(self, offset: Int) -> Int:
        return select(offset >= self.buffer + self.capacity, offset - self.capacity, offset)

    def unpadded(self, row: Int) -> Int:
        inside = row % self.padded_height - self.top
        return row // self.padded_height * self.height + minimum(maximum(inside, 0), self.height)


class Band(Record):
    """Some rows of one phase of one link, and a range of output channels."""

    link: Link
    phase: Phase
    #: For each row: where its first window is in x, its first pixel in y, and the window's top row.
    #: A channelwise link is given the start of that row instead, and must wrap it.
    rows: Words
    count: Int
    #: The pixels of a row, and the floats from one to the next.
    width: Int
    x_step: Int
    y_step: Int
    x: Floats
    y: Floats
    filters: Floats
    first: Int
    last: Int
    epilogue: StoredEpilogue
    scratch: Floats

    def each_row(self) -> Iterator[list[Int]]:
        for index in loop(self.count):
            yield self.rows.row(index, 3)


class _Progress(Record):
    #: The rows that the link is to make now.
    first: Int
    last: Int
    #: The row at the start of its source's buffer, and the end of those that are there.
    low: Int
    high: Int


@kernel()
def run_chain(
    task: Int,
    table: Words,
    count: Int,
    total_rows: Int,
    shares: Int,
    strips: Int,
    band_rows: Int,
    unit: Int,
    units: Int,
    x: Floats,
    y: Floats,
    filters: Floats,
    operands: Row,
    buffers: Floats,
    rows: Words,
    scratch: Floats,
    epilogue: Epilogue,
    formula: Compiled,
) -> None:
    """A task is one of `shares` ranges of rows and one of `strips` ranges of channels.

    Each group's channels are `units` pieces of `unit`, of which the last takes what is left.
    """
    links, progress = Link(table), _Progress.local(MOST_LINKS)
    final, output, band = links[count - 1], links[count], Band.local()
    share, strip = task // strips, task % strips
    pieces = [(strip + end) * units * final.groups // strips for end in (0, 1)]
    first, last = (piece // units * final.outputs + piece % units * unit for piece in pieces)
    band.set(rows=rows, scratch=scratch, epilogue=StoredEpilogue.local())
    for index in loop(count):
        progress[index].set(low=0, high=0)

    start = share * total_rows // shares
    length = (share + 1) * total_rows // shares - start
    bands = (length + band_rows - 1) // band_rows
    for number in loop(bands):
        ends = [start + (number + end) * length // bands for end in (0, 1)]
        progress[count - 1].set(first=ends[0], last=ends[1])
        for back in loop(1, count):
            index = count - back
            _make_room(links[index], progress[index], buffers)
        for index in loop(count):
            link, is_last = links[index], index == count - 1
            # A link that only feeds one strip makes no other channels.
            in_strip = is_last | ((final.channelwise != 0) & (index == count - 2) & (strips > 1))
            band.set(link=link, x=select(index == 0, x, buffers), y=select(is_last, y, buffers))
            band.first = select(in_strip, first, 0)
            band.last = select(in_strip, last, link.groups * link.outputs)
            for ends_chain in either(is_last):
                if ends_chain:
                    band.filters = filters
                    band.epilogue.set(**epilogue._asdict())
                else:
                    _set_inner_operands(band, link, operands)
            low = select(is_last, 0, progress[minimum(index + 1, count - 1)].low)
            _run_link(band, progress[index], low)
        with when(formula.function != 0):
            top, bottom = (_output_row(final, end) for end in ends)
            stride, pixels = output.pixel_stride, (bottom - top) * output.width
            block = Block(top * output.row_stride + first, 0, stride, pixels, first, last - first)
            formula.apply(block, task)


def _output_row(link: Link, row: Int) -> Int:
    return row // link.rows * link[1].height + row % link.rows * link.step_down


def _set_inner_operands(band: Band, link: Link, operands: Row) -> None:
    stored = band.epilogue
    stored.set(scale=0, shift=0, slopes=0, residual=0, upcoming=0)
    stored.set(rectifier=link.rectifier, slope=link.slope, ceiling=link.ceiling)
    with when(link.operands >= 0):
        band.filters = Floats.at(operands[link.operands])
        for index, name in enumerate(LINK_OPERANDS[1:], 1):
            setattr(stored, name, operands[link.operands + index])


def _make_room(link: Link, progress: _Progress, buffers: Floats) -> None:
    """Keep the rows that are still needed, draw the new ones' borders, and ask for their pixels."""
    before = progress[-1]
    before.set(first=0, last=0)
    with when(progress.first < progress.last):
        low = link.reach(progress.first, 0)
        new = maximum(progress.high, low)
        high = maximum(link.reach(progress.last - 1, link.span), new)
        buffer, stride = buffers + link.buffer, link.row_stride
        # A product needs its rows evenly spaced, so they are moved up instead of wrapping.
        kept = select(link.channelwise != 0, 0, new - low)
        copy_floats(buffer + (low - progress.low) * stride, buffer, kept * stride)
        low -= select(link.channelwise != 0, low % (link.capacity // stride), 0)
        line = stride // link.lines
        start, end = link.left * link.pixel_stride, (link.left + link.width) * link.pixel_stride
        with when((link.padded_height > link.height) | (end - start < line)):
            within = Variable(new % link.padded_height)
            for row in loop(new - low, high - low):
                real = (within.value >= link.top) & (within.value < link.top + link.height)
                place = link.wrapped(link.buffer + row * stride)
                for offset in loop(place, place + stride, line):
                    zero_floats(buffers + offset, select(real, start, end))
                    zero_floats(buffers + (offset + end), line - end)
                within.value = select(within.value + 1 < link.padded_height, within.value + 1, 0)
        progress.set(low=low, high=high)
        before.set(first=link.unpadded(new), last=link.unpadded(high))


def _run_link(band: Band, progress: _Progress, target_low: Int) -> None:
    link, filters = band.link, band.filters
    target = link[1]
    band.x_step = link.stride_across * link.pixel_stride
    band.y_step = link.step_across * target.pixel_stride
    for number in loop(link.phase_count):
        phase = Phase(link.words + link.phases)[number]
        x_origin = link.buffer + (phase.source_row - progress.low) * link.row_stride
        x_origin += select(link.channelwise != 0, 0, phase.source_column) * link.pixel_stride
        y_origin = target.buffer + (target.top - target_low) * target.row_stride
        y_origin += (target.left + phase.target_column) * target.pixel_stride
        image, row = Variable(progress.first // link.rows), Variable(progress.first % link.rows)
        count = Variable(as_int(0))
        for _ in loop(progress.first, progress.last):
            top, line = row.value * link.stride_down - link.above, row.value * link.step_down
            line += phase.target_row
            with when(line < target.height):
                words = band.rows + count.value * 3
                words[0] = x_origin + image.value * link.image_stride + top * link.row_stride
                place = y_origin + image.value * target.image_stride + line * target.row_stride
                words[1] = target.wrapped(place)
                words[2] = top + phase.source_row
                count.value += 1
            wraps = row.value + 1 == link.rows
            image.value, row.value = select(wraps, image.value + 1, image.value), row.value + 1
            row.value = select(wraps, 0, row.value)
        pixels = (target.width - phase.target_column + link.step_across - 1) // link.step_across
        with when((count.value > 0) & (pixels > 0)):
            band.set(phase=phase, filters=filters + phase.filters, count=count.value, width=pixels)
            band.pass_to(phase.function)


@kernel()
def copy_band(address: Int) -> None:
    band = Band.at(address)
    source, target, channels = band.link, band.link[1], band.last - band.first
    is_planar = target.lines > 1
    is_dense = (band.x_step == channels) & (band.y_step == channels)
    pieces = select(is_planar, target.lines, select(is_dense, as_int(1), band.width))
    length = select(is_planar, band.width, select(is_dense, band.width * channels, channels))
    x_step = select(is_planar, source.channel_stride, band.x_step)
    y_step = select(is_planar, target.channel_stride, band.y_step)
    x, y = band.x + band.first, band.y + band.first
    for x_offset, y_offset, _ in band.each_row():
        for piece in loop(pieces):
            copy_floats(x + (x_offset + piece * x_step), y + (y_offset + piece * y_step), length)

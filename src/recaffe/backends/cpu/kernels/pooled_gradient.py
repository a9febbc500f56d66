"""The gradient of the weights of a convolution under a max pooling, where most of dy is zero.

The roles are the reverse of `filter_gradient`'s: each output adds up the windows of x at which its
dy is not zero. The windows are packed a *chunk* of vectors at a time, in the order of x's memory.
The sums are (chunk, output, element of the chunk).
"""

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    blocks,
    first_lanes,
    local_array,
    loop,
    minimum,
    select,
    vectors,
    when,
    zero_floats,
)
from recaffe.backends.cpu.jit.values import (
    Float,
    Floats,
    Int,
    Lanes,
    Offsets,
    Trace,
    Words,
    width,
)
from recaffe.backends.cpu.kernels.filter_gradient import Source
from recaffe.backends.cpu.kernels.filter_tiles import (
    Lines,
    SparseRows,
    sparse_depth,
)

#: The vectors that a chunk may have.
CHUNKS = (4, 6, 8, 10)


@kernel(count=CHUNKS)
def pooled_filter_gradient(
    task: Int,
    cuts: Words,
    x: Source,
    pieces: Words,
    chunk_cuts: Words,
    chunks: Int,
    dy: Floats,
    outputs: Int,
    shares: Floats,
    share_stride: Int,
    block: SparseRows,
    packed: Floats,
    addresses: Words,
    *,
    count: int,
) -> None:
    """The cuts count pixels, and a share ends with the sums of dy.

    A *piece* is at most a vector of a window: where it is in that, where in its chunk, its length.
    """
    most, size = sparse_depth(Trace.target), count * width()
    # A piece is stored as a whole vector, so a packed window has room for one more.
    step, share = size + width(), shares + task * share_stride
    biases, windows = share + chunks * outputs * size, local_array(Offsets, most + width())
    zero_floats(share, share_stride)
    zero_floats(packed, most * step)
    for p in loop(cuts[task], cuts[task + 1], most):
        depth, first = minimum(cuts[task + 1] - p, most), dy + p * outputs
        x.find_windows(p, depth, windows)
        for lanes in vectors(outputs):

            def load(k: Int, lanes: Lanes = lanes, first: Floats = first) -> Float:
                return (first + k * outputs)[lanes]

            biases[lanes] += block.fill(lanes.start, load, depth)
        lines = Lines(addresses)
        lines.add_run(first + most * outputs, most * outputs)
        lines.spread_over(chunks * outputs)
        for chunk in loop(chunks):
            for piece in loop(chunk_cuts[chunk], chunk_cuts[chunk + 1]):
                source, target, length = pieces.row(piece, 3)
                mask = first_lanes(length)
                for start, pixels in blocks(0, depth, 4):
                    for k in (start + i for i in range(pixels)):
                        packed[Lanes(k * step + target)] = (x.data + source)[
                            Lanes(windows[k], mask)
                        ]
            for output in loop(outputs):
                lines.ask_for_all()
                sums = share + (chunk * outputs + output) * size
                for index, total in enumerate(block.times(output, packed, step, count)):
                    sums[Lanes(index * width())] += total.value


@kernel()
def scatter_filter_gradient(
    task: Int,
    cuts: Words,
    sums: Floats,
    order: Offsets,
    rows: Int,
    size: Int,
    outputs: Int,
    dw: Floats,
    adds: Int,
    db: Floats,
    adds_to_bias: Int,
) -> None:
    """Into panels. The cuts count outputs, and element j of a window is row `order[j]`."""
    panel, chunks = Trace.target.panel, (rows + size - 1) // size
    for output in loop(cuts[task], cuts[task + 1]):
        column = dw + (output // panel * panel * rows + output % panel)
        for chunk in loop(chunks):
            source, places = sums + (chunk * outputs + output) * size, order + chunk * size
            for j in loop(minimum(rows - chunk * size, size)):
                place = places[j] * panel
                column[place] = select(adds != 0, column[place], 0) + source[j]
        with when(db != 0):
            old = select(adds_to_bias != 0, db[output], 0)
            db[output] = old + sums[chunks * outputs * size + output]

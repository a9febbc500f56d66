"""A sweep for so few columns that most of a vector would be idle. See `kernels.sweeps`."""

from collections.abc import Sequence
from typing import Any

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import Variable, fma, local_array, loop, minimum, when, zeros
from recaffe.backends.cpu.jit.shuffles import lane_sums
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Lanes, Trace, integer_type, width
from recaffe.backends.cpu.kernels.epilogue import Epilogue
from recaffe.backends.cpu.kernels.sweeps import RESUMES, Sweep

NARROW_COLUMNS, NARROW_DEPTH = 4, 512


class _Scattered(Floats):
    """Indexed by a list, it gives a vector of the elements at those offsets."""

    def __getitem__(self, offsets: Any) -> Float:
        vector = zeros().raw
        for lane, offset in enumerate(offsets):
            element = super().__getitem__(offset).raw
            vector = Trace.builder.insert_element(vector, element, integer_type(32)(lane))
        return Float(vector)


@kernel(count=range(1, NARROW_COLUMNS + 1))
def narrow_sweep(address: Int, *, count: int) -> None:
    """For `count` columns. The vectors run along k, so A's columns come in adjacent vectors."""
    s, panel = Sweep.at(address), Trace.target.panel
    height = min(width() // count, 8)
    b = local_array(Floats, count * NARROW_DEPTH)
    for k in loop(s.depth):
        for n in range(count):
            b[k + n * NARROW_DEPTH] = s.b[k * panel + n]
    for m in loop(0, s.rows, height):
        rows = [minimum(m + row, s.rows - 1) for row in range(height)]
        sources, columns = [s.a + s.a_rows[row] for row in rows], s.a_columns
        sums = [Variable(zeros()) for _ in range(height * count)]
        for k in loop(0, s.depth, width()):
            right = [b[Lanes(k + n * NARROW_DEPTH)] for n in range(count)]
            for row, source in enumerate(sources):
                left = source[Lanes(columns[k])]
                for vector, total in zip(right, sums[row * count :], strict=False):
                    total.value = fma(left, vector, total.value)
        spare = [zeros()] * (width() - len(sums))
        result = Variable(lane_sums([total.value for total in sums] + spare))
        places = [s.c_offset + s.c_rows[row] + n for row in rows for n in range(count)]
        _finish(s, result, [s.channel + n for _ in rows for n in range(count)], places)


def _finish(s: Sweep, result: Variable[Float], channels: Any, places: Sequence[Int]) -> None:
    with when(s.mode == RESUMES):
        result.value += _Scattered(s.c.raw)[places]
    with when(s.finishes != 0):
        fields = [getattr(s.epilogue, name) for name in Epilogue._fields]
        arrays: Any = (_Scattered(each.raw) if type(each) is Floats else each for each in fields)
        cells: Any = [[places]]
        Epilogue(*arrays).apply([[result]], [channels], cells)
    vector, c = result.value.raw, s.c
    for lane, place in enumerate(places):
        c[place] = Float(Trace.builder.extract_element(vector, integer_type(32)(lane)))

"""`Finish` for kernels: scale, shift, residual and rectifier, applied to values in registers."""

from collections.abc import Sequence
from typing import NamedTuple

from recaffe.backends.cpu.jit.language import Variable, either, fma, maximum, minimum, select, when
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Lanes

NO_RECTIFIER, PLAIN_RECTIFIER, GENERAL_RECTIFIER = range(3)


class Finishing(NamedTuple):
    """Arrays that are not wanted are null. The residual is laid out like the output."""

    scale: Floats
    shift: Floats
    residual: Floats
    rectifier: Int
    slopes: Floats
    slope: Float
    ceiling: Float

    def apply(
        self,
        rows: Sequence[Sequence[Variable[Float]]],
        channels: Sequence[Lanes],
        places: Sequence[Sequence[Lanes]],
    ) -> None:
        """Finish `rows[i][j]`, which holds `channels[j]` and is bound for `places[i][j]`.

        Each choice is made once for all the rows, so it costs little to make it at run time.
        """
        cells = [
            (value, column, place)
            for row, row_places in zip(rows, places, strict=True)
            for column, (value, place) in enumerate(zip(row, row_places, strict=True))
        ]
        with when(self.shift != 0):
            shifts = [self.shift[lanes] for lanes in channels]
            for scaled in either(self.scale != 0):
                scales = [self.scale[lanes] for lanes in channels] if scaled else []
                for value, column, _ in cells:
                    x, shift = value.value, shifts[column]
                    value.value = fma(x, scales[column], shift) if scaled else x + shift
        with when(self.residual != 0):
            for value, _, place in cells:
                value.value += self.residual[place]
        with when(self.rectifier == PLAIN_RECTIFIER):
            for value, _, _ in cells:
                value.value = maximum(value.value, 0)
        with when(self.rectifier == GENERAL_RECTIFIER):
            slopes = [self.slope_of(lanes) for lanes in channels]
            for value, column, _ in cells:
                x = value.value
                value.value = select(x < 0, x * slopes[column], minimum(x, self.ceiling))

    def slope_of(self, channels: Lanes) -> Float:
        slope = Variable(self.slope.splat())
        with when(self.slopes != 0):
            slope.value = self.slopes[channels]
        return slope.value

"""How far float32 may stray from the exact answer.

Some answers are not fixed to four digits by their inputs: a sum that cancels, or a gradient next to
a kink. So the oracle runs three times. One run is exact. The other two add errors of float32's size
to each result, and settle near-ties in opposite ways. An array on which the runs disagree is
ill-conditioned, whatever the net under test gave, and is not compared.
"""

import numpy as np

_DRAWS = np.random.RandomState(1).standard_normal(1 << 17)
#: The deviation of the error that is added, as a share of the value.
ERROR = 4e-7
#: Values closer than this share of their array's largest may come in either order.
NEAR = 1e-5
#: A computed value that is within this share of a tie may become either bfloat16 beside it.
NEAR_TIE = 1e-6


class Rounding:
    """`lean` is 0 for the exact run, and 1 or -1 for the others."""

    def __init__(self, lean=0, bfloat16=False):
        self.lean, self.bfloat16 = lean, bfloat16
        self._position = 1000 * (lean + 1)

    def each(self, x):
        """`x`, with errors in proportion to each element."""
        return x * (1 + self._errors(x)) if self.lean else x

    def sums(self, x):
        """`x`, with errors in proportion to a typical element, as sums of many terms have."""
        if not self.lean:
            return x
        return x + self._errors(x) * np.sqrt(np.vdot(x, x) / x.size)

    def factor(self, x):
        """`x` as a product takes it."""
        if not self.bfloat16:
            return x
        is_computed = x != x.astype(np.float32)
        fraction, exponent = np.frexp(x * (1 + self.lean * NEAR_TIE * is_computed))
        return np.ldexp(np.rint(fraction * 256), exponent - 8)

    def positive(self, x):
        """Where `x` is above 0."""
        if not self.lean:
            return x > 0
        return (x != 0) & (x > -self.lean * NEAR * np.abs(x).max())

    def sign(self, x):
        return np.where(self.positive(x), 1.0, -1.0) * (x != 0)

    def winner(self, candidates):
        """The index on axis 0 of the largest. Of equal ones, the first wins."""
        first = candidates.argmax(0)
        if not self.lean:
            return first
        gaps = candidates.max(0) - candidates
        near = gaps <= NEAR * np.abs(candidates[np.isfinite(candidates)]).max(initial=0)
        chosen = near.argmax(0) if self.lean < 0 else len(near) - 1 - near[::-1].argmax(0)
        return np.where((near & (gaps > 0)).any(0), chosen, first)

    def _errors(self, x):
        self._position = (self._position * 31 + 7919) % (len(_DRAWS) // 2)
        pool = _DRAWS[self._position :]
        draws = pool[: x.size] if x.size <= len(pool) else np.resize(pool, x.size)
        return ERROR * draws.reshape(x.shape)

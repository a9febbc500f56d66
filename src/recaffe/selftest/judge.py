"""Whether a backend's results are the reference's, but for rounding."""

import math

import numpy as np

from recaffe.backends import get_backend
from recaffe.precision import BFLOAT16, FLOAT32, INT8
from recaffe.selftest.cases import Case, Results

#: The error that any array may have, as a share of its length.
_TOLERANCES = {FLOAT32: 1e-4, BFLOAT16: 3e-3, INT8: 5e-3}
#: A few times what another order of summing does to a layer's results.
_JITTERS = {FLOAT32: 5e-6, BFLOAT16: 1e-4, INT8: 1e-4}
_TF32_TOLERANCE, _TF32_JITTER = 3e-3, 1e-3
_JITTERED_RUNS, _MARGIN = 3, 5


class Judge:
    """An array may be off by the tolerance, and by what the reference itself is off when the
    parameters are jittered. That covers sums that cancel, gradients at kinks, and ties."""

    def __init__(self, case: Case, precision: str) -> None:
        self._case, self._precision = case, precision
        self._expected = case.results(get_backend("reference"), precision)
        self._noises: dict[tuple[float, int], dict[str, float]] = {}

    def compare(self, results: Results, has_tf32: bool = False) -> tuple[bool, str]:
        tolerance, jitter = _TOLERANCES[self._precision], _JITTERS[self._precision]
        if has_tf32:
            tolerance, jitter = max(tolerance, _TF32_TOLERANCE), _TF32_JITTER
        errors = self._errors(results)
        doubted = [name for name, error in errors.items() if error > tolerance]
        largest = max((error for error in errors.values() if error <= tolerance), default=0)
        sensitive = len(doubted)
        for run in range(_JITTERED_RUNS):
            if doubted:
                noise = self._noise(jitter, run)
                doubted = [n for n in doubted if errors[n] > tolerance + _MARGIN * noise[n]]
        if doubted:
            first, error = doubted[0], errors[doubted[0]]
            how = f"by {error:.1e}" if math.isfinite(error) else "in shape or in what is finite"
            return False, f"{len(doubted)} of {len(errors)} arrays differ, first {first} {how}"
        if sensitive > len(errors) // 2 and np.median(list(errors.values())) > 0.1:
            return False, "rounding alone changes most of this net's results; try -weights"
        words = f"{len(errors) - sensitive} arrays within {largest:.0e}"
        return True, words + (f", {sensitive} within their own noise" if sensitive else "")

    def _noise(self, jitter: float, run: int) -> dict[str, float]:
        if (jitter, run) not in self._noises:
            results = self._case.results(get_backend("reference"), self._precision, jitter, run)
            self._noises[jitter, run] = self._errors(results)
        return self._noises[jitter, run]

    def _errors(self, results: Results) -> dict[str, float]:
        return {name: _error(results.get(name), array) for name, array in self._expected.items()}


def _error(found: np.ndarray | None, expected: np.ndarray) -> float:
    if found is None or found.shape != expected.shape:
        return math.inf
    finite = np.isfinite(expected)
    if not np.array_equal(finite, np.isfinite(found)):
        return math.inf
    wanted = expected[finite].astype(np.float64)
    distance = float(np.linalg.norm(found[finite] - wanted))
    return distance and distance / max(float(np.linalg.norm(wanted)), 1e-30)

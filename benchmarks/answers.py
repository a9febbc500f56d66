"""Whether two contestants computed the same thing."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from benchmarks.peers import Unavailable

#: A net's outputs, in order.
Answer = list[np.ndarray]
#: How far answers may differ, as a share of the range of their values. Some peers trade precision
#: for speed, and leaving them out would flatter us.
_TOLERANCE = 3e-3
#: The share of boxes that both must have. Rounding decides between nearly equal scores.
_SAME_BOXES = 0.95
#: The same two in a lower precision, where this only tells that a contestant runs the right net.
#: `benchmarks.accuracy` measures how well.
_ROUGH_TOLERANCE, _ROUGH_SAME_BOXES = 0.1, 0.5


def read_answer(path: Path) -> Answer:
    with np.load(path) as stored:
        return list(stored.values())


def check_answer(
    answer: Answer, others: Mapping[str, Answer], selects: bool = False, is_rough: bool = False
) -> None:
    """Raise `Unavailable` unless they agree. A net that `selects` boxes has a row for each."""
    if not all(np.isfinite(array).all() for array in answer):
        raise Unavailable("its result is not finite")
    if not others and np.ptp(np.concatenate([array.ravel() for array in answer])) == 0:
        raise Unavailable("its result is the same everywhere")
    for name, expected in others.items():
        if len(answer) != len(expected):
            raise Unavailable(f"it has {len(answer)} outputs, and {name} has {len(expected)}")
        for found, wanted in zip(answer, expected, strict=True):
            if difference := (_in_rows if selects else _in_values)(found, wanted, is_rough):
                raise Unavailable(f"its result differs from {name}'s {difference}")


def _in_values(found: np.ndarray, wanted: np.ndarray, is_rough: bool) -> str:
    if found.size != wanted.size:
        return "in size"
    scale = np.ptp(wanted) or np.abs(wanted).max() or 1
    errors = np.abs(found.ravel() - wanted.ravel()) / scale
    error, limit = (errors.mean(), _ROUGH_TOLERANCE) if is_rough else (errors.max(), _TOLERANCE)
    return f"by {error:.1e} of their range" if error > limit else ""


def _in_rows(found: np.ndarray, wanted: np.ndarray, is_rough: bool) -> str:
    found, wanted = _boxes(found), _boxes(wanted)
    if not len(found) and not len(wanted):
        return ""
    if not len(found) or not len(wanted) or found.shape[1] != wanted.shape[1]:
        return "in size"
    # A class's number is no measure of the others in its row.
    share, least = (_ROUGH_TOLERANCE, _ROUGH_SAME_BOXES) if is_rough else (_TOLERANCE, _SAME_BOXES)
    limit = share * np.ptp(wanted[:, 2:] if wanted.shape[1] == 7 else wanted)
    same = sum(np.abs(found - row).max(axis=1).min() <= limit for row in wanted)
    count = max(len(found), len(wanted))
    return f"in {count - same} of {count} boxes" if same < least * count else ""


def _boxes(output: np.ndarray) -> np.ndarray:
    """The rows, less those with which SSD's are padded."""
    if output.ndim == 4 and output.shape[-1] == 7:
        return output[output[..., 2] > 0]
    return output.reshape(len(output), -1)

"""From the values that a blob takes to the range that its 256 levels should span."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

#: A value's bin is its sign, its exponent and three more bits. No range need be known beforehand,
#: and an outlier, however far out, costs the other values no resolution.
_SHIFT = 20
_BINS = 1 << (32 - _SHIFT)
_FINITE = 0x7F800000 >> _SHIFT
_CENTRES = (np.arange(_FINITE, dtype=np.uint32) << _SHIFT | 1 << (_SHIFT - 1)).view(np.float32)
#: The ends that are tried, as shares of the extreme values.
_SHARES = 2 ** -(np.arange(96) / 4)
#: The items take turns to fill this many histograms.
_ROWS = 64
#: Their squared errors are averaged at this power, so that a few may be given up for all the rest.
_POWER = 0.25
#: Clipping must leave at most this share of the squared error. For less it is not worth the risk:
#: new inputs reach further than the samples, and a detector's largest values are its objects.
_WORTH_CLIPPING = 0.4
#: A range from fewer items and values than these is widened, by at most this share. With more, the
#: rare value that is clipped costs less than coarser levels would.
_FEW_ITEMS, _FEW_VALUES, _MOST_HEADROOM = 8, 10_000, 0.5
#: A blob does not share a range that is this many times as wide as its own.
_TOO_WIDE = 4
#: A narrower range counts as holding only zeros.
_NARROWEST = 1e-17


class Range(NamedTuple):
    low: float
    high: float

    @property
    def width(self) -> float:
        return self.high - self.low


class Histogram:
    """A blob's extremes, and if it `clips`, how often each item of a batch takes each value.

    An item is weighted by 1 / Σx², so that its weighted squared error is the relative one.
    """

    def __init__(self, clips: bool) -> None:
        self.extremes = Range(0.0, 0.0)
        self.weights = np.zeros((_ROWS, _BINS)) if clips else None
        self._items = self._values = 0
        #: For each side of zero, how far the two items reach that reach furthest.
        self._reaches = np.zeros((0, 2))

    @property
    def is_blank(self) -> bool:
        return self.extremes.width < _NARROWEST

    def add(self, values: np.ndarray) -> None:
        """The values are finite."""
        low, high = self.extremes
        self.extremes = Range(float(values.min(initial=low)), float(values.max(initial=high)))
        if self.weights is None or not values.size:
            return
        rows = values.reshape(len(values) if values.ndim > 1 else 1, -1)
        self._values += values.size
        reaches = np.column_stack([-rows.min(axis=1, initial=0), rows.max(axis=1, initial=0)])
        self._reaches = np.sort(np.concatenate([self._reaches, reaches]), axis=0)[-2:]
        energies = np.einsum("ij,ij->i", rows, rows, dtype=np.float64)
        factors = np.divide(1, energies, out=np.zeros_like(energies), where=energies > 0)
        for item, factor in zip(rows.view(np.uint32) >> _SHIFT, factors, strict=True):
            counts = np.bincount(item)
            used = np.flatnonzero(counts)
            self.weights[self._items % _ROWS, used] += factor * counts[used]
            self._items += 1

    def best_range(self) -> Range:
        """The range with the least error from rounding and clipping together."""
        if self.weights is None:
            return self.extremes
        low, high = self.extremes
        above, below = np.split(self.weights[self.weights.any(axis=1)], 2, axis=1)
        lows = (-low * _SHARES if low else np.zeros(1))[:, None]
        highs = (high * _SHARES if high else np.zeros(1))[None, :]
        steps = (lows + highs) / 255
        squared = _error(below, -low, lows, steps) + _error(above, high, highs, steps)
        errors = np.mean(squared**_POWER, axis=0) ** (1 / _POWER)
        row, column = np.unravel_index(errors.argmin(), errors.shape)
        clipped = Range(0.0 - float(lows[row, 0]), float(highs[0, column]))
        is_better = errors[row, column] < _WORTH_CLIPPING * errors[0, 0]
        if is_better and clipped.width >= _NARROWEST:
            return clipped
        is_unsure = self._items < _FEW_ITEMS and self._values < _FEW_VALUES
        return self._with_headroom() if is_unsure else self.extremes

    def _with_headroom(self) -> Range:
        """The next input may pass the furthest item as that has passed the second."""
        second, first = self._reaches[[0, -1]]
        below, above = first + np.minimum(first - second, _MOST_HEADROOM * first)
        return Range(0.0 - float(below), float(above))


def choose_ranges(
    histograms: Mapping[str, Histogram], groups: Sequence[Sequence[str]]
) -> dict[str, Range]:
    """One range for each group, but for members that would lose too many of their levels by it."""
    ranges: dict[str, Range] = {}
    for group in groups:
        own = {name: histograms[name].best_range() for name in group}
        widths = {name: found.width for name, found in own.items()}
        while widths:
            limit = max(widths.values()) / _TOO_WIDE
            alike = [name for name, width in widths.items() if width >= limit]
            lows, highs = zip(*(own[name] for name in alike), strict=True)
            ranges |= dict.fromkeys(alike, Range(min(lows), max(highs)))
            widths = {name: width for name, width in widths.items() if name not in alike}
    return ranges


def _error(weights: np.ndarray, extreme: float, ends: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """For each row of weights and each candidate, on one side of zero.

    A value adds x² if that is less than the noise of step² / 12, then that noise, and beyond the
    end (x - end)².
    """
    used = np.flatnonzero(weights.any(axis=0))
    x, w = np.minimum(_CENTRES[used].astype(np.float64), extreme), weights[:, used]
    counts, squares = (np.pad(terms.cumsum(axis=1), [(0, 0), (1, 0)]) for terms in (w, w * x * x))
    inside = np.searchsorted(x, ends, side="right")
    small = np.minimum(np.searchsorted(x, steps / np.sqrt(12)), inside)
    clipping = np.tensordot(w, np.square(np.maximum(x[:, None, None] - ends, 0)), 1)
    return squares[:, small] + (counts[:, inside] - counts[:, small]) * steps**2 / 12 + clipping

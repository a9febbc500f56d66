"""Pooling over regions of interest. As in the forks, bins are found in single precision."""

import numpy as np

from recaffe.backends.interpreter import Frame
from recaffe.errors import Error
from recaffe.schedule import ops


def region_pool(op: ops.RegionPool, frame: Frame) -> np.ndarray:
    x, dy = frame[op.image], frame[op.dy]
    regions = frame[op.x].reshape(-1, 5).astype(np.float32)
    allowed = np.abs(regions) < 2**31
    allowed[:, 0] &= (regions[:, 0] >= 0) & (regions[:, 0] < len(x))
    if not allowed.all():
        position = int(allowed.argmin())
        raise Error(op.complaint(position, float(np.trunc(regions.flat[position]))))
    shape = frame.shapes[op.y] if dy is None else dy.shape
    rows, columns = (
        _bins(op, regions[:, first], regions[:, first + 2], shape[axis], x.shape[axis])
        for first, axis in ((2, 2), (1, 3))
    )
    pool = _averages if op.averages else _maxima
    dy = None if dy is None else dy.transpose(0, 2, 3, 1)
    y = pool(x.transpose(0, 2, 3, 1), regions[:, 0].astype(np.int64), rows, columns, dy)
    return y.transpose(0, 3, 1, 2).astype(x.dtype)


def _maxima(
    x: np.ndarray, images: np.ndarray, rows: np.ndarray, columns: np.ndarray, dy: np.ndarray | None
) -> np.ndarray:
    """Here and below, the channels are last."""
    x, bins = np.ascontiguousarray(x), (len(images), rows.shape[1], columns.shape[1])
    y, channels = np.zeros((*bins, x.shape[3]) if dy is None else x.shape), np.arange(x.shape[3])
    for region, i, j in np.ndindex(bins):
        place = (images[region], slice(*rows[region, i]), slice(*columns[region, j]))
        if x[place].size and dy is None:
            y[region, i, j] = x[place].max(axis=(0, 1))
        elif x[place].size and dy is not None:
            winners = x[place].reshape(-1, len(channels)).argmax(axis=0)
            y[place][*np.divmod(winners, x[place].shape[1]), channels] += dy[region, i, j]
    return y


def _averages(
    x: np.ndarray, images: np.ndarray, rows: np.ndarray, columns: np.ndarray, dy: np.ndarray | None
) -> np.ndarray:
    """A bin's sum is a signed sum of four entries in a table of sums over rows and columns."""
    (n, h, w, channels), grid = x.shape, (rows.shape[1], columns.shape[1])
    table = np.zeros((n, h + 1, w + 1, *grid, channels // (grid[0] * grid[1])))
    images, rows, columns = images[:, None, None], rows[:, :, None], columns[:, None, :]
    corners = [
        (1 if i == j else -1, (images, rows[..., i], columns[..., j], *np.indices(grid)))
        for i, j in np.ndindex(2, 2)
    ]
    areas = np.diff(rows) * np.diff(columns)
    if dy is None:
        table[:, 1:, 1:] = x.reshape(n, h, w, *table.shape[3:])
        for axis in (1, 2):
            np.cumsum(table, axis=axis, out=table)
        sums = sum(sign * table[index] for sign, index in corners)
        return np.where(areas, sums / areas.clip(1), 0)
    shares = np.where(areas, dy / areas.clip(1), 0)
    for sign, index in corners:
        np.add.at(table, index, sign * shares)
    return table.cumsum(axis=1).cumsum(axis=2)[:, :-1, :-1].reshape(x.shape)


def _bins(
    op: ops.RegionPool, first: np.ndarray, last: np.ndarray, count: int, size: int
) -> np.ndarray:
    """[start, end) of each region's bins along one axis, as (region, bin, 2)."""
    if op.averages:
        scale = np.float32(min(op.scale, 2**31))
        starts, origins = _round(first) * scale, np.zeros_like(first)
        lengths = np.maximum((_round(last) + 1) * scale - starts, np.float32(0.1))
    else:
        scaled = (np.stack([first, last]).astype(np.float64) * op.scale).clip(-(2**31), 2**31)
        (origins, ends), starts = _round(scaled.astype(np.float32)), np.zeros_like(first)
        lengths = np.maximum(ends - origins + 1, 1)
    cuts = np.arange(count + 1, dtype=np.float32) * (lengths / np.float32(count))[:, None]
    cuts += starts[:, None]
    edges = np.stack([np.floor(cuts[:, :-1]), np.ceil(cuts[:, 1:])], axis=-1)
    return (edges + origins[:, None, None]).clip(0, size).astype(np.int64)


def _round(values: np.ndarray) -> np.ndarray:
    """C's rounding, which takes halves away from zero."""
    return np.trunc(values + np.copysign(0.5, values, dtype=np.float64)).astype(np.float32)

"""The `kernels` in NumPy, for where those cannot run. They give the same bits."""

import numpy as np

#: How `resample_rows` ends: with plain floats, with rounded bytes, or as OpenCV's bilinear does.
AS_FLOATS, AS_BYTES, AS_BILINEAR = range(3)


def adjust_values(x: np.ndarray, count: int, change: np.ndarray) -> None:
    x[...] = _byte(x * change[0] + change[1])


def adjust_hsv(planes: np.ndarray, count: int, change: np.ndarray) -> None:
    blue, green, red = planes
    value = planes.max(0)
    spread = value - planes.min(0)
    from_others = np.where(value == green, blue - red + 2 * spread, red - green + 4 * spread)
    hue = _quotient(np.where(value == red, green - blue, from_others), 30, spread)
    sixths = _byte(np.where(hue < 0, hue + 180, hue) + change[1]) * (1 / 30) % 6
    chroma = value * _byte(_quotient(spread, 255, value) * change[0]) * (1 / 255)
    for plane, start in zip(planes, (1, 3, 5), strict=True):
        place = (sixths + start) % 6
        plane[...] = np.rint(value - chroma * np.minimum(place, 4 - place).clip(0, 1))


def resample_columns(
    x: np.ndarray, y: np.ndarray, index: np.ndarray, weight: np.ndarray, *sizes: int
) -> None:
    y[...] = sum(x[:, :, index[:, tap]] * weight[:, tap] for tap in range(index.shape[1]))


def resample_rows(
    x: np.ndarray, y: np.ndarray, index: np.ndarray, weight: np.ndarray, *sizes: int
) -> None:
    taps = [(x[:, index[:, tap]], weight[:, tap, None]) for tap in range(index.shape[1])]
    if sizes[-1] == AS_BILINEAR:
        upper, lower = (
            (rows * 128).astype(np.int32) * (share * 2048).astype(np.int32) >> 16
            for rows, share in taps
        )
        y[...] = (upper + lower + 2) >> 2
        return
    y[...] = sum(rows * share for rows, share in taps)
    if sizes[-1] == AS_BYTES:
        y[...] = _byte(y)


def _byte(x: np.ndarray) -> np.ndarray:
    return np.rint(x.clip(0, 255))


def _quotient(numerator: np.ndarray, unit: int, denominator: np.ndarray) -> np.ndarray:
    reciprocal = np.rint(unit * 4096 / np.maximum(denominator, 1))
    return np.rint((numerator * reciprocal + 0.5) * (1 / 4096))

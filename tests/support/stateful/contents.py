"""The numbers that actions write. A seed gives the same ones to the net and to the oracle."""

import numpy as np

_NORMALS = np.random.RandomState(0).standard_normal(1 << 17).astype(np.float32)
#: The sides of the pictures that ImageData reads, in order. A picture's label is its index.
PICTURE_SIZES = [(6, 5), (9, 7), (4, 4), (4, 4), (11, 12), (5, 8)]
#: The most rows and columns that a knob tells a Python layer to cut.
DEEPEST_CUT = 2


def normals(shape, seed):
    count = int(np.prod(shape))
    start = seed * 7919 % (len(_NORMALS) // 2)
    pool = _NORMALS[start:]
    return (pool[:count] if count <= len(pool) else np.resize(pool, count)).reshape(shape)


def values(shape, kind, seed):
    """Float32 contents that suit a blob of this kind."""
    draws = normals(shape, seed)
    if kind == "weight":
        draws = draws / np.sqrt(max(np.prod(shape[1:]), 1))
    elif kind == "small":
        draws = draws * 0.3
    elif kind == "positive":
        draws = 0.5 + np.abs(draws)
    elif kind == "label":
        draws = draws > 0
    elif kind == "knob":
        draws = np.full(shape, seed % (DEEPEST_CUT + 1))
    elif kind == "selector":
        draws = (draws > 0) | (draws == draws.max())
    return np.asarray(draws, np.float32)


def edit(array, kind, how, seed):
    """Change `array` in place: "fill" it, set one "item", "halve" it or "clear" it."""
    if how == "fill":
        array[...] = values(array.shape, kind, seed)
    elif how == "item":
        array.flat[seed % array.size] = values(array.shape, kind, seed).flat[0]
    elif how == "halve":
        array *= 0.5
    else:
        array[...] = 0


def picture(index):
    """Rows by columns by blue, green and red."""
    draws = normals((*PICTURE_SIZES[index], 3), index + 1)
    return np.clip(128 + 50 * draws, 0, 255).astype(np.uint8)

"""The hash by which Dropout chooses, so that a seed gives the same mask on every backend.

With i an element's index in Caffe's order, and arithmetic on 32 bits:

    h = i * STEP + seed
    for each (shift, factor) of ROUNDS:  h = (h ^ (h >> shift)) * factor

The element is kept if `h >> 8` is at least `threshold(ratio)`.
"""

STEP = 0x9E3779B1
ROUNDS = ((16, 0x7FEB352D), (15, 0x846CA68B))


def threshold(ratio: float) -> int:
    return round(ratio * 2**24)

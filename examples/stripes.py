"""The examples' data: noisy pictures of stripes that run in one of four directions."""

import numpy as np

NAMES = ["horizontal", "vertical", "rising", "falling"]
DIRECTIONS = np.array([[1, 0], [0, 1], [1, 1], [1, -1]])


def pictures(labels, size=12):
    """An N x 3 x size x size array, with values from -0.5 to 0.5, for N labels."""
    rng = np.random.default_rng(len(labels))
    positions = np.tensordot(DIRECTIONS[labels], np.indices((size, size)), 1)
    waves = np.sin(1.3 * positions + rng.uniform(0, 7, (len(labels), 1, 1)))
    noise = rng.uniform(-0.2, 0.2, (len(labels), 3, size, size))
    return (0.3 * waves[:, None] + noise).astype(np.float32)

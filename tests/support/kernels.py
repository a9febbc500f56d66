"""Running one operation on `cpu` and on `reference`, with guard pages around every buffer."""

import numpy as np

from recaffe.backends import get_backend
from recaffe.backends.arguments import Finish, Rectifier, Window
from recaffe.backends.tensor import Tensor


class Side:
    """Makes the same tensors for each backend, some of them in its own layout."""

    def __init__(self, backend, seed):
        self.backend = backend
        self.rng = np.random.default_rng(seed)

    def random(self, shape, offset=0.0):
        tensor = Tensor(self.backend, tuple(shape))
        values = (self.rng.standard_normal(shape) + offset).astype(np.float32)
        if self.rng.random() < 0.5 and len(shape) > 2:
            values = np.moveaxis(np.ascontiguousarray(np.moveaxis(values, 1, -1)), -1, 1)
        tensor.assign(values)
        return tensor

    def maybe(self, shape):
        return self.random(shape) if self.rng.random() < 0.5 else None

    def total(self, shape):
        """A gradient to add to: empty, or not."""
        return self.maybe(shape) or Tensor(self.backend, tuple(shape))

    def rectifier(self, channels):
        slopes = Rectifier(self.random((channels,))), Rectifier(self.random(()))
        choices = (None, Rectifier(), Rectifier(0.25), Rectifier(0.0, 1.0), *slopes)
        return choices[self.rng.integers(len(choices))]

    def finish(self, shape):
        terms = self.maybe(shape[1:2]), self.maybe(shape[1:2]), self.maybe(shape)
        return Finish(*terms, self.rectifier(shape[1]))


def assert_agrees(backend, operation, seed):
    """`operation(side)` returns tensors or arrays, which must match those of float64 NumPy."""
    if hasattr(backend, "machine"):
        # Exactly as much scratch as the operation asks for, so that it ends at a guard page.
        backend.machine.local.scratch_floats = 0
    results = operation(Side(backend, seed))
    expected = operation(Side(get_backend("reference", dtype=np.float64), seed))
    for index, pair in enumerate(zip(results, expected, strict=True)):
        result, wanted = (each.read_host() if isinstance(each, Tensor) else each for each in pair)
        bound = 1e-4 * np.abs(wanted).max(initial=0) + 1e-7
        np.testing.assert_allclose(result, wanted, 0, bound, err_msg=f"result {index}, seed {seed}")


def random_window(rng, axes, dilates=True):
    kernel, stride = (tuple(int(n) for n in rng.integers(1, top, axes)) for top in (5, 4))
    pad = tuple(int(rng.integers(0, k + dilates)) for k in kernel)
    dilation = tuple(int(n) for n in rng.integers(1, 3 if dilates else 2, axes))
    return Window(kernel, stride, pad, dilation)


def random_sizes(rng, window, round_up=False):
    """An image's sizes that fit the window, and the positions of the window in it."""
    sizes, positions = [], []
    for kernel, stride, pad, dilation in zip(*window, strict=True):
        span = dilation * (kernel - 1) + 1
        size = max(span - 2 * pad, 1) + int(rng.integers(0, 24 // len(window.kernel)))
        sizes.append(size)
        positions.append((size + 2 * pad - span + (stride - 1) * round_up) // stride + 1)
    return tuple(sizes), tuple(positions)

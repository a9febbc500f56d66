"""Sums over a whole batch of large images, where float32 drifts unless it is added up in parts."""

import numpy as np
import pytest
from support.kernels import assert_agrees

from recaffe.backends.arguments import BatchStatistics, Window
from recaffe.backends.tensor import Tensor

SHAPE = (16, 4, 200, 200)


def tensor_of(side, values):
    tensor = Tensor(side.backend, values.shape)
    tensor.assign(values.astype(np.float32))
    return tensor


@pytest.mark.parametrize("outlier", [0, 100])
def test_batch_statistics_are_not_upset_by_the_corners(cpu, outlier):
    def operation(side):
        values = side.rng.standard_normal(SHAPE) + 30
        values[:, :, 0, 0] += outlier
        x, y, dy = tensor_of(side, values), side.random(SHAPE), side.random(SHAPE, offset=1)
        mean, variance, dscale, dshift = (side.total(SHAPE[1:2]) for _ in range(4))
        statistics = BatchStatistics(mean, variance, 1e-5, side.random(SHAPE[1:2]))
        side.backend.batch_norm(x, y, statistics)
        side.backend.batch_norm_backward(x, dy, dy, statistics, dscale, dshift)
        return y, mean, variance, dy, dshift

    assert_agrees(cpu, operation, 0)


@pytest.mark.parametrize("groups", [1, SHAPE[1]], ids=["dense", "depthwise"])
def test_equal_terms_add_up_in_a_convolutions_gradients(cpu, groups):
    """Equal terms all round the same way, as those of a blank background do."""

    def operation(side):
        x, dy = (tensor_of(side, np.full(SHAPE, value)) for value in (0.7, 0.1))
        weights = side.random((SHAPE[1], SHAPE[1] // groups, 3, 3))
        dweights, dbias = side.total(weights.shape), side.total(SHAPE[1:2])
        window = Window((3, 3), (1, 1), (1, 1), (1, 1))
        side.backend.convolve_backward(x, weights, dy, window, None, dweights, dbias)
        return dweights, dbias

    assert_agrees(cpu, operation, 0)

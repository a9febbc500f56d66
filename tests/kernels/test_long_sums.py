"""Sums over a whole batch of large images, where float32 drifts unless it is added up in parts."""

import numpy as np
import pytest
from support.kernels import assert_agrees

from recaffe.schedule import ops
from recaffe.schedule.attributes import Window

SHAPE = (16, 4, 200, 200)


@pytest.mark.parametrize("outlier", [0, 100])
def test_batch_statistics_are_not_upset_by_the_corners(cpu, outlier):
    def operation(side):
        values = side.rng.standard_normal(SHAPE) + 30
        values[:, :, 0, 0] += outlier
        x, y, dy = side.given(values), side.random(SHAPE), side.random(SHAPE, offset=1)
        mean, variance, dscale, dshift = (side.total(SHAPE[1:2]) for _ in range(4))
        scale = side.random(SHAPE[1:2])
        fields = {"x": x, "mean": mean, "variance": variance, "eps": 1e-5, "scale": scale}
        side.run(ops.BatchNorm, y=y, **fields)
        sums = {"dscale": dscale, "scale_total": dscale, "dshift": dshift, "shift_total": dshift}
        side.run(ops.BatchNormGradient, dy=dy, dx=dy, **sums, **fields)
        return y, mean, variance, dy, dshift

    assert_agrees(cpu, operation, 0)


@pytest.mark.parametrize("groups", [1, SHAPE[1]], ids=["dense", "depthwise"])
def test_equal_terms_add_up_in_a_convolutions_gradients(cpu, groups):
    """Equal terms all round the same way, as those of a blank background do."""

    def operation(side):
        x, dy = (side.given(np.full(SHAPE, value)) for value in (0.7, 0.1))
        weights = side.random((SHAPE[1], SHAPE[1] // groups, 3, 3))
        dweights, dbias = side.total(weights.shape), side.total(SHAPE[1:2])
        window = Window((3, 3), (1, 1), (1, 1), (1, 1))
        _, add_filter_gradient = side.convolution(x, weights, window)
        add_filter_gradient(dy, dweights)
        side.add_sum(side.value(dy), dbias)
        return dweights, dbias

    assert_agrees(cpu, operation, 0)

import typing

import numpy as np
import pytest
from support.kernels import assert_agrees, random_sizes, random_window

from recaffe.backends.arguments import (
    BatchStatistics,
    Finish,
    Learnable,
    Rectifier,
    Response,
    Rule,
    Update,
    Window,
)
from recaffe.backends.tensor import Tensor


def random_shape(rng, least_axes=2):
    spatial = rng.integers(1, 8, rng.integers(least_axes - 2, 4))
    return (int(rng.integers(1, 5)), int(rng.choice([1, 3, 8, 21, 64, 77])), *map(int, spatial))


def check(cpu, operation, cases=20):
    for seed in range(cases):
        assert_agrees(cpu, operation, seed)


def test_pooling(cpu):
    def operation(side):
        rng, backend = side.rng, side.backend
        window = random_window(rng, int(rng.integers(2, 4)), dilates=False)
        sizes, positions = random_sizes(rng, window, round_up=True)
        front = random_shape(rng)[:2]
        x, dmax, dmean = (side.random(front + sizes) for _ in range(3))
        dy, largest, plain, winners, mean = (side.random(front + positions) for _ in range(5))
        x.assign(np.round(x.read() * 2))  # Makes ties.
        backend.max_pool(x, largest, window, winners)
        backend.max_pool(x, plain, window, None)
        backend.max_pool_backward(winners, dy, dmax, window)
        backend.average_pool(x, mean, window)
        backend.average_pool_backward(dy, dmean, window)
        values = (np.maximum(each.read(), -100) for each in (largest, plain))
        return *values, winners, dmax, mean, dmean

    check(cpu, operation)


def test_finishes_and_their_gradients(cpu):
    def operation(side):
        backend, shape = side.backend, random_shape(side.rng)
        x, y, dy, dx = (side.random(shape) for _ in range(4))
        backend.apply(x, y, side.finish(shape))
        backend.apply(y, y, side.finish(shape))
        rectifier = side.rectifier(shape[1]) or Rectifier()
        learns = isinstance(rectifier.slope, Tensor)
        dslope = side.total(rectifier.slope.shape) if learns else None
        backend.rectify_backward(x, dy, dx, rectifier, dslope)
        sums = side.total(shape[1:2])
        backend.sum_channels(x, side.maybe(shape), sums)
        return y, dx, sums, dslope or x

    check(cpu, operation, 40)


def test_batch_norm(cpu):
    def operation(side):
        backend, shape = side.backend, random_shape(side.rng)
        shape = (shape[0] + 3, *shape[1:])
        x, y, dy = side.random(shape, offset=30), side.random(shape), side.random(shape)
        mean, variance, dscale, dshift = (side.total(shape[1:2]) for _ in range(4))
        rectifier = (None, Rectifier(), Rectifier(0.0, 1.0))[side.rng.integers(3)]
        terms = side.maybe(shape[1:2]), side.maybe(shape[1:2])
        statistics = BatchStatistics(mean, variance, 1e-3, *terms, rectifier)
        backend.batch_norm(x, y, statistics)
        backend.batch_norm_backward(x, dy, dy, statistics, dscale, dshift)
        return y, mean, variance, dy, dscale, dshift

    check(cpu, operation)


def test_lrn_and_softmax(cpu):
    def operation(side):
        rng, backend, shape = side.rng, side.backend, random_shape(side.rng)
        x, y, dy, dx, probabilities = (side.random(shape) for _ in range(5))
        response = Response(int(rng.choice([1, 3, 5, 9])), 0.7, rng.choice([0.75, 0.4, 2]), 1.5)
        backend.lrn(x, y, response)
        backend.lrn_backward(x, dy, dx, response)
        x.assign(x.read() * rng.choice([1, 60]))
        backend.softmax(x, probabilities, int(rng.integers(len(shape))))
        return y, dx, probabilities

    check(cpu, operation)


def test_copies_sums_and_dropout(cpu):
    def operation(side):
        rng, backend, shape = side.rng, side.backend, random_shape(side.rng)
        xs = [side.random(shape) for _ in range(rng.integers(1, 10))]
        copy, flat, kept = side.random(shape), side.random((xs[0].count,)), side.random(shape)
        backend.copy(xs[0], copy)
        backend.copy(xs[0], flat)
        backend.dropout(xs[0], kept, 0.3, int(rng.integers(2**32)))
        product = np.array(backend.dot(copy, kept))
        backend.weighted_sum(xs, rng.standard_normal(len(xs)).tolist(), xs[-1])
        return copy, flat, kept, product, xs[-1]

    check(cpu, operation)


def test_concatenation_and_slices(cpu):
    def operation(side):
        rng, backend, shape = side.rng, side.backend, random_shape(side.rng)
        axis, sizes = int(rng.integers(len(shape))), rng.choice([0, 1, 2, 9, 16], 3).tolist()
        *parts, whole, middle = (
            side.random((*shape[:axis], size, *shape[axis + 1 :]))
            for size in (*sizes, sum(sizes), sizes[1])
        )
        backend.concatenate(parts, whole, axis)
        backend.extract(whole, middle, axis, sizes[0])
        return whole, middle

    check(cpu, operation, 40)


@pytest.mark.parametrize("rule", typing.get_args(Rule))
def test_update_of_plain_and_packed_weights(cpu, rule):
    def operation(side):
        backend, learnables = side.backend, []
        for shape, rate in (((19, 3, 2, 2), 1.0), ((1000,), 2.0), ((), 0.5), ((7,), 0.0)):
            history = [Tensor(backend, shape) for _ in range(1 + rule.startswith(("adam", "adad")))]
            learnables.append(Learnable(side.random(shape), side.random(shape), history, rate, 0.5))
        window = Window((2, 2), (1, 1), (0, 0), (1, 1))
        x, y = side.random((1, 3, 2, 2)), side.random((1, 19, 1, 1))
        backend.convolve(x, learnables[0].values, y, window, Finish())
        for l1 in (False, True, False):
            backend.update(learnables, Update(rule, 0.1, 0.5, 0.01, l1, 0.9, 0.99, 1e-4))
        return [t for each in learnables for t in (each.values, each.gradient, *each.history)]

    check(cpu, operation, 1)


def test_suppression(cpu):
    def operation(side):
        rng = side.rng
        corners = rng.integers(0, 64, (rng.integers(0, 200), 2))
        boxes = np.hstack([corners, corners + rng.integers(0, 32, corners.shape)]).astype(
            np.float32
        )
        options = rng.choice([0.3001, 0.7001]), rng.choice([1, 0.9]), int(rng.integers(2))
        return [side.backend.suppress(boxes, *options, int(rng.choice([5, 1000])))]

    check(cpu, operation)

import math
import typing

import numpy as np
import pytest
from support.kernels import Side, assert_agrees, random_sizes, random_window

from recaffe.schedule import ops
from recaffe.schedule.attributes import Response, Rule, Settings, Window
from recaffe.schedule.formula import RESULT, Formula, minimum, rectify, rectify_gradient
from recaffe.schedule.values import Argument
from recaffe.tensor import Tensor


def random_shape(rng, least_axes=2):
    spatial = rng.integers(1, 8, rng.integers(least_axes - 2, 4))
    return (int(rng.integers(1, 5)), int(rng.choice([1, 3, 8, 21, 64, 77])), *map(int, spatial))


def check(cpu, operation, cases=20):
    for seed in range(cases):
        assert_agrees(cpu, operation, seed)


def test_pooling(cpu):
    def operation(side):
        rng = side.rng
        window = random_window(rng, int(rng.integers(2, 4)), dilates=False)
        sizes, positions = random_sizes(rng, window, round_up=True)
        front = random_shape(rng)[:2]
        x, dmax, dmean = (side.random(front + sizes) for _ in range(3))
        dy, largest, plain, mean = (side.random(front + positions) for _ in range(4))
        winners = side.zeros(front + positions, dtype=np.int32)
        x.assign(np.round(x.read() * 2))  # Makes ties.
        side.run(ops.MaxPool, x=x, y=largest, window=window, winners=winners)
        side.run(ops.MaxPool, x=x, y=plain, window=window)
        side.run(ops.MaxPoolGradient, dy=dy, y=dmax, window=window, winners=winners)
        side.run(ops.AveragePool, x=x, y=mean, window=window)
        side.run(ops.AveragePool, x=dy, y=dmean, window=window, transposed=True)
        values = (np.maximum(each.read(), -100) for each in (largest, plain))
        return *values, winners, dmax, mean, dmean

    check(cpu, operation)


def test_max_pooling_with_epilogues(cpu):
    def operation(side):
        rng = side.rng
        window = random_window(rng, 2, dilates=False)
        sizes, positions = random_sizes(rng, window, round_up=True)
        front = 3, int(rng.choice([3, 16, 20, 50, 77]))
        x, dx, y, dy = (side.random(front + each) for each in (sizes, sizes, positions, positions))
        winners = side.zeros(y.shape, dtype=np.int32)
        fields = {"window": window, "winners": winners}
        side.run(ops.MaxPool, x=x, y=y, epilogue=Formula.of(rectify(RESULT)), **fields)
        epilogue = Formula.of(rectify_gradient(side.value(x), RESULT) + side.value(x))
        side.run(ops.MaxPoolGradient, dy=dy, y=dx, epilogue=epilogue, **fields)
        return y, winners, dx

    check(cpu, operation)


def test_winners_outside_the_image_are_ignored(cpu):
    side, shape = Side(cpu), (2, 19, 3, 3)
    winners, dx = side.zeros(shape, dtype=np.int32), side.random((2, 19, 6, 6))
    winners.assign_host(side.rng.choice([-(2**31), -1, 36, 2**27, 2**31 - 1], shape))
    window = Window((2, 2), (2, 2), (0, 0), (1, 1))
    side.run(ops.MaxPoolGradient, dy=side.random(shape), y=dx, window=window, winners=winners)
    assert not dx.read_host().any()


def test_the_usual_epilogues_as_maps_and_their_gradients(cpu):
    def operation(side):
        value, shape = side.value, random_shape(side.rng)
        x, y, dy, dx = (side.random(shape) for _ in range(4))
        for source in (x, y):
            side.run(ops.Map, formula=side.epilogue(shape, value(source)), y=y)
        slope, ceiling = side.rectifier(shape[1]) or (0.0, np.inf)
        dslope = side.total(slope.shape) if isinstance(slope, Tensor) else None
        side.map(rectify_gradient(value(x), value(dy), side.repeated(slope), ceiling), dx)
        if dslope:
            side.add_sum(value(dy) * minimum(value(x), 0.0), dslope)
        sums, factor = side.total(shape[1:2]), side.maybe(shape)
        side.add_sum(value(x) * value(factor) if factor else value(x), sums)
        return y, dx, sums, dslope or x

    check(cpu, operation, 40)


def test_batch_norm(cpu):
    def operation(side):
        shape = random_shape(side.rng)
        shape = (shape[0] + 3, *shape[1:])
        x, y, dy = side.random(shape, offset=30), side.random(shape), side.random(shape)
        mean, variance, dscale, dshift = (side.total(shape[1:2]) for _ in range(4))
        ceiling = (None, np.inf, 1.0)[side.rng.integers(3)]
        fields = {"x": x, "mean": mean, "variance": variance, "eps": 1e-3}
        fields |= {"scale": side.maybe(shape[1:2]), "shift": side.maybe(shape[1:2])}
        epilogue = ceiling and Formula.of(rectify(RESULT, 0.0, ceiling))
        side.run(ops.BatchNorm, y=y, epilogue=epilogue, **fields)
        fields |= {"dscale": dscale, "scale_total": dscale, "dshift": dshift, "shift_total": dshift}
        fields |= {"ceiling": ceiling, "rectified": ceiling and y}
        side.run(ops.BatchNormGradient, dy=dy, dx=dy, **fields)
        return y, mean, variance, dy, dscale, dshift

    check(cpu, operation)


def test_lrn_and_softmax(cpu):
    def operation(side):
        rng, shape = side.rng, random_shape(side.rng)
        x, y, dy, dx, probabilities = (side.random(shape) for _ in range(5))
        response = Response(int(rng.choice([1, 3, 5, 9])), 0.7, rng.choice([0.75, 0.4, 2]), 1.5)
        side.run(ops.Lrn, x=x, y=y, response=response)
        side.run(ops.Lrn, x=x, dy=dy, y=dx, response=response)
        x.assign(x.read() * rng.choice([1, 60]))
        axis = int(rng.integers(len(shape)))
        view = (math.prod(shape[:axis]), *shape[axis:])
        side.run(ops.Softmax, x=x.viewed(view), y=probabilities.viewed(view))
        shares, dscores = side.given(rng.random(shape)), side.random(shape)
        side.run(ops.SoftmaxGradient, probabilities=shares, dy=dy, y=dscores)
        return y, dx, probabilities, dscores

    check(cpu, operation)


def test_copies_sums_and_dropout(cpu):
    def operation(side):
        rng, shape = side.rng, random_shape(side.rng)
        xs = [side.random(shape) for _ in range(rng.integers(1, 10))]
        copy, flat, kept = side.random(shape), side.random((xs[0].count,)), side.random(shape)
        side.run(ops.Copy, x=xs[0], y=copy)
        side.run(ops.View, x=xs[0], y=flat)
        seed, product = Argument("seed", 1, np.uint32), side.zeros(())
        seed.array.fill(rng.integers(2**32))
        side.run(ops.Dropout, x=xs[0], y=kept, ratio=0.3, seed=seed)
        side.add_sum(side.value(copy) * side.value(kept), product)
        first, *others = (side.value(x) * rng.standard_normal() for x in xs)
        side.map(sum(others, first), xs[-1])
        return copy, flat, kept, product, xs[-1]

    check(cpu, operation)


def test_concatenation_and_slices(cpu):
    def operation(side):
        rng, shape = side.rng, random_shape(side.rng)
        axis, sizes = int(rng.integers(len(shape))), rng.choice([0, 1, 2, 9, 16], 3).tolist()
        *parts, whole, middle, padded = (
            side.random((*shape[:axis], size, *shape[axis + 1 :]))
            for size in (*sizes, sum(sizes), sizes[1], sum(sizes))
        )
        starts = tuple(sizes[0] * (each == axis) for each in range(len(shape)))
        side.run(ops.Concat, parts=tuple(parts), y=whole, axis=axis)
        side.run(ops.Crop, x=whole, y=middle, starts=starts)
        side.run(ops.Crop, x=middle, y=padded, starts=starts, transposed=True)
        return whole, middle, padded

    check(cpu, operation, 40)


@pytest.mark.parametrize("clip", [-1, 3])
@pytest.mark.parametrize("rule", typing.get_args(Rule))
def test_update_of_plain_and_packed_weights(cpu, rule, clip):
    shapes, rates = ((19, 3, 2, 2), (1000,), (), (7,)), (1.0, 2.0, 0.5, 0.0)

    def operation(side):
        pairs = [[side.random(shape, parameter=True) for _ in range(2)] for shape in shapes]
        weights, gradients = zip(*pairs, strict=True)
        first, second = (tuple(side.zeros(shape, True) for shape in shapes) for _ in range(2))
        second = second if rule in ("adam", "adamw", "adadelta") else ()
        state = {"weights": weights, "gradients": gradients, "first": first, "second": second}
        x, y = side.random((1, 3, 2, 2)), side.random((1, 19, 1, 1))
        convolve, _ = side.convolution(x, weights[0], Window((2, 2), (1, 1), (0, 0), (1, 1)))
        convolve(x=x, y=y)
        settings = Argument("settings", len(Settings._fields), np.float32)
        fields = state | {f"new_{name}": tensors for name, tensors in state.items()}
        fields |= {"multipliers": tuple((rate, 0.5) for rate in rates), "settings": settings}
        for l1 in (False, True, False):
            settings.array[:] = Settings(0.1, 0.5, 0.01, l1, 0.9, 0.99, 1e-4, clip)
            if clip >= 0:
                fields["squared_norm"] = side.zeros(())
                side.run(ops.SquaredNorm, parts=gradients, y=fields["squared_norm"])
            side.run(ops.Update, rule=rule, **fields)
        return *weights, *gradients, *first, *second

    check(cpu, operation, 1)

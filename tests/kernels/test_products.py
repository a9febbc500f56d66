import functools

import pytest
from support.kernels import assert_agrees, random_sizes, random_window

from recaffe.backends.cpu.kernels.winograd import SCHEMES
from recaffe.backends.cpu.programs import winograd, winograd_cost, winograd_launcher
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window


def all_directions(side, window, sizes, positions, groups, channels, outputs, batch):
    x_shape, y_shape = (batch, groups * channels, *sizes), (batch, groups * outputs, *positions)
    weights = side.random((groups * outputs, channels, *window.kernel), parameter=True)
    weights.assign(weights.read() * (weights.count / weights.shape[0]) ** -0.5)
    trains = side.rng.random() < 0.5
    x, dy, y, dx, up = map(side.random, (x_shape, y_shape, y_shape, x_shape, x_shape))
    dweights, dbias = side.total(weights.shape), side.total(y_shape[1:2])
    convolve, add_filter_gradient = side.convolution(x, weights, window, trains)
    convolve(x=x, y=y, epilogue=side.epilogue(y_shape))
    convolve(x=dy, y=dx, transposed=True)
    add_filter_gradient(dy, dweights)
    side.add_sum(side.value(dy), dbias)
    convolve(x=dy, y=up, transposed=True, epilogue=side.epilogue(x_shape))
    return y, dx, dweights, dbias, up


def some(rng, *choices):
    return int(rng.choice(choices))


def test_convolution_on_odd_shapes(cpu):
    def operation(side):
        rng = side.rng
        window = random_window(rng, some(rng, 0, 1, 2, 2, 2, 3))
        counts = some(rng, 1, 1, 2, 3), some(rng, 1, 3, 8, 17, 33), some(rng, 1, 5, 16, 23, 70)
        return all_directions(side, window, *random_sizes(rng, window), *counts, some(rng, 1, 3))

    for seed in range(40):
        assert_agrees(cpu, operation, seed)


@pytest.mark.parametrize(
    ("kernel", "channels", "outputs", "size"),
    [(1, 640, 300, 9), (1, 128, 16, 40), (2, 256, 40, 12)],
)
def test_convolution_larger_than_a_cache_block(cpu, kernel, channels, outputs, size):
    window = Window((kernel,) * 2, (1, 1), (0, 0), (1, 1))
    shapes = (size, size), (size - kernel + 1,) * 2
    assert_agrees(
        cpu, lambda side: all_directions(side, window, *shapes, 1, channels, outputs, 2), 0
    )


def test_depthwise_convolution(cpu):
    def operation(side):
        rng = side.rng
        window = random_window(rng, some(rng, 0, 1, 2, 2, 3))
        groups = some(rng, 2, 8, 19, 48, 85)
        return all_directions(
            side, window, *random_sizes(rng, window), groups, 1, 1, some(rng, 1, 2)
        )

    for seed in range(20):
        assert_agrees(cpu, operation, seed)


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_winograd_in_all_three_directions(cpu, monkeypatch, scheme, fused):
    monkeypatch.setattr(winograd_cost, "choose", lambda *_, **__: scheme)
    monkeypatch.setattr(winograd, "CACHED_FILTER_FLOATS", 2**30 * fused)
    monkeypatch.setattr(winograd_launcher, "CHUNK_FLOATS", 0)

    def operation(side):
        rng = side.rng
        pad = some(rng, 0, 1, 2, 5), some(rng, 0, 1, 2)
        dilation = some(rng, 1, 1, 2, 5)
        window = Window((scheme.kernel,) * 2, (1, 1), pad, (dilation, dilation))
        reach = dilation * (scheme.kernel - 1)
        sizes = reach + some(rng, 1, 9, 36), reach + some(rng, 2, 13, 33)
        positions = tuple(n + 2 * p - reach for n, p in zip(sizes, pad, strict=True))
        counts = some(rng, 1, 2), some(rng, 5, 16, 21), some(rng, 3, 16, 37, 135)
        return all_directions(side, window, sizes, positions, *counts, some(rng, 1, 3))

    for seed in range(3):
        assert_agrees(cpu, operation, seed + 10 * fused)


def test_inner_product(cpu):
    def operation(side):
        rng, backend = side.rng, side.backend
        rows = some(rng, 1, 2, 3, 4, 17, 130)
        inputs, outputs = some(rng, 1, 7, 64, 700), some(rng, 1, 10, 99, 131, 600, 4200)
        transposed = rng.random() < 0.5
        shape = (inputs, outputs) if transposed else (outputs, inputs)
        weights = side.random(shape, parameter=True)
        x, dx = side.random((rows, inputs)), side.random((rows, inputs))
        x.assign(x.read() * (x.read() > some(rng, -9, 0, 9)))
        y, dy = side.random((rows, outputs)), side.random((rows, outputs))
        dweights, dbias = side.total(weights.shape), side.total((outputs,))
        product = functools.partial(side.run, ops.MatrixProduct)
        product(a=x, b=weights, b_transposed=not transposed, y=y, epilogue=side.epilogue(y.shape))
        product(a=dy, b=weights, b_transposed=transposed, y=dx)
        a, b = (x, dy) if transposed else (dy, x)
        product(a=a, b=b, a_transposed=True, total=dweights, y=dweights)
        side.add_sum(side.value(dy), dbias)
        square = backend.matmul(x.read().T, dy.read()[:, ::-1])
        return y, dx, dweights, dbias, square, backend.matmul(square.T, x.read().T)

    for seed in range(30):
        assert_agrees(cpu, operation, seed)


@pytest.mark.parametrize("pad", [0, 1, 2, 6])
@pytest.mark.parametrize("width", [1, 2, 3, 11])
def test_depthwise_filters_three_wide(cpu, pad, width):
    window = Window((2, 3), (2, 1), (1, max(pad, int(width < 3))), (1, 1))
    shapes = (5, width), (3, width + 2 * window.pad[1] - 2)
    assert_agrees(cpu, lambda side: all_directions(side, window, *shapes, 75, 1, 1, 2), pad)


@pytest.mark.parametrize("groups", [1, 6])
def test_a_stride_far_beyond_the_image(cpu, groups):
    window, each = Window((2, 3), (10**9, 10**6), (1, 0), (1, 1)), 6 // groups
    shapes = (4, 5), (1, 1)
    assert_agrees(cpu, lambda side: all_directions(side, window, *shapes, groups, each, each, 2), 0)

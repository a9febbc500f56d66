"""Winograd's method with the filters transformed a block at a time."""

import pytest
from support.kernels import assert_agrees

from recaffe.backends.cpu.kernels.winograd import Scheme
from recaffe.backends.cpu.programs import winograd_cost, winograd_training
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window


@pytest.mark.parametrize("scheme", [Scheme(4, 3), Scheme(2, 5)], ids=str)
def test_all_three_directions(cpu, monkeypatch, scheme):
    monkeypatch.setattr(winograd_cost, "choose", lambda *_: scheme)
    monkeypatch.setattr(winograd_training, "suits", lambda *_: True)

    def operation(side):
        rng = side.rng
        channels, outputs = (int(rng.choice([7, 64, 101, 150])) for _ in range(2))
        sizes = rng.integers(1, 10, 2).tolist()
        window = Window((scheme.kernel,) * 2, (1, 1), (scheme.kernel // 2,) * 2, (1, 1))
        x, dx, y, dy = (side.random((3, n, *sizes)) for n in (channels, channels, outputs, outputs))
        weights = side.random((outputs, channels, *window.kernel), parameter=True)
        weights.assign(weights.read() * (weights.count / outputs) ** -0.5)
        dweights = side.total(weights.shape)
        convolve, add_filter_gradient = side.convolution(x, weights, window, trains=True)
        convolve(x=x, y=y, epilogue=side.epilogue(y.shape))
        convolve(x=dy, y=dx, transposed=True)
        add_filter_gradient(dy, dweights)
        return y, dx, dweights

    for seed in range(4):
        assert_agrees(cpu, operation, seed)


@pytest.mark.parametrize("scheme", [Scheme(4, 3), Scheme(2, 5)], ids=str)
def test_the_gradient_of_few_filters(cpu, monkeypatch, scheme):
    monkeypatch.setattr(winograd_cost, "choose", lambda *_: scheme)
    monkeypatch.setattr(winograd_training, "has_few_filters", lambda *_: True)

    def operation(side):
        rng = side.rng
        channels, outputs = (int(rng.choice([5, 16, 37, 70])) for _ in range(2))
        sizes = rng.integers(1, 50, 2).tolist()
        window = Window((scheme.kernel,) * 2, (1, 1), (scheme.kernel // 2,) * 2, (1, 1))
        x, dy = (side.random((5, count, *sizes)) for count in (channels, outputs))
        total = side.total((outputs, channels, *window.kernel))
        side.run(ops.FilterGradient, x=x, dy=dy, window=window, groups=1, total=total, y=total)
        return [total]

    for seed in range(4):
        assert_agrees(cpu, operation, seed)

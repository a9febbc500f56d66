"""Winograd's method with the filters transformed a block at a time."""

import pytest
from support.kernels import assert_agrees

from recaffe.backends.cpu.kernels.winograd import Scheme
from recaffe.backends.cpu.programs import winograd_cost, winograd_training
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

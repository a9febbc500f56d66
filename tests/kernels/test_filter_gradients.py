"""The gradients of a convolution's weights and bias, as one segment."""

import numpy as np
import pytest
from support.kernels import assert_agrees, random_sizes, random_window

from recaffe.backends.cpu.kernels.depthwise_gradient import STRIDES, TAPS
from recaffe.backends.cpu.programs import filter_gradient, pooled_gradient
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.formula import CHANNEL, Formula
from recaffe.schedule.values import Value


def calls_of(module, name, monkeypatch):
    calls, build = [], getattr(module, name)

    def noting(*arguments):
        calls.append(arguments)
        build(*arguments)

    monkeypatch.setattr(module, name, noting)
    return calls


def gradients(side, x, window, positions, outputs, groups=1, dy=None):
    if dy is None:
        dy = side.value(side.random((x.shape[0], outputs, *positions)))
    dweights = side.total((outputs, x.shape[1] // groups, *window.kernel))
    dbias = side.total((outputs,))
    side.emit(ops.Sum, formula=Formula.of(dy), span=CHANNEL, total=dbias, y=dbias)
    side.run(
        ops.FilterGradient, x=x, dy=dy, window=window, groups=groups, total=dweights, y=dweights
    )
    return dweights, dbias


def test_the_bias_is_summed_with_the_weights(cpu, monkeypatch):
    launched = calls_of(filter_gradient, "directly", monkeypatch)

    def operation(side):
        rng = side.rng
        window, groups = random_window(rng, rng.integers(1, 4)), int(rng.choice([1, 1, 3]))
        sizes, positions = random_sizes(rng, window)
        channels, outputs = (int(rng.choice(each)) for each in ([1, 3, 17, 128], [1, 20, 48, 90]))
        x = side.random((int(rng.choice([1, 9])), groups * channels, *sizes))
        return gradients(side, x, window, positions, groups * outputs, groups)

    for seed in range(16):
        assert_agrees(cpu, operation, seed)
    assert {adds_to_bias for *_, adds_to_bias in launched} >= {False, True}


@pytest.mark.parametrize("kernel", [1, 3])
def test_zeros_are_left_out_where_there_are_many(cpu, kernel):
    """The images differ in how many they have, so that sparse blocks and dense ones alternate."""

    def operation(side):
        rng, stride = side.rng, int(side.rng.integers(1, 3)) if kernel == 1 else 2
        window = Window((kernel,) * 2, (stride,) * 2, (kernel // 2,) * 2, (1, 1))
        groups, channels, outputs = (int(rng.choice(n)) for n in ([1, 2], [48, 272], [128, 150]))
        sizes = rng.integers(3, 20, 2).tolist()
        values = rng.standard_normal((4, groups * channels, *sizes))
        x = side.given(values * (abs(values) > np.reshape([2, 0, 9, 1.5], (4, 1, 1, 1))))
        positions = [(size - 1) // stride + 1 for size in sizes]
        return gradients(side, x, window, positions, groups * outputs, groups)

    for seed in range(4):
        assert_agrees(cpu, operation, seed)


def test_under_a_max_pooling(cpu, monkeypatch):
    launched = calls_of(pooled_gradient, "filter_gradient", monkeypatch)
    monkeypatch.setattr(pooled_gradient, "pays", lambda *_: True)

    def operation(side):
        rng, pooling = side.rng, Window((2, 2), (2, 2), (0, 0), (1, 1))
        window = random_window(rng, 2)
        sizes, positions = random_sizes(rng, window)
        channels, outputs = (int(rng.choice(n)) for n in ([1, 3, 20, 128], [2, 16, 50]))
        x, shape = side.random((5, channels, *sizes)), (5, outputs, *positions)
        pooled = (5, outputs, *((n + 1) // 2 for n in positions))
        winners, dy = side.zeros(pooled, dtype=np.int32), Value.of_shape(*shape)
        fields = {"window": pooling, "winners": winners}
        side.run(ops.MaxPool, x=side.random(shape), y=side.zeros(pooled), **fields)
        side.emit(ops.MaxPoolGradient, dy=side.random(pooled), y=dy, **fields)
        return gradients(side, x, window, positions, outputs, dy=dy)

    for seed in range(12):
        assert_agrees(cpu, operation, seed)
    assert launched


@pytest.mark.parametrize("stride", STRIDES)
@pytest.mark.parametrize("taps", TAPS)
def test_depthwise_rows_of_taps(cpu, taps, stride):
    def operation(side):
        rng = side.rng
        across = taps, stride, int(rng.integers(taps + 1)), 1
        window = Window(*zip((n for (n,) in random_window(rng, 1)), across, strict=True))
        sizes, positions = random_sizes(rng, window)
        channels = int(rng.choice([2, 16, 37]))
        x = side.random((2, channels, *sizes))
        return gradients(side, x, window, positions, channels, channels)

    for seed in range(8):
        assert_agrees(cpu, operation, seed)

"""BatchNorm's sums, taken by the op that writes its input."""

import numpy as np
import pytest
from support.kernels import assert_agrees, random_sizes, random_window

from recaffe.backends.cpu.kernels.winograd import SCHEMES
from recaffe.backends.cpu.passes import sums
from recaffe.backends.cpu.programs import winograd_cost
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.formula import RESULT, Formula, rectify, tanh
from recaffe.schedule.values import Value


def both_directions(side, shape, produce):
    """As one segment. `produce(y, offset)` emits the op that writes x, or dy."""
    x, y, dy = (Value.of_shape(*shape) for _ in range(3))
    mean, variance = (Value.of_shape(shape[1]) for _ in range(2))
    results = [side.zeros(size) for size in (shape, shape[1:2], shape[1:2])]
    dx, dscale, dshift = side.zeros(shape), side.total(shape[1:2]), side.total(shape[1:2])
    ceiling = (None, np.inf, 1.0)[side.rng.integers(3)]
    fields = {"x": x, "mean": mean, "variance": variance, "eps": 1e-3}
    fields |= {"scale": side.maybe(shape[1:2]), "shift": side.maybe(shape[1:2])}
    produce(x, 30)
    epilogue = ceiling and Formula.of(rectify(RESULT, 0.0, ceiling))
    side.emit(ops.BatchNorm, y=y, epilogue=epilogue, **fields)
    for value, result in zip((y, mean, variance), results, strict=True):
        side.emit(ops.Copy, x=value, y=result)
    fields |= {"dscale": dscale, "scale_total": dscale, "dshift": dshift, "shift_total": dshift}
    produce(dy, 0)
    side.run(
        ops.BatchNormGradient, dy=dy, dx=dx, ceiling=ceiling, rectified=ceiling and y, **fields
    )
    return *results, dx, dscale, dshift


def test_a_map_takes_them(cpu, kinds):
    def operation(side):
        shape = (5, int(side.rng.choice([3, 16, 43])), *side.rng.integers(2, 14, 2).tolist())

        def produce(y, offset):
            term = side.value(side.random(shape, offset)) + side.repeated(side.random(shape[1:2]))
            side.emit(ops.Map, formula=Formula.of(term), y=y)

        return both_directions(side, shape, produce)

    for seed in range(6):
        assert_agrees(cpu, operation, seed)
    assert sums.SummingMap in kinds
    assert sums.Sums not in kinds


@pytest.mark.parametrize("kind", ["any", "depthwise", "winograd"])
def test_a_convolution_takes_them(cpu, kinds, monkeypatch, kind):
    if kind == "winograd":
        monkeypatch.setattr(winograd_cost, "choose", lambda *_: SCHEMES[0])

    def operation(side):
        rng, three = side.rng, Window((SCHEMES[0].kernel,) * 2, (1, 1), (1, 1), (1, 1))
        window = three if kind == "winograd" else random_window(rng, 2)
        sizes, positions = random_sizes(rng, window)
        groups, transposed = (
            19 if kind == "depthwise" else int(rng.integers(1, 3)),
            rng.random() < 0.5,
        )
        channels, outputs = (1, 1) if kind == "depthwise" else rng.choice([5, 16, 70], 2).tolist()
        source, shape = (6, groups * channels, *sizes), (6, groups * outputs, *positions)
        source, shape = (shape, source) if transposed else (source, shape)

        def produce(y, offset):
            weights = side.random((groups * outputs, channels, *window.kernel), parameter=True)
            term = RESULT + side.repeated(side.random(shape[1:2], offset))
            epilogue = Formula.of(term if rng.random() < 0.5 else term + tanh(RESULT))
            fields = {"window": window, "groups": groups, "transposed": transposed}
            x = side.random(source)
            side.emit(ops.Convolve, x=x, weights=weights, y=y, epilogue=epilogue, **fields)

        return both_directions(side, shape, produce)

    for seed in range(4):
        assert_agrees(cpu, operation, seed)
    assert sums.SummingConvolve in kinds
    assert sums.Sums not in kinds


def test_any_epilogue_follows_the_normalising(cpu):
    def operation(side):
        shape = (4, 21, 30, 31)
        x, y, mean, variance = map(side.random, (shape, shape, shape[1:2], shape[1:2]))
        epilogue = Formula.of(tanh(RESULT + side.value(side.random(shape))))
        side.run(ops.BatchNorm, x=x, y=y, mean=mean, variance=variance, eps=1e-3, epilogue=epilogue)
        return y, mean, variance

    assert_agrees(cpu, operation, 0)

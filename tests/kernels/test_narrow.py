"""The kernels for bytes give exactly `reference`'s numbers, with every kind of dot product."""

import numpy as np
import pytest
from support.kernels import Side, cpu, random_sizes, random_window  # noqa: F401

from recaffe.backends import get_backend
from recaffe.backends.cpu.jit import compiler, dots
from recaffe.backends.cpu.jit.dots import BYTES, PAIRS, SHORTS, SIGNED_BYTES, Dot
from recaffe.backends.cpu.jit.target import host_target
from recaffe.backends.cpu.kernels import narrow_products
from recaffe.backends.cpu.programs import narrow_winograd
from recaffe.backends.cpu.programs.narrow_maps import kernel_of
from recaffe.backends.cpu.programs.narrow_products import tile_for
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.formula import (
    ITEM_AND_CHANNEL,
    RESULT,
    Broadcast,
    Formula,
    per_channel,
    rectify,
)
from recaffe.schedule.values import BYTE, FLOAT, Value

THREE_BY_THREE = Window((3, 3), (1, 1), (1, 1), (1, 1))


@pytest.fixture(params=["this cpu's", SHORTS, PAIRS, BYTES, SIGNED_BYTES])
def with_dot(request, cpu, monkeypatch):  # noqa: F811
    """The others are spelled out, with the same operands and the same saturation."""
    if request.param != "this cpu's":
        monkeypatch.setattr(
            cpu.machine, "dots", cpu.machine.dots._replace(bytes=Dot(request.param))
        )
    return cpu


def assert_same(backend, operation, seeds):
    for seed in seeds:
        found, wanted = (
            operation(Side(each, seed)) for each in (backend, get_backend("reference"))
        )
        for result, expected in zip(found, wanted, strict=True):
            np.testing.assert_array_equal(result, expected, f"seed {seed}")


def as_bytes(side, levels):
    return side.builder.op(
        ops.Map, shaped(levels.shape), formula=Formula.of(side.value(side.given(levels)))
    )


def random_bytes(side, shape):
    """Over all levels, or else mostly small, so that only some pairs would saturate."""
    spread = side.rng.choice([30, 60, 1000])
    return as_bytes(side, np.abs(side.rng.standard_normal(shape) * spread).round() % 256)


def shaped(shape, dtype=BYTE):
    return Value.of_shape(*shape).alike(dtype)


def results(side, *values):
    tensors = [side.zeros(value.size()) for value in values]
    for value, tensor in zip(values[1:], tensors[1:], strict=True):
        side.emit(ops.Map, formula=Formula.of(value + 0), y=tensor)
    side.map(values[0] + 0, tensors[0])
    return [tensor.read_host() for tensor in tensors]


def ending(side, shape, size):
    """Fields for the sums as they are, or for levels with a residual."""
    if side.rng.random() < 0.4:
        return {"like": shaped(shape, FLOAT)}
    scale, shift = (per_channel(side.value(side.random(shape[1:2]))) for _ in range(2))
    term = RESULT * (scale * (60 / size)) + shift + (random_bytes(side, shape) - 7) * 0.3
    return {"like": shaped(shape), "epilogue": Formula.of(rectify(term, 0.25) + 50)}


def convolve(side, x, weights, window, positions, zero=None):
    (batch, channels, *_), (outputs, each, *_) = x.size(), weights.shape
    parameter = side.zeros(weights.shape, parameter=True)
    parameter.assign_host(weights.astype(np.float32))
    zero = int(side.rng.choice([0, 3, 100, 128, 255])) if zero is None else zero
    fields = {"weights": side.value(parameter), "window": window, "groups": channels // each}
    fields |= ending(side, (batch, outputs, *positions), 3000 * weights[0].size ** 0.5)
    return results(side, side.builder.op(ops.NarrowConvolve, x=x, zero=zero, **fields))


def test_convolutions(with_dot):
    def operation(side):
        rng = side.rng
        axes = rng.choice([0, 1, 2, 2, 2])
        window = random_window(rng, axes)
        sizes, positions = random_sizes(rng, window) if axes else ((), ())
        groups = int(rng.choice([1, 1, 2, 6])) if axes else 1
        each, outputs = int(rng.choice([1, 3, 6, 37])), int(rng.choice([2, 5, 16, 70]))
        x = random_bytes(side, (int(rng.integers(1, 4)), groups * each, *sizes))
        weights = rng.uniform(-1, 1, (groups * outputs, each, *window.kernel))
        return convolve(side, x, weights, window, positions)

    assert_same(with_dot, operation, range(14))


@pytest.mark.parametrize("by_winograd", [False, True])
def test_the_largest_sums_neither_saturate_nor_overflow(with_dot, monkeypatch, by_winograd):
    monkeypatch.setattr(narrow_winograd, "pays", lambda *_: by_winograd)

    def operation(side):
        levels = np.full((2, 456, 5, 6), 255.0)
        levels[1] = 0
        signs = np.array([1, -1, 1])[:, None, None, None] * np.ones((3, 456, 3, 3))
        signs[2] *= side.rng.choice([-1, 1], (3, 3))
        return convolve(side, as_bytes(side, levels), signs, THREE_BY_THREE, (5, 6))

    assert_same(with_dot, operation, range(6))


def test_winograd(cpu, monkeypatch):  # noqa: F811
    monkeypatch.setattr(narrow_winograd, "pays", lambda *_: True)

    def operation(side):
        rng = side.rng
        window = THREE_BY_THREE._replace(pad=tuple(rng.integers(0, 3, 2).tolist()))
        sizes, positions = random_sizes(rng, window)
        groups, each = int(rng.choice([1, 1, 2])), int(rng.choice([2, 17, 64, 231]))
        x = random_bytes(side, (int(rng.integers(1, 3)), groups * each, *sizes))
        weights = rng.uniform(-1, 1, (groups * int(rng.choice([3, 16, 75])), each, 3, 3))
        return convolve(side, x, weights, window, positions)

    assert_same(cpu, operation, range(12))


def test_depthwise(cpu):  # noqa: F811
    def operation(side):
        rng = side.rng
        window = random_window(rng, rng.choice([1, 2, 2, 2]))
        if rng.random() < 0.5:
            stride, pad = int(rng.integers(1, 3)), int(rng.integers(0, 2))
            window = Window((3, 3), (stride, stride), (pad, pad), (1, 1))
        sizes, positions = random_sizes(rng, window)
        channels = int(rng.choice([2, 11, 32, 58, 150]))
        x = random_bytes(side, (int(rng.integers(1, 3)), channels, *sizes))
        weights = rng.uniform(-1, 1, (channels, 1, *window.kernel))
        return convolve(side, x, weights, window, positions)

    assert_same(cpu, operation, range(20))


def test_pooling(cpu):  # noqa: F811
    def operation(side):
        window = random_window(side.rng, 2, dilates=False)
        sizes, positions = random_sizes(side.rng, window, round_up=True)
        images = int(side.rng.integers(1, 3)), int(side.rng.choice([1, 7, 33, 64, 150]))
        fields = {"x": random_bytes(side, images + sizes), "window": window}
        largest = side.builder.op(ops.MaxPool, shaped(images + positions), **fields)
        fields |= ending(side, images + positions, 60)
        return results(side, largest, side.builder.op(ops.NarrowAverage, zero=9, **fields))

    assert_same(cpu, operation, range(14))


def test_moves_along_channels(cpu):  # noqa: F811
    def operation(side):
        groups, build = int(side.rng.integers(2, 4)), side.builder
        counts = (groups * side.rng.choice([1, 6, 29], 3)).tolist()
        ones = Window((1, 1), (1, 1), (0, 0), (1, 1))
        parts = [random_bytes(side, (2, count, 3, 5)) for count in counts]
        parts[1] = build.op(ops.MaxPool, parts[1], x=parts[1], window=ones)
        parts.append(parts[0])
        total = sum(counts) + counts[0]
        whole = build.op(ops.Concat, shaped((2, total, 3, 5)), parts=tuple(parts), axis=1)
        cut, mixed = ([shaped((2, n, 3, 5)) for n in (1, total - 1)] for _ in range(2))
        build.emit(ops.Slice, x=whole, axis=1, pieces=tuple(cut))
        build.emit(ops.Shuffle, parts=(cut[1], cut[0]), groups=groups, pieces=tuple(mixed))
        return results(side, whole, *cut, *mixed)

    assert_same(cpu, operation, range(8))


def test_maps(cpu):  # noqa: F811
    def operation(side):
        shape = (2, int(side.rng.choice([1, 3, 4, 19, 70])), *side.rng.integers(1, 12, 2).tolist())
        x, scale = side.value(side.random(shape)), per_channel(side.value(side.random(shape[1:2])))
        levels = side.builder.op(ops.Map, shaped(shape), formula=Formula.of(x * scale * 90 + 99))
        gates = Broadcast(side.value(side.random(shape[:2])), ITEM_AND_CHANNEL)
        gated = side.builder.op(ops.Map, shaped(shape), formula=Formula.of(levels * gates))
        flat = side.builder.map(gated + 0, shaped((2, np.prod(shape[1:]).item())))
        return results(side, levels, gated, flat)

    assert_same(cpu, operation, range(12))


def test_rounding_takes_halves_to_even_and_clips_the_rest(cpu):  # noqa: F811
    given = [0.5, 1.5, 2.5, 2.51, 254.5, 255.5, 3e9, np.inf, -0.4, -3e9, -np.inf, np.nan]
    side = Side(cpu)
    (levels,) = results(side, as_bytes(side, np.tile(given, 7)))
    assert levels.tolist() == [0, 2, 2, 3, 254, 255, 255, 255, 0, 0, 0, 0] * 7


#: Each instruction's bytes from its opcode map on, whatever its registers.
@pytest.mark.parametrize(
    ("level", "lanes", "registers", "pattern"),
    [("x86-64-v3", 8, 16, rb"\xc4.[^\x80]\x50"), ("x86-64-v4", 16, 32, rb"\x62...\x50")],
)
def test_vnni_compiles(level, lanes, registers, pattern):
    import re

    if not host_target().cpu.startswith("x86"):
        pytest.skip("needs LLVM for x86")
    target = host_target()._replace(cpu=level, width=lanes, registers=registers)
    (dot,) = (each for each in dots.INSTRUCTIONS["x86", lanes] if each.factors == BYTES)
    tile = tile_for(dot, target, 64)
    kernel = kernel_of(narrow_products.multiply, tile=tile)
    code = compiler.compile_function("multiply", kernel.trace, target)
    assert len(re.findall(pattern, code, re.DOTALL)) >= 4 * tile.rows * tile.vectors

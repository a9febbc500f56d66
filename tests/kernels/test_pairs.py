"""The kernels that train in bfloat16. Where the CPU lacks the instruction, it is spelled out."""

import math

import numpy as np
import pytest
from support.bfloat16 import no_notice
from support.kernels import assert_agrees, random_sizes, random_window
from support.layers import assert_same, build, exact_backend, net_case, run

from recaffe.backends.cpu.jit import compiler
from recaffe.backends.cpu.jit.dots import BFLOATS, INSTRUCTIONS
from recaffe.backends.cpu.jit.target import Target, host_target
from recaffe.backends.cpu.kernels import pairs, sweeps
from recaffe.backends.cpu.kernels.paired_gradient import paired_filter_gradient
from recaffe.backends.cpu.passes.pairs import Pair, takes_pairs
from recaffe.backends.cpu.programs.narrow_maps import kernel_of
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.values import Value

pytestmark = no_notice


@pytest.fixture
def paired(cpu, monkeypatch):
    monkeypatch.setattr(cpu, "has_bfloat16", True)
    return cpu


def convolution(side, batch, groups, channels, outputs, window, sizes, positions):
    """All three products, the second with an epilogue."""
    x = side.random((batch, groups * channels, *sizes))
    dy = side.random((batch, groups * outputs, *positions))
    weights = side.random((groups * outputs, channels, *window.kernel), parameter=True)
    y, dx, dw = side.zeros(dy.shape), side.zeros(x.shape), side.total(weights.shape)
    fields = {"window": window, "groups": groups, "rounds": True}
    side.run(ops.Convolve, x=x, weights=weights, y=y, trains=True, **fields)
    own = {"transposed": True, "trains": True, "epilogue": side.epilogue(x.shape)}
    side.run(ops.Convolve, x=dy, weights=weights, y=dx, **own, **fields)
    side.run(ops.FilterGradient, x=x, dy=dy, total=dw, y=dw, **fields)
    return y, dx, dw


def random_convolution(side):
    rng = side.rng
    window = random_window(rng, int(rng.choice([1, 2, 2, 2, 3])))
    channels, outputs = (int(n) for n in rng.choice([16, 17, 18, 24, 32, 38, 70, 130], 2))
    batch, groups = int(rng.integers(1, 4)), int(rng.choice([1, 1, 2]))
    return convolution(side, batch, groups, channels, outputs, window, *random_sizes(rng, window))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_random_convolutions(paired, seed):
    assert_agrees(paired, random_convolution, seed)


@pytest.mark.parametrize("cpu", [(2, 8, 16), (1, 16, 32)], indirect=True)
def test_odd_pixels_and_partial_panels(paired):
    window = Window((3, 2), (2, 1), (1, 0), (1, 1))
    assert_agrees(paired, lambda s: convolution(s, 3, 2, 18, 18, window, (9, 10), (5, 9)), 0)


@pytest.mark.slow
def test_more_rows_pixels_and_outputs_than_a_block_has(paired):
    window = Window((1, 1), (1, 1), (0, 0), (1, 1))
    assert_agrees(paired, lambda s: convolution(s, 1, 1, 602, 534, window, (23, 25), (23, 25)), 0)


@pytest.mark.slow
@pytest.mark.parametrize("lean", [False, True])
def test_sums_for_batch_norm_and_gradients_of_biases(paired, lean):
    fields = "convolution_param { num_output: 22 kernel_size: 1 }"
    lines = [f"first Convolution: x -> a; {fields}", "norm BatchNorm: a -> y"]
    lines += [f"second Convolution: x -> z; {fields}"]
    case = net_case(lines, {"x": (3, 20, 3, 3)})
    net = build(case, paired, precision="bfloat16", lean=lean)
    (segment,) = net.schedule(net.whole_request())
    placed = paired.place(segment)[0].ops
    # x is paired once; then both sets of weights, each way; and both gradients.
    assert sum(isinstance(op, Pair) for op in placed) == 7
    assert all(op.rounds for op in placed if op.factor_names)
    results = run(case, paired, precision="bfloat16", lean=lean)
    expected = run(case, exact_backend(), precision="bfloat16")
    for key in ("first/0.diff", "x.diff"):  # BatchNorm's gradient may round another way.
        error = np.abs(results.pop(key) - expected[key]) / np.abs(expected.pop(key)).max()
        assert np.median(error) < 1e-6
        assert error.max() < 2**-8
    assert_same(results, expected, case)


@pytest.mark.parametrize(
    ("channels", "kernel", "stride", "groups", "is_paired"),
    [
        (64, 1, 1, 1, True),
        (64, 3, 2, 1, True),
        (64, 3, 1, 1, False),  # Winograd's method saves more.
        (64, 3, 2, 64, False),
        (8, 1, 1, 1, False),
        (33, 1, 1, 1, False),
    ],
)
def test_which_convolutions_take_pairs(channels, kernel, stride, groups, is_paired):
    side = math.ceil(56 / stride)
    op = ops.Convolve(
        x=Value.of_shape(32, channels, 56, 56),
        weights=Value.of_shape(64, channels // groups, kernel, kernel),
        y=Value.of_shape(32, 64, side, side),
        window=Window((kernel,) * 2, (stride,) * 2, (kernel // 2,) * 2, (1, 1)),
        groups=groups,
        trains=True,
    )
    assert takes_pairs(op, Target("x86_64-linux", "x86-64-v4", 16, 32)) == is_paired


@pytest.mark.skipif(not host_target().cpu.startswith("x86"), reason="it compiles for x86")
@pytest.mark.parametrize(
    ("function", "fixed", "instructions"),
    [
        (pairs.paired_sweep, {"count": 4, "kind": sweeps.ADJACENT}, ["vdpbf16ps"]),
        (paired_filter_gradient, {"vectors": 4}, ["vdpbf16ps", "vcvtneps2bf16"]),
        (pairs.pair_neighbours, {}, ["vcvtneps2bf16"]),
        (pairs.pair_rows, {}, ["vcvtneps2bf16"]),
    ],
)
def test_for_avx512_they_hold_the_instructions(function, fixed, instructions, monkeypatch):
    import llvmlite.binding as llvm

    (dot,) = (each for each in INSTRUCTIONS["x86", 16] if each.factors == BFLOATS)
    kernel, target = kernel_of(function, dot=dot, **fixed), host_target()
    target = Target(target.triple, "x86-64-v4", 16, 32)
    monkeypatch.setattr(llvm.TargetMachine, "emit_object", llvm.TargetMachine.emit_assembly)
    text = compiler.compile_function(kernel.name, kernel.trace, target)
    assert all(name in text for name in instructions)
    assert "__truncsfbf2" not in text

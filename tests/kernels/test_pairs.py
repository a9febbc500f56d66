"""The kernels of bfloat16. Where the CPU lacks the instruction, it is spelled out."""

import itertools
import math

import numpy as np
import pytest
from support.bfloat16 import no_notice
from support.kernels import MACHINES, assert_agrees, random_sizes, random_window
from support.layers import assert_same, build, exact_backend, net_case, run

from recaffe.backends import get_backend
from recaffe.backends.cpu.jit import compiler
from recaffe.backends.cpu.jit.dots import BFLOATS, INSTRUCTIONS
from recaffe.backends.cpu.jit.target import Target, host_target
from recaffe.backends.cpu.kernels import pairs, sweeps
from recaffe.backends.cpu.kernels.paired_gradient import paired_filter_gradient
from recaffe.backends.cpu.operations import windows
from recaffe.backends.cpu.paired import PairChannels, PairFilters
from recaffe.backends.cpu.passes.pairs import takes_pairs
from recaffe.backends.cpu.programs import band_plans, bands
from recaffe.backends.cpu.programs.narrow_maps import kernel_of
from recaffe.formats import caffe_pb2 as pb
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.builder import Builder
from recaffe.schedule.formula import RESULT, Formula, rectify
from recaffe.schedule.values import Value

pytestmark = no_notice


@pytest.fixture
def paired(cpu, monkeypatch):
    monkeypatch.setattr(cpu, "has_bfloat16", True)
    return cpu


def convolution(side, batch, groups, channels, outputs, window, sizes, positions):
    """All three products, with weights that learn or with steady ones."""
    x = side.random((batch, groups * channels, *sizes))
    dy = side.random((batch, groups * outputs, *positions))
    weights = side.random((groups * outputs, channels, *window.kernel), parameter=True)
    y, dx, dw = side.zeros(dy.shape), side.zeros(x.shape), side.total(weights.shape)
    fields = {"window": window, "groups": groups, "rounds": True}
    trains = bool(side.rng.integers(2))
    for source, target in ((x, y), (dy, dx)):
        side.builder = Builder(learning=[weights.storage] * trains)
        own = {
            "transposed": target is dx,
            "trains": trains,
            "epilogue": side.epilogue(target.shape),
        }
        side.run(ops.Convolve, x=source, weights=weights, y=target, **own, **fields)
    side.run(ops.FilterGradient, x=x, dy=dy, total=dw, y=dw, **fields)
    return y, dx, dw


def random_convolution(side):
    rng = side.rng
    window = random_window(rng, int(rng.choice([1, 2, 2, 2, 3])))
    channels, outputs = (int(n) for n in rng.choice([16, 17, 18, 24, 32, 38, 70, 130], 2))
    batch, groups = int(rng.integers(1, 4)), int(rng.choice([1, 1, 2]))
    return convolution(side, batch, groups, channels, outputs, window, *random_sizes(rng, window))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_random_convolutions(paired, seed):
    assert_agrees(paired, random_convolution, seed)


@pytest.mark.parametrize("cpu", [(2, 8, 16), (1, 16, 32)], indirect=True)
def test_odd_pixels_and_partial_panels(paired):
    window = Window((3, 2), (2, 1), (1, 0), (1, 1))
    assert_agrees(paired, lambda s: convolution(s, 3, 2, 18, 18, window, (9, 10), (5, 9)), 0)


@pytest.mark.parametrize("cpu", [(2, 8, 16), (1, 16, 32)], indirect=True)
@pytest.mark.parametrize("channels", [2, 3, 4])
def test_the_planes_of_a_picture(paired, channels):
    window = Window((3, 3), (2, 2), (1, 1), (1, 1))
    for seed in range(3):  # Its order, and whether the weights learn, are random.
        assert_agrees(
            paired, lambda s: convolution(s, 2, 1, channels, 18, window, (9, 21), (5, 11)), seed
        )


@pytest.mark.parametrize("cpu", [(1, 16, 32)], indirect=True)
@pytest.mark.parametrize("has_bfloat16", [False, True])
@pytest.mark.parametrize("groups", [1, 96])
def test_kernels_that_round_as_they_load(cpu, monkeypatch, has_bfloat16, groups):
    """Winograd's and the depthwise ones. The sizes then change to some that suit no tiles."""
    monkeypatch.setattr(cpu, "has_bfloat16", has_bfloat16)
    fields = f"convolution_param {{ num_output: 96 kernel_size: 3 pad: 1 group: {groups} }}"
    case = net_case([f"conv Convolution: x -> y; {fields}"], {"x": (4, 96, 16, 16)})
    nets = [build(case, each, precision="bfloat16") for each in (cpu, exact_backend())]
    (segment,) = nets[0].schedule(nets[0].whole_request())
    placed = cpu.place(segment)[0].ops
    assert [op.rounds for op in placed if op.factor_names] == [True] * 3
    assert not any(isinstance(op, ops.Map | PairChannels) for op in placed)
    for shape in (4, 96, 16, 16), (1, 96, 1, 2), (2, 96, 1, 1):
        x, dy = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
        ours, expected = (at_new_size(net, x, dy) for net in nets)
        for found, wanted in zip(ours, expected, strict=True):
            np.testing.assert_allclose(found, wanted, atol=2e-5 * np.abs(wanted).max(), rtol=0)


def at_new_size(net, x, dy):
    bottom, top = net.blobs
    bottom.reshape(*x.shape)
    bottom.data[...] = x
    net.forward()
    top.diff[...] = dy
    net.backward()
    return top.data.copy(), bottom.diff.copy(), net.nodes[-1].layer.blobs[0].diff.copy()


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
    assert sum(isinstance(op, PairFilters) for op in placed) == 4
    links = [link for op in placed for link in getattr(op, "links", [op])]
    assert [op.rounds for op in links if op.factor_names] == [True] * 6
    results = run(case, paired, precision="bfloat16", lean=lean)
    expected = run(case, exact_backend(), precision="bfloat16")
    for key in ("first/0.diff", "x.diff"):  # BatchNorm's gradient may round another way.
        error = np.abs(results.pop(key) - expected[key]) / np.abs(expected.pop(key)).max()
        assert np.median(error) < 1e-6
        assert error.max() < 2**-8
    assert_same(results, expected, case)


def random_chain(side):
    """Its numbers are whole and small, so that each sum that is rounded is exact."""
    rng, count = side.rng, int(side.rng.integers(2, 5))
    shape = (
        int(rng.choice([1, 3])),
        int(rng.choice([16, 22, 64])),
        *map(int, rng.integers(1, 20, 2)),
    )
    x = side.value(side.given(rng.integers(-600, 600, shape)))
    for left in reversed(range(count)):
        kind = rng.choice(["dense", "dense", "depthwise", "pooling"] if left else ["dense"])
        size, stride = [(1, 1), (1, 2), (3, 2), (2, 1)][rng.integers(4)]
        window = Window((size,) * 2, (stride,) * 2, (size // 2,) * 2, (1, 1))
        channels = shape[1]
        outputs = int(rng.choice([16, 18, 40, 132])) if kind == "dense" else channels
        shape = shape[0], outputs, *((n + size // 2 * 2 - size) // stride + 1 for n in shape[2:])
        op, fields = ops.MaxPool, {"window": window}
        if kind != "pooling":
            groups = channels if kind == "depthwise" else 1
            weights = side.zeros((outputs, channels // groups, size, size), parameter=True)
            are_there = rng.random(weights.shape) < 6 * outputs / weights.count
            weights.assign_host(np.float32(rng.integers(-3, 4, weights.shape) * are_there))
            op = ops.Convolve
            fields |= {"weights": side.value(weights), "groups": groups, "rounds": True}
        if left:
            epilogue = Formula.of(rectify(RESULT)) if kind == "dense" else None
            x = side.builder.op(op, Value.of_shape(*shape), x=x, epilogue=epilogue, **fields)
    y = side.zeros(shape)
    side.run(op, x=x, y=y, epilogue=side.epilogue(shape), **fields)
    return (y,)


@pytest.mark.parametrize(
    ("cpu", "seeds"),
    [((2, 8, 16), 6), *(pytest.param(each, 30, marks=pytest.mark.slow) for each in MACHINES)],
    indirect=["cpu"],
)
def test_chains_cut_in_any_way(paired, monkeypatch, seeds):
    rng = np.random.default_rng(0)

    def any_runs(chain, joinable, batch, threads):
        cuts = (at + 1 for at, joins in enumerate(joinable) if not joins or rng.random() < 0.2)
        return list(itertools.pairwise([0, *cuts, len(chain)]))

    def any_plan(chain, batch, threads, most_tasks):
        cut, rows = band_plans.plan(chain, batch, threads, 1), batch * chain[-1].rows
        pieces = cut.units * chain[-1].link.groups
        shares, strips, band = (int(rng.integers(1, min(n, 5) + 1)) for n in (rows, pieces, rows))
        return cut._replace(shares=shares, strips=strips, band_rows=band)

    monkeypatch.setattr(windows, "runs_of", any_runs)
    monkeypatch.setattr(bands, "plan", any_plan)
    for seed in range(seeds):
        assert_agrees(paired, random_chain, seed)


@pytest.mark.parametrize("cpu", [(2, 8, 16), (1, 16, 32)], indirect=True)
@pytest.mark.parametrize("shape", [(130, 37), (131, 37)])
def test_one_row_times_weights_of_half_the_size(cpu, shape):
    def operation(side):
        x, y = (
            side.given(side.rng.standard_normal((1, shape[1])).clip(0)),
            side.zeros((1, shape[0])),
        )
        weights = side.random(shape, parameter=True)
        side.run(ops.MatrixProduct, a=x, b=weights, b_transposed=True, rounds=True, y=y)
        return (y,)

    assert_agrees(cpu, operation, 0)


def test_what_only_products_read_is_stored_as_pairs(monkeypatch):
    backend = get_backend("cpu")
    monkeypatch.setattr(backend, "has_bfloat16", True)
    fields = "convolution_param { num_output: 32 kernel_size: 1 }"
    lines = [
        f"{top} Convolution: {bottom} -> {top}; {fields}" for bottom, top in ("xa", "ab", "ac")
    ]
    case = net_case(lines, {"x": (1, 16, 3, 3)}, phase=pb.TEST, forced=False)
    net = build(case, backend, precision="bfloat16", lean=True)
    (segment,) = net.schedule(net.whole_request())
    _, first, *others = backend.place(segment)[0].ops  # x comes in Caffe's order.
    assert [type(link) for link in first.links] == [PairChannels, ops.Convolve, PairChannels]
    assert [op.x for op in others] == [first.y] * 2
    assert first.y.size() == (1, 16, 3, 3)


@pytest.mark.parametrize(
    ("channels", "kernel", "stride", "groups", "is_paired"),
    [
        (64, 1, 1, 1, True),
        (64, 3, 2, 1, True),
        (64, 3, 1, 1, False),  # Winograd's method saves more.
        (64, 3, 2, 64, False),
        (3, 7, 2, 1, True),
        (1, 7, 2, 1, False),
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
        (pairs.pair_band, {}, ["vcvtneps2bf16"]),
        (pairs.pair_columns, {}, ["vcvtneps2bf16"]),
        (pairs.pair_planes, {}, ["vcvtneps2bf16"]),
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

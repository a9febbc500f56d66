"""The ops that move, resize or reduce channels: against the reference, and in nets of them."""

import functools
import math

import numpy as np
import pytest
from support.kernels import Side, assert_agrees, backend_named
from support.layers import assert_close, build, named_blobs, net_case, one_by_one

from recaffe.backends.protocol import OpError
from recaffe.formats import caffe_pb2 as pb
from recaffe.net.scheduling import Request
from recaffe.schedule import ops
from recaffe.schedule.formula import ITEM_AND_CHANNEL, RESULT, Broadcast, Formula


def random_shape(rng, channels=(1, 2, 3, 5, 8, 21, 64, 77)):
    spatial = rng.integers(1, 12, rng.integers(0, 4))
    return (int(rng.integers(1, 4)), int(rng.choice(channels)), *map(int, spatial))


def resized(shape, axis, size):
    return (*shape[:axis], int(size), *shape[axis + 1 :])


def check(cpu, operation, cases=25):
    for seed in range(cases):
        assert_agrees(cpu, operation, seed)


def test_permutations_slices_and_tiles(cpu):
    def operation(side):
        rng, shape = side.rng, random_shape(side.rng)
        x, order = side.random(shape), tuple(map(int, rng.permutation(len(shape))))
        moved = side.zeros([shape[axis] for axis in order])
        side.run(ops.Permute, x=x, order=order, y=moved)
        axis = int(rng.integers(len(shape)))
        cuts = [0, *sorted(rng.integers(shape[axis] + 1, size=2)), shape[axis]]
        pieces = tuple(side.zeros(resized(shape, axis, size)) for size in np.diff(cuts))
        side.run(ops.Slice, x=x, axis=axis, pieces=pieces)
        tiled, summed = side.zeros(resized(shape, axis, 3 * shape[axis])), side.zeros(shape)
        side.run(ops.Tile, x=x, axis=axis, tiles=3, y=tiled)
        side.run(ops.Tile, x=tiled, axis=axis, tiles=3, transposed=True, y=summed)
        return moved, *pieces, tiled, summed

    check(cpu, operation, 40)


@pytest.mark.parametrize("groups", [1, 2, 3, 4, 8])
def test_shuffles_against_their_definition(cpu, groups):
    side, rng = Side(cpu), np.random.default_rng(groups)
    for size in (1, 2, 3, 6, 12, 29, 58):
        for is_even in (True, False):
            shape = random_shape(rng, [groups * size])
            cuts = (size, size // 2 * groups) if is_even else rng.integers(shape[1] + 1, size=2)
            x = rng.standard_normal(shape).astype(np.float32)
            parts = tuple(map(side.given, np.split(x, [cuts[0]], 1)))
            sources = [channel % groups * size + channel // groups for channel in range(shape[1])]
            expected = np.split(x[:, sources], [cuts[1]], 1)
            pieces = tuple(side.zeros(each.shape) for each in expected)
            side.run(ops.Shuffle, parts=parts, groups=groups, pieces=pieces)
            for piece, wanted in zip(pieces, expected, strict=True):
                np.testing.assert_array_equal(piece.read_host(), wanted)


@pytest.mark.parametrize("nearest", [False, True])
def test_resizing_and_its_transpose(cpu, nearest):
    def operation(side):
        rng, planes = side.rng, random_shape(side.rng)[:2]
        old = rng.integers(1, 9, 2)
        new = old * rng.integers(1, 4, 2) if nearest else rng.integers(0, 20, 2)
        x, y, dy, dx = (side.random((*planes, *size.tolist())) for size in (old, new, new, old))
        side.run(ops.Resize, x=x, nearest=nearest, y=y)
        side.run(ops.Resize, x=dy, nearest=nearest, transposed=True, y=dx)
        return y, dx

    check(cpu, operation)


def test_unpooling_and_lookups(cpu):
    def operation(side):
        rng, planes = side.rng, random_shape(side.rng)[:2]
        x, dx, y, dy = (side.random((*planes, *size)) for size in [(3, 4)] * 2 + [(5, 7)] * 2)
        fields = {"x": side.given(rng.integers(35, size=x.shape) + 0.5), "complaint": str}
        side.run(ops.Unpool, values=x, y=y, **fields)
        side.run(ops.Unpool, values=dy, transposed=True, y=dx, **fields)
        length, indices = int(rng.choice([1, 7, 300])), side.zeros((9,), dtype=np.int32)
        fields = {"limit": 5, "ignored": None, "complaint": str, "count": side.zeros(())}
        side.run(ops.Indices, x=side.given(rng.integers(5, size=9)), y=indices, **fields)
        rows, total = side.zeros((9, length)), side.total((5, length))
        side.run(ops.Lookup, table=side.random((5, length)), indices=indices, y=rows)
        side.run(ops.LookupGradient, dy=rows, indices=indices, total=total, y=total)
        return y, dx, rows, total

    check(cpu, operation, 12)


@pytest.mark.parametrize("name", ["cpu", "reference", "torch"])
@pytest.mark.parametrize("index", [-0.5, 6, 1e20, math.nan])
def test_unpooling_refuses_an_index_outside_the_plane(name, index):
    side, indices = Side(backend_named(name)), np.zeros((1, 20, 1, 2))
    indices[0, 17, 0, 1] = index
    x, y = side.given(indices), side.zeros((1, 20, 2, 3))
    with pytest.raises(OpError, match="outside"):
        side.run(ops.Unpool, x=x, values=x, y=y, complaint=lambda position, value: "outside")


def test_reductions_of_channels_in_both_layouts(cpu):
    def operation(side):
        rng = side.rng
        shape = random_shape(rng, (1, 2, 2, 3, 7, 21, 40, 41))
        shape = resized(shape, 0, rng.choice([1, 3, 1 + 300 // math.prod(shape[2:])]))
        x, dy, p, y, dx = (side.random(shape) for _ in range(5))
        scaled = Formula.of(RESULT * side.repeated(side.random(shape[1:2])))
        side.run(ops.Normalize, x=x, eps=0.5, y=y, epilogue=scaled if rng.random() < 0.5 else None)
        side.run(ops.Normalize, x=x, dy=dy, eps=0.5, y=dx)
        x.assign(np.round(x.read() * rng.choice([1, 60])))
        side.run(ops.Softmax, x=x, y=p)
        best = side.zeros(resized(shape, 1, 1))
        side.run(ops.ArgMax, x=x, y=best)
        return y, dx, p, best

    check(cpu, operation, 50)


def test_formulas_on_planes(cpu):
    def operation(side):
        shape = random_shape(side.rng, (1, 3, 4))
        x, y = side.given(side.rng.standard_normal(shape)), side.zeros(shape)
        gates = Broadcast(side.value(side.random(shape[:2])), ITEM_AND_CHANNEL)
        shift, factor = side.repeated(side.random(shape[1:2])), side.repeated(side.random(()))
        side.map((side.value(x) * gates + shift) * factor - 2, y)
        return [y]

    check(cpu, operation)


@pytest.mark.parametrize("channels", [1, 5, 21])
def test_maps_read_crops_in_place(cpu, channels):
    lines = [
        "conv Convolution: x -> a; convolution_param { num_output: 24 kernel_size: 1 }",
        "one Crop: a y -> b; crop_param { axis: 1 offset: [3, 1, 2] }",
        "two Crop: a y -> c; crop_param { axis: 1 }",
        "gated Axpy: gates b c -> d",
        "join Concat: d y -> e",
    ]
    inputs = {"x": (2, 6, 7, 8), "y": (2, channels, 4, 5), "gates": (2, channels)}
    case = net_case(lines, inputs, phase=pb.TEST, forced=False)
    net = build(case, cpu, lean=True)
    (segment,) = net.schedule(Request(net.all_layers))
    assert ops.Crop not in map(type, cpu.place(segment)[0].ops)
    net.forward()
    assert_close(named_blobs(net)["e"].data, one_by_one(case)["e"])


def test_functions_after_a_concat_fuse_with_its_parts(cpu):
    lines = [
        "conv Convolution: x -> a; convolution_param { num_output: 9 kernel_size: 1 }",
        "scale Scale: x -> b",
        "join Concat: a b -> c",
        "tanh TanH: c -> d",
        "abs AbsVal: d -> e",
    ]
    case = net_case(lines, {"x": (2, 6, 4, 5)}, phase=pb.TEST, forced=False)
    net = build(case, cpu, lean=True)
    (segment,) = net.schedule(Request(net.all_layers))
    assert list(map(type, segment.ops)) == [ops.Convolve, ops.Map, ops.Concat]
    net.forward()
    assert_close(named_blobs(net)["e"].data, one_by_one(case)["e"])


def random_moves(rng):
    """Layers on images of one size, in which Concats nest and their parts have other readers."""
    channels, lines = {"x": 6}, []
    for number in range(14):
        a, b = rng.choice(list(channels)[-4:], 2)
        top, size = f"t{number}", channels[a]
        group = rng.choice([group for group in (1, 2, 3, 4) if size % group == 0])
        zoom = "interp_param { height: 9 width: 7 }"
        kind, bottoms, fields, made = [
            ("Convolution", a, "convolution_param { num_output: 10 kernel_size: 1 }", [10]),
            ("Pooling", a, "pooling_param { kernel_size: 3 pad: 1 }", [size]),
            ("Scale", a, "scale_param { bias_term: true }", [size]),
            ("TanH", a, "", [size]),
            ("Interp", f"{a} x", zoom, [size]),
            ("Crop", f"{a} x", "", [size]),
            ("ShuffleChannel", a, f"shuffle_channel_param {{ group: {group} }}", [size]),
            ("Slice", a, "", [size // group] * group),
            *[("Concat", f"{a} {b}", "", [size + channels[b]])] * 4,
        ][rng.integers(12)]
        tops = [f"{top}_{index}" for index in range(len(made))]
        lines.append(f"{top} {kind}: {bottoms} -> {' '.join(tops)}; {fields}")
        channels.update(zip(tops, made, strict=True))
    return lines


@functools.cache
def answered(seed, shape):
    lines = random_moves(np.random.default_rng(seed))
    case = net_case(lines, {"x": shape}, phase=pb.TEST, forced=False)
    return case, one_by_one(case)


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize(
    "seeds", [range(6), pytest.param(range(6, 100), marks=pytest.mark.slow)], ids=str
)
def test_nets_of_moves_at_changing_sizes(cpu, lean, seeds):
    for seed in seeds:
        net = None
        for shape in ((1, 6, 4, 5), (2, 6, 3, 1), (1, 6, 4, 5)):
            case, expected = answered(seed, shape)
            net = net or build(case, cpu, lean=lean)
            blobs = named_blobs(net)
            blobs["x"].reshape(shape)
            blobs["x"].data[...] = case.inputs["x"]
            net.forward()
            for name in [net.blob_names[i] for i in net.outputs] if lean else net.blob_names:
                assert_close(blobs[name].data, expected[name], what=f"{name} of\n{case.text}")


@pytest.mark.parametrize("lean", [False, True])
def test_parts_stay_inside_a_concat_when_backward_follows(cpu, lean):
    lines = [
        "one Convolution: x -> a; convolution_param { num_output: 9 kernel_size: 1 }",
        "a_relu ReLU: a -> a",
        "two Convolution: x -> b; convolution_param { num_output: 20 kernel_size: 3 pad: 1 }",
        "b_relu ReLU: b -> b",
        "join Concat: a b -> c",
        "last Convolution: c -> d; convolution_param { num_output: 3 kernel_size: 1 }",
        "loss Reduction: d -> loss; reduction_param { operation: SUMSQ } loss_weight: 1",
    ]
    case = net_case(lines, {"x": (2, 6, 4, 5)}, forced=False)
    net, expected = build(case, cpu, lean=lean), one_by_one(case)
    (segment,) = net.schedule(Request(net.all_layers, net.all_layers))
    assert sum("inside" in words for words in cpu.place(segment)[1].values()) == 2
    blobs = named_blobs(net)
    for passes, run in enumerate([net.step, net.step, net.backward], 1):
        run()
        for name in ("one/0", "one/1", "two/0", "last/0"):
            assert_close(blobs[name].diff, passes * expected[f"{name}.diff"], what=name)
    for name in () if lean else "abc":
        assert_close(blobs[name].data, expected[name], what=name)

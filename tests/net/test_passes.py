"""However a pass is optimised, cut up or watched, it gives the same numbers."""

import contextlib
from dataclasses import replace

import numpy as np
import pytest
from support.layers import (
    assert_as_one_by_one,
    assert_close,
    assert_same,
    both_passes,
    build,
    named_blobs,
    net_case,
    put,
    run,
    starting_values,
    variables,
)
from support.random_graphs import wild_graph

from recaffe.backends import allocation, get_backend
from recaffe.errors import CaffeWarning, Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import parse_net
from recaffe.net import Network
from recaffe.net.scheduling import Request

CONVOLUTION = "convolution_param { num_output: 3 kernel_size: 3 pad: 1 }"
BLOCK = [
    f"conv Convolution: x -> a; {CONVOLUTION}",
    "bn BatchNorm: a -> a",
    "scale Scale: a -> a; scale_param { bias_term: true }",
    "relu ReLU: a -> a",
    f"next Convolution: a -> b; {CONVOLUTION}",
    "tanh TanH: b -> c",
    "sum Reduction: c -> sum; loss_weight: 1",
]
on_random_graphs = pytest.mark.parametrize(
    "seeds", [range(8), pytest.param(range(8, 200), marks=pytest.mark.slow)], ids=str
)
pytestmark = pytest.mark.filterwarnings("ignore:backward does nothing")


def block(**options):
    return net_case(BLOCK, {"x": (2, 3, 4, 4)}, forced=False, **options)


def watched(net: Network) -> Network:
    """A hook makes the net run its layers one by one."""
    net.hooks.after_forward.append(lambda index: None)
    return net


def everything(net: Network) -> dict:
    blobs = named_blobs(net)
    data = {name: blob.data.copy() for name, blob in blobs.items()}
    return data | {f"{name}.diff": blob.diff.copy() for name, blob in blobs.items()}


@on_random_graphs
def test_fusion_changes_no_blob_and_no_diff(seeds):
    for seed in seeds:
        case = wild_graph(seed, force_backward=seed % 2 == 0)
        fused, plain = build(case), watched(build(case))
        for net in (fused, plain):
            both_passes(case, net)
        assert_same(everything(fused), everything(plain), case)
        assert_as_one_by_one(everything(fused), case)


@on_random_graphs
def test_passes_may_be_cut_at_any_layer(seeds):
    for seed in seeds:
        case = wild_graph(seed, force_backward=seed % 2 == 0)
        whole, net = build(case), build(case)
        expected = both_passes(case, whole)
        cuts = np.random.default_rng(seed).integers(1, len(net.nodes), 2).tolist()
        loss = float(net.forward(0, cuts[0] - 1)) + float(net.forward(cuts[0]))
        net.backward(None, cuts[1])
        net.backward(cuts[1] - 1)
        keys = [f"{key}.diff" for key in variables(case, net)]
        found = everything(net) | {"(loss)": np.array(loss)}
        keys.append("(loss)")
        assert_same(*({key: each[key] for key in keys} for each in (found, expected)), case)


@on_random_graphs
@pytest.mark.parametrize("lean", [False, True])
def test_a_net_given_other_batches_and_weights_equals_a_new_one(seeds, lean):
    for seed in seeds:
        first = wild_graph(seed, draws=False)
        # These have a parameter of the batch's size.
        if "Parameter" in first.layers:
            continue
        net = build(first, lean=lean)
        both_passes(first, net)
        for batch in (7, 5, 5):
            inputs = {k: np.resize(v, (batch, *v.shape[1:])) for k, v in first.inputs.items()}
            case = replace(first, inputs=inputs, seed=first.seed + 1 + batch)
            for name, values in inputs.items():
                named_blobs(net)[name].reshape(values.shape)
            put(net, starting_values(case, net))
            net.clear_param_diffs()
            assert_as_one_by_one(both_passes(case, net), case)


@pytest.mark.parametrize(
    ("phase", "lines", "fused"),
    [(pb.TRAIN, BLOCK, "bn scale relu"), (pb.TEST, BLOCK[:4], "conv bn scale relu")],
)
def test_a_chain_in_place_is_fused(phase, lines, fused):
    net = build(net_case(lines, {"x": (2, 3, 4, 4)}, forced=False, phase=phase))
    (segment,) = net.schedule(Request(net.all_layers))
    assert fused in [" ".join(net.layers[index].name for index in op.layers) for op in segment.ops]


def test_backward_from_a_loss_that_is_read_takes_the_readers_share_only_if_that_has_run():
    lines = ["loss EuclideanLoss: x t -> loss", "more Power: loss -> more; loss_weight: 2"]
    inputs = {"x": np.array([[4.0]]), "t": np.array([[0]])}
    net = build(net_case(lines, inputs, forced=False, force_backward=True))
    for reader_runs in (False, True, True, False):
        net.forward()
        if reader_runs:
            net.backward(3, 3)
        net.backward(2)
        assert named_blobs(net)["x"].diff.item() == (12 if reader_runs else 4)


def test_hooks_see_each_layers_own_result_and_may_change_it():
    net, seen = build(block()), []
    a = named_blobs(net)["a"]

    def look(index: int) -> None:
        seen.append((net.layers[index].name, bool((a.data < 0).any())))
        if net.layers[index].name == "relu":
            a.data[...] = 0

    net.hooks.after_forward.append(look)
    net.forward()
    assert seen[1:5] == [("conv", True), ("bn", True), ("scale", True), ("relu", False)]
    blobs = named_blobs(net)
    assert_close(blobs["b"].data[0, :, 0, 0], blobs["next/1"].data)


def test_hooks_run_in_order_around_every_layer():
    net, calls = build(block()), []
    for name in ("before_forward", "after_forward", "before_backward", "after_backward"):
        getattr(net.hooks, name).append(lambda index, name=name: calls.append((name, index)))
    net.forward(0, 1)
    net.backward(1)
    assert calls == [
        *((f"{when}_forward", index) for index in (0, 1) for when in ("before", "after")),
        *((f"{when}_backward", index) for index in (1, 0) for when in ("before", "after")),
    ]


def test_gradients_are_final_when_they_are_announced():
    net, announced = build(block()), {}

    def note(index: int) -> None:
        for parameter in net.learnable:
            if parameter.layer_index >= index:
                announced.setdefault(parameter, parameter.blob.gradient.read_host().copy())

    net.on_gradients.append(note)
    both_passes(block(), net)
    assert len(announced) == len(net.learnable)
    for parameter, gradient in announced.items():
        assert_close(gradient, parameter.blob.diff, tolerance=0)


def test_a_lean_net_refuses_to_show_a_dropped_blob_until_told_to_keep_it():
    net, full = build(block(), lean=True), build(block())
    net.forward()
    with pytest.raises(Error, match="because the net is lean"):
        _ = named_blobs(net)["b"].data
    with pytest.raises(Error, match=r"no blob 'summ'\. Did you mean 'sum'"):
        net.keep(["summ"])
    net.keep(["b"])
    for each in (net, full):
        each.forward()
    assert_close(named_blobs(net)["b"].data, named_blobs(full)["b"].data)


def test_a_lean_net_refuses_passes_that_need_dropped_blobs():
    net = build(block(), lean=True)
    net.forward()
    with pytest.raises(Error, match="only through all its layers"):
        net.backward(3)
    with pytest.raises(Error, match=r"layer 'next'.*cannot start here"):
        net.forward(5)


@pytest.mark.parametrize("type", ["TanH", "Softmax"])
def test_a_lean_net_needs_memory_for_few_of_its_blobs(type, monkeypatch):
    lines = [f"l{n} {type}: b{n} -> b{n + 1}" for n in range(30)]
    counts, allocate = [], allocation.allocate
    monkeypatch.setattr(allocation, "allocate", lambda *a: counts.append(a[0]) or allocate(*a))
    case = net_case(lines, {"b0": (400, 64)}, forced=False)
    build(case, get_backend("cpu", threads=1), lean=True).forward()
    assert 2 <= round(sum(counts) / case.inputs["b0"].size) <= 4


def test_a_net_too_big_for_memory_is_refused_with_its_largest_blobs():
    lines = [f"l{n} TanH: b{n} -> b{n + 1}" for n in range(3000)]
    source = "input Input: -> b0; input_param { shape { dim: [1000, 1000, 2000] } }"
    definition = parse_net(net_case([source, *lines], {}, forced=False).text)
    net = Network(definition, initialize=False)
    assert net.blobs[-1].dims == (1000, 1000, 2000)
    with pytest.raises(Error, match=r"needs 22,3\d\d\.\d GiB(.|\n)*\(1000, 1000, 2000\): 7.5 GiB"):
        net.initialize()


def test_a_net_goes_on_after_a_bad_shape():
    case = block()
    net = build(case)
    x = named_blobs(net)["x"]
    x.reshape(2, 5, 4, 4)
    with pytest.raises(Error, match=r"layer 'conv'.*3 channels"):
        net.forward()
    x.reshape(2, 3, 4, 4)
    put(net, case.inputs)
    assert_same(both_passes(case, net), run(case), case)


@pytest.mark.parametrize(
    "line", ["Flatten: x -> x", "ContrastiveLoss: x y alike -> x", "Filter: x alike -> x"]
)
def test_a_layer_that_changes_the_shape_cannot_work_in_place(line):
    with pytest.raises(Error, match=r"layer 'layer'.*cannot work in place"):
        build(net_case([f"layer {line}"], {"x": (2, 3, 4), "y": (2, 3, 4), "alike": (2,)}))


@pytest.mark.parametrize("damage", ["text", 1.5, -1, None, {"bit_generator": "PCG64"}, [[1], 2]])
@pytest.mark.parametrize("entry", [0, 1, 2], ids=["seed", "stream", "hidden state"])
def test_a_damaged_state_is_refused_or_passed_over(entry, damage):
    lines = ["drop Dropout: x -> x", "rnn RNN: x cont -> y; recurrent_param { num_output: 2 }"]
    net = build(net_case(lines, {"x": (2, 1, 3), "cont": np.ones((2, 1))}))
    net.forward()
    states = net.state_of_layers()
    states[entry][2] = damage
    with contextlib.suppress(Error):
        net.restore_layers(states)
    net.forward()
    assert np.isfinite(named_blobs(net)["y"].data).all()


def test_running_out_of_memory_in_a_pass_is_an_error(monkeypatch):
    net = build(block())
    monkeypatch.setattr(net.layers[6], "value", lambda x: np.empty(2**60, np.uint8))
    with pytest.raises(Error, match="ran out of memory in a forward pass"):
        net.forward()


def test_the_first_blob_that_is_not_finite_is_found():
    lines = ["a Power: x -> a; power_param { shift: -9 }", "b Log: a -> b", "c TanH: b -> c"]
    net = build(net_case(lines, {"x": (2, 3)}))
    assert net.first_non_finite() is None
    net.forward()
    assert net.first_non_finite() == "blob 'b' of layer 'b'"


def test_a_backward_pass_that_does_nothing_says_so():
    net = build(net_case(["a Scale: x -> a"], {"x": (2, 3)}, forced=False))
    net.forward()
    with pytest.warns(CaffeWarning, match="force_backward: true"):
        net.backward()


def test_testing_with_empty_statistics_says_so():
    net = Network(parse_net(block().text), pb.TEST)
    with pytest.warns(CaffeWarning, match="empty statistics"):
        net.forward()

"""Ops that run side by side, and ops whose bindings are used again for other input sizes."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest
from support.layers import (
    assert_close,
    assert_same,
    both_passes,
    build,
    labels,
    named_blobs,
    net_case,
    one_by_one,
    put,
)
from support.random_convnets import convnet
from support.random_graphs import wild_graph

import caffe
from recaffe.backends import get_backend
from recaffe.backends.cpu import operations, scaling
from recaffe.backends.cpu.executable import CpuExecutable
from recaffe.backends.cpu.jit.program import STAGE_WORDS
from recaffe.backends.cpu.machine import Machine
from recaffe.formats import caffe_pb2 as pb


def convolution(name, bottom, outputs=16, kernel=3, stride=1):
    fields = f"num_output: {outputs} kernel_size: {kernel} pad: {kernel // 2} stride: {stride}"
    return f"{name} Convolution: {bottom} -> {name}; convolution_param {{ {fields} }}"


TOWERS = [
    convolution("stem", "data", stride=2),
    *(convolution(f"{tower}1", "stem", kernel=1) for tower in "abc"),
    *(convolution(f"{tower}2", f"{tower}1", 8) for tower in "abc"),
    "joined Concat: a2 b2 c2 -> joined;",
    convolution("last", "joined", stride=2),
    "pool Pooling: last -> pool; pooling_param { pool: AVE global_pooling: true }",
]
TOWERS_BY_BRANCH = [TOWERS[index] for index in (0, 1, 4, 2, 5, 3, 6, 7, 8, 9)]


def latest_first(machine, address, count, operands, work, run_stages=Machine.run_stages):
    """As `run_stages`, but always taking the last stage that says it may run."""
    words = (ctypes.c_int64 * (STAGE_WORDS * count)).from_address(address)
    needs = [index - words[(index + 1) * STAGE_WORDS - 1] for index in range(count)]
    waiting = list(range(count))
    while waiting:
        index = max(each for each in waiting if needs[each] < waiting[0])
        run_stages(machine, address + 8 * STAGE_WORDS * index, 1, operands, 0)
        waiting.remove(index)


def assert_order_is_free(case, monkeypatch):
    for threads, lean in (2, True), (8, False), (8, True):
        backend = get_backend("cpu", threads=threads)
        usual = both_passes(case, build(case, backend, lean=lean))
        with monkeypatch.context() as patch:
            patch.setattr(Machine, "run_stages", latest_first)
            other = both_passes(case, build(case, backend, lean=lean))
        for key, array in usual.items():
            assert array.tobytes() == other[key].tobytes(), f"{key} of {case.text}"
    return usual


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 40))]
)
def test_any_order_that_the_stages_allow_gives_the_same_bits(seed, monkeypatch):
    case = convnet(seed, pb.TRAIN)
    results, expected = assert_order_is_free(case, monkeypatch), one_by_one(case)
    assert_same(results, {key: expected[key] for key in results}, case)


@pytest.mark.filterwarnings("ignore:backward does nothing")
@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 100))]
)
def test_the_same_with_layers_in_place_and_shared_weights(seed, monkeypatch):
    assert_order_is_free(wild_graph(seed, draws=False), monkeypatch)


def most_at_once(case, threads, act):
    backend = get_backend("cpu", threads=threads)
    net = build(case, backend, lean=True)
    act(net)
    with scaling.recorded(backend.machine) as stages:
        act(net)
    return max(stage.distance for stage in stages)


def test_with_many_threads_towers_run_side_by_side():
    case = net_case(TOWERS_BY_BRANCH, {"data": (1, 3, 40, 40)}, forced=False)
    assert most_at_once(case, 8, lambda net: net.forward()) >= 3
    assert most_at_once(case, 1, lambda net: net.forward()) == 1


def test_the_gradients_of_filters_and_of_data_run_side_by_side():
    lines = [
        convolution("a", "data"),
        convolution("b", "a"),
        "loss Reduction: b -> loss; loss_weight: 1",
    ]
    case = net_case(lines, {"data": (1, 3, 20, 20)}, phase=pb.TRAIN, forced=False)
    assert most_at_once(case, 8, lambda net: (net.forward(), net.backward())) >= 2


def test_a_bad_label_stops_a_branch_that_does_not_depend_on_it():
    lines = [
        "scores InnerProduct: data -> scores; inner_product_param { num_output: 4 }",
        "accuracy SoftmaxWithLoss: scores label -> loss;",
        "norm BatchNorm: data -> norm;",
    ]
    inputs = {"data": (3, 8, 40, 40), "label": labels((3,), 4) + 4}
    net = build(
        net_case(lines, inputs, phase=pb.TRAIN, forced=False), get_backend("cpu", threads=8)
    )
    means = named_blobs(net)["norm/0"].data.copy()
    with pytest.raises(caffe.Error, match="label"):
        net.forward()
    np.testing.assert_array_equal(named_blobs(net)["norm/0"].data, means)


@pytest.mark.parametrize("lean", [False, True])
def test_ops_whose_shapes_recur_are_not_bound_again(lean, monkeypatch):
    bound, add_op = [], operations.add_op
    monkeypatch.setattr(operations, "add_op", lambda op, b: bound.append(op) or add_op(op, b))
    net, counts = build(net_case(TOWERS, {"data": (1, 3, 9, 9)}), get_backend("cpu"), lean=lean), []
    # The stem gives 5, 5, 6, 6 and 5 rows, and the last convolution always 3.
    for rows in (9, 10, 11, 12, 9):
        case = net_case(TOWERS, {"data": (1, 3, rows, 9)}, forced=False)
        named_blobs(net)["data"].reshape(1, 3, rows, 9)
        put(net, case.inputs)
        bound.clear()
        net.forward()
        counts.append(len(bound))
        assert_close(named_blobs(net)["pool"].data, one_by_one(case)["pool"])
    assert counts[0] > counts[2] > counts[1] == counts[3] > counts[4] == 0


def test_a_repeat_follows_the_input_and_survives_the_release_of_memory(monkeypatch):
    ran, run = [], CpuExecutable.run
    monkeypatch.setattr(CpuExecutable, "run", lambda *a: ran.append(a[:2]) or run(*a))
    case = net_case(TOWERS, {"data": (1, 3, 9, 9)}, forced=False)
    net = build(case, get_backend("cpu"))
    net.forward()
    ((executable, binding),) = ran
    x, y, repeat = net.blobs[0].data, named_blobs(net)["pool"], executable.repeater(binding)
    for factor, releases in (2, False), (-3, True):
        x[...] = case.inputs["data"] * factor
        if releases:
            executable.release()
            executable.workspace.release()
        repeat()
        assert_close(y.data, one_by_one(replace(case, inputs={"data": x.copy()}))["pool"])
        assert len(ran) == 1 + releases

"""Programs whose sizes are operands: one net on picture after picture."""

import numpy as np
import pytest
from support.layers import assert_close, build, named_blobs, net_case, one_by_one, put

from recaffe.backends.cpu.kernels.winograd import Scheme
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.programs import bands, winograd, winograd_cost

LINES = [
    "a Convolution: data -> a; convolution_param { num_output: 10 kernel_size: 3 }",
    "a_relu PReLU: a -> a;",
    "pool Pooling: a -> pool; pooling_param { pool: MAX kernel_size: 2 stride: 2 }",
    "b Convolution: pool -> b; convolution_param { num_output: 16 kernel_size: 3 pad: 1 }",
    "c Convolution: pool -> c; convolution_param { num_output: 8 kernel_size: 1 }",
    "joined Concat: c b -> joined;",
    "d Convolution: joined -> d; "
    "convolution_param { num_output: 24 group: 24 kernel_size: 3 pad: 1 stride: 2 }",
    "e Convolution: d -> e; convolution_param { num_output: 5 kernel_size: 1 }",
    "y TanH: e -> y;",
]


@pytest.fixture(autouse=True)
def _winograd_for_the_second_convolution(monkeypatch):
    monkeypatch.setattr(winograd_cost, "choose", lambda *_: Scheme(2, 3))


def picture(shape):
    return net_case(LINES, {"data": shape}, forced=False)


def answer(net, case):
    named_blobs(net)["data"].reshape(*case.inputs["data"].shape)
    put(net, case.inputs)
    net.forward()
    return named_blobs(net)["y"].data.copy()


@pytest.mark.parametrize("lean", [False, True])
def test_a_size_gives_the_bits_of_a_new_net_whatever_came_before(cpu, lean):
    rng, net = np.random.default_rng(0), build(picture((1, 3, 9, 9)), cpu, lean=lean)
    for _ in range(12):
        case = picture((int(rng.integers(1, 3)), 3, *rng.integers(4, 70, 2).tolist()))
        result = answer(net, case)
        assert_close(result, one_by_one(case)["y"])
        assert result.tobytes() == answer(build(case, cpu, lean=lean), case).tobytes()


def test_near_sizes_share_their_programs(cpu, monkeypatch):
    built, make = [], Machine.build
    net = build(picture((1, 3, 60, 62)), cpu, lean=True)
    net.forward()
    monkeypatch.setattr(Machine, "build", lambda *a: built.append(a[1]) or make(*a))
    case = picture((1, 3, 59, 61))
    assert_close(answer(net, case), one_by_one(case)["y"])
    assert not {bands.run_chain, winograd.forward_in_blocks, winograd.forward} & set(built)

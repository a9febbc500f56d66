"""A steady solver step is one call into compiled code, broken only by layers that need Python."""

import numpy as np
import pytest
from google.protobuf import text_format
from support.layers import assert_close, labels, net_case

import caffe
from recaffe.backends import get_backend
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.reference import ReferenceBackend
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import registry
from recaffe.settings import settings

XAVIER = 'weight_filler { type: "xavier" }'
SOLVERS = ["SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"]


def convolution(outputs, kernel, pad=0):
    return (
        f"convolution_param {{ num_output: {outputs} kernel_size: {kernel} pad: {pad} {XAVIER} }}"
    )


def linear(outputs):
    return f"inner_product_param {{ num_output: {outputs} {XAVIER} }}"


HALVING = "pooling_param { kernel_size: 2 stride: 2 }"
LENET = [
    f"conv1 Convolution: data -> conv1; {convolution(5, 5)}",
    f"pool1 Pooling: conv1 -> pool1; {HALVING}",
    f"conv2 Convolution: pool1 -> conv2; {convolution(7, 3)}",
    f"pool2 Pooling: conv2 -> pool2; {HALVING}",
    f"ip1 InnerProduct: pool2 -> ip1; {linear(20)}",
    "relu ReLU: ip1 -> ip1",
    "drop Dropout: ip1 -> ip1",
    f"ip2 InnerProduct: ip1 -> scores; {linear(10)}",
    "loss SoftmaxWithLoss: scores label -> loss",
]
RESIDUAL = [
    f"conv1 Convolution: data -> a; {convolution(9, 3)}",
    "bn1 BatchNorm: a -> a",
    "scale1 Scale: a -> a; scale_param { bias_term: true }",
    "relu1 ReLU: a -> a",
    f"conv2 Convolution: a -> b; {convolution(9, 3, 1)}",
    "bn2 BatchNorm: b -> b",
    "scale2 Scale: b -> b; scale_param { bias_term: true }",
    "sum Eltwise: a b -> c",
    "relu2 ReLU: c -> c",
    "pool Pooling: c -> d; pooling_param { pool: AVE global_pooling: true }",
    f"ip InnerProduct: d -> scores; {linear(10)}",
    "loss SoftmaxWithLoss: scores label -> loss",
]
on_both_nets = pytest.mark.parametrize("lines", [LENET, RESIDUAL], ids=["lenet", "residual"])


@pytest.fixture
def events(monkeypatch):
    """Each call into compiled code, and each op that NumPy computes."""
    seen, run_stages, run_op = [], Machine.run_stages, ReferenceBackend.run_op
    monkeypatch.setattr(Machine, "run_stages", lambda *a: seen.append("compiled") or run_stages(*a))
    monkeypatch.setattr(ReferenceBackend, "run_op", lambda *a: seen.append("NumPy") or run_op(*a))
    settings.backend = get_backend("cpu")
    return seen


def solver_of(lines, type="SGD", **fields):
    case = net_case(lines, {"data": (4, 1, 16, 16), "label": labels((4,), 10)}, forced=False)
    definition = text_format.Parse(case.text, pb.NetParameter())
    momentum = 0 if type in ("AdaGrad", "RMSProp") else 0.9
    solver = getattr(caffe, f"{type}Solver")(
        definition, momentum=momentum, weight_decay=0.01, random_seed=1, **fields
    )

    def step():
        for name, values in case.inputs.items():
            solver.net.blobs[name].data[...] = values
        solver.step(1)

    return solver, step


def steady_events(step, events):
    for _ in range(3):
        step()
    events.clear()
    for _ in range(2):
        step()
    return events


@on_both_nets
@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize("type", SOLVERS)
def test_a_steady_step_is_one_call(events, lines, type, lean):
    solver, step = solver_of(lines, type, lean=lean)
    before = solver.net.params["conv1"][0].data.copy()
    assert steady_events(step, events) == ["compiled"] * 2
    assert np.abs(solver.net.params["conv1"][0].data - before).min() > 0


@on_both_nets
def test_clipping_is_part_of_that_call(events, lines):
    _, step = solver_of(lines, clip_gradients=0.1)
    assert steady_events(step, events) == ["compiled"] * 2


@pytest.mark.parametrize("lean", [False, True])
def test_a_python_layer_breaks_the_step_only_where_it_stands(events, monkeypatch, lean):
    class Passing(caffe.Layer):
        def reshape(self, bottom, top):
            top[0].reshape(*bottom[0].shape)

        def forward(self, bottom, top):
            top[0].data[...] = bottom[0].data
            events.append("forward")

        def backward(self, top, propagate_down, bottom):
            bottom[0].diff[...] = top[0].diff
            events.append("backward")

    monkeypatch.setitem(registry, "Passing", None)  # so that the type is gone after the test
    del registry["Passing"]
    caffe.register_layer("Passing", Passing)
    lines = [*LENET[:-2], "python Passing: ip1 -> passed", LENET[-2].replace("ip1", "passed")]
    solver, step = solver_of([*lines, LENET[-1]], lean=lean)
    expected = ["compiled", "forward", "compiled", "backward", "compiled"]
    assert steady_events(step, events) == expected * 2

    lines[-2] = "python Identity: ip1 -> passed"
    plain, step = solver_of([*lines, LENET[-1]])
    steady_events(step, events)
    for name, (weights, _) in plain.net.params.items():
        assert_close(solver.net.params[name][0].data, weights.data, what=name)

"""What bfloat16 means, on every backend, and whatever is fused."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from support.bfloat16 import coarse, no_notice, rounded
from support.kernels import backend_named
from support.layers import (
    assert_close,
    assert_same,
    build,
    exact_backend,
    layer_case,
    named_blobs,
    net_case,
    output_gradients,
    parameters,
    put,
    run,
    starting_values,
)

import caffe
from recaffe.backends import get_backend
from recaffe.formats import caffe_pb2 as pb

pytestmark = no_notice
on_every_backend = pytest.mark.parametrize("backend", ["reference", "cpu", "torch"])
#: Far below what one rounding does, which is up to 4e-3.
TOLERANCE = 2e-5


def convolution(fields):
    return f"convolution_param {{ {fields} }}"


def inner(outputs, fields=""):
    return f"inner_product_param {{ num_output: {outputs} {fields} }}"


@on_every_backend
def test_rounding_of_ties_and_of_what_is_not_finite(backend):
    given = [0x3F808000, 0x3F818000, 0x3F808001, 0xBF807FFF, 0x7F7FFFFF, 0xFF800000, 0x7F7F7FFF]
    wanted = [0x3F800000, 0x3F820000, 0x3F810000, 0xBF800000, 0x7F800000, 0xFF800000, 0x7F7F0000]
    nans = [0x7F800001, 0x7FFFFFFF, 0xFFFFFFFF, 0x7FC00000]
    x = np.array(given + nans, np.uint32).view(np.float32)
    for type, fields, shape in [
        ("InnerProduct", inner(1, "bias_term: false"), (-1, 1)),
        (
            "Convolution",
            convolution("num_output: 1 kernel_size: 1 bias_term: false"),
            (1, 1, -1, 1),
        ),
    ]:
        case = layer_case(type, fields, [x.reshape(shape)], parameters={"layer/0": 1})
        net = build(case, backend_named(backend), precision="bfloat16")
        net.forward()
        y = named_blobs(net)["y0"].data.reshape(-1)
        assert y[: len(wanted)].view(np.uint32).tolist() == wanted
        assert np.isnan(y[len(wanted) :]).all()


PRODUCTS = [
    ("Convolution", convolution("num_output: 19 kernel_size: 1"), (2, 21, 5, 7)),
    ("Convolution", convolution("num_output: 8 kernel_size: 5 stride: 2 pad: 2"), (2, 3, 11, 9)),
    ("Convolution", convolution("num_output: 32 kernel_size: 3 pad: 1"), (2, 32, 12, 12)),
    ("Convolution", convolution("num_output: 12 kernel_size: 3 group: 12"), (2, 12, 7, 8)),
    ("Convolution", convolution("num_output: 6 kernel_size: 2 group: 2"), (1, 4, 3, 4, 5)),
    ("Deconvolution", convolution("num_output: 5 kernel_size: 4 stride: 2"), (2, 6, 4, 3)),
    ("InnerProduct", inner(130), (1, 40)),
    ("InnerProduct", inner(9, "transpose: true"), (5, 3, 4)),
]


@on_every_backend
@pytest.mark.parametrize("phase", [pb.TRAIN, pb.TEST])
@pytest.mark.parametrize(("type", "fields", "shape"), PRODUCTS)
def test_a_product_is_the_exact_one_of_rounded_factors(backend, phase, type, fields, shape):
    case = layer_case(type, fields, [shape], phase=phase)
    results = run(case, backend_named(backend), precision="bfloat16")
    exact = build(case, exact_backend())
    values, blobs = starting_values(case, exact), named_blobs(exact)
    put(exact, {key: rounded(values[key]) for key in ("x0", "layer/0")})
    exact.forward()
    dy = output_gradients(case, exact)["y0"]
    blobs["y0"].diff[...] = rounded(dy)
    exact.backward()
    expected = values | {key + ".diff": blobs[key].diff for key in ("x0", "layer/0")}
    expected |= {"y0": blobs["y0"].data, "layer/1.diff": dy.sum((0, *range(2, dy.ndim)))}
    assert_same(results, {key: expected[key] for key in results}, case, TOLERANCE)


POINTWISE, SMALL = (convolution(f"num_output: 8 kernel_size: {size}") for size in (1, 2))
DEPTHWISE = convolution("num_output: 8 kernel_size: 3 group: 8 pad: 1")
FIRST = f"first Convolution: x -> a; {POINTWISE}"
#: In each, a sum is rounded at most once on the way up, and once on the way down.
NETS = {
    "in a row": [FIRST, "relu ReLU: a -> a", f"last Convolution: a -> y; {SMALL}"],
    "depthwise": [FIRST, f"last Convolution: a -> y; {DEPTHWISE}"],
    "also added": [FIRST, f"last Convolution: a -> b; {POINTWISE}", "sum Eltwise: a b -> y"],
    "also pooled": [
        FIRST,
        f"last Convolution: a -> y; {SMALL}",
        "pool Pooling: a -> z; pooling_param { pool: MAX kernel_size: 2 stride: 2 }",
    ],
    "pooled": [
        FIRST,
        "pool Pooling: a -> b; pooling_param { pool: MAX kernel_size: 2 stride: 2 }",
        f"last InnerProduct: b -> y; {inner(5)}",
    ],
    "joined": [
        FIRST,
        f"second Convolution: x -> b; {POINTWISE}",
        "join Concat: a b -> c",
        f"last Convolution: c -> y; {SMALL}",
    ],
    "joined with an input": [FIRST, "join Concat: a x -> c", f"last Convolution: c -> y; {SMALL}"],
    "joined and also read": [
        FIRST,
        f"second Convolution: x -> b; {POINTWISE}",
        "join Concat: a b -> c",
        f"last Convolution: c -> y; {SMALL}",
        "whole AbsVal: b -> z",
    ],
    "strided": [FIRST, "last Convolution: a -> y; " + POINTWISE.replace("}", "stride: 2 }")],
    "one set of weights": [
        f'{FIRST} param {{ name: "w" }}',
        f'last Convolution: a -> y; {POINTWISE} param {{ name: "w" }}',
    ],
}


def coarse_case(lines, phase):
    case = net_case(lines, {"x": coarse("x", (2, 8, 4, 6))}, phase=phase)
    shapes = {key: each.blob.dims for key, each in parameters(build(case, exact_backend())).items()}
    return replace(case, parameters={key: coarse(key, shape) for key, shape in shapes.items()})


def results_of(net, backward):
    blobs, outputs = named_blobs(net), [net.blob_names[index] for index in net.outputs]
    net.forward()
    results = {name: blobs[name].data.copy() for name in outputs}
    if backward:
        for name in outputs:
            blobs[name].diff[...] = coarse(name, blobs[name].dims)
        net.backward()
        results |= {f"{key}.diff": blobs[key].diff.copy() for key in ("x", *parameters(net))}
    return results


@pytest.mark.parametrize("backend", ["cpu", "torch"])
@pytest.mark.parametrize("phase", [pb.TRAIN, pb.TEST])
@pytest.mark.parametrize("name", NETS)
def test_fusion_does_not_change_the_numbers(backend, phase, name):
    trains = phase == pb.TRAIN
    case = replace(coarse_case(NETS[name], phase), force_backward=trains)
    expected = results_of(build(case, exact_backend(), precision="bfloat16"), trains)
    whole = results_of(build(case, exact_backend()), False)
    assert np.abs(whole["y"] - expected["y"]).max() > 10 * TOLERANCE * np.abs(whole["y"]).max()
    for lean in (False, True):
        net = build(case, backend_named(backend), precision="bfloat16", lean=lean)
        assert_same(results_of(net, trains), expected, case, TOLERANCE)


def test_blobs_hold_what_was_not_rounded_even_if_a_pass_left_them_out():
    case = replace(coarse_case(NETS["in a row"], pb.TEST), force_backward=False)
    exact = build(case, exact_backend(), precision="bfloat16")
    net = build(case, precision="bfloat16", defers=True)
    exact.forward()
    for _ in range(3):
        net.forward()
        a = named_blobs(net)["a"].data
        np.testing.assert_array_equal(a, named_blobs(exact)["a"].data)
        assert (a != rounded(a)).any()


def _recurrent(type, steps):
    fields = "recurrent_param { num_output: 3 }"
    cont = np.ones((steps, 2), np.int32) * (np.arange(steps) > 0)[:, None]
    return layer_case(type, fields, [(steps, 2, 4), cont])


@on_every_backend
def test_an_lstm_rounds_what_it_feeds_back(backend):
    case = _recurrent("LSTM", 3)
    results = run(case, backend_named(backend), precision="bfloat16")
    w, bias, u = (results[f"layer/{index}"].astype(np.float64) for index in range(3))
    h = c = np.zeros((2, 3))
    for x, y in zip(case.bottoms[0], results["y0"], strict=True):
        gates = np.float64(rounded(x)) @ rounded(w).T + bias + np.float64(rounded(h)) @ rounded(u).T
        i, f, o, g = np.split(gates, 4, axis=1)
        c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        h = np.tanh(c) / (1 + np.exp(-o))
        assert_close(y, h, TOLERANCE)
    assert_same(results, run(case, exact_backend(), precision="bfloat16"), case, TOLERANCE)


@on_every_backend
def test_an_rnn_rounds_its_products(backend):
    case = _recurrent("RNN", 2)
    results = run(case, backend_named(backend), precision="bfloat16")
    w, bias, u, v, output_bias = (results[f"layer/{index}"] for index in range(5))
    h = np.zeros((2, 3))
    for x, y in zip(case.bottoms[0], results["y0"], strict=True):
        h = np.tanh(rounded(x) @ rounded(w).T + bias + rounded(h) @ rounded(u).T)
        assert_close(y, np.tanh(rounded(h) @ rounded(v).T + output_bias), TOLERANCE)


def test_there_is_one_notice_where_it_will_not_be_faster(monkeypatch):
    case, backend = layer_case("InnerProduct", inner(2), [(1, 2)]), get_backend("cpu")
    for has_instructions, precision, count in [
        (False, "bfloat16", 1),
        (False, "float32", 0),
        (True, "bfloat16", 0),
    ]:
        monkeypatch.setattr(backend, "has_bfloat16", has_instructions)
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always")
            run(case, backend, precision=precision)
        assert [each.category for each in heard] == [caffe.CaffeWarning] * count
        assert all("no bfloat16 instructions" in str(each.message) for each in heard)

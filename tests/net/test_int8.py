"""int8 nets over sequences of calls, against float64 arithmetic that shares no code with them.

Scales are powers of two, so that float32 makes no error and a level can never be off by one.
"""

import numpy as np
import pytest
from google.protobuf import text_format

import caffe
from caffe.proto import caffe_pb2


def layer(kind, name, bottoms, top, settings="", **ranges):
    """A range is given as `b0=(zero, step)`."""
    wires = "".join(f'bottom: "{blob}" ' for blob in bottoms.split())
    listed = "".join(
        f"range {{ bottom: {key[1]} min: {-zero * step} max: {(255 - zero) * step} }}"
        for key, (zero, step) in ranges.items()
    )
    extra = " bias_correction: [0.5, -0.25, 0, 1]" if name == "left" else ""
    int8 = f"int8_param {{ {listed} {extra} }}" if ranges else ""
    return f'layer {{ type: "{kind}" name: "{name}" {wires} top: "{top}" {settings} {int8} }}\n'


def convolution(name, bottom, outputs, kernel, levels, more=""):
    sizes = f"num_output: {outputs} kernel_size: {kernel} pad: {kernel // 2} {more}"
    return layer("Convolution", name, bottom, name, f"convolution_param {{ {sizes} }}", b0=levels)


def pooling(name, bottom, settings, **ranges):
    return layer("Pooling", name, bottom, name, f"pooling_param {{ {settings} }}", **ranges)


DATA, WIDE, DEEP, JOINED, SUMMED = (128, 1 / 32), (0, 1 / 16), (99, 1 / 8), (120, 1 / 2), (0, 1 / 2)
NET = (
    layer("Input", "data", "", "data", "input_param { shape { dim: [1, 3, 8, 8] } }")
    + convolution("wide", "data", 16, 3, DATA)
    + layer("ReLU", "relu", "wide", "wide")
    + pooling("pool", "wide", "pool: MAX kernel_size: 2 stride: 2")
    + convolution("deep", "pool", 16, 3, WIDE, "group: 16")
    + convolution("left", "deep", 4, 1, DEEP)
    + convolution("right", "pool", 12, 3, WIDE)
    + layer("Concat", "joined", "left right", "joined")
    + convolution("mixed", "joined", 16, 1, JOINED)
    + layer("Eltwise", "sum", "pool mixed", "sum", b0=WIDE)
    + layer("ReLU", "last", "sum", "sum")
    + pooling("mean", "sum", "pool: AVE global_pooling: true", b0=SUMMED)
    + layer(
        "InnerProduct", "out", "mean", "out", "inner_product_param { num_output: 5 }", b0=SUMMED
    )
)


def rounded(x, levels):
    zero, step = levels
    return (np.clip(np.rint(x / step + zero), 0, 255) - zero) * step


def product(x, levels, weights, bias):
    weights = weights.reshape(*weights.shape, 1, 1) if weights.ndim == 2 else weights
    steps = np.abs(weights).max((1, 2, 3), keepdims=True) / 127
    (outputs, channels, kernel, _), x = weights.shape, rounded(x, levels)
    padded = np.pad(x, [(0, 0), (0, 0), *[(kernel // 2,) * 2] * 2])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (kernel, kernel), (2, 3))
    windows = windows.reshape(len(x), -1, channels, *windows.shape[2:])
    filters = (np.rint(weights / steps) * steps).reshape(windows.shape[1], -1, *weights.shape[1:])
    y = np.einsum("ngchwij,gocij->ngohw", windows, filters)
    return y.reshape(len(x), outputs, *x.shape[2:]) + bias[:, None, None]


def oracle(x, params):
    b = {"wide": np.maximum(product(x, DATA, *params["wide"]), 0)}
    n, c, h, w = b["wide"].shape
    b["pool"] = b["wide"].reshape(n, c, h // 2, 2, w // 2, 2).max((3, 5))
    b["deep"] = product(b["pool"], WIDE, *params["deep"])
    b["left"] = product(b["deep"], DEEP, *params["left"]) + np.c_[[0.5, -0.25, 0, 1]][..., None]
    b["right"] = product(b["pool"], WIDE, *params["right"])
    b["joined"] = np.concatenate([b["left"], b["right"]], 1)
    b["mixed"] = product(b["joined"], JOINED, *params["mixed"])
    b["sum"] = np.maximum(rounded(b["pool"], WIDE) + b["mixed"], 0)
    b["mean"] = rounded(b["sum"], SUMMED).mean((2, 3), keepdims=True)
    b["out"] = product(b["mean"], SUMMED, *params["out"])[:, :, 0, 0]
    return b


def build(text=NET, **options):
    definition = text_format.Parse(text, caffe_pb2.NetParameter())
    return caffe.Net(definition, caffe.TEST, **{"precision": "int8"} | options)


def draw_parameters(rng, blobs):
    """Weights between levels, with 127 steps of a power of two as each filter's largest."""
    weights = rng.integers(-250, 250, tuple(blobs[0].shape)) / 2
    weights.reshape(len(weights), -1)[:, 0] = 127
    steps = 2.0 ** rng.integers(-9, -7, (len(weights), *[1] * (weights.ndim - 1)))
    return weights * steps, rng.integers(-8, 8, len(weights)) / 8


@pytest.mark.parametrize("lean", [False, True], ids=["default", "lean"])
@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_writes_sizes_and_passes(lean, seed):
    rng, net = np.random.default_rng(seed), build(lean=lean)
    params, held = {}, {}

    def write(name):
        params[name] = draw_parameters(rng, net.params[name])
        arrays = held.get(name) or [blob.data for blob in net.params[name]]
        for array, values in zip(arrays, params[name], strict=True):
            array[...] = values
        held[name] = arrays if rng.random() < 0.4 else None

    for name in net.params:
        write(name)
    for _ in range(20):
        if rng.random() < 0.5:
            write(str(rng.choice(list(params))))
        if rng.random() < 0.4:
            net.blobs["data"].reshape(rng.integers(1, 4), 3, *rng.choice([2, 8, 32], 2))
        x = rng.integers(-300, 300, tuple(net.blobs["data"].shape)) / 64
        net.blobs["data"].data[...], expected = x, oracle(x, params)
        if not lean and rng.random() < 0.3:
            cut = int(rng.integers(1, len(net.layers) - 1))
            net.forward(end=net._layer_names[cut])
            net.forward(start=net._layer_names[cut + 1])
        else:
            net.forward()
        if rng.random() < 0.3:  # What the pass computed must not change with later weights.
            write("wide")
        for name in ["out"] if lean else ["out", *rng.choice(list(expected), 2)]:
            np.testing.assert_array_equal(net.blobs[name].data, expected[name], name)


def test_the_levels_do_not_depend_on_which_blobs_are_read():
    """With arbitrary weights, where another order of float arithmetic would change some."""
    definition = text_format.Parse(NET, caffe_pb2.NetParameter())
    relu = definition.layer[2]
    relu.type, relu.top[0], relu.scale_param.bias_term = "Scale", "scaled", True
    definition.layer[3].bottom[0] = "scaled"
    text = str(definition)
    rng, lean, default = np.random.default_rng(0), build(text, lean=True), build(text)
    for blobs in zip(lean.params.values(), default.params.values(), strict=True):
        for one, other in zip(*blobs, strict=True):
            one.data[...] = other.data[...] = rng.standard_normal(tuple(one.shape)) / 2
    x = rng.standard_normal((4, 3, 128, 128))
    for net in (lean, default):
        net.blobs["data"].reshape(*x.shape)
    expected = lean.forward(data=x, blobs=["sum"])["sum"]
    for _ in range(2):
        default.forward(data=x)
        assert all(np.isfinite(blob.data).all() for blob in default.blobs.values())
        np.testing.assert_allclose(default.blobs["sum"].data, expected, 1e-5, 1e-5)


def test_without_the_precision_the_ranges_change_nothing():
    plain = text_format.Parse(NET, caffe_pb2.NetParameter())
    for each in plain.layer:
        each.ClearField("int8_param")
    rng, nets = (
        np.random.default_rng(0),
        [build(text, precision="float32") for text in (NET, str(plain))],
    )
    for name, blobs in nets[0].params.items():
        blobs[0].data[...] = nets[1].params[name][0].data[...] = draw_parameters(rng, blobs)[0]
    x = rng.standard_normal((1, 3, 8, 8))
    np.testing.assert_array_equal(*(net.forward(data=x)["out"] for net in nets))


def test_weights_that_int8_cannot_hold_are_refused_until_they_are_mended():
    rng, net = np.random.default_rng(0), build(lean=True)
    params = {name: draw_parameters(rng, blobs) for name, blobs in net.params.items()}
    for name, blobs in net.params.items():
        blobs[0].data[...], blobs[1].data[...] = params[name]
    x = rng.integers(-300, 300, (1, 3, 8, 8)) / 64
    net.forward(data=x)
    net.params["right"][0].data[3, 2, 1, 0] = np.nan
    for _ in range(2):
        with pytest.raises(caffe.Error, match=r"right.*NaN"):
            net.forward()
    net.params["right"][0].data[...] = params["right"][0]
    np.testing.assert_array_equal(net.forward()["out"], oracle(x, params)["out"])


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("bottom: 0 min: -4.0", "bottom: 1 min: -4.0", "'wide'.*range for bottom 1"),
        ("min: -4.0", "min: 1", "'wide'.*min <= 0 <= max, not 1 to"),
        ("min: -4.0", "min: nan", "'wide'.*finite"),
        ("min: -4.0 max: 3.96875", "min: -4.0", "'wide'.*finite"),
        ("max: 3.96875 }", "max: 4 } range { max: 1 }", "'wide'.*several int8 ranges"),
        ("0, 1]", "0]", "'left'.*3 numbers, for 4 outputs"),
        ("0, 1]", "0, inf]", "'left'.*NaN or infinity"),
    ],
)
def test_ranges_that_do_not_fit_their_layer_are_refused(old, new, complaint):
    with pytest.raises(caffe.Error, match=complaint):
        build(NET.replace(old, new))

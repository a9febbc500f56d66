"""Convolution and Pooling shape usual images by a short cut, which must agree with their rules."""

import itertools
import warnings

import numpy as np
import pytest

import caffe
from caffe import layers as L

SIZES = list(itertools.product([0, 1, 2, 3, 4, 7, 8, 12], [1, 2, 5, 6, 9]))
WINDOWS = [
    {"kernel_h": 3, "kernel_w": 2, "stride_h": 2, "stride_w": 3, "pad_h": 1, "pad_w": 0},
    {"kernel_h": 1, "kernel_w": 5, "stride_h": 3, "stride_w": 1, "pad_h": 0, "pad_w": 2},
    {"kernel_size": 2, "stride": 3},
    {"kernel_size": 3, "stride": 2, "pad": 2},
]


def outcome(call):
    """The top's shape or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = tuple(call().blobs["y"].shape)
        except caffe.Error as error:
            result = str(error)
    return result, {str(each.message) for each in caught}


def net_of(layer, shape, **fields):
    n = caffe.NetSpec()
    n.x = L.Input(shape={"dim": list(shape)})
    n.y = layer(n.x, **fields)
    return caffe.Net(n, caffe.TEST)


def reshaped(net, shape):
    net.blobs["x"].reshape(*shape)
    net.reshape()
    return net


@pytest.mark.parametrize(
    "fields",
    [
        {"global_pooling": True},
        *(dict(window, round_mode=mode) for window in WINDOWS for mode in ("CEIL", "FLOOR")),
    ],
)
@pytest.mark.filterwarnings("ignore::caffe.CaffeWarning")
def test_a_reshaped_pooling_does_as_a_new_one(fields):
    net = net_of(L.Pooling, (1, 2, 20, 20), **fields)
    for shape in [(2, 3, *size) for size in SIZES] + [(0, 3, 8, 8)]:
        new = outcome(lambda shape=shape: net_of(L.Pooling, shape, **fields))
        assert outcome(lambda shape=shape: reshaped(net, shape)) == new


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("dilation", [1, 2])
def test_a_reshaped_convolution_has_the_sizes_of_its_columns(window, dilation):
    fields = dict(window, dilation=dilation)
    convolution = net_of(L.Convolution, (1, 3, 20, 20), num_output=4, **fields)
    columns = net_of(L.Im2col, (1, 3, 20, 20), **fields)
    for shape in [(2, 3, *size) for size in SIZES] + [(0, 3, 20, 20)]:
        found, _ = outcome(lambda shape=shape: reshaped(convolution, shape))
        wanted, _ = outcome(lambda shape=shape: reshaped(columns, shape))
        if isinstance(wanted, str):
            assert found == wanted.replace("Im2col", "Convolution")
        else:
            assert found == (shape[0], 4, *wanted[2:])


def test_a_convolution_refuses_a_top_beyond_the_limit():
    net = net_of(L.Convolution, (1, 1, 4, 4), num_output=64, kernel_size=1)
    with pytest.raises(caffe.Error, match="would exceed the limit"):
        reshaped(net, (1, 1, 30000, 30000))


def test_a_net_that_has_run_at_many_sizes_refuses_as_a_new_one_does():
    def build():
        n = caffe.NetSpec()
        n.x = L.Input(shape={"dim": [1, 2, 6, 6]})
        n.a = L.Convolution(n.x, num_output=2, kernel_size=3, weight_filler={"value": 1})
        n.relu = L.ReLU(n.a, in_place=True)
        n.pool = L.Pooling(n.relu, kernel_size=5, stride=2, pad=1, round_mode="FLOOR")
        n.y = L.Eltwise(n.pool, L.TanH(n.pool))
        return caffe.Net(n, caffe.TEST)

    def run(net, shape, kernel=3):
        net.blobs["x"].reshape(*shape)
        net.params["a"][0].reshape(2, 2, kernel, kernel)
        net.forward()
        return net

    net = build()
    wrong = [((1, 2, 1, 9),), ((1, 2, 4, 9),), ((1, 3, 8, 8),), ((2, 8, 8),), ((1, 2, 8, 8), 2)]
    for case in wrong:
        for side in (7, 9, 11):
            assert run(net, (1, 2, side, side)).blobs["y"].shape[2] == (side - 5) // 2 + 1
        found = outcome(lambda case=case: run(net, *case))
        assert isinstance(found[0], str)
        assert found == outcome(lambda case=case: run(build(), *case))


def test_a_pooling_may_go_from_images_to_volumes_and_back():
    net = net_of(L.Pooling, (1, 2, 4, 4), kernel_size=2, stride=2)
    for shape in [(1, 2, 4, 4), (1, 2, 6, 4), (1, 2, 4, 2, 6), (1, 2, 2, 2, 2), (1, 2, 8, 6)]:
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        net.blobs["x"].reshape(*shape)
        windows = x.reshape(1, 2, *(n for size in shape[2:] for n in (size // 2, 2)))
        wanted = windows.max(axis=tuple(range(3, windows.ndim, 2)))
        np.testing.assert_array_equal(net.forward(x=x)["y"], wanted)

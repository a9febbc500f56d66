"""Large windows, strides and pads give the reference's numbers, at a cost that follows the work."""

import math
import tracemalloc

import numpy as np
import pytest
from support import layers
from support.kernels import assert_agrees, backend_named

from recaffe.backends import allocation
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window

MORE_CHANNELS = [(3, 5, 1), (38, 6, 2), (4, 4, 4)]


def positions_of(window, sizes, round_up=False):
    return tuple(
        (size + 2 * pad - dilation * (kernel - 1) - 1 + (stride - 1) * round_up) // stride + 1
        for size, kernel, stride, pad, dilation in zip(sizes, *window, strict=True)
    )


@pytest.mark.parametrize(
    ("window", "sizes"),
    [
        (Window((19, 23), (1, 1), (0, 0), (1, 1)), (19, 23)),
        (Window((9, 11), (1, 2), (4, 3), (1, 1)), (17, 20)),
        (Window((9, 8), (12, 5), (0, 7), (1, 1)), (23, 9)),
        (Window((4, 5, 6), (3, 1, 4), (1, 2, 0), (1, 1, 1)), (8, 6, 13)),
    ],
)
def test_the_gradient_of_a_large_average(cpu, window, sizes):
    def operation(side):
        dy = side.random((2, 11, *positions_of(window, sizes, round_up=True)))
        dx = side.random((2, 11, *sizes))
        side.run(ops.AveragePool, x=dy, y=dx, window=window, transposed=True)
        return [dx]

    assert_agrees(cpu, operation, 0)


@pytest.mark.parametrize(
    ("channels", "outputs", "groups"),
    [(6, 4, 2), *(pytest.param(*each, marks=pytest.mark.slow) for each in MORE_CHANNELS)],
)
@pytest.mark.parametrize(
    ("window", "sizes"),
    [
        (Window((3, 2), (40, 35), (0, 0), (1, 1)), (85, 40)),
        (Window((41, 45), (33, 34), (5, 20), (1, 1)), (70, 45)),
        (Window((3, 4), (37, 50), (150, 201), (1, 2)), (9, 7)),
        (Window((3, 3), (1, 1), (130, 140), (130, 140)), (6, 5)),
        (Window((17, 19), (1, 1), (0, 1), (1, 1)), (18, 19)),
        (Window((3,), (1100,), (33001,), (2,)), (9,)),
        (Window((6, 2, 3), (5, 4, 4), (2, 0, 1), (1, 3, 1)), (13, 9, 6)),
    ],
)
def test_a_convolution_and_its_gradients(cpu, window, sizes, channels, outputs, groups):
    def operation(side):
        image, result = (2, channels, *sizes), (2, outputs, *positions_of(window, sizes))
        x, dx, y, dy = map(side.random, (image, image, result, result))
        weights = side.random((outputs, channels // groups, *window.kernel), parameter=True)
        convolve, filter_gradient = side.convolution(x, weights, window)
        convolve(x=x, y=y, epilogue=side.epilogue(result))
        convolve(x=dy, y=dx, transposed=True, epilogue=side.epilogue(image))
        filter_gradient(dy, total := side.total(weights.shape))
        return y, dx, total

    assert_agrees(cpu, operation, channels)


@pytest.fixture
def peak(monkeypatch):
    """Gives the most bytes that the test has held so far."""
    monkeypatch.setattr(allocation, "_MAPPED_BYTES", math.inf)  # Mapped memory is not traced.
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_padding_that_no_window_touches_takes_no_memory(backend, peak):
    fields = "convolution_param { num_output: 2 kernel_size: 3 stride: 100 pad: 10000 }"
    case = layers.layer_case("Convolution", fields, [(1, 4, 9, 9)])
    net = layers.build(case, backend_named(backend))
    blobs = layers.named_blobs(net)
    net.forward()
    blobs["y0"].diff[...] = 1
    net.backward()
    assert peak() < 200 << 20
    corner, weights, bias = blobs["x0"].data[0, :, :3, :3], blobs["layer/0"], blobs["layer/1"]
    expected = np.zeros((1, 2, 201, 201)) + bias.data[:, None, None]
    expected[0, :, 100, 100] += (weights.data * corner).sum(axis=(1, 2, 3))
    layers.assert_close(blobs["y0"].data, expected)
    layers.assert_close(weights.diff, np.stack([corner, corner]))
    layers.assert_close(blobs["x0"].diff[0, :, :3, :3], weights.data.sum(axis=0))


def test_nor_does_it_in_im2col(peak):
    fields = "convolution_param { kernel_size: 3 stride: 100 pad: 10000 }"
    case = layers.layer_case("Im2col", fields, [(1, 4, 9, 9)])
    (columns,) = layers.forward(case)
    assert peak() < 200 << 20
    expected = np.zeros((1, 36, 201, 201))
    expected[0, :, 100, 100] = case.bottoms[0][0, :, :3, :3].ravel()
    layers.assert_close(columns, expected)

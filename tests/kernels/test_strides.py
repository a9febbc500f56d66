"""Pixels that all readers skip are not computed, and the results stay the same."""

import pytest
from support import layers

from recaffe.net.scheduling import Request
from recaffe.schedule import ops


def convolution(wiring, outputs, kernel=1, stride=1):
    fields = f"num_output: {outputs} kernel_size: {kernel} pad: {kernel // 2} stride: {stride}"
    return f"{wiring[-1]} Convolution: {wiring}; convolution_param {{ {fields} }}"


def residual_block(*readers):
    return [
        convolution("x -> a", 5),
        convolution("a -> b", 6, 3),
        "relu ReLU: b -> b",
        convolution("b -> c", 9),
        "sum Eltwise: x c -> d",
        "tanh TanH: d -> d",
        *readers,
    ]


@pytest.mark.parametrize("sizes", [(8, 8), (7, 10), (1, 2)])
@pytest.mark.parametrize(
    ("readers", "strides"),
    [
        ([convolution("d -> y", 4, 1, 2)], [1, 2, 1, 1]),
        ([convolution("d -> y", 4, 1, 3), convolution("d -> z", 3, 1, 3)], [1, 3, 1, 1, 1]),
        ([convolution("d -> y", 4, 1, 2), convolution("d -> z", 3, 1, 3)], [1, 1, 1, 2, 3]),
        ([convolution("d -> y", 4, 1, 2), convolution("d -> z", 3, 3, 2)], [1, 1, 1, 2, 2]),
        ([convolution("d -> y", 4, 1, 2), "z AbsVal: d -> z"], [1, 1, 1, 2]),
        ([convolution("d -> e", 4, 1, 2), convolution("e -> y", 3, 1, 2)], [1, 4, 1, 1, 1]),
    ],
)
def test_a_stride_moves_up_only_if_every_reader_has_it(cpu, sizes, readers, strides):
    case = layers.net_case(residual_block(*readers), {"x": (2, 9, *sizes)}, forced=False)
    net, expected = layers.build(case, cpu, lean=True), layers.one_by_one(case)
    net.forward()
    for index in net.outputs:
        layers.assert_close(net.blobs[index].data, expected[net.blob_names[index]])
    (segment,) = net.schedule(Request(net.all_layers))
    links = [link for op in cpu.place(segment)[0].ops for link in getattr(op, "links", [op])]
    links.sort(key=lambda link: link.layers)
    assert [link.window.stride[0] for link in links if isinstance(link, ops.Convolve)] == strides

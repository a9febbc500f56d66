"""Sums that tasks share out must not depend on which thread takes which task."""

import numpy as np

from recaffe.backends import get_backend
from recaffe.formats.definitions import parse_net
from recaffe.net import Network
from recaffe.settings import set_random_seed


def convolution(name, bottom, outputs, kernel, groups=1):
    return f"""
    layer {{ name: "{name}" type: "Convolution" bottom: "{bottom}" top: "{name}"
      convolution_param {{ num_output: {outputs} kernel_size: {kernel} pad: {kernel // 2}
      group: {groups} weight_filler {{ type: "xavier" }} }} }}"""


def normalized(name):
    return "".join(
        f'layer {{ name: "{name}_{kind}" type: "{kind}" bottom: "{name}" top: "{name}" }}'
        for kind in ("BatchNorm", "Scale", "ReLU")
    )


def pooling(name, bottom, size):
    return f"""
    layer {{ name: "{name}" type: "Pooling" bottom: "{bottom}" top: "{name}"
      pooling_param {{ pool: MAX kernel_size: {size + 1} stride: {size} }} }}"""


#: Each convolution has another kernel for the gradient of its weights.
NET = f"""
    layer {{ name: "x" type: "Input" top: "x" input_param {{ shape {{ dim: [8, 3, 56, 56] }} }} }}
    {convolution("first", "x", 32, 5)} {pooling("half", "first", 2)}
    {convolution("few", "half", 32, 3)} {normalized("few")}
    {convolution("depthwise", "few", 32, 3, 32)} {normalized("depthwise")}
    {convolution("sparse", "depthwise", 192, 1)} {normalized("sparse")}
    {pooling("small", "sparse", 4)}
    {convolution("many", "small", 192, 3)}
    layer {{ name: "sum" type: "Eltwise" bottom: ["many", "small"] top: "sum" }} {normalized("sum")}
    layer {{ name: "loss" type: "Reduction" bottom: "sum" top: "loss" loss_weight: 1
      reduction_param {{ operation: SUMSQ }} }}
"""


def test_gradients_have_the_same_bits_at_every_pass():
    set_random_seed(0)
    network = Network(parse_net(NET), 0, backend=get_backend("cpu", threads=3))
    network.blobs[0].data[...] = np.random.default_rng(0).standard_normal(network.blobs[0].dims)
    results = []
    for _ in range(6):
        for parameter in network.parameters:
            parameter.blob.diff[...] = 0
        network.forward()
        network.backward()
        results.append(np.concatenate([each.blob.diff.ravel() for each in network.parameters]))
    assert results[0].any()
    assert np.isfinite(results[0]).all()
    for result in results[1:]:
        np.testing.assert_array_equal(result, results[0])

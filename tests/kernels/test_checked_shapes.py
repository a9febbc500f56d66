"""Whatever a script does to blobs, kernels get shapes that agree. Guard pages would tell."""

import pytest

import caffe
from recaffe.blob import Blob
from recaffe.formats.definitions import parse_net
from recaffe.net import Network

NET = """
    force_backward: true
    layer { name: "x" type: "Input" top: "x" input_param { shape { dim: [4, 8, 6, 6] } } }
    layer { name: "conv" type: "Convolution" bottom: "x" top: "y"
      convolution_param { num_output: 32 kernel_size: 3 } }
    layer { name: "norm" type: "BatchNorm" bottom: "y" top: "y" }
    layer { name: "scale" type: "Scale" bottom: "y" top: "y" scale_param { bias_term: true } }
    layer { name: "relu" type: "PReLU" bottom: "y" top: "y" }
    layer { name: "pool" type: "Pooling" bottom: "y" top: "z" pooling_param { kernel_size: 2 } }
    layer { name: "full" type: "InnerProduct" bottom: "z" top: "out"
      inner_product_param { num_output: 40 } }
"""


@pytest.mark.parametrize("index", [0, 1, 2, 3, 5, 6, 7, 8, 9])
def test_a_parameter_swapped_for_a_smaller_one_is_refused(cpu, index):
    network = Network(parse_net(NET), 0, backend=cpu)
    network.forward()
    parameter = network.parameters[index]
    layer = network.layers[parameter.layer_index]
    layer.blobs[parameter.blob_index] = Blob((2,), cpu)
    with pytest.raises(caffe.Error, match=r"shape \(2,\) does not fit"):
        network.forward()


@pytest.mark.parametrize("blob", range(4))
def test_a_blob_reshaped_in_the_middle_of_backward_is_given_its_shape_back(cpu, blob):
    network = Network(parse_net(NET), 0, backend=cpu)
    shrink = network.blobs[blob]
    network.hooks.before_backward.append(
        lambda layer: layer and shrink.reshape(1, *shrink.dims[1:])
    )
    network.forward()
    network.backward()
    assert network.blobs[1].num == network.blobs[0].num

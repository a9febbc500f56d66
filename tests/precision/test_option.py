"""Choosing a precision, and the errors for one that cannot be had."""

import numpy as np
import pytest
from support.bfloat16 import no_notice

import caffe

pytestmark = no_notice
NET = """
force_backward: true
layer { name: "x" type: "Input" top: "x" input_param { shape { dim: [2, 3, 6, 6] } } }
layer { name: "y" type: "InnerProduct" bottom: "x" top: "y" %s
        inner_product_param { num_output: 4 weight_filler { type: "xavier" } } }
"""
RANGES = "int8_param { range { min: -1 max: 1 } }"


@pytest.fixture
def definition(tmp_path):
    def write(fields=""):
        path = tmp_path / "net.prototxt"
        path.write_text(NET % fields)
        return str(path)

    return write


def test_a_net_is_float32_unless_it_is_told_otherwise(definition, tmp_path):
    net, weights = caffe.Net(definition(), caffe.TEST), str(tmp_path / "net.caffemodel")
    assert net.precision == "float32"
    net.save(weights)
    for make in (
        lambda **options: caffe.Net(definition(), caffe.TRAIN, **options),
        lambda **options: caffe.Net(definition(), weights, caffe.TEST, **options),
        lambda **options: caffe.Classifier(definition(), weights, **options),
        lambda **options: caffe.Detector(definition(), weights, **options),
    ):
        net = make(precision="bfloat16")
        assert net.precision == "bfloat16"
        assert "bfloat16" in repr(net)
        assert net.forward()["y"].dtype == np.float32
    with pytest.raises(AttributeError):
        net.precision = "float32"


@pytest.mark.parametrize("precision", ["float16", "", None, 16, np.float32, ["int8"]])
def test_other_precisions_are_refused(definition, precision):
    with pytest.raises(caffe.Error, match="must be 'float32', 'bfloat16' or 'int8', not"):
        caffe.Net(definition(), caffe.TEST, precision=precision)


def test_an_abbreviation_is_explained(definition):
    with pytest.raises(caffe.Error, match="Did you mean 'bfloat16'"):
        caffe.Net(definition(), caffe.TEST, precision="BF16")


def test_int8_needs_ranges_in_the_layers_that_the_net_has(definition):
    with pytest.raises(caffe.Error, match=r"net\.prototxt holds no ranges.*caffe quantize"):
        caffe.Net(definition(), caffe.TEST, precision="int8")
    with pytest.raises(caffe.Error, match="holds no ranges"):
        caffe.Net(definition(RANGES + " include { phase: TRAIN }"), caffe.TEST, precision="int8")


def test_int8_runs_only_forward(definition):
    with pytest.raises(caffe.Error, match="forward passes in the TEST phase"):
        caffe.Net(definition(RANGES), caffe.TRAIN, precision="int8")
    net = caffe.Net(definition(RANGES), caffe.TEST, precision="int8")
    net.forward()
    with pytest.raises(caffe.Error, match="runs only forward"):
        net.backward()

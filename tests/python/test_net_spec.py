"""Where NetSpec and coord_map do more than pycaffe's."""

import copy

import numpy as np
import pytest

import caffe
from caffe import coord_map
from caffe import layers as L
from caffe import params as P


def only_layer(top):
    return top.to_proto().layer[-1]


def test_a_type_takes_the_keywords_of_the_message_that_it_borrows():
    assert only_layer(L.Deconvolution(num_output=2)).convolution_param.num_output == 2
    assert only_layer(L.LSTM(num_output=2)).recurrent_param.num_output == 2
    loss = only_layer(L.SoftmaxWithLoss(ignore_label=255, axis=2, loss_weight=3))
    assert (loss.loss_param.ignore_label, loss.softmax_param.axis) == (255, 2)


def test_values_may_be_tuples_arrays_whole_floats_names_and_messages():
    filler = caffe.proto.caffe_pb2.FillerParameter(type="msra")
    top = L.Convolution(
        kernel_size=(3, 5), pad=4 / 2, stride=np.array([1, 2]), dilation=[], weight_filler=filler
    )
    made = only_layer(top).convolution_param
    assert [made.kernel_size, made.pad, made.stride, made.dilation] == [[3, 5], [2], [1, 2], []]
    assert made.weight_filler == filler
    assert only_layer(L.Pooling(pool="AVE")).pooling_param.pool == P.Pooling.AVE


@pytest.mark.parametrize(
    ("keywords", "kind", "message"),
    [
        ({"kernal_size": 3}, AttributeError, "Did you mean 'kernel_size'"),
        ({"weight_filler": {"typ": "msra"}}, AttributeError, "Did you mean 'type'"),
        ({"pad": 1.5}, TypeError, "cannot set pad to 1.5"),
        ({"pad": -1}, ValueError, "cannot set pad to -1"),
        ({"engine": "FAST"}, ValueError, "choose among DEFAULT"),
    ],
)
def test_a_bad_keyword_is_named_with_its_layer(keywords, kind, message):
    n = caffe.NetSpec()
    n.conv1 = L.Convolution(**keywords)
    with pytest.raises(kind, match=f"layer 'conv1' .*{message}"):
        n.to_proto()


def test_several_tops_under_one_name_are_explained():
    n = caffe.NetSpec()
    n.data = L.Data(ntop=2)
    with pytest.raises(AttributeError, match="Give each top a name"):
        n.to_proto()


def test_a_net_may_be_deeper_than_the_recursion_limit():
    top = L.Input()
    for _ in range(3000):
        top = L.ReLU(top)
    assert only_layer(top).name == "ReLU3000"


def test_a_spec_can_be_asked_copied_and_pruned():
    n = caffe.NetSpec()
    n.data = L.Input()
    n.relu = L.ReLU(n.data)
    other = copy.deepcopy(n)
    del n["relu"]
    assert "data" in n and "relu" not in n and not hasattr(n, "relu")
    assert [layer.name for layer in other.to_proto().layer] == ["data", "relu"]


def test_coordinates_follow_nested_and_per_axis_settings():
    data = L.Input()
    conv = L.Convolution(data, kernel_h=3, kernel_w=1, pad_h=5, pad_w=2)
    pool = L.Pooling(conv, pooling_param={"kernel_size": 3, "stride": 3})
    up = L.Deconvolution(pool, kernel_size=3, stride=3)
    assert only_layer(coord_map.crop(up, data)).crop_param.offset == [4, 2]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"stride": 2}, "scale"), ({"pad": 0}, "negative"), ({"kernel_size": 2}, "whole number")],
)
def test_tops_that_cannot_be_lined_up_are_refused(keywords, message):
    data = L.Input()
    with pytest.raises(AssertionError, match=message):
        coord_map.crop(L.Convolution(data, **{"kernel_size": 3, "pad": 1, **keywords}), data)


def test_a_forks_field_on_the_layer_does_not_take_a_borrowed_keyword():
    layer = only_layer(L.Deconvolution(engine=P.Convolution.CAFFE))
    assert layer.convolution_param.HasField("engine") and not layer.HasField("engine")

"""`caffe.model_libs` writes the nets that SSD's fork writes."""

import json
from pathlib import Path

import pytest
from support.model_libs_cases import CALLS, SCRIPT, digest

import caffe
from caffe import layers, model_libs
from recaffe.formats import caffe_pb2 as pb
from recaffe.net import Network

RECORDED = json.loads(Path(__file__).with_name("model_libs.json").read_text())


def started(size: int = 64) -> caffe.NetSpec:
    net = caffe.NetSpec()
    net.data = layers.Input(shape={"dim": [1, 3, size, size]})
    return net


def shapes(net: caffe.NetSpec) -> dict[str, tuple[int, ...]]:
    built = Network(net.to_proto(), pb.TEST, initialize=False)
    return {name: blob.dims for name, blob in zip(built.blob_names, built.blobs, strict=True)}


@pytest.mark.parametrize(
    "chosen",
    [
        pytest.param(slice(None, None, 11), id="some"),
        pytest.param(slice(-3, None), id="data"),
        pytest.param(slice(None), id="all", marks=pytest.mark.slow),
    ],
)
def test_nets_equal_the_forks(chosen):
    scope: dict = {}
    exec(SCRIPT, scope)
    found = dict(zip(CALLS[chosen], map(digest, scope["nets"](CALLS[chosen])), strict=True))
    assert found == dict(zip(CALLS[chosen], RECORDED[chosen], strict=True))


@pytest.mark.parametrize("fully_conv", [False, True])
def test_vgg_without_pooling_builds(fully_conv):
    found = shapes(model_libs.VGGNetBody(started(224), "data", nopool=True, fully_conv=fully_conv))
    assert found["conv5_4"] == (1, 512, 7, 7)
    assert found["fc7"] == ((1, 4096, 7, 7) if fully_conv else (1, 4096))


def test_a_head_counts_a_repeated_ratio_as_prior_box_does():
    net = started(4)
    model_libs.CreateMultiBoxHead(
        net, num_classes=3, from_layers=["data"], min_sizes=[2], aspect_ratios=[[1, 2, 0.5]]
    )
    found = shapes(net)
    assert found["mbox_loc"][1] == found["mbox_priorbox"][2] == 16 * 3 * 4


def test_a_square_kernel_keeps_unequal_strides():
    net = started()
    model_libs.ConvBNLayer(net, "data", "conv", False, False, 2, 3, 1, [1, 2])
    assert shapes(net)["conv"] == (1, 2, 64, 32)


def test_lists_of_the_wrong_length_are_named():
    with pytest.raises(ValueError, match="steps has 2 entries for 1 from_layers"):
        model_libs.CreateMultiBoxHead(started(), "data", 3, ["data"], min_sizes=[2], steps=[1, 2])


def test_a_top_may_still_be_called_update():
    net = started()
    assert net.keys() == ["data"] and net.vals() == [net.data]
    net["update"] = gate = layers.Sigmoid(net.data)
    assert net.update is gate


def test_a_list_of_resizes_fills_both_fields():
    top = layers.Data(transform_param={"resize_param": [{"height": 1}, {"height": 2}]})
    param = top.to_proto().layer[0].transform_param
    assert [each.height for each in (param.resize_param, *param.further_resize_param)] == [1, 2]

"""Random nets of the usual blocks give their layers' numbers, and Caffe's, lean or not."""

from dataclasses import replace

import numpy as np
import pytest
from google.protobuf import text_format
from support.caffe_cases import ask_caffe, check_against
from support.layers import (
    assert_close,
    assert_same,
    both_passes,
    build,
    named_blobs,
    one_by_one,
    put,
)
from support.peers import needs_caffe
from support.random_convnets import convnet
from support.random_graphs import wild_graph

from recaffe.backends import get_backend
from recaffe.formats import caffe_pb2 as pb

on_random_nets = pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 60))]
)


@on_random_nets
def test_inference_from_image_to_image(seed):
    first = convnet(seed, pb.TEST)
    nets = [build(first, lean=lean) for lean in (False, True)]
    shape = first.inputs["data"].shape
    # Later passes of one shape reuse its binding, and a larger batch needs new memory.
    for number, batch in enumerate([shape[0]] * 3 + [4, 1]):
        case = replace(first, inputs={"data": first.random(str(number), (batch, *shape[1:]))})
        expected = one_by_one(case)[nets[0].blob_names[nets[0].outputs[0]]]
        for net in nets:
            named_blobs(net)["data"].reshape(batch, *shape[1:])
            put(net, case.inputs)
            net.forward()
            assert_close(net.blobs[net.outputs[0]].data, expected, what=case.text)


@on_random_nets
def test_training(seed):
    case = convnet(seed, pb.TRAIN)
    expected = one_by_one(case)
    assert np.isfinite(expected["(loss)"])
    for lean in (False, True):
        results = both_passes(case, build(case, lean=lean))
        assert_same(results, {key: expected[key] for key in results}, case)


@pytest.mark.live
@pytest.mark.filterwarnings("ignore:backward does nothing")
@needs_caffe
def test_inference_equals_caffes():
    cases = [convnet(seed, pb.TEST) for seed in range(30)]
    for case, answer in zip(cases, ask_caffe(cases), strict=True):
        check_against(case, answer)


def with_random_ranges(case, seed):
    """On most bottoms of the layers that can have them, with a few ranges that often recur."""
    rng, definition = np.random.default_rng(seed), text_format.Parse(case.layers, pb.NetParameter())
    able = {
        node.layer.name
        for node in build(case).nodes
        if node.layer.is_lowered and not node.shares_values
    }
    for layer in definition.layer:
        layer.int8_param.SetInParent()
        if layer.type == "BatchNorm" and seed % 4 == 1:
            layer.batch_norm_param.use_global_stats = False
        share = 0.9 if layer.type in ("Convolution", "InnerProduct") else 0.3
        for bottom in range(len(layer.bottom) * (layer.name in able)):
            if rng.random() < share:
                low, high = [(0, 7.3), (0, 7.3), (-9.1, 8.7), (-3, 30)][rng.integers(4)]
                layer.int8_param.range.add(bottom=bottom, min=low, max=high)
    return replace(case, layers=str(definition), forced=False, phase=pb.TEST)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("make", [convnet, wild_graph])
@on_random_nets
def test_int8_is_the_references_with_ranges_anywhere(make, seed):
    """Float layers round otherwise than NumPy, which now and then moves a level. That changes a
    few values of a convolution, and all those of an inner product by a little."""
    plain = convnet(seed, pb.TEST) if make is convnet else wild_graph(seed, draws=False)
    case = with_random_ranges(plain, seed)
    reference = build(case, get_backend("reference"), precision="int8")
    reference.forward()
    for lean in (False, True):
        net = build(case, lean=lean, precision="int8")
        net.forward()
        for index in net.outputs if lean else range(len(net.blobs)):
            found, wanted = net.blobs[index].data, reference.blobs[index].data
            errors = np.abs(found - wanted) / max(np.abs(wanted).max(initial=0), 1e-30)
            is_right = np.count_nonzero(~(errors <= 1e-4)) <= 0.1 * errors.size
            assert is_right or errors.max() < 1e-3, (net.blob_names[index], case.text)

"""Random nets of the usual blocks give their layers' numbers, and Caffe's, lean or not."""

from dataclasses import replace

import numpy as np
import pytest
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

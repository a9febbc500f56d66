"""The benchmark's choice and preparation of published nets, and its check of their answers."""

import os

import numpy as np
import pytest
from support.peers import needs_zoo

import caffe

SSD = """
input: "image" input_shape { dim: 4 dim: 3 dim: 20 dim: 24 }
layer { name: "conv" type: "Convolution" bottom: "image" top: "conv"
  convolution_param { num_output: 8 kernel_size: 3 pad: 1 } }
layer { name: "norm" type: "BatchNorm" bottom: "conv" top: "conv" }
layer { name: "scale" type: "Scale" bottom: "conv" top: "conv" scale_param { bias_term: true } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "loc" type: "Convolution" bottom: "conv" top: "loc"
  convolution_param { num_output: 4 kernel_size: 1 } }
layer { name: "loc_last" type: "Permute" bottom: "loc" top: "loc_last"
  permute_param { order: [0, 2, 3, 1] } }
layer { name: "offsets" type: "Flatten" bottom: "loc_last" top: "offsets" }
layer { name: "conf" type: "Convolution" bottom: "conv" top: "conf"
  convolution_param { num_output: 5 kernel_size: 1 } }
layer { name: "conf_last" type: "Permute" bottom: "conf" top: "conf_last"
  permute_param { order: [0, 2, 3, 1] } }
layer { name: "logits" type: "Reshape" bottom: "conf_last" top: "logits"
  reshape_param { shape { dim: [0, -1, 5] } } }
layer { name: "softmax" type: "Softmax" bottom: "logits" top: "softmax" softmax_param { axis: 2 } }
layer { name: "scores" type: "Flatten" bottom: "softmax" top: "scores" }
layer { name: "priors" type: "PriorBox" bottom: "conv" bottom: "image" top: "priors"
  prior_box_param { min_size: 4 flip: true clip: false variance: [0.1, 0.1, 0.2, 0.2] } }
layer { name: "found" type: "DetectionOutput" bottom: ["offsets", "scores", "priors"] top: "found"
  detection_output_param { num_classes: 5 code_type: CENTER_SIZE confidence_threshold: 0.05
    share_location: true background_label_id: 0 keep_top_k: 200
    nms_param { nms_threshold: 0.45 top_k: 400 } } }
layer { name: "loss" type: "Reduction" bottom: "loc" top: "loss" include { phase: TRAIN } }
"""
BOXES = np.float32([[0, 20, 0.9, 0.1, 0.1, 0.5, 0.6], [0, 1, 0.4, 0.3, 0.2, 0.9, 0.7]])[None, None]


@pytest.fixture
def ssd(tmp_path):
    from benchmarks.published import PublishedFiles

    (tmp_path / "deploy.prototxt").write_text(SSD)
    return PublishedFiles(str(tmp_path), tmp_path / "cache")


def test_a_seeded_detector_has_few_candidates_on_one_image(ssd):
    from benchmarks.seeding import CANDIDATES

    net = caffe.Net(ssd.deploy, caffe.TEST, weights=ssd.weights)
    net.forward(**np.load(ssd.inputs))
    assert net.blobs["image"].data.shape == (1, 3, 20, 24)
    assert 0.3 < net.blobs["conv"].data.std() < 3
    assert np.sum(net.blobs["softmax"].data[..., 1:] > 0.05) == CANDIDATES
    assert ssd.outputs == ["found"]


def test_an_ssd_is_split_for_engines_with_their_own_decoder(ssd):
    body, decoder = ssd.ssd
    assert body.outputs == [decoder["offsets"], decoder["scores"]] == ["offsets", "scores"]
    assert "PriorBox" not in [layer.type for layer in body.deploy_net.layer]
    assert np.load(decoder["priors"]).shape == (1, 2, 4 * 20 * 24)


def test_a_converter_that_refuses_is_asked_once(ssd, tmp_path):
    from benchmarks.peers import Peer, Unavailable

    if os.name == "nt":
        program, start = tmp_path / "python.bat", '@echo off\necho asked>> "%~dp0log"'
    else:
        program, start = tmp_path / "python", '#!/bin/sh\necho asked >> "${0%/*}/log"'
    program.write_text(f"{start}\necho no such layer\nexit 3\n")
    program.chmod(0o755)
    for _ in range(2):
        with pytest.raises(Unavailable, match="status 3: no such layer"):
            ssd.for_mnn(Peer(str(program), "1"), "caffe")
    assert (tmp_path / "log").read_text() == "asked\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["onnxruntime", "openvino", "opencv", "ncnn", "mnn"])
def test_each_engine_finds_the_same_boxes(ssd, name):
    from benchmarks import inference, peers
    from benchmarks.bench import Bench
    from benchmarks.ratios import best

    pytest.importorskip("onnxruntime")
    try:
        bench = Bench({name: peers.find_peer(name, install=False)}, 1, rounds=1, quick=True)
    except peers.Unavailable as reason:
        pytest.skip(str(reason))
    figures = inference.deployed(bench, ssd)
    assert bench.notes == [] and best(figures, name) and best(figures, "recaffe")


@needs_zoo
@pytest.mark.slow
def test_each_net_of_the_zoo_is_timed_once_and_trained_where_it_can_be():
    from benchmarks.published import zoo_nets

    names = set(zoo_nets())
    assert {"lenet_v1_trained", "caffenet", "alexnet", "lrcn", "rfcn_resnext101"} <= names
    assert not {"lenet", "caffenet_v1", "mnist_autoencoder", "opencv_layers", "images"} & names


def test_boxes_are_compared_in_any_order_and_without_padding():
    from benchmarks.answers import check_answer
    from benchmarks.peers import Unavailable

    expected = {"ours": [np.pad(BOXES, [(0, 0), (0, 0), (0, 5), (0, 0)])]}
    check_answer([BOXES[:, :, ::-1]], expected, selects=True)
    moved = BOXES + np.float32([0, 0, 0, 0.005, 0, 0, 0])
    for wrong in (moved, BOXES[:, :, :1], np.tile(BOXES, (2, 1)), 0 * BOXES):
        with pytest.raises(Unavailable, match="differs from ours's"):
            check_answer([wrong], expected, selects=True)


def test_every_output_is_compared():
    from benchmarks.answers import check_answer
    from benchmarks.peers import Unavailable

    large, small = np.arange(0, 5e4, 1e4), np.arange(3.0)
    with pytest.raises(Unavailable, match=r"by 5\.0e-03 of their range"):
        check_answer([large, small + 0.01], {"ours": [large, small]})


def test_a_contestant_falls_back_on_another_form_of_the_net(ssd):
    from dataclasses import replace

    from benchmarks.bench import Bench
    from benchmarks.race import Pace, race

    right = Bench({}, threads=1).ours("infer", **ssd.infer_job())
    wrong = replace(right, job=right.job | {"outputs": ["logits"]}, fallback=lambda: right)
    outcome = race({"first": right, "second": wrong}, Pace(rounds=1, seconds=0))
    assert list(outcome.seconds) == ["first", "second"] and not outcome.failures

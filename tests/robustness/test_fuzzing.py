import os
import sys

import pytest
from google.protobuf import text_format
from support.fuzzing import cases, mutations, readers, runner, samples

import caffe
from caffe.proto import caffe_pb2 as pb
from recaffe.layer import registry

needs_cap = pytest.mark.skipif(sys.platform == "darwin", reason="macOS cannot cap memory")


def test_every_built_in_layer_type_has_a_sample():
    built_in = {name for name, cls in registry.items() if cls.__module__.startswith("recaffe.")}
    assert {entry[0] for entry in samples.LAYERS} >= set(caffe.layer_type_list()) & built_in - {
        "Python"
    }


@pytest.mark.filterwarnings("ignore::caffe.CaffeWarning")
def test_the_samples_are_valid_before_they_are_mutated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples.write_files()
    for text in samples.LAYER_NETS + samples.WHOLE_NETS:
        net = caffe.Net(text_format.Parse(text, pb.NetParameter()), caffe.TRAIN)
        # These cannot run without data, or on zeros.
        if not any(name in text for name in ("MemoryData", "MultiBoxLoss", "EvalDetection")):
            assert sorted(net.forward()) == net.outputs


@needs_cap
@pytest.mark.parametrize("count", [1000, pytest.param(20000, marks=pytest.mark.slow)])
def test_mutated_inputs_give_a_result_or_an_error(count):
    outcomes = list(runner.supervise(range(count)))
    assert all(outcome.verdict != "FAULT" for outcome in outcomes), runner.summary(outcomes)
    seen = {(outcome.kind, outcome.verdict) for outcome in outcomes}
    assert seen >= {(kind.__name__, end) for kind in cases.KINDS for end in ("result", "error")}


@needs_cap
@pytest.mark.slow
def test_mutated_annotations_graphs_and_ranges_give_a_result_or_an_error():
    pytest.importorskip("onnx")
    first = runner.FIRST_FOR_READERS
    outcomes = list(runner.supervise(range(first, first + 2000)))
    assert all(outcome.verdict != "FAULT" for outcome in outcomes), runner.summary(outcomes)
    seen = {(outcome.kind, outcome.verdict) for outcome in outcomes}
    assert seen >= {(kind.__name__, end) for kind in readers.KINDS for end in ("result", "error")}


def test_no_string_given_to_a_field_leads_out_of_the_working_folder(tmp_path):
    for word in mutations.WORDS:
        assert os.path.normpath(tmp_path / word).startswith(str(tmp_path))

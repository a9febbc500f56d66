"""The layers for text, faces, video and flow give their own answers in ONNX Runtime."""

import dataclasses

import numpy as np
import onnxruntime
import pytest
from support.layers import assert_close, build, forward, net_case
from support.text_and_video_cases import DIFFERENTIABLE, EXPORTED, STEPS, one

import caffe
from recaffe.net.pycaffe import Net

CASES = EXPORTED | {
    "ContinuationIndicator": net_case(
        [
            "cont ContinuationIndicator: -> cont; "
            "continuation_indicator_param { time_step: 6 batch_size: 3 }",
            "layer LSTM: x cont -> y0; recurrent_param { num_output: 2 }",
        ],
        {"x": STEPS},
    ),
    "CTCGreedyDecoder": one("CTCGreedyDecoder", "ctc_decoder", "", (20, 3, 3)),
    "CTCGreedyDecoder/repeats": one(
        "CTCGreedyDecoder", "ctc_decoder", "ctc_merge_repeated: false blank_index: 2", STEPS
    ),
}


@pytest.fixture(autouse=True)
def _reference_backend(monkeypatch):
    monkeypatch.setenv("CAFFE_BACKEND", "reference")


def export(case, path, **options):
    caffe.export_onnx(
        Net._wrap(build(dataclasses.replace(case, phase=caffe.TEST))), None, path, **options
    )


@pytest.mark.filterwarnings("ignore:.*carries its state")
@pytest.mark.parametrize("name", CASES)
def test_the_file_gives_the_layers_answer(name, tmp_path):
    case, path = dataclasses.replace(CASES[name], phase=caffe.TEST), tmp_path / "x.onnx"
    export(case, path, static=name.startswith("Resample"))
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, settings)
    inputs = {each.name: np.float32(case.inputs[each.name]) for each in session.get_inputs()}
    assert_close(session.run(None, inputs)[0], forward(case)[0])


@pytest.mark.parametrize(("name", "why"), [("Resample", "static"), ("Correlation", "no operator")])
def test_what_cannot_be_said_is_refused(name, why, tmp_path):
    with pytest.raises(caffe.Error, match=why):
        export(DIFFERENTIABLE[name], tmp_path / "x.onnx")

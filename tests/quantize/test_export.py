"""An int8 net as QuantizeLinear and DequantizeLinear pairs, run in ONNX Runtime as a user would."""

import collections

import numpy as np
import pytest
from support.int8_nets import INPUT, MIXED, PLAIN, batches, conv, layer, make, normalized, relu, run

import caffe

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def _operators(path):
    return collections.Counter(node.op_type for node in onnx.load(path).graph.node)


def _exported(tmp_path, text, change=lambda params: None):
    files, path = make(tmp_path, text, change), tmp_path / "net.onnx"
    caffe.quantize(*files, batches(10))
    assert caffe.export_onnx(files.output, files.weights, path).error < 1e-5
    onnx.checker.check_model(path, full_check=True)
    return files, path


def _dead_channels(params):
    params["a"][0].data[0] = 0
    params["a_scale"][0].data[1:3] = 0, 1e-12


@pytest.mark.parametrize(
    ("text", "change"),
    [
        (MIXED, lambda params: None),
        (INPUT + conv("a", "data") + normalized("a") + relu("a") + conv("b", "a"), _dead_channels),
    ],
    ids=["mixed", "dead channels"],
)
def test_the_runtimes_integer_kernels_give_our_int8_results(text, change, tmp_path):
    files, path = _exported(tmp_path, text, change)
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "fused.onnx"), 3
    x = batches(1, (6, 3, 9, 7), seed=2)[0]
    (theirs,) = onnxruntime.InferenceSession(path, options).run(None, {"data": x})
    ours, exact = run(files.net(), x), run(files.net("float32"), x)
    assert np.linalg.norm(theirs - ours) < 0.3 * np.linalg.norm(ours - exact)
    assert _operators(tmp_path / "fused.onnx")["QLinearConv"]
    operators = _operators(path)
    assert operators["QuantizeLinear"] == sum(map(len, files.ranges().values()))
    assert not operators["BatchNormalization"]


@pytest.mark.parametrize("field", ["scale_bias", "use_weight_bias"])
def test_a_batch_norm_with_its_own_scale_and_bias_is_folded(field, tmp_path):
    def vary(params):
        for blob in params["own"]:
            blob.data[...] = np.random.default_rng(blob.count).uniform(1, 3, blob.shape)
        params["own"][2].data[...] = 1 if field == "scale_bias" else 2

    norm = layer("own", "BatchNorm", "a", f"batch_norm_param {{ {field}: true }}")
    _, path = _exported(tmp_path, INPUT + conv("a", "data") + norm, vary)
    assert not _operators(path)["BatchNormalization"]


def test_a_net_is_exported_in_its_own_precision_and_int8_needs_opset_13(tmp_path):
    files, path = _exported(tmp_path, PLAIN)
    for precision, pairs in ("float32", 0), ("int8", 3):
        caffe.export_onnx(files.net(precision), None, path)
        assert _operators(path)["QuantizeLinear"] == pairs
    with pytest.raises(caffe.Error, match=r"layer 'a'.* needs opset 13"):
        caffe.export_onnx(files.output, files.weights, path, opset=12)


def test_the_check_notices_weights_that_are_one_level_off(tmp_path, monkeypatch):
    from recaffe.export import int8

    files, path = _exported(tmp_path, PLAIN)
    path.unlink()
    right = int8.rounded_weights
    monkeypatch.setattr(int8, "rounded_weights", lambda filters: right(filters) // 2 * 2)
    with pytest.raises(caffe.Error, match=r"layer 'a'.* differs by"):
        caffe.export_onnx(files.output, files.weights, path)
    assert not path.exists()

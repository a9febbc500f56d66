"""NVIDIA's and Intel's BatchNorm, their caffemodels, and their fields about precision."""

from dataclasses import replace

import numpy as np
import pytest
from support.layers import (
    assert_as_one_by_one,
    assert_close,
    build,
    check_layer,
    forward,
    layer_case,
    net_case,
    put,
    run,
)

import caffe
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import parse_net
from recaffe.formats.weights import StoredBlob, StoredLayer
from recaffe.net import Network

SHAPE = (6, 3, 2, 5)
NVIDIA, INTEL = "scale_bias: true", "use_weight_bias: true"
MEAN, VARIANCE, SCALE, BIAS = np.float32([[1, -2, 0.5], [4, 0.25, 1], [2, -1, 3], [0.1, 0.2, 0.3]])


def norm(fields: str, phase: int = pb.TRAIN):
    return layer_case("BatchNorm", f"batch_norm_param {{ {fields} }}", [SHAPE], phase=phase)


def normalized(x, mean, variance, scale=SCALE, bias=BIAS):
    x = x.transpose(0, 2, 3, 1).astype(float)
    return ((x - mean) / np.sqrt(variance + 1e-5) * scale + bias).transpose(0, 3, 1, 2)


def of_batch(x):
    return normalized(x, x.mean((0, 2, 3)), x.var((0, 2, 3)))


def blobs(*arrays):
    return {f"layer/{index}": np.float32(array) for index, array in enumerate(arrays)}


def values(layer):
    return [blob.data.copy() for blob in layer.blobs]


def fresh(case):
    return Network(parse_net(case.text), case.phase)


@pytest.mark.parametrize(
    ("fields", "phase"),
    [
        (NVIDIA, pb.TRAIN),
        (NVIDIA, pb.TEST),
        (f"{INTEL} bias_term: false", pb.TRAIN),
        (f"{INTEL} stats_batch_size: 2", pb.TRAIN),
        ("stats_batch_size: 3", pb.TRAIN),
    ],
)
def test_gradients_and_backends(fields, phase):
    check_layer(norm(fields, phase))


@pytest.mark.parametrize("lean", [False, True])
def test_in_place_before_a_relu(lean):
    lines = [
        "in Scale: x -> y",
        f"layer BatchNorm: y -> y; batch_norm_param {{ {NVIDIA} }}",
        "relu ReLU: y -> y",
        "loss EuclideanLoss: y target -> loss",
    ]
    case = net_case(lines, {"x": SHAPE, "target": SHAPE}, forced=False)
    assert_as_one_by_one(run(case, lean=lean), case)


@pytest.mark.parametrize(("fields", "factor"), [(f"{NVIDIA} eps: 0", 1), (INTEL, 5)])
def test_only_intel_divides_by_the_third_blob(fields, factor):
    parameters = blobs(MEAN * factor, VARIANCE * factor, [5], SCALE, BIAS)
    case = replace(norm(fields, pb.TEST), parameters=parameters)
    assert_close(forward(case)[0], normalized(case.bottoms[0], MEAN, VARIANCE), 1e-6)


def test_nvidias_averages_start_from_the_first_batch():
    case = norm("scale_filler { value: 3 } bias_filler { value: 2 } moving_average_fraction: 0.75")
    net, x = fresh(case), case.bottoms[0]
    assert [each[0] for each in values(net.layers[-1])] == [0, 0, 1, 3, 2]
    assert [each.lr_mult for each in net.learnable] == [0, 0, 0, 1, 1]
    for batch in (x, 3 * x):
        put(net, {"x0": batch, "layer/3": SCALE, "layer/4": BIAS})
        net.forward()
        assert_close(net.blobs[-1].data, of_batch(batch))
    mean, variance, third, *_ = values(net.layers[-1])
    assert_close(mean, x.mean((0, 2, 3)) * (0.75 + 0.25 * 3))
    assert_close(variance, x.var((0, 2, 3), ddof=1) * (0.75 + 0.25 * 9))
    assert third == 1


def test_groups_of_a_batch_are_like_batches_one_after_another():
    case = norm(f"{INTEL} moving_average_fraction: 0.5")
    grouped = build(replace(case, layers=f"bn_stats_batch_size: 2 {case.layers}"))
    single = build(replace(case, inputs={"x0": case.bottoms[0][:2]}))
    for x in (case.bottoms[0], case.bottoms[0][2:] * 2):
        grouped.blobs[0].reshape(x.shape)
        put(grouped, {"x0": x})
        grouped.forward()
        for start in range(0, len(x), 2):
            put(single, {"x0": x[start : start + 2]})
            single.forward()
            assert_close(grouped.blobs[-1].data[start : start + 2], single.blobs[-1].data)
        for ours, theirs in zip(values(grouped.layers[-1]), values(single.layers[-1]), strict=True):
            assert_close(ours, theirs)


def pair(fields: str = ""):
    lines = [
        f"layer BatchNorm: x0 -> y; batch_norm_param {{ {fields} }}",
        "scale Scale: y -> y; scale_param { bias_term: true }",
    ]
    return net_case(lines, {"x0": SHAPE}, phase=pb.TEST)


def test_intels_fillers_go_to_the_scale_after_it():
    net = fresh(pair("filler { value: 0 } bias_filler { value: 2 }"))
    assert len(net.layers[-2].blobs) == 3
    assert [each[0] for each in values(net.layers[-1])] == [0, 2]


def stored(*arrays):
    return [StoredLayer("layer", "BatchNorm", [StoredBlob(np.float32(each)) for each in arrays])]


OLD_ORDER = [each.reshape(1, -1, 1, 1) for each in (SCALE, BIAS, MEAN, VARIANCE, np.zeros(1))]


@pytest.mark.parametrize(
    ("case", "arrays"),
    [
        (norm(NVIDIA, pb.TEST), [MEAN, VARIANCE, [1], SCALE, BIAS]),
        (norm(NVIDIA, pb.TEST), OLD_ORDER),
        (pair(), OLD_ORDER),
        (pair(), [MEAN * 4, VARIANCE * 4, [4], SCALE, BIAS]),
    ],
)
def test_the_forks_caffemodels(case, arrays):
    net = build(case)
    net.load_weights(stored(*arrays))
    net.forward()
    assert_close(net.blobs[-1].data, normalized(case.bottoms[0], MEAN, VARIANCE))


def test_weights_that_the_definition_does_not_explain():
    weights = stored(MEAN, VARIANCE, [4], SCALE, BIAS)
    with pytest.raises(caffe.Error, match=r"'layer'.*5 are stored.*scale_bias: true"):
        build(norm("")).load_weights(weights)
    with pytest.warns(caffe.CaffeWarning, match="Intel's sums"):
        build(norm(NVIDIA)).load_weights(weights)


@pytest.mark.filterwarnings("ignore:.*Intel's sums")
@pytest.mark.parametrize(
    "fields", [NVIDIA, f"{NVIDIA} use_global_stats: false", f"{INTEL} bias_term: false"]
)
def test_export(fields, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    case = norm(fields, pb.TEST)
    model, weights, path = (tmp_path / name for name in ("a.prototxt", "a.caffemodel", "a.onnx"))
    model.write_text(case.text)
    build(case).save(weights)
    caffe.export_onnx(model, weights, path)
    (y,) = runtime.InferenceSession(path).run(None, case.inputs)
    assert_close(y, forward(case)[0])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("relu: true", "Put a ReLU layer"),
        ("stats_batch_size: 4", "does not divide the batch of 6"),
        (f"{NVIDIA} filler {{}}", "cannot be combined"),
    ],
)
def test_refusals(fields, message):
    with pytest.raises(caffe.Error, match=message):
        build(norm(fields))


@pytest.mark.parametrize(
    ("net", "layer", "message"),
    [
        ("default_forward_type: FLOAT16", "", "for FLOAT16. It is computed in float32"),
        ("", "backward_math: DOUBLE", "for DOUBLE"),
        ("", "quantization_param { bw_params: 8 }", "nothing is rounded"),
    ],
)
def test_a_precision_in_the_file_is_not_taken_silently(net, layer, message):
    case = layer_case("TanH", layer, [SHAPE])
    with pytest.warns(caffe.CaffeWarning, match=message):
        (y,) = forward(replace(case, layers=f"{net} {case.layers}"))
    assert_close(y, np.tanh(case.bottoms[0]), 1e-6)


def test_whole_number_types_are_refused():
    with pytest.raises(caffe.Error, match=r"'layer'.*forward_type cannot be INT"):
        build(layer_case("TanH", "forward_type: INT", [SHAPE]))

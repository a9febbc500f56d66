"""Every published deploy net runs, agrees with OpenCV 4, exports and imports. `-s` shows errors."""

import re
import shlex

import numpy as np
import pytest
from support.onnx_models import assert_same, forward, opened
from support.opencv import (
    deploy_files,
    opencv_outputs,
    small_inputs,
    trained_weights,
    write_random_weights,
)
from support.peers import needs_opencv4, needs_zoo, zoo_files, zoo_id

import caffe
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import load_net
from recaffe.net import Network
from recaffe.net.pycaffe import Net

pytestmark = pytest.mark.filterwarnings("ignore::caffe.CaffeWarning")

#: The folders whose nets OpenCV 4.14 cannot read or run.
NOT_IN_OPENCV = {
    "faster_rcnn_vgg16",
    "pspnet50",
    "rfcn_resnext101",
    "lrcn",
    "lstm_language_model",
    "waifu2x_upresnet10",
}
MOST_BYTES_IF_SMALL = 6e6


class Published:
    """A net with its trained weights or random ones, and inputs."""

    def __init__(self, model, folder):
        self.name = zoo_id(model)
        if model.parent.name == "rfcn_resnext101":  # See `test_the_r_fcn_file_has_a_fault`.
            mended = model.read_text().replace("dim: 21", "dim: 81")
            model = folder / model.name
            model.write_text(mended)
        self.model, self.folder = model, folder
        self.inputs = small_inputs(model)
        self.shapes = {name: values.shape for name, values in self.inputs.items()}
        self.weights = trained_weights(model)
        if self.weights is None:
            self.weights = folder / "random.caffemodel"
            write_random_weights(model, self.inputs, self.weights)

    def results(self):
        """The outputs and the logits behind them, by layer."""
        net = caffe.dnn.readNetFromCaffe(self.model, self.weights)
        for name, values in self.inputs.items():
            net.setInput(values, name)
        outline = Network(self.model, pb.TEST, initialize=False, shapes=self.shapes)
        logits = [
            outline.layers[port.layer]
            for layer, sources in zip(outline.layers, outline.wiring.sources, strict=True)
            if layer.type in ("Softmax", "DetectionOutput")
            for port in sources
        ]
        names = [layer.name for layer in logits if net.getLayerId(layer.name) > 0]
        names = [*names, *net.getUnconnectedOutLayersNames()]
        return dict(zip(names, net.forward(names), strict=True))


@pytest.fixture(scope="module", params=deploy_files(), ids=zoo_id)
def published(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    yield Published(request.param, folder)
    for path in folder.iterdir():
        path.unlink()


@needs_zoo
def test_the_r_fcn_file_has_a_fault():
    """It reshapes COCO's 81 classes to VOC's 21, which its own fork refuses too."""
    (model,) = zoo_files("rfcn_resnext101/*.prototxt")
    with pytest.raises(caffe.Error, match=r"'cls_prob_reshape'.*81 values.*\(-1, 21\)"):
        Network(model, pb.TEST, initialize=False)


@pytest.mark.slow
def test_it_runs(published):
    for name, values in published.results().items():
        assert np.isfinite(values).all() and np.ptp(values) > 0, name


@pytest.mark.slow
def test_it_exports(published):
    shapes, output = published.shapes, published.folder / "net.onnx"
    report = caffe.export_onnx(published.model, published.weights, output, shapes=shapes)
    print(f"\n{published.name}: {report.inputs}, export error {report.error:.0e}")
    assert report.error < 1e-3 and list(report.inputs) == list(shapes)


def round_trip(published):
    """A detection head is cut off where the error says, and its scores and offsets compared."""
    paths = [published.folder / f"back.{suffix}" for suffix in ("onnx", "prototxt", "caffemodel")]
    net = Net._wrap(Network(published.model, pb.TEST, defers=True, shapes=published.shapes))
    net.copy_from(published.weights)
    expected = forward(net, published.inputs)
    caffe.export_onnx(net, None, paths[0])
    try:
        report = caffe.import_onnx(*paths, shapes=published.shapes)
    except caffe.Error as error:
        assert "(NonMaxSuppression)" in str(error)
        (cut,) = shlex.split(re.search("before them: -outputs (.*)", str(error))[1])
        layers = load_net(published.model).param.layer
        head = next(layer for layer in layers if layer.type in ("DetectionOutput", "Python"))
        expected = {name: net.blobs[name].data for name in head.bottom[:2]}
        report = caffe.import_onnx(
            *paths, shapes=published.shapes, outputs=[*cut.split(","), *expected]
        )
    print(f"\n{published.name}: import error {report.error:.0e}")
    results = forward(opened(report), {name: published.inputs[name] for name in report.inputs})
    assert_same({name: results[name] for name in expected}, expected, 1e-3)


@pytest.mark.slow
def test_a_small_one_comes_back_through_the_importer(published):
    if published.weights.stat().st_size > MOST_BYTES_IF_SMALL:
        pytest.skip("it is large")
    round_trip(published)


@pytest.mark.live
def test_a_large_one_comes_back_through_the_importer(published):
    if published.weights.stat().st_size <= MOST_BYTES_IF_SMALL:
        pytest.skip("it is small")
    if published.name.startswith("rfcn_resnext101"):
        pytest.xfail("its random weights magnify rounding beyond the importer's limit")
    round_trip(published)


def for_opencv(published):
    """The net as OpenCV must be given it to compute what the net's own fork does."""
    definition = load_net(published.model).param
    # OpenCV ignores `include`, and its Axpy computes a y + x instead of a x + y.
    training = [
        layer for layer in definition.layer if pb.NetStateRule(phase=pb.TRAIN) in layer.include
    ]
    gates = [layer for layer in definition.layer if layer.type == "Axpy"]
    # It no longer reads its own early spelling of SSD's fields either.
    early = [layer for layer in definition.layer if layer.HasField("normalize_bbox_param")]
    if not (training or gates or early):
        return published.model
    for layer in training:
        definition.layer.remove(layer)
    for layer in gates:
        layer.bottom[1:] = layer.bottom[:0:-1]
    for layer in early:
        layer.norm_param.CopyFrom(layer.normalize_bbox_param)
        layer.ClearField("normalize_bbox_param")
    if early:
        head = definition.layer[-1].detection_output_param
        for field in ("nms_threshold", "top_k"):
            setattr(head.nms_param, field, getattr(head, field))
            head.ClearField(field)
    (published.folder / "edited.prototxt").write_text(str(definition))
    return published.folder / "edited.prototxt"


def by_position(detections):
    """Rounding can swap two detections whose scores are nearly equal."""
    return np.array(sorted(detections[0, 0], key=lambda row: (row[0], row[1], row[3:].sum())))


@pytest.mark.live
@needs_opencv4
def test_it_agrees_with_opencv(published):
    if published.name.partition("/")[0] in NOT_IN_OPENCV:
        pytest.skip("OpenCV 4 cannot run this net")
    ours = published.results()
    files = (for_opencv(published), published.weights)
    theirs = opencv_outputs(*files, published.inputs, list(ours), published.folder)
    errors = {}
    for (name, values), expected in zip(ours.items(), theirs, strict=True):
        assert values.shape == expected.shape and np.ptp(expected) > 0, name
        if name.startswith("detection_out"):
            values, expected = by_position(values), by_position(expected)
        if published.model.name == "layer_mvn.prototxt":  # OpenCV puts eps under the root.
            deviation = published.inputs["input"].std(axis=(2, 3), keepdims=True)
            expected = expected * np.sqrt(deviation**2 + 0.1) / (deviation + 0.1)
        errors[name] = np.abs(values - expected).max() / np.abs(expected).max()
    print(f"\n{published.name}: OpenCV error {max(errors.values()):.0e}")
    assert max(errors.values()) < 1e-3, errors

"""Every published deploy net runs, agrees with OpenCV 4, and exports. `-s` shows the errors."""

import numpy as np
import pytest
from support.opencv import (
    deploy_files,
    opencv_outputs,
    small_inputs,
    trained_weights,
    write_random_weights,
)
from support.peers import needs_opencv4, zoo_id

import caffe
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import load_net
from recaffe.net import Network

pytestmark = pytest.mark.filterwarnings("ignore::caffe.CaffeWarning")

#: The folders whose nets OpenCV 4.14 cannot read or run.
NOT_IN_OPENCV = set()


class Published:
    """A net with its trained weights or random ones, and inputs."""

    def __init__(self, model, folder):
        self.model, self.folder = model, folder
        self.inputs = small_inputs(model)
        self.weights = trained_weights(model)
        if self.weights is None:
            self.weights = folder / "random.caffemodel"
            write_random_weights(model, self.inputs, self.weights)

    def results(self):
        """The outputs and the logits behind them, by layer."""
        net = caffe.dnn.readNetFromCaffe(self.model, self.weights)
        for name, values in self.inputs.items():
            net.setInput(values, name)
        outline = Network(self.model, pb.TEST, initialize=False, allow_python=False)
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


@pytest.mark.slow
def test_it_runs(published):
    for name, values in published.results().items():
        assert np.isfinite(values).all() and np.ptp(values) > 0, name


@pytest.mark.slow
def test_it_exports(published):
    shapes = {name: values.shape for name, values in published.inputs.items()}
    output = published.folder / "net.onnx"
    report = caffe.export_onnx(published.model, published.weights, output, shapes=shapes)
    print(f"\n{zoo_id(published.model)}: {report.inputs}, export error {report.error:.0e}")
    assert report.error < 1e-3 and list(report.inputs) == list(shapes)


@pytest.mark.live
@needs_opencv4
def test_it_agrees_with_opencv(published):
    if published.model.parent.name in NOT_IN_OPENCV:
        pytest.skip("OpenCV 4 cannot run this net")
    ours = published.results()
    # OpenCV's Axpy computes a y + x where the fork's computes a x + y, so swap the two for it.
    model, definition = published.model, load_net(published.model).param
    if gates := [layer for layer in definition.layer if layer.type == "Axpy"]:
        for layer in gates:
            layer.bottom[1:] = layer.bottom[:0:-1]
        model = published.folder / "swapped.prototxt"
        model.write_text(str(definition))
    files = (model, published.weights)
    theirs = opencv_outputs(*files, published.inputs, list(ours), published.folder)
    errors = {}
    for (name, values), expected in zip(ours.items(), theirs, strict=True):
        assert values.shape == expected.shape and np.ptp(expected) > 0, name
        errors[name] = np.abs(values - expected).max() / np.abs(expected).max()
    print(f"\n{zoo_id(published.model)}: OpenCV error {max(errors.values()):.0e}")
    assert max(errors.values()) < 1e-3, errors

"""`caffe.dnn` behaves as OpenCV 4's reader does, and `caffe.read_weights`."""

import dataclasses
import sys
import types

import numpy as np
import pytest
from support.fork_cases import DETECTORS
from support.layers import assert_close, build, forward, layer_text, net_case

import caffe

CASE = net_case(
    [
        "conv Convolution: data -> c; convolution_param { num_output: 4 kernel_size: 3 }",
        "relu ReLU: c -> c",
        "cut Slice: c -> left right",
        "tanh TanH: left -> squashed",
        "last Softmax: right -> prob",
    ],
    {"data": (1, 3, 6, 7)},
    forced=False,
)
X = CASE.inputs["data"]


@pytest.fixture
def files(tmp_path):
    (tmp_path / "net.prototxt").write_text(CASE.text)
    build(CASE).save(tmp_path / "net.caffemodel")
    return tmp_path / "net.prototxt", tmp_path / "net.caffemodel"


@pytest.fixture
def net(files):
    return caffe.dnn.readNetFromCaffe(*files)


@pytest.fixture
def register():
    names = []

    def add(name, cls):
        names.append(name)
        caffe.dnn.registerLayer(name, cls)

    yield add
    for name in names:
        caffe.dnn.unregisterLayer(name)


def from_text(*layers, inputs=("x",), **options):
    text = "".join(f'input: "{name}"\n' for name in inputs) + "\n".join(layers)
    return caffe.dnn.readNetFromCaffe(text.encode(), **options)


def test_paths_buffers_and_keywords(files):
    model, weights = files
    text, binary = model.read_bytes(), weights.read_bytes()
    read = caffe.dnn.readNetFromCaffe
    nets = [
        read(str(model), str(weights)),
        read(prototxt=model, caffeModel=weights),
        read(text, bytearray(binary)),
        read(
            bufferProto=np.frombuffer(text, np.uint8), bufferModel=np.frombuffer(binary, np.uint8)
        ),
        caffe.dnn.readNet(weights, model),
        caffe.dnn.readNet(model=str(model), config=str(weights)),
        caffe.dnn.readNet("caffe", binary, text),
        caffe.dnn.readNet(framework="caffe", bufferModel=binary, bufferConfig=text),
    ]
    for net in nets:
        net.setInput(X)
        assert_close(net.forward(), forward(CASE)[0])


def test_names_and_ids(net):
    assert not net.empty() and caffe.dnn.Net().empty()
    assert net.getLayerNames() == ("c", "relu", "cut", "tanh", "last")
    assert net.getUnconnectedOutLayersNames() == ("tanh", "last")
    assert net.getUnconnectedOutLayers().tolist() == [4, 5]
    assert (net.getLayerId("relu"), net.getLayerId("none")) == (2, -1)
    assert (net.getLayer(1).name, net.getLayer("cut").type) == ("c", "Slice")
    assert net.getLayer(net.getUnconnectedOutLayers()[0]).name == "tanh"


def test_any_layer_can_be_read_even_if_the_next_overwrites_it(net):
    net.setInput(X)
    prob, squashed = forward(CASE)
    before, after, last = results = net.forward(["conv", "relu", "last"])
    assert isinstance(results, tuple) and before.min() < 0
    assert_close(after, np.maximum(before, 0))
    assert_close(last, prob)
    assert_close(net.forward("conv"), before)
    assert_close(net.forward(outputName="tanh"), squashed)
    assert_close(net.forward("right"), after[:, 2:])
    assert_close(np.concatenate(net.forwardAndRetrieve(["cut"])[0], axis=1), after)
    assert_close(net.forward(outBlobNames=net.getUnconnectedOutLayersNames())[1], prob)


def test_inputs_and_results_are_copies_at_any_size(net):
    x = X.copy()
    net.setInput(x)
    x[...] = 0
    first = net.forward()
    net.setInput(np.ones((2, 3, 9, 4), np.uint8))
    assert net.forward().shape == (2, 2, 7, 2)
    assert_close(first, forward(CASE)[0])


def test_many_passes_follow_new_inputs_weights_and_requests(net):
    for step in range(12):
        x, bias = X * (1 + step % 3), np.full(4, step // 6, np.float32)
        if step % 6 == 0:
            net.setParam("conv", 1, bias)
        net.setInput(x)
        case = dataclasses.replace(CASE, inputs={"data": x}, parameters={"conv/1": bias})
        assert_close(net.forward("tanh" if step == 10 else "last"), forward(case)[step == 10])


def test_an_input_survives_a_layer_in_place():
    net = from_text(layer_text("double", "Power", ["x"], ["x"], "power_param { scale: 2 }"))
    net.setInput(np.ones((2, 2)))
    assert net.forward().tolist() == net.forward().tolist() == [[2, 2], [2, 2]]


def test_name_scale_and_mean():
    net = from_text(layer_text("join", "Concat", ["a", "b"], ["y"]), inputs="ab")
    net.setInput(np.full((1, 3, 1, 1), 9, np.uint8), "b", 0.5, (1, 3, 11))
    with pytest.raises(caffe.Error, match="'a' has not been set"):
        net.forward()
    net.setInput(blob=np.full((1, 2, 1, 1), 9.0), scalefactor=2, mean=2)
    assert net.forward().ravel().tolist() == [14, 18, 4, 3, -1]


def test_blobs_can_be_assigned_before_and_after_the_first_pass(files):
    text = CASE.text + layer_text("gain", "Scale", ["prob"], ["y"])
    text += layer_text(
        "mix",
        "Convolution",
        ["y"],
        ["z"],
        "convolution_param { num_output: 1 kernel_size: 1 bias_filler { value: 5 } }",
    )
    text += layer_text("quiet", "Silence", ["z"], [])
    net = caffe.dnn.readNetFromCaffe(text.encode(), files[1])
    assert [blob.shape for blob in net.getLayer(1).blobs] == [(4, 3, 3, 3), (4,)]
    net.getLayer(net.getLayerId("gain")).blobs = [np.full([1, 2], 3, "float32")]
    net.getLayer("mix").blobs = [np.ones((1, 2, 1, 1))]
    net.setInput(X)
    assert_close(net.forward(), np.full((1, 1, 4, 5), 3))
    net.setParam("gain", 0, net.getParam("gain") + 1)
    assert_close(net.forward(), np.full((1, 1, 4, 5), 4))
    with pytest.raises(caffe.Error, match=r"'gain'.*\(2,\).*\(3,\)"):
        net.getLayer("gain").blobs = [np.ones(3)]


def test_layers_of_one_name_are_numbered_and_get_their_own_weights(tmp_path):
    case = net_case(["s Scale: x -> a", "s Bias: a -> b"], {"x": (1, 2)}, forced=False)
    trained = build(case)
    trained.layers[1].blobs[0].data[...], trained.layers[2].blobs[0].data[...] = 3, 1
    trained.save(tmp_path / "w")
    net = caffe.dnn.readNetFromCaffe(case.text.encode(), tmp_path / "w")
    net.setInput(np.ones((1, 2)))
    assert net.getLayerNames() == ("s", "s_1") and net.forward().tolist() == [[4, 4]]
    with pytest.warns(caffe.CaffeWarning, match="'s_1'"):
        arrays = caffe.read_weights(tmp_path / "w")
    assert {name: [a.tolist() for a in blobs] for name, blobs in arrays.items()} == {
        "s": [[3, 3]],
        "s_1": [[1, 1]],
    }


@pytest.mark.parametrize("name", ["DetectionOutput/few", "DetectionOutput/nothing"])
def test_detections_are_sorted_and_filled_up_with_zeros(name):
    case = DETECTORS[name]
    net = caffe.dnn.readNetFromCaffe(case.text.encode())
    for key, values in case.inputs.items():
        net.setInput(values, key)
    rows, found = net.forward()[0, 0], forward(case)[0][0, 0]
    found = found[found[:, 1] >= 0]
    found = np.reshape(sorted(found, key=lambda row: (row[0], -row[2])), (-1, 7))
    assert len(rows) == (100 if "few" in name else 2) > len(found)
    assert_close(rows[: len(found)], found)
    assert not rows[len(found) :].any()


def test_the_profile_and_the_setters(net):
    net.setPreferableBackend(caffe.dnn.DNN_BACKEND_OPENCV)
    net.setPreferableTarget(targetId=caffe.dnn.DNN_TARGET_CPU)
    with pytest.warns(caffe.CaffeWarning, match="set_mode_gpu"):
        net.setPreferableTarget(caffe.dnn.DNN_TARGET_CUDA)
    net.setInput(X)
    for _ in range(2):
        assert_close(net.forward(), forward(CASE)[0])
        total, ticks = net.getPerfProfile()
        assert ticks.shape == (5,) and ticks[0] > 0 and total == ticks.sum()


class Middle:
    """Keeps the middle of its first input, times its weight."""

    made = []  # noqa: RUF012

    def __init__(self, params, blobs):
        self.made.append(params)
        self.factor = blobs[0] if blobs else 1

    def getMemoryShapes(self, inputs):
        self.start, self.size = (inputs[0][1] - inputs[1][1]) // 2, inputs[1][1]
        return [[inputs[0][0], self.size]]

    def forward(self, inputs):
        return [inputs[0][:, self.start : self.start + self.size] * self.factor]


def test_a_custom_layer_replaces_a_built_in_one_in_this_reader_only(register):
    fields = "crop_param { axis: 1 offset: 0 } pooling_param { pool: AVE global_pooling: true }"
    fields += " permute_param { order: [1, 0] }"
    net = from_text(layer_text("crop", "Crop", ["a", "b"], ["y"], fields), inputs="ab")
    register("Crop", Middle)
    net.getLayer("crop").blobs = [np.float32([10])]
    net.setInput(np.arange(6).reshape(1, 6), "a")
    for size, expected in [(2, [20, 30]), (4, [10, 20, 30, 40])]:
        net.setInput(np.zeros((1, size)), "b")
        assert net.forward().tolist() == [expected]
    params = {"axis": 1, "offset": 0, "pool": "AVE", "global_pooling": 1, "order": (1, 0)}
    assert Middle.made[-1] == params
    case = net_case(["crop Crop: a b -> y; crop_param { axis: 1 }"], {"a": (1, 6), "b": (1, 2)})
    assert_close(forward(case)[0], case.inputs["a"][:, :2])


def test_a_new_type_needs_registering(register):
    layer = layer_text("m", "Middle", ["x", "x"], ["y"])
    with pytest.raises(caffe.Error, match="unknown layer type 'Middle'"):
        from_text(layer)
    register("Middle", Middle)
    net = from_text(layer)
    net.setInput(np.ones((1, 3)))
    assert net.forward().tolist() == [[1, 1, 1]]


def test_a_large_crop_without_offsets_warns():
    net = from_text(layer_text("crop", "Crop", ["a", "b"], ["y"]), inputs="ab")
    net.setInput(np.zeros((1, 1, 70, 70)), "a")
    net.setInput(np.zeros((1, 1, 2, 2)), "b")
    with pytest.warns(caffe.CaffeWarning, match="center: true"):
        net.forward()


def test_a_model_imports_no_module_unless_allowed(tmp_path, monkeypatch):
    (tmp_path / "dnn_doubling.py").write_text(
        "import caffe\n"
        "class Double(caffe.Layer):\n"
        "    def reshape(self, bottom, top): top[0].reshape(*bottom[0].shape)\n"
        "    def forward(self, bottom, top): top[0].data[...] = 2 * bottom[0].data\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    fields = 'python_param { module: "dnn_doubling" layer: "Double" }'
    layer = layer_text("p", "Python", ["x"], ["y"], fields)
    with pytest.raises(caffe.Error, match=r"'dnn_doubling'.*allow_python"):
        from_text(layer)
    assert "dnn_doubling" not in sys.modules
    net = from_text(layer, allow_python=True)
    net.setInput(np.ones((1, 1)))
    assert net.forward().tolist() == [[2]]


def test_a_model_writes_no_file(tmp_path):
    fields = f'hdf5_output_param {{ file_name: "{(tmp_path / "out.h5").as_posix()}" }}'
    net = from_text(layer_text("out", "HDF5Output", ["x", "x"], [], fields))
    net.setInput(np.ones((1, 1)))
    with pytest.raises(caffe.Error, match="allow_python"):
        net.forward()
    assert not list(tmp_path.iterdir())


def test_mistakes_are_explained(net, files):
    with pytest.raises(caffe.Error, match=r"no input 'image'.*'data'"):
        net.setInput(X, "image")
    with pytest.raises(caffe.Error, match="array of numbers, not NoneType"):
        net.setInput(None)
    net.setInput(X[:, :2])
    with pytest.raises(caffe.Error, match=r"'conv'.*input 'data' has the shape \(1, 2, 6, 7\)"):
        net.forward()
    net.setInput(X)
    with pytest.raises(caffe.Error, match="Did you mean 'last'"):
        net.forward("lost")
    assert_close(net.forward(), forward(CASE)[0])
    with pytest.raises(caffe.Error, match="no layer with the id -1"):
        net.getLayer(net.getLayerId("lost"))
    with pytest.raises(caffe.Error, match=r"net\.caffemodel"):
        caffe.dnn.readNetFromCaffe(files[1], files[0])


def test_install_fills_the_gap_in_opencv_5(files, monkeypatch):
    theirs = []
    cv2 = types.SimpleNamespace(
        dnn=types.SimpleNamespace(readNet=lambda *names: names),
        dnn_registerLayer=lambda *arguments: theirs.append(arguments),
    )
    monkeypatch.setitem(sys.modules, "cv2", cv2)
    assert caffe.dnn.install() and not caffe.dnn.install()
    assert cv2.dnn.readNetFromCaffe is caffe.dnn.readNetFromCaffe
    assert cv2.dnn.readNet("a.onnx") == ("a.onnx",)
    assert cv2.dnn.readNet(*map(str, files)).getLayerId("conv") == 1
    cv2.dnn_registerLayer("Middle", Middle)
    assert not from_text(layer_text("m", "Middle", ["x", "x"], ["y"])).empty()
    cv2.dnn_unregisterLayer("Middle")
    assert theirs == [("Middle", Middle)]


def test_read_weights_needs_no_prototxt(files):
    expected = [blob.data for blob in build(CASE).layers[1].blobs]
    for source in (files[1], str(files[1]), files[1].read_bytes()):
        ((name, arrays),) = caffe.read_weights(source).items()
        assert name == "conv" and all(map(np.array_equal, arrays, expected))

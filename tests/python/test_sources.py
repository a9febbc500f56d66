"""Paths of every type, and a prototxt's text in its file's place."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import caffe
import caffe.draw
from caffe.proto import caffe_pb2
from recaffe.formats.paths import is_contents

NET = """
layer { name: "data" type: "Input" top: "data" input_param { shape { dim: [1, 3, 2, 2] } } }
layer { name: "fc" type: "InnerProduct" bottom: "data" top: "fc"
        inner_product_param { num_output: 2 weight_filler { type: "xavier" } } }
"""
TRAIN = NET.replace('top: "fc"', 'top: "fc" loss_weight: 1')
SOLVER = 'net: "train.prototxt" base_lr: 0.5 lr_policy: "fixed" max_iter: 1 snapshot_prefix: "s"'
SOLVER += " test_interval: 9"


class BytesPath:
    def __init__(self, name):
        self.name = name

    def __fspath__(self):
        return os.fsencode(self.name)


any_path = pytest.mark.parametrize("path", [os.fsencode, BytesPath])


@pytest.fixture(autouse=True)
def weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in ("net", NET), ("train", TRAIN), ("solver", SOLVER):
        Path(f"{name}.prototxt").write_text(text)
    net = caffe.Net("net.prototxt", caffe.TEST)
    net.save("wé.caffemodel")
    return net.params["fc"][0].data


@any_path
def test_nets_and_weights(path, weights):
    model, stored = path("net.prototxt"), path("wé.caffemodel")
    nets = [caffe.Net(model, 1, weights=stored), caffe.Net(model, stored, 1)]
    nets += [caffe.Classifier(model, stored), caffe.Net(model, 1), caffe.Net(model, 1)]
    nets[0].save(path("copy.caffemodel"))
    nets[0].save_hdf5(path("copy.h5"))
    nets[3].copy_from(path("copy.caffemodel"))
    nets[4].load_hdf5(path("copy.h5"))
    for net in nets:
        np.testing.assert_array_equal(net.params["fc"][0].data, weights)
    np.testing.assert_array_equal(caffe.read_weights(stored)["fc"][0], weights)
    with pytest.raises(caffe.Error, match=r"^w\.caffemodel: no such file"):
        nets[0].copy_from(path("w.caffemodel"))


@any_path
def test_solvers_and_reports(path, weights):
    solver = caffe.get_solver(
        path("solver.prototxt"), net=path("train.prototxt"), weights=[path("wé.caffemodel")]
    )
    np.testing.assert_array_equal(solver.net.params["fc"][0].data, weights)
    solver.solve()
    for resume in ("restore", "solve"):
        other = caffe.SGDSolver(path("solver.prototxt"))
        getattr(other, resume)(path("s_iter_1.solverstate"))
        assert other.iter == 1
    assert str(caffe.explain(path("solver.prototxt"))) == str(caffe.explain("solver.prototxt"))
    caffe.draw.draw_net_to_file(path("net.prototxt"), path("net.dot"))
    assert "InnerProduct" in Path("net.dot").read_text()


@any_path
def test_dnn(path, weights):
    caffe.dnn.shrinkCaffeModel(path("wé.caffemodel"), path("half.caffemodel"))
    stored = path("half.caffemodel")
    for net in (
        caffe.dnn.readNetFromCaffe(path("net.prototxt"), stored),
        caffe.dnn.readNetFromCaffe(NET, stored),
        caffe.dnn.readNet(stored, path("net.prototxt")),
    ):
        np.testing.assert_allclose(net.getParam("fc"), weights, rtol=1e-3, atol=1e-7)
    net.dumpToFile(path("net.dot"))
    assert Path("net.dot").exists()


@pytest.mark.slow
@any_path
def test_converters(path, weights):
    pytest.importorskip("onnxruntime")
    caffe.export_onnx(path("net.prototxt"), path("wé.caffemodel"), path("net.onnx"))
    caffe.export_onnx(NET, path("wé.caffemodel"), path("net.onnx"))
    caffe.import_onnx(path("net.onnx"), path("back.prototxt"), path("back.caffemodel"))
    ((found, *_),) = caffe.read_weights("back.caffemodel").values()
    np.testing.assert_array_equal(found.ravel(), weights.ravel())
    samples = np.random.default_rng(0).random((5, 1, 3, 2, 2), np.float32)
    caffe.quantize(NET, path("wé.caffemodel"), path("int8.prototxt"), list(samples))
    assert 'name: "fc"' in Path("int8.prototxt").read_text()


@pytest.mark.slow
@any_path
def test_the_export_to_torch(path, weights):
    torch = pytest.importorskip("torch")
    caffe.export_torch(path("net.prototxt"), path("wé.caffemodel"), path("net.py"))
    np.testing.assert_array_equal(torch.load("net.pt")["fc.weight"].ravel(), weights.ravel())


@pytest.mark.parametrize("form", [str, str.encode, lambda text: " ".join(text.split())])
def test_text_in_place_of_a_file(form, weights):
    net = caffe.Net(form(NET), "wé.caffemodel", caffe.TEST)
    np.testing.assert_array_equal(net.params["fc"][0].data, weights)
    assert caffe.get_solver(form(SOLVER)).lr == 0.5
    solver = caffe.get_solver(form(SOLVER), net=form(NET), test_net=[form(TRAIN)], test_iter=[1])
    assert [net.blob_loss_weights["fc"] for net in (solver.net, *solver.test_nets)] == [0, 1]
    assert "solver" in caffe.explain(form(SOLVER)).to_dict()
    with pytest.raises(caffe.Error, match=r"line \d.*Did you mean 'num_output'"):
        caffe.Net(form(NET.replace("num_output", "num_ouput")), caffe.TEST)


@pytest.mark.parametrize(
    "name",
    [
        *(r"C:\nets\a.prototxt", "net_{}.prototxt", "my {name}/a", "a b.txt", "a.prototxt\n"),
        *("run: 2/net.pt", "2024-01-01 12:30/a.h5"),
    ],
)
def test_odd_paths_are_not_text(name):
    assert not is_contents(name) and not is_contents(name.encode())


def test_the_tersest_text():
    assert caffe.get_solver("base_lr:0.5", net=NET).param.base_lr == 0.5


@any_path
def test_paths_in_a_net_spec(path):
    assert caffe.layers.Data(source=path("db")).to_proto().layer[0].data_param.source == "db"


def test_a_name_that_a_solver_cannot_hold():
    with pytest.raises(caffe.Error, match="UTF-8"):
        caffe.get_solver(SOLVER, weights="\udcff.caffemodel")


@pytest.mark.parametrize(
    "sizes",
    [
        {"channels": 3, "height": 2, "width": 4},
        {"num": 0, "channels": 3, "height": 2, "width": 4},
        {"height": 6, "width": 4},
    ],
)
def test_a_mean_file_that_leaves_out_sizes_of_one(sizes):
    mean = np.arange(24).reshape(1, -1, sizes["height"], 4)
    blob = caffe_pb2.BlobProto(data=mean.ravel(), **sizes)
    np.testing.assert_array_equal(caffe.io.blobproto_to_array(blob), mean)
    Image.new("L", (4, sizes["height"])).save("black.png")
    Path("list.txt").write_text("black.png 0")
    images = caffe.layers.ImageData(
        source="list.txt", is_color="channels" in sizes, transform_param={"mean_file": "m"}, ntop=2
    )
    spec = caffe.NetSpec()
    spec.data, spec.label = images
    Path("m").write_bytes(blob.SerializeToString())
    np.testing.assert_array_equal(caffe.Net(spec, caffe.TEST).forward()["data"], -mean)
    del blob.data[-1]
    Path("m").write_bytes(blob.SerializeToString())
    with pytest.raises(caffe.Error, match="holds 23 values"):
        caffe.Net(spec, caffe.TEST)


def test_a_file_that_exists_is_not_text():
    Path("run: 1.prototxt").write_text(NET)
    assert caffe.Net("run: 1.prototxt", caffe.TEST).outputs == ["fc"]


def test_the_schema_has_the_descriptors_of_generated_code():
    assert caffe_pb2._LAYERPARAMETER is caffe_pb2.LayerParameter.DESCRIPTOR
    assert caffe_pb2._PHASE.values_by_name["TEST"].number == 1
    assert caffe_pb2._V1LAYERPARAMETER_LAYERTYPE.values_by_number[4].name == "CONVOLUTION"

"""Published nets of stock layers build, give Caffe 1.0's numbers, and learn."""

import json
import math
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from support.configurations import GENERATORS
from support.layers import assert_close
from support.peers import needs_caffe, needs_zoo, run_caffe_python, zoo_files, zoo_id

from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.databases import create_database
from recaffe.formats.datum import array_record
from recaffe.formats.definitions import load_net
from recaffe.formats.weights import StoredBlob, blob_to_proto
from recaffe.net import Network

pytestmark = [needs_zoo, pytest.mark.filterwarnings("ignore::recaffe.errors.CaffeWarning")]

READERS = {"Data", "HDF5Data", "ImageData", "WindowData"}
STOCK = READERS | {"DummyData", "Input", "MemoryData"} | {n.partition("/")[0] for n in GENERATORS}
#: Values of each blob that are compared with Caffe's.
SAMPLE = 3000
WITHOUT_SHAPE = "reshape_and_slice_routines.prototxt"
#: Caffe 1.0 cannot load these: one has an input without a shape, the other a fork's `ceil_mode`.
NOT_IN_CAFFE = {WITHOUT_SHAPE, "deploy_densenet121.prototxt"}


def types_in(path: Path) -> set[str]:
    """The layer types, spelled as in the current syntax where it is a stock one."""
    spelling = {name.lower(): name for name in STOCK}
    text = re.sub("#.*", "", path.read_text(errors="replace"))
    written = re.findall(r"\btype\s*:\s*[\"']?([A-Z]\w+|data)", text)
    if re.search(r"\blayers\s*:?\s*\{", text):  # The old syntaxes have no types from forks.
        return {"Data"} if {"DATA", "data"} & set(written) else set()
    return {spelling.get(name.lower(), name) for name in written}


NETS = [
    path
    for path in zoo_files("*/*.prototxt")
    if "solver" not in path.name and types_in(path) <= STOCK
]
DEPLOYED = [path for path in NETS if not types_in(path) & READERS]


def supply_data(layer: pb.LayerParameter, family: str, folder: Path) -> None:
    """Point a data layer at a new source, with items of the shape that its net expects."""
    transform = layer.transform_param
    shape = {"siam": (2, 28, 28), "cifa": (3, 32, 32)}.get(family[:4], (1, 28, 28))
    shape = (3, 256, 256) if transform.crop_size else shape
    folder.mkdir()
    source, image = folder / "source", folder / "image.png"
    Image.new("RGB", (256, 256)).save(image)
    if transform.mean_file:
        transform.mean_file = str(folder / "mean")
        mean = blob_to_proto(StoredBlob(np.zeros((1, *shape), np.float32)))
        (folder / "mean").write_bytes(mean.SerializeToString())
    if layer.type == "Data":
        layer.data_param.source = str(source)
        with create_database(source) as database:
            database.put(b"0", array_record(np.zeros(shape, np.uint8), 0))
    elif layer.type == "ImageData":
        layer.image_data_param.source = str(source)
        source.write_text(f"{image} 0\n")
    elif layer.type == "WindowData":
        layer.window_data_param.source = str(source)
        source.write_text(f"# 0\n{image}\n3\n256\n256\n2\n1 1.0 0 0 99 99\n0 0.0 9 9 50 50\n")
    else:
        layer.hdf5_data_param.source = str(source)
        source.write_text(f"{folder / 'rows.h5'}\n", "utf-8")
        with h5py.File(folder / "rows.h5", "w") as file:
            for top in layer.top:
                file[top] = np.zeros({"data": (20, 4), "label": (20,)}.get(top, (20, 100)))


def stages_of(path: Path) -> list[str]:
    if path.parent.name == "lrcn":
        return ["factored", "2-layer", "freeze-convnet", "test-on-train"]
    return ["test-on-train"]


@pytest.mark.parametrize("path", NETS, ids=zoo_id)
def test_every_net_builds(path, tmp_path):
    definition = load_net(path)
    for index, layer in enumerate(definition.param.layer):
        if layer.type in READERS:
            supply_data(layer, path.parent.name, tmp_path / str(index))
    for phase in (pb.TEST,) if path in DEPLOYED else (pb.TRAIN, pb.TEST):
        shapes = {"input": (1, 4, 2, 3)} if path.name == WITHOUT_SHAPE else None
        net = Network(definition, phase, stages=stages_of(path), initialize=False, shapes=shapes)
        assert net.blobs
        assert all(blob.count for blob in net.blobs)


def plausible_weights(net: Network) -> None:
    """Random parameters under which values neither die out nor explode with depth."""
    rng = np.random.default_rng(0)
    for parameter in net.learnable:
        dims, kind = parameter.blob.dims, net.nodes[parameter.layer_index].layer.type
        values = rng.random(dims, np.float32) - np.float32(0.5)
        if len(dims) > 1:
            values *= math.sqrt(16 / math.prod(dims[1:]))
        elif (kind, parameter.blob_index) in (("BatchNorm", 1), ("BatchNorm", 2), ("Scale", 0)):
            values += 1
        parameter.blob.data[...] = values


def plausible_inputs(net: Network) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(1)
    inputs = {}
    recurrent = any(node.layer.type == "LSTM" for node in net.nodes)
    for index in net.inputs:
        name, dims = net.blob_names[index], net.blobs[index].dims
        if recurrent and "sentence" in name:
            inputs[name] = rng.integers(2 if "cont" in name else 1000, size=dims)
        else:
            batch = dims[0] if recurrent else min(dims[0], 2)
            inputs[name] = rng.standard_normal((batch, *dims[1:]), np.float32)
    return inputs


FORWARD = """
import json, sys
import numpy as np
import caffe

model, weights, stages, sample = json.loads(sys.argv[1])
net = caffe.Net(model, caffe.TEST, stages=stages, weights=weights)
inputs = np.load("inputs.npz")
for index, name in enumerate(net.inputs):
    net.blobs[name].reshape(*inputs["arr_%d" % index].shape)
    net.blobs[name].data[...] = inputs["arr_%d" % index]
net.forward()
blobs = net.blobs.values()
np.savez("samples.npz", *[blob.data.ravel()[:: 1 + blob.count // sample] for blob in blobs])
json.dump([[name, list(blob.shape)] for name, blob in net.blobs.items()], open("blobs.json", "w"))
"""


@pytest.mark.live
@needs_caffe
@pytest.mark.parametrize("path", [p for p in DEPLOYED if p.name not in NOT_IN_CAFFE], ids=zoo_id)
def test_deploy_nets_give_caffes_blobs(path, tmp_path):
    definition, stages, model = load_net(path), stages_of(path), path
    for layer in definition.param.layer:
        if layer.type == "MemoryData":
            sizes = layer.memory_data_param
            layer.type = "Input"
            layer.input_param.shape.add(dim=[1, sizes.channels, sizes.height, sizes.width])
            model = tmp_path / "net.prototxt"
            model.write_text(str(definition.param))
    net = Network(definition, pb.TEST, stages=stages)
    weights = next(path.parent.glob("*.caffemodel"), tmp_path / "random.caffemodel")
    if weights.exists():
        net.load_weights(weights)
    else:
        plausible_weights(net)
        net.save(weights)
    inputs = plausible_inputs(net)
    np.savez(tmp_path / "inputs.npz", *inputs.values())
    try:
        run_caffe_python(
            FORWARD, json.dumps([str(model), str(weights), stages, SAMPLE]), cwd=tmp_path
        )
    finally:
        (tmp_path / "random.caffemodel").unlink(missing_ok=True)
    samples = np.load(tmp_path / "samples.npz")

    lean = Network(definition, pb.TEST, stages=stages, lean=True)
    lean.share_weights(net)
    for ours, compared in ((net, range(len(net.blobs))), (lean, lean.outputs)):
        for index, values in zip(ours.inputs, inputs.values(), strict=True):
            ours.blobs[index].reshape(values.shape)
            ours.blobs[index].data[...] = values
        ours.forward()
        shapes = [
            [name, blob.shape] for name, blob in zip(ours.blob_names, ours.blobs, strict=True)
        ]
        assert shapes == json.loads((tmp_path / "blobs.json").read_text())
        for index in compared:
            blob = ours.blobs[index]
            sample = blob.data.ravel()[:: 1 + blob.count // SAMPLE]
            assert_close(sample, samples[f"arr_{index}"], what=ours.blob_names[index])

import gzip
import pickle
import struct
import tracemalloc

import h5py
import numpy as np
import pytest
from support.peers import needs_opencv4, needs_zoo, run_opencv4_python, zoo_files, zoo_id

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats import weights, wire
from recaffe.formats.definitions import load_net, load_solver
from recaffe.formats.solver_state import SavedState, read_state, write_state
from recaffe.formats.weights import (
    StoredBlob,
    StoredLayer,
    blob_from_proto,
    blob_to_proto,
    read_blob,
    read_weights,
    write_caffemodel,
    write_hdf5_weights,
)

VALUES = np.arange(6, dtype=np.float32).reshape(2, 3) - 1.5
SHAPE = {"dim": [2, 3]}


def field(number, content):
    return b"".join(wire.nested(number, [content]))


def model(blob, extra=b""):
    """A caffemodel of one layer, from the bytes of its blob."""
    return field(100, field(1, b"fc") + field(7, blob) + extra)


def encoded(**fields):
    return pb.BlobProto(**fields).SerializeToString()


GOOD = model(encoded(shape=SHAPE, data=VALUES.flat))
STATE = pb.SolverState(iter=5, learned_net="a", history=[{"data": [1]}]).SerializeToString()


@pytest.mark.parametrize(
    "blob",
    [
        encoded(shape=SHAPE, data=VALUES.flat),
        encoded(shape=SHAPE, double_data=VALUES.flat, data=[0] * 6),
        encoded(shape=SHAPE, raw_data=VALUES.astype("<f2").tobytes(), raw_data_type="FLOAT16"),
        encoded(shape=SHAPE, raw_data=VALUES.tobytes(), raw_data_type="FLOAT"),
        encoded(shape=SHAPE, raw_data=VALUES.astype("<f8").tobytes(), raw_data_type="DOUBLE"),
        encoded(shape=SHAPE, data=VALUES.flat) + field(12, b"a fork's mask"),
        encoded(shape=SHAPE, data=VALUES[0]) + encoded(data=VALUES[1]),
        encoded(shape=SHAPE) + b"".join(struct.pack("<Bf", 5 * 8 + 5, x) for x in VALUES.flat),
    ],
    ids=["float", "double", "half", "raw", "raw double", "unknown", "two runs", "unpacked"],
)
def test_every_encoding_of_values(blob):
    (stored,) = read_weights(model(blob))[0].blobs
    np.testing.assert_array_equal(stored.data, VALUES, strict=True)
    assert stored.data.flags.writeable and stored.data.flags.aligned
    assert stored.diff is None


def test_old_syntaxes_give_current_types():
    blobs = [{"num": 1, "channels": 1, "height": 2, "width": 3, "data": VALUES.flatten()}]
    old = [
        {"name": "a", "type": "INNER_PRODUCT", "blobs": blobs},
        {"layer": {"name": "b", "type": "conv", "blobs": blobs}},
    ]
    layers = read_weights(pb.NetParameter(layers=old).SerializeToString())
    assert [(x.name, x.type) for x in layers] == [("a", "InnerProduct"), ("b", "Convolution")]
    for layer in layers:
        np.testing.assert_array_equal(layer.blobs[0].data, VALUES[None, None], strict=True)


def test_legacy_shapes_are_padded_on_the_left_only():
    legacy = StoredBlob(VALUES[None, None], legacy=True)
    assert legacy.fits((2, 3)) and legacy.fits([1, 1, 2, 3])
    assert not legacy.fits((2, 3, 1, 1)) and not legacy.fits((1, 1, 1, 2, 3))
    assert not StoredBlob(VALUES[None, None]).fits((2, 3))


def test_fields_that_forks_reuse_are_skipped():
    extra = wire.varint(143 * 8) + b"\x07" + field(144, b"\xff\xff\xff") + field(148, b"\x08")
    assert read_weights(model(encoded(data=[2]), extra))[0].blobs[0].data == 2


@pytest.mark.parametrize("shape", [(), (0, 3), (1,), (2, 1, 3, 1, 2)])
def test_blobs_round_trip(shape):
    data = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    proto = blob_to_proto(StoredBlob(data))
    assert proto.HasField("shape") == bool(shape)
    np.testing.assert_array_equal(blob_from_proto(proto).data, data, strict=True)


def test_a_caffemodel_is_what_protobuf_would_write(tmp_path):
    param = pb.LayerParameter(name="fc", inner_product_param={"num_output": 3}, blobs=[{}])
    write_caffemodel(tmp_path / "w", "net", [(param, [StoredBlob(VALUES.T, diff=-VALUES.T)])])
    param.blobs[0].MergeFrom(
        pb.BlobProto(shape={"dim": [3, 2]}, data=VALUES.T.flat, diff=(-VALUES.T).flat)
    )
    expected = pb.NetParameter(name="net", layer=[param])
    assert pb.NetParameter.FromString((tmp_path / "w").read_bytes()) == expected
    np.testing.assert_array_equal(read_weights(tmp_path / "w")[0].blobs[0].diff, -VALUES.T)


def test_reading_and_writing_make_no_spare_copy(tmp_path):
    data = np.ones(2**20, np.float32)
    tracemalloc.start()
    try:
        write_caffemodel(tmp_path / "w", "", [(pb.LayerParameter(), [StoredBlob(data)])])
        assert tracemalloc.get_traced_memory()[1] < 0.2 * data.nbytes
        read_weights(tmp_path / "w")
        assert tracemalloc.get_traced_memory()[1] < 1.2 * data.nbytes
    finally:
        tracemalloc.stop()


def test_hdf5_keeps_awkward_names_gaps_and_diffs(tmp_path):
    names = ["z", "z/0", "z%2F0", "", ".", "z", "\u5c42"]
    layers = [
        StoredLayer(name, "", [None, StoredBlob(VALUES + i, -VALUES)])
        for i, name in enumerate(names)
    ]
    write_hdf5_weights(tmp_path / "any.name", layers)
    found = read_weights(tmp_path / "any.name")
    assert [layer.name for layer in found] == names
    for i, layer in enumerate(found):
        assert layer.partial and layer.blobs[0] is None
        np.testing.assert_array_equal(layer.blobs[1].data, VALUES + i)
        np.testing.assert_array_equal(layer.blobs[1].diff, -VALUES)


def test_hdf5_with_nested_groups_and_doubles(tmp_path):
    with h5py.File(tmp_path / "w.h5", "w") as file:
        file["data/block/conv/0"] = VALUES.astype(np.float64)
    (layer,) = read_weights(tmp_path / "w.h5")
    assert layer.name == "block/conv"
    np.testing.assert_array_equal(layer.blobs[0].data, VALUES, strict=True)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda data: h5py.ExternalLink("other.h5", "/"), "link to another file"),
        (lambda data: data, "loop"),
        (lambda data: "words", "does not hold numbers"),
    ],
)
def test_hdf5_that_is_not_plain_weights(make, expected, tmp_path):
    with h5py.File(tmp_path / "w.h5", "w") as file:
        file["data/fc/0"] = make(file.create_group("data"))
    with pytest.raises(Error, match=expected):
        read_weights(tmp_path / "w.h5")


@pytest.mark.parametrize("name", ["s.solverstate", "s.solverstate.h5"])
def test_solver_states_round_trip(name, tmp_path):
    history = [VALUES + i for i in range(12)] + [np.array(3, np.float32)]
    write_state(tmp_path / name, SavedState(7, "\u5c42/w", 2, history, b"\0more\0"))
    state = read_state(tmp_path / name)
    assert (state.iter, state.learned_net, state.current_step) == (7, "\u5c42/w", 2)
    assert state.resume_state == b"\0more\0"
    for found, expected in zip(state.history, history, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
    with pytest.raises(Error, match="is a solverstate, not a caffemodel"):
        read_weights(tmp_path / name)
    with pytest.raises(Error, match="cut off"):
        read_state((tmp_path / name).read_bytes()[:-9])


@pytest.mark.parametrize("read", [read_weights, read_state, read_blob, load_net, load_solver])
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
        (b"\n\n<!DOCTYPE html>\n<html>", "an HTML or XML page.*raw file"),
        (b"", "is empty"),
        (bytes(5000), "filled with zeros"),
        (gzip.compress(GOOD, mtime=0), "Unpack it"),
        (b"PK\x03\x04\0\0", "PyTorch"),
        (pickle.dumps(VALUES), "pickle"),
        (b"\x08\x08" + field(2, b"tool") + field(7, b"\x12\x01g"), "ONNX"),
    ],
    ids=["lfs", "html", "empty", "zeros", "gzip", "zip", "pickle", "onnx"],
)
def test_every_reader_says_what_a_foreign_file_is(read, content, expected, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(Error, match=expected):
        read(tmp_path / "file")


@pytest.mark.parametrize(
    ("read", "content", "expected"),
    [
        (read_weights, STATE, "is a solverstate, not a caffemodel.*-snapshot"),
        (read_state, GOOD, "is a caffemodel, not a solverstate.*-weights"),
        (read_weights, b'name: "n"\nlayer { }\n', "is a net prototxt.*swapped"),
        (load_net, GOOD, "is a caffemodel.*swapped"),
        (load_net, b'net: "n"\nbase_lr: 1', "is a solver prototxt, not a net"),
        (load_solver, b'name: "n"\nlayer { }', "is a net prototxt, not a solver"),
        (read_weights, encoded(shape=SHAPE, data=VALUES.flat), "such as a mean file"),
        (read_blob, GOOD, "is a caffemodel, not a single blob"),
        (read_weights, GOOD * 2 + GOOD[:-5], "is cut off: it has 118 bytes, and needs.* 123"),
        (read_weights, model(encoded(shape=SHAPE, data=[1])), r"'fc'.*\(2, 3\) holds 1 values"),
        (read_weights, model(encoded(shape={"dim": [1] * 33}, data=[1])), "33 axes"),
        (read_weights, model(encoded(shape={"dim": [0, 2**40]})), "over the limit"),
        (read_weights, model(encoded(shape={"dim": [-1, -1]}, data=[1])), r"shape \(-1, -1\)"),
    ],
    ids=range(13),
)
def test_the_wrong_or_a_damaged_caffe_file(read, content, expected, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(Error, match=expected):
        read(tmp_path / "file")


def test_a_cut_within_a_layer_is_always_noticed():
    for length in range(len(GOOD)):
        with pytest.raises(Error):
            read_weights(GOOD[:length])


@needs_zoo
@pytest.mark.parametrize("path", zoo_files("*/*.caffemodel"), ids=zoo_id)
def test_published_weights_agree_with_protobuf(path):
    net = pb.NetParameter.FromString(path.read_bytes())
    for ours, theirs in zip(read_weights(path), net.layer or net.layers, strict=True):
        assert ours.name == theirs.name
        for blob, proto in zip(ours.blobs, theirs.blobs, strict=True):
            np.testing.assert_array_equal(blob.data.ravel(), np.array(proto.data, np.float32))


@pytest.mark.live
@needs_opencv4
def test_a_file_shrunk_by_opencv_loads(tmp_path):
    data = np.random.default_rng(0).normal(size=(4, 5)).astype(np.float32)
    param = pb.LayerParameter(name="fc", type="InnerProduct")
    write_caffemodel(tmp_path / "full", "net", [(param, [StoredBlob(data)])])
    run_opencv4_python("import cv2; cv2.dnn.shrinkCaffeModel('full', 'half')", cwd=tmp_path)
    half = read_weights(tmp_path / "half")[0].blobs[0].data
    np.testing.assert_array_equal(half, data.astype(np.float16))


@pytest.mark.parametrize("entry", ["layers", "blobs"])
def test_a_list_over_the_limit_is_refused_before_it_is_decoded(monkeypatch, entry):
    monkeypatch.setattr(wire, "MAX_ENTRIES", 3000)
    monkeypatch.setattr(wire, "_MANY_ENTRIES", 10)
    decoded, decode = [], weights.decode_blob
    monkeypatch.setattr(weights, "decode_blob", lambda *args: decoded.append(1) or decode(*args))

    def file(count):
        blobs, layers = (count, 1) if entry == "blobs" else (1, count)
        layer = pb.LayerParameter(blobs=[pb.BlobProto(data=[1])] * blobs, loss_weight=[1], phase=1)
        return pb.NetParameter(layer=[layer] * layers, debug_info=True).SerializeToString()

    with pytest.raises(Error, match=f"has more than .* {entry}"):
        weights.read_weights(file(3001))
    assert len(decoded) <= 10
    assert sum(len(layer.blobs) for layer in weights.read_weights(file(3000))) == 3000

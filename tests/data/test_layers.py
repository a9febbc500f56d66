"""What each data layer refuses or warns of, and the layers that read no files."""

import os

import h5py
import numpy as np
import pytest
from support.data_files import (
    layer_text,
    network,
    next_batch,
    pixels,
    write_data_sets,
    write_hdf5,
)

from recaffe.errors import CaffeWarning, Error
from recaffe.net import Network


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("data")
    write_data_sets(path)
    write_hdf5(path / "wide.h5", data=np.ones((2, 9)), label=[1, 2])
    write_hdf5(path / "short.h5", data=np.ones((2, 9)), label=[1])
    write_hdf5(path / "words.h5", data=np.array([b"a"]), label=[1])
    lists = {"mixed": "a.h5 wide.h5", "short": "short.h5", "words": "words.h5", "other": "mean"}
    for name, content in lists.items():
        (path / f"{name}.txt").write_text(content)
    (path / "outside.txt").write_text("# 0\nimages/0.png\n3 7 6\n1\n1 0 2 2 6 6\n")
    return path


@pytest.fixture(autouse=True)
def in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


BYTES = 'source: "bytes" batch_size: 2'
IMAGES = 'source: "images.txt" root_folder: "images/"'
WINDOWS = 'source: "windows.txt" batch_size: 4'
MEMORY = layer_text("MemoryData", "batch_size: 2 channels: 1 height: 1 width: 3")


@pytest.mark.parametrize(
    ("kind", "fields", "transform", "message"),
    [
        ("Data", "batch_size: 1", "", "set source in data_param"),
        ("Data", 'source: "bytes"', "", "set batch_size"),
        ("Data", 'source: "byte" batch_size: 1', "", "no such file.*Did you mean 'bytes'"),
        ("Data", 'source: "bytes" batch_size: 4000000000', "", "exceed the limit"),
        ("Data", BYTES, "crop_size: 5", "record '00000000': .*4 wide, less than crop_size 5"),
        ("Data", BYTES, "mean_value: 1 mean_value: 2", "2 mean_values for an image of 3"),
        ("Data", BYTES, 'mean_file: "large_mean"', r"\(3, 5, 4\) but the mean file has"),
        ("Data", BYTES, 'mean_file: "images.txt"', "images.txt"),
        ("Data", BYTES, 'mean_file: "mean" mean_value: 1', "both mean_file and mean_value"),
        ("Data", BYTES, "force_color: true force_gray: true", "both force_color"),
        ("Data", BYTES, "resize_param { height: 3 }", "set height and width"),
        ("Data", 'source: "uneven" batch_size: 2', "", r"record '00000001': .*\(3, 6, 9\)"),
        ("ImageData", f"{IMAGES} new_height: 3", "", "both new_height and new_width"),
        ("ImageData", f"{IMAGES} new_height: 99999 new_width: 99999", "", "over the limit"),
        ("ImageData", f"{IMAGES} batch_size: 2", "", r"images.txt:2: '1.png': .*Resize"),
        ("ImageData", 'source: "images.txt"', "", r"images.txt:1: '0.png': there is no file"),
        ("HDF5Data", 'source: "a.h5" batch_size: 1', "", "is an HDF5 file. Name a text file"),
        ("HDF5Data", 'source: "hdf5.txt" batch_size: 1', "scale: 2", "no transform_param"),
        ("HDF5Data", 'source: "mixed.txt" batch_size: 1', "", r"wide.h5: .* shape \(9,\)"),
        ("HDF5Data", 'source: "short.txt" batch_size: 1', "", "'label' has 1 rows but"),
        ("HDF5Data", 'source: "words.txt" batch_size: 1', "", "must be rows of numbers"),
        ("HDF5Data", 'source: "other.txt" batch_size: 1', "", "cannot read .*mean as HDF5"),
        ("WindowData", WINDOWS, "", "set crop_size"),
        ("WindowData", f"{WINDOWS} context_pad: 2", "crop_size: 4", "leaves nothing"),
        ("WindowData", f"{WINDOWS} fg_fraction: 2", "crop_size: 4", "from 0 to 1"),
        ("WindowData", f"{WINDOWS} fg_threshold: 2", "crop_size: 4", "reaches fg_threshold"),
        ("WindowData", WINDOWS, 'crop_size: 5 mean_file: "mean"', "at least crop_size"),
        ("WindowData", 'source: "outside.txt" batch_size: 1', "crop_size: 4", ":5: .*not inside"),
        ("MemoryData", "batch_size: 1", "", "set batch_size, channels, height and width"),
        ("MemoryData", "batch_size: 1 channels: 1 height: 1 width: 1", "", "set_input_arrays"),
        ("DummyData", "", "", "has 0 of shape"),
        ("DummyData", "shape { dim: 1 } num: 1", "", "not both"),
        ("DummyData", "shape { dim: -1 }", "", "negative"),
        ("DummyData", 'shape { dim: 1 } data_filler { type: "gausian" }', "", "gaussian"),
    ],
)
def test_a_mistake_names_the_layer_and_the_cause(kind, fields, transform, message):
    with pytest.raises(Error, match=f"layer 'feed'.*{message}"):
        network(layer_text(kind, fields, transform)).forward()


def test_a_missing_dataset_gets_the_nearest_name():
    with pytest.raises(Error, match=r"no dataset 'labels'.*Did you mean 'label'"):
        network(layer_text("HDF5Data", 'source: "hdf5.txt" batch_size: 1', tops="data labels"))


def test_a_field_that_caffe_ignores_is_ignored_with_a_warning():
    with pytest.warns(CaffeWarning, match="scale in data_param has no effect"):
        net = network(layer_text("Data", f"{BYTES} scale: 0.5"))
    np.testing.assert_array_equal(next_batch(net)[0], pixels(5, 3, 5, 4)[:2])


def test_sources_are_found_beside_the_prototxt_and_outlast_a_change_of_folder(
    folder, tmp_path, monkeypatch
):
    fields = f"{IMAGES} new_height: 5 new_width: 4 batch_size: 7"
    (folder / "net.prototxt").write_text(layer_text("ImageData", fields, 'mean_file: "mean"'))
    here = Network("net.prototxt", 1)
    monkeypatch.chdir(tmp_path)
    elsewhere = Network(folder / "net.prototxt", 1)
    np.testing.assert_array_equal(next_batch(here)[0], next_batch(elsewhere)[0])


def test_a_damaged_position_is_refused():
    layer = network(layer_text("Data", BYTES)).nodes[0].layer
    for state in ([], {"seed": 1}, {"seed": 1, "position": -4}, {"seed": 1, "position": 2**70}):
        with pytest.raises(Error, match="damaged"):
            layer.restore_state(state)


def test_dummy_data_fills_constants_once_and_the_rest_on_every_pass():
    fillers = 'data_filler { type: "uniform" min: 1 max: 2 } data_filler { value: 7 }'
    net = network(layer_text("DummyData", f"shape {{ dim: 5 }} {fillers}"))
    random, constant = net.blobs
    assert not random.data.any()
    assert (constant.data == 7).all()
    constant.data[...] = 3
    first, second = next_batch(net), next_batch(net)
    assert first[0].min() >= 1
    assert (first[0] != second[0]).all()
    assert (second[1] == 3).all()


def test_memory_data_sees_later_writes_and_resumes_before_or_after_it_has_arrays():
    data, labels = np.zeros((6, 1, 1, 3), np.float32), np.arange(6)
    net, early, late = network(MEMORY), network(MEMORY), network(MEMORY)
    net.nodes[0].layer.set_arrays(data, labels)
    data += 4
    assert (next_batch(net)[0] == 4).all()
    early.nodes[0].layer.set_arrays(data, labels)
    for resumed in (early, late):
        resumed.restore_layers(net.state_of_layers())
    late.nodes[0].layer.set_arrays(data, labels)
    for resumed in (early, late):
        assert next_batch(resumed)[1].ravel().tolist() == [2, 3]


@pytest.mark.parametrize(
    ("data", "labels", "message"),
    [((2, 1, 3), 2, "must have shape"), ((2, 1, 1, 3), 4, "one number"), ((3, 1, 1, 3), 3, "mult")],
)
def test_memory_data_refuses_arrays_that_do_not_fit(data, labels, message):
    with pytest.raises(Error, match=f"layer 'feed'.*{message}"):
        network(MEMORY).nodes[0].layer.set_arrays(np.zeros(data), np.zeros(labels))


def output_net(path, **options):
    return network(
        layer_text("HDF5Data", 'source: "hdf5.txt" batch_size: 2')
        + 'layer { name: "out" type: "HDF5Output" bottom: "data" bottom: "label" '
        f'hdf5_output_param {{ file_name: "{path.as_posix()}" }} }}',
        **options,
    )


def test_hdf5_output_appends_each_batch_and_a_resume_drops_the_later_ones(tmp_path):
    net = output_net(tmp_path / "out.h5")
    assert not os.listdir(tmp_path)
    net.forward()
    state = net.state_of_layers()
    net.forward()
    net.forward()
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["data"].shape == (6, 2, 3, 1)
        assert file["label"][:, 0, 0, 0].tolist() == [0, 1, 2, 3, 4, 5]
    resumed = output_net(tmp_path / "out.h5")
    resumed.restore_layers(state)
    resumed.forward()
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["label"][:, 0, 0, 0].tolist() == [0, 1, 2, 3]


def test_hdf5_output_writes_nothing_for_a_net_that_is_only_data(tmp_path):
    with pytest.raises(Error, match="allow_python"):
        output_net(tmp_path / "out.h5", allow_python=False).forward()
    assert not os.listdir(tmp_path)

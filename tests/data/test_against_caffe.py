import importlib.util

import h5py
import numpy as np
import pytest
from support.data_cases import CASES, RECORDING, Case, run_caffe, run_ours
from support.data_files import layer_text, network, write_data_sets
from support.peers import needs_caffe, run_caffe_python

from recaffe.settings import settings

HAS_LEVELDB = importlib.util.find_spec("google_crc32c") is not None


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("data")
    write_data_sets(path, HAS_LEVELDB)
    return path


@pytest.fixture(autouse=True)
def seeded_in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(settings, "seeds", np.random.SeedSequence(0))


def assert_same(name, case, caffe):
    for part, ours in run_ours(case).items():
        np.testing.assert_array_equal(ours, caffe[f"{name}/{part}"], f"{part} of {case.text}")


@pytest.mark.parametrize("name", CASES)
def test_a_data_layer_gives_the_recorded_batches_exactly(name):
    if name == "leveldb" and not HAS_LEVELDB:
        pytest.skip("needs the leveldb extra")
    with np.load(RECORDING) as caffe:
        assert_same(name, CASES[name], caffe)


def random_window_case(folder, number):
    rng = np.random.default_rng(number)
    lines = ["# 0", "images/4.png", "3 20 17", "4"]
    for overlap in (0, 0, 1, 1):
        (x1, x2), (y1, y2) = np.sort(rng.integers(17, size=2)), np.sort(rng.integers(20, size=2))
        lines.append(f"1 {overlap} {x1} {y1} {x2} {y2}")
    (folder / f"windows{number}.txt").write_text("\n".join(lines))
    fields = (
        f'source: "windows{number}.txt" batch_size: 16 fg_fraction: 0.5 '
        f'context_pad: {rng.integers(4)} crop_mode: "{rng.choice(["warp", "square"])}"'
    )
    transform = f"crop_size: {rng.integers(9, 30)} mirror: true mean_value: 100"
    return Case(layer_text("WindowData", fields, transform), is_random=True)


@pytest.mark.live
@needs_caffe
def test_data_layers_give_caffes_batches_exactly(folder):
    cases = CASES | {f"random{number}": random_window_case(folder, number) for number in range(40)}
    if not HAS_LEVELDB:
        del cases["leveldb"]
    caffe = run_caffe(folder, cases)
    for name, case in cases.items():
        assert_same(name, case, caffe)


@pytest.mark.live
@needs_caffe
def test_hdf5_output_writes_caffes_datasets(folder):
    text = CASES["hdf5"].text + (
        'layer { name: "out" type: "HDF5Output" bottom: "data" bottom: "label" '
        'hdf5_output_param { file_name: "%s" } }'
    )
    (folder / "output.prototxt").write_text(text % "theirs.h5")
    script = "import caffe; net = caffe.Net('output.prototxt', 1); net.forward(); del net"
    run_caffe_python(script, cwd=folder)
    network(text % "ours.h5").forward()
    with h5py.File("ours.h5") as ours, h5py.File("theirs.h5") as theirs:
        assert list(ours) == list(theirs)
        for name in theirs:
            np.testing.assert_array_equal(ours[name][()], theirs[name][()], strict=True)

"""Extreme fields, mutated records and a full disk give a result or an Error, and nothing else."""

import os
import subprocess
import sys

import numpy as np
import pytest
from support.data_files import layer_text, network, write_data_sets, write_database

from recaffe.errors import Error
from recaffe.formats.databases import open_database

WHOLE = [0, 1, 2, 3, 5, 2**32 - 1]
REAL = [0, -1, 0.5, 1, 3e38, "nan", "inf"]
SWITCH = ["true", "false"]
TRANSFORM = {
    "crop_size": WHOLE,
    "mirror": SWITCH,
    "scale": REAL,
    "mean_value": REAL,
    "mean_file": ['"mean"', '"square_mean"', '"a.h5"', '""', '"images"'],
    "force_gray": SWITCH,
}
SOURCES = {
    "Data": ["bytes", "floats", "encoded", "uneven", "mean", "images"],
    "ImageData": ["images.txt", "windows.txt", "images", "images/0.png"],
    "HDF5Data": ["hdf5.txt", "images.txt", "bytes"],
    "WindowData": ["windows.txt", "windows.txt", "images.txt"],
}
FIELDS = {
    "Data": {"prefetch": WHOLE, "shuffle": SWITCH},
    "ImageData": {"rand_skip": WHOLE, "new_height": WHOLE, "new_width": WHOLE, "shuffle": SWITCH},
    "HDF5Data": {"shuffle": SWITCH},
    "WindowData": {"context_pad": WHOLE, "fg_fraction": REAL, "fg_threshold": REAL, "scale": REAL},
}

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def data_sets(tmp_path, monkeypatch):
    write_data_sets(tmp_path)
    monkeypatch.chdir(tmp_path)


def runs(text):
    try:
        net = network(text)
        net.forward()
        net.forward()
    except Error:
        return False
    return True


@pytest.mark.parametrize("kind", SOURCES)
def test_extreme_fields(kind):
    rng = np.random.default_rng(0)

    def some(choices):
        kept = [name for name in choices if rng.random() < 0.3]
        return " ".join(f"{name}: {rng.choice(np.array(choices[name], object))}" for name in kept)

    outcomes = set()
    for _ in range(120):
        fields = f'source: "{rng.choice(SOURCES[kind])}" batch_size: {rng.choice(WHOLE)} '
        fields += 'root_folder: "images/" ' if kind == "ImageData" else ""
        outcomes.add(runs(layer_text(kind, fields + some(FIELDS[kind]), some(TRANSFORM))))
    assert outcomes == {True, False}


@pytest.mark.parametrize("source", ["bytes", "floats", "encoded"])
def test_mutated_datums(tmp_path, source):
    rng = np.random.default_rng(0)
    values = [value for _, value in open_database(tmp_path / source)]
    outcomes = set()
    for number in range(25):
        mutant = bytearray(values[1])
        mutant[rng.integers(12) if number % 2 else -rng.integers(1, 12)] = rng.integers(256)
        write_database(tmp_path / f"db{number}", [values[0], bytes(mutant)][:: rng.choice([1, -1])])
        outcomes.add(
            runs(layer_text("Data", f'source: "db{number}" batch_size: 2', "crop_size: 2"))
        )
    assert False in outcomes


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
@pytest.mark.parametrize("backend", ["lmdb", "leveldb"])
def test_a_full_disk_leaves_no_database(backend):
    if backend == "leveldb":
        pytest.importorskip("google_crc32c")
    script = (
        "import resource, sys; from recaffe.cli import main; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (99999, 99999)); sys.exit(main())"
    )
    line = f"convert_imageset -backend {backend} -resize_height 200 -resize_width 200"
    before = sorted(os.listdir())
    result = subprocess.run(
        [sys.executable, "-B", "-c", script, *line.split(), "images", "images.txt", "db"],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "error: cannot write db" in result.stderr
    assert sorted(os.listdir()) == before

"""Order, resuming, workers and threads: what holds for every layer that reads files."""

import gc
import json
import multiprocessing
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from support.data_files import (
    layer_text,
    network,
    next_batch,
    pixels,
    write_data_sets,
    write_database,
    write_hdf5,
)

from recaffe.data import database, hdf5
from recaffe.data.feed import Feed, decode_each
from recaffe.data.turn import Turn
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.datum import array_record
from recaffe.settings import set_random_seed, settings

CROPS = "crop_size: 3 mirror: true"
LAYERS = {
    "small": ("Data", 'source: "bytes"', CROPS),
    "small_shuffled": ("Data", 'source: "bytes" shuffle: true', CROPS),
    "large_shuffled": ("Data", 'source: "large" shuffle: true', CROPS),
    "encoded": ("Data", 'source: "encoded"', CROPS),
    "images": ("ImageData", 'source: "images.txt" root_folder: "images" shuffle: true', CROPS),
    "hdf5": ("HDF5Data", 'source: "hdf5.txt" shuffle: true', ""),
    "windows": ("WindowData", 'source: "windows.txt" fg_fraction: 0.5', CROPS),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("data")
    write_data_sets(path)
    return path


@pytest.fixture(autouse=True)
def in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(settings, "seeds", None)


def text_of(name, batch=2):
    kind, fields, transform = LAYERS[name]
    return layer_text(kind, f"{fields} batch_size: {batch}", transform)


def build(name, batch=2, seed=1, phase=pb.TRAIN):
    set_random_seed(seed)
    return network(text_of(name, batch), phase)


def rows(net, passes):
    """Each item's data and label, as one row."""
    batches = [next_batch(net) for _ in range(passes)]
    return np.vstack([np.column_stack([data.reshape(len(data), -1), y]) for data, y in batches])


def prefetch_threads():
    return {thread for thread in threading.enumerate() if thread.name == "caffe-prefetch"}


@pytest.mark.parametrize("name", LAYERS)
def test_a_resumed_layer_goes_on_as_an_unbroken_one(name):
    unbroken = build(name)
    rows(unbroken, 4)
    state = json.dumps(unbroken.state_of_layers())
    expected = rows(unbroken, 9)
    fresh = build(name, seed=2)
    for net in (fresh, unbroken):  # the second has read far ahead
        net.restore_layers(json.loads(state))
        np.testing.assert_array_equal(rows(net, 9), expected)


@pytest.mark.parametrize("name", LAYERS)
def test_the_seed_decides_the_stream(name):
    first, again, other = (rows(build(name, seed=seed), 8) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("name", [name for name in LAYERS if name != "windows"])
def test_workers_share_out_the_stream_of_one_worker(name, monkeypatch):
    whole, tested = rows(build(name, batch=6), 4), rows(build(name, phase=pb.TEST), 4)
    monkeypatch.setattr(settings, "workers", 3)
    for rank in range(3):
        monkeypatch.setattr(settings, "rank", rank)
        np.testing.assert_array_equal(rows(build(name), 4), whole[rank::3])
    np.testing.assert_array_equal(rows(build(name, phase=pb.TEST), 4), tested)


@pytest.mark.parametrize(("name", "count"), [("small_shuffled", 5), ("images", 5), ("hdf5", 7)])
def test_each_shuffled_epoch_is_whole_and_in_a_new_order(name, count):
    epochs = rows(build(name, batch=3), 2 * count)[:, -1].reshape(6, count)
    assert (np.sort(epochs) == np.arange(count)).all()
    assert len(np.unique(epochs, axis=0)) > 3


@pytest.mark.parametrize("name", ["small", "small_shuffled"])
def test_a_database_too_big_to_keep_in_memory_gives_the_same_stream(name, monkeypatch):
    kept = rows(build(name), 9)
    monkeypatch.setattr(database, "_RESIDENT_BYTES", 100)
    np.testing.assert_array_equal(rows(build(name), 9), kept)


def test_a_bad_record_fails_its_own_batch_and_no_earlier_one(tmp_path):
    good = [array_record(image, label) for label, image in enumerate(pixels(4, 1, 2, 2))]
    write_database(tmp_path / "db", [*good, b"\xff"])
    net = network(layer_text("Data", f'source: "{tmp_path.as_posix()}/db" batch_size: 2'))
    assert rows(net, 2)[:, -1].tolist() == [0, 1, 2, 3]
    with pytest.raises(Error, match="record '00000004': this is not a Datum"):
        net.forward()


@pytest.mark.parametrize("name", ["small", "small_shuffled"])
def test_batches_made_together_are_those_made_record_by_record(name, monkeypatch):
    together = rows(build(name), 40)
    monkeypatch.setattr(database, "_SMALL_IMAGE", 0)
    np.testing.assert_array_equal(rows(build(name), 40), together)


@pytest.mark.parametrize("options", [{}, {"chunks": (7, 50), "compression": "gzip"}])
@pytest.mark.parametrize("shuffle", ["true", "false"])
def test_an_hdf5_file_is_read_in_pieces(tmp_path, monkeypatch, options, shuffle):
    monkeypatch.setattr(hdf5, "_PIECE_BYTES", 20_000)
    monkeypatch.setattr(hdf5, "_COMPRESSED_PIECE_BYTES", 30_000)
    data = pixels(60, 3000)
    write_hdf5(tmp_path / "big.h5", options, data=data, label=data[:, :50])
    write_hdf5(tmp_path / "none.h5", data=data[:0], label=data[:0, :50])
    (tmp_path / "list").write_text("none.h5\nbig.h5\nnone.h5")
    fields = f'source: "{tmp_path.as_posix()}/list" batch_size: 12 shuffle: {shuffle}'
    read = rows(network(layer_text("HDF5Data", fields)), 5)
    expected = np.hstack([data, data[:, :50]])
    assert np.array_equal(read, expected) == (shuffle == "false")
    assert sorted(read.tolist()) == sorted(expected.tolist())


def test_an_hdf5_file_may_be_bigger_than_any_blob(tmp_path):
    import h5py

    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("data", (1 << 24, 1 << 10), "f4", chunks=(1, 1 << 10))[1] = 5
    (tmp_path / "list").write_text("huge.h5")
    fields = f'source: "{tmp_path.as_posix()}/list" batch_size: 3'
    (data,) = next_batch(network(layer_text("HDF5Data", fields, tops="data")))
    assert data.mean(axis=1).tolist() == [0, 5, 0]


def test_a_thread_starts_at_the_first_pass_and_ends_with_its_net():
    before = prefetch_threads()
    net = build("encoded")
    assert not prefetch_threads() - before
    net.forward()
    (thread,) = prefetch_threads() - before
    del net
    gc.collect()
    thread.join(60)
    assert not thread.is_alive()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("name", ["small_shuffled", "large_shuffled", "images", "hdf5", "leveldb"])
def test_a_forked_child_goes_on_from_where_its_parent_was(name, tmp_path, monkeypatch):
    if name == "leveldb":
        pytest.importorskip("google_crc32c")
        write_data_sets(tmp_path, leveldb=True)
        monkeypatch.setitem(LAYERS, name, ("Data", f'source: "{tmp_path}/level"', CROPS))
        monkeypatch.setattr(database, "_SMALL_IMAGE", 0)
    net = build(name)
    net.forward()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.save(tmp_path / "child.npy", rows(net, 8)), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "child.npy"), rows(net, 8))


def test_a_failure_reaches_the_caller_at_its_batch_and_can_be_mended(tmp_path, folder):
    (tmp_path / "list").write_text(f"{folder}/images/0.png 3\n\nlate.png 4\n", "utf-8")
    net = network(layer_text("ImageData", f'source: "{tmp_path.as_posix()}/list"'))
    assert next_batch(net)[1] == [3]
    for _ in range(2):
        with pytest.raises(Error, match=r"layer 'feed'.*list:3: 'late.png': there is no file"):
            net.forward()
    (tmp_path / "late.png").write_bytes((folder / "images/1.png").read_bytes())
    assert next_batch(net)[1] == [4]


def test_only_a_few_batches_are_read_ahead():
    class Counting:
        is_slow = True

        def load(self, turn):
            loaded.append(turn.position)
            return [turn.position]

    loaded = []
    before = prefetch_threads()
    feed = Feed(Counting(), Turn(0, 0, 10), depth=2)
    assert [feed.take() for _ in range(3)] == [[0], [10], [20]]
    (thread,) = prefetch_threads() - before
    del feed
    thread.join(60)
    assert loaded == [0, 10, 20, 30, 40][: len(loaded)]


def test_decoding_on_many_cores_keeps_the_order(monkeypatch):
    monkeypatch.setenv("CAFFE_NUM_THREADS", "32")
    assert decode_each(lambda number: -number, range(50)) == [-number for number in range(50)]


def test_the_process_exits_while_a_read_is_stuck():
    script = """
import threading
from recaffe.data import feed, turn

class Stuck:
    is_slow = True
    def load(self, turn):
        return threading.Event().wait() if turn.position else []

feed._EXIT_WAIT_SECONDS = 0.01
kept = feed.Feed(Stuck(), turn.Turn(0, 0, 1))
print(kept.take())
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=300)
    assert (result.returncode, result.stdout.strip(), result.stderr) == (0, b"[]", b"")

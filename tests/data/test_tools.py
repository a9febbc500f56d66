import gzip
import os
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from support.data_files import SIZES, layer_text, network, next_batch, pixels, write_data_sets
from support.peers import needs_caffe, run_caffe_python, run_caffe_tool

from recaffe.cli import main
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.databases import open_database
from recaffe.formats.datum import datum_array, parse_datum
from recaffe.formats.images import resize_image
from recaffe.net import Network

RESIZE = "-resize_height 5 -resize_width 9"
FEATURES = layer_text("Data", 'source: "bytes" backend: LMDB batch_size: 2', "scale: 0.01") + (
    'layer { name: "fc" type: "InnerProduct" bottom: "data" top: "fc" '
    'inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }'
    'layer { name: "relu" type: "ReLU" bottom: "fc" top: "positive" }'
)


@pytest.fixture(autouse=True)
def data_sets(tmp_path, monkeypatch):
    write_data_sets(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def caffe(capsys):
    """Run a command line, check its status, and return its log."""

    def run(line, status=0):
        result = main(line.split())
        log = capsys.readouterr().err
        assert result == status, log
        return log

    return run


def contents(name):
    """The key, array and label of each record."""
    datums = [(key, parse_datum(value)) for key, value in open_database(Path(name))]
    return [(key, datum_array(datum).tolist(), datum.label) for key, datum in datums]


def write_idx(name, array, opener=open):
    with opener(name, "wb") as file:
        file.write(bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape))
        file.write(array.tobytes())


def write_cifar(count):
    for seed, name in enumerate([*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]):
        records = pixels(count, 3073, seed=seed)
        records[:, 0] %= 10
        records.tofile(f"{name}.bin")


@pytest.mark.parametrize("flags", ["", "-encoded", "--encode_type=bmp", "-shuffle"])
def test_convert_imageset_stores_resized_images_under_caffes_keys(caffe, flags):
    caffe(f"convert_imageset {flags} {RESIZE} images/ images.txt db")
    records = contents("db")
    assert sorted(label for _, _, label in records) == [0, 1, 2, 3, 4]
    for index, (key, image, label) in enumerate(records):
        assert key == b"%08d_%d.png" % (index, label)
        assert image == resize_image(pixels(3, *SIZES[label], seed=label), 5, 9).tolist()


def test_convert_imageset_keeps_a_file_only_if_it_has_the_wanted_channels(caffe):
    caffe("convert_imageset -encoded images images.txt color")
    caffe("convert_imageset -encoded -gray images images.txt gray")
    ((_, value),) = open_database(Path("color")).read([0])
    assert parse_datum(value).data == Path("images/0.png").read_bytes()
    assert np.shape(contents("gray")[0][1]) == (1, *SIZES[0])


def test_convert_imageset_skips_bad_images_and_names_their_lines(caffe):
    Path("images/1.png").write_text("<html>")
    Path("images/3.png").unlink()
    log = caffe("convert_imageset images/ images.txt db")
    assert re.search(
        r"images.txt:2: .*not an image.*\n.*images.txt:4: .*no file.*\n.*2 of the 5", log
    )
    assert [key[:8] for key, _, _ in contents("db")] == [b"00000000", b"00000002", b"00000004"]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        (
            "convert_imageset -check_size images/ images.txt db",
            1,
            "images.txt:2: '1.png' has shape",
        ),
        ("convert_imageset wrong/ images.txt db", 1, "none of the images"),
        ("convert_imageset images/ images.txt bytes", 1, "bytes already exists"),
        ("convert_imageset -resize_width 3 images/ images.txt db", 2, "both -resize_height"),
        ("convert_imageset -encode_type exe images/ images.txt db", 1, "cannot encode"),
        ("compute_image_mean uneven db", 1, r"record '00000001' has shape (3, 6, 9)"),
        ("convert_mnist_data mean mean db", 1, "not an IDX file"),
        ("convert_cifar_data . db lmdb", 1, "binary version"),
        ("convert_cifar_data . db sqlite", 1, "use lmdb or leveldb"),
        ("extract_features w net a,b db 1 lmdb", 2, "a database of its own"),
        ("example lenet db -data images", 1, "has no train-images-idx3-ubyte"),
        ("example alexnet db", 2, "there is lenet"),
    ],
)
def test_a_tool_that_fails_says_why_and_leaves_nothing(caffe, line, status, message):
    before = sorted(os.listdir())
    assert message in caffe(line, status)
    assert sorted(os.listdir()) == before


def test_compute_image_mean_writes_a_legacy_blob_and_logs_the_channels(caffe):
    log = caffe("compute_image_mean bytes out")
    blob = pb.BlobProto.FromString(Path("out").read_bytes())
    expected = pixels(5, 3, 5, 4).mean(axis=0)
    assert (blob.num, blob.channels, blob.height, blob.width) == (1, 3, 5, 4)
    np.testing.assert_array_equal(blob.data, expected.astype(np.float32).ravel())
    assert f"mean_value channel [2]: {expected[2].mean():g}" in log


def test_convert_mnist_data_reads_plain_and_gzipped_files(caffe):
    images = pixels(4, 3, 2)
    write_idx("x", images, gzip.open)
    write_idx("y", np.uint8([9, 0, 3, 3]))
    caffe("convert_mnist_data x y db")
    assert contents("db")[2] == (b"00000002", [images[2].tolist()], 3)
    assert "images first" in caffe("convert_mnist_data y x other", 1)
    Path("y").write_bytes(Path("y").read_bytes()[:-1])
    assert "cut off after 3 of its 4 labels" in caffe("convert_mnist_data x y other", 1)
    assert not Path("other").exists()


def test_convert_cifar_data_joins_the_five_training_files(caffe):
    write_cifar(2)
    caffe("convert_cifar_data . out lmdb")
    record = pixels(2, 3073, seed=4)[1]
    expected = (b"00009", record[1:].reshape(3, 32, 32).tolist(), record[0] % 10)
    assert contents("out/cifar10_train_lmdb")[-1] == expected
    assert len(contents("out/cifar10_test_lmdb")) == 2


def save_feature_net():
    Path("net.prototxt").write_text(FEATURES)
    net = network(FEATURES, pb.TEST)
    net.save("net.caffemodel")
    return net


def test_extract_features_stores_each_item_of_each_blob(caffe):
    net = save_feature_net()
    expected = np.vstack([next_batch(net)[2] for _ in range(3)])
    caffe("extract_features net.caffemodel net.prototxt fc,label fc_db,label_db 3 lmdb CPU")
    keys, features, _ = zip(*contents("fc_db"), strict=True)
    assert keys == tuple(b"%010d" % index for index in range(6))
    np.testing.assert_allclose(features, expected[:, :, None, None], atol=1e-5)
    assert [array[0][0][0] for _, array, _ in contents("label_db")] == [0, 1, 2, 3, 4, 0]
    assert "Did you mean 'fc'" in caffe(
        "extract_features net.caffemodel net.prototxt fc7 x 1 lmdb", 1
    )


def test_the_example_builds_and_can_be_written_twice_but_keeps_edits(caffe):
    caffe("example lenet first/run")
    for name, per_class in (("train", 500), ("test", 100)):
        records = open_database(Path(f"first/run/{name}_lmdb"))
        labels = [parse_datum(value).label for _, value in records]
        assert np.bincount(labels).tolist() == [per_class] * 10
    assert "Zalando" in Path("first/run/DATA-LICENSE.txt").read_text()
    for name, batch in (("train_test", 100), ("deploy", 1)):
        net = Network(f"first/run/{name}.prototxt", pb.TEST, initialize=False)
        assert net.blobs[net.blob_names.index("score")].dims == (batch, 10)
    caffe("example lenet first/run")
    Path("first/run/solver.prototxt").write_text("mine")
    assert "solver.prototxt exists and differs" in caffe("example lenet first/run", 1)
    assert Path("first/run/solver.prototxt").read_text() == "mine"


def test_the_example_takes_other_idx_files(caffe):
    for part, count in (("train", 7), ("t10k", 300)):
        write_idx(f"{part}-images.idx3-ubyte", pixels(count, 28, 28))
        write_idx(f"{part}-labels-idx1-ubyte.gz", pixels(count) % 10, gzip.open)
    caffe("example lenet full -data .")
    assert len(contents("full/train_lmdb")) == 7
    assert "test_iter: 3\n" in Path("full/solver.prototxt").read_text()


@pytest.mark.slow
def test_the_example_learns(caffe):
    caffe("example lenet lenet")
    log = caffe("train -solver lenet/solver.prototxt")
    assert float(re.findall(r"accuracy = (\S+)", log)[-1]) > 0.82
    assert Path("lenet/solver_iter_1000.caffemodel").exists()


def both(caffe, line):
    """Run a tool of ours and Caffe's, writing to `ours` and `theirs`."""
    caffe(line.format("ours"))
    run_caffe_tool(*line.format("theirs").split(), cwd=Path.cwd())


@pytest.mark.live
@needs_caffe
@pytest.mark.parametrize("backend", ["lmdb", "leveldb"])
@pytest.mark.parametrize("flags", ["", "-gray", "-encode_type png"])
def test_databases_and_means_pass_to_and_from_caffe(caffe, backend, flags):
    both(caffe, f"convert_imageset -backend {backend} {flags} {RESIZE} images/ images.txt {{}}")
    assert contents("ours") == contents("theirs")
    caffe("compute_image_mean theirs ours.mean")
    run_caffe_tool("compute_image_mean", "-backend", backend, "ours", "theirs.mean", cwd=Path.cwd())
    assert Path("ours.mean").read_bytes() == Path("theirs.mean").read_bytes()
    assert contents("ours") == contents("theirs")  # Caffe has now rewritten a LevelDB's files


@pytest.mark.live
@needs_caffe
def test_mnist_converts_as_with_caffes_tool(caffe):
    write_idx("x", pixels(1500, 6, 5))
    write_idx("y", pixels(1500) % 10)
    both(caffe, "convert_mnist_data x y {}")
    assert contents("ours") == contents("theirs")


@pytest.mark.live
@needs_caffe
def test_cifar_converts_as_with_caffes_tool(caffe):
    write_cifar(10000)
    Path("theirs").mkdir()
    both(caffe, "convert_cifar_data . {} lmdb")
    for name in ("cifar10_train_lmdb", "cifar10_test_lmdb"):
        pairs = zip(
            open_database(Path("ours", name)), open_database(Path("theirs", name)), strict=True
        )
        assert all(ours == theirs for ours, theirs in pairs)


@pytest.mark.live
@needs_caffe
def test_features_are_those_of_caffes_tool(caffe):
    save_feature_net()
    both(caffe, "extract_features net.caffemodel net.prototxt fc {} 4 lmdb")
    for ours, theirs in zip(contents("ours"), contents("theirs"), strict=True):
        assert ours[0] == theirs[0]
        np.testing.assert_allclose(ours[1], theirs[1], atol=1e-5)


@pytest.mark.live
@needs_caffe
def test_caffe_runs_the_example(caffe):
    caffe("example lenet lenet")
    script = "import caffe; s = caffe.get_solver('solver.prototxt'); s.step(2); print(s.iter)"
    assert run_caffe_python(script, cwd=Path("lenet")).stdout.strip() == "2"

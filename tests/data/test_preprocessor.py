"""`caffe.Preprocessor` gives what a net's own data layer gives."""

import lmdb
import numpy as np
import pytest
from PIL import Image

import caffe


@pytest.fixture
def rgb(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = np.random.default_rng(0).integers(0, 256, (12, 15, 3), np.uint8)
    Image.fromarray(pixels).save("a b.png")
    (tmp_path / "list.txt").write_text("a b.png 0\n", encoding="utf-8")
    mean = np.linspace(0, 99, 3 * 8 * 9, dtype=np.float32).reshape(1, 3, 8, 9)
    (tmp_path / "mean").write_bytes(caffe.io.array_to_blobproto(mean).SerializeToString())
    return pixels


def image_data(reading="", transform="", more=""):
    return f"""layer {{ name: "data" type: "ImageData" top: "data" top: "label" {more}
        image_data_param {{ source: "list.txt" {reading} }} transform_param {{ {transform} }} }}"""


@pytest.mark.parametrize(
    ("reading", "transform"),
    [
        ("", ""),
        ("new_height: 8 new_width: 9 cache: true", 'mean_file: "mean" crop_size: 5 scale: 0.5'),
        ("is_color: false short_side: 6", "mean_value: 7 crop_h: 3 crop_w: 4"),
        ("", "cvt_bgr2rgb: true mean_value: [1, 2, 3] channel_scale: [2, 3, 4]"),
    ],
)
def test_it_is_the_test_phase_without_the_mirror(rgb, reading, transform):
    net = caffe.Net(image_data(reading, transform), caffe.TEST)
    expected = net.forward()["data"].copy()
    np.testing.assert_array_equal(net.forward()["data"], expected)
    text = image_data("", "crop_size: 2", "include { phase: TRAIN }")
    text += image_data(reading, f"{transform} mirror: true", "include { phase: TEST }")
    batch = caffe.Preprocessor(text)(["a b.png"] * 8)
    np.testing.assert_array_equal(batch, expected.repeat(8, axis=0))


def test_every_kind_of_picture_gives_the_formula(rgb, tmp_path):
    transform = "cvt_bgr2rgb: true mean_value: [1, 2, 3] channel_scale: [2, 3, 4] scale: 0.5"
    prepare = caffe.Preprocessor(image_data("", transform))
    expected = ((rgb.astype(float) - [1, 2, 3]) * [1, 1.5, 2]).transpose(2, 0, 1)[None]
    path = tmp_path / "a b.png"
    arrays = rgb[..., ::-1], rgb[None, ..., ::-1], caffe.io.load_image(str(path))
    for picture in (path, path.read_bytes(), Image.fromarray(rgb), *arrays):
        np.testing.assert_array_equal(prepare(picture), expected)
    for picture, cause in [
        (rgb.astype(float), "picture 0: .*from 0 to 1"),
        (rgb.transpose(2, 0, 1), "height, width, 3"),
        ("list.txt", "list.txt: this is not an image"),
        ([], "no pictures"),
        (3, "not int"),
    ]:
        with pytest.raises(caffe.Error, match=cause):
            prepare(picture)


def test_a_database_says_what_size_its_pictures_had(rgb):
    text = """layer { name: "data" type: "Data" top: "data" transform_param { crop_size: 4 %s }
        data_param { source: "db" backend: LMDB batch_size: 1 } }"""
    with pytest.raises(caffe.Error, match="resize"):
        caffe.Preprocessor(text % "")
    assert caffe.Preprocessor(text % 'mean_file: "mean"')("a b.png").shape == (1, 3, 4, 4)
    told = caffe.Preprocessor(text % "force_gray: true", resize=(6, 7))("a b.png")
    with lmdb.open("db") as database, database.begin(write=True) as transaction:
        datum = caffe.io.array_to_datum(np.zeros((1, 6, 7), np.uint8), 0)
        transaction.put(b"0", datum.SerializeToString())
    listed = image_data("is_color: false new_height: 6 new_width: 7", "crop_size: 4")
    expected = caffe.Net(listed, caffe.TEST).forward()["data"]
    np.testing.assert_array_equal(caffe.Preprocessor(text % "")("a b.png"), expected)
    np.testing.assert_array_equal(told, expected)


def test_a_deploy_net_is_refused():
    with pytest.raises(caffe.Error, match="does not say how to prepare"):
        caffe.Preprocessor('layer { name: "data" type: "Input" top: "data" }')

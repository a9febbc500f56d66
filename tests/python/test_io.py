"""Where `caffe.io` does more than pycaffe's."""

import io

import numpy as np
import pytest
from PIL import Image
from support.pycaffe_scripts import noise

import caffe
from caffe.proto import caffe_pb2


@pytest.mark.parametrize(
    ("mode", "colour", "suffix", "rgb"),
    [
        ("1", 1, "png", [1, 1, 1]),
        ("LA", (51, 0), "png", [0.2, 0.2, 0.2]),
        ("CMYK", (255, 0, 0, 0), "tif", [0, 1, 1]),
        ("F", 0.25, "tif", [0.25, 0.25, 0.25]),
    ],
)
def test_every_kind_of_image_loads_as_rgb(tmp_path, mode, colour, suffix, rgb):
    Image.new(mode, (3, 2), colour).save(tmp_path / f"図.{suffix}")
    image = caffe.io.load_image(tmp_path / f"図.{suffix}")
    np.testing.assert_array_equal(image, np.full((2, 3, 3), rgb, np.float32), strict=True)


def test_something_else_than_an_image_is_an_os_error():
    with pytest.raises(OSError, match="cannot identify"):
        caffe.io.load_image(io.BytesIO(b"<html>"))


def test_preprocessing_leaves_the_image_alone():
    transformer, image = caffe.io.Transformer({"x": [1, 3, 4, 4]}), noise(1, 4, 4, 3)
    transformer.set_raw_scale("x", 255)
    np.testing.assert_array_equal(transformer.preprocess("x", image), image * 255)


def test_a_grey_image_comes_back_from_the_transformer():
    transformer, image = caffe.io.Transformer({"x": (1, 1, 4, 5)}), noise(1, 4, 5, 1)
    transformer.set_transpose("x", (2, 0, 1))
    transformer.set_mean("x", noise(2, 4, 5))
    restored = transformer.deprocess("x", transformer.preprocess("x", image))
    np.testing.assert_allclose(restored, image, atol=1e-6, strict=True)


def test_a_mean_of_another_size_is_resized():
    transformer = caffe.io.Transformer({"x": (1, 3, 4, 4)})
    transformer.set_mean("x", np.broadcast_to(np.arange(8.0), (3, 8, 8)))
    np.testing.assert_allclose(transformer.mean["x"], np.full((3, 4, 4), [0.5, 2.5, 4.5, 6.5]))
    with pytest.raises(ValueError, match="first item"):
        transformer.set_mean("x", np.zeros((1, 3, 4, 4)))


def test_an_unknown_input_is_named_with_the_nearest():
    with pytest.raises(caffe.Error, match="Did you mean 'data'"):
        caffe.io.Transformer({"data": (1, 3, 4, 4)}).set_raw_scale("date", 255)


def test_doubles_and_numpy_labels_are_understood():
    blob = caffe_pb2.BlobProto(shape={"dim": [2]}, double_data=[0.1, 0.2])
    assert caffe.io.blobproto_to_array(blob).tolist() == [0.1, 0.2]
    assert caffe.io.array_to_datum(np.zeros((1, 1, 1)), np.float32(3)).label == 3


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: caffe.io.resize_image(np.eye(4), (2, 2)), caffe.Error, r"image\[:, :, None\]"),
        (lambda: caffe.io.resize_image(noise(0, 4, 4, 3), (0, 2)), ValueError, "at least 1"),
        (lambda: caffe.io.resize_image(noise(0, 4, 4, 3), (2, 2), 6), ValueError, "0 to 5"),
        (lambda: caffe.io.resize_image(noise(0, 4, 4, 3), (10**6, 10**6)), caffe.Error, "limit"),
        (lambda: caffe.io.resize_image(noise(0, 1, 10**6, 1), (10**8, 1)), caffe.Error, "memory"),
        (lambda: caffe.io.oversample([noise(0, 4, 4, 3)], (5, 2)), ValueError, "cannot crop"),
        (
            lambda: caffe.io.datum_to_array(caffe_pb2.Datum(data=b"PNG", encoded=True)),
            ValueError,
            "holds an image file",
        ),
    ],
)
def test_a_mistake_is_explained(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()

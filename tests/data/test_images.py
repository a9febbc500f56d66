import io
import struct

import numpy as np
import pytest
from PIL import Image
from support.data_files import pixels
from support.data_images import (
    MODES,
    RECORDING,
    RESIZE_FROM,
    RESIZE_TO,
    image_files,
    png_chunk,
    run_opencv,
    tiff,
)
from support.peers import needs_caffe

from recaffe.errors import Error
from recaffe.formats.images import decode_image, encode_image, own_channels, resize_image
from recaffe.formats.label_images import decode_labels

FILES = image_files()


@pytest.fixture(
    scope="module", params=["recorded", pytest.param("live", marks=[pytest.mark.live, needs_caffe])]
)
def opencv(request, tmp_path_factory):
    if request.param == "live":
        return run_opencv(tmp_path_factory.mktemp("images"))
    return dict(np.load(RECORDING))


@pytest.mark.parametrize("name", FILES)
def test_files_decode_as_in_opencv(opencv, name):
    content = opencv[f"file/{name}"].tobytes()
    for mode, color in MODES.items():
        expected = opencv[f"{mode}/{name}"]
        if expected.dtype != np.uint8:  # Caffe aborts on these; we give what the other modes do
            expected = opencv[f"{'gray' if len(expected) == 1 else 'color'}/{name}"]
        np.testing.assert_array_equal(decode_image(content, color), expected, mode, strict=True)
    assert own_channels(content) == len(opencv[f"own/{name}"])


@pytest.mark.parametrize(("height", "width"), RESIZE_TO)
def test_resizing_gives_opencvs_bytes(opencv, height, width):
    expected = opencv[f"resized/{height}x{width}"]
    np.testing.assert_array_equal(resize_image(RESIZE_FROM, height, width), expected)


@pytest.mark.parametrize("extension", ["png", "bmp", "tif", "ppm"])
@pytest.mark.parametrize("channels", [1, 3])
def test_lossless_encodings_come_back_unchanged(extension, channels):
    image = pixels(channels, 5, 7)
    np.testing.assert_array_equal(decode_image(encode_image(image, extension), None), image)


def test_what_is_not_a_whole_image_says_so():
    with pytest.raises(Error, match=r"not an image file: it starts with b'<html>"):
        decode_image(b"<html>Not found</html>")
    with pytest.raises(Error, match="cut off or damaged"):
        decode_image(FILES["rgb.png"][:100])


def taller(png):
    header = png[16:20] + struct.pack(">I", 7) + png[24:29]
    return png[:8] + png_chunk(b"IHDR", header) + png[33:]


@pytest.mark.parametrize("color", MODES.values())
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (tiff(np.full((4, 8, 1), 0.5, "<f4"), 1), "TIFF holds 32-bit floats"),
        (tiff(np.full((4, 8, 3), 0.5, "<f4"), 2), "kind of TIFF that is not read"),
        (tiff(np.full((4, 8, 1), 70000, "<i4"), 1), "TIFF holds 32-bit integers"),
        (tiff(pixels(4, 8, 3), 8), "Lab colours"),
        (b"Pf\n1 1\n-1\n\0\0\0?", "floating-point PFM"),
        (b"\0\0\0\x1cftypavif", "AVIF"),
        (FILES["rgb.jpg"][:-20], "cut off"),
        (FILES["rgb.png"][:-13] + b"?" + FILES["rgb.png"][-12:], "checksum"),
        (taller(FILES["rgb.png"]), "too few rows"),
        (b"P5 60000 60000 255 abc", "does not fit its size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_would_not_give_opencvs_bytes_is_refused(content, message, color):
    with pytest.raises(Error, match=message):
        decode_image(content, color)


def test_a_gifs_transparent_pixels_have_its_background_colour():
    image, content = Image.frombytes("P", (3, 1), bytes([0, 1, 2])), io.BytesIO()
    image.putpalette([10, 20, 30, 40, 50, 60, 70, 80, 90])
    image.save(content, "GIF", transparency=1, background=2, optimize=False)
    assert decode_image(content.getvalue())[2].tolist() == [[10, 70, 70]]


@pytest.mark.parametrize("name", ["xmp.tif", "xmp.png", "turned.tif", "turned_6.jpg"])
def test_labels_are_turned_as_their_picture_is(name):
    exif, kind, options = Image.Exif(), Image.registered_extensions()[name[-4:]], {}
    if "turned" in name:
        exif[0x0112] = 6
        options = {"exif": exif}
    elif kind == "TIFF":
        options = {"tiffinfo": {700: b'tiff:Orientation="6"'}}
    content = io.BytesIO()
    Image.fromarray(pixels(6, 9)).save(content, kind, **options)
    file = content.getvalue()
    if name == "xmp.png":
        chunk = png_chunk(b"iTXt", b'XML:com.adobe.xmp\0\0\0\0\0tiff:Orientation="6"')
        file = file[:33] + chunk + file[33:]
    assert decode_labels(file).shape == ((1, 9, 6) if "turned" in name else (1, 6, 9))
    np.testing.assert_array_equal(decode_labels(file), decode_image(file, False))


@pytest.mark.parametrize(
    "content",
    [
        b"P5 3 1 20 \0\x07\x14",
        b"P5 3 1 300 \0\0\0\x07\0\x14",
        tiff(np.array([[[0], [7], [20]]], "<f4"), 1),
        tiff(np.array([[[0], [7], [20]]], "<i4"), 1),
    ],
    ids=["PGM to 20", "PGM to 300", "floats", "32 bits"],
)
def test_labels_keep_their_numbers_whatever_the_range(content):
    assert decode_labels(content).tolist() == [[[0, 7, 20]]]


def test_labels_that_are_fractions_are_refused():
    with pytest.raises(Error, match="has fractions"):
        decode_labels(tiff(np.full((2, 2, 1), 0.5, "<f4"), 1))


@pytest.mark.filterwarnings("ignore")
def test_mutated_files_give_pixels_or_an_error():
    rng = np.random.default_rng(0)
    refused = 0
    for content in list(FILES.values()) * 10:
        mutant = np.frombuffer(content, np.uint8).copy()
        mutant[rng.integers(len(mutant), size=2)] = rng.integers(256, size=2)
        try:
            assert len(decode_image(mutant.tobytes())) == 3
        except Error:
            refused += 1
    assert refused > 20

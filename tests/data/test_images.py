import numpy as np
import pytest
from support.data_files import pixels
from support.data_images import MODES, RECORDING, RESIZE_FROM, RESIZE_TO, image_files, run_opencv
from support.peers import needs_caffe

from recaffe.errors import Error
from recaffe.formats.images import decode_image, encode_image, own_channels, resize_image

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
        if expected.dtype == np.uint16:  # Caffe aborts on these; we keep the high byte
            expected = expected >> 8
        ours = decode_image(content, color)
        assert (ours.dtype, ours.shape) == (np.uint8, expected.shape), mode
        # libpng mixes grey from all 16 bits of each colour, and Pillow gives us only the high 8.
        allowed = 1 if (name, mode) == ("deep_rgb.png", "gray") else 0
        assert np.abs(ours.astype(int) - expected).max() <= allowed, mode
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

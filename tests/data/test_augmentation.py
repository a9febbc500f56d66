"""The forks' transforms in Data and ImageData, against OpenCV's recorded results."""

import numpy as np
import pytest
from support import augment_cases as cases
from support.data_files import (
    layer_text,
    network,
    next_batch,
    pixels,
    write_arrays,
    write_data_sets,
    write_mean,
)
from support.peers import needs_opencv4

from recaffe.data.augment.colors import recolor
from recaffe.data.augment.resampling import Region, resample
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.images import encode_image, resize_image
from recaffe.settings import set_random_seed, settings

OPENCV = np.load(cases.RECORDING)
SMALL = cases.inputs()["small"]
BLACK = np.zeros((3, 1, 1), np.float32)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("augmentation")
    write_data_sets(path)
    for name, image in cases.inputs().items():
        write_arrays(path / name, [image])
    (path / "small.png").write_bytes(encode_image(SMALL, "png"))
    (path / "small.txt").write_text("small.png 0\n")
    return path


@pytest.fixture(autouse=True)
def in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(settings, "seeds", None)


def build(transform, source="small", batch=1, phase=pb.TRAIN, fields="", seed=1):
    set_random_seed(seed)
    kind = "ImageData" if source.endswith(".txt") else "Data"
    return network(
        layer_text(kind, f'source: "{source}" batch_size: {batch} {fields}', transform), phase
    )


def images(*arguments, **options):
    return next_batch(build(*arguments, **options))[0]


def shapes(transform, count=60):
    net = build(transform)
    return np.array([next_batch(net)[0].shape[2:] for _ in range(count)])


def assert_nearly(actual, wanted, share):
    """Equal, but for this share of the values, which may be off by one."""
    np.testing.assert_allclose(actual, wanted, rtol=0, atol=1)
    assert (actual != wanted).mean() <= share


@pytest.mark.parametrize("mode", cases.MODES)
def test_resizes_are_opencvs(mode):
    for size in cases.SIZES:
        result = resample(
            SMALL, Region(0, 0, 24, 30), size, getattr(pb.ResizeParameter, mode), BLACK
        )
        # Builds of OpenCV round the cubic's sums in different ways.
        assert_nearly(result, OPENCV[f"{mode} {size[0]} {size[1]}"], 0.1 * (mode == "CUBIC"))


@pytest.mark.parametrize("mode", cases.MODES)
def test_a_region_is_resized_as_if_cut_from_a_canvas(mode):
    mode, color = getattr(pb.ResizeParameter, mode), np.float32([7, 99, 250]).reshape(3, 1, 1)
    canvas = np.broadcast_to(color, (3, 224, 230)).astype(np.uint8)
    canvas[:, 100:124, 100:130] = SMALL
    regions = [(3, 4, 9, 8), (-5, 20, 15, 22), (-90, -80, 200, 190), (30, 0, 5, 5), (-2, -2, 7, 9)]
    for top, left, height, width in regions:
        cut = canvas[:, 100 + top :, 100 + left :][:, :height, :width]
        wanted = resample(cut, Region(0, 0, height, width), (7, 9), mode, BLACK)
        result = resample(SMALL, Region(top, left, height, width), (7, 9), mode, color)
        np.testing.assert_array_equal(result, wanted)


@pytest.mark.parametrize("name", cases.CHANGES)
def test_distortions_are_opencvs(name):
    planes = SMALL.astype(np.float32)
    recolor(cases.CHANGES[name], planes)
    assert_nearly(planes, OPENCV[name], 0.002)


@pytest.mark.parametrize("name", [*cases.FILTERS, "hist_eq gray", "clahe gray"])
def test_filters_are_opencvs(name):
    field, _, source = name.partition(" ")
    setting = "jpeg: 40" if field == "jpeg" else f"{field}: true"
    (result,) = images(f"noise_param {{ {setting} }}", source or "small")
    # OpenCV interpolates Lab in a table.
    np.testing.assert_allclose(result, OPENCV[name], rtol=0, atol=0.4 * ("lab" in name))


@pytest.mark.live
@needs_opencv4
def test_the_recording_is_what_opencv_gives(tmp_path):
    for name, array in cases.run_opencv(tmp_path).items():
        np.testing.assert_allclose(array, OPENCV[name], rtol=0, atol=1, err_msg=name)


@pytest.mark.parametrize("source", ["small", "small.txt"])
def test_both_layers_distort_and_then_resize(source):
    distort = "distort_param { contrast_prob: 1 contrast_lower: 1.37 contrast_upper: 1.37 }"
    (result,) = images(f"{distort} resize_param {{ height: 9 width: 7 }} cvt_bgr2rgb: true", source)
    np.testing.assert_array_equal(result, resize_image(OPENCV["contrast"], 9, 7)[::-1])


def test_each_distortion_has_its_chance_and_range():
    batch = images("distort_param { brightness_prob: 0.3 brightness_delta: 20 }", batch=200)
    changes = np.median((batch - SMALL).reshape(200, -1), axis=1)
    assert 40 < np.count_nonzero(changes) < 80
    assert -20 <= changes.min() < -15 and 15 < changes.max() <= 20
    batch = images("distort_param { random_order_prob: 1 }", batch=60)
    assert len({image.tobytes() for image in batch}) == 6
    assert (np.sort(batch, axis=1) == np.sort(SMALL, axis=0)).all()


def test_every_listed_interpolation_is_drawn():
    batch = images("resize_param { height: 17 width: 11 interp_mode: [AREA, NEAREST] }", batch=40)
    counts = [
        (batch == OPENCV[f"{m} 17 11"]).all(axis=(1, 2, 3)).sum() for m in ("AREA", "NEAREST")
    ]
    assert sum(counts) == 40 and min(counts) > 10


def test_salt_and_pepper():
    noise = "noise_param { saltpepper: true saltpepper_param { fraction: 0.1 value: [1, 2, 3] } }"
    (result,) = images(noise)
    changed = (result != SMALL).any(axis=0)
    assert 60 < changed.sum() <= 72 and (result[:, changed].T == [1, 2, 3]).all()


def test_floats_are_resized_without_rounding():
    stored = (pixels(5, 2, 3, 4) / 7 - 20)[0]
    (result,) = images("resize_param { height: 3 width: 2 }", "floats")
    np.testing.assert_allclose(result, stored.reshape(2, 3, 2, 2).mean(axis=3), 1e-5, 1e-5)


def test_a_crop_need_not_be_square():
    stored = pixels(5, 3, 5, 4)
    result = images("crop_h: 3 crop_w: 2", "bytes", 5, pb.TEST)
    np.testing.assert_array_equal(result, stored[:, :, 1:4, 1:3])


def test_nvidias_resize_draws_the_shorter_side():
    sizes = shapes("img_rand_resize_lower: 22 img_rand_resize_upper: 26 allow_upscale: true")
    assert {tuple(size) for size in sizes} == {(22, 28), (23, 29), (24, 30), (25, 31), (26, 33)}
    sizes = shapes("img_rand_resize_lower: 22 img_rand_resize_upper: 26")
    assert {tuple(size) for size in sizes} == {(22, 28), (23, 29), (24, 30)}


def test_nvidias_ratio_and_stretches():
    side = "img_rand_resize_lower: 10 img_rand_resize_upper: 10"
    sizes = shapes(f"{side} rand_resize_ratio_lower: 1.5 rand_resize_ratio_upper: 2")
    assert set(sizes[:, 0]) == {10} and set(sizes[:, 1]) == set(range(15, 21))
    stretches = (
        "vertical_stretch_lower: 0.5 vertical_stretch_upper: 0.5 horizontal_stretch_lower: 0.9"
    )
    sizes = shapes(stretches)
    assert set(sizes[:, 0]) == {12} and set(sizes[:, 1]) == {27, 28, 29, 30}


def test_nvidia_interpolates_by_direction_and_centres_the_mean(tmp_path):
    side = "img_rand_resize_lower: 12 img_rand_resize_upper: 12"
    np.testing.assert_array_equal(images(side)[0], OPENCV["NEAREST 12 15"])
    mean = pixels(3, 14, 16) / 4
    write_mean(tmp_path / "mean", mean)
    more = f'interpolation_algo_down: INTER_AREA crop_size: 10 mean_file: "{tmp_path / "mean"}"'
    (result,) = images(f"{side} {more}", phase=pb.TEST)
    np.testing.assert_array_equal(result, OPENCV["AREA 12 15"][:, 1:11, 2:12] - mean[:, 2:12, 3:13])
    up = "img_rand_resize_lower: 48 img_rand_resize_upper: 48 allow_upscale: true"
    (result,) = images(f"{up} interpolation_algo_up: INTER_LINEAR")
    np.testing.assert_array_equal(result, resize_image(SMALL, 48, 60))


def test_intels_resize_draws_the_shorter_side():
    sizes = shapes("random_resize_param { min_size: 22 max_size: 26 }")
    assert {tuple(size) for size in sizes} == {(22, 27), (23, 28), (24, 30), (25, 31), (26, 32)}
    resize = "random_resize_param { min_size: 12 max_size: 12 resize_param { interp_mode: AREA } }"
    np.testing.assert_array_equal(images(resize)[0], OPENCV["AREA 12 15"])


def test_intels_crop_has_the_area_asked_for(tmp_path):
    write_arrays(tmp_path / "places", [np.indices((100, 120), np.uint8)])
    crop = "min_area_ratio: 0.1 max_area_ratio: 0.3 aspect_ratio_change: 0.75"
    batch = images(
        f"crop_size: 120 random_aspect_ratio_param {{ {crop} }}", str(tmp_path / "places"), 80
    )
    heights, widths = np.ptp(batch, axis=(2, 3)).T + 1
    areas, aspects = heights * widths / 12000, heights / widths
    assert 0.09 < areas.min() < 0.12 and 0.27 < areas.max() <= 0.3
    assert 0.54 < aspects.min() < 0.65 and 1.55 < aspects.max() < 1.85
    never_fits = "crop_size: 12 random_aspect_ratio_param { min_area_ratio: 1 }"
    result = images(never_fits, phase=pb.TEST)
    np.testing.assert_array_equal(result[0], OPENCV["LINEAR 12 15"][:, :, 1:13])


def test_short_side():
    result = images("", "small.txt", fields="short_side: 12 new_height: 3 new_width: 3")
    np.testing.assert_array_equal(result[0], OPENCV["LINEAR 12 15"])


def test_a_layers_own_seed_replaces_the_nets():
    first, same, other = (
        images(f"crop_size: 3 random_seed: {own}", batch=4, seed=seed)
        for own, seed in ((0, 1), (0, 2), (1, 1))
    )
    assert (first == same).all() and (first != other).any()


def test_a_list_may_have_several_labels_to_a_line(tmp_path):
    (tmp_path / "text.txt").write_text("small.png 3 17 0\nsmall.png\t5 -1 2\n")
    _, labels = next_batch(build("", str(tmp_path / "text.txt"), 3))
    np.testing.assert_array_equal(labels, np.reshape([3, 17, 0, 5, -1, 2, 3, 17, 0], (3, 3, 1, 1)))
    (tmp_path / "text.txt").write_text("small.png 3 17 0\nsmall.png 5\n")
    with pytest.raises(Error, match=r"text\.txt:2: this line has 1 label"):
        build("", str(tmp_path / "text.txt"))


@pytest.mark.parametrize(
    ("source", "transform", "fields", "message"),
    [
        ("small", "crop_h: 3", "", "both crop_h and crop_w"),
        ("small", "img_rand_resize_lower: 3", "", "both img_rand_resize_lower and"),
        ("small", "resize_param { height: 3 width: 3 } random_resize_param { }", "", "Keep one"),
        ("small", "random_aspect_ratio_param { }", "", "needs a crop_size"),
        ("small", "vertical_stretch_upper: 2 crop_size: 28", "", "allow_upscale"),
        ("small", "crop_width: 3", "", "is for DeepLab"),
        ("floats", "distort_param { }", "", "record '00000000': distort_param is for .* bytes"),
        ("gray", "noise_param { convert_to_hsv: true }", "", "cannot be applied to 1 channel"),
        ("small.txt", "", "label_type: PIXEL", "is for DeepLab"),
        ("small.txt", "", "dataset_share_per_node: 2", "not supported"),
    ],
)
def test_what_cannot_be_done_is_refused(source, transform, fields, message):
    with pytest.raises(Error, match=f"layer 'feed'.*{message}"):
        build(transform, source, fields=fields)


def test_window_data_refuses_the_forks_transforms():
    text = layer_text("WindowData", 'source: "windows.txt" batch_size: 4', "noise_param { }")
    with pytest.raises(Error, match="noise_param in transform_param is for Data"):
        network(text)

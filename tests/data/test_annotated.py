"""AnnotatedData: against the SSD fork's recorded batches, and against the pixels themselves."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pytest
from support import detection_sets as sets
from support.data_files import layer_text, network, next_batch, pixels, write_arrays, write_database
from support.detection_sets import annotated_text, write_annotated

from recaffe.cli import main
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.annotated_datum import Box, annotated_record
from recaffe.formats.images import encode_image
from recaffe.settings import set_random_seed, settings

FORK = np.load(sets.RECORDING)
WARP = "resize_param { height: 40 width: 48 interp_mode: [LINEAR, AREA, NEAREST, CUBIC, LANCZOS4] }"
CROPS = "batch_sampler { sampler { min_scale: 0.4 min_aspect_ratio: 0.5 max_aspect_ratio: 2 } }"
EXPAND = "expand_param { prob: 0.5 max_expand_ratio: 2 }"
DISTORT = (
    "distort_param { brightness_prob: 0.5 brightness_delta: 32 contrast_prob: 0.5 "
    "contrast_lower: 0.5 contrast_upper: 1.5 hue_prob: 0.5 hue_delta: 18 saturation_prob: 0.5 "
    "saturation_lower: 0.5 saturation_upper: 1.5 random_order_prob: 0.5 }"
)
SCALES = "".join(f"resize_param {{ prob: 0.5 height: {n} width: {n} }}" for n in (6, 8))
NOISE = "noise_param { saltpepper: true saltpepper_param { fraction: 0.1 value: 9 } }"
EVERYTHING = f"{SCALES} {EXPAND} {DISTORT} {NOISE} mirror: true"
#: In a picture 100 high and 120 wide. Class n is a rectangle in channel n - 1.
RECTANGLES = {1: (12, 10, 60, 50), 2: (48, 40, 108, 90), 3: (0, 60, 36, 100)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("annotated")
    sets.write_detection_set(path)
    with contextlib.chdir(path):
        assert main(["convert_annoset", *sets.CONVERSIONS["xml"].split(), "xml_db"]) == 0
    image = np.zeros((3, 100, 120), np.uint8)
    for label, (left, top, right, bottom) in RECTANGLES.items():
        image[label - 1, top:bottom, left:right] = 255
    boxes = [
        (label, np.divide(box, (120, 100) * 2), label == 3) for label, box in RECTANGLES.items()
    ]
    write_annotated(path / "painted", [(image, boxes)])
    return path


@pytest.fixture(autouse=True)
def in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(settings, "seeds", None)


def build(source, batch, transform="", fields="", phase=pb.TRAIN, seed=1):
    set_random_seed(seed)
    return network(annotated_text(str(source), batch, transform, fields), phase)


def assert_same(batch, other):
    for array, wanted in zip(batch, other, strict=True):
        np.testing.assert_array_equal(array, wanted)


@pytest.mark.parametrize("case", range(len(sets.TRANSFORMS)))
def test_batches_are_the_forks(case):
    batch, transform = sets.TRANSFORMS[case]
    net = build("xml_db", batch, transform, phase=pb.TEST)
    for index in range(3 // batch):
        data, label = next_batch(net)
        np.testing.assert_array_equal(data, FORK[f"transform {case} data {index}"])
        np.testing.assert_allclose(label, FORK[f"transform {case} label {index}"], atol=1e-6)


@pytest.mark.parametrize("case", range(len(sets.RANDOM)))
def test_random_boxes_are_distributed_as_the_forks(case):
    set_random_seed(1)
    _, labels = next_batch(network(sets.random_text(sets.RANDOM[case], 600)))
    ours = sets.label_statistics(labels, 600).reshape(-1, 3, 6)
    standard_error = ours.std(axis=0) * np.sqrt(1 / 200 + 1 / 1000)
    assert (abs(ours.mean(axis=0) - FORK[f"random {case}"]) <= 4 * standard_error + 1e-6).all()


@pytest.mark.parametrize(
    ("transform", "fields"),
    [
        (f"{WARP} {EXPAND} mirror: true", CROPS),
        (f"{WARP} {EXPAND} mirror: true crop_h: 30 crop_w: 41", CROPS),
        ("resize_param { height: 40 width: 48 resize_mode: FIT_LARGE_SIZE_AND_PAD }", CROPS),
        ("resize_param { height: 40 width: 48 resize_mode: FIT_SMALL_SIZE } crop_size: 40", CROPS),
        (f"{WARP} {EXPAND}", "yolo_data_jitter: 0.6"),
        ("img_rand_resize_lower: 40 img_rand_resize_upper: 60 crop_size: 40 mirror: true", ""),
        (f"random_aspect_ratio_param {{ min_area_ratio: 0.2 }} crop_size: 40 {EXPAND}", ""),
    ],
)
def test_boxes_stay_on_their_objects(transform, fields):
    data, labels = next_batch(build("painted", 40, transform, fields))
    height, width = data.shape[2:]
    boxes = {(int(row[0]), int(row[1])): row[3:7] * ((width, height) * 2) for row in labels[0, 0]}
    assert len({tuple(box) for box in boxes.values()}) > 30
    for index, label in np.ndindex(40, 3):
        rows, columns = np.nonzero(data[index, label] > 127)
        box = boxes.get((index, label + 1), np.zeros(4))
        if len(rows) and box.any():
            seen = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            np.testing.assert_allclose(box, seen, atol=2.5)
        else:  # Only a sliver may be in one and not in the other.
            assert min(box[2:] - box[:2]) < 2.5
            assert not len(rows) or min(np.ptp(rows), np.ptp(columns)) < 2


def test_the_canvas_has_the_mean_colour_undistorted(tmp_path):
    write_annotated(tmp_path / "db", [(np.full((3, 4, 6), 200, np.uint8), [(1, (0, 0, 1, 1))])])
    darker = "distort_param { contrast_prob: 1 contrast_lower: 0.5 contrast_upper: 0.5 }"
    transform = f"expand_param {{ max_expand_ratio: 4 }} mean_value: [10, 20.4, 127.5] {darker}"
    net = build(tmp_path / "db", 1, transform)
    for _ in range(5):
        (data,), label = next_batch(net)
        left, top, right, bottom = np.rint(label[0, 0, 0, 3:7] * (data.shape[:0:-1] * 2)).astype(
            int
        )
        wanted = np.broadcast_to(np.reshape([10, 20, 128], (3, 1, 1)), data.shape).copy()
        wanted[:, top:bottom, left:right] = 100
        assert (bottom - top, right - left) == (4, 6)
        np.testing.assert_allclose(data + np.reshape([10, 20.4, 127.5], (3, 1, 1)), wanted, 1e-6)


def test_a_crop_meets_every_kind_of_constraint_at_once(tmp_path):
    write_annotated(tmp_path / "db", [(pixels(1, 9, 9), [(1, (0.3, 0.3, 0.7, 0.7))])])
    bounds = "min_jaccard_overlap: 0.01 min_object_coverage: 1 min_sample_coverage: 0.3"
    fields = f"batch_sampler {{ sampler {{ min_scale: 0.2 }} sample_constraint {{ {bounds} }} "
    _, labels = next_batch(build(tmp_path / "db", 30, WARP, fields + "max_trials: 500 }"))
    corners = labels[0, 0, :, 3:7]
    assert len(corners) == 30 and (corners > 0).all() and (corners < 1).all()
    assert ((corners[:, 2:] - corners[:, :2]).prod(axis=1) >= 0.3 - 1e-6).all()


@pytest.mark.parametrize(
    "sampler",
    ["use_original_image: false", "max_trials: 0", "sample_constraint { min_jaccard_overlap: 1 }"],
)
def test_without_a_good_crop_the_image_stays_whole(sampler):
    fields = f"batch_sampler {{ sampler {{ min_scale: 0.1 max_scale: 0.2 }} {sampler} }}"
    assert_same(next_batch(build("painted", 2, "", fields)), next_batch(build("painted", 2)))


def test_yolo_labels_are_centres_and_sizes():
    net = build("xml_db", 3, WARP, "yolo_data_type: 1 yolo_data_jitter: 0 train_diffcult: false")
    assert net.blobs[1].dims == (3, 1, 300, 5)
    _, labels = next_batch(net)
    for label, name in zip(labels, sets.PICTURES, strict=True):
        lines = Path(f"labels/{name}.txt").read_text().splitlines()
        easy = [
            line for line, each in zip(lines, sets.PICTURES[name][1], strict=True) if not each[2]
        ]
        wanted = np.zeros((1, 300, 5))
        wanted[0, : len(easy)] = np.reshape([line.split() for line in easy], (-1, 5)).astype(float)
        np.testing.assert_allclose(label, wanted, atol=1e-6)


def test_yolo_labels_grow_rather_than_lose_a_box(tmp_path):
    write_annotated(tmp_path / "db", [(pixels(1, 4, 4), [(2, (0, 0, 1, 1))] * 301)])
    _, labels = next_batch(build(tmp_path / "db", 1, "", "yolo_data_type: 1"))
    np.testing.assert_array_equal(labels, np.tile([1, 0.5, 0.5, 1, 1], (1, 1, 301, 1)))


def test_one_of_several_sizes_is_drawn_every_ten_batches():
    net = build("xml_db", 1, SCALES + "resize_param { prob: 0 height: 3 width: 3 }")
    sides = np.reshape([next_batch(net)[0].shape[2] for _ in range(80)], (8, 10))
    assert (sides == sides[:, :1]).all() and set(sides.flat) == {6, 8}


def test_records_without_a_type_give_classes(tmp_path):
    images = pixels(3, 2, 4, 5)
    write_annotated(tmp_path / "db", [(image, None) for image in images])
    assert_same(next_batch(build(tmp_path / "db", 3)), [images, np.arange(3).reshape(3, 1, 1, 1)])
    _, labels = next_batch(build(tmp_path / "db", 3, "", "anno_type: BBOX"))
    np.testing.assert_array_equal(labels, np.full((1, 1, 1, 8), -1))


def test_a_grey_file_noted_as_colour_is_read_as_colour(tmp_path):
    gray = pixels(1, 4, 5)
    datum = pb.Datum(channels=3, height=4, width=5, data=encode_image(gray, "png"), encoded=True)
    write_database(tmp_path / "db", [annotated_record(datum, [Box(1, (0, 0, 1, 1))])])
    np.testing.assert_array_equal(next_batch(build(tmp_path / "db", 1))[0][0], gray.repeat(3, 0))


def test_a_resumed_stream_is_the_same_bit_for_bit():
    net = build("xml_db", 2, EVERYTHING, CROPS)
    for _ in range(7):
        net.forward()
    state = json.loads(json.dumps(net.nodes[0].layer.state()))
    wanted = [next_batch(net) for _ in range(15)]
    for other in (build("xml_db", 2, EVERYTHING, CROPS, seed=2), net):
        other.forward()
        other.nodes[0].layer.restore_state(state)
        for batch in wanted:
            assert_same(next_batch(other), batch)


def test_threads_and_workers_do_not_change_a_record(monkeypatch):
    data, labels = next_batch(build("xml_db", 16, EVERYTHING, CROPS))
    assert len({image.tobytes() for image in data}) == 16
    monkeypatch.setattr("recaffe.backends.cpu.threads.thread_count", lambda: 16)
    net = build("xml_db", 16, EVERYTHING, CROPS)
    assert_same(net.nodes[0].layer._feed.take(), [data, labels])
    monkeypatch.setattr(settings, "rank", 1)
    monkeypatch.setattr(settings, "workers", 2)
    share = build("xml_db", 8, EVERYTHING, CROPS).nodes[0].layer._feed.take()
    np.testing.assert_array_equal(share[0], data[1::2])


@pytest.mark.parametrize(
    ("transform", "fields", "message"),
    [
        (
            "",
            "batch_sampler { } batch_sampler { sampler { max_scale: 2 } }",
            "sampler 2, max_scale",
        ),
        ("", "batch_sampler { sampler { min_aspect_ratio: 2 } }", "more than max_aspect_ratio"),
        ("", "yolo_data_type: 2", "must be 0 or 1"),
        ("", "yolo_data_type: 1 difficult_label_warmup: true", "warmup is not supported"),
        ("resize_param { height: 3 }", "", "set height and width"),
        ("expand_param { max_expand_ratio: 0.5 }", "", "max_expand_ratio must be from 1"),
        ("distort_param { hue_prob: 1 hue_delta: nan }", "", "hue_delta must be"),
        ("noise_param { saltpepper: true }", "", "needs a value"),
        ("scale_factors: 2", "", "is for DeepLab"),
        ("", "", "record '00000001_images/bare.png'.*Resize the images"),
    ],
)
def test_bad_settings_are_refused(transform, fields, message):
    with pytest.raises(Error, match=f"layer 'feed'.*{message}"):
        build("xml_db", 2, transform, fields).forward()


@pytest.mark.parametrize(
    ("boxes", "fields", "message"),
    [
        ([(1, (0, 0, np.nan, 1))], "", "not a finite number"),
        ([(1, (0, 0, 30, 40))], "", "seem to be in pixels"),
        (None, "", "set anno_type"),
        ([(0, (0, 0, 1, 1))], "yolo_data_type: 1 yolo_data_jitter: 0", "count from 1"),
    ],
)
def test_a_bad_record_is_named(tmp_path, boxes, fields, message):
    write_annotated(tmp_path / "db", [(pixels(1, 4, 4), []), (pixels(1, 4, 4), boxes)])
    with pytest.raises(Error, match=f"record '00000001': .*{message}"):
        build(tmp_path / "db", 2, "", fields).forward()


def test_a_database_of_the_other_kind_is_recognised(tmp_path):
    with pytest.raises(Error, match="Read it with an AnnotatedData layer"):
        network(layer_text("Data", 'source: "xml_db" batch_size: 1'))
    write_arrays(tmp_path / "db", pixels(2, 1, 4, 4))
    with pytest.raises(Error, match=r"not an AnnotatedDatum.*convert_annoset"):
        build(tmp_path / "db", 1)

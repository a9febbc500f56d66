"""Judging detections, their average precision, and saving them for a benchmark."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import ssd_cases as cases
from support.layers import assert_close, build, forward, net_case, put

import caffe
from recaffe.solvers.average_precision import average_precision

RECORDED = np.load(Path(__file__).with_name("ssd.npz"))
NO_BOX = [-1] * 8


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sizes.txt").write_text(cases.SIZES)
    names = enumerate(("none", "cat", "17"))
    Path("map.txt").write_text("".join(f'item {{ label: {n} name: "{s}" }}' for n, s in names))


@pytest.mark.parametrize("fields", cases.EVALUATIONS)
def test_rows_are_the_forks(fields):
    assert_close(forward(cases.evaluation_case(fields))[0], RECORDED[f"eval {fields}|y0"], 1e-6)


@pytest.mark.parametrize(
    ("hits", "boxes", "expected"),
    [
        ([1, 0, 1, 1, 0, 0, 1], 4, (0.747024, 0.767857, 0.769481)),
        ([1] * 7, 10, (0.7, 0.7, 8 / 11)),
        ([0, 0], 3, (0, 0, 0)),
        ([], 3, (0, 0, 0)),
        ([0], 0, (0, 0, 0)),
    ],
)
def test_three_kinds_of_average_precision(hits, boxes, expected):
    versions = ("Integral", "MaxIntegral", "11point")
    found = [average_precision(np.array(hits, bool), boxes, version) for version in versions]
    assert found == pytest.approx(expected, abs=1e-6)


def test_cocos_101_points():
    found = average_precision(np.array([1, 0, 1], bool), 4, "101point")
    assert found == pytest.approx((26 + 25 * 2 / 3) / 101)


def detector(output: str = "", evaluation: str = "", **options):
    """Two images and one prior, the middle of the image. Image 0 finds a cat there."""
    inputs = {
        "offsets": np.zeros((2, 4), np.float32),
        "scores": np.float32([[0, 0.75, 0], [0, 0, 0]]),
        "priors": np.float32([[[0.25, 0.25, 0.5, 0.5], [0.1] * 4]]),
        "labels": np.float32([[[NO_BOX, [0, 1, 0, 0.25, 0.25, 0.5, 0.36, 0]]]]),
    }
    lines = [
        "found DetectionOutput: offsets scores priors -> found; "
        f"detection_output_param {{ num_classes: 3 confidence_threshold: 0.1 {output} }}",
        "judged DetectionEvaluate: found labels -> judged; "
        f"detection_evaluate_param {{ num_classes: 3 {evaluation} }}",
    ]
    return build(net_case(lines, inputs, forced=False), **options)


def judged(net) -> list:
    net.forward()
    return net.blobs[net.outputs[0]].data[0, 0].tolist()


def test_boxes_after_an_empty_row_count():
    assert judged(detector()) == [[-1, 1, 1, -1, -1], [-1, 2, 0, -1, -1], [0, 1, 0.75, 0, 1]]


def test_sizes_keep_step_with_images_that_have_nothing():
    """The overlap is 0.44, which the extra pixel makes a hit only in a tiny image."""
    Path("sizes.txt").write_text("a 8 8\nb 900 900\nc 900 900\nd 8 8\ne 8 8\nf 900 900\n")
    first, second = (detector(evaluation='name_size_file: "sizes.txt"') for _ in range(2))
    assert judged(first)[2][3] == 1
    second.restore_layers(first.state_of_layers())
    for net in (first, second):
        assert [judged(net)[2][3] for _ in range(3)] == [0, 1, 1]


def test_a_bad_line_of_sizes_is_named():
    Path("sizes.txt").write_text("a 8 8\nb 900\n")
    with pytest.raises(caffe.Error, match=r"'judged'.*sizes.txt:2: 'b 900'"):
        detector(evaluation='name_size_file: "sizes.txt"')


def saving(kind: str, more: str = "") -> str:
    return (
        f'save_output_param {{ output_directory: "out/x" output_name_prefix: "det_" {more} '
        f'output_format: "{kind}" label_map_file: "map.txt" name_size_file: "sizes.txt" }}'
    )


def saved(kind: str) -> dict[str, str]:
    Path("sizes.txt").write_text("a 20 30\nb 9 9\n42 101 50\nd 9 9\nunused 1 1\n")
    net = detector(saving(kind, "num_test_image: 4"))
    for _ in range(2):  # The second round replaces the first.
        put(net, {"scores": np.float32([[0, 0.75, 0], [0, 0, 0]])})
        net.forward()
        put(net, {"scores": np.float32([[0, 0.25, 0.5], [0, 0, 0]])})
        net.forward()
    return {path.name: path.read_text() for path in Path("out/x").iterdir()}


def test_saved_for_voc():
    assert saved("VOC") == {
        "det_cat.txt": "a 0.75 7 5 14 10\n42 0.25 12 25 24 50\n",
        "det_17.txt": "42 0.5 12 25 24 50\n",
    }


def test_saved_for_ilsvrc():
    lines = "a 1 0.75 7 5 14 10\n42 1 0.25 12 25 24 50\n42 2 0.5 12 25 24 50\n"
    assert saved("ILSVRC") == {"det_.txt": lines}


def test_saved_for_coco():
    records = json.loads(saved("COCO")["det_.json"])
    box = [12.5, 25.25, 12.5, 25.25]
    assert records[2:] == [{"image_id": 42, "category_id": 17, "bbox": box, "score": 0.5}]


def test_half_a_round_is_not_saved_after_a_resume():
    first, second = detector(saving("VOC")), detector(saving("VOC"))
    first.forward()
    second.restore_layers(first.state_of_layers())
    second.forward()
    assert not Path("out").exists()
    second.forward()
    second.forward()
    assert Path("out/x/det_cat.txt").read_text().split()[::6] == ["a", "c"]


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        (saving("VOC").replace("map.txt", "absent.txt"), {}, "absent.txt"),
        (saving("YOLO"), {}, "output_format must be"),
        (saving("VOC"), {"allow_python": False}, "only a caffe.Net"),
    ],
)
def test_a_net_that_cannot_save_still_detects(fields, options, message):
    with pytest.warns(caffe.CaffeWarning, match=f"not saved: .*{message}"):
        net = detector(fields, **options)
    assert judged(net) == judged(net) == judged(detector())
    assert not Path("out").exists()

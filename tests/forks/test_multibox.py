"""MultiBoxLoss: the fork's recorded answers, and formulas where the fork is wrong."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import ssd_cases as cases
from support.layers import assert_close, both_passes, build, check_gradients, forward, put, run

import caffe
from recaffe.backends import get_backend
from recaffe.layers.forks import multibox
from recaffe.layers.forks.ssd_matching import match

RECORDED = np.load(Path(__file__).with_name("ssd.npz"))
RESULTS = ("loss", "offsets/0.diff", "scores/0.diff")


def with_labels(case, labels):
    return replace(case, inputs=case.inputs | {"labels": np.float32(labels).reshape(1, 1, -1, 8)})


def assert_same_results(actual, expected):
    for name in RESULTS:
        assert_close(actual[name], expected[name], what=name)


@pytest.mark.parametrize("fields", cases.LOSSES)
def test_loss_and_gradients_are_the_forks(fields):
    recorded = {name: RECORDED[f"loss {fields}|{name}"] for name in RESULTS}
    assert_same_results(run(cases.loss_case(fields)), recorded)


@pytest.mark.parametrize(
    "fields",
    [
        f"{cases.CENTRED} loc_weight: 2; loss_weight: 0.5",
        f"{cases.CENTRED} encode_variance_in_target: true bp_inside: true",
        f"{cases.HARD} {cases.LOGISTIC} background_label_id: 2 loc_loss_type: L2",
        f"{cases.PLAIN} {cases.LOGISTIC} share_location: false {cases.PREDICTED}",
        f"{cases.PLAIN} share_location: false {cases.PREDICTED} overlap_threshold: 0.2",
    ],
)
def test_backward_gives_the_slope(fields):
    check_gradients(cases.loss_case(fields))


@pytest.mark.parametrize("seed", range(20))
def test_matching_takes_the_best_free_pair_each_time(seed):
    rng = np.random.default_rng(seed)
    table = rng.integers(0, 4, rng.integers(1, 9, 2)) / 4
    pairs = sorted((-value, prior, box) for (box, prior), value in np.ndenumerate(table) if value)
    expected = [-1] * table.shape[1]
    for _, prior, box in pairs:
        if expected[prior] < 0 and box not in expected:
            expected[prior] = box
    assert match(table[None], None)[0].tolist() == [expected]


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_priors_have_the_forks_bits(backend):
    """A small box overlaps several priors equally, and their last bits decide the match."""
    found = forward(cases.PRIOR_BOX, get_backend(backend))[0]
    assert np.array_equal(found, RECORDED["priors|y0"])


def test_a_batch_may_be_matched_in_pieces(monkeypatch):
    monkeypatch.setattr(multibox, "_FLOATS_AT_ONCE", 1)
    test_loss_and_gradients_are_the_forks("")


def test_equal_losses_are_mined_to_the_count():
    case = cases.loss_case("")
    case.parameters["scores/0"][...] = 0
    background = run(case)["scores/0.diff"].reshape(-1, cases.CLASSES)[:, 0]
    assert (background < 0).sum() == 3 * (background > 0).sum() > 0


def test_a_pass_owes_nothing_to_the_one_before():
    first, second = cases.loss_case("", 1), cases.loss_case("")
    net = build(with_labels(first, first.inputs["labels"][0, 0, :4]))
    net.forward()
    net.blobs[net.blob_names.index("labels")].reshape(second.inputs["labels"].shape)
    put(net, second.inputs | second.parameters)
    assert_same_results(both_passes(second, net), run(second))


def test_force_backward_gives_priors_and_labels_nothing():
    case = cases.loss_case("")
    forced = run(replace(case, force_backward=True))
    assert_same_results(forced, run(case))
    assert not forced["priors.diff"].any() and not forced["labels.diff"].any()


def test_variances_in_the_target_only_rescale_the_offsets():
    plain, case = cases.loss_case(cases.CENTRED), cases.loss_case(cases.CENTRED)
    variances = cases.priors()[0, 1]
    case.parameters["offsets/0"] *= variances
    text = case.layers.replace(cases.CENTRED, f"{cases.CENTRED} encode_variance_in_target: true")
    found, expected = run(replace(case, layers=text)), run(plain)
    assert_close(found["loss"], expected["loss"])
    assert_close(found["offsets/0.diff"] * variances, expected["offsets/0.diff"])


@pytest.mark.parametrize("background", [0, 2])
def test_logistic_targets_without_mining_are_those_of_softmax(background):
    """Each prior has one target of 1, which is where softmax's gradient is negative."""
    case = cases.loss_case(f"{cases.PLAIN} background_label_id: {background}")
    case = replace(
        case, layers=case.layers.replace("multibox", "loss_param { normalization: NONE } multibox")
    )
    targets = run(case)["scores/0.diff"] < 0
    found = run(
        replace(case, layers=case.layers.replace(cases.PLAIN, f"{cases.PLAIN} {cases.LOGISTIC}"))
    )
    sigmoid = 1 / (1 + np.exp(-case.parameters["scores/0"]))
    assert_close(found["scores/0.diff"], sigmoid - targets)


def test_agnostic_objects_are_all_of_one_class():
    case = cases.loss_case("map_object_to_agnostic: true", classes=2)
    labels = case.inputs["labels"].copy()
    labels[..., 1] = 1
    plain = replace(case, layers=case.layers.replace("map_object_to_agnostic: true", ""))
    assert_same_results(run(case), run(with_labels(plain, labels)))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("do_neg_mining: false", cases.PLAIN),
        ("nms_param { nms_threshold: 0.3 }", "nms_param { nms_threshold: 0.3 top_k: 1000 }"),
    ],
)
def test_fields_that_are_left_out(written, meant):
    case = cases.loss_case(written)
    assert_same_results(run(case), run(replace(case, layers=case.layers.replace(written, meant))))


def test_a_batch_without_boxes():
    nothing = run(with_labels(cases.loss_case(""), [-1] * 8))
    assert not any(nothing[name].any() for name in RESULTS)
    case = with_labels(cases.loss_case(cases.PLAIN), [-1] * 8)
    scores = case.parameters["scores/0"].reshape(-1, cases.CLASSES).astype(float)
    assert_close(run(case)["loss"], (np.log(np.exp(scores).sum(1)) - scores[:, 0]).sum())


def test_a_diverged_score_shows_in_the_loss():
    case = cases.loss_case("")
    case.parameters["scores/0"][0, 1] = np.nan
    assert np.isnan(run(case)["loss"])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([0, 0, 0, 0, 0, 1, 1, 0], "image 0 of the batch has a box of class 0"),
        ([0, 4, 0, 0, 0, 1, 1, 0], "class 4, but num_classes is 4"),
        ([4, 1, 0, 0, 0, 1, 1, 0], "image 4, but the batch has 4"),
        ([0, 1.5, 0, 0, 0, 1, 1, 0], "whole numbers"),
        ([0, 1, 0, np.nan, 0, 1, 1, 0], "not a finite number"),
    ],
)
def test_bad_labels_are_named(row, message):
    with pytest.raises(caffe.Error, match=f"'loss'.*{message}"):
        run(with_labels(cases.loss_case(""), row))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("share_location: false", "only with mining_type: NONE"),
        ("background_label_id: 4", "must be below num_classes"),
        ("map_object_to_agnostic: true", "needs num_classes 2"),
        ("mining_type: HARD_EXAMPLE sample_size: 0", "sample_size must be positive"),
        ("mining_type: NONE do_neg_mining: true", "contradicts"),
        ("neg_pos_ratio: -1", "neg_pos_ratio must be"),
    ],
)
def test_bad_fields_are_named(fields, message):
    with pytest.raises(caffe.Error, match=message):
        build(cases.loss_case(fields))

"""Filtering, wiring and the need-backward analysis."""

import pytest
from support.graphs import chain

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.graph import BackwardFacts, filter_layers, mark_backward, split_layers, wire


def wired(*layers, **options):
    specs = split_layers(chain(*layers)).layers
    return specs, wire(specs, **options)


def names(wiring, ids):
    return [wiring.blob_names[blob] for blob in ids]


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ("", True),
        ("include {}", True),
        ("exclude {}", False),
        ("include { phase: TRAIN }", True),
        ("include { phase: TEST }", False),
        ("include { phase: TEST } include { stage: 'a' }", True),
        ("include { phase: TEST stage: 'a' }", False),
        ("include { min_level: 2 max_level: 2 }", True),
        ("include { min_level: 3 }", False),
        ("include { max_level: 1 }", False),
        ("include { stage: 'a' stage: 'b' }", True),
        ("include { stage: 'a' stage: 'c' }", False),
        ("include { not_stage: 'c' not_stage: 'b' }", False),
        ("exclude { phase: TEST } exclude { not_stage: 'c' }", False),
        ("exclude { phase: TRAIN stage: 'c' }", True),
        ("phase: TEST", True),
    ],
)
def test_rules_are_ored_and_their_conditions_anded(rules, kept):
    state = pb.NetState(phase=pb.TRAIN, level=2, stage=["a", "b"])
    result = filter_layers(chain(f"one Input: -> x; {rules}"), state)
    assert (len(result.kept), len(result.removed)) == ((1, 0) if kept else (0, 1))


def test_a_layer_cannot_have_both_kinds_of_rule():
    with pytest.raises(Error, match=r"net.prototxt:1: layer 'one'.*both include and exclude"):
        filter_layers(chain("one Input: -> x; include {} exclude {}"), pb.NetState())


def test_blobs_are_in_creation_order_and_outputs_in_byte_order():
    _, wiring = wired("in Input: -> z a", "relu ReLU: z -> z", "f F: a -> b Z é")
    assert wiring.blob_names == ["z", "a", "b", "Z", "é"]
    assert names(wiring, wiring.inputs) == ["z", "a"]
    assert names(wiring, wiring.outputs) == ["Z", "b", "z", "é"]
    assert wiring.tops[1] == wiring.bottoms[1] == [0]
    assert wiring.sources == [[], [(0, 0)], [(0, 1)]]


def test_unnamed_tops_are_not_outputs():
    _, wiring = wired(
        "in Input: -> a b",
        "one L: a ->",
        "two L: b ->",
        automatic_tops=lambda spec: int(spec.param.type == "L"),
    )
    assert wiring.blob_names == ["a", "b", "(automatic)", "(automatic)"]
    assert wiring.tops[1:] == [[2], [3]]
    assert wiring.outputs == []


@pytest.mark.parametrize("second", ["g G: b -> a", "g G: b a -> a", "g G: a -> c c"])
def test_a_top_name_cannot_be_reused_out_of_place(second):
    with pytest.raises(Error, match=r"net.prototxt:2: layer 'g'.*multiple sources.* on line"):
        wired("in Input: -> a b", second)


def test_later_readers_see_an_in_place_result_and_earlier_ones_do_not():
    specs, wiring = wired("d D: -> x", "early F: x -> a", "relu ReLU: x -> x", "late F: x -> b")
    assert [spec.param.name for spec in specs] == ["d", "x_d_0_split", "early", "relu", "late"]
    assert wiring.bottoms[4] == wiring.tops[3] != wiring.tops[0]
    assert names(wiring, wiring.tops[3]) == ["x"]
    assert names(wiring, wiring.outputs) == ["a", "b"]


def test_an_input_keeps_its_name_when_it_is_overwritten_after_a_read():
    _, wiring = wired(
        "in Input: -> x", "f F: x -> a", "r R: x -> x", "g F: x -> b", "s R: x -> x", "h F: x -> c"
    )
    assert wiring.blob_names.count("x") == 1
    assert names(wiring, wiring.bottoms[-1]) == ["x_s_0"]


def analysed(*layers, force=False):
    """Layers of type W learn; those of type Loss have weight 1 and a label that is not forced."""
    specs, wiring = wired(*layers)
    facts = [
        BackwardFacts(
            learns=param.type == "W",
            loss_weights=param.loss_weight or [float(param.type == "Loss")],
            propagate_down=param.propagate_down,
            forceable=[param.type != "Loss" or slot != 1 for slot in range(len(param.bottom))],
        )
        for param in (spec.param for spec in specs)
    ]
    needs = mark_backward(wiring, facts, force)
    rows = zip(needs.layers, needs.bottoms, needs.reasons, strict=True)
    return {spec.param.name: row for spec, row in zip(specs, rows, strict=True)}


def test_backward_runs_between_the_first_learner_and_the_loss():
    needs = analysed(
        "in Input: -> x y", "pre F: x -> p", "w W: p -> h", "side W: h -> s", "l Loss: h y -> l"
    )
    assert needs["pre"] == (False, [False], "nothing at or below it learns")
    assert needs["w"] == (True, [False], "it has parameters to learn")
    assert needs["side"] == (False, [False], "it feeds no loss")
    assert needs["l"] == (True, [True, False], "a layer below it learns")


BLOCKED = (
    "in Input: -> x y",
    "low W: x -> a",
    "relu R: a -> a",
    "high W: a -> b; propagate_down: false",
    "l Loss: b y -> l",
)


def test_propagate_down_cuts_off_what_feeds_only_that_path():
    needs = analysed(*BLOCKED)
    assert needs["high"][:2] == (True, [False])
    assert needs["low"] == (False, [False], "propagate_down cuts it off from the loss")


def test_force_backward_overrides_propagate_down_but_spares_labels():
    needs = analysed(*BLOCKED, force=True)
    assert needs["high"][:2] == (True, [True])
    assert needs["low"] == (True, [True], "force_backward is set")
    assert needs["l"][1] == [True, False]


def test_propagate_down_true_reaches_a_data_blob():
    needs = analysed("in Input: -> x y", "w W: x -> a; propagate_down: true", "l Loss: a y -> l")
    assert needs["w"][1] == [True]


def test_a_loss_keeps_its_own_share_when_its_reader_sends_nothing_back():
    needs = analysed("in Input: -> x y", "w W: x -> a", "l Loss: a y -> l", "show F: l -> shown")
    assert needs["l"][0]
    assert needs["w"][0]
    assert not needs["show"][0]

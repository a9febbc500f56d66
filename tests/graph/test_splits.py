"""Split insertion: Caffe's names, the bookkeeping, and the messages for unknown bottoms."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.graphs import chain

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.graph import filter_layers, insert_splits, split_layers, wire


def net(*lines):
    return pb.NetParameter(name="n", force_backward=True, layer=[s.param for s in chain(*lines)])


def test_a_split_follows_the_last_writer_and_branches_go_in_reader_order():
    written = net("d D: -> x", "relu R: x -> x", "f F: x -> a", "g G: x a x -> b")
    before = written.SerializeToString()
    assert insert_splits(written) == net(
        "d D: -> x",
        "relu R: x -> x",
        "x_relu_0_split Split: x -> x_relu_0_split_0 x_relu_0_split_1 x_relu_0_split_2",
        "f F: x_relu_0_split_0 -> a",
        "g G: x_relu_0_split_1 a x_relu_0_split_2 -> b",
    )
    assert written.SerializeToString() == before


def test_a_loss_weight_is_a_use_and_moves_to_branch_0():
    assert insert_splits(net("d D: -> x; loss_weight: 2.5", "f F: x -> a")) == net(
        "d D: -> x",
        "x_d_0_split Split: x -> x_d_0_split_0 x_d_0_split_1; loss_weight: [2.5, 0]",
        "f F: x_d_0_split_1 -> a",
    )


@pytest.mark.parametrize("writer", ["d D: -> x; loss_weight: 0", "d EuclideanLoss: -> x"])
def test_zero_and_implied_weights_are_not_uses(writer):
    written = net(writer, "f F: x -> a")
    assert insert_splits(written) == written


def test_splitting_one_weighted_top_keeps_the_other_weights():
    split = insert_splits(net("d D: -> x y; loss_weight: [2, 3]", "f F: x -> a"))
    assert [list(layer.loss_weight) for layer in split.layer] == [[0, 3], [2, 0], []]


def test_a_moved_weight_does_not_bring_back_the_implied_one():
    split = insert_splits(net("d EuclideanLoss: -> x; loss_weight: 2", "f F: x -> a"))
    assert [list(layer.loss_weight) for layer in split.layer] == [[0], [2, 0], []]


def test_the_bookkeeping_counts_layers_as_written():
    result = split_layers(chain("d D: -> w x; loss_weight: [0, 2]", "f F: x -> a", "g G: a x -> x"))
    uses = result.tops[0][1]
    assert (uses.writer, uses.readers, uses.count) == ((0, 1), [(1, 0), (2, 1)], 3)
    assert uses.names_read == ["x_d_1_split_1", "x_d_1_split_2"]
    assert uses.split is result.layers[1]
    assert uses.split.inserted
    assert result.tops[1][0].names_read == ["a"]
    assert result.sources == [[], [(0, 1)], [(1, 0), (0, 1)]]
    assert result.last_writers == {"w": (0, 0), "x": (2, 0), "a": (1, 0)}


@pytest.mark.parametrize(
    ("bottom", "explanation"),
    [
        ("conv_1", "Did you mean 'conv1'?"),
        ("data", "Did you mean its top, 'conv1'?"),
        ("late", "produced later, by layer 'last' on line 4"),
        (
            "label",
            "Its producer, layer 'labels' on line 2, was filtered out: "
            "it has the rule include { phase: TRAIN stage: 'a' }, but the phase is TEST",
        ),
    ],
)
def test_an_unknown_bottom_is_explained(bottom, explanation):
    specs = chain(
        "data D: -> conv1",
        "labels D: -> label; include { phase: TRAIN stage: 'a' }",
        f"f F: conv1 {bottom} -> out",
        "last D: -> late",
    )
    filtered = filter_layers(specs, pb.NetState(phase=pb.TEST))
    with pytest.raises(Error) as raised:
        split_layers(filtered.kept, filtered.removed)
    message = str(raised.value)
    assert message.startswith(f"net.prototxt:3: layer 'f' (F): Unknown bottom blob '{bottom}'")
    assert "bottom index 1" in message
    assert explanation in message


@st.composite
def graphs(draw):
    """Layers with repeated names, several tops, loss weights and in-place tops anywhere."""
    lines, blobs = ["d D: -> a b"], ["a", "b"]
    for index in range(draw(st.integers(1, 8))):
        bottoms = draw(st.lists(st.sampled_from(blobs), min_size=1, max_size=3))
        tops = [bottoms[0] if draw(st.booleans()) else f"t{index}"]
        tops += [f"u{index}"] * draw(st.integers(0, 1))
        weights = [draw(st.sampled_from([0, 0, 1, 4])) for _ in tops]
        name = draw(st.sampled_from(["same", f"f{index}"]))
        lines.append(f"{name} F: {' '.join(bottoms)} -> {' '.join(tops)}; loss_weight: {weights}")
        blobs += tops
    return lines


@settings(derandomize=True, max_examples=60, deadline=None)
@given(graphs())
def test_splitting_leaves_one_use_of_each_top_and_every_reader_its_source(lines):
    before = split_layers(chain(*lines))
    after = split_layers(before.layers)
    assert after.layers == before.layers
    assert all(top.count <= 1 for tops in after.tops for top in tops)

    def total_weight(result):
        return sum(top.loss_weight for tops in result.tops for top in tops)

    assert total_weight(after) == total_weight(before)

    wiring = wire(before.layers)
    written = [index for index, spec in enumerate(before.layers) if not spec.inserted]
    for index, expected in zip(written, before.sources, strict=True):
        for source, (layer, slot) in zip(wiring.sources[index], expected, strict=True):
            if before.layers[source.layer].inserted:
                source = wiring.sources[source.layer][0]
            assert source == (written[layer], slot)

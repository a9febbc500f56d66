"""Parameters: shared within a net and between nets, loaded from files, and saved to them."""

import numpy as np
import pytest
from support.layers import assert_close, build, check_gradients, named_blobs, net_case, parameters

from recaffe.errors import CaffeWarning, Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import parse_net
from recaffe.formats.weights import StoredBlob, StoredLayer
from recaffe.net import Network


def linear(outputs: int = 3, more: str = "") -> str:
    filler = 'weight_filler { type: "gaussian" }'
    return f"inner_product_param {{ num_output: {outputs} {filler} {more} }}"


def two_layers(first: str = "", second: str = "", outputs: int = 3, **options):
    lines = [
        f"a InnerProduct: x -> a; {linear()} {first}",
        f"b InnerProduct: a -> b; {linear(outputs)} {second}",
    ]
    return net_case(lines, {"x": (2, 3)}, **options)


def values(net: Network) -> dict:
    return {key: parameter.blob.data.tolist() for key, parameter in parameters(net).items()}


def stored(name: str, *shapes, legacy: bool = False) -> StoredLayer:
    blobs = [StoredBlob(np.full(shape, 7, np.float32), legacy=legacy) for shape in shapes]
    return StoredLayer(name, "InnerProduct", blobs)


@pytest.mark.parametrize("save", [Network.save, Network.save_hdf5])
@pytest.mark.parametrize("shared", ["", 'param { name: "w" }'])
def test_saved_weights_and_diffs_come_back(tmp_path, save, shared):
    first, second = (build(two_layers(shared, shared, seed=seed)) for seed in (1, 2))
    named_blobs(first)["a/0"].diff[...] = 5
    save(first, tmp_path / "weights", diffs=True)
    second.load_weights(tmp_path / "weights")
    assert values(second) == values(first)
    assert (named_blobs(second)["a/0"].diff == 5).all()


def test_a_caffemodel_holds_the_definitions_as_caffe_completes_them(tmp_path):
    lines = ["bn BatchNorm: x -> y", "loss EuclideanLoss: y x -> loss"]
    build(net_case(lines, {"x": (2, 3)})).save(tmp_path / "weights")
    saved = pb.NetParameter.FromString((tmp_path / "weights").read_bytes()).layer
    assert [layer.type for layer in saved] == ["Input", "Split", "BatchNorm", "EuclideanLoss"]
    assert all(layer.HasField("phase") and layer.phase == pb.TRAIN for layer in saved)
    assert [spec.lr_mult for spec in saved[2].param] == [0, 0, 0]
    assert saved[3].loss_weight == [1]


def test_every_mismatch_is_named_and_nothing_is_loaded():
    net = build(two_layers())
    before = values(net)
    with pytest.raises(Error) as raised:
        net.load_weights(
            [stored("a", (3, 3), (3,))], [stored("a", (3, 3)), stored("b", (3, 4), (3,))]
        )
    assert "'a' (InnerProduct): it has 2 blobs, but 1 are stored" in str(raised.value)
    assert "'b' (InnerProduct): blob 0 has the shape (3, 3), but is stored as (3, 4)" in str(
        raised.value
    )
    assert values(net) == before


def test_old_shapes_are_padded_on_the_left_only():
    net = build(two_layers())
    net.load_weights([stored(name, (1, 1, 3, 3), (1, 1, 1, 3), legacy=True) for name in "ab"])
    assert values(net)["b/1"] == [7, 7, 7]
    with pytest.raises(Error, match=r"stored as \(3, 3, 1, 1\)"):
        net.load_weights([stored("a", (3, 3, 1, 1), (1, 1, 1, 3), legacy=True)])


def test_layers_left_unfilled_are_named():
    net = build(two_layers())
    before = values(net)
    with pytest.warns(CaffeWarning, match="no weights for layer 'b'"):
        net.load_weights([stored("a", (3, 3), (3,)), stored("other", (1,))])
    assert values(net)["a/1"] == [7, 7, 7]
    assert values(net)["b/0"] == before["b/0"]


@pytest.mark.filterwarnings("error")
def test_several_files_may_fill_a_net_together():
    net = build(two_layers())
    net.load_weights([stored("a", (3, 3), (3,))], [stored("b", (3, 3), (3,))])
    assert values(net)["a/1"] == values(net)["b/1"] == [7, 7, 7]


def test_weights_for_no_layer_are_an_error():
    with pytest.raises(Error, match=r"has them for layer 'other'.*wants them for layers 'a', 'b'"):
        build(two_layers()).load_weights([stored("other", (1,))])


def test_loading_at_the_start_fills_the_rest_as_usual():
    definition = parse_net(two_layers().text)
    loaded, plain = (Network(definition, initialize=False) for _ in range(2))
    plain.context.seed = loaded.context.seed
    with pytest.warns(CaffeWarning, match="layer 'b'"):
        loaded.initialize([stored("a", (3, 3), (3,))])
    plain.initialize()
    assert values(loaded)["a/0"] == [[7] * 3] * 3
    assert values(loaded)["b/0"] == values(plain)["b/0"]
    assert np.all(values(plain)["b/0"])


def test_blobs_in_the_definition_replace_the_filler():
    def net_with(blobs: str) -> Network:
        line = f"fc InnerProduct: x -> y; {linear(1, 'bias_term: false')} blobs {{ {blobs} }}"
        return Network(parse_net(net_case([line], {"x": (1, 2)}).text))

    assert values(net_with("shape { dim: [1, 2] } data: [4, 5]")) == {"fc/0": [[4, 5]]}
    with pytest.raises(Error, match="`blobs` in its definition do not fit"):
        net_with("shape { dim: 1 } data: 4")


def test_a_shared_parameter_has_one_value_and_the_summed_gradient():
    case = two_layers('param { name: "w" }', 'param { name: "w" decay_mult: 3 }')
    net = build(case)
    assert list(parameters(net)) == ["a/0", "a/1", "b/1"]
    assert parameters(net)["a/0"].decay_mult == 3
    assert_close(net.layers[2].blobs[0].data, net.layers[1].blobs[0].data, tolerance=0)
    check_gradients(case)


@pytest.mark.parametrize(
    "second",
    [
        "InnerProduct: x -> b; inner_product_param { num_output: 9 axis: 2 }",
        "Convolution: x -> b; convolution_param { num_output: 12 kernel_size: 1 }",
        "Scale: x -> b; scale_param { axis: 0 num_axes: -1 }",
    ],
)
def test_permissive_sharing_lets_each_layer_keep_its_shape(second):
    def case(mode: str):
        lines = [f'a InnerProduct: x -> a; {linear(3)} param {{ name: "w" }}']
        lines.append(f'b {second} param {{ name: "w" share_mode: {mode} }}')
        return net_case(lines, {"x": (3, 3, 2, 2)})

    check_gradients(case("PERMISSIVE"))
    with pytest.raises(Error, match="Set share_mode: PERMISSIVE"):
        build(case("STRICT"))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (
            two_layers('param { name: "w" }', 'param { name: "w" }', 4),
            r"\(4, 3\) here, but \(3, 3\)",
        ),
        (
            two_layers('param { name: "w" lr_mult: 1 }', 'param { name: "w" lr_mult: 2 }'),
            "lr_mult 2",
        ),
        (two_layers("", "param {} param {} param {}"), "3 `param` entries, but only 2"),
    ],
)
def test_param_entries_that_cannot_hold(case, message):
    with pytest.raises(Error, match=f"layer 'b'.*{message}"):
        build(case)


def test_nets_that_share_weights_see_each_others_writes_but_keep_their_diffs():
    first, second = (build(two_layers(seed=seed)) for seed in (1, 2))
    second.forward()
    second.share_weights(first)
    named_blobs(second)["x"].data[...] = named_blobs(first)["x"].data
    named_blobs(first)["b/0"].data[...] *= 2
    for net in (first, second):
        net.forward()
    assert_close(named_blobs(second)["b"].data, named_blobs(first)["b"].data)
    named_blobs(second)["b"].diff[...] = 1
    second.backward()
    assert not named_blobs(first)["b/0"].diff.any()


def test_nets_of_other_shapes_share_nothing():
    first, second = build(two_layers(seed=1)), build(two_layers(outputs=4, seed=2))
    before = values(second)
    with pytest.raises(Error, match=r"cannot share.*\n.*layer 'b'"):
        second.share_weights(first)
    assert values(second) == before


def test_a_reshaped_parameter_is_refused_before_it_is_used():
    net = build(two_layers())
    named_blobs(net)["b/0"].reshape(2, 2)
    with pytest.raises(Error, match=r"layer 'b'.*were reshaped"):
        net.forward()

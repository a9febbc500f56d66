"""Where Caffe 1.0 gives a wrong number or aborts on valid input, the right value."""

import numpy as np
import pytest
from support.layers import (
    assert_close,
    build,
    check_gradients,
    check_layer,
    forward,
    labels,
    layer_case,
    named_blobs,
    net_case,
    run,
)

import caffe

LINEAR = "inner_product_param { num_output: 3 }"


def loaded(tmp_path, case, name="net.prototxt") -> caffe.Net:
    (tmp_path / name).write_text(case.text)
    return caffe.Net(str(tmp_path / name), case.phase)


def solver_of(tmp_path, case, fields: str) -> caffe.Solver:
    path = tmp_path / "solver.prototxt"
    path.write_text(
        f"net_param {{ {case.text} }} snapshot_prefix: '{tmp_path.as_posix()}/' {fields}", "utf-8"
    )
    return caffe.get_solver(str(path))


@pytest.mark.parametrize(
    "first", ["Sigmoid", "TanH", "Exp", "Softmax", "ELU", "Swish", "LRN", "MVN"]
)
@pytest.mark.parametrize("later", ["Dropout", "ReLU", "Scale", "BatchNorm", "AbsVal"])
def test_a_later_in_place_layer_does_not_spoil_the_gradient(first, later):
    check_gradients(net_case([f"a {first}: x -> y", f"b {later}: y -> y"], {"x": (3, 2, 2, 2)}))


def test_the_gradient_survives_reshape_then_flatten():
    lines = ["a Reshape: x -> a; reshape_param { shape { dim: [2, 3, 2] } }", "b Flatten: a -> y"]
    case = net_case(lines, {"x": (2, 6)})
    assert_close(run(case)["x.diff"], case.random("y.diff", (2, 6)), tolerance=0)


def test_an_in_place_layer_on_an_alias_leaves_the_other_readers_alone():
    lines = ["flat Flatten: x -> flat", "relu ReLU: flat -> flat", "copy Power: x -> copy"]
    case = net_case(lines, {"x": (2, 3, 2)})
    assert_close(forward(case)[0], case.inputs["x"], tolerance=0)
    check_gradients(case)


def test_splitting_one_weighted_top_keeps_the_other_weights():
    lines = [
        "cut Slice: x -> a b; loss_weight: [2, 3]",
        "more Power: a -> c; loss_weight: 5",
    ]
    case = net_case(lines, {"x": np.array([[1.0, 10.0]])}, forced=False, force_backward=True)
    results = run(case)
    assert results["(loss)"] == 2 + 30 + 5
    assert results["x.diff"].tolist() == [[7, 3]]


@pytest.mark.parametrize("written", ["", "loss_weight: 1"])
def test_a_consumed_loss_counts_its_own_weight_once(written):
    lines = [
        f"loss EuclideanLoss: x t -> loss; {written}",
        "more Power: loss -> more; loss_weight: 2",
    ]
    inputs = {"x": np.array([[4.0]]), "t": np.array([[0]])}
    case = net_case(lines, inputs, forced=False, force_backward=True)
    net = build(case)
    for _ in range(2):
        assert float(net.forward()) == 3 * 8
        net.backward()
        assert named_blobs(net)["x"].diff.item() == 3 * 4


@pytest.mark.parametrize("after", [[], ["double Power: y -> y; power_param { scale: 2 }"]])
def test_a_loss_weight_survives_growth_and_in_place_layers(after):
    lines = ["y Power: x -> y; loss_weight: 0.5", *after]
    net = build(net_case(lines, {"x": (2,)}, forced=False, force_backward=True))
    x = named_blobs(net)["x"]
    for size in (2, 50):
        x.reshape(size)
        x.data[...] = 1
        assert float(net.forward()) == 0.5 * size
        net.backward()
        assert (x.diff == 0.5).all()


def test_writing_a_loss_tops_diff_scales_loss_and_gradient():
    inputs = [np.array([[4.0]]), np.array([[0]])]
    net = build(layer_case("EuclideanLoss", "", inputs))
    blobs = named_blobs(net)
    blobs["y0"].diff[...] = 3
    assert float(net.forward()) == 3 * 8
    net.backward()
    assert blobs["x0"].diff.item() == 3 * 4


def test_a_branch_that_is_not_back_propagated_contributes_zero():
    lines = [
        f"fc InnerProduct: x -> y; {LINEAR}",
        "hinge HingeLoss: y label -> hinge; loss_weight: 0",
        "sum Reduction: y -> sum; loss_weight: 1",
    ]
    net = build(net_case(lines, {"x": (2, 4), "label": labels((2,), 3)}, forced=False))
    blobs = named_blobs(net)
    blobs["y_fc_0_split_0"].diff[...] = 100
    net.forward()
    net.backward()
    assert (blobs["y"].diff == 1).all()


@pytest.mark.parametrize(
    "line", ["p Scale: x -> y", "p Parameter: -> y; parameter_param { shape { dim: 3 } }"]
)
def test_scale_at_batch_one_and_parameter_accumulate(line):
    lines = [line, "sum Reduction: y -> sum; loss_weight: 1"]
    net = build(net_case(lines, {"x": np.ones((1, 3))}, forced=False))
    for passes in (1, 2, 3):
        net.forward()
        net.backward()
        assert (named_blobs(net)["p/0"].diff == passes).all()


def test_eltwise_sums_in_place():
    case = net_case(["sum Eltwise: a b -> a"], {"a": np.array([1.0]), "b": np.array([10.0])})
    assert forward(case)[0].tolist() == [11]


@pytest.mark.parametrize("save", ["save", "save_hdf5"])
def test_layers_of_one_name_get_their_own_weights(tmp_path, save):
    lines = [f"fc InnerProduct: x -> a; {LINEAR}", f"fc InnerProduct: a -> b; {LINEAR}"]
    case = net_case(lines, {"x": (1, 3)})
    with pytest.warns(caffe.CaffeWarning, match="'fc'"):
        first, second = loaded(tmp_path, case), loaded(tmp_path, case)
        for index in (1, 2):
            first.layers[index].blobs[0].data[...] = index
        getattr(first, save)(str(tmp_path / "weights"))
        second.copy_from(str(tmp_path / "weights"))
    assert [second.layers[index].blobs[0].data.mean() for index in (1, 2)] == [1, 2]


def test_test_nets_share_weights_from_the_start_by_layer_and_by_name(tmp_path):
    random = 'inner_product_param { num_output: 3 weight_filler { type: "gaussian" } }'
    lines = [
        f'fc InnerProduct: x -> a; {random} param {{ name: "w" }} include {{ phase: TRAIN }}',
        f'twin InnerProduct: x -> a; {random} param {{ name: "w" }} include {{ phase: TEST }}',
        f"both InnerProduct: a -> b; {random} loss_weight: 1",
    ]
    fields = "test_iter: 1 test_interval: 100 test_initialization: false base_lr: 0.1"
    solver = solver_of(tmp_path, net_case(lines, {"x": (1, 3)}), fields + ' lr_policy: "fixed"')
    solver.net.blobs["x"].data[...] = 1
    for _ in range(2):
        train, test = solver.net.params, solver.test_nets[0].params
        assert (train["fc"][0].data == test["twin"][0].data).all()
        assert (train["both"][0].data == test["both"][0].data).all()
        solver.step(1)


def test_poly_stops_learning_past_max_iter(tmp_path):
    case = net_case(["p Parameter: -> p; parameter_param { shape { dim: 1 } } loss_weight: 1"], {})
    solver = solver_of(tmp_path, case, 'base_lr: 1 lr_policy: "poly" power: 0.5 max_iter: 1')
    solver.step(4)
    assert solver.net.params["p"][0].data.item() == -1


@pytest.mark.parametrize("scores", [[np.nan, 0], [1, np.nan], [np.nan, np.nan]])
def test_a_nan_score_is_a_miss(scores):
    assert forward(layer_case("Accuracy", "", [np.array([scores]), np.array([0])])) == [0]


def test_hdf5_snapshots_of_layers_with_a_slash_in_their_names(tmp_path):
    case = net_case([f"block/fc InnerProduct: x -> y; {LINEAR} loss_weight: 1"], {"x": (1, 2)})
    fields = 'base_lr: 1 lr_policy: "fixed" snapshot_format: HDF5'
    first, second = solver_of(tmp_path, case, fields), solver_of(tmp_path, case, fields)
    first.net.params["block/fc"][0].data[...] = 5
    first.snapshot()
    second.restore(str(next(tmp_path.glob("*.solverstate.h5"))))
    assert (second.net.params["block/fc"][0].data == 5).all()


@pytest.mark.parametrize(
    ("type", "fields", "bottoms"),
    [
        ("Accuracy", "", [(4, 3), labels((4,), 3)]),
        ("ArgMax", "", [(4, 3)]),
        ("BatchReindex", "", [(4, 3), labels((5,), 4)]),
        ("Embed", "embed_param { input_dim: 3 num_output: 2 }", [np.array([0.5, 2.5])]),
        ("Filter", "", [(3, 2), np.array([1, 0, 1])]),
        ("InfogainLoss", "", [(4, 3), labels((4,), 3), labels((3, 3), 5)]),
        ("Threshold", "", [(4, 3)]),
    ],
)
def test_force_backward_reaches_every_layer(type, fields, bottoms):
    check_gradients(layer_case(type, fields, bottoms))


def test_an_in_place_layer_on_a_blob_that_an_earlier_layer_read():
    lines = ["early TanH: x -> early", "relu ReLU: x -> x", "late Power: x -> late"]
    case = net_case(["in Power: data -> x", *lines], {"data": (3, 4)})
    early, late = forward(case)
    assert_close(early, np.tanh(case.inputs["data"]))
    assert_close(late, np.maximum(case.inputs["data"], 0))
    check_gradients(case)


def test_stochastic_pooling_runs_on_the_cpu():
    x = np.array([[[[0, 0], [3.0, 0]]]])
    results = run(layer_case("Pooling", "pooling_param { pool: STOCHASTIC kernel_size: 2 }", [x]))
    assert results["y0"].item() == 3
    assert ((results["x0.diff"] != 0) == (x != 0)).all()


@pytest.mark.parametrize("weights", ["", "loss_weight: [1, 0]"])
def test_softmax_loss_gives_its_probabilities_as_a_second_top(weights):
    case = layer_case("SoftmaxWithLoss", weights, [(4, 3), labels((4,), 3)], 2, forced=False)
    scores, truth = case.bottoms
    net = build(case)
    loss = float(net.forward())
    p = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    assert_close(named_blobs(net)["y1"].data, p)
    assert loss == pytest.approx(-np.log(p[range(4), truth]).mean(), rel=1e-5)


def test_reshape_takes_numpy_integers(tmp_path):
    net = loaded(tmp_path, layer_case("ReLU", "", [(1, 2)]))
    net.blobs["x0"].reshape(*np.array([3, 4]))
    assert net.forward()["y0"].shape == (3, 4)


def test_net_spec_gives_deconvolution_the_convolution_keywords():
    data = caffe.layers.Input(shape={"dim": [1, 1, 2, 2]})
    layer = caffe.layers.Deconvolution(data, num_output=2, kernel_size=3).to_proto().layer[-1]
    assert (layer.convolution_param.num_output, layer.convolution_param.kernel_size) == (2, [3])


@pytest.mark.parametrize(
    ("type", "others"),
    [
        ("EuclideanLoss", [(2, 48)]),
        ("HingeLoss", [np.array([0, 47])]),
        ("MVN", []),
        ("PReLU", []),
    ],
)
def test_more_than_four_axes(type, others):
    check_layer(layer_case(type, "", [(2, 3, 2, 4, 2), *others]))

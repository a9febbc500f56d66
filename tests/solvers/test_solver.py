"""The Solver as scripts use it: its nets, members, new rules and policies, errors and warnings."""

import gc
import math
import re
import weakref

import numpy as np
import pytest
from google.protobuf import text_format
from support import solver_cases as cases
from support.training import weights_of, write_run

import caffe
from caffe.proto import caffe_pb2
from recaffe.solvers import registry

pytestmark = pytest.mark.filterwarnings("error::recaffe.errors.CaffeWarning", "ignore:BatchNorm")

LINE = """
layer { name: "in" type: "DummyData" top: "x" top: "y" dummy_data_param {
  shape { dim: 2 dim: 3 } shape { dim: 2 dim: 1 }
  data_filler { value: 1 } data_filler { value: 2 } } }
layer { name: "fc" type: "InnerProduct" bottom: "x" top: "fc"
  inner_product_param { num_output: 1 weight_filler { value: 0.25 } } }
layer { name: "loss" type: "EuclideanLoss" bottom: "fc" bottom: "y" top: "loss" }
"""
BASIC = 'base_lr: 0.1 lr_policy: "fixed" snapshot_after_train: false '


def definition(fields="", net=LINE):
    """`BASIC` and the net, overridden by `fields`."""
    text = BASIC + (f"net_param {{ {net} }} " if net else "") + fields
    return text_format.Merge(text, caffe_pb2.SolverParameter())


def rates(fields, count):
    solver = caffe.get_solver(definition(fields))
    seen = []
    solver.add_callback(lambda: seen.append(solver.lr), lambda: None)
    solver.step(count)
    return seen


def test_a_message_is_copied_and_the_type_picks_the_class():
    param = definition("solver_type: ADAM max_iter: 5")
    solver = caffe.get_solver(param)
    solver.param.base_lr = 0.5
    assert isinstance(solver, caffe.AdamSolver)
    assert isinstance(solver, caffe.SGDSolver)
    assert (solver.lr, param.base_lr) == (0.5, pytest.approx(0.1))
    assert repr(solver) == "<AdamSolver of net '' at iteration 0 of 5>"


def test_a_net_spec_and_keywords_need_no_file():
    spec = caffe.NetSpec()
    spec.x = caffe.layers.DummyData(shape={"dim": [1, 1]}, data_filler={"value": 1})
    spec.fc = caffe.layers.InnerProduct(
        spec.x, num_output=1, bias_term=False, weight_filler={"value": 3}, loss_weight=1
    )
    solver = caffe.get_solver(spec, type="Nesterov", base_lr=0.5, momentum=0.5)
    solver.step(1)
    assert solver.net.params["fc"][0].data.item() == 3 - 1.5 * 0.5
    assert caffe.SGDSolver(definition("stepvalue: 1"), stepvalue=[2, 3]).param.stepvalue == [2, 3]
    assert caffe.get_solver(definition('train_net: "x"', net=""), net=spec).net.outputs == ["fc"]
    with pytest.raises(TypeError, match=r"no field 'base_rl'. Did you mean 'base_lr'"):
        caffe.SGDSolver(spec, base_rl=1)


def test_poly_gives_zero_past_max_iter():
    expected = [0.1, 0.1 * math.sqrt(0.5), 0, 0]
    assert rates('lr_policy: "poly" power: 0.5 max_iter: 2', 4) == pytest.approx(expected)


def test_cosine_falls_to_min_lr_and_stays():
    expected = [0.1, 0.08, 0.04, 0.02, 0.02]
    assert rates('lr_policy: "cosine" min_lr: 0.02 max_iter: 3', 5) == pytest.approx(expected)


def test_warm_up_scales_any_policy():
    fields = 'lr_policy: "exp" gamma: 0.5 warmup_iter: 2 warmup_start_factor: 0.2'
    assert rates(fields, 4) == pytest.approx([0.02, 0.03, 0.025, 0.0125])


def test_reading_the_rate_does_not_advance_multistep():
    solver = caffe.get_solver(definition('lr_policy: "multistep" gamma: 0.5 stepvalue: [0, 0, 0]'))
    assert [solver.lr, solver.lr] == pytest.approx([0.05, 0.05])


def test_passes_and_apply_update_make_a_step_through_held_arrays():
    stepped, by_hand = (caffe.SGDSolver(definition("momentum: 0.5")) for _ in range(2))
    stepped.step(3)
    weights = by_hand.net.params["fc"][0].data
    for _ in range(3):
        by_hand.net.clear_param_diffs()
        by_hand.net.forward()
        by_hand.net.backward()
        by_hand.apply_update()
    assert by_hand.iter == 3
    np.testing.assert_array_equal(weights, stepped.net.params["fc"][0].data)


def test_a_callback_sees_and_changes_the_gradients():
    solver = caffe.get_solver(definition())
    gradient = solver.net.params["fc"][0].diff
    seen = []

    def on_gradients_ready():
        seen.append(gradient.copy())
        gradient[...] = [[1, 0, -1]]

    solver.add_callback(lambda: seen.append(gradient.copy()), on_gradients_ready)
    solver.step(1)
    np.testing.assert_allclose(seen, [[[0, 0, 0]], [[-1.25] * 3]], rtol=1e-6)
    np.testing.assert_allclose(solver.net.params["fc"][0].data, [[0.15, 0.25, 0.35]], rtol=1e-6)


def test_test_nets_come_in_caffes_order_each_in_its_state(tmp_path):
    staged = 'layer { name: "%s" type: "DummyData" top: "%s" include { %s } %s }'
    shape = "dummy_data_param { shape { dim: 1 } }"
    extras = "".join(
        staged % (name, name, rule, shape)
        for name, rule in [("a", "stage: 'a' stage: 'own'"), ("high", "min_level: 2")]
    )
    (tmp_path / "file.prototxt").write_text('name: "file"' + LINE)
    fields = f"""
        test_net: "{tmp_path.as_posix()}/file.prototxt" test_net_param {{ name: "inline" {LINE} }}
        test_iter: [1, 1, 1, 1] test_interval: 5 train_state {{ level: 2 }}
        test_state {{}} test_state {{}} test_state {{ stage: "a" }} test_state {{ level: 3 }}
    """
    shared = 'name: "shared" state { stage: "own" }' + LINE + extras
    solver = caffe.get_solver(definition(fields, shared))
    assert [repr(net).split("'")[1] for net in solver.test_nets[:3]] == ["inline", "file", "shared"]
    outputs = [net.outputs for net in (solver.net, *solver.test_nets[2:])]
    assert outputs == [["high", "loss"], ["a", "loss"], ["high", "loss"]]


def test_test_nets_share_the_weights_before_any_test(tmp_path):
    solver = caffe.get_solver(write_run(tmp_path, test_initialization="false"))
    solver.step(2)
    np.testing.assert_array_equal(weights_of(solver.test_nets[0]), weights_of(solver.net))


def test_weights_fill_train_and_test_only_layers_from_several_files(tmp_path):
    extra = """layer { name: "probe" type: "InnerProduct" bottom: "x" top: "probe"
        include { phase: TEST } inner_product_param { num_output: 1 } }
        layer { name: "other" type: "InnerProduct" bottom: "x" top: "other"
        inner_product_param { num_output: 1 } }"""
    whole = text_format.Merge(LINE + extra, caffe_pb2.NetParameter())
    for value, names in enumerate([("fc", "probe"), ("other",)], start=3):
        part = caffe_pb2.NetParameter(layer=[x for x in whole.layer if x.name in ("in", *names)])
        net = caffe.Net(part, caffe.TEST)
        for name in names:
            net.params[name][0].data[...] = value
        net.save(tmp_path / f"{value}.caffemodel")
    folder = tmp_path.as_posix()
    fields = (
        f'test_iter: 1 test_interval: 1 weights: "{folder}/3.caffemodel, {folder}/4.caffemodel"'
    )
    solver = caffe.get_solver(definition(fields, LINE + extra))
    params = solver.test_nets[0].params
    assert [params[name][0].data[0, 0] for name in ("fc", "probe", "other")] == [3, 3, 4]
    assert solver.net.params["other"][0].data[0, 0] == 4


def test_a_seed_repeats_a_run_and_lean_gives_the_same(tmp_path):
    solvers = [caffe.get_solver(write_run(tmp_path), lean=lean) for lean in (False, False, True)]
    for solver in solvers:
        solver.step(5)
    first, second, lean = (weights_of(solver.net) for solver in solvers)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(lean, first, rtol=0, atol=1e-5 * np.abs(first).max())


def test_a_registered_rule_gets_prepared_gradients_and_saved_history(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "registry", dict(registry.registry))
    monkeypatch.setitem(cases.RULES, "Mine", cases.RULES["SGD"])

    @caffe.register_solver("Mine")
    class Mine(caffe.Solver):
        def compute_step(self, gradient, history, rate):
            history[0][...] = self.param.momentum * history[0] + rate * gradient
            return history[0]

    def make(rule):
        return cases.make_solver(caffe, str(tmp_path), rule, "accumulated_clipped_l1")

    built_in, mine, resumed = make("SGD"), make("Mine"), make("Mine")
    built_in.step(6)
    mine.step(3)
    mine.snapshot()
    resumed.restore(tmp_path / "run_iter_3.solverstate")
    resumed.step(3)
    assert type(resumed) is Mine
    np.testing.assert_allclose(cases.outcome(resumed), cases.outcome(built_in), atol=1e-6)
    with pytest.raises(caffe.Error, match="'SGD' is already registered"):
        caffe.register_solver("SGD", Mine)


def test_a_dropped_solver_is_freed_at_once_and_its_net_lives_on():
    solver = caffe.get_solver(definition())
    solver.step(1)
    net, watcher = solver.net, weakref.ref(solver)
    gc.disable()
    try:
        del solver
        assert watcher() is None
    finally:
        gc.enable()
    assert net.forward()["loss"] == pytest.approx(0.75**2 / 2)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ('type: "adam"', "Unknown solver type 'adam'. Did you mean 'Adam'"),
        ('lr_policy: "setp"', "Unknown lr_policy 'setp'. Did you mean 'step'"),
        ('lr_policy: ""', "lr_policy is not set"),
        ('lr_policy: "step"', "needs a stepsize above 0"),
        ('lr_policy: "poly"', "needs a max_iter above 0"),
        ('lr_policy: "exp" gamma: -1', "needs a gamma of 0 or more"),
        ("base_lr: nan", "base_lr must be a finite number"),
        ("iter_size: 0", "iter_size must be 1 or more"),
        ("average_loss: 0", "average_loss must be 1 or more"),
        ("display: -1", "display must be 0 or more"),
        ('regularization_type: "l3"', "'L2' or 'L1'"),
        ('type: "AdaGrad" momentum: 0.9', "Momentum cannot be used with AdaGrad"),
        ('type: "RMSProp" rms_decay: 1', "rms_decay of at least 0 and below 1"),
        ('type: "Adam" momentum: 1', "momentum of at least 0 and below 1"),
        ('train_net: "x"', "Both net_param and train_net"),
        ("test_net_param {}", "Each test net needs a test_iter"),
        ("test_iter: 1 test_interval: 1 test_state {} test_state {}", "one for each test net"),
    ],
)
def test_a_bad_field_is_refused_before_any_step(tmp_path, fields, message):
    path = tmp_path / "solver.prototxt"
    path.write_text(str(definition(fields)))
    with pytest.raises(caffe.Error, match=f"^{re.escape(str(path))}: .*{message}"):
        caffe.get_solver(path).step(1)


def test_a_solver_needs_a_train_net():
    with pytest.raises(caffe.Error, match="No train net"):
        caffe.get_solver(definition(net=""))


def only_warning(action):
    with pytest.warns(caffe.CaffeWarning) as caught:
        action()
    (warning,) = caught
    return str(warning.message)


def test_a_class_that_overrides_the_files_type_warns():
    message = only_warning(lambda: caffe.SGDSolver(definition('type: "Adam"')))
    assert "'Adam', but SGDSolver trains with SGD" in message


def test_training_from_zero_weights_warns_once():
    solver = caffe.get_solver(definition(net=LINE.replace("weight_filler { value: 0.25 }", "")))
    message = only_warning(lambda: [solver.step(1) for _ in range(2)])
    assert "all-zero weights in layer 'fc'" in message


def test_a_nan_loss_warns_once_and_names_the_first_bad_blob():
    solver = caffe.get_solver(definition())
    solver.step(2)
    solver.net.params["fc"][0].data[0, 1] = np.nan
    message = only_warning(lambda: solver.step(3))
    assert "NaN at iteration 2" in message
    assert "'fc'" in message


def test_a_clamped_softmax_loss_warns():
    net = LINE.replace("EuclideanLoss", "SoftmaxWithLoss").replace("num_output: 1", "num_output: 3")
    solver = caffe.get_solver(definition(net=net))
    solver.net.params["fc"][0].data[0] = 1000
    assert "87.3365" in only_warning(lambda: solver.step(2))

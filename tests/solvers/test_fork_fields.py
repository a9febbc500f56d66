"""The solver fields and policies of SSD's, NVIDIA's and Intel's forks, against their formulas."""

import math
import subprocess
import sys

import numpy as np
import pytest
from support.training import weights_of, write_run

import caffe
from caffe import layers
from recaffe.formats import caffe_pb2 as pb
from recaffe.report.logs import BY_CLASS, Series, parse_log


def solver_of(**fields):
    """The loss is x . w, so a test sets the gradient of w by setting x."""
    n = caffe.NetSpec()
    n.x = layers.Input(shape={"dim": [1, 2]})
    n.y = layers.InnerProduct(
        n.x, num_output=1, bias_term=False, weight_filler={"value": 2}, loss_weight=1,
        param={"lr_mult": fields.pop("lr_mult", 1)},
    )  # fmt: skip
    return caffe.get_solver(n, **{"base_lr": 0.1, "max_iter": 4} | fields)


def rates(steps=6, **fields):
    """The rates that the steps really use."""
    solver, found = solver_of(**fields), []
    solver.net.blobs["x"].data[...] = 1
    for _ in range(steps):
        announced = solver.lr
        solver.step(1)
        found.append(solver.net.params["y"][0].diff[0, 0])
        assert announced == pytest.approx(found[-1])
    return found


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"lr_policy": "poly", "power": 1, "min_lr": 0.05}, [1, 0.875, 0.75, 0.625, 0.5, 0.5]),
        ({"lr_policy": "exp", "gamma": 0.5, "min_lr": 0.02}, [1, 0.5, 0.25, 0.2, 0.2, 0.2]),
        (
            {"lr_policy": "exp", "gamma": 0.5, "rampup_interval": 4, "rampup_lr": 0.02},
            [0.2, 0.25, 0.4, 0.65, 1 / 16, 1 / 32],
        ),
        (
            {"lr_policy": "exp", "gamma": 0.5, "warmup_iter": 4, "warmup_start_lr": 0.02},
            [0.2, 0.4, 0.6, 0.8, 1 / 16, 1 / 32],
        ),
        (
            {"lr_policy": "multifixed", "stagelr": [0.01, 0.3, 0.02], "stageiter": [1, 2, 3]},
            [0.1, 0.1, 3, 0.2, 0.2, 0.2],
        ),
    ],
)
def test_rates(fields, expected):
    assert rates(**fields) == pytest.approx([each / 10 for each in expected])


LOSSES = [5, 4, 4, 6, 3, 3.5, 3, 9, 9, 9, 9, 9, 9]


def plateau_drops(solver, start=0, end=None, by_hand=False):
    """How often the rate was halved, at each of some steps that are made to have `LOSSES`."""
    drops, weights = [], solver.net.params["y"][0]
    for loss in LOSSES[start:end]:
        solver.net.blobs["x"].data[...], weights.data[...] = (1, 0), loss
        if by_hand:
            solver.net.clear_param_diffs()
            solver.net.forward()
            solver.net.backward()
            solver.apply_update()
        else:
            solver.step(1)
        drops.append(round(math.log2(0.1 / weights.diff[0, 0])))
    return drops


PLATEAU = {"lr_policy": "plateau", "gamma": 0.5, "plateau_winsize": [3, 2]}


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_new_low_puts_off_the_drop_of_its_own_step(by_hand):
    assert plateau_drops(solver_of(**PLATEAU), by_hand=by_hand) == [0] * 7 + [1, 1] + [2] * 4


@pytest.mark.parametrize("format", ["BINARYPROTO", "HDF5"])
@pytest.mark.parametrize("pause", [5, 6, 10])
def test_plateau_resumes_with_its_low_its_clock_and_its_smoothing(tmp_path, format, pause):
    fields = PLATEAU | {"average_loss": 3, "snapshot_format": format}
    first, second = (solver_of(snapshot_prefix=str(tmp_path / "a"), **fields) for _ in range(2))
    before = plateau_drops(first, end=pause)
    first.snapshot()
    second.restore(next(tmp_path.glob("*.solverstate*")))
    assert before + plateau_drops(second, pause) == [0] * 9 + [1, 1, 2, 2]


def test_the_forks_own_snapshot_restores_the_plateau(tmp_path):
    state = pb.SolverState(iter=7, minimum_loss=3, iter_last_event=5)
    state.history.add(shape={"dim": [1, 2]}, data=[0, 0])
    (tmp_path / "a.solverstate").write_bytes(state.SerializeToString())
    solver = solver_of(**PLATEAU)
    solver.restore(tmp_path / "a.solverstate")
    assert plateau_drops(solver, 7) == [0, 1, 1, 2, 2, 2]


@pytest.mark.parametrize(
    "fields", [PLATEAU | {"average_loss": 2, "plateau_winsize": [1, 2, 1]}, {"larc": True}]
)
def test_a_resumed_run_has_the_same_bits(tmp_path, fields):
    path = write_run(tmp_path, snapshot=5)
    whole, resumed = (caffe.get_solver(path, **fields) for _ in range(2))
    whole.step(12)
    resumed.restore(tmp_path / "snapshots" / "run_iter_5.solverstate")
    resumed.step(7)
    assert resumed.lr == whole.lr < 0.02
    assert np.array_equal(weights_of(resumed.net), weights_of(whole.net))


def _larc(w, g, momentum):
    return (1 - momentum) * 0.5 * np.linalg.norm(w) / np.linalg.norm(g)


#: For step t, with weights w and gradient g: the rate, the momentum and the decay.
STEPS = {
    "larc": ({"larc": True, "larc_eta": 0.5}, lambda t, w, g: (0.1 * _larc(w, g, 0.8), 0.8, 0.1)),
    "larc that clips": (
        {"larc": True, "larc_eta": 0.5, "larc_policy": "clip", "lr_mult": 7},
        lambda t, w, g: (min(0.1, _larc(w, g, 0.8)), 0.8, 0.1),
    ),
    "larc when frozen": ({"larc": True, "lr_mult": 0}, lambda t, w, g: (0, 0.8, 0.1)),
    "lars": (
        {"local_lr_auto": True, "local_gw_ratio": 0.5, "iter_size": 2},
        lambda t, w, g: (0.05 / (np.linalg.norm(g) / np.linalg.norm(w) + 0.1), 0.8, 0.1),
    ),
    "poly momentum": (
        {"momentum_policy": "poly", "max_momentum": 0.96, "momentum_power": 2},
        lambda t, w, g: (0.1, 0.8 + 0.01 * t * t, 0.1),
    ),
    "opt momentum": ({"momentum_policy": "opt"}, lambda t, w, g: (0.1, 0.708772, 0.1)),
    "poly decay": (
        {"weight_decay_policy": "poly", "max_weight_decay": 0.5},
        lambda t, w, g: (0.1, 0.8, 0.1 + 0.1 * t),
    ),
    "no update": ({"disabled_update": True}, lambda t, w, g: (0, 0, 0)),
}


@pytest.mark.parametrize("name", STEPS)
def test_steps(name):
    fields, numbers = STEPS[name]
    solver = solver_of(momentum=0.8, weight_decay=0.1, **fields)
    w, history = np.full(2, 2.0), 0
    for t, g in enumerate(np.array([(3, -4), (0.1, 0.2), (-5, 1), (1, 1)])):
        solver.net.blobs["x"].data[...] = g
        solver.step(1)
        rate, momentum, decay = numbers(t, w, g)
        history = momentum * history + rate * (g + decay * w)
        w = w - history
        assert solver.net.params["y"][0].data[0] == pytest.approx(w, rel=1e-5)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"lr_policy": "plateau"}, "needs a plateau_winsize"),
        ({"lr_policy": "multifixed", "stagelr": [1]}, "there are 1 and 0"),
        ({"min_lr": -1}, "min_lr must be 0 or more"),
        ({"warmup_iter": 2, "rampup_interval": 2}, "two kinds of warm-up"),
        ({"warmup_iter": 2, "warmup_start_lr": 0, "warmup_start_factor": 0.5}, "Keep one"),
        ({"larc": True, "type": "Adam"}, "larc works only with SGD"),
        ({"larc": True, "larc_turbo": True}, "larc_turbo, of NVIDIA's fork"),
        ({"larc": True, "larc_policy": "min"}, "'scale' or 'clip', not 'min'"),
        ({"momentum_policy": "poly", "max_iter": 0}, "needs a max_iter"),
        ({"eval_type": "segmentation"}, "eval_type must be"),
        ({"ap_version": "11-point"}, "ap_version must be"),
    ],
)
def test_refusals(fields, message):
    with pytest.raises(caffe.Error, match=message):
        solver_of(**fields).step(1)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"stagelr": [1], "stageiter": [1]}, 'no effect without lr_policy: "multifixed"'),
        ({"plateau_winsize": [1]}, "plateau_winsize will have no effect"),
        ({"warmup_start_factor": 0.5}, "no effect without warmup_iter"),
        ({"larc_eta": 1}, "no effect without larc: true"),
        ({"solver_data_type": "FLOAT16"}, "float32"),
        ({"test_iter": [1]}, "no test will run"),
        ({"test_iter": [1], "test_interval": 9, "eval_type": "detection"}, "no test net ends"),
    ],
)
def test_fields_that_will_do_nothing_warn(fields, message):
    with pytest.warns(caffe.CaffeWarning, match=message):
        assert rates(2, **fields) == pytest.approx([0.1, 0.1])


DETECTOR = """
import caffe
from caffe import layers
n = caffe.NetSpec()
n.found, n.label = layers.Input(shape=[{"dim": [1, 1, 3, 7]}, {"dim": [1, 1, 2, 8]}], ntop=2)
n.detection_eval = layers.DetectionEvaluate(n.found, n.label, num_classes=3)
n.other = layers.DummyData(shape={"dim": [1]}, data_filler={"value": 7})
solver = caffe.get_solver(
    caffe.layers.Parameter(shape={"dim": [1]}, loss_weight=1),
    test_net_param=[n.to_proto()], test_iter=[2],
    test_interval=4, test_offset=1, eval_type="detection", show_per_class_result=True,
    ap_version="MaxIntegral",
)
blobs = solver.test_nets[0].blobs
blobs["label"].data[0, 0] = [0, 1, 0, 0, 0, 0.5, 0.5, 0], [0, 1, 1, 0.5, 0.5, 1, 1, 0]
blobs["found"].data[0, 0, :, 1:] = [
    [1, 0.9, 0, 0, 0.1, 0.1], [1, 0.8, 0, 0, 0.5, 0.5], [1, 0.7, 0.5, 0.5, 1, 1]
]
caffe.init_log(0, True)
solver.step(6)
"""


def test_a_test_logs_precisions_that_plot_reads():
    """Two misses and then four hits, over both batches. Class 2 has nothing."""
    log = subprocess.run(
        [sys.executable, "-c", DETECTOR], capture_output=True, text=True, check=True
    )
    assert parse_log(log.stderr.splitlines(), "log").values == {
        Series("test", BY_CLASS, 1): {1: 0.666667, 5: 0.666667},
        Series("test", BY_CLASS, 2): {1: 0, 5: 0},
        Series("test", "detection_eval"): {1: 0.333333, 5: 0.333333},
        Series("test", "other"): {1: 7, 5: 7},
    }

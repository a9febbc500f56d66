"""Layers written in Python: how they are found, what they see, and what they may raise."""

import sys

import numpy as np
import pytest
from support.pycaffe_scripts import noise

import caffe
from caffe import layers as L
from caffe.proto import caffe_pb2
from recaffe import layer as core
from recaffe.backends import get_backend
from recaffe.cli import main
from recaffe.layers import python
from recaffe.net import Network

MODULE = """
import caffe

class Double(caffe.Layer):
    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = 2 * bottom[0].data

class Plain:
    pass
"""


@pytest.fixture(autouse=True)
def own_registries(monkeypatch):
    before = dict(core.own_types)
    monkeypatch.setattr(python, "replacements", dict(python.replacements))
    yield
    core.registry.clear()
    core.registry.update(before)


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / "user_layers.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield "user_layers"
    sys.modules.pop("user_layers", None)


def spec(type_name="Python", **keywords):
    n = caffe.NetSpec()
    n.x = L.DummyData(shape={"dim": [1, 2]}, data_filler={"value": 1.5})
    n.y = getattr(L, type_name)(n.x, **keywords)
    definition = n.to_proto()
    definition.force_backward = True
    return definition


def net_of(cls, phase=caffe.TEST, **keywords):
    caffe.register_layer("Mine", cls)
    return caffe.Net(spec("Mine", **keywords), phase)


class Gain(caffe.Layer):
    def setup(self, bottom, top):
        self.blobs.add_blob(2)
        self.gain = self.blobs[0].data
        self.gain[...] = 1

    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = bottom[0].data * self.gain

    def backward(self, top, propagate_down, bottom):
        self.blobs[0].diff[...] += (top[0].diff * bottom[0].data).sum(axis=0)
        bottom[0].diff[...] = top[0].diff * self.gain


@pytest.mark.parametrize(("phase", "name"), [(caffe.TRAIN, "TRAIN"), (caffe.TEST, "TEST")])
def test_the_phase_is_an_integer_that_prints_as_its_name(phase, name):
    layer = net_of(Gain, phase, python_param={"param_str": "a: 1"}).layers[1]
    assert layer.phase == phase and isinstance(layer.phase, int)
    assert str(layer.phase) == f"{layer.phase}" == name
    assert layer.param_str == layer.param_str_ == "a: 1"
    assert (layer.type, layer.layer_param.name) == ("Mine", "y")
    assert repr(layer) == "<Mine layer 'y' of class Gain>"


def test_a_solver_trains_a_parameter_through_the_view_that_the_layer_holds():
    caffe.register_layer("Mine")(Gain)
    settings = caffe_pb2.SolverParameter(
        net_param=spec("Mine", loss_weight=1), base_lr=0.1, lr_policy="fixed"
    )
    solver = caffe.SGDSolver(settings)
    solver.step(2)
    np.testing.assert_allclose(solver.net.blobs["y"].data, [[1.5 * 0.85] * 2], rtol=1e-6)
    np.testing.assert_allclose(solver.net.layers[1].gain, [0.7, 0.7], rtol=1e-6)


def test_parameters_move_to_the_backend_of_the_net():
    caffe.register_layer("Mine", Gain)
    network = Network(spec("Mine"), caffe.TEST, backend=get_backend("reference", dtype=np.float64))
    gain = network.nodes[1].layer.blobs[0].data
    assert (gain.dtype, gain.tolist()) == (np.float64, [1, 1])


def test_an_in_place_layer_that_writes_nothing_passes_both_ways_unchanged():
    class Watch(caffe.Layer):
        def __init__(self, param):
            self.seen = []

        def forward(self, bottom, top):
            self.seen.append(bottom[0].data.tolist())

        def backward(self, top, propagate_down, bottom):
            self.seen.append(top[0].diff.tolist())

    net = net_of(Watch, in_place=True)
    assert net.forward()["x"].tolist() == [[1.5, 1.5]]
    assert net.backward(["x"], x=[[2, 3]])["x"].tolist() == [[2, 3]]
    assert net.layers[1].seen == [[[1.5, 1.5]], [[2, 3]]]


def test_a_data_layer_may_change_its_batch_in_every_pass():
    class Growing(caffe.Layer):
        rows = 1

        def setup(self, bottom, top):
            top[0].reshape(1, 3)

        def forward(self, bottom, top):
            self.rows += 2
            top[0].reshape(self.rows, 3)
            top[0].data[...] = noise(0, self.rows, 3)

    caffe.register_layer("Growing", Growing)
    net = caffe.Net(L.ReLU(L.Growing()), caffe.TEST, lean=True)
    for rows in (3, 5, 7):
        np.testing.assert_array_equal(net.forward()["ReLU1"], noise(0, rows, 3).clip(0))


class OwnError(caffe.Error):
    pass


@pytest.mark.parametrize("method", ["__init__", "setup", "reshape", "forward", "backward"])
@pytest.mark.parametrize("kind", [ValueError, MemoryError, StopIteration, OwnError, SystemExit])
def test_an_exception_reaches_the_caller_as_it_is(method, kind):
    error = kind("mine")

    def fail(self, *arguments):
        raise error

    with pytest.raises(kind) as caught:
        net = net_of(type("Failing", (Gain,), {method: fail}))
        net.forward()
        net.backward()
    assert caught.value is error and error.args == ("mine",)


def test_numpy_still_reports_faults_in_a_users_layer():
    def divide(self, bottom, top):
        top[0].data[...] = bottom[0].data / 0

    with pytest.warns(RuntimeWarning, match="divide by zero"):
        net_of(type("Dividing", (Gain,), {"forward": divide})).forward()


def test_a_missing_backward_is_explained():
    net = net_of(type("Forward", (caffe.Layer,), {"forward": lambda *arguments: None}))
    net.forward()
    with pytest.raises(AttributeError, match="layer 'y' of class Forward> has no `backward`"):
        net.backward()


def test_a_name_is_taken_again_only_by_a_class_of_the_same_name():
    for _ in range(2):
        caffe.register_layer("Mine", type("Again", (Gain,), {}))
    assert "Mine" in caffe.layer_type_list()
    for name in ("Mine", "ReLU", "Python"):
        with pytest.raises(caffe.Error, match="already registered"):
            caffe.register_layer(name, Gain)
    with pytest.raises(TypeError, match=r"not a subclass of caffe\.Layer"):
        caffe.register_layer("Other", dict)


def test_the_command_line_runs_python_layers(module, tmp_path, capfd):
    definition = spec(module=module, layer="Double")
    (tmp_path / "net.prototxt").write_text(str(definition))
    caffe.Net(definition, caffe.TEST).save(tmp_path / "w.caffemodel")
    files = ["-model", f"{tmp_path}/net.prototxt", "-weights", f"{tmp_path}/w.caffemodel"]
    assert not main(["test", *files, "-iterations", "1"])
    assert "y = 3" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Doubel", "no class 'Doubel'. Did you mean 'Double'"),
        ("Plain", "not a subclass of caffe.Layer"),
        ("", "needs a module and a layer"),
    ],
)
def test_a_wrong_class_is_explained(module, name, message):
    with pytest.raises(caffe.Error, match=f"layer 'y'.*{message}"):
        caffe.Net(spec(module=module, layer=name), caffe.TEST)


def test_a_module_beside_the_prototxt_is_pointed_out(tmp_path):
    (tmp_path / "beside.py").write_text(MODULE)
    (tmp_path / "net.prototxt").write_text(str(spec(module="beside", layer="Double")))
    with pytest.raises(caffe.Error, match="add that folder to PYTHONPATH") as caught:
        caffe.Net(tmp_path / "net.prototxt", caffe.TEST)
    assert str(tmp_path) in str(caught.value)


def test_a_net_that_is_data_imports_nothing(module):
    with pytest.raises(caffe.Error, match=r"'user_layers'.*allow_python"):
        Network(spec(module=module, layer="Double"), caffe.TEST, allow_python=False)
    assert module not in sys.modules


def test_a_replacement_serves_only_when_the_module_cannot(module, tmp_path):
    def result(name, **options):
        network = Network(spec(module=name, layer="Double"), caffe.TEST, **options)
        network.forward()
        return network.blobs[1].data[0, 0]

    (tmp_path / "needy.py").write_text("import something_that_is_missing")
    for name in (module, "absent.module", "needy"):
        python.replaces(name, "Double")(core.registry["AbsVal"])
    assert result(module, allow_python=False) == result("absent.module") == 1.5
    assert result(module) == 3
    with pytest.raises(ModuleNotFoundError, match="something_that_is_missing"):
        result("needy")

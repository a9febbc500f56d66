"""Arrays from `.data` and `.diff` stay live, whatever the default backend fuses or packs."""

import gc

import numpy as np
import pytest
from support.pycaffe_scripts import fill, noise

import caffe
from caffe import layers as L
from caffe.proto import caffe_pb2
from recaffe.backends import get_backend
from recaffe.layer import registry
from recaffe.net import Network

SHAPE = (2, 3, 10, 10)


def definition():
    n = caffe.NetSpec()
    n.data = L.Input(shape={"dim": SHAPE})
    n.conv = L.Convolution(n.data, num_output=16, kernel_size=3, pad=1)
    n.norm = L.BatchNorm(n.conv, use_global_stats=True, in_place=True)
    n.scale = L.Scale(n.norm, bias_term=True, in_place=True)
    n.relu = L.ReLU(n.scale, in_place=True)
    n.wide = L.Convolution(n.relu, num_output=16, kernel_size=3, pad=1)
    n.sum = L.Eltwise(n.wide, n.relu)
    n.narrow = L.Convolution(n.sum, num_output=8, kernel_size=1)
    n.both = L.Concat(n.sum, n.narrow)
    # Not MAX: at a near-tie, two backends may send the gradient different ways.
    n.pool = L.Pooling(n.both, pool="AVE", kernel_size=2, stride=2)
    n.fc = L.InnerProduct(n.pool, num_output=4)
    net = n.to_proto()
    net.force_backward = True
    return net


def parameters(net):
    return [blob for blobs in net.params.values() for blob in blobs]


def randomised(net):
    for index, blob in enumerate(parameters(net)):
        blob.data[...] = noise(index, *blob.shape) / 8
    for blob in net.params["norm"][1:]:
        blob.data[...] += 1
    net.blobs["data"].data[...] = noise(99, *SHAPE)
    return net


def plain_copy(net):
    """A new net with the same numbers, after a forward pass on the reference backend."""
    plain = caffe.Net._wrap(Network(definition(), caffe.TEST, backend=get_backend("reference")))
    for source, target in zip(parameters(net), parameters(plain), strict=True):
        target.data[...] = source.data
    plain.after_forward(lambda index: None)  # a hook turns fusion off
    plain.forward(data=net.blobs["data"].data)
    return plain


def assert_close(array, expected):
    np.testing.assert_allclose(array, expected, rtol=1e-3, atol=1e-4)


@pytest.fixture
def net():
    return randomised(caffe.Net(definition(), caffe.TEST))


@pytest.fixture(params=[False, True], ids=["default", "lean"])
def either_net(request):
    return randomised(caffe.Net(definition(), caffe.TEST, lean=request.param))


def test_views_taken_before_any_pass_show_every_later_one(net):
    data = {name: blob.data[1] for name, blob in net.blobs.items()}
    diffs = {name: blob.diff[1] for name, blob in net.blobs.items()}
    for seed in range(5):
        data["data"][...] = noise(seed, *SHAPE[1:])
        net.forward()
        net.backward(fc=noise(seed, 2, 4))
        plain = plain_copy(net)
        plain.backward(fc=noise(seed, 2, 4))
        for name, blob in plain.blobs.items():
            assert_close(data[name], blob.data[1])
            assert_close(diffs[name], blob.diff[1])


@pytest.mark.parametrize("held", [True, False], ids=["held", "taken anew"])
def test_a_write_to_any_parameter_reaches_the_next_pass(either_net, held):
    net = either_net
    views = [blob.data.reshape(-1)[::2] for blob in parameters(net) if held]
    output = net.forward()["fc"]
    for index, blob in enumerate(parameters(net)):
        for _ in range(3):  # the later passes reuse what the first has worked out
            net.forward()
        before = output.copy()
        (views[index] if held else blob.data.reshape(-1)[::2])[...] += 0.125
        net.forward()
        assert np.abs(output - before).max() > 1e-3
        assert_close(output, plain_copy(net).blobs["fc"].data)


def test_a_last_write_counts_after_the_view_is_dropped(either_net):
    view = either_net.params["conv"][0].data[3]
    for _ in range(3):
        either_net.forward()
    view *= -2
    del view
    assert_close(either_net.forward()["fc"], plain_copy(either_net).blobs["fc"].data)


def test_a_blob_put_in_a_parameters_place_is_used(either_net):
    other = randomised(caffe.Net(definition(), caffe.TEST))
    other.params["wide"][0].data[...] *= -1
    for _ in range(3):
        either_net.forward()
    either_net.params["wide"][0] = other.params["wide"][0]
    assert_close(either_net.forward()["fc"], plain_copy(other).blobs["fc"].data)


def test_python_layers_and_hooks_see_and_change_the_same_numbers(monkeypatch):
    class Negate(caffe.Layer):
        def setup(self, bottom, top):
            top[0].reshape(*bottom[0].shape)
            self.views = bottom[0].data, top[0].data, bottom[0].diff, top[0].diff

        def forward(self, bottom, top):
            self.views[1][...] = -self.views[0]

        def backward(self, top, propagate_down, bottom):
            self.views[2][...] = -self.views[3]

    def negate_after_identity(net):
        view = net.blobs["odd"].data
        net.after_forward(lambda index: index == 2 and np.negative(view, out=view))
        return net

    def build(layer):
        n = caffe.NetSpec()
        n.data = L.Input(shape={"dim": SHAPE})
        n.odd = layer(L.Convolution(n.data, num_output=16, kernel_size=3))
        n.out = L.Convolution(n.odd, num_output=16, kernel_size=1)
        net = n.to_proto()
        net.force_backward = True
        return fill(caffe.Net(net, caffe.TEST))

    monkeypatch.setitem(registry, "Negate", None)
    del registry["Negate"]
    caffe.register_layer("Negate", Negate)
    python, built_in = build(L.Negate), build(lambda bottom: L.Power(bottom, scale=-1))
    hooked = negate_after_identity(build(L.Power))
    for seed in range(5):
        data, diff = noise(seed, *SHAPE), noise(seed, 2, 16, 8, 8)
        for net in (python, hooked):
            assert_close(net.forward(data=data)["out"], built_in.forward(data=data)["out"])
        assert_close(python.backward(out=diff)["data"], built_in.backward(out=diff)["data"])


def test_a_write_to_a_middle_blob_reaches_a_partial_pass(net):
    view = net.blobs["sum"].data
    net.forward()
    plain = plain_copy(net)
    view[:, 2] = plain.blobs["sum"].data[:, 2] = 5
    start = next(name for name, bottoms in net.bottom_names.items() if bottoms == ["sum"])
    assert_close(net.forward(start=start)["fc"], plain.forward(start=start)["fc"])


def test_held_weights_show_loading_and_shared_nets_see_writes(net, tmp_path):
    other = caffe.Net(definition(), caffe.TEST)
    other.share_with(net)
    net.save(tmp_path / "w.caffemodel")
    view, data = net.params["wide"][0].data, noise(99, *SHAPE)
    saved, first = view.copy(), other.forward(data=data)["fc"].copy()
    view[...] = 0
    assert_close(other.forward()["fc"], plain_copy(net).blobs["fc"].data)
    net.copy_from(tmp_path / "w.caffemodel")
    np.testing.assert_array_equal(view, saved)
    assert_close(other.forward()["fc"], first)


def test_pruning_through_a_held_view_works_between_solver_steps():
    def train(prune):
        net = definition()
        net.layer.add(name="loss", type="Reduction", bottom=["fc"], top=["loss"], loss_weight=[1])
        settings = caffe_pb2.SolverParameter(net_param=net, base_lr=1e-3, lr_policy="fixed")
        solver = caffe.SGDSolver(settings)
        prune(solver, randomised(solver.net).params["wide"][0])
        return solver.net.params["conv"][0].data, solver.net.params["wide"][0].data

    def in_a_callback(solver, blob):
        view = blob.data[::2]
        solver.add_callback(lambda: view.fill(0), lambda: None)
        solver.step(3)

    def in_a_loop(solver, blob):
        for _ in range(3):
            blob.data[::2] = 0
            solver.step(1)

    for got, expected in zip(train(in_a_callback), train(in_a_loop), strict=True):
        np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_random_script_sees_the_same_on_the_reference_backend(seed, lean):
    def run(net):
        rng, held, seen = np.random.default_rng(seed), [], []
        names = ["data", "fc"] if lean else list(net.blobs)
        blobs = [net.blobs[name] for name in names] + parameters(net)
        writable = [
            net.blobs["data"],
            *net.params["conv"],
            *net.params["scale"],
            net.layers[-1].blobs[0],
        ]
        for _ in range(60):
            action, pick = rng.integers(9), rng.integers(1000)
            if action == 0:
                held.append((writable[pick % len(writable)].data[...], True))
            elif action == 1:
                held.append((blobs[pick % len(blobs)].data[...], False))
            elif action == 2 and held:
                del held[pick % len(held)]
            elif action == 3 and held and held[pick % len(held)][1]:
                held[pick % len(held)][0][0] += 0.0625
            elif action == 4:
                writable[pick % len(writable)].data[-1] *= -1
            elif action == 5 and not lean:
                net.forward(end=net._layer_names[pick % len(net.layers)])
            elif action == 6:
                net.forward(data=noise(pick, *SHAPE))
                seen.append(net.backward(fc=noise(pick, 2, 4))["data"].copy())
            else:
                for _ in range(1 + pick % 4):
                    net.forward()
                seen += [view.copy() for view, _ in held] + [net.blobs["fc"].data.copy()]
        return seen

    net = randomised(caffe.Net(definition(), caffe.TEST, lean=lean))
    plain = plain_copy(net)
    for got, expected in zip(run(net), run(plain), strict=True):
        assert_close(got, expected)


def test_blobs_and_arrays_outlive_their_net():
    net = randomised(caffe.Net(definition(), caffe.TEST))
    row, plain = net.forward()["fc"][0], plain_copy(net)
    blob, weights = net.blobs["conv"], net.params["wide"][0]
    del net
    gc.collect()
    assert_close(row, plain.blobs["fc"].data[0])
    assert_close(blob.data, plain.blobs["conv"].data)
    np.testing.assert_array_equal(weights.data, plain.params["wide"][0].data)

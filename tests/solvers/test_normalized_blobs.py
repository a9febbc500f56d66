"""Blobs that a step leaves pointing at BatchNorm's saved input, against a solver with a hook."""

import numpy as np
import pytest

import caffe
from caffe import layers as L
from recaffe.settings import current_backend


def solvers(shape, scaled=True):
    """Two alike, the second of which runs layer by layer."""
    n = caffe.NetSpec()
    n.x = L.Input(shape={"dim": shape})
    filler = {"type": "gaussian", "std": 0.5}
    if len(shape) == 2:
        n.a = L.InnerProduct(n.x, num_output=shape[1], weight_filler=filler)
    else:
        n.a = L.Convolution(n.x, num_output=shape[1], kernel_size=1, weight_filler=filler)
    top = n.norm = L.BatchNorm(n.a, in_place=True)
    if scaled:
        top = n.scale = L.Scale(
            top, in_place=True, bias_term=True, filler=filler, bias_filler=filler
        )
    n.sum = L.Eltwise(n.x, top)
    n.relu = L.ReLU(n.sum, in_place=True)
    n.loss = L.Reduction(n.relu, operation=caffe.params.Reduction.SUMSQ, loss_weight=0.01)
    pair = [caffe.SGDSolver(n, base_lr=0.1, random_seed=1) for _ in range(2)]
    pair[1].net.after_forward(lambda index: None)
    return pair


def step(pair, seed):
    for solver in pair:
        x = solver.net.blobs["x"].data
        x[...] = np.random.default_rng(seed).standard_normal(x.shape) + 1
        solver.step(1)


def assert_same(pair):
    for name, blob in pair[0].net.blobs.items():
        np.testing.assert_allclose(
            blob.data, pair[1].net.blobs[name].data, 1e-4, 1e-4, err_msg=name
        )


@pytest.mark.parametrize("shape", [[6, 5], [2, 5, 3, 4], [4, 1, 3, 3]])
@pytest.mark.parametrize("scaled", [False, True])
def test_the_blob_holds_what_the_step_computed_with_the_weights_before_its_update(shape, scaled):
    pair = solvers(shape, scaled)
    step(pair, 0)
    if current_backend().name == "cpu":
        assert pair[0].net.blobs["a"].data_storage.current[0].array is None
    assert_same(pair)
    held = [solver.net.blobs["a"].data for solver in pair]
    step(pair, 1)
    np.testing.assert_allclose(*held, 1e-4, 1e-4)


@pytest.mark.parametrize(
    "call",
    [
        lambda net: net.forward(end="a"),
        lambda net: net.forward(start="norm"),
        lambda net: net.forward(start="scale"),
        lambda net: net.forward(start="sum"),
        lambda net: net.backward(),
        lambda net: net.blobs["x"].reshape(1, 5, 2, 2),
    ],
)
def test_other_calls_may_follow_a_step(call):
    pair = solvers([2, 5, 3, 4])
    for seed in range(2):
        step(pair, seed)
        for solver in pair:
            call(solver.net)
        assert_same(pair)

"""An LSTM's steps, against the reference."""

import numpy as np
import pytest
from support.kernels import assert_agrees
from support.layers import assert_close, build, named_blobs, net_case

from recaffe.formats import caffe_pb2 as pb
from recaffe.schedule import ops


@pytest.mark.parametrize("has_weights", [True, False])
def test_steps_forward_and_backward(cpu, has_weights):
    def operation(side):
        rng = side.rng
        steps, streams, size = (
            int(rng.choice(n)) for n in ([1, 2, 5], [0, 1, 3, 7], [1, 5, 16, 37])
        )
        x, gates, dx = (side.random((steps, streams, 4 * size)) for _ in range(3))
        y, cells, fed, dy = (side.random((steps, streams, size)) for _ in range(4))
        dc, dfed = side.random((streams, size)), side.random((streams, size))
        cont, first = (
            rng.choice([0, 1, 1, 0.5], (steps, streams)),
            rng.normal(size=(2, streams, size)),
        )
        given = {"cont": side.given(cont), "gates": gates, "cells": cells}
        recurrence = {}
        if has_weights:
            first[:, cont[0] == 0] = np.nan
            given["weights"] = side.given(rng.normal(0, size**-0.5, (4 * size, size)))
            recurrence = {"h": side.given(first[0]), "fed": fed}
        given["c"], dlast = side.given(first[1]), side.maybe((streams, size))
        side.run(ops.Lstm, x=x, y=y, **given, **recurrence)
        side.run(ops.LstmGradient, dy=dy, dlast=dlast, dx=dx, dc=dc, dfed=dfed, **given)
        assert np.isfinite(dx.read_host()).all()
        return y, cells, gates, fed, dx, dc, dfed

    for seed in range(15):
        assert_agrees(cpu, operation, seed)


@pytest.mark.parametrize("lean", [False, True])
def test_state_is_carried_through_passes_of_any_length(cpu, lean):
    rng, lines = (
        np.random.default_rng(0),
        ["lstm LSTM: x cont -> y; recurrent_param { num_output: 9 }"],
    )
    inputs = {"x": (2, 3, 4), "cont": np.ones((2, 3), int)}
    net = build(net_case(lines, inputs, phase=pb.TEST, forced=False), cpu, lean=lean)
    blobs = named_blobs(net)
    wx, bias, wh = (blobs[f"lstm/{index}"].data.astype(np.float64) for index in range(3))
    h = c = np.zeros((3, 9))
    for steps in (2, 2, 2, 2, 1, 1, 1, 1, 5, 2):
        x, cont, expected = rng.normal(size=(steps, 3, 4)), rng.random((steps, 3, 1)) < 0.9, []
        for name, values in (("x", x), ("cont", cont[:, :, 0])):
            blobs[name].reshape(values.shape)
            blobs[name].data[...] = values
        for t in range(steps):
            *switches, g = np.split(x[t] @ wx.T + bias + (h * cont[t]) @ wh.T, 4, axis=1)
            i, f, o = (1 / (1 + np.exp(-each)) for each in switches)
            c = cont[t] * f * c + i * np.tanh(g)
            expected.append(h := o * np.tanh(c))
        net.forward()
        assert_close(blobs["y"].data, expected)

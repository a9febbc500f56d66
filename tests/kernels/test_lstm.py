"""An LSTM's steps, against the reference."""

import numpy as np
import pytest
from support.kernels import assert_agrees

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

"""An LSTM's loop over time, unrolled into a product and an elementwise stage for each step."""

import math

from recaffe.backends.cpu.binding import At, Binding
from recaffe.backends.cpu.jit.kernel import Kernel
from recaffe.backends.cpu.kernels import recurrent as kernels
from recaffe.backends.cpu.operations.maps import clear
from recaffe.backends.cpu.operations.rounding import rounded_into
from recaffe.backends.cpu.programs import matrices, recurrent
from recaffe.schedule import ops
from recaffe.schedule.values import Value


def lstm(op: ops.Lstm, b: Binding) -> None:
    steps, streams, size = b.shapes[op.cells]
    if op.fed is not None and streams * size:
        _step(op, kernels.lstm_start(), 0, b, h=op.h, fed=op.fed)
    for t in range(steps if streams * size else 0):
        gates, product, fed = _at(op.gates, t, b), None, None
        if op.fed is not None:
            key = streams, 4 * size, size, False, True, False
            h = _at(op.fed, t, b)
            if op.rounds:  # The step has yet to write its y.
                h = rounded_into(h, _at(op.y, t, b), streams * size, b)
            b.launch(matrices.matrix_product, *key, a=h, b=op.weights, y=gates)
            product, fed = gates, _at(op.fed, t + 1, b) if t + 1 < steps else None
        given = {"x": _at(op.x, t, b), "y": _at(op.y, t, b), "product": product, "fed": fed}
        _step(op, kernels.lstm_step(), t, b, **given, **_states(op, t, b))


def lstm_gradient(op: ops.LstmGradient, b: Binding) -> None:
    steps, streams, size = b.shapes[op.cells]
    if steps == 1 or op.weights is None:
        clear(op.dfed, b)
    for t in reversed(range(steps if streams * size else 0)):
        dfed, dlater = None, op.dlast if t + 1 == steps else op.dc
        if op.weights is not None and t + 1 < steps:
            dfed, key = op.dfed, (streams, size, 4 * size, False, False, False)
            dgates = _at(op.dx, t + 1, b)
            if op.rounds:
                dgates = rounded_into(dgates, _at(op.dx, t, b), streams * 4 * size, b)
            b.launch(matrices.matrix_product, *key, a=dgates, b=op.weights, y=dfed)
        given = {"dy": _at(op.dy, t, b), "dx": _at(op.dx, t, b), "dfed": dfed, "dlater": dlater}
        _step(op, kernels.lstm_step_gradient(), t, b, dc=op.dc, **given, **_states(op, t, b))


def _at(value: Value, t: int, b: Binding) -> At:
    return b.at(value, t * math.prod(b.shapes[value][1:]))


def _states(op: ops.Lstm | ops.LstmGradient, t: int, b: Binding) -> dict[str, Value | At]:
    before = _at(op.cells, t - 1, b) if t else op.c
    return {"gates": _at(op.gates, t, b), "cell": _at(op.cells, t, b), "c": before}


def _step(
    op: ops.Lstm | ops.LstmGradient, kernel: Kernel, t: int, b: Binding, **arrays: Value | At | None
) -> None:
    key = kernel, *b.shapes[op.cells][1:], t == 0 and op.weights is not None
    b.launch(recurrent.step, *key, cont=_at(op.cont, t, b), **arrays)

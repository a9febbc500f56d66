"""The recurrent ops in the array API, for `reference` and `torch` alike."""

from typing import Any

from recaffe.backends.interpreter import Frame
from recaffe.schedule import ops
from recaffe.schedule.values import Array


def lstm(op: ops.Lstm, frame: Frame) -> tuple[Array, ...]:
    xp, x, (weights,) = frame.backend.xp, frame[op.x], frame.factors(op)
    size = frame.shapes[op.y][2]
    c, h, steps = _first(op, op.c, frame), _first(op, op.h, frame), []
    for inputs, cont in zip(x, frame[op.cont][:, :, None], strict=True):
        fed = () if weights is None else (h * cont,)
        inputs = inputs + frame.factor(op, fed[0]) @ weights.T if fed else inputs
        squashed = 1 / (1 + xp.exp(-inputs[:, : 3 * size])), xp.tanh(inputs[:, 3 * size :])
        gates = xp.concat(squashed, axis=1)
        i, f, o, g = _quarters(gates)
        c = cont * f * c + i * g
        h = o * xp.tanh(c)
        steps.append((h, c, gates, *fed))
    return tuple(xp.stack(arrays) for arrays in zip(*steps, strict=True))


def lstm_gradient(op: ops.LstmGradient, frame: Frame) -> tuple[Array, ...]:
    xp, cells, (weights,), dy = frame.backend.xp, frame[op.cells], frame.factors(op), frame[op.dy]
    dc = xp.zeros_like(cells[0]) if op.dlast is None else frame[op.dlast].reshape(cells[0].shape)
    dh, dfed, steps = 0.0, xp.zeros_like(cells[0]), []
    for t in reversed(range(len(cells))):
        (i, f, o, g), cont = _quarters(frame[op.gates][t]), frame[op.cont][t][:, None]
        previous, squashed = cells[t - 1] if t else _first(op, op.c, frame), xp.tanh(cells[t])
        dh = dh + dy[t]
        dcell = dc + dh * o * (1 - squashed * squashed)
        dc = dcell * cont * f
        dgates = [
            dcell * g * i * (1 - i),
            # As in Caffe, the slope is taken at cont * f. It is exact where cont is 0 or 1.
            dc * previous * (1 - cont * f),
            dh * squashed * o * (1 - o),
            dcell * i * (1 - g * g),
        ]
        steps.append(xp.concat(dgates, axis=1))
        dfed = frame.factor(op, steps[-1]) @ weights if t and weights is not None else dfed
        dh = dfed * cont
    shapes = frame.shapes
    return xp.stack(steps[::-1]), dc.reshape(shapes[op.dc]), dfed.reshape(shapes[op.dfed])


def _first(op: ops.Lstm | ops.LstmGradient, state: Any, frame: Frame) -> Array:
    if state is None:
        return None
    array = frame[state].reshape(frame.shapes[op.cells][1:])
    if op.weights is None:
        return array
    return frame.backend.xp.where(frame[op.cont][0][:, None] == 0, 0.0, array)


def _quarters(gates: Array) -> list[Array]:
    size = gates.shape[1] // 4
    return [gates[:, start * size : (start + 1) * size] for start in range(4)]

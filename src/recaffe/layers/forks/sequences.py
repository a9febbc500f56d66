"""The recurrent layers of text recognisers: Lstm and ContinuationIndicator."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from recaffe.errors import Error
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL, per_channel
from recaffe.schedule.values import Shape, Value
from recaffe.tensor import Tensor


def continuations(shape: Shape) -> np.ndarray:
    """(T, N): 0 at the first step, and 1 at the others."""
    return np.broadcast_to(np.arange(shape[0])[:, None] > 0, shape)


@register("Lstm")
class Lstm(Layer):
    """The LSTM of CTPN and caffe_ocr. Each pass is N whole sequences, which start from zeros.

        i, f, o, g = Wx x + Wh h + b
        c = sigmoid(f) * c + sigmoid(i) * tanh(g)    h = sigmoid(o) * tanh(c)

    Bottom: x (T, N, ...). Top: h (T, N, H). Parameters: Wx (4H, D), Wh (4H, H), b (4H).
    """

    fields = ("lstm_param",)
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.lstm_param
        self.size, self.inputs = param.num_output, math.prod(bottom[0].dims[2:])
        if self.size == 0:
            raise Error("lstm_param needs num_output, the size of the hidden state")
        self.add_parameter((4 * self.size, self.inputs), param.weight_filler)
        self.add_parameter((4 * self.size, self.size), param.weight_filler)
        self.add_parameter((4 * self.size,), param.bias_filler)
        self.limit = param.clipping_threshold
        # The compiled gradient does not clip.
        self.is_lowered = not self.limit > 0

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims, batch = bottom[0].dims, self.param.lstm_param.batch_size
        if len(dims) < 3 or dims[0] == 0 or batch not in (1, dims[1]):
            streams = "N" if batch == 1 else f"batch_size = {batch}"
            raise Error(f"its bottom needs the shape (T, {streams}, ...), not {dims}")
        if math.prod(dims[2:]) != self.inputs:
            raise Error(f"the weights take {self.inputs} values at each step, but x is {dims}")
        self.steps, self.streams = dims[:2]
        top[0].reshape(self.steps, self.streams, self.size)

    def lower(self, g: Lowering) -> Sequence[Value]:
        x, like = self._rows(g, g.bottom(), self.inputs), self._like_rows(4 * self.size)
        x = g.op(ops.MatrixProduct, like, a=x, b=g.parameter(0), b_transposed=True)
        x = g.view_as(g.map(x + per_channel(g.parameter(2))), self._like_gates())
        cont = g.draw("cont", self._like_cont(), continuations)
        zeros = g.draw("zeros", self._like_state(), np.zeros)
        given = {"x": x, "cont": cont, "h": zeros, "c": zeros, "weights": g.parameter(1)}
        states = {name: g.like_top() for name in ("y", "cells", "fed")}
        op = g.emit(ops.Lstm, gates=x.alike(), **given, **states)
        for name in ("gates", "cells", "fed"):
            g.save(name, getattr(op, name))
        return [op.y]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        state = self._like_state()
        op = g.emit(
            ops.LstmGradient,
            gates=g.saved("gates", self._like_gates()),
            cells=g.saved("cells", g.like_top()),
            cont=g.saved("cont", self._like_cont()),
            c=g.saved("zeros", state),
            weights=g.parameter(1),
            dy=g.dy(),
            dx=self._like_gates(),
            dc=state.alike(),
            dfed=state.alike(),
        )
        dgates = self._rows(g, op.dx, 4 * self.size)
        x = self._rows(g, g.bottom(), self.inputs)
        self._learn(g, 0, dgates, x)
        self._learn(g, 1, dgates, self._rows(g, g.saved("fed", g.like_top()), self.size))
        g.learn_sum(2, lambda: dgates, CHANNEL)
        return [g.view_as(g.op(ops.MatrixProduct, x, a=dgates, b=g.parameter(0)), g.like_bottom())]

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        """With `clipping_threshold`."""
        xp, matmul, rows = self.xp, self.backend.matmul, self.steps * self.streams
        gates = self._saved("gates", (self.steps, self.streams, 4, self.size))
        cells, dy = self._saved("cells", top[0].dims), top[0].gradient.read()
        weights = [blob.values.read() for blob in self.blobs]
        dgates = xp.zeros_like(gates)
        dh = dc = xp.zeros_like(cells[0])
        for t in reversed(range(self.steps)):
            i, f, o, g = (gates[t, :, index] for index in range(4))
            dh, squashed = dh + dy[t], xp.tanh(cells[t])
            dc = dc + dh * o * (1 - squashed * squashed)
            forgotten = dc * cells[t - 1] * f * (1 - f) if t else xp.zeros_like(dc)
            slopes = (
                dc * g * i * (1 - i),
                forgotten,
                dh * squashed * o * (1 - o),
                dc * i * (1 - g * g),
            )
            dgates[t] = xp.clip(xp.stack(slopes, axis=1), -self.limit, self.limit)
            dh, dc = matmul(dgates[t].reshape(self.streams, 4 * self.size), weights[1]), dc * f
        dgates = dgates.reshape(rows, 4 * self.size)
        x = bottom[0].values.read().reshape(rows, self.inputs)
        for index, fed in enumerate((x, self._saved("fed", (rows, self.size)))):
            if (gradient := self.wanted_gradient(index)) is not None:
                gradient.accumulate(matmul(dgates.T, fed))
        if (gradient := self.wanted_gradient(2)) is not None:
            gradient.accumulate(xp.sum(dgates, axis=0))
        if propagate_down[0]:
            bottom[0].gradient.assign(matmul(dgates, weights[0]))

    def multiply_adds(self, bottom: Blobs, top: Blobs) -> int:
        return self.steps * self.streams * 4 * self.size * (self.inputs + self.size)

    def _saved(self, name: str, shape: Shape) -> Any:
        return Tensor(self.backend, shape, self.saved.get(name)).read()

    def _learn(self, g: Lowering, index: int, dgates: Value, fed: Value) -> None:
        fields: Any = {"a": dgates, "b": fed, "a_transposed": True}
        g.learn(index, lambda like, total: g.op(ops.MatrixProduct, like, total=total, **fields))

    def _rows(self, g: Lowering, x: Value, length: int) -> Value:
        return g.view_as(x, self._like_rows(length))

    def _like_rows(self, length: int) -> Value:
        return Value(lambda: (self.steps * self.streams, length), 2)

    def _like_gates(self) -> Value:
        return Value(lambda: (self.steps, self.streams, 4 * self.size), 3)

    def _like_cont(self) -> Value:
        return Value(lambda: (self.steps, self.streams), 2)

    def _like_state(self) -> Value:
        return Value(lambda: (self.streams, self.size), 2)


@register("ContinuationIndicator")
class ContinuationIndicator(Layer):
    """The `cont` of an LSTM that reads whole sequences: (T, N), with 0 at step 0 and 1 after it."""

    fields = ("continuation_indicator_param",)
    bottom_count = Count(0, 0)
    backward_reads = Reads.NOTHING

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.continuation_indicator_param
        if not (param.time_step and param.batch_size):
            raise Error("it needs time_step and batch_size, each at least 1")
        top[0].reshape(param.time_step, param.batch_size)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        top[0].values.assign_host(continuations(top[0].dims))

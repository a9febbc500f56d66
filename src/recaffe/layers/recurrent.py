"""Recurrent layers, as loops over time with the backward pass written out."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from recaffe.blob import Blob
from recaffe.errors import Error, warn
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.indices import send_zeros
from recaffe.schedule.values import Array, Shape


def sigmoid(xp: Any, x: Array) -> Array:
    return 1 / (1 + xp.exp(-x))


def lstm_step(xp: Any, gates: Array, cell: Array, cont: Array) -> tuple[Array, Array]:
    """The next cell and h. `gates`, (N, 4H), is overwritten by the activations i, f, o and g."""
    size = cell.shape[1]
    gates[:, : 3 * size] = sigmoid(xp, gates[:, : 3 * size])
    gates[:, 3 * size :] = xp.tanh(gates[:, 3 * size :])
    i, f, o, g = _quarters(gates)
    cell = cont * f * cell + i * g
    return cell, o * xp.tanh(cell)


def lstm_step_backward(
    xp: Any, gates: Array, cells: Sequence[Array], cont: Array, dcell: Array, dh: Array
) -> tuple[Array, Array]:
    """The gradients of the gates' inputs and of the first of `cells`, from those of the step's
    results. `gates` holds the activations, and `cells` the cell before and after the step."""
    i, f, o, g = _quarters(gates)
    squashed = xp.tanh(cells[1])
    dcell = dcell + dh * o * (1 - squashed * squashed)
    dprevious = dcell * cont * f
    dgates = [
        dcell * g * i * (1 - i),
        # As in Caffe, the sigmoid's slope is taken at cont * f. It is exact where cont is 0 or 1.
        dprevious * cells[0] * (1 - cont * f),
        dh * squashed * o * (1 - o),
        dcell * i * (1 - g * g),
    ]
    return xp.concat(dgates, axis=1), dprevious


def _quarters(gates: Array) -> list[Array]:
    size = gates.shape[1] // 4
    return [gates[:, start * size : (start + 1) * size] for start in range(4)]


@register("LSTMUnit")
class LSTMUnit(Layer):
    """One step of an LSTM, without its matrix products.

        c = cont * sigmoid(f) * previous_c + sigmoid(i) * tanh(g)    h = sigmoid(o) * tanh(c)

    Bottoms: previous_c (1, N, H); the gates' inputs i, f, o, g, joined as (1, N, 4H); cont (1, N).
    Tops: c and h, each (1, N, H).
    """

    bottom_count = Count(3, 3)
    top_count = Count(2, 2)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.gates = self.add_buffer()

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        streams, size = dims[1:] if len(dims) == 3 else (0, 0)
        shapes = [blob.dims for blob in bottom]
        if shapes != [(1, streams, size), (1, streams, 4 * size), (1, streams)]:
            raise Error(
                f"its bottoms need the shapes (1, N, H), (1, N, 4H) and (1, N), not "
                f"{', '.join(map(str, shapes))}"
            )
        self.gates.resize((streams, 4 * size))
        for blob in top:
            blob.reshape(dims)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        previous, inputs, cont = (blob.values.read()[0] for blob in bottom)
        gates = self.gates.write()
        gates[...] = inputs
        for blob, result in zip(
            top, lstm_step(self.xp, gates, previous, cont[:, None]), strict=True
        ):
            blob.values.assign(result)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        cells = bottom[0].values.read()[0], top[0].values.read()[0]
        cont = bottom[2].values.read()[0][:, None]
        dcell, dh = (blob.gradient.read()[0] for blob in top)
        dgates, dprevious = lstm_step_backward(self.xp, self.gates.read(), cells, cont, dcell, dh)
        if propagate_down[0]:
            bottom[0].gradient.assign(dprevious)
        if propagate_down[1]:
            bottom[1].gradient.assign(dgates)
        send_zeros(propagate_down, bottom, 2)

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return bottom_index != 2


class Recurrent(Layer):
    """The loop that RNN and LSTM share. Each step's gates get Wx x + b + Wstatic s + Wh (cont * h).

    All products but the last are made for every step at once. A subclass turns one step's gates
    into the next states, of which h is the first, and h into the output.
    """

    fields = ("recurrent_param",)
    backward_reads = Reads.BOTTOMS
    gate_count: ClassVar[int]
    state_names: ClassVar[tuple[str, ...]]

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.recurrent_param
        if param.num_output == 0:
            raise Error("recurrent_param needs num_output, the size of the hidden state")
        self.size, self.width = param.num_output, param.num_output * self.gate_count
        self.exposed = len(self.state_names) if param.expose_hidden else 0
        self._check_counts(bottom, top)
        self.has_static = len(bottom) == 3 + self.exposed
        self.input_size = math.prod(bottom[0].dims[2:])
        self.add_parameter((self.width, self.input_size), param.weight_filler)
        self.add_parameter((self.width,), param.bias_filler)
        if self.has_static:
            self.static_size = math.prod(bottom[2].dims[1:])
            self.add_parameter((self.width, self.static_size), param.weight_filler)
        self.hidden_index = len(self.blobs)
        self.add_parameter((self.width, self.size), param.weight_filler)

        self.gates = self.add_buffer()
        #: For each state, its value before every step and after the last: (T + 1, N, H).
        self.histories = [self.add_buffer() for _ in self.state_names]
        #: The states that the next pass starts from, unless they are bottoms.
        self.carried = [self.add_buffer() for _ in self.state_names]

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self._check_shapes(bottom)
        self.steps, self.streams = bottom[1].dims
        self.rows = self.steps * self.streams
        self.gates.resize((self.rows, self.width))
        for history, carried in zip(self.histories, self.carried, strict=True):
            history.resize((self.steps + 1, self.streams, self.size))
            carried.resize((self.streams, self.size))
        top[0].reshape(self.steps, self.streams, self.size)
        for blob in top[1:]:
            blob.reshape(1, self.streams, self.size)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        xp = self.xp
        inputs = self._gate_inputs(bottom)
        cont = bottom[1].values.read()[:, :, None]
        histories = [history.write() for history in self.histories]
        first = [blob.values for blob in bottom[-self.exposed :]] if self.exposed else self.carried
        for history, state in zip(histories, first, strict=True):
            # A new sequence forgets even a NaN, which multiplying by 0 would not.
            history[0] = xp.where(cont[0] == 0, 0.0, state.read().reshape(self.streams, self.size))
        weights = self.matrix(self.hidden_index, self.width, self.size).T
        gates = self.gates.write().reshape(inputs.shape)
        for t in range(self.steps):
            gates[t] = inputs[t] + self.backend.matmul(histories[0][t] * cont[t], weights)
            self.step(t, gates[t], histories, cont[t])
        last = [blob.values for blob in top[1:]] if self.exposed else self.carried
        for history, state in zip(histories, last, strict=True):
            state.assign(history[-1])
        top[0].values.assign(self.output(histories[0][1:]))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        xp, matmul = self.xp, self.backend.matmul
        cont = bottom[1].values.read()[:, :, None]
        histories = [history.read() for history in self.histories]
        gates = self.gates.read().reshape(self.steps, self.streams, self.width)
        doutput = self.output_backward(histories[0][1:], top[0])
        dgates = xp.empty_like(gates)
        dstates = [xp.zeros_like(history[0]) for history in histories]
        weights = self.matrix(self.hidden_index, self.width, self.size)
        for t in reversed(range(self.steps)):
            dstates[0] = dstates[0] + doutput[t]
            dgates[t] = self.step_backward(t, gates[t], histories, cont[t], dstates)
            if t > 0:
                dstates[0] = matmul(dgates[t], weights) * cont[t]

        flat = dgates.reshape(self.rows, self.width)
        previous = (histories[0][:-1] * cont).reshape(self.rows, self.size)
        self.learn(self.hidden_index, flat, previous)
        self.learn_bias(1, flat)
        self._input_backward(0, flat, bottom[0], self.input_size, propagate_down[0])
        if self.has_static:
            dstatic = xp.sum(dgates, axis=0)
            self._input_backward(2, dstatic, bottom[2], self.static_size, propagate_down[2])
        states = range(len(bottom) - self.exposed, len(bottom))
        for index in (1, *states):
            send_zeros(propagate_down, bottom, index)
        if any(propagate_down[index] for index in states):
            warn(
                f"{self.place}: as in Caffe, no gradient reaches the initial state, so the layers "
                f"that compute it do not learn from this one. A static input does get a gradient."
            )

    def step(self, t: int, gates: Array, histories: list[Array], cont: Array) -> None:
        """Write entry t + 1 of the histories. `gates` may be overwritten for `step_backward`."""
        raise NotImplementedError

    def step_backward(
        self, t: int, gates: Array, histories: list[Array], cont: Array, dstates: list[Array]
    ) -> Array:
        """The gradient of step t's gates. Move all of `dstates` but h's back by one step."""
        raise NotImplementedError

    def output(self, h: Array) -> Array:
        return h

    def output_backward(self, h: Array, top: Blob) -> Array:
        """The gradient of h, (T, N, H), through the output."""
        return top.gradient.read()

    def matrix(self, index: int, rows: int, columns: int) -> Array:
        return self.blobs[index].values.read().reshape(rows, columns)

    def learn(self, index: int, dy: Array, x: Array) -> None:
        """Add to the gradient of the weights W in y = x Wᵀ."""
        if (gradient := self.wanted_gradient(index)) is not None:
            gradient.accumulate(self.backend.matmul(dy.T, x))

    def learn_bias(self, index: int, dy: Array) -> None:
        if (gradient := self.wanted_gradient(index)) is not None:
            gradient.accumulate(self.xp.sum(dy, axis=0))

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return bottom_index == 0 or (bottom_index == 2 and self.has_static)

    def multiply_adds(self, bottom: Blobs, top: Blobs) -> int:
        static = self.blobs[2].count if self.has_static else 0
        each_step = sum(blob.count for blob in self.blobs if len(blob.dims) == 2) - static
        return self.rows * each_step + self.streams * static

    def state(self) -> Any:
        return None if self.exposed else [state.read_host().tolist() for state in self.carried]

    def restore_state(self, state: Any) -> None:
        try:
            states = np.asarray(state, np.float64)
        except (OverflowError, TypeError, ValueError):
            raise Error("the saved hidden state is damaged") from None
        # With another batch size the streams are other ones, and start afresh.
        if states.shape == (len(self.carried), self.streams, self.size):
            for carried, values in zip(self.carried, states, strict=True):
                carried.assign_host(values)

    def _gate_inputs(self, bottom: Blobs) -> Array:
        """What the gates get from everything but h: (T, N, gates * H)."""
        matmul = self.backend.matmul
        x = bottom[0].values.read().reshape(self.rows, self.input_size)
        inputs = matmul(x, self.matrix(0, self.width, self.input_size).T)
        inputs = inputs.reshape(self.steps, self.streams, self.width)
        inputs += self.blobs[1].values.read().reshape(-1)
        if self.has_static:
            static = bottom[2].values.read().reshape(self.streams, self.static_size)
            inputs += matmul(static, self.matrix(2, self.width, self.static_size).T)
        return inputs

    def _input_backward(self, index: int, dy: Array, blob: Blob, size: int, wanted: bool) -> None:
        self.learn(index, dy, blob.values.read().reshape(dy.shape[0], size))
        if wanted:
            blob.gradient.assign(self.backend.matmul(dy, self.matrix(index, self.width, size)))

    def _check_counts(self, bottom: Blobs, top: Blobs) -> None:
        if len(bottom) - self.exposed not in (2, 3) or len(top) != 1 + self.exposed:
            names = " and ".join(self.state_names)
            raise Error(
                f"its bottoms are x, cont and an optional static input, and its top is the output. "
                f"With expose_hidden, which is {'on' if self.exposed else 'off'}, both lists end "
                f"with {names}. It has {len(bottom)} bottoms and {len(top)} tops."
            )

    def _check_shapes(self, bottom: Blobs) -> None:
        dims = bottom[0].dims
        if len(dims) < 2 or dims[0] == 0 or bottom[1].dims != dims[:2]:
            raise Error(
                f"x needs the shape (T, N, ...) and cont (T, N), for T steps (at least 1) of N "
                f"streams, but they are {dims} and {bottom[1].dims}"
            )
        _check_items("x", dims, 2, self.input_size)
        if self.has_static:
            static = bottom[2].dims
            if static[:1] != dims[1:2]:
                raise Error(f"the static input needs the shape ({dims[1]}, ...), not {static}")
            _check_items("the static input", static, 1, self.static_size)
        states = bottom[len(bottom) - self.exposed :]
        for name, blob in zip(self.state_names, states, strict=False):
            if blob.dims != (wanted := (1, dims[1], self.size)):
                raise Error(f"the initial {name} needs the shape {wanted}, not {blob.dims}")


def _check_items(name: str, dims: Shape, axis: int, size: int) -> None:
    if math.prod(dims[axis:]) != size:
        raise Error(
            f"the weights take {size} values for each item, but {name} has the shape {dims}"
        )


@register("LSTM")
class LSTM(Recurrent):
    """Long short-term memory over T steps of N independent streams.

        i, f, o, g = Wx x + b + Wstatic static + Wh (cont * h)
        c = cont * sigmoid(f) * c + sigmoid(i) * tanh(g)    h = sigmoid(o) * tanh(c)

    Bottoms: x (T, N, ...); cont (T, N), 0 where a sequence starts and 1 elsewhere; optionally a
    static input (N, ...). Top: h (T, N, H). Parameters: Wx (4H, D), b (4H), Wstatic if there is a
    static input, Wh (4H, H). Each pass starts from the h and c that the last one ended with. With
    `expose_hidden` they are instead two more bottoms and tops, (1, N, H), which pass no gradient.
    """

    bottom_count = Count(2, 5)
    top_count = Count(1, 3)
    gate_count = 4
    state_names = ("h", "c")

    def step(self, t: int, gates: Array, histories: list[Array], cont: Array) -> None:
        h, c = histories
        c[t + 1], h[t + 1] = lstm_step(self.xp, gates, c[t], cont)

    def step_backward(
        self, t: int, gates: Array, histories: list[Array], cont: Array, dstates: list[Array]
    ) -> Array:
        dh, dcell = dstates
        cells = histories[1][t : t + 2]
        dgates, dstates[1] = lstm_step_backward(self.xp, gates, cells, cont, dcell, dh)
        return dgates


@register("RNN")
class RNN(Recurrent):
    """A plain recurrent net over T steps of N independent streams.

        h = tanh(Wx x + bh + Wstatic static + Wh (cont * h))    o = tanh(Wo h + bo)

    Bottoms: x (T, N, ...); cont (T, N), 0 where a sequence starts and 1 elsewhere; optionally a
    static input (N, ...). Top: o (T, N, H). Parameters: Wx (H, D), bh, Wstatic if there is a static
    input, Wh (H, H), Wo (H, H), bo. Each pass starts from the h that the last one ended with. With
    `expose_hidden` it is instead one more bottom and top, (1, N, H), which pass no gradient.
    """

    bottom_count = Count(2, 4)
    top_count = Count(1, 2)
    backward_reads = Reads.BOTH
    gate_count = 1
    state_names = ("h",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        param = self.param.recurrent_param
        self.output_index = len(self.blobs)
        self.add_parameter((self.size, self.size), param.weight_filler)
        self.add_parameter((self.size,), param.bias_filler)

    def step(self, t: int, gates: Array, histories: list[Array], cont: Array) -> None:
        histories[0][t + 1] = self.xp.tanh(gates)

    def step_backward(
        self, t: int, gates: Array, histories: list[Array], cont: Array, dstates: list[Array]
    ) -> Array:
        h = histories[0][t + 1]
        return dstates[0] * (1 - h * h)

    def output(self, h: Array) -> Array:
        weights = self.matrix(self.output_index, self.size, self.size)
        bias = self.blobs[self.output_index + 1].values.read().reshape(-1)
        return self.xp.tanh(self.backend.matmul(h.reshape(self.rows, self.size), weights.T) + bias)

    def output_backward(self, h: Array, top: Blob) -> Array:
        o = top.values.read()
        dy = (top.gradient.read() * (1 - o * o)).reshape(self.rows, self.size)
        self.learn(self.output_index, dy, h.reshape(self.rows, self.size))
        self.learn_bias(self.output_index + 1, dy)
        weights = self.matrix(self.output_index, self.size, self.size)
        return self.backend.matmul(dy, weights).reshape(h.shape)

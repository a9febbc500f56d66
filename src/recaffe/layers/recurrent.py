"""What recurrent layers share, and RNN as a loop over time with its backward pass written out."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from recaffe.blob import Blob
from recaffe.errors import Error, warn
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.indices import send_zeros
from recaffe.precision import BFLOAT16
from recaffe.schedule.values import Array, Shape


class Recurrent(Layer):
    """What RNN and LSTM share. Each step's gates get Wx x + b + Wstatic s + Wh (cont * h).

    All products but the last are made for every step at once.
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

        #: The states that the next pass starts from, unless they are bottoms.
        self.carried = [self.add_buffer() for _ in self.state_names]

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self._check_shapes(bottom)
        self.steps, self.streams = bottom[1].dims
        self.rows = self.steps * self.streams
        for carried in self.carried:
            carried.resize((self.streams, self.size))
        top[0].reshape(self.steps, self.streams, self.size)
        for blob in top[1:]:
            blob.reshape(1, self.streams, self.size)

    def warn_of_initial_states(self, propagate_down: Sequence[bool]) -> None:
        if any(propagate_down[len(propagate_down) - self.exposed :]):
            warn(
                f"{self.place}: as in Caffe, no gradient reaches the initial state, so the layers "
                f"that compute it do not learn from this one. A static input does get a gradient."
            )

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
        #: h before every step and after the last: (T + 1, N, H).
        self.history = self.add_buffer()

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().reshape(bottom, top)
        self.history.resize((self.steps + 1, self.streams, self.size))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        xp, matmul = self.xp, self.matmul
        inputs, cont = self._gate_inputs(bottom), bottom[1].values.read()[:, :, None]
        h, first = self.history.write(), bottom[-1].values if self.exposed else self.carried[0]
        # A new sequence forgets even a NaN, which multiplying by 0 would not.
        h[0] = xp.where(cont[0] == 0, 0.0, first.read().reshape(self.streams, self.size))
        weights = self.matrix(self.hidden_index, self.size, self.size).T
        for t in range(self.steps):
            h[t + 1] = xp.tanh(inputs[t] + matmul(h[t] * cont[t], weights))
        (top[1].values if self.exposed else self.carried[0]).assign(h[-1])
        weights = self.matrix(self.output_index, self.size, self.size).T
        bias = self.blobs[self.output_index + 1].values.read().reshape(-1)
        top[0].values.assign(xp.tanh(matmul(h[1:].reshape(self.rows, self.size), weights) + bias))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        xp, matmul = self.xp, self.matmul
        cont, h = bottom[1].values.read()[:, :, None], self.history.read()
        doutput = self._output_backward(h[1:], top[0])
        dgates, dh = xp.empty_like(doutput), xp.zeros_like(h[0])
        weights = self.matrix(self.hidden_index, self.size, self.size)
        for t in reversed(range(self.steps)):
            dgates[t] = (dh + doutput[t]) * (1 - h[t + 1] * h[t + 1])
            if t > 0:
                dh = matmul(dgates[t], weights) * cont[t]

        flat = dgates.reshape(self.rows, self.size)
        self.learn(self.hidden_index, flat, (h[:-1] * cont).reshape(self.rows, self.size))
        self.learn_bias(1, flat)
        self._input_backward(0, flat, bottom[0], self.input_size, propagate_down[0])
        if self.has_static:
            dstatic = xp.sum(dgates, axis=0)
            self._input_backward(2, dstatic, bottom[2], self.static_size, propagate_down[2])
        for index in (1, *range(len(bottom) - self.exposed, len(bottom))):
            send_zeros(propagate_down, bottom, index)
        self.warn_of_initial_states(propagate_down)

    def matmul(self, a: Array, b: Array) -> Array:
        if self.context.precision == BFLOAT16:
            a, b = self.backend.to_bfloat16(a), self.backend.to_bfloat16(b)
        return self.backend.matmul(a, b)

    def matrix(self, index: int, rows: int, columns: int) -> Array:
        return self.blobs[index].values.read().reshape(rows, columns)

    def learn(self, index: int, dy: Array, x: Array) -> None:
        """Add to the gradient of the weights W in y = x Wᵀ."""
        if (gradient := self.wanted_gradient(index)) is not None:
            gradient.accumulate(self.matmul(dy.T, x))

    def learn_bias(self, index: int, dy: Array) -> None:
        if (gradient := self.wanted_gradient(index)) is not None:
            gradient.accumulate(self.xp.sum(dy, axis=0))

    def _gate_inputs(self, bottom: Blobs) -> Array:
        """What the gates get from everything but h: (T, N, gates * H)."""
        matmul = self.matmul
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
            blob.gradient.assign(self.matmul(dy, self.matrix(index, self.width, size)))

    def _output_backward(self, h: Array, top: Blob) -> Array:
        """The gradient of h, (T, N, H), through the output."""
        o = top.values.read()
        dy = (top.gradient.read() * (1 - o * o)).reshape(self.rows, self.size)
        self.learn(self.output_index, dy, h.reshape(self.rows, self.size))
        self.learn_bias(self.output_index + 1, dy)
        weights = self.matrix(self.output_index, self.size, self.size)
        return self.matmul(dy, weights).reshape(h.shape)

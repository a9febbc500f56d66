"""Long short-term memory: the layer, and one step of it."""

from collections.abc import Sequence
from typing import Any

from recaffe.errors import Error
from recaffe.layer import Blobs, Count, Layer, register
from recaffe.layers.recurrent import Recurrent
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL, per_channel
from recaffe.schedule.values import Shape, Value, late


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

    def lower(self, g: Lowering) -> Sequence[Value]:
        x = self._product(g, 0, self._rows(g, g.bottom(0), self.input_size))
        x = g.map(x + per_channel(g.parameter(1)))
        if self.has_static:
            static = self._product(g, 2, self._static(g))
            x = g.map(self._by_step(g, x) + per_channel(static))
        h, c = g.bottoms()[-2:] if self.exposed else [g.tensor(each) for each in self.carried]
        states = {name: g.like_top() for name in ("y", "cells", "fed")}
        x, weights = g.view_as(x, self._like_gates()), g.parameter(self.hidden_index)
        given = {"x": x, "cont": g.bottom(1), "h": h, "c": c, "weights": weights}
        op = g.emit(ops.Lstm, gates=x.alike(), **given, **states)
        for name in ("gates", "cells", "fed", "c"):
            g.save(name, getattr(op, name))
        one_step, starts = Value(lambda: (1, self.streams, self.size), 3), late(self._last_step)
        last = [g.op(ops.Crop, one_step, x=each, starts=starts) for each in (op.y, op.cells)]
        if self.exposed:
            return [op.y, *last]
        for tensor, state in zip(self.carried, last, strict=True):
            g.set_tensor(tensor, state)
        return [op.y]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        self.warn_of_initial_states(g.propagate_down)
        state = Value(lambda: (self.streams, self.size), 2)
        likes = {"gates": self._like_gates(), "cells": g.like_top(), "c": state}
        given = {name: g.saved(name, like) for name, like in likes.items()}
        given |= {"cont": g.bottom(1), "dy": g.dy(), "weights": g.parameter(self.hidden_index)}
        results = {"dx": self._like_gates(), "dc": state.alike(), "dfed": state.alike()}
        dgates = self._rows(g, g.emit(ops.LstmGradient, **given, **results).dx, self.width)
        fed = self._rows(g, g.saved("fed", g.like_top()), self.size)
        self._product_backward(g, self.hidden_index, fed, dgates)
        g.learn_sum(1, lambda: dgates, CHANNEL)
        dx = self._product_backward(g, 0, self._rows(g, g.bottom(0), self.input_size), dgates)
        gradients = [g.view_as(dx, g.like_bottom(0)), None]
        if self.has_static:
            like = Value(lambda: (self.streams, self.width), 2)
            total = g.sum(self._by_step(g, dgates), CHANNEL, like)
            dstatic = self._product_backward(g, 2, self._static(g), total)
            gradients.append(g.view_as(dstatic, g.like_bottom(2)))
        return gradients

    def _product(self, g: Lowering, index: int, x: Value) -> Value:
        like = Value(lambda: (x.size()[0], self.width), 2)
        return g.op(ops.MatrixProduct, like, a=x, b=g.parameter(index), b_transposed=True)

    def _product_backward(self, g: Lowering, index: int, x: Value, dy: Value) -> Value:
        """Add to the gradient of the weights, and give that of x."""
        fields: Any = {"a": dy, "b": x, "a_transposed": True}
        g.learn(index, lambda like, total: g.op(ops.MatrixProduct, like, total=total, **fields))
        return g.op(ops.MatrixProduct, x, a=dy, b=g.parameter(index))

    def _rows(self, g: Lowering, x: Value, length: int) -> Value:
        return g.view(x, lambda: (self.rows, length), 2)

    def _by_step(self, g: Lowering, gates: Value) -> Value:
        return g.view(gates, lambda: (self.steps, self.streams * self.width), 2)

    def _static(self, g: Lowering) -> Value:
        return g.view(g.bottom(2), lambda: (self.streams, self.static_size), 2)

    def _like_gates(self) -> Value:
        return Value(lambda: (self.steps, self.streams, self.width), 3)

    def _last_step(self) -> Shape:
        return self.steps - 1, 0, 0


@register("LSTMUnit")
class LSTMUnit(Layer):
    """One step of an LSTM, without its matrix products.

        c = cont * sigmoid(f) * previous_c + sigmoid(i) * tanh(g)    h = sigmoid(o) * tanh(c)

    Bottoms: previous_c (1, N, H); the gates' inputs i, f, o, g, joined as (1, N, 4H); cont (1, N).
    Tops: c and h, each (1, N, H).
    """

    bottom_count = Count(3, 3)
    top_count = Count(2, 2)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        streams, size = dims[1:] if len(dims) == 3 else (0, 0)
        shapes = [blob.dims for blob in bottom]
        if shapes != [(1, streams, size), (1, streams, 4 * size), (1, streams)]:
            raise Error(
                f"its bottoms need the shapes (1, N, H), (1, N, 4H) and (1, N), not "
                f"{', '.join(map(str, shapes))}"
            )
        for blob in top:
            blob.reshape(dims)

    def lower(self, g: Lowering) -> Sequence[Value]:
        c, x, cont = g.bottoms()
        op = g.emit(ops.Lstm, x=x, cont=cont, c=c, y=c.alike(), cells=c.alike(), gates=x.alike())
        g.save("gates", op.gates)
        return [op.cells, op.y]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        c, gates = g.bottom(0), g.saved("gates", g.like_bottom(1))
        given = {"gates": gates, "cells": g.top(0), "cont": g.bottom(2), "dy": g.dy(1)}
        results = {"dx": gates.alike(), "dc": c.alike(), "dfed": c.alike()}
        op = g.emit(ops.LstmGradient, c=c, dlast=g.dy(0), **given, **results)
        return [op.dc, op.dx]

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return bottom_index != 2

"""Long short-term memory, over T steps of N streams with H units."""

from recaffe.schedule.ops.base import Op, Shapes, require, require_alike, require_count
from recaffe.schedule.values import Value


class Lstm(Op):
    """For each step t, from the h and c of the step before:

        fed[t] = cont[t] * h                 i, f, o, g = x[t] + fed[t] weights^T
        gates[t] = sigmoid(i), sigmoid(f), sigmoid(o), tanh(g)
        cells[t] = cont[t] * f * c + i * g   y[t] = o * tanh(cells[t])

    x and `gates` are (T, N, 4 H), `cont` is (T, N), and the other outputs are (T, N, H). A first h
    and c count as 0 where cont[0] is 0, even if they are NaN. Without `weights` there is no h, and
    c is taken as it is. If it `rounds`, it rounds fed[t] too, for the product alone.
    """

    output_names = ("y", "cells", "gates", "fed")
    factor_names = ("weights",)
    x: Value
    cont: Value
    c: Value
    h: Value | None = None
    weights: Value | None = None
    rounds: bool = False
    y: Value
    cells: Value
    gates: Value
    fed: Value | None = None

    def check(self, shapes: Shapes) -> None:
        _check_steps(self, shapes, self.h)
        require_alike(shapes, self.gates, self.x)
        require_alike(shapes, self.cells, self.y, self.fed)
        require((self.weights is None) == (self.h is None) == (self.fed is None), shapes[self.x])


class LstmGradient(Op):
    """The gradients of an `Lstm`'s x and first c, from those of y and, if any, of the last cell.

    `dfed` is that of `fed[1]`, or 0 if there is none. On the way it holds those of the later steps.
    """

    output_names = ("dx", "dc", "dfed")
    factor_names = ("weights",)
    gates: Value
    cells: Value
    cont: Value
    c: Value
    weights: Value | None = None
    rounds: bool = False
    dy: Value
    dlast: Value | None = None
    dx: Value
    dc: Value
    dfed: Value

    def check(self, shapes: Shapes) -> None:
        _check_steps(self, shapes, self.dlast, self.dc, self.dfed)
        require_alike(shapes, self.gates, self.dx)
        require_alike(shapes, self.cells, self.dy)


def _check_steps(op: Lstm | LstmGradient, shapes: Shapes, *states: Value | None) -> None:
    cells, gates, cont = shapes[op.cells], shapes[op.gates], shapes[op.cont]
    require(len(cells) == 3 and cells[0] > 0, cells)
    steps, streams, size = cells
    require(gates == (steps, streams, 4 * size) and cont == (steps, streams), cells, gates, cont)
    require_count(streams * size, shapes, op.c, *states)
    if op.weights is not None:
        require(shapes[op.weights] == (4 * size, size), cells, shapes[op.weights])

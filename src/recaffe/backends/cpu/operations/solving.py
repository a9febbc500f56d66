"""What solvers need. Weights, gradient and history share one layout, so each is a flat pass."""

import itertools
from typing import Any

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.layouts import Filters
from recaffe.backends.cpu.operations.maps import clear
from recaffe.backends.cpu.programs import solving
from recaffe.schedule import ops


def squared_norm(op: ops.SquaredNorm, b: Binding) -> None:
    pieces: list[solving.Piece] = []
    for number, part in enumerate(op.parts):
        layout = b.layout(part)
        rows = layout.rows() if isinstance(layout, Filters) else [(0, 1, 0, b.count(part))]
        pieces += [(number, *row) for row in rows]
    if not pieces:
        clear(op.y, b)
        return
    parts = {f"part{number}": part for number, part in enumerate(op.parts)}
    b.launch(solving.squared_norm, len(parts), tuple(pieces), y=op.y, **parts)


def update(op: ops.Update, b: Binding) -> None:
    parameters = []
    operands: dict[str, Any] = {"squared_norm": op.squared_norm, "loss": op.loss}
    for number, (state, multipliers) in enumerate(zip(op.states(), op.multipliers, strict=True)):
        parameters.append((b.size(state[0]), *multipliers))
        operands.update(
            (f"{name}{number}", value)
            for name, value in itertools.zip_longest(solving.STATES, state)
        )
    settings = b.array(op.settings.array)
    b.launch(solving.update, op.rule, tuple(parameters), settings=settings, **operands)


def average(op: ops.Average, b: Binding) -> None:
    operands: dict[str, Any] = {"settings": b.array(op.settings.array), "loss": op.loss}
    for number, (weights, averages) in enumerate(op.states()):
        operands |= {f"weights{number}": weights, f"average{number}": averages}
    counts = tuple(map(b.size, op.weights))
    b.launch(solving.average, counts, share=b.array(op.share.array), **operands)

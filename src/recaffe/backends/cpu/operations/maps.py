"""Formulas, sums of them, epilogues and dropout."""

import functools
import math
from typing import Any

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.kernels import epilogue
from recaffe.backends.cpu.kernels.maps import INTEGERS
from recaffe.backends.cpu.programs import maps
from recaffe.backends.cpu.programs.maps import USUAL_OPERANDS, EpilogueForm, Form, operand_names
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL, FULL, ITEM_AND_CHANNEL, Formula, Step
from recaffe.schedule.values import FLOAT, Value

_ZERO = Formula.of(0.0)
_NO_EPILOGUE = EpilogueForm(), dict.fromkeys(USUAL_OPERANDS)


def _form(formula: Formula) -> tuple[Form, dict[str, Any]]:
    pairs = zip(formula.operands, formula.spans, strict=True)
    spans = tuple([span if value.dtype == FLOAT else INTEGERS for value, span in pairs])
    operands = dict(zip(operand_names(len(spans)), formula.operands, strict=True))
    return Form((formula.steps, spans), formula.numbers), operands


def apply(formula: Formula | None, y: Value, b: Binding) -> None:
    """y = formula, as a stage of its own. For an epilogue, y holds the result so far."""
    if formula is not None and (count := b.count(y)):
        (form, operands), shape, spans = _form(formula), b.shapes[y], formula.spans
        channels = shape[1] if CHANNEL in spans or ITEM_AND_CHANNEL in spans else 0
        pixels = math.prod(shape[2:]) if ITEM_AND_CHANNEL in spans else 0
        b.launch(maps.map_rows, form, count, channels, pixels, y=y, **operands)


def clear(y: Value, b: Binding) -> None:
    if size := b.size(y):
        b.launch(maps.map_rows, _form(_ZERO)[0], size, 0, 0, y=y)


def map_(op: ops.Map, b: Binding) -> None:
    apply(op.formula, op.y, b)


def sum_(op: ops.Sum, b: Binding) -> None:
    if count := b.count(op.domain):
        form, operands = _form(op.formula)
        channels = b.shapes[op.domain][1] if op.span == CHANNEL else 0
        b.launch(maps.sum_up, form, count, channels, op.total is not None, y=op.y, **operands)
    elif op.total is None:
        clear(op.y, b)


def dropout(op: ops.Dropout, b: Binding) -> None:
    if count := b.count(op.x):
        shape = b.shapes[op.x]
        batch = shape[0] if shape else 1
        channels = shape[1] if b.is_channels_last(op.x) else count // batch
        key = batch, channels, count // (batch * channels), op.ratio
        b.launch(maps.dropout, *key, x=op.x, y=op.y, seed=b.array(op.seed.array))


def epilogue_of(
    formula: Formula | None, has_usual: bool = True
) -> tuple[EpilogueForm, dict[str, Any], Formula | None]:
    """How a producer's kernel applies an epilogue, the operands for that, and what it cannot.

    Not every kernel `has_usual` epilogues of its own.
    """
    if formula is None or ITEM_AND_CHANNEL in formula.spans:
        return *_NO_EPILOGUE, formula
    found = _usual(formula.steps, formula.spans) if has_usual else None
    if found is None or any(value.dtype != FLOAT for value in formula.operands):
        form, operands = _form(formula)
        return EpilogueForm(formula=form), operands, None
    operands = {
        name: formula.operands[found[name]] if name in found else None for name in USUAL_OPERANDS
    }
    rounds = epilogue.ROUNDS * ("rounds" in found)
    if "ceiling" not in found:
        return EpilogueForm(rounds), operands, None
    slope = formula.numbers[found["slope"]] if "slope" in found else 0.0
    ceiling = formula.numbers[found["ceiling"]]
    if "slope" not in found and "slopes" not in found:
        rectifier = epilogue.PLAIN_RECTIFIER if ceiling == math.inf else epilogue.CLIPPED_RECTIFIER
    else:
        is_leaky = 0 < slope <= 1 and ceiling == math.inf
        rectifier = epilogue.LEAKY_RECTIFIER if is_leaky else epilogue.GENERAL_RECTIFIER
    return EpilogueForm(rectifier + rounds, slope, ceiling), operands, None


@functools.lru_cache(1024)
def _usual(steps: tuple[Step, ...], spans: tuple[str, ...]) -> dict[str, int] | None:
    """Where rectifier(result * scale + shift + residual) has each part, if it is the formula.

    The whole may be rounded.
    """
    found: dict[str, int] = {}

    def take(step: Step, name: str, span: str | None) -> bool:
        is_leaf = (
            step[0] == "number" if span is None else step[0] == "operand" and spans[step[1]] == span
        )
        if is_leaf:
            found[name] = step[1]
        return is_leaf

    step = steps[-1]
    if step[0] == "bfloat16":
        found["rounds"], step = 1, steps[step[1]]
    if step[0] in ("rectify", "leaky_rectify"):
        x, *slope, ceiling = (steps[index] for index in step[1:])
        if slope and not (take(slope[0], "slope", None) or take(slope[0], "slopes", CHANNEL)):
            return None
        take(ceiling, "ceiling", None)
        step = x
    for name, function, span in (
        ("residual", "add", FULL),
        ("shift", "add", CHANNEL),
        ("scale", "multiply", CHANNEL),
    ):
        if step[0] == function:
            a, b = steps[step[1]], steps[step[2]]
            step = a if take(b, name, span) else b if take(a, name, span) else step
    return found if step == ("result",) and ("shift" in found or "scale" not in found) else None

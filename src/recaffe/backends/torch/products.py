"""Convolution and matrix products."""

import functools
import math
from typing import Any

import torch

from recaffe.backends.interpreter import Frame
from recaffe.backends.torch.host import on_host
from recaffe.backends.torch.maps import added
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.formula import CHANNEL, Formula, Step
from recaffe.schedule.values import Array, Shape, Value


def split_bias(op: ops.Convolve, frame: Frame) -> tuple[Value | None, Formula | None]:
    """The term for each channel that the epilogue starts by adding, and the rest of it."""
    formula = op.epilogue
    if formula is None or op.transposed or not _is_regular(op, frame, op.x, op.weights, op.y):
        return None, formula
    found = _without_bias(formula.steps, formula.spans)
    if found is None:
        return None, formula
    return formula.operands[found[0]], formula._replace(steps=found[1]) if found[1] else None


@functools.lru_cache(1024)
def _without_bias(
    steps: tuple[Step, ...], spans: tuple[str, ...]
) -> tuple[int, tuple[Step, ...]] | None:
    result = steps.index(("result",))
    readers = [step for step in steps if step[0] not in ("operand", "number") and result in step]
    if len(readers) != 1 or readers[0][:2] != ("add", result):
        return None
    name, *index = steps[readers[0][2]]
    if name != "operand" or spans[index[0]] != CHANNEL:
        return None
    rest = tuple(("result",) if step is readers[0] else step for step in steps)
    return index[0], () if readers[0] is steps[-1] else rest


def convolve(op: ops.Convolve, frame: Frame, bias: Value | None = None) -> Any:
    image, result = (op.y, op.x) if op.transposed else (op.x, op.y)
    if not _is_regular(op, frame, image, op.weights, result):
        return on_host(op, frame)
    backend, window = frame.backend, op.window
    x, weights = map(backend.image, frame.factors(op))
    if op.transposed:
        # As a gradient it takes the same path through cuDNN or oneDNN, with no margin to work out.
        like = backend.empty_image(frame.shapes[op.y])
        return _backward(x, like, weights, op, [True, False, False])[0]
    terms = None if bias is None else frame[bias].reshape(-1)
    margins = [0] * len(window.kernel)
    return torch.convolution(x, weights, terms, *window[1:], False, margins, op.groups)


def filter_gradient(op: ops.FilterGradient, frame: Frame) -> Any:
    if not _is_regular(op, frame, op.x, op.y, op.dy):
        return on_host(op, frame)
    backend = frame.backend
    x, dy = map(backend.image, frame.factors(op))
    like = backend.empty_image(frame.shapes[op.y])
    return added(_backward(dy, x, like, op, [False, True, False])[1], frame[op.total])


def matrix_product(op: ops.MatrixProduct, frame: Frame) -> Array:
    is_narrow = op.rounds and frame.backend.hardware.multiplies_bfloat16
    a, b = (frame[op.a].bfloat16(), frame[op.b].bfloat16()) if is_narrow else frame.factors(op)
    a, b = a.T if op.a_transposed else a, b.T if op.b_transposed else b
    return added(torch.mm(a, b, out_dtype=torch.float32) if is_narrow else a @ b, frame[op.total])


def _backward(dy: Array, x: Array, weights: Array, op: Any, wanted: list[bool]) -> Any:
    margins = [0] * len(op.window.kernel)
    return torch.ops.aten.convolution_backward(
        dy, x, weights, None, *op.window[1:], False, margins, op.groups, wanted
    )


def _is_regular(op: Any, frame: Frame, *values: Value) -> bool:
    """Whether ATen has the convolution of this image, weights and result."""
    if op not in frame.kept:
        image, _, result = shapes = [frame.shapes[value] for value in values]
        frame.kept[op] = (
            1 <= len(op.window.kernel) <= (3 if frame.backend.hardware.has_volumes else 2)
            and all(map(math.prod, shapes))
            and _has_same_positions(image, result, op.window)
        )
    return frame.kept[op]


def _has_same_positions(image: Shape, result: Shape, window: Window) -> bool:
    return all(
        0 <= size + 2 * pad - (count - 1) * stride - (kernel - 1) * dilation - 1 < stride
        for size, count, kernel, stride, pad, dilation in zip(
            image[2:], result[2:], *window, strict=True
        )
    )

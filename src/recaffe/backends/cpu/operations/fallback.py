"""Ops that have no kernel: the reference computes them. `caffe time` marks each."""

from collections.abc import Callable, Mapping

import numpy as np

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.interpreter import Frame
from recaffe.backends.protocol import OpError
from recaffe.backends.reference import ReferenceBackend
from recaffe.backends.storage import Buffer
from recaffe.errors import Error
from recaffe.schedule.ops import Op, Shapes
from recaffe.schedule.values import Value

_reference = ReferenceBackend()


def compute(op: Op, shapes: Shapes, inputs: Mapping[Value, np.ndarray]) -> np.ndarray:
    """The one output of an op, from flat inputs in Caffe's order."""
    frame = Frame(_reference, shapes)
    for value, array in inputs.items():
        frame[value] = array[: int(np.prod(shapes[value]))].reshape(shapes[value])
    try:
        return _reference.run_op(op, frame)
    except Error as error:
        raise OpError(op, error) from None


def in_numpy(op: Op, binding: Binding) -> None:
    shapes, (y,) = binding.shapes, op.outputs
    layouts = {value: (binding.layout(value), binding.count(value)) for value in (*op.inputs, y)}

    def plain(value: Value, buffer: Buffer) -> np.ndarray:
        layout, count = layouts[value]
        if layout is None:
            return buffer.array
        host = Buffer.allocated(None, count, buffer.array.dtype)
        layout.unpack(buffer, host)
        return host.array

    def run(find: Callable[[Value], Buffer]) -> None:
        result = compute(op, shapes, {value: plain(value, find(value)) for value in op.inputs})
        result, (layout, count) = np.ascontiguousarray(result, np.float32).reshape(-1), layouts[y]
        if layout is None:
            find(y).array[:count] = result
        else:
            layout.pack(Buffer(None, result, result.ctypes.data), find(y))

    binding.in_python(run)

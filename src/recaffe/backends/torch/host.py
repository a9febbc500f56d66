"""The way out for int8, and for shapes that ATen refuses: the reference backend, on the host."""

from typing import Any

from recaffe.backends.interpreter import Frame
from recaffe.backends.reference import ReferenceBackend
from recaffe.schedule.ops import Op, Producer

reference = ReferenceBackend()


def on_host(op: Op, frame: Frame, with_epilogue: bool = False) -> Any:
    backend, there = frame.backend, Frame(reference, frame.shapes)
    if isinstance(op, Producer) and not with_epilogue:
        op = op.replace(epilogue=None)
    there.update((value, backend.to_host(frame[value])) for value in op.inputs)
    results = reference.run_op(op, there)
    arrays = [
        backend.from_host(each) for each in (results if type(results) is tuple else [results])
    ]
    return tuple(array if array.is_floating_point() else array.long() for array in arrays)

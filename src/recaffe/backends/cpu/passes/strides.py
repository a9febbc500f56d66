"""Not computing the pixels that every reader skips.

A stage of ResNet begins with strided convolutions of one pixel. The convolutions before them can
then take that stride themselves, back to the first whose window is larger.
"""

from typing import Any, TypeGuard

from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.formula import FULL
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment
from recaffe.schedule.values import BYTE, INDEX, Shape, Value


def hoist_strides(segment: Segment) -> Segment:
    if not any(map(_skips, segment.ops)):
        return segment
    uses = Uses(segment)
    #: Each op as it is now, after any poolings that pick the pixels of its other operands.
    now: dict[ops.Op, list[Any]] = {op: [op] for op in segment.ops}
    for op in reversed(segment.ops):
        if not _is_convolution(op) or op.y in uses.stored:
            continue
        writer, readers = now[op][-1], [now[each] for each in uses.readers.get(op.y, ())]
        others = writer.epilogue.covering(FULL) if writer.epilogue else []
        strides = {_stride_over(op.y, each) for each in readers}
        if len(strides) != 1 or (stride := strides.pop()) is None:
            continue
        if any(value.rank != op.y.rank or value.dtype == INDEX for value in others):
            continue
        ones = (1,) * len(stride)
        picking = Window(ones, stride, (0,) * len(stride), ones)
        fewer = {value: _picked(value, stride) for value in (op.y, *others)}
        for each in readers:
            each[-1] = each[-1].replace(x=fewer[op.y], window=picking._replace(stride=ones))
        origin: Any = {"layers": op.layers, "direction": op.direction}
        steps = tuple(a * b for a, b in zip(writer.window.stride, stride, strict=True))
        window = writer.window._replace(stride=steps)
        now[op] = [
            *(_pooling(each)(x=each, window=picking, y=fewer[each], **origin) for each in others),
            writer.rewired(fewer).replace(x=writer.x, weights=writer.weights, window=window),
        ]
    return segment._replace(ops=tuple([new for op in segment.ops for new in now[op]]))


def _is_convolution(op: Any) -> TypeGuard[ops.Convolve | ops.NarrowConvolve]:
    if type(op) is ops.NarrowConvolve:
        return op.x.rank > 2
    return type(op) is ops.Convolve and not op.transposed


def _pooling(x: Value) -> type[ops.MaxPool | ops.AveragePool]:
    """One that leaves a single pixel as it is."""
    return ops.MaxPool if x.dtype == BYTE else ops.AveragePool


def _skips(op: Any) -> bool:
    if not _is_convolution(op):
        return False
    kernel, stride, pad, _ = op.window
    return set(kernel) == {1} and not any(pad) and max(stride) > 1


def _stride_over(value: Value, reader: list[Any]) -> Shape | None:
    op = reader[-1]
    is_only_image = sum(each.inputs.count(value) for each in reader) == 1
    return op.window.stride if _skips(op) and op.x is value and is_only_image else None


def _picked(value: Value, stride: Shape) -> Value:
    def size() -> Shape:
        shape = value.size()
        return *shape[:2], *[-(-n // step) for n, step in zip(shape[2:], stride, strict=True)]

    return Value(size, value.rank, value.dtype)

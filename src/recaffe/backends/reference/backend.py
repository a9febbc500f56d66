"""The backend's class, and its table of operations."""

import contextlib
import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from recaffe.backends import dropout, interpreter, portable
from recaffe.backends.interpreter import Frame, Interpreter, Operation
from recaffe.backends.protocol import Executable, Workspace
from recaffe.backends.reference import (
    boxes,
    channels,
    maps,
    narrow,
    pooling,
    products,
    regions,
    updates,
)
from recaffe.backends.reference.bfloat16 import to_bfloat16
from recaffe.backends.storage import Storage
from recaffe.errors import Error
from recaffe.schedule import ops
from recaffe.schedule.attributes import Detection
from recaffe.schedule.program import Segment
from recaffe.schedule.values import Shape, Value
from recaffe.system import memory_limit


def _dropout(op: ops.Dropout, frame: Frame) -> np.ndarray:
    x = frame[op.x]
    bits = np.arange(x.size, dtype=np.uint32) * dropout.STEP + int(op.seed.array[0])
    for shift, factor in dropout.ROUNDS:
        bits = (bits ^ (bits >> shift)) * factor
    kept = (bits >> 8 >= dropout.threshold(op.ratio)).reshape(x.shape)
    return np.where(kept, x * (1 / (1 - op.ratio)), 0)


def _lookup_gradient(op: ops.LookupGradient, frame: Frame) -> np.ndarray:
    dy, total = frame[op.dy], frame[op.total]
    y = np.zeros(frame.shapes[op.y], dy.dtype) if total is None else total.copy()
    np.add.at(y, frame[op.indices].reshape(-1), dy)
    return y


_OPERATIONS: dict[type[ops.Op], Operation] = {
    **portable.OPERATIONS,
    ops.Map: maps.map_,
    ops.Sum: maps.sum_,
    ops.Dropout: _dropout,
    ops.LookupGradient: _lookup_gradient,
    ops.Convolve: products.convolve,
    ops.FilterGradient: products.filter_gradient,
    ops.MatrixProduct: products.matrix_product,
    ops.MaxPool: pooling.max_pool,
    ops.MaxPoolGradient: pooling.max_pool_gradient,
    ops.AveragePool: pooling.average_pool,
    ops.NarrowConvolve: narrow.convolve,
    ops.NarrowAverage: narrow.average,
    ops.WeightScales: narrow.scales,
    ops.BatchNorm: channels.batch_norm,
    ops.BatchNormGradient: channels.batch_norm_gradient,
    ops.Lrn: channels.lrn,
    ops.Softmax: channels.softmax,
    ops.SoftmaxGradient: channels.softmax_gradient,
    ops.PriorBoxes: boxes.prior_boxes,
    ops.RegionPool: regions.region_pool,
    ops.Update: updates.update,
}


class ReferenceBackend:
    name = "reference"
    xp: Any = np
    device: Any = "cpu"
    has_bfloat16 = False

    def __init__(self, dtype: Any = np.float32) -> None:
        self.dtype = dtype

    def compile(self, segment: Segment, workspace: Workspace) -> Executable:
        return Interpreter(self, segment)

    def footprint(self, segment: Segment) -> Collection[Value]:
        return interpreter.footprint(segment)

    def place(self, segment: Segment) -> tuple[Segment, Mapping[Value, str]]:
        return segment, {}

    @np.errstate(all="ignore")
    def run_op(self, op: ops.Op, frame: Frame) -> Any:
        results = _OPERATIONS[type(op)](op, frame)
        if not isinstance(op, ops.Producer | ops.Map):
            return results
        first, *others = results if type(results) is tuple else (results,)
        if isinstance(op, ops.Producer) and op.epilogue is not None:
            first = maps.compute(op.epilogue, frame, frame.shapes[op.y], first)
        first = narrow.as_stored(first, op.y)
        return (first, *others) if others else first

    def synchronize(self) -> None:
        """Every op has finished by the time it returns."""

    def memory(self) -> tuple[float, str]:
        return memory_limit(), "this process"

    def read_scalar(self, storage: Storage) -> float:
        return float(self.read(storage, ()))

    def working(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def read(self, storage: Storage, shape: Shape) -> np.ndarray:
        count = math.prod(shape)
        return storage.read(count).array[:count].reshape(shape)

    take_over = read

    def release(self, storage: Storage) -> None:
        """The host copy will be written again."""

    def store(self, storage: Storage, array: np.ndarray) -> None:
        self.write(storage, array.shape)[...] = array

    def write(self, storage: Storage, shape: Shape) -> np.ndarray:
        count = math.prod(shape)
        return storage.overwrite(count).array[:count].reshape(shape)

    def assign(self, storage: Storage, shape: Shape, array: np.ndarray) -> None:
        self.write(storage, shape)[...] = array

    def add_rows(
        self, storage: Storage, shape: Shape, indices: np.ndarray, rows: np.ndarray
    ) -> None:
        count = math.prod(shape)
        np.add.at(storage.modify(count).array[:count].reshape(shape), indices, rows)

    def from_host(self, array: np.ndarray) -> np.ndarray:
        return np.asarray(array, self.dtype if array.dtype.kind == "f" else None)

    def to_host(self, array: np.ndarray) -> np.ndarray:
        return np.asarray(array)

    def require(self, condition: np.ndarray, message: Any) -> None:
        if not condition.all():
            raise Error(message())

    to_bfloat16 = staticmethod(to_bfloat16)

    def matmul(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return a @ b

    def detect(
        self, offsets: np.ndarray, scores: np.ndarray, priors: np.ndarray, settings: Detection
    ) -> list[np.ndarray]:
        images = enumerate(zip(offsets, scores, strict=True))
        return [boxes.detect(image, *own, priors, settings) for image, own in images]

"""The backend's class, and its table of operations."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch

from recaffe.backends import dropout, interpreter, portable
from recaffe.backends.interpreter import Frame, Interpreter, Operation
from recaffe.backends.protocol import Executable, Timer, Workspace
from recaffe.backends.reference import boxes
from recaffe.backends.torch import channels, maps, pooling, products, updates
from recaffe.backends.torch.arrays import DeviceArrays
from recaffe.backends.torch.devices import Device, open_device
from recaffe.backends.torch.host import on_host, reference
from recaffe.schedule import ops
from recaffe.schedule.attributes import Detection
from recaffe.schedule.program import Segment
from recaffe.schedule.values import Array, Value


def _dropout(op: ops.Dropout, frame: Frame) -> Array:
    x = frame[op.x]
    bits = torch.arange(x.numel(), dtype=torch.int32, device=frame.backend.device)
    bits.mul_(_signed(dropout.STEP)).add_(_signed(op.seed.array[0]))
    for shift, factor in dropout.ROUNDS:
        bits.bitwise_xor_(_shifted(bits, shift)).mul_(_signed(factor))
    dropped = (_shifted(bits, 8) < dropout.threshold(op.ratio)).reshape(x.shape)
    return (x * (1 / (1 - op.ratio))).masked_fill_(dropped, 0)


def _lookup_gradient(op: ops.LookupGradient, frame: Frame) -> Array:
    total = frame[op.total]
    y = frame.backend.zeros(frame.shapes[op.y]) if total is None else total
    return y.index_add_(0, frame[op.indices].reshape(-1), frame[op.dy])


_OPERATIONS: dict[type[ops.Op], Operation] = {
    **portable.OPERATIONS,
    ops.Map: maps.map_,
    ops.Sum: maps.sum_,
    ops.Dropout: _dropout,
    ops.LookupGradient: _lookup_gradient,
    ops.FilterGradient: products.filter_gradient,
    ops.MatrixProduct: products.matrix_product,
    ops.MaxPool: pooling.max_pool,
    ops.MaxPoolGradient: pooling.max_pool_gradient,
    ops.AveragePool: pooling.average_pool,
    ops.BatchNorm: channels.batch_norm,
    ops.BatchNormGradient: channels.batch_norm_gradient,
    ops.Lrn: channels.lrn,
    ops.Softmax: channels.softmax,
    ops.SoftmaxGradient: channels.softmax_gradient,
    ops.PriorBoxes: boxes.prior_boxes,
    ops.RegionPool: on_host,
    ops.Update: updates.update,
    ops.Average: updates.average,
}


class _Interpreter(Interpreter):
    backend: "TorchBackend"

    def run(self, binding: Any, timer: Timer | None = None) -> None:
        with self.backend.hardware.working():
            super().run(binding, timer)


class TorchBackend(DeviceArrays):
    """`device` is PyTorch's name for one. `tf32` lets CUDA round factors to 10 bits of mantissa."""

    name = "torch"
    #: PyTorch's convolutions in bfloat16 round their results too.
    has_bfloat16 = False

    def __init__(self, device: str | Device = "cpu", tf32: bool = False) -> None:
        super().__init__(open_device(device, tf32) if isinstance(device, str) else device)

    def compile(self, segment: Segment, workspace: Workspace) -> Executable:
        return _Interpreter(self, segment)

    def footprint(self, segment: Segment) -> Collection[Value]:
        return interpreter.footprint(segment)

    def place(self, segment: Segment) -> tuple[Segment, Mapping[Value, str]]:
        return segment, {}

    def run_op(self, op: ops.Op, frame: Frame) -> Any:
        with self.explaining_lack_of_memory():
            if ops.is_narrow(op) or isinstance(op, ops.WeightScales):
                return on_host(op, frame, with_epilogue=True)
            if isinstance(op, ops.Convolve):
                bias, epilogue = products.split_bias(op, frame)
                results = products.convolve(op, frame, bias)
            else:
                epilogue = op.epilogue if isinstance(op, ops.Producer) else None
                results = _OPERATIONS[type(op)](op, frame)
            if epilogue is None:
                return results
            first, *others = results if type(results) is tuple else (results,)
            return maps.compute(epilogue, frame, tuple(first.shape), first)[0], *others

    to_bfloat16 = staticmethod(maps.to_bfloat16)

    def matmul(self, a: Array, b: Array) -> Array:
        with self.working():
            return a @ b

    def detect(
        self, offsets: np.ndarray, scores: np.ndarray, priors: np.ndarray, settings: Detection
    ) -> list[np.ndarray]:
        return reference.detect(offsets, scores, priors, settings)


def _signed(number: int) -> int:
    """PyTorch has no arithmetic on unsigned 32-bit numbers. Signed ones give the same bits."""
    return (int(number) + 2**31) % 2**32 - 2**31


def _shifted(bits: Array, shift: int) -> Array:
    return (bits >> shift).bitwise_and_(2 ** (32 - shift) - 1)

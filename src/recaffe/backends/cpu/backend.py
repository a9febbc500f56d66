"""The backend's class: the families of operations, and how arrays go in and out."""

from collections.abc import Callable

import numpy as np

from recaffe.backends.cpu.jit.program import float_bits
from recaffe.backends.cpu.jit.target import host_target
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.operations.channels import ChannelOperations
from recaffe.backends.cpu.operations.elementwise import ElementwiseOperations
from recaffe.backends.cpu.operations.pooling import PoolingOperations
from recaffe.backends.cpu.operations.products import ProductOperations
from recaffe.backends.cpu.operations.solving import SolverOperations
from recaffe.backends.cpu.programs import flat
from recaffe.backends.cpu.recording import record
from recaffe.backends.tensor import Tensor


class CpuBackend(
    ProductOperations, PoolingOperations, ChannelOperations, ElementwiseOperations, SolverOperations
):
    """`width` and `registers` make it compile as for another instruction set, for tests."""

    name = "cpu"

    def __init__(
        self, threads: int | None = None, width: int | None = None, registers: int | None = None
    ) -> None:
        super().__init__()
        host = host_target()
        target = host._replace(width=width or host.width, registers=registers or host.registers)
        self.machine = Machine(target, threads)

    def read(self, tensor: Tensor) -> np.ndarray:
        """A channels-last copy is handed out as it is: NumPy keeps that order in its results."""
        self.machine.spoil_recording()
        if self.current_layout(tensor) is not None:
            return tensor.storage.native.array
        return tensor.read_host()

    def assign(self, tensor: Tensor, array: np.ndarray) -> None:
        self.machine.spoil_recording()
        strides: tuple[int, ...] = getattr(array, "strides", ())
        layout = self.image_layout(tensor.shape) if len(strides) == len(tensor.shape) else None
        if layout is not None and strides[1] == array.itemsize and array.shape == tensor.shape:
            tensor.storage.write_native(layout).array[...] = array
        else:
            tensor.write_host()[...] = array

    def record(self, work: Callable[[], None]) -> Callable[[], None] | None:
        return record(self.machine, work)

    def suppress(
        self, boxes: np.ndarray, threshold: float, eta: float, extent: float, limit: int
    ) -> np.ndarray:
        boxes = np.ascontiguousarray(boxes, np.float32).reshape(-1, 4)
        limit = max(min(limit, len(boxes)), 0)
        scratch, result = np.empty(5 * limit, np.float32), np.zeros(limit + 1, np.int64)
        self.machine.run(
            self.machine.program(None, flat.suppress),
            *(boxes.ctypes.data, len(boxes), *map(float_bits, (threshold, eta, extent)), limit),
            *(scratch.ctypes.data, result.ctypes.data),
        )
        return result[1 : 1 + result[0]]

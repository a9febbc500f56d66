"""The backend's class: its passes, and what it does for layers that compute on arrays."""

import functools
import math
from collections.abc import Collection, Mapping

import numpy as np

from recaffe.backends.cpu.executable import CpuExecutable
from recaffe.backends.cpu.jit.target import Target, host_target
from recaffe.backends.cpu.layouts import ChannelsLast, is_image
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.passes import branches
from recaffe.backends.cpu.passes.buffers import TEMPORARY, Placement, assign_buffers
from recaffe.backends.cpu.passes.chains import form_chains
from recaffe.backends.cpu.passes.crops import fuse_crops
from recaffe.backends.cpu.passes.few_rows import transpose_weights
from recaffe.backends.cpu.passes.orders import choose_orders
from recaffe.backends.cpu.passes.pairs import pair_factors, rounds_as_it_loads, takes_pairs
from recaffe.backends.cpu.passes.rounding import round_factors
from recaffe.backends.cpu.passes.strides import hoist_strides
from recaffe.backends.cpu.passes.sums import fuse_sums
from recaffe.backends.cpu.programs import boxes
from recaffe.backends.cpu.programs.matrices import matrix_product
from recaffe.backends.protocol import Executable, Workspace
from recaffe.backends.reference import ReferenceBackend
from recaffe.backends.storage import Storage
from recaffe.errors import Error
from recaffe.schedule.attributes import Detection
from recaffe.schedule.ops import Op
from recaffe.schedule.program import Segment
from recaffe.schedule.values import Shape, Value


class CpuBackend(ReferenceBackend):
    """`width` and `registers` make it compile as for another instruction set, for tests. With
    another `target` it really does, and may then bind but not run.

    It has the reference's arrays, which are NumPy's, but none of its ops.
    """

    name = "cpu"

    def __init__(
        self,
        threads: int | None = None,
        width: int | None = None,
        registers: int | None = None,
        target: Target | None = None,
    ) -> None:
        super().__init__()
        host = target or host_target()
        target = host._replace(width=width or host.width, registers=registers or host.registers)
        self.machine = Machine(target, threads)

    @functools.cached_property
    def has_bfloat16(self) -> bool:  # type: ignore[override]
        """A test may set it, and so run the kernels with the instruction spelled out."""
        return bool(self.machine.dots.bfloats.instruction)

    def _placement(self, segment: Segment) -> Placement:
        """Two threads are kept busy by one branch at a time, which needs less memory."""
        machine = self.machine
        segment = round_factors(
            hoist_strides(segment), machine, self._is_paired, rounds_as_it_loads
        )
        segment, orders = pair_factors(*choose_orders(segment), machine, self._is_paired)
        segment, orders = fuse_crops(*fuse_sums(segment, orders))
        segment, orders = form_chains(*transpose_weights(segment, orders))
        if machine.threads <= 2:
            return assign_buffers(segment, orders)
        return assign_buffers(branches.interleave_branches(segment), orders, branches.times)

    def _is_paired(self, op: Op) -> bool:
        return self.has_bfloat16 and takes_pairs(op, self.machine.target)

    def compile(self, segment: Segment, workspace: Workspace) -> Executable:
        return CpuExecutable(self._placement(segment), self.machine, workspace)

    def place(self, segment: Segment) -> tuple[Segment, Mapping[Value, str]]:
        placed, words = self._placement(segment), {}
        for value, number in placed.home_of.items():
            inside = "inside " if value in placed.parts else ""
            kind = placed.homes[number].kind
            words[value] = f"{placed.orders[value].name}, {inside}{kind} buffer {number}"
        return placed.segment, words

    def footprint(self, segment: Segment) -> Collection[Value]:
        homes = (home for home in self._placement(segment).homes if home.kind == TEMPORARY)
        return [max(home.values, key=lambda value: math.prod(value.size())) for home in homes]

    def read(self, storage: Storage, shape: Shape) -> np.ndarray:
        """A channels-last copy is handed out as it is: NumPy keeps that order in its results."""
        if storage.exposed:
            storage.notice_writes()
        for buffer in storage.current:
            if type(buffer.layout) is ChannelsLast and buffer.layout.shape == shape:
                return buffer.layout.view(buffer)
        return super().read(storage, shape)

    def assign(self, storage: Storage, shape: Shape, array: np.ndarray) -> None:
        has_channels_last = (
            is_image(shape) and array.shape == shape and array.strides[1] == array.itemsize
        )
        if has_channels_last and not storage.parameter:
            layout = ChannelsLast(shape, self.machine)
            layout.view(storage.overwrite(array.size, layout))[...] = array
        else:
            super().assign(storage, shape, array)

    def matmul(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        (m, k), (depth, n) = a.shape, b.shape
        if k != depth or not m * n * k:
            return a @ b
        flips = [matrix.flags.f_contiguous and not matrix.flags.c_contiguous for matrix in (a, b)]
        a, b = (
            np.ascontiguousarray(matrix.T if flipped else matrix, np.float32)
            for matrix, flipped in zip((a, b), flips, strict=True)
        )
        y = np.empty((m, n), np.float32)
        program = self.machine.program(matrix_product, m, n, k, *flips, False)
        self.machine.run(program, a=a.ctypes.data, b=b.ctypes.data, y=y.ctypes.data)
        return y

    def detect(
        self, offsets: np.ndarray, scores: np.ndarray, priors: np.ndarray, settings: Detection
    ) -> list[np.ndarray]:
        batch, count, classes = scores.shape
        if (
            (offsets.shape, classes)
            != ((batch, count, settings.boxes_per_prior, 4), settings.classes)
            or priors.shape[1:] != (count, 4)
            or len(priors) <= settings.has_variances
            or settings.boxes_per_prior not in (1, classes)
        ):
            raise Error(f"the shapes {offsets.shape}, {scores.shape} and {priors.shape} do not fit")
        arrays: list[np.ndarray] = [
            np.ascontiguousarray(each, np.float32) for each in (offsets, scores, priors)
        ]
        rows = np.empty((batch, settings.room(count)[1], 7), np.float32)
        counts = np.zeros(batch, np.int64)
        if rows.size:
            addresses = [array.ctypes.data for array in [*arrays, rows, counts]]
            program = self.machine.program(boxes.detect, batch, count, settings)
            self.machine.run(program, **dict(zip(boxes.DETECT_OPERANDS, addresses, strict=True)))
        return [rows[image, :found] for image, found in enumerate(counts.tolist())]

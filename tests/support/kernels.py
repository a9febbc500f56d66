"""Running single ops on `cpu` and on `reference`, with guard pages around every buffer."""

from functools import partial

import numpy as np
import pytest

from recaffe.backends import allocation, get_backend
from recaffe.backends.cpu import machine
from recaffe.backends.cpu.jit import program
from recaffe.backends.protocol import Workspace
from recaffe.backends.storage import Storage
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.builder import Builder
from recaffe.schedule.formula import CHANNEL, RESULT, SCALAR, Broadcast, Formula, rectify
from recaffe.schedule.passes.pruning import drop_dead_work
from recaffe.schedule.values import FLOAT, INDEX, Value
from recaffe.tensor import Tensor
from support.guards import guarded, guarded_carve

#: Threads, vector width and vector registers: as on NEON, AVX2 and AVX-512.
MACHINES = [(7, 4, 32), (2, 8, 16), (1, 16, 32)]


@pytest.fixture(params=MACHINES, ids=lambda m: "{}threads-{}lanes".format(*m))
def cpu(request, monkeypatch):
    """The cpu backend, with every buffer against a guard page and even tiny work cut in tasks."""
    threads, width, registers = request.param
    monkeypatch.setattr(allocation, "allocate", guarded(at_end=threads != 1))
    monkeypatch.setattr(Workspace, "carve", guarded_carve(at_end=threads != 1))
    monkeypatch.setattr(program, "WORK_PER_TASK", 32)
    monkeypatch.setattr(program, "WORK_PER_THREAD", 32)
    monkeypatch.setattr(machine, "SHARED_WORK", 256)
    monkeypatch.setattr(program, "_WORK_TO_JOIN", 4)
    return get_backend("cpu", threads=threads, width=width, registers=registers)


def backend_named(name):
    """`torch` runs on the host, and skips the test where it is not installed."""
    if name != "torch":
        return get_backend(name)
    pytest.importorskip("torch")
    return get_backend("torch", device="cpu")


class Side:
    """Makes the same tensors for each backend, some of them in its own layout, and runs ops."""

    def __init__(self, backend, seed=0):
        self.backend = backend
        self.rng = np.random.default_rng(seed)
        self.builder = Builder()

    def zeros(self, shape, parameter=False, dtype=None):
        return Tensor(self.backend, tuple(shape), Storage(dtype or self.backend.dtype, parameter))

    def given(self, values):
        tensor = self.zeros(values.shape)
        tensor.assign_host(values.astype(np.float32))
        return tensor

    def random(self, shape, offset=0.0, parameter=False):
        tensor = self.zeros(shape, parameter)
        values = (self.rng.standard_normal(shape) + offset).astype(np.float32)
        if self.rng.random() < 0.5 and len(shape) > 2:
            values = np.moveaxis(np.ascontiguousarray(np.moveaxis(values, 1, -1)), -1, 1)
        tensor.assign(values)
        return tensor

    def maybe(self, shape, parameter=False):
        return self.random(shape, parameter=parameter) if self.rng.random() < 0.5 else None

    def total(self, shape):
        """A parameter's gradient to add to: empty, or not."""
        return self.maybe(shape, parameter=True) or self.zeros(shape, parameter=True)

    def rectifier(self, channels):
        """The slope and ceiling of a rectifier, or `None`. A learned slope is a tensor."""
        slopes = (self.random((channels,)), np.inf), (self.random(()), np.inf)
        choices = (None, (0.0, np.inf), (0.25, np.inf), (0.0, 1.0), *slopes)
        return choices[self.rng.integers(len(choices))]

    def epilogue(self, shape, y=RESULT):
        """rectifier(y * scale + shift + residual), with any of the parts left out."""
        scale, shift, residual = self.maybe(shape[1:2]), self.maybe(shape[1:2]), self.maybe(shape)
        y = y * self.repeated(scale) if scale else y
        y = y + self.repeated(shift) if shift else y
        y = y + self.value(residual) if residual else y
        if rectifier := self.rectifier(shape[1]):
            y = rectify(y, self.repeated(rectifier[0]), rectifier[1])
        return None if y is RESULT else Formula.of(y)

    def value(self, tensor):
        """What the tensor holds when the next op runs."""
        return self.builder.read(tensor.storage, _like(tensor), tensor.shape)

    def repeated(self, operand):
        """A number, or a tensor with one for each channel or for all, as a term."""
        if not isinstance(operand, Tensor):
            return operand
        return Broadcast(self.value(operand), CHANNEL if operand.shape else SCALAR)

    def emit(self, kind, **fields):
        """Add an op to the segment that `run` will end. Tensors stand for its values."""
        outputs = {}

        def converted(name, given):
            if type(given) is tuple:
                return tuple(converted(name, each) for each in given)
            if not isinstance(given, Tensor):
                return given
            if name in kind.output_names:
                return outputs.setdefault(given, _like(given))
            return None if name.endswith("total") and given.is_zero else self.value(given)

        self.builder.emit(kind, **{name: converted(name, each) for name, each in fields.items()})
        for tensor, value in outputs.items():
            self.builder.write(tensor.storage, value)

    def run(self, kind, **fields):
        """Run one op, after those that have been emitted, as a segment."""
        self.emit(kind, **fields)
        (segment,), self.builder = self.builder.finish(), Builder()
        executable = self.backend.compile(drop_dead_work(segment), Workspace())
        executable.run(executable.bind())

    def map(self, term, y):
        self.run(ops.Map, formula=Formula.of(term), y=y)

    def add_sum(self, term, total):
        """To a tensor with one number for each channel, or one for all."""
        span = CHANNEL if total.shape else SCALAR
        self.run(ops.Sum, formula=Formula.of(term), span=span, total=total, y=total)

    def convolution(self, x, weights, window, trains=False):
        """Functions that run a convolution of x, or its transpose, and its filters' gradient."""
        fields = {"window": window, "groups": x.shape[1] // weights.shape[1]}
        return (
            partial(self.run, ops.Convolve, weights=weights, trains=trains, **fields),
            lambda dy, total: self.run(
                ops.FilterGradient, x=x, dy=dy, total=total, y=total, **fields
            ),
        )


def _like(tensor):
    shape, dtype = tensor.shape, INDEX if tensor.storage.dtype == np.int32 else FLOAT
    return Value(lambda: shape, len(shape), dtype)


def assert_agrees(backend, operation, seed):
    """`operation(side)` returns tensors or arrays, which must match those of float64 NumPy."""
    if hasattr(backend, "machine"):
        # Exactly as much scratch as the operation asks for, so that it ends at a guard page.
        backend.machine.local.scratch = None
    results = operation(Side(backend, seed))
    expected = operation(Side(get_backend("reference", dtype=np.float64), seed))
    for index, pair in enumerate(zip(results, expected, strict=True)):
        result, wanted = (each.read_host() if isinstance(each, Tensor) else each for each in pair)
        bound = 1e-4 * np.abs(wanted).max(initial=0) + 1e-7
        np.testing.assert_allclose(result, wanted, 0, bound, err_msg=f"result {index}, seed {seed}")


def random_window(rng, axes, dilates=True):
    kernel, stride = (tuple(int(n) for n in rng.integers(1, top, axes)) for top in (5, 4))
    pad = tuple(int(rng.integers(0, k + dilates)) for k in kernel)
    dilation = tuple(int(n) for n in rng.integers(1, 3 if dilates else 2, axes))
    return Window(kernel, stride, pad, dilation)


def random_sizes(rng, window, round_up=False):
    """An image's sizes that fit the window, and the positions of the window in it."""
    sizes, positions = [], []
    for kernel, stride, pad, dilation in zip(*window, strict=True):
        span = dilation * (kernel - 1) + 1
        size = max(span - 2 * pad, 1) + int(rng.integers(0, 24 // len(window.kernel)))
        sizes.append(size)
        positions.append((size + 2 * pad - span + (stride - 1) * round_up) // stride + 1)
    return tuple(sizes), tuple(positions)

"""The backend's class, with the operations that belong to no larger family."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch

from recaffe.backends import dropout
from recaffe.backends.arguments import Learnable, Update
from recaffe.backends.protocol import Backend
from recaffe.backends.tensor import Array, Tensor
from recaffe.backends.torch.arrays import with_strides
from recaffe.backends.torch.channels import representable
from recaffe.backends.torch.devices import Device, open_device
from recaffe.backends.torch.host import reference
from recaffe.backends.torch.pooling import PoolingOperations
from recaffe.backends.torch.products import ProductOperations
from recaffe.backends.torch.updates import update_arrays
from recaffe.errors import Error

_Class = TypeVar("_Class", bound=type)


def _explaining_lack_of_memory(cls: _Class) -> _Class:
    """Have each of the protocol's operations raise our error when the device is full."""

    def guarded(operation: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(operation)
        def call(self: Any, *arguments: Any, **keywords: Any) -> Any:
            try:
                return operation(self, *arguments, **keywords)
            except RuntimeError as error:  # only CUDA has a class for it
                if "out of memory" not in str(error) and "allocate memory" not in str(error):
                    raise
                raise Error(
                    f"out of memory on {self.device}. Lower batch_size (iter_size makes up for "
                    f"it), or use lean=True. PyTorch says: {error}"
                ) from None

        return call

    for name in vars(Backend):
        if not name.startswith("_"):
            setattr(cls, name, guarded(getattr(cls, name)))
    return cls


@_explaining_lack_of_memory
class TorchBackend(ProductOperations, PoolingOperations):
    """`device` is PyTorch's name for one. `tf32` lets CUDA round factors to 10 bits of mantissa."""

    name = "torch"

    def __init__(self, device: str | Device = "cpu", tf32: bool = False) -> None:
        super().__init__(open_device(device, tf32) if isinstance(device, str) else device)

    def add_rows(self, rows: Array, indices: Array, total: Tensor) -> None:
        self.store(total, self.read(total).index_add_(0, indices, rows))

    def copy(self, x: Tensor, y: Tensor) -> None:
        if x.storage is not y.storage:
            self.store(y, self.read(x).clone())

    def weighted_sum(self, xs: Sequence[Tensor], factors: Sequence[float], y: Tensor) -> None:
        # A term without a factor goes first, where it needs no pass of its own.
        terms = sorted(zip(factors, map(self.read, xs), strict=True), key=lambda term: term[0] != 1)
        factor, total = terms[0]
        out = None
        if factor != 1 or len(terms) == 1:
            total = out = total * factor
        for factor, array in terms[1:]:
            total = out = torch.add(total, array, alpha=representable(factor), out=out)
        self.store(y, total)

    def dropout(self, x: Tensor, y: Tensor, ratio: float, seed: int) -> None:
        bits = torch.arange(x.count, dtype=torch.int32, device=self.device)
        bits.mul_(_signed(dropout.STEP)).add_(_signed(seed))
        for shift, factor in dropout.ROUNDS:
            bits.bitwise_xor_(_shifted(bits, shift)).mul_(_signed(factor))
        dropped = (_shifted(bits, 8) < dropout.threshold(ratio)).reshape(x.shape)
        self.store(y, (self.read(x) * (1 / (1 - ratio))).masked_fill_(dropped, 0))

    def concatenate(self, parts: Sequence[Tensor], whole: Tensor, axis: int) -> None:
        self.store(whole, torch.cat([self.read(part) for part in parts], axis))

    def extract(self, whole: Tensor, part: Tensor, axis: int, start: int) -> None:
        self.store(part, self.read(whole).narrow(axis, start, part.shape[axis]).clone())

    def dot(self, a: Tensor, b: Tensor) -> Array:
        return (self.read(a) * self.read(b)).sum()

    def update(self, learnables: Sequence[Learnable], update: Update) -> None:
        groups: dict[tuple[float, float], list[list[Array]]] = defaultdict(list)
        for entry in learnables:
            if entry.values.count:
                # CUDA takes a list in one launch only if corresponding arrays have equal strides.
                strides = self.read(entry.values).stride()
                tensors = (entry.values, entry.gradient, *entry.history)
                groups[entry.rate_multiplier, entry.decay_multiplier].append(
                    [self.store(each, with_strides(self.read(each), strides)) for each in tensors]
                )
        for (rate, decay), rows in groups.items():
            w, g, *history = map(list, zip(*rows, strict=True))
            update_arrays(w, g, history, update.rate * rate, update.decay * decay, update)

    def suppress(
        self, boxes: np.ndarray, threshold: float, eta: float, extent: float, limit: int
    ) -> np.ndarray:
        return reference.suppress(boxes, threshold, eta, extent, limit)


def _signed(number: int) -> int:
    """PyTorch has no arithmetic on unsigned 32-bit numbers. Signed ones give the same bits."""
    return (int(number) + 2**31) % 2**32 - 2**31


def _shifted(bits: Array, shift: int) -> Array:
    return (bits >> shift).bitwise_and_(2 ** (32 - shift) - 1)

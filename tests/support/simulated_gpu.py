"""A GPU for tests: it computes on the CPU, but is as strict as CUDA, and counts what would cost.

Its arrays claim to be on PyTorch's `meta` device. They refuse to mix with host arrays, to become
NumPy's, or to hold float64, which MPS lacks.

    with simulated_gpu() as gpu:      # also `settings.backend`
        ...
        gpu.uploads, gpu.waits, gpu.operators
"""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from recaffe.backends.torch import TorchBackend
from recaffe.backends.torch.devices import Gpu, Mps
from recaffe.settings import settings

aten = torch.ops.aten
META = torch.device("meta")
#: Operators whose result the host needs, if only to know its size.
_WAITING = {
    aten._local_scalar_dense.default,
    aten.equal.default,
    aten.masked_select.default,
    aten.nonzero.default,
    aten.repeat_interleave.Tensor,
}
_INDEXING = {aten.index.Tensor, aten.index_put_.default, aten.index_put.default}


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, contents: torch.Tensor):
        assert contents.dtype != torch.float64, "float64 on the device"
        remote = cls._make_wrapper_subclass(
            cls,
            contents.shape,
            contents.stride(),
            contents.storage_offset(),
            dtype=contents.dtype,
            device=META,
        )
        remote.contents = contents
        return remote

    def __repr__(self) -> str:
        return f"Remote({self.contents})"

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        raise AssertionError(f"{operator} was called outside `simulated_gpu`, or its thread")


class SimulatedGpu(Gpu):
    """The device is always behind: an event passes only when the host waits, or `catch_up`."""

    def __init__(self, like_mps: bool) -> None:
        super().__init__("meta")
        for fact in ("channels_last", "has_volumes", "pools_like_caffe", "saves_inverse_deviation"):
            setattr(self, fact, getattr(Mps if like_mps else Gpu, fact))
        self.backend = TorchBackend(self)
        self.operators: set = set()
        self._epoch = 0
        self.reset_counts()

    def reset_counts(self) -> None:
        #: The number of elements in each transfer to the device.
        self.uploads: list[int] = []
        self.waits = 0
        self.launches = 0

    def catch_up(self) -> None:
        self._epoch += 1

    def upload(self, host: np.ndarray) -> torch.Tensor:
        return super().upload(host).to(META, non_blocking=True)

    def record_event(self) -> SimpleNamespace:
        recorded = self._epoch
        return SimpleNamespace(query=lambda: self._epoch > recorded)

    def wait(self) -> None:
        self.waits += 1
        self.catch_up()


class _Dispatch(TorchDispatchMode):
    def __init__(self, gpu: SimulatedGpu) -> None:
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        gpu, kwargs = self.gpu, dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        remotes = {id(each.contents): each for each in tensors if isinstance(each, Remote)}
        target = kwargs.get("device") or (META if remotes else None)
        if not remotes and target != META:
            return operator(*args, **kwargs)

        if operator is aten._to_copy.default and bool(remotes) != (target == META):
            if not remotes:
                gpu.uploads.append(args[0].numel())
            if not kwargs.get("non_blocking"):
                gpu.wait()
        else:
            host = [each for each in tensors if not isinstance(each, Remote) and each.ndim]
            assert not host, f"{operator} mixes host and device arrays"
            gpu.operators.add(operator)
            gpu.launches += not operator.is_view
        masks = operator in _INDEXING and any(
            index is not None and index.dtype == torch.bool for index in args[1]
        )
        if operator in _WAITING or (masks and (operator is aten.index.Tensor or args[2].ndim)):
            gpu.wait()

        if kwargs.get("device") is not None:
            kwargs["device"] = torch.device("cpu")
        result = operator(*tree_map(_contents, args), **tree_map(_contents, kwargs))
        if target != META:
            return result

        def wrapped(value):
            if not isinstance(value, torch.Tensor):
                return value
            return remotes[id(value)] if id(value) in remotes else Remote(value)

        return tree_map(wrapped, result)


def _contents(value):
    if isinstance(value, Remote):
        return value.contents
    if isinstance(value, torch.Tensor) and value.is_meta:
        raise AssertionError("a Python value was made into a device array, which would wait")
    return value


@contextmanager
def simulated_gpu(like_mps: bool = False) -> Iterator[SimulatedGpu]:
    gpu, before = SimulatedGpu(like_mps), settings.backend
    settings.backend = gpu.backend
    try:
        with _Dispatch(gpu):
            yield gpu
    finally:
        settings.backend = before

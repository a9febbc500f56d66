"""Whether CUDA may use TF32. PyTorch has that choice only for the whole process.

So it is borrowed while our work is being queued, and the program's own is then put back. PyTorch
2.9 replaced `allow_tf32` by `fp32_precision`, and the two must not be mixed: the old switches do
not override the new, and raise when they are read while the two disagree.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from recaffe.locks import Lock

_lock = Lock()
#: A token for each block that is running, in any thread.
_borrowers: set[object] = set()
#: The switches that were changed, and what they were.
_saved: list[tuple[Any, Any]] = []


@contextlib.contextmanager
def borrowed(allowed: bool) -> Iterator[None]:
    token = object()
    try:
        with _lock.held:
            _borrowers.add(token)
            _choose(allowed)
        yield
    finally:
        with _lock.held:
            _borrowers.discard(token)
            while _saved and not _borrowers:
                _restore(*_saved.pop())


def _choose(allowed: bool) -> None:
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    if hasattr(cudnn, "conv"):
        for switch in (cudnn.conv, matmul):
            if ((old := switch.fp32_precision) == "tf32") != allowed:
                _saved.append((switch, old))
                switch.fp32_precision = "tf32" if allowed else "ieee"
        return
    if cudnn.allow_tf32 != allowed:
        _saved.append((cudnn, not allowed))
        cudnn.allow_tf32 = allowed
    if ((old := torch.get_float32_matmul_precision()) != "highest") != allowed:
        _saved.append((None, old))
        torch.set_float32_matmul_precision("high" if allowed else "highest")


def _restore(switch: Any, old: Any) -> None:
    if switch is None:
        torch.set_float32_matmul_precision(old)
    elif isinstance(old, bool):
        switch.allow_tf32 = old
    else:
        switch.fp32_precision = "none"  # It may have followed a more general switch.
        if switch.fp32_precision != old:
            switch.fp32_precision = old

"""One protocol of heavy operations, and its implementations. Each is imported at first use."""

import functools
import importlib
from typing import Any

from recaffe.backends.compiling import has_kernels
from recaffe.backends.protocol import Backend
from recaffe.errors import Error, did_you_mean

_CLASSES = {"reference": "ReferenceBackend", "cpu": "CpuBackend", "torch": "TorchBackend"}


@functools.cache
def get_backend(name: str, **options: Any) -> Backend:
    """The one backend of this name and these options."""
    if name not in _CLASSES:
        raise Error(
            f"there is no backend {name!r}: choose among {', '.join(_CLASSES)}."
            + did_you_mean(name, _CLASSES)
        )
    module = importlib.import_module(f"{__name__}.{name}")
    return getattr(module, _CLASSES[name])(**options)


def default_backend() -> Backend:
    """`cpu`, or `reference` and one notice where its kernels cannot run."""
    return get_backend("cpu" if has_kernels() else "reference")

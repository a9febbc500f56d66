"""The way out for shapes that ATen refuses: the reference backend, on the host copies."""

import copy
from typing import Any

from recaffe.backends.reference import ReferenceBackend
from recaffe.backends.tensor import Tensor

#: It takes this backend's tensors, through `on_host`.
reference = ReferenceBackend()


def on_host(operation: Any, *arguments: Any) -> None:
    """Call one of `reference`'s operations. The storages see to the copies both ways."""
    operation(*map(_seen_from_host, arguments))


def _seen_from_host(argument: Any) -> Any:
    if isinstance(argument, Tensor):
        argument = copy.copy(argument)
        argument.backend = reference
    elif hasattr(argument, "_fields"):
        argument = type(argument)(*map(_seen_from_host, argument))
    return argument

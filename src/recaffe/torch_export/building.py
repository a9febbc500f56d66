"""Making a module from generated source, in such a way that it can be pickled."""

import hashlib
import linecache
import sys
import types
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch


def run_source(text: str) -> types.ModuleType:
    """A Python module of this text, whose lines tracebacks and PyTorch's compiler can find."""
    name = f"caffe_net_{hashlib.sha256(text.encode()).hexdigest()[:16]}"
    module, path = types.ModuleType(name), f"<{name}>"
    linecache.cache[path] = len(text), None, text.splitlines(keepends=True), path
    if name not in sys.modules:
        exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    return sys.modules.setdefault(name, module)


def net_class(text: str) -> Any:
    """The source's `Net`. No other process can import that, so its pickles hold the source."""
    cls = run_source(text).Net
    cls.source, cls.__reduce_ex__ = text, _reduce
    for name in ("layer_names", "loss_weights"):
        setattr(cls, name, getattr(cls, name, {}))
    return cls


def _reduce(self: Any, protocol: int) -> str | tuple:
    if (cls := type(self)) is not net_class(self.source):  # A subclass is found by its name.
        return object.__reduce_ex__(self, protocol)
    return blank_module, (cls.source,), self.__getstate__()


def blank_module(text: str) -> Any:
    """Pickles name this function."""
    cls = net_class(text)
    return cls.__new__(cls)


@contextmanager
def plain_torch() -> Iterator[None]:
    """On the CPU, whatever the caller has set, and without a trace in its random stream."""
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.device("cpu"):
        yield


def instantiate(cls: Any, values: Mapping[str, np.ndarray]) -> Any:
    """With a copy of `values` in the parameters and buffers of those keys."""
    with plain_torch(), torch.no_grad():
        module = cls().float()
        tensors = module.state_dict()
        for key, array in values.items():
            tensors[key].numpy()[...] = np.reshape(array, tensors[key].shape)
    return module

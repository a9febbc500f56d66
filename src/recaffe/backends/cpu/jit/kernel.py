"""The `kernel` decorator.

    @kernel()
    def scale(task: Int, x: Floats, factor: Float) -> None: ...

The first parameter is the number of the task to do. The others are annotated with a kind of value,
or with a `NamedTuple` of them. Keyword-only parameters are fixed at compile time, and `variants`
lists the values that they can have. A kernel is never compiled for a shape.

Compiled, it is `void(arguments, operands, task, worker)`; see `arguments.py`.
"""

import functools
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from recaffe.backends.cpu.jit import cache
from recaffe.backends.cpu.jit.arguments import Packer
from recaffe.backends.cpu.jit.values import Int


class Kernel:
    """A function to trace, with one choice of its compile-time parameters.

    One may be made at run time too. It loads without being traced if the function is one of
    `kernels/`, and the values are strings, numbers and tuples of those.
    """

    def __init__(self, function: Callable[..., None], fixed: Mapping[str, Any]) -> None:
        self.function = function
        self.fixed = dict(fixed)

    @functools.cached_property
    def source_key(self) -> str | None:
        """Its cache key, if that can be known without tracing."""
        return cache.source_key(self.function, self.fixed)

    @functools.cached_property
    def name(self) -> str:
        """Two kernels that have a `source_key` have one name only if they have the same code."""
        return self.source_key or self.function.__name__

    @functools.cached_property
    def parameters(self) -> dict[str, Any]:
        """The kind of each run-time parameter but the task."""
        _, *rest = inspect.signature(self.function).parameters.values()
        return {each.name: each.annotation for each in rest if each.name not in self.fixed}

    @functools.cached_property
    def packer(self) -> Packer:
        return Packer(self.parameters)

    def trace(self, arguments: Int, operands: Int, task: Int, worker: Int) -> None:
        self.function(task, *self.packer.unpack(arguments, operands, worker), **self.fixed)


#: Every variant of every kernel that has been imported.
registry: list[Kernel] = []


def kernel(**variants: Sequence[Any]) -> Callable[[Callable[..., None]], Callable[..., Kernel]]:
    """The decorated name, called with values for the `variants`, gives that `Kernel`."""

    def decorate(function: Callable[..., None]) -> Callable[..., Kernel]:
        choices = {
            values: Kernel(function, dict(zip(variants, values, strict=True)))
            for values in itertools.product(*variants.values())
        }
        registry.extend(choices.values())
        return lambda *values: choices[values]

    return decorate

"""The `kernel` decorator, and how arguments reach a kernel.

    @kernel()
    def scale(task: Int, x: Floats, factor: Float) -> None: ...

The first parameter is the number of the task to do. The others are annotated with a kind of value,
or with a `NamedTuple` of them. Keyword-only parameters are fixed at compile time, and `variants`
lists the values that they can have. A kernel is never compiled for a shape.

Compiled, it is `void(arguments, operands, task, worker)`. Each argument is three words: it is
`operands[slot] + constant + worker * stride`. So a program can fix everything about a launch but
the addresses of its values, and each worker can have scratch memory of its own.
"""

import functools
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from recaffe.backends.cpu.jit import cache
from recaffe.backends.cpu.jit.values import Float, Int, Pointer, Row, Value, Words

WORDS_PER_ARGUMENT = 3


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
    def arguments(self) -> list[tuple[str, str | None, type]]:
        """In the order of their words: each one's parameter, its field if in a group, and kind."""
        found: list[tuple[str, str | None, type]] = []
        for name, kind in self.parameters.items():
            fields = {None: kind} if issubclass(kind, Value) else kind.__annotations__
            found += [(name, field, each) for field, each in fields.items()]
        return found

    def trace(self, arguments: Int, operands: Int, task: Int, worker: Int) -> None:
        words, table = Words.at(arguments), Words.at(operands)
        positions = itertools.count()

        def read(kind: Any) -> Any:
            if not issubclass(kind, Value):
                return kind(*map(read, kind.__annotations__.values()))
            slot, constant, stride = words.row(next(positions), WORDS_PER_ARGUMENT)
            if kind is Row:
                return Row((table + slot).raw)
            word = table[slot] + constant
            if issubclass(kind, Pointer):
                return kind.at(word + worker * stride)
            return word.as_float() if kind is Float else word

        self.function(task, *map(read, self.parameters.values()), **self.fixed)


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

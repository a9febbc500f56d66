"""The `kernel` decorator, and how arguments reach a kernel.

    @kernel()
    def scale(task: Int, x: Floats, factor: Float) -> None: ...

The first parameter is the number of the task to do. The others are annotated with a kind of value,
or with a `NamedTuple` of them. Keyword-only parameters are fixed at compile time, and `variants`
lists the values that they can have. A kernel is never compiled for a shape.

Compiled, it is `void(arguments, operands, task, worker)`. Each argument is three words: it is
`operands[slot] + constant + worker * stride`. So a program can fix everything about a launch but
the addresses of its tensors, and each worker can have scratch memory of its own.
"""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from recaffe.backends.cpu.jit.values import Float, Int, Pointer, Value, Words

WORDS_PER_ARGUMENT = 3


class Kernel:
    """A function to trace, with one choice of its compile-time parameters."""

    def __init__(self, function: Callable[..., None], fixed: Mapping[str, Any]) -> None:
        self.function = function
        self.fixed = fixed
        self.name = "_".join([function.__name__, *map(str, fixed.values())])

    @functools.cached_property
    def parameters(self) -> dict[str, Any]:
        """The kind of each run-time parameter but the task."""
        _, *rest = inspect.signature(self.function).parameters.values()
        return {each.name: each.annotation for each in rest if each.name not in self.fixed}

    def trace(self, arguments: Int, operands: Int, task: Int, worker: Int) -> None:
        words, table = Words.at(arguments), Words.at(operands)
        positions = itertools.count()

        def read(kind: Any) -> Any:
            if not issubclass(kind, Value):
                return kind(*map(read, kind.__annotations__.values()))
            slot, constant, stride = words.row(next(positions), WORDS_PER_ARGUMENT)
            word = table[slot] + constant
            if issubclass(kind, Pointer):
                return kind.at(word + worker * stride)
            return word.as_float() if kind is Float else word

        self.function(task, *map(read, self.parameters.values()), **self.fixed)


def flattened(kinds: Mapping[str, Any], values: Mapping[str, Any]) -> Iterator[tuple[type, Any]]:
    """Each argument with its kind, in the order `Kernel.trace` reads them. Groups are mappings."""
    assert values.keys() == kinds.keys(), values.keys() ^ kinds.keys()
    for name, kind in kinds.items():
        if issubclass(kind, Value):
            yield kind, values[name]
        else:
            yield from flattened(kind.__annotations__, values[name])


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

"""An ONNX node as rules see it, and the registry of rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from recaffe.errors import printable
from recaffe.importer.tensors import Tensor
from recaffe.schedule.values import Shape

if TYPE_CHECKING:
    from recaffe.importer.draft import Draft

#: What depends on the net's inputs, or a constant.
Operand = Tensor | np.ndarray


class Unsupported(Exception):
    """A sound node that no layers can stand for. The message gives just the reason."""


@dataclass(eq=False)
class Node:
    name: str
    op: str
    #: What the names of its layers begin with.
    stem: str
    input_names: Sequence[str] = ()
    output_names: Sequence[str] = ()
    opset: int = 0
    attributes: dict[str, Any] = field(default_factory=dict)
    #: None for an optional one that is left out.
    inputs: Sequence[Operand | None] = ()
    #: The element type of each input, and the node that made it.
    types: Sequence[int] = ()
    sources: Sequence[Node | None] = ()
    #: Those of its outputs, as ONNX infers them.
    shapes: Sequence[Shape | None] = ()

    def __str__(self) -> str:
        return f"node {self.name[:200]!r} ({printable(self.op[:60])})"

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.attributes.get(attribute, default)

    def source(self, index: int, *operators: str) -> Node | None:
        """The node that made an input, if it is one of these operators."""
        found = self.sources[index] if index < len(self.sources) else None
        return found if found and found.op in operators and found.shapes else None

    def operand(self, index: int) -> Operand:
        operand = self.inputs[index]
        if operand is None:
            raise ValueError(f"input {index} is missing")
        return operand

    def tensor(self, index: int = 0) -> Tensor:
        operand = self.operand(index)
        if not isinstance(operand, Tensor):
            raise Unsupported(f"its input {index} is a constant, but its settings are computed")
        return operand

    def constant(self, index: int, role: str, default: Any = None) -> Any:
        """An input that must be constant. Older opsets have it as the attribute `role`."""
        operand = self.inputs[index] if index < len(self.inputs) else None
        if isinstance(operand, Tensor):
            raise Unsupported(f"its {role} must be constant")
        value = self.get(role, default) if operand is None else operand
        return None if value is None else np.asarray(value)

    def axis(self, default: int, rank: int) -> int:
        return axes_from([self.get("axis", default)], rank)[0]

    @property
    def shape(self) -> Shape:
        if self.shapes[0] is None:
            raise Unsupported("the shape of its result depends on the values of its inputs")
        return self.shapes[0]


def axes_from(written: Any, rank: int) -> list[int]:
    """Axes counted from the front."""
    axes = [int(axis) + rank * (int(axis) < 0) for axis in written]
    if len(set(axes)) < len(axes) or not all(0 <= axis < rank for axis in axes):
        raise ValueError(f"a tensor of {rank} axes has no axes {[int(each) for each in written]}")
    return axes


Rule = Callable[["Draft", Node], Operand | Sequence[Operand]]
_Rule = TypeVar("_Rule", bound=Rule)
rules: dict[str, Rule] = {}
#: The operators whose rules may be given tensors of integers.
readers_of_integers: set[str] = set()


def rule(*operators: str, reads_integers: bool = False) -> Callable[[_Rule], _Rule]:
    """A decorator for a function that adds a node's layers to a draft, and gives its outputs."""

    def add(function: _Rule) -> _Rule:
        rules.update(dict.fromkeys(operators, function))
        readers_of_integers.update(operators if reads_integers else ())
        return function

    return add

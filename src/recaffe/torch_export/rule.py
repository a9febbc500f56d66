"""The registry of rules, each of which writes one layer type as PyTorch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

import recaffe.layers  # noqa: F401 (registers the built-in layers)
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Layer, built_in_class
from recaffe.torch_export.code import Code, Variable

Variables = Sequence[Variable]


@dataclass
class Submodule:
    """What holds one layer's weights, or its state."""

    #: The expression that makes it.
    maker: str
    #: The index of the layer's blob behind each of its parameters and buffers.
    blobs: dict[str, int] = field(default_factory=dict)
    #: The values of those that are not just a blob's.
    values: dict[str, np.ndarray] = field(default_factory=dict)
    #: Whether it always trains, or never does. `None` follows the module's mode.
    training: bool | None = None


class Scope:
    """What a rule is given to work with, for one layer."""

    def __init__(
        self, layer: Layer, tops: Sequence[Any], name: Callable[[], str], are_data: Sequence[bool]
    ) -> None:
        self.layer, self._name = layer, name
        #: For each bottom, whether no parameter leads to it.
        self.are_data = are_data
        #: The blobs.
        self.tops = tops
        self.submodule: Submodule | None = None
        self.attribute = ""
        #: A rule sets this if the layer draws random numbers even in evaluation mode.
        self.is_random = False

    def module(
        self,
        maker: str,
        blobs: Sequence[str] | Mapping[str, int] = (),
        values: Mapping[str, np.ndarray] | None = None,
        training: bool | None = None,
    ) -> Code:
        """Give the layer its submodule. A list of `blobs` names them in order, or more."""
        if not isinstance(blobs, Mapping):
            blobs = dict(zip(blobs, range(len(self.layer.blobs)), strict=False))
        self.submodule = Submodule(maker, dict(blobs), dict(values or {}), training)
        self.attribute = self._name()
        return Code(f"self.{self.attribute}")

    @property
    def own_mode(self) -> bool | None:
        """Whether the layer trains, if it has a `phase` of its own."""
        return self.layer.phase == pb.TRAIN if self.layer.param.HasField("phase") else None


#: Takes the scope, the layer and its bottoms. Gives one expression for all the tops, or a list
#: with one for each, which may be longer. It raises `Error` with just the cause.
Rule = Callable[[Scope, Any, Variables], str | list[Any]]
_Rule = TypeVar("_Rule", bound=Rule)

rules: dict[type[Layer], Rule] = {}


def rule(*types: str | type[Layer]) -> Callable[[_Rule], _Rule]:
    """A decorator that makes a function the rule for some layer types."""

    def add(function: _Rule) -> _Rule:
        for each in types:
            rules[built_in_class(each) if isinstance(each, str) else each] = function
        return function

    return add


def rule_for(layer: Layer) -> Rule:
    if type(layer) in rules:
        return rules[type(layer)]
    if layer.public is not layer or not type(layer).__module__.startswith("recaffe."):
        raise Error("Python code cannot be translated")
    if layer.is_loss:
        raise Error("its updates are not the gradient of its value, so autograd cannot give them")
    raise Error("PyTorch has no counterpart of this type")

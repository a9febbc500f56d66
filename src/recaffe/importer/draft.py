"""The layers of a net, before they have names."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.importer.allowed import Allowed
from recaffe.importer.nodes import Node, Unsupported
from recaffe.importer.tensors import Blob, Tensor
from recaffe.schedule.values import Shape

#: Elements in one tensor. The check holds each several times.
MAX_ELEMENTS = 2**28
#: Elements in the weights that rules make up for one layer.
MAX_FIXED_WEIGHTS = 2**26
_MOST_WEIGHTS = 2**29
_SECTIONS = {
    "Deconvolution": "convolution_param",
    **{
        each.name.removesuffix("_param").replace("_", ""): each.name
        for each in pb.LayerParameter.DESCRIPTOR.fields
    },
}


@dataclass(eq=False)
class Layer:
    node: Node
    #: What it does for its node, unless it is the node's main layer.
    role: str
    param: pb.LayerParameter
    bottoms: list[Blob]
    tops: list[Blob]
    weights: list[np.ndarray] = field(default_factory=list)
    #: Whether its weights belong to the translation, and so must not be trained.
    is_fixed: bool = False
    #: For a stand-in: why its node has no translation. Empty if only an earlier one is to blame.
    refusal: str | None = None

    @property
    def type(self) -> str:
        return self.param.type


class Draft:
    def __init__(self, allowed: Allowed) -> None:
        self.allowed = allowed
        self.layers: list[Layer] = []
        #: The node that layers are now added for.
        self.node = Node("", "", "")
        #: For a blob that is an image with a constant border: the image, the border's widths before
        #: and after each axis, and its value.
        self.borders: dict[Blob, tuple[Blob, Shape, Shape, float]] = {}
        #: The blobs that hold tensors' values in their own order.
        self.moved: dict[Tensor, Blob] = {}
        #: For the result of an Expand node, its input, which arithmetic can broadcast itself.
        self.unexpanded: dict[Tensor, Tensor] = {}
        #: For a blob of indices: the rows that they pick from, or the size of the pooled image.
        self.index_limits: dict[Blob, int] = {}
        self.pooled_planes: dict[Blob, Shape] = {}
        self._weights = 0
        self._known: dict[Any, list[Blob]] = {}

    def add(
        self,
        layer_type: str,
        bottoms: Sequence[Blob],
        shape: Sequence[int] | None = None,
        role: str = "",
        weights: Sequence[np.ndarray] = (),
        is_fixed: bool = False,
        **fields: Any,
    ) -> Blob:
        """Add a layer with one top, which by default has the first bottom's shape.

        `fields` are those of the type's own section. One that is None keeps its default, and
        `shape_` stands for the field `shape`.
        """
        shapes = [bottoms[0].shape if shape is None else shape]
        return self.add_many(layer_type, bottoms, shapes, role, weights, is_fixed, **fields)[0]

    def add_many(
        self,
        layer_type: str,
        bottoms: Sequence[Blob],
        shapes: Sequence[Sequence[int]],
        role: str = "",
        weights: Sequence[np.ndarray] = (),
        is_fixed: bool = False,
        **fields: Any,
    ) -> list[Blob]:
        """A layer without weights is not added twice."""
        param = pb.LayerParameter(type=layer_type)
        fields = {name.rstrip("_"): value for name, value in fields.items() if value is not None}
        if fields:
            section = getattr(param, _SECTIONS.get(layer_type) or _SECTIONS[layer_type.lower()])
            section.CopyFrom(type(section)(**fields))
        key = (param.SerializeToString(), *bottoms)
        if key in self._known:
            return self._known[key]
        tops = [Blob(checked(shape)) for shape in shapes]
        self._weights += sum(array.size for array in weights)
        if self._weights > _MOST_WEIGHTS:
            raise Error("the net's weights would be over 2 GiB, which is more than Caffe can read")
        arrays = [np.asarray(array, np.float32, order="C") for array in weights]
        self.layers.append(Layer(self.node, role, param, list(bottoms), tops, arrays, is_fixed))
        if bottoms and not weights:
            self._known[key] = tops
        return tops

    def refuse(self, reason: str, bottoms: Sequence[Blob], tops: Sequence[Blob]) -> None:
        """Add a stand-in for the node. It is reported only if an output needs it in the end."""
        layer = Layer(self.node, "", pb.LayerParameter(), list(bottoms), list(tops), refusal=reason)
        self.layers.append(layer)


def checked(shape: Sequence[int]) -> Shape:
    shape = tuple(map(int, shape))
    if min(shape, default=1) < 0:
        raise ValueError(f"it would make a tensor of the shape {shape}")
    if 0 in shape:
        raise Unsupported(f"it has an empty tensor, of the shape {shape}")
    if math.prod(shape) > MAX_ELEMENTS or len(shape) > 32:
        raise Error(
            f"a tensor of the shape {shape[:33]} is beyond the limit of {MAX_ELEMENTS:,} elements "
            "and 32 axes"
        )
    return shape


def zeros(*shape: int) -> np.ndarray:
    """Room for fixed weights."""
    if math.prod(shape) > MAX_FIXED_WEIGHTS:
        raise Unsupported(f"it would take a layer with fixed weights of the shape {shape}")
    return np.zeros(shape, np.float32)


def identity(size: int) -> np.ndarray:
    matrix = zeros(size, size)
    np.fill_diagonal(matrix, 1)
    return matrix


def unless(value: Any, default: Any) -> Any:
    """A field's value, or None where the prototxt need not give it."""
    return None if value == default else value

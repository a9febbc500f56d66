"""The records that the passes hand to each other."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from recaffe.errors import Place

if TYPE_CHECKING:
    from recaffe.formats import caffe_pb2 as pb
    from recaffe.formats.definitions import NetDefinition


@dataclass(frozen=True)
class LayerSpec:
    """A layer's definition and where it was written. An inserted Split has its writer's line."""

    param: pb.LayerParameter
    place: Place
    inserted: bool = False


class Port(NamedTuple):
    """One top or one bottom: the layer's position in its list, and the blob's in the layer."""

    layer: int
    slot: int


def layer_specs(definition: NetDefinition) -> list[LayerSpec]:
    """One spec for each layer of the definition, in file order. The messages are not copied."""
    path = None if definition.path is None else str(definition.path)
    return [
        LayerSpec(param, Place(param.name, param.type, path, line))
        for param, line in zip(definition.param.layer, definition.layer_lines, strict=True)
    ]

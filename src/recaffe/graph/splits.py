"""Split insertion: rewrite a net so that every top has at most one use.

A layer's backward pass overwrites the diffs of its bottoms. Where a top is used twice, the two
gradients must be added instead, and a Split layer is what adds them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from recaffe.errors import Error, Place, did_you_mean
from recaffe.formats import caffe_pb2 as pb
from recaffe.graph.filter import RemovedLayer
from recaffe.graph.specs import LayerSpec, Port


@dataclass
class TopUses:
    """One top and everything that uses it. Ports count the layers as they were before splitting."""

    blob: str
    writer: Port
    #: The weight written in the definition. A loss layer's implied weight of 1 is not a use.
    loss_weight: float = 0.0
    readers: list[Port] = field(default_factory=list)
    #: The Split added for this top, if it has more than one use.
    split: LayerSpec | None = None

    @property
    def count(self) -> int:
        return len(self.readers) + (self.loss_weight != 0)

    @property
    def names_read(self) -> list[str]:
        """The bottom's name in each reader after splitting. A loss has taken branch 0."""
        if self.split is None:
            return [self.blob] * len(self.readers)
        return list(self.split.param.top[self.count - len(self.readers) :])


@dataclass(frozen=True)
class SplitLayers:
    """The layers with Splits added, and the bookkeeping, which indexes the layers as given."""

    layers: list[LayerSpec]
    #: For each layer and top, its uses.
    tops: list[list[TopUses]]
    #: For each layer and bottom, the top that it reads.
    sources: list[list[Port]]
    #: For each blob name, the last top that wrote it.
    last_writers: dict[str, Port]


def _is_named_like_a_loss(layer_type: str) -> bool:
    return layer_type.endswith("Loss")


def insert_splits(
    net_param: pb.NetParameter, has_implied_loss: Callable[[str], bool] = _is_named_like_a_loss
) -> pb.NetParameter:
    """A copy of the net with a Split layer after each top that is used more than once."""
    specs = [LayerSpec(layer, Place(layer.name, layer.type)) for layer in net_param.layer]
    layers = split_layers(specs, has_implied_loss=has_implied_loss).layers
    result = pb.NetParameter()
    result.CopyFrom(net_param)
    del result.layer[:]
    result.layer.extend(spec.param for spec in layers)
    return result


def split_layers(
    specs: Sequence[LayerSpec],
    removed: Sequence[RemovedLayer] = (),
    has_implied_loss: Callable[[str], bool] = _is_named_like_a_loss,
) -> SplitLayers:
    """Count the uses of every top, then add the Splits and rename their readers' bottoms.

    `removed` only improves the message for an unknown bottom. `has_implied_loss` says whether
    a layer type weighs its first top by 1 when no `loss_weight` is written.
    """
    result = _count_uses(specs, removed)
    taken = set(result.last_writers)
    new_bottoms: dict[int, dict[int, str]] = {}
    for index, (spec, tops) in enumerate(zip(specs, result.tops, strict=True)):
        shared = [top for top in tops if top.count > 1]
        weights_moved = [top.writer.slot for top in shared if top.loss_weight]
        result.layers.append(
            _edited(spec, new_bottoms.pop(index, {}), weights_moved, has_implied_loss)
        )
        for top in shared:
            top.split = _make_split(spec, top, taken)
            result.layers.append(top.split)
            for reader, name in zip(top.readers, top.names_read, strict=True):
                new_bottoms.setdefault(reader.layer, {})[reader.slot] = name
    return result


def _count_uses(specs: Sequence[LayerSpec], removed: Sequence[RemovedLayer]) -> SplitLayers:
    """The first walk: fills in everything but `layers`."""
    result = SplitLayers(layers=[], tops=[], sources=[], last_writers={})
    for index, spec in enumerate(specs):
        sources = []
        for slot, name in enumerate(spec.param.bottom):
            writer = result.last_writers.get(name)
            if writer is None:
                raise unknown_bottom(specs, Port(index, slot), removed)
            result.tops[writer.layer][writer.slot].readers.append(Port(index, slot))
            sources.append(writer)
        result.sources.append(sources)

        tops = [TopUses(name, Port(index, slot)) for slot, name in enumerate(spec.param.top)]
        for top, weight in zip(tops, spec.param.loss_weight, strict=False):
            top.loss_weight = weight
        result.tops.append(tops)
        result.last_writers.update((top.blob, top.writer) for top in tops)
    return result


def _edited(
    spec: LayerSpec,
    new_bottoms: dict[int, str],
    weights_moved: list[int],
    has_implied_loss: Callable[[str], bool],
) -> LayerSpec:
    """The layer reading its branches, and without the loss weights that its Splits took over."""
    if not new_bottoms and not weights_moved:
        return spec
    param = pb.LayerParameter()
    param.CopyFrom(spec.param)
    for slot, name in new_bottoms.items():
        param.bottom[slot] = name
    for slot in weights_moved:
        param.loss_weight[slot] = 0
    # Caffe always drops the list. That loses the other tops' weights, and brings back a loss
    # layer's implied weight, so it is dropped only where neither can happen.
    if weights_moved and not any(param.loss_weight) and not has_implied_loss(param.type):
        del param.loss_weight[:]
    return replace(spec, param=param)


def _make_split(writer: LayerSpec, top: TopUses, taken: set[str]) -> LayerSpec:
    name = f"{top.blob}_{writer.param.name}_{top.writer.slot}_split"
    # Two writers of one blob may share a name. Caffe rejects such a net, so no name is owed.
    stem, attempt = name, 1
    while any(f"{name}_{branch}" in taken for branch in range(top.count)):
        name = f"{stem}{top.writer.layer}" + "_" * (attempt - 1)
        attempt += 1
    branches = [f"{name}_{branch}" for branch in range(top.count)]
    taken.update(branches)
    param = pb.LayerParameter(name=name, type="Split", bottom=[top.blob], top=branches)
    if top.loss_weight:
        param.loss_weight.extend([top.loss_weight] + [0.0] * (top.count - 1))
    return LayerSpec(param, replace(writer.place, name=name, type="Split"), inserted=True)


def unknown_bottom(
    specs: Sequence[LayerSpec], bottom: Port, removed: Sequence[RemovedLayer] = ()
) -> Error:
    """The error for a bottom that no earlier layer writes, with its likeliest explanation."""
    reader = specs[bottom.layer]
    name = reader.param.bottom[bottom.slot]
    cause = f"Unknown bottom blob {name!r} (bottom index {bottom.slot})."
    # A removed layer that only works in place would not have produced the blob either.
    for layer in removed:
        if name in layer.spec.param.top and name not in layer.spec.param.bottom:
            producer = describe(layer.spec)
            return reader.place.error(
                f"{cause} Its producer, {producer}, was filtered out: {layer.reason}. "
                "Change that rule or the net's state, or give this layer the same rule."
            )
    for later in specs[bottom.layer + 1 :]:
        if name in later.param.top and name not in later.param.bottom:
            return reader.place.error(
                f"{cause} It is produced later, by {describe(later)}. "
                "Layers run in file order, so move that layer up."
            )
    earlier = specs[: bottom.layer]
    for spec in earlier:
        if spec.param.name == name and spec.param.top:
            return reader.place.error(
                f"{cause} That is the name of a layer. Did you mean its top, {spec.param.top[0]!r}?"
            )
    hint = did_you_mean(name, (top for spec in earlier for top in spec.param.top))
    return reader.place.error(f"{cause} No earlier layer has a top of that name.{hint}")


def describe(spec: LayerSpec) -> str:
    """A layer's name and line, for a message about some other layer."""
    line = "" if spec.place.line is None else f" on line {spec.place.line}"
    return f"layer {spec.param.name!r}{line}"

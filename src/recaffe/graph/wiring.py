"""Wiring: number the blobs, and say which of them each layer reads and writes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from recaffe.graph.specs import LayerSpec, Port
from recaffe.graph.splits import describe, unknown_bottom

#: The name of a top that a layer needs and its definition leaves out. It cannot be a bottom.
AUTOMATIC_TOP = "(automatic)"


@dataclass(frozen=True)
class Wiring:
    """Blobs are numbered in order of creation.

    A name can occur twice in `blob_names`, and then means the later blob: see `wire`.
    """

    blob_names: list[str] = field(default_factory=list)
    #: For each layer, the ids of its bottoms.
    bottoms: list[list[int]] = field(default_factory=list)
    #: For each layer, the ids of its tops. A top in place has the id of its bottom.
    tops: list[list[int]] = field(default_factory=list)
    #: For each layer and bottom, the top that last wrote it.
    sources: list[list[Port]] = field(default_factory=list)
    #: The tops of Input layers.
    inputs: list[int] = field(default_factory=list)
    #: The named blobs that nothing reads after their last write, sorted by name.
    outputs: list[int] = field(default_factory=list)


def wire(
    specs: Sequence[LayerSpec], automatic_tops: Callable[[LayerSpec], int] = lambda spec: 0
) -> Wiring:
    """Connect layers that have been through `split_layers`.

    `automatic_tops` gives the number of tops to which a layer is filled up with unnamed ones.

    A layer written in place on a blob that has another use now reads a branch of a Split. Caffe
    rejects that. Here its top becomes a new blob, which takes the name over: later readers see
    the result and earlier ones keep their input. Only an input of the net keeps its name, so that
    it can still be fed; the result is then called `<blob>_<layer>_<top index>`.
    """
    wiring = Wiring()
    writers: dict[str, Port] = {}
    unread: set[int] = set()
    inputs: set[int] = set()
    for index, spec in enumerate(specs):
        for slot, name in enumerate(spec.param.bottom):
            if name not in writers:
                raise unknown_bottom(specs, Port(index, slot))
        sources = [writers[name] for name in spec.param.bottom]
        bottoms = [wiring.tops[source.layer][source.slot] for source in sources]
        tops: list[int] = []
        wiring.sources.append(sources)
        wiring.bottoms.append(bottoms)
        wiring.tops.append(tops)
        unread.difference_update(bottoms)

        for slot, name in enumerate(spec.param.top):
            earlier = writers.get(name)
            writers[name] = Port(index, slot)
            if slot < len(bottoms) and name == spec.param.bottom[slot]:
                tops.append(bottoms[slot])
                continue
            if earlier is not None:
                if slot >= len(sources) or not _splits(specs[sources[slot].layer], name):
                    raise spec.place.error(_second_producer(name, slot, specs[earlier.layer]))
                replaced = wiring.tops[earlier.layer][earlier.slot]
                if replaced in inputs or wiring.blob_names[replaced] != name:
                    name = f"{name}_{spec.param.name}_{slot}"
            tops.append(len(wiring.blob_names))
            wiring.blob_names.append(name)
        unread.update(tops)
        if spec.param.type == "Input":
            inputs.update(tops)

        for _ in range(len(tops), automatic_tops(spec)):
            tops.append(len(wiring.blob_names))
            wiring.blob_names.append(AUTOMATIC_TOP)

    wiring.inputs.extend(sorted(inputs))
    wiring.outputs.extend(sorted(unread, key=lambda blob: wiring.blob_names[blob]))
    return wiring


def _splits(spec: LayerSpec, name: str) -> bool:
    return spec.param.type == "Split" and name in spec.param.bottom


def _second_producer(name: str, slot: int, first: LayerSpec) -> str:
    return (
        f"Top blob {name!r} is produced by multiple sources: {describe(first)} has it as a top "
        f"too. Rename one, or give them include rules that keep them apart. To work in place, "
        f"top {slot} must have the name of bottom {slot}."
    )

"""What building a net did, read off the built net as values that JSON can hold.

`None` stands for what is unknown because a layer could not be set up.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from recaffe.backends import default_backend
from recaffe.blob import Blob
from recaffe.formats import caffe_pb2 as pb
from recaffe.graph import LayerSpec, Port, TopUses
from recaffe.net import Network, Parameter
from recaffe.net.node import Node
from recaffe.report.schedules import fused_into
from recaffe.report.survey import Placeholder, shape_of
from recaffe.schedule.program import Schedule

Facts = dict[str, Any]
_BYTES_PER_NUMBER = 4


def net_facts(network: Network) -> Facts:
    kept, state = network.filtered.kept, network.state
    schedule = network.schedule(network.whole_request())
    layers = _layers(network, fused_into(schedule))
    tops = [_top_uses(top, kept) for tops in network.splits.tops for top in tops]
    return {
        "name": network.name,
        "path": network.definition.path,
        "phase": pb.Phase.Name(state.phase),
        "level": state.level,
        "stages": list(state.stage),
        "upgrades": list(network.definition.upgrades),
        "filtered": [
            {**_identity(layer.spec), "reason": layer.reason} for layer in network.filtered.removed
        ],
        "splits": [top for top in tops if top["split"] is not None],
        "bookkeeping": _bookkeeping(network, tops),
        "layers": layers,
        "inputs": [network.blob_names[blob] for blob in network.inputs],
        "outputs": [network.blob_names[blob] for blob in network.outputs],
        "lean": network.lean,
        "totals": _totals(network, layers, schedule),
    }


def _identity(spec: LayerSpec) -> Facts:
    return {"name": spec.param.name, "type": spec.param.type, "line": spec.place.line}


def _port(port: Port, specs: Sequence[LayerSpec], side: str) -> Facts:
    """`index` counts the layers after filtering and before splitting."""
    return {"layer": specs[port.layer].param.name, "index": port.layer, side: port.slot}


def _top_uses(top: TopUses, specs: Sequence[LayerSpec]) -> Facts:
    readers = zip(top.readers, top.names_read, strict=True)
    return {
        "blob": top.blob,
        "writer": _port(top.writer, specs, "top"),
        "readers": [{**_port(port, specs, "bottom"), "reads": name} for port, name in readers],
        "loss_weight": _number(top.loss_weight),
        "uses": top.count,
        "split": None if top.split is None else top.split.param.name,
        "branches": [] if top.split is None else list(top.split.param.top),
    }


def _bookkeeping(network: Network, tops: list[Facts]) -> Facts:
    kept, splits = network.filtered.kept, network.splits
    return {
        "last_writers": {
            blob: _port(port, kept, "top") for blob, port in splits.last_writers.items()
        },
        "bottoms": [
            {
                "blob": kept[index].param.bottom[slot],
                "reader": _port(Port(index, slot), kept, "bottom"),
                "source": _port(source, kept, "top"),
            }
            for index, sources in enumerate(splits.sources)
            for slot, source in enumerate(sources)
        ],
        "tops": tops,
    }


def _layers(network: Network, heads: Mapping[int, int]) -> list[Facts]:
    parameters: list[list[Facts]] = [[] for _ in network.nodes]
    for parameter in network.parameters:
        parameters[parameter.layer_index].append(_parameter(parameter, network))
    backward = _backward(network)
    layers = []
    for index, (spec, node) in enumerate(zip(network.splits.layers, network.nodes, strict=True)):
        is_set_up = not isinstance(node.layer, Placeholder)
        layers.append(
            {
                **_identity(spec),
                "inserted": spec.inserted,
                "bottoms": [network.blob_names[blob] for blob in network.wiring.bottoms[index]],
                "tops": [network.blob_names[blob] for blob in network.wiring.tops[index]],
                "bottom_shapes": _shapes(network, node.bottoms),
                "top_shapes": _shapes(network, node.tops),
                "loss_weights": [_number(weight) for weight in node.loss_weights],
                "parameters": parameters[index] if is_set_up or not node.bottoms else None,
                "multiply_adds": _multiply_adds(node),
                "top_bytes": _top_bytes(network, node),
                "needs_backward": backward[index],
                "backward_reason": (
                    None if backward[index] is None else network.marks.reasons[index]
                ),
                "fused_into": heads.get(index),
            }
        )
    return layers


def _shapes(network: Network, blobs: Iterable[Blob]) -> list[list[int] | None]:
    shapes = (shape_of(network, blob) for blob in blobs)
    return [None if shape is None else list(shape) for shape in shapes]


def _parameter(parameter: Parameter, network: Network) -> Facts:
    owner = parameter.owner
    return {
        "name": parameter.name,
        "shape": list(parameter.blob.dims),
        "count": parameter.blob.count,
        "lr_mult": _number(parameter.lr_mult),
        "decay_mult": _number(parameter.decay_mult),
        "shared_with": None if owner is None else network.layers[owner.layer_index].name,
    }


def _multiply_adds(node: Node) -> int | None:
    if isinstance(node.layer, Placeholder) and node.bottoms:
        return None
    return node.layer.multiply_adds(node.bottoms, node.tops)


def _top_bytes(network: Network, node: Node) -> int | None:
    """The data that a layer adds. A top in place, or one that is its bottom's alias, adds none."""
    new = [top for top in node.tops if top not in node.bottoms and not node.shares_values]
    if any(shape_of(network, top) is None for top in new):
        return None
    return sum(top.count for top in new) * _BYTES_PER_NUMBER


def _backward(network: Network) -> list[bool | None]:
    """A placeholder may stand for a layer that learns, so a "no" at or above one is unsure.

    That leaves out a layer without bottoms, which is taken to read data.
    """
    unsure: list[bool] = []
    for node, sources in zip(network.nodes, network.wiring.sources, strict=True):
        may_learn = isinstance(node.layer, Placeholder) and node.layer.type != "Split"
        unsure.append(any(may_learn or unsure[source.layer] for source in sources))
    pairs = zip(network.marks.layers, unsure, strict=True)
    return [None if doubt and not needed else needed for needed, doubt in pairs]


def _totals(network: Network, layers: list[Facts], schedule: Schedule) -> Facts:
    def total(key: str) -> int | None:
        values = [layer[key] for layer in layers]
        return None if None in values else sum(values)

    counted = all(layer["parameters"] is not None for layer in layers)
    count = sum(parameter.blob.count for parameter in network.learnable)
    learned = sum(parameter.blob.count for parameter in network.learnable if parameter.lr_mult)
    top_bytes = total("top_bytes")
    complete = counted and top_bytes is not None
    return {
        "layers": len(layers),
        "steps": sum(layer["fused_into"] is None for layer in layers) if complete else None,
        "parameters": count if counted else None,
        "learned_parameters": learned if counted else None,
        "parameter_bytes": count * _BYTES_PER_NUMBER if counted else None,
        "multiply_adds": total("multiply_adds"),
        "top_bytes": top_bytes,
        "planned_bytes": _planned_bytes(network, schedule) if complete else None,
    }


def _planned_bytes(network: Network, schedule: Schedule) -> int:
    """The data, diffs and saved values, without the parameters."""
    blobs = [parameter.blob for parameter in network.parameters]
    left_out = {storage for blob in blobs for storage in (blob.data_storage, blob.diff_storage)}
    uses = network.budget.uses(schedule, default_backend(), left_out)
    return sum(math.prod(shape) for shape, _ in uses) * _BYTES_PER_NUMBER


def _number(value: float) -> float | str:
    """A float32 field as it was written. JSON has no numbers for NaN and infinity."""
    text = f"{value:.7g}"
    return text if text.lstrip("-") in ("nan", "inf") else float(text)

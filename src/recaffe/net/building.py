"""The steps of building a net that need its layers: making them, and setting them up."""

from collections.abc import Mapping, Sequence

from recaffe import log
from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.graph import BackwardFacts, BackwardNeeds, LayerSpec, Wiring
from recaffe.layer import Context, Layer, layer_class, registry
from recaffe.net.memory import out_of_memory
from recaffe.net.node import Node


def has_implied_loss(layer_type: str) -> bool:
    return layer_type in registry and registry[layer_type].is_loss


def automatic_tops(spec: LayerSpec) -> int:
    """A loss layer may leave its top unnamed."""
    return int(has_implied_loss(spec.param.type))


def make_node(
    spec: LayerSpec,
    index: int,
    wiring: Wiring,
    blobs: Sequence[Blob],
    context: Context,
    types: Mapping[str, type[Layer]],
) -> Node:
    """Make a layer from `types` or the registry, and attach its bottoms and tops."""
    try:
        cls = types.get(spec.param.type) or layer_class(spec.param.type)
        layer = cls(spec.param, context, spec.place, index)
    except Error as error:
        raise error if error.located else spec.place.error(error) from error.__cause__
    bottoms = [blobs[blob] for blob in wiring.bottoms[index]]
    return Node(layer, bottoms, [blobs[blob] for blob in wiring.tops[index]])


def set_up(node: Node, shapes: Mapping[str, Sequence[int]]) -> None:
    """Check the layer's blob counts, set it up, and shape its tops."""
    layer, param = node.layer, node.layer.param
    try:
        layer.bottom_count.check(len(node.bottoms), "bottom")
        layer.top_count.check(len(node.tops), "top")
        if len(param.propagate_down) not in (0, len(node.bottoms)):
            raise Error(
                f"propagate_down is given {len(param.propagate_down)} times, but it has "
                f"{len(node.bottoms)} bottoms; give it for all of them or for none"
            )
        node.loss_weights = _loss_weights(node)
        if not node.bottoms and any(name in shapes for name in param.top):
            _set_up_with_shapes(node, shapes)
        else:
            layer.setup(node.bottoms, node.tops)
            _check_shape_is_kept(node)
        node.reshape()
    except Error as error:
        raise node.located(error) from error.__cause__
    except MemoryError as error:
        raise out_of_memory(error, layer.place, "its set-up") from error.__cause__
    if log.enabled():
        _log_set_up(node)


def backward_facts(node: Node) -> BackwardFacts:
    layer = node.layer
    forceable = [layer.allows_forced_backward(index) for index in range(len(node.bottoms))]
    return BackwardFacts(
        any(layer.learns), node.loss_weights, list(layer.param.propagate_down), forceable
    )


def record_backward_needs(nodes: Sequence[Node], needs: BackwardNeeds, force: bool) -> None:
    for node, needed, bottoms in zip(nodes, needs.layers, needs.bottoms, strict=True):
        node.needs_backward = node.layer.needs_backward = needed
        node.propagate_down = bottoms
        if force:
            node.layer.learns = [True] * len(node.layer.blobs)
    if log.enabled():
        for node in reversed(nodes):
            verb = "needs" if node.needs_backward else "does not need"
            log.info(f"{node.layer.name} {verb} backward computation.")


def rule_out_backward(nodes: Sequence[Node]) -> None:
    for node in nodes:
        node.needs_backward = node.layer.needs_backward = False


def require_ranges(specs: Sequence[LayerSpec], subject: str) -> None:
    fields = (field.name for spec in specs for field, _ in spec.param.ListFields())
    if "int8_param" not in fields:
        raise Error(
            f"{subject} holds no ranges for int8: no layer has an int8_param. Write a definition "
            "that has them with `caffe quantize`, or caffe.quantize, and use that."
        )


def _loss_weights(node: Node) -> list[float]:
    written = list(node.layer.param.loss_weight)
    if not written:
        return [float(node.layer.is_loss and slot == 0) for slot in range(len(node.tops))]
    if len(written) == 1 and node.layer.is_loss:
        return written + [0.0] * (len(node.tops) - 1)
    if len(written) != len(node.tops):
        raise Error(
            f"loss_weight is given {len(written)} times, but it has {len(node.tops)} tops; give "
            "it for all of them or for none"
        )
    return written


def _check_shape_is_kept(node: Node) -> None:
    """Try a layer that is written in place on tops of its own, lest it reshape what it reads."""
    layer = node.layer
    if layer.in_place or layer.keeps_blobs or set(node.bottoms).isdisjoint(node.tops):
        return
    tops = [Blob(backend=layer.backend) for _ in node.tops]
    layer.reshape(node.bottoms, tops)
    for name, written, tried in zip(layer.param.top, node.tops, tops, strict=False):
        if written in node.bottoms and written.dims != tried.dims:
            raise Error(
                f"it cannot work in place on {name!r}, because it turns the shape {written.dims} "
                f"into {tried.dims}. Give the top a name of its own."
            )


def _set_up_with_shapes(node: Node, shapes: Mapping[str, Sequence[int]]) -> None:
    """Shape a source's tops as the caller says. If it cannot be read, the others are labels."""
    names = node.layer.param.top
    try:
        node.layer.setup(node.bottoms, node.tops)
        node.layer.reshape(node.bottoms, node.tops)
    except Error:
        batch = next(shapes[name][:1] for name in names if name in shapes)
        for top in node.tops:
            top.reshape(*batch)
    for name, top in zip(names, node.tops, strict=True):
        if name in shapes:
            top.reshape(*shapes[name])
    node.shapes_given = True


def _log_set_up(node: Node) -> None:
    name, param = node.layer.name, node.layer.param
    log.info(f"Creating Layer {name}")
    for bottom in param.bottom:
        log.info(f"{name} <- {bottom}")
    for top, blob in zip(param.top, node.tops, strict=False):
        log.info(f"{name} -> {top}{' (in-place)' if blob in node.bottoms else ''}")
    log.info(f"Setting up {name}")
    for blob, weight in zip(node.tops, node.loss_weights, strict=True):
        log.info(f"Top shape: {''.join(f'{dim} ' for dim in blob.dims)}({blob.count})")
        if weight:
            log.info(f"    with loss weight {weight:g}")

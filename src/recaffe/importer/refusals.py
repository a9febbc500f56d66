"""Reporting every node that cannot be written, with the ways round them."""

from collections.abc import Sequence

from recaffe.errors import Error, printable, shell_word
from recaffe.importer.draft import Layer
from recaffe.importer.nodes import Node
from recaffe.importer.tensors import Blob, Tensor
from recaffe.importer.translate import Translator


def check_writable(layers: Sequence[Layer], translator: Translator) -> None:
    allowed = translator.draft.allowed
    lines: dict[Node, str] = {}
    missing: set[str] = set()
    for layer in layers:
        if layer.refusal:
            lines.setdefault(layer.node, layer.refusal)
        elif layer.refusal is None and layer.type not in allowed:
            lines.setdefault(layer.node, f"it needs -layers {layer.type}")
            missing.add(layer.type)
    if not lines:
        for layer in (layer for layer in layers if layer.refusal is not None):
            raise Error(f"{layer.node} reads a tensor whose shape is not known.")
        return
    count = "1 node" if len(lines) == 1 else f"{len(lines)} nodes"
    text = [
        f"{count} cannot be written in {'our' if allowed.everything else 'the allowed'} layers:"
    ]
    text += [f"  {node}: {reason}" for node, reason in lines.items()]
    if missing:
        flag = ",".join(sorted(missing | allowed.extra_types))
        text.append(f"To allow layers that Caffe 1.0 lacks: -layers {flag}, or -layers all")
    if cut := _cut(layers, translator):
        text.append(f"To end the net before them: -outputs {shell_word(','.join(cut))}")
    else:
        text.append("No -outputs would cut them off, since only the inputs come before them.")
    raise Error("\n".join(map(printable, text)))


def _cut(layers: Sequence[Layer], translator: Translator) -> list[str]:
    """The last tensors on each path that come before any layer that cannot be written."""
    lost: set[Blob] = set()
    candidates: list[str] = []
    for layer in layers:
        is_refused = layer.refusal is not None or layer.type not in translator.draft.allowed
        if is_refused or not lost.isdisjoint(layer.bottoms):
            lost.update(layer.tops)
            candidates += layer.node.input_names
    candidates += [name for name, blob in translator.outputs.items() if blob not in lost]
    written = {top for layer in layers if layer.type != "Input" for top in layer.tops} - lost
    return [
        name
        for name in dict.fromkeys(candidates)
        if isinstance(value := translator.values.get(name), Tensor) and value.blob in written
    ]

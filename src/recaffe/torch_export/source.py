"""A translation as the text of a Python module."""

import ast
import textwrap
from collections.abc import Mapping
from typing import Any

from recaffe.torch_export import definitions
from recaffe.torch_export.code import WIDTH, Code, literal, wrapped
from recaffe.torch_export.translate import Translation

_DOCSTRING = (
    '''"""A Caffe net in PyTorch. `load()` gives it with its weights, in evaluation mode."""'''
)
_COMMENTS = {
    "layer_names": "The layers whose submodules have other names.",
    "loss_weights": "Caffe's loss is the sum of these outputs, each times its weight.",
}
_LOAD = '''\
def load(path=None):
    """The net with the state dict at `path`, or else with the one beside this file."""
    net = Net()
    path = path or Path(__file__).with_suffix({suffix})
    net.load_state_dict(torch.load(path, map_location="cpu", weights_only=True))
    return net.eval()'''


def importing_source(translation: Translation) -> str:
    """It imports what it needs of the library."""
    text = _class(translation)
    used, known = definitions.names_in(ast.parse(text)), definitions.library()
    imports = [f"from {known[name].module} import {name}" for name in sorted(used & known.keys())]
    return (
        "\n\n\n".join(["\n\n".join(filter(None, [_header(used), "\n".join(imports)])), text]) + "\n"
    )


def standalone_source(translation: Translation, suffix: str) -> str:
    """It holds what it needs of the library, and loads the weights from a file with `suffix`."""
    parts = [_class(translation), _LOAD.format(suffix=literal(suffix))]
    used = {name for part in parts for name in definitions.names_in(ast.parse(part))}
    for definition in definitions.needed(used).values():
        parts.append(definition.text)
        used = used | definition.uses
    return "\n\n\n".join([f"{_DOCSTRING}\n\n{_header(used)}", *parts]) + "\n"


def _header(used: set[str]) -> str:
    groups = []
    for group in definitions.IMPORTS:
        lines: dict[str, list[str]] = {}
        for statement in (group[name] for name in group if name in used):
            start, _, name = statement.partition(" import ")
            lines.setdefault(start, []).append(name)
        groups.append(
            "\n".join(f"{s} import {', '.join(n)}" if n[0] else s for s, n in lines.items())
        )
    return "\n\n".join(filter(None, groups))


def _class(translation: Translation) -> str:
    modes = [f"self.{name}.{'train' if on else 'eval'}()" for name, on in translation.modes.items()]
    setup = ["super().__init__()", *translation.setup, *["self.train()"] * bool(modes)]
    blocks = [_method("__init__(self)", setup), _forward(translation)]
    if modes:
        note = '"""These layers keep their mode, as their definitions in Caffe say."""'
        body = [note, "super().train(mode)", *modes, "return self"]
        blocks.append(_method("train(self, mode=True)", body))
    tables: Any = translation.layer_names, translation.ends.loss_weights
    for (name, comment), table in zip(_COMMENTS.items(), tables, strict=True):
        blocks.append([f"    # {comment}", *_table(f"{name} = ", table, 4)] if table else [])
    return "class Net(nn.Module):\n" + "\n\n".join("\n".join(block) for block in blocks if block)


def _forward(translation: Translation) -> list[str]:
    inputs, outputs = translation.inputs.values(), translation.outputs
    signature = ", ".join(["self", *inputs, *(f"{name}=None" for name in translation.optional)])
    head, *body = _method(f"forward({signature})", [step.statement for step in translation.steps])
    while not head.endswith(":"):
        head += "\n" + body.pop(0)
    shapes = "; ".join(f"{each} {list(each.dims)}" for each in inputs)
    margin: Any = dict.fromkeys(("initial_indent", "subsequent_indent"), "        # ")
    note = textwrap.wrap(f"In Caffe: {shapes}", WIDTH, **margin) if shapes else []
    if len(outputs) == 1:
        return [head, *note, *body, f"        return {next(iter(outputs.values()))}"]
    return [head, *note, *body, *_table("return ", {k: Code(v) for k, v in outputs.items()}, 8)]


def _method(signature: str, body: list[str]) -> list[str]:
    return [*wrapped(f"def {signature}:", 4), *(line for each in body for line in wrapped(each, 8))]


def _table(start: str, table: Mapping[str, Any], indent: int) -> list[str]:
    entries = [f"{literal(str(key))}: {literal(value)}" for key, value in table.items()]
    margin = " " * indent
    if len(line := f"{margin}{start}{{{', '.join(entries)}}}") <= WIDTH:
        return [line]
    return [f"{margin}{start}{{", *(f"{margin}    {each}," for each in entries), f"{margin}}}"]

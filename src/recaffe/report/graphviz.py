"""Graphs in the dot language, and turning them into pictures with Graphviz's `dot` program."""

import html
import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from recaffe.errors import Error, printable

#: Each value is already in dot's syntax: see `quoted` and `label_text`.
Attributes = Mapping[str, str]

_LONGEST_TEXT = 200
_SECONDS = 600


@dataclass
class Graph:
    """A directed graph. Nodes go by made-up ids, so that names from files appear only as labels."""

    attributes: Attributes
    node_defaults: Attributes
    edge_defaults: Attributes
    nodes: dict[str, Attributes] = field(default_factory=dict)
    edges: list[tuple[str, str, Attributes]] = field(default_factory=list)

    def to_dot(self) -> str:
        statements = [
            ("graph", self.attributes),
            ("node", self.node_defaults),
            ("edge", self.edge_defaults),
            *self.nodes.items(),
            *((f"{tail} -> {head}", attributes) for tail, head, attributes in self.edges),
        ]
        lines = (
            f"  {subject} [{', '.join(f'{key}={value}' for key, value in attributes.items())}];\n"
            for subject, attributes in statements
        )
        return f"digraph net {{\n{''.join(lines)}}}\n"

    def to_pydot(self) -> Any:
        try:
            import pydot
        except ImportError:
            raise Error('This needs pydot. Install it: pip install "recaffe[viz]"') from None
        graph = pydot.Dot("net", graph_type="digraph", **self.attributes)
        for name, attributes in self.nodes.items():
            graph.add_node(pydot.Node(name, **{**self.node_defaults, **attributes}))
        for tail, head, attributes in self.edges:
            graph.add_edge(pydot.Edge(tail, head, **{**self.edge_defaults, **attributes}))
        return graph

    def render(self, file_format: str, seconds: float = _SECONDS) -> bytes:
        """The picture as the contents of a file. Only `dot` and `gv` work without Graphviz."""
        source = self.to_dot().encode()
        if file_format in ("dot", "gv", "raw"):
            return source
        if not file_format.isalnum():
            raise Error(f"{file_format!r} is not a picture format. Use svg, png, pdf or dot.")
        command = [_find_dot(), f"-T{file_format}"]
        try:
            done = subprocess.run(command, input=source, capture_output=True, timeout=seconds)
        except subprocess.TimeoutExpired:
            raise Error(f"Graphviz did not lay the net out within {seconds:g} seconds.") from None
        except OSError as error:
            raise Error(f"cannot run Graphviz's {command[0]}: {error.strerror}.") from None
        if done.returncode or not done.stdout:
            cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise Error(f"Graphviz could not draw the net as {file_format}: {cause[:300]}")
        return done.stdout


def quoted(word: str) -> str:
    """A value of our own, such as a colour."""
    return f'"{word}"'


def label_text(text: str) -> str:
    """Any text, for use inside a `<...>` label. Graphviz expands backslashes even there."""
    text = printable(text)
    if len(text) > _LONGEST_TEXT:
        text = text[: _LONGEST_TEXT - 3] + "..."
    # Graphviz 2 misreads a bare "]", and refuses a style with nothing in it.
    return html.escape(text.replace("\\", "\\\\")).replace("]", "&#93;") or " "


def _find_dot() -> str:
    program = shutil.which("dot")
    if program is None:
        raise Error(
            "Pictures need Graphviz, and its program `dot` is not on the PATH. Install it with "
            "`apt install graphviz`, `brew install graphviz`, `conda install graphviz` or "
            "`winget install graphviz`. Output to a .dot file works without it."
        )
    return os.path.abspath(program)

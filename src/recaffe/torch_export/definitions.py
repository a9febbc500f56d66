"""The library's classes and functions as text, so that a generated file can hold those it uses."""

import ast
import functools
import importlib
import inspect
import math
import pkgutil
from typing import Any, NamedTuple

import torch

from recaffe.torch_export import library as package

#: What the library may import, by the name that it binds, in the groups of a file's header.
IMPORTS = (
    {
        "functools": "import functools",
        "math": "import math",
        "warnings": "import warnings",
        "Callable": "from collections.abc import Callable",
        "Sequence": "from collections.abc import Sequence",
        "Path": "from pathlib import Path",
    },
    {
        "torch": "import torch",
        "Tensor": "from torch import Tensor",
        "nn": "from torch import nn",
        "F": "from torch.nn import functional as F",
    },
)


class Definition(NamedTuple):
    module: str
    text: str
    uses: set[str]


@functools.cache
def library() -> dict[str, Definition]:
    found = {}
    for entry in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        text = inspect.getsource(importlib.import_module(entry.name))
        lines = text.splitlines()
        for node in ast.parse(text).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                assert node.name not in found and not node.decorator_list, node.name
                own = "\n".join(lines[node.lineno - 1 : node.end_lineno])
                found[node.name] = Definition(entry.name, own, names_in(node))
    return found


def names_in(node: ast.AST) -> set[str]:
    """Those that it reads, and does not bind itself."""
    names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
    return {each.id for each in names} - {e.id for e in names if isinstance(e.ctx, ast.Store)}


def needed(names: set[str]) -> dict[str, Definition]:
    """The definitions of these names and of all that those use, each after the ones it uses."""
    found: dict[str, Definition] = {}

    def visit(name: str, path: set[str]) -> None:
        if name in library() and name not in found and name not in path:
            for other in sorted(library()[name].uses):
                visit(other, path | {name})
            found[name] = library()[name]

    for name in sorted(names):
        visit(name, set())
    return found


def namespace() -> dict[str, Any]:
    """What generated statements can name."""
    own = {name: vars(importlib.import_module(e.module))[name] for name, e in library().items()}
    return own | {"math": math, "torch": torch, "nn": torch.nn, "F": torch.nn.functional}

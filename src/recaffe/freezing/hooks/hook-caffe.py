"""PyInstaller's hook for `import caffe`: every module of ours, and the extras that are used."""

from importlib.util import find_spec
from typing import Any

from recaffe.freezing import extras_used_by, own_modules

hiddenimports = list(own_modules())


def hook(api: Any) -> None:
    importers = api.module_graph.get_code_using("caffe")
    modules = extras_used_by(importers.values())
    api.add_imports(*[module for module in modules if find_spec(module.partition(".")[0])])

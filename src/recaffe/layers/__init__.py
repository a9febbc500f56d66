"""The built-in layers. Importing this package imports every module in it, so that they register."""

import importlib
import pkgutil

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)

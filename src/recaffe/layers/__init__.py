"""The built-in layers. Importing this package registers Caffe's, and names those of its forks."""

import importlib
import pkgutil

from recaffe.layer import fork_types
from recaffe.layers.forks import MODULES

for _module, _names in MODULES.items():
    fork_types.modules.update(dict.fromkeys(_names.split(), f"{__name__}.{_module}"))
for _found in pkgutil.iter_modules(__path__):
    if _found.name not in MODULES:
        importlib.import_module(f"{__name__}.{_found.name}")

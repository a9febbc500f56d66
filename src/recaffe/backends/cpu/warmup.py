"""The kernels that do not depend on a formula."""

import importlib
import pkgutil

from recaffe.backends.cpu import kernels
from recaffe.backends.cpu.jit import dispatcher
from recaffe.backends.cpu.jit.compiler import Body
from recaffe.backends.cpu.jit.kernel import registry


def every_function() -> dict[str, Body]:
    for module in pkgutil.iter_modules(kernels.__path__, f"{kernels.__name__}."):
        importlib.import_module(module.name)
    loops = dispatcher.run, dispatcher.work, dispatcher.take_part
    functions: dict[str, Body] = {loop.__name__: loop for loop in loops}
    return functions | {kernel.name: kernel.trace for kernel in registry}

"""The modules that the package's kernels are traced from, and a digest of their code.

They are found through the import system, since an installation may be a zip file, or bytecode
alone, or part of a frozen program.
"""

import functools
import hashlib
import importlib.util
import pkgutil
from types import CodeType
from typing import Any, NamedTuple

_PACKAGES = ("recaffe.backends.cpu.jit", "recaffe.backends.cpu.kernels")
_MODULES = (
    "recaffe.backends.dropout",
    "recaffe.schedule.attributes",
    "recaffe.schedule.formula",
    "recaffe.schedule.levels",
    "recaffe.schedule.values",
)


class Sources(NamedTuple):
    modules: frozenset[str]
    digest: str


@functools.cache
def sources() -> Sources:
    """If any cannot be listed or read there are none, and every kernel is known by its IR."""
    names, digest = list(_MODULES), hashlib.sha256()
    try:
        for package in _PACKAGES:
            paths = importlib.import_module(package).__path__
            if not (found := [each.name for each in pkgutil.iter_modules(paths, f"{package}.")]):
                raise ImportError(package)
            names += [package, *found]
        for name in sorted(names):
            digest.update(name.encode() + hashlib.sha256(_content(name)).digest())
    except (ImportError, AttributeError, OSError):
        return Sources(frozenset(), "")
    return Sources(frozenset(names), digest.hexdigest())


def _content(name: str) -> bytes:
    """The module's source if that is at hand, and otherwise what its bytecode says."""
    spec: Any = importlib.util.find_spec(name)
    if (spec.origin or "").endswith(".py"):
        try:
            return spec.loader.get_data(spec.origin)
        except OSError:  # A frozen program names a file that it does not have.
            pass
    code = spec.loader.get_code(name)
    if code is None:
        raise ImportError(name)
    return importlib.util.MAGIC_NUMBER + ascii(_meaning(code)).encode()


def _meaning(value: Any) -> Any:
    """Marshalled code will not do: it varies with the folder of the build and with hash seeds."""
    if isinstance(value, CodeType):
        counts = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount
        names = value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars
        steps = value.co_code, value.co_exceptiontable, value.co_flags, _meaning(value.co_consts)
        return value.co_qualname, value.co_firstlineno, counts, names, steps
    if isinstance(value, frozenset):
        return sorted(map(ascii, value))
    return tuple(map(_meaning, value)) if isinstance(value, tuple) else value

"""The registry that makes a solver from its `type`."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

from recaffe.errors import Error, did_you_mean
from recaffe.precision import FLOAT32, checked_precision
from recaffe.solvers.fields import SolverSource, naming_the_file, read_definition
from recaffe.solvers.solver import Solver

SolverClass = TypeVar("SolverClass", bound=type[Solver])

registry: dict[str, type[Solver]] = {}


@overload
def register_solver(name: str) -> Callable[[SolverClass], SolverClass]: ...
@overload
def register_solver(name: str, cls: SolverClass) -> SolverClass: ...
def register_solver(name: str, cls: type[Solver] | None = None) -> object:
    """Make `type: "<name>"` in a solver file mean this class. It is also a decorator.

    A name can be taken again only by a class of the same name, as when a notebook cell is rerun.
    """
    if not isinstance(name, str):
        raise TypeError("register_solver takes the type's name first, then the class")

    def add(cls: SolverClass) -> SolverClass:
        if not (isinstance(cls, type) and issubclass(cls, Solver)):
            raise TypeError(f"a solver type must be a subclass of caffe.Solver, not {cls!r}")
        if name in registry and repr(registry[name]) != repr(cls):
            raise Error(f"The solver type {name!r} is already registered.")
        if cls not in registry.values():
            cls.type = name
        registry[name] = cls
        return cls

    return add if cls is None else add(cls)


def solver_class(name: str) -> type[Solver]:
    if name not in registry:
        hint = did_you_mean(name, registry)
        raise Error(f"Unknown solver type {name!r}.{hint} The types are {', '.join(registry)}.")
    return registry[name]


def get_solver(
    source: SolverSource, *, lean: bool = False, precision: str = "float32", **fields: Any
) -> Solver:
    """A solver of the class that the definition's `type` names. See `Solver` for the arguments."""
    definition = read_definition(source, fields)
    with naming_the_file(definition):
        cls = solver_class(definition.param.type)
    # A user's class may have a constructor that takes only the definition.
    options: dict[str, Any] = {"lean": True} if lean else {}
    if checked_precision(precision, trains=True) != FLOAT32:
        options["precision"] = precision
    return cls(definition, **options)

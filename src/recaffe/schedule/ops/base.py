"""What all ops share, and the checks that they make of their shapes."""

import inspect
import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self, dataclass_transform, get_origin

from recaffe.errors import Error
from recaffe.schedule.formula import CHANNEL, FULL, ITEM_AND_CHANNEL, Formula
from recaffe.schedule.values import Late, Shape, Value

Shapes = Mapping[Value, Shape]
Values = tuple[Value, ...]


@dataclass_transform(kw_only_default=True, frozen_default=True, eq_default=False)
class _Record:
    """As a frozen dataclass with keyword fields. Two dozen real ones take 20 ms to import."""

    #: Each field in the order declared, with its default or `...`.
    _template: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        declared = inspect.get_annotations(cls).items()
        names = [name for name, kind in declared if get_origin(kind) is not ClassVar]
        cls._template = cls._template | {name: getattr(cls, name, ...) for name in names}

    def __init__(self, **fields: Any) -> None:
        held = vars(self)
        held.update(self._template, **fields)
        if len(held) != len(self._template) or type(...) in map(type, held.values()):
            raise TypeError(f"{type(self).__name__} has the fields {list(self._template)}")
        self.__post_init__()

    def __post_init__(self) -> None:
        pass

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is frozen: use `replace`")


class Op(_Record):
    #: The fields that hold outputs. Every other value in the record is an input.
    output_names: ClassVar[tuple[str, ...]] = ("y",)
    #: For a product, the fields that it multiplies. It then has a field `rounds`, which says
    #: whether it rounds its factors to bfloat16 first.
    factor_names: ClassVar[tuple[str, ...]] = ()
    #: The indices of the layers whose work this is, and "forward", "backward" or "update".
    layers: tuple[int, ...] = ()
    direction: str = "forward"
    #: These three are worked out. The last says whether an attribute or number is `Late`.
    inputs: Values = ()
    outputs: Values = ()
    is_late: bool = False

    def __post_init__(self) -> None:
        inputs: list[Value] = []
        outputs: list[Value] = []
        is_late, names = False, self.output_names
        for name, held in vars(self).items():
            kind = type(held)
            if kind is Value:
                (outputs if name in names else inputs).append(held)
            elif kind is Formula:
                inputs += held.operands
                is_late = is_late or Late in map(type, held.numbers)
            elif kind is tuple and held and type(held[0]) is Value:
                (outputs if name in names else inputs).extend(held)
            elif kind is Late:
                is_late = True
        vars(self).update(inputs=tuple(inputs), outputs=tuple(outputs), is_late=is_late)

    def fields(self) -> dict[str, Any]:
        fields = dict(vars(self))
        del fields["inputs"], fields["outputs"], fields["is_late"]
        return fields

    def replace(self, **changes: Any) -> Self:
        op = object.__new__(type(self))
        vars(op).update(vars(self), inputs=(), outputs=(), **changes)
        op.__post_init__()
        return op

    def rewired(self, others: Mapping[Value, Value]) -> Self:
        """The same op on other values."""
        changes: dict[str, Any] = {}
        for name, held in self.fields().items():
            if type(held) is Value:
                changes[name] = others.get(held, held)
            elif type(held) is Formula:
                operands = tuple([others.get(value, value) for value in held.operands])
                changes[name] = held._replace(operands=operands)
            elif type(held) is tuple and held and type(held[0]) is Value:
                changes[name] = tuple([others.get(value, value) for value in held])
        return self.replace(**changes)

    def bound(self, shapes: Shapes) -> Self:
        """The op with all that is `Late` found, once its shapes are known to agree."""
        op = self.bound_unchecked()
        op.check(shapes)
        return op

    def bound_unchecked(self) -> Self:
        if not self.is_late:
            return self
        changes = {
            name: held.find() if type(held) is Late else held.bound()
            for name, held in vars(self).items()
            if type(held) in (Late, Formula)
        }
        return self.replace(**changes)

    def check(self, shapes: Shapes) -> None:
        """Raise unless the shapes are such that a kernel stays inside every buffer."""
        raise NotImplementedError

    def in_place(self) -> Sequence[tuple[Value, Sequence[Value]]]:
        """Outputs, each with the inputs whose memory it may take over."""
        return ()

    def accumulators(self) -> Sequence[tuple[Value, Value]]:
        """Outputs, each with the input that it is a later state of. Kernels have one buffer."""
        total = vars(self).get("total")
        return () if total is None else ((self.outputs[0], total),)


class Producer(Op):
    y: Value
    epilogue: Formula | None = None

    def check(self, shapes: Shapes) -> None:
        check_formula(self.epilogue, shapes[self.y], shapes)


def require(fits: bool, *shapes: Shape) -> None:
    if not fits:
        raise Error(
            f"the shapes {', '.join(map(str, shapes))} do not fit together. If a blob was "
            "reshaped, run the layers that lead to it again."
        )


def require_alike(shapes: Shapes, *values: Value | None) -> None:
    found = [shapes[value] for value in values if value is not None]
    require(found.count(found[0]) == len(found), *found)


def require_count(count: int, shapes: Shapes, *values: Value | None) -> None:
    for value in values:
        if value is not None:
            require(math.prod(shapes[value]) == count, shapes[value], (count,))


def check_formula(formula: Formula | None, shape: Shape, shapes: Shapes) -> None:
    for value, span in zip(formula.operands, formula.spans, strict=True) if formula else ():
        own = shapes[value]
        if span == FULL:
            fits = own == shape if len(own) == len(shape) else math.prod(own) == math.prod(shape)
        elif span in (CHANNEL, ITEM_AND_CHANNEL):
            fits = len(shape) > 1 and math.prod(own) == math.prod(shape[span == CHANNEL : 2])
        else:
            fits = math.prod(own) == 1
        require(fits, own, shape)

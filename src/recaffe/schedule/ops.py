"""The kinds of op. Each is a frozen record of named inputs, outputs and attributes.

Images have Caffe's axes: batch, channels, then any number of spatial ones. `dy` is the gradient of
an output y. The outputs' shapes are those of their values, and any value may be empty. An op with
a `total` gives its sum plus that total. An `epilogue` is applied to the first output before it is
stored. `reference` defines the numbers.
"""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self, dataclass_transform, get_origin

from recaffe.errors import Error
from recaffe.schedule.attributes import Response, Rule, Window
from recaffe.schedule.formula import CHANNEL, FULL, ITEM_AND_CHANNEL, Formula
from recaffe.schedule.values import Argument, Late, Shape, Value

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


def _require(fits: bool, *shapes: Shape) -> None:
    if not fits:
        raise Error(
            f"the shapes {', '.join(map(str, shapes))} do not fit together. If a blob was "
            "reshaped, run the layers that lead to it again."
        )


def _alike(shapes: Shapes, *values: Value | None) -> None:
    found = [shapes[value] for value in values if value is not None]
    _require(found.count(found[0]) == len(found), *found)


def _counts(count: int, shapes: Shapes, *values: Value | None) -> None:
    for value in values:
        if value is not None:
            _require(math.prod(shapes[value]) == count, shapes[value], (count,))


def _check_formula(formula: Formula | None, shape: Shape, shapes: Shapes) -> None:
    for value, span in zip(formula.operands, formula.spans, strict=True) if formula else ():
        own = shapes[value]
        if span == FULL:
            fits = own == shape if len(own) == len(shape) else math.prod(own) == math.prod(shape)
        elif span in (CHANNEL, ITEM_AND_CHANNEL):
            fits = len(shape) > 1 and math.prod(own) == math.prod(shape[span == CHANNEL : 2])
        else:
            fits = math.prod(own) == 1
        _require(fits, own, shape)


def _check_windows(image: Shape, result: Shape, window: Window) -> None:
    _require(len(image) == len(result) == 2 + len(window.kernel), image, result)
    _require(image[0] == result[0] and 0 not in image[2:] + result[2:], image, result)


def _check_filters(image: Shape, weights: Shape, result: Shape, op: Any) -> None:
    _check_windows(image, result, op.window)
    fitting = (result[1], image[1] // op.groups, *op.window.kernel)
    divides = image[1] % op.groups == result[1] % op.groups == 0
    _require(divides and weights == fitting and 0 not in weights, image, weights, result)


# Elementwise maths and sums


class Map(Op):
    """y = formula. An operand that covers every axis may have another rank than y."""

    formula: Formula
    y: Value

    def check(self, shapes: Shapes) -> None:
        _check_formula(self.formula, shapes[self.y], shapes)

    def in_place(self) -> Sequence[tuple[Value, Sequence[Value]]]:
        return ((self.y, self.formula.covering(FULL)),)


class Sum(Op):
    """The formula summed for each channel, or with the span `SCALAR` over everything."""

    formula: Formula
    span: str
    total: Value | None = None
    y: Value

    @property
    def domain(self) -> Value:
        return self.formula.covering(FULL)[0]

    def check(self, shapes: Shapes) -> None:
        shape = shapes[self.domain]
        _check_formula(self.formula, shape, shapes)
        _require(self.span != CHANNEL or len(shape) > 1, shape)
        _counts(shape[1] if self.span == CHANNEL else 1, shapes, self.total, self.y)


class Dropout(Op):
    """y = x / (1 - ratio) for the elements that `backends.dropout` keeps under the seed, or 0."""

    x: Value
    ratio: float
    seed: Argument
    y: Value

    def check(self, shapes: Shapes) -> None:
        _alike(shapes, self.x, self.y)

    def in_place(self) -> Sequence[tuple[Value, Sequence[Value]]]:
        return ((self.y, (self.x,)),)


# Ops that can take an epilogue


class Producer(Op):
    y: Value
    epilogue: Formula | None = None

    def check(self, shapes: Shapes) -> None:
        _check_formula(self.epilogue, shapes[self.y], shapes)


class Convolve(Producer):
    """Correlate x with weights of shape (outputs, channels / groups, *kernel).

    `transposed`, it is the transpose of that convolution from y to x.
    """

    x: Value
    weights: Value
    window: Window
    groups: int
    transposed: bool = False
    #: Whether the weights change at every step, so that nothing is worth deriving from them.
    trains: bool = False

    def check(self, shapes: Shapes) -> None:
        image, result = (self.y, self.x) if self.transposed else (self.x, self.y)
        _check_filters(shapes[image], shapes[self.weights], shapes[result], self)
        super().check(shapes)


class MatrixProduct(Producer):
    """y = a b for matrices. One that is `transposed` is stored that way."""

    a: Value
    b: Value
    a_transposed: bool = False
    b_transposed: bool = False
    total: Value | None = None

    def check(self, shapes: Shapes) -> None:
        a, b, y = shapes[self.a], shapes[self.b], shapes[self.y]
        a, b = a[::-1] if self.a_transposed else a, b[::-1] if self.b_transposed else b
        _require(len(a) == len(b) == 2 and a[1] == b[0] and y == (a[0], b[1]), a, b, y)
        _alike(shapes, self.y, self.total)
        super().check(shapes)


class MaxPool(Producer):
    """The largest value in each window, and in `winners` its flat index within the plane.

    The first of equals wins, and NaN never does. An empty window gives -FLT_MAX and -1.
    """

    output_names = ("y", "winners")
    x: Value
    window: Window
    winners: Value | None = None

    def check(self, shapes: Shapes) -> None:
        _check_pooling(shapes[self.x], shapes[self.y], self.window)
        _alike(shapes, self.y, self.winners)
        super().check(shapes)


class MaxPoolGradient(Producer):
    """Send each element of `dy` to its winner."""

    dy: Value
    winners: Value
    window: Window

    def check(self, shapes: Shapes) -> None:
        _check_pooling(shapes[self.y], shapes[self.dy], self.window)
        _alike(shapes, self.dy, self.winners)
        super().check(shapes)


class AveragePool(Producer):
    """Each window's sum over the size of its overlap with the padded image (0 if empty).

    `transposed`, it is the gradient of that pooling from y to x.
    """

    x: Value
    window: Window
    transposed: bool = False

    def check(self, shapes: Shapes) -> None:
        image, result = (self.y, self.x) if self.transposed else (self.x, self.y)
        _check_pooling(shapes[image], shapes[result], self.window)
        super().check(shapes)


def _check_pooling(image: Shape, result: Shape, window: Window) -> None:
    _check_windows(image, result, window)
    _require(image[1] == result[1], image, result)


class BatchNorm(Producer):
    """y = (x - mean) / sqrt(variance + eps) * scale + shift, with the batch's biased statistics."""

    output_names = ("y", "mean", "variance")
    x: Value
    eps: float
    scale: Value | None = None
    shift: Value | None = None
    mean: Value
    variance: Value

    def check(self, shapes: Shapes) -> None:
        _check_norm(self, shapes, self.y)
        super().check(shapes)


class Lrn(Producer):
    """See `Response`. With `dy`, it gives the gradient of x."""

    x: Value
    response: Response
    dy: Value | None = None

    def check(self, shapes: Shapes) -> None:
        _alike(shapes, self.x, self.dy, self.y)
        _require(self.x.rank > 1, shapes[self.x])
        super().check(shapes)


class Softmax(Producer):
    """exp(x) / sum(exp(x)) along axis 1."""

    x: Value

    def check(self, shapes: Shapes) -> None:
        _alike(shapes, self.x, self.y)
        _require(self.x.rank > 1, shapes[self.x])
        super().check(shapes)


# Other gradients


class FilterGradient(Op):
    """The gradient of a `Convolve`'s weights."""

    x: Value
    dy: Value
    window: Window
    groups: int
    total: Value | None = None
    y: Value

    def check(self, shapes: Shapes) -> None:
        _check_filters(shapes[self.x], shapes[self.y], shapes[self.dy], self)
        _alike(shapes, self.y, self.total)


class BatchNormGradient(Op):
    """The gradients of a `BatchNorm`, and of a rectifier after it if there is a `ceiling`.

    `rectified` is what that rectifier gave, which a backend may read or work out again.
    """

    output_names = ("dx", "dscale", "dshift")
    x: Value
    dy: Value
    mean: Value
    variance: Value
    eps: float
    scale: Value | None = None
    shift: Value | None = None
    ceiling: float | None = None
    rectified: Value | None = None
    scale_total: Value | None = None
    shift_total: Value | None = None
    dx: Value
    dscale: Value | None = None
    dshift: Value | None = None

    def check(self, shapes: Shapes) -> None:
        _check_norm(self, shapes, self.dy, self.dx, self.rectified)
        sums = self.scale_total, self.shift_total, self.dscale, self.dshift
        _counts(shapes[self.x][1], shapes, *sums)

    def in_place(self) -> Sequence[tuple[Value, Sequence[Value]]]:
        return ((self.dx, (self.dy,)),)

    def accumulators(self) -> Sequence[tuple[Value, Value]]:
        pairs = (self.dscale, self.scale_total), (self.dshift, self.shift_total)
        return [(new, old) for new, old in pairs if new is not None and old is not None]


def _check_norm(op: BatchNorm | BatchNormGradient, shapes: Shapes, *images: Value | None) -> None:
    _alike(shapes, op.x, *images)
    _require(op.x.rank > 1, shapes[op.x])
    _counts(shapes[op.x][1], shapes, op.mean, op.variance, op.scale, op.shift)


class SoftmaxGradient(Op):
    """p * (dy - sum(p * dy)) along axis 1, for probabilities p."""

    probabilities: Value
    dy: Value
    y: Value

    def check(self, shapes: Shapes) -> None:
        _alike(shapes, self.probabilities, self.dy, self.y)
        _require(self.y.rank > 1, shapes[self.y])


# Labels


class Indices(Op):
    """x, truncated to flat integers, with -1 for those equal to `ignored`; and how many are not.

    Any other outside 0 to `limit` - 1 ends the run with `Error(complaint(position, value))`.
    """

    output_names = ("y", "count")
    x: Value
    limit: int
    ignored: int | None
    complaint: Callable[[int, float], str]
    y: Value
    count: Value

    def check(self, shapes: Shapes) -> None:
        _counts(math.prod(shapes[self.x]), shapes, self.y)
        _counts(1, shapes, self.count)


class CrossEntropy(Op):
    """-sum(class_weights[label] * log max(p[label], FLT_MIN)) / max(divisor, 1), along axis 1.

    Labels of -1 do not count. With `dy`, it gives the gradient of the scores under the softmax.
    """

    probabilities: Value
    labels: Value
    class_weights: Value | None
    #: A fixed number, or else `count`.
    divisor: float | None
    count: Value
    dy: Value | None = None
    y: Value

    def check(self, shapes: Shapes) -> None:
        shape = shapes[self.probabilities]
        _require(len(shape) > 1 and shape[1] > 0, shape)
        _counts(math.prod(shape) // shape[1], shapes, self.labels)
        _counts(shape[1], shapes, self.class_weights)
        _counts(1, shapes, self.count, self.y if self.dy is None else self.dy)
        _alike(shapes, self.probabilities, None if self.dy is None else self.y)


# Moves


class View(Op):
    """The same elements in the same order, under another shape."""

    x: Value
    y: Value

    def check(self, shapes: Shapes) -> None:
        _counts(math.prod(shapes[self.x]), shapes, self.y)


class Copy(Op):
    """x in another buffer, and perhaps in another layout."""

    x: Value
    y: Value

    def check(self, shapes: Shapes) -> None:
        _alike(shapes, self.x, self.y)


class Concat(Op):
    parts: Values
    axis: int
    #: Whether the parts may be left as strided views into y. A backward pass needs them dense.
    holds_parts: bool = False
    y: Value

    def check(self, shapes: Shapes) -> None:
        axis, whole, parts = self.axis, shapes[self.y], [shapes[part] for part in self.parts]
        around = {(len(shape), shape[:axis], shape[axis + 1 :]) for shape in (whole, *parts)}
        fits = len(around) == 1 and axis < len(whole)
        _require(fits and sum(shape[axis] for shape in parts) == whole[axis], *parts, whole)


class Crop(Op):
    """The box of x that begins at `starts`. `transposed`, x is the box, and the rest of y is 0."""

    x: Value
    starts: Shape
    transposed: bool = False
    y: Value

    def check(self, shapes: Shapes) -> None:
        whole, box = (shapes[each] for each in (self.x, self.y)[:: -1 if self.transposed else 1])
        _require(len(whole) == len(box) == len(self.starts), whole, box)
        ends = zip(self.starts, box, whole, strict=True)
        _require(all(0 <= start <= size - length for start, length, size in ends), whole, box)


class Permute(Op):
    """x seen with the shape `view`, if there is one, with those axes put in `order`."""

    x: Value
    order: Shape
    view: Shape | None = None
    #: Whether the view only splits the channels in two, and the order only swaps those.
    shuffles_channels: bool = False
    y: Value

    def check(self, shapes: Shapes) -> None:
        view = shapes[self.x] if self.view is None else self.view
        _require(sorted(self.order) == list(range(len(view))), view)
        _counts(math.prod(view), shapes, self.x, self.y)
        if self.shuffles_channels:
            _alike(shapes, self.x, self.y)
            _require(view[:1] + view[3:] == shapes[self.x][:1] + shapes[self.x][2:], view)


class Take(Op):
    """The elements of each plane of x at flat `indices`, and 0 where those are -1."""

    x: Value
    indices: Value
    y: Value

    def check(self, shapes: Shapes) -> None:
        _alike(shapes, self.indices, self.y)
        _require(shapes[self.x][:2] == shapes[self.y][:2], shapes[self.x], shapes[self.y])


class Constant(Op):
    """A NumPy array that depends on sizes at most."""

    array: Any
    y: Value

    def check(self, shapes: Shapes) -> None:
        _counts(self.array.size, shapes, self.y)


# Solvers


class SquaredNorm(Op):
    """The sum of the squares of all the parts' elements."""

    parts: Values
    y: Value

    def check(self, shapes: Shapes) -> None:
        _counts(1, shapes, self.y)


class Update(Op):
    """One step of a solver on every parameter; see `Settings`. `second` is empty for some rules."""

    output_names = ("new_weights", "new_gradients", "new_first", "new_second")
    rule: Rule
    settings: Argument
    #: For each parameter, what multiplies the rate and the decay.
    multipliers: tuple[tuple[float, float], ...]
    weights: Values
    gradients: Values
    first: Values
    second: Values
    squared_norm: Value | None = None
    loss: Value | None = None
    new_weights: Values
    new_gradients: Values
    new_first: Values
    new_second: Values

    def states(self) -> list[tuple[Value, ...]]:
        """For each parameter: its weights, gradient and history."""
        second = (self.second,) if self.second else ()
        return list(zip(self.weights, self.gradients, self.first, *second, strict=True))

    def check(self, shapes: Shapes) -> None:
        for weights, *others in self.states():
            _counts(math.prod(shapes[weights]), shapes, *others)
        for pair in self.accumulators():
            _alike(shapes, *pair)
        _counts(1, shapes, self.squared_norm, self.loss)

    def accumulators(self) -> Sequence[tuple[Value, Value]]:
        old = self.weights + self.gradients + self.first + self.second
        return list(zip(self.outputs, old, strict=True))

"""Random small nets that stay valid at every input size in their range."""

import numpy as np

from support.stateful import contents
from support.stateful.oracle.rounding import Rounding
from support.stateful.oracle.wiring import TYPES
from support.stateful.specs import InputSpec, LayerSpec, NetSpec, ParamSpec, Word


class Value:
    """A top. `shape` is its least. Tops of one `batch` always have the same number of items, and
    tops of one `grid` the same later axes; a grid of None never changes."""

    def __init__(self, name, shape, batch, grid, writer=None, layer=None):
        self.name, self.shape, self.batch, self.grid = name, shape, batch, grid
        self.writer, self.layer = writer, layer
        self.uses = 0

    @property
    def is_picture(self):
        return len(self.shape) == 4

    @property
    def is_fixed(self):
        """Whether only the number of items can change."""
        return self.grid is None


class Draft:
    """A net being written. With `bvlc`, it avoids all in which we depart from Caffe 1.0."""

    def __init__(self, rng, bvlc):
        self.rng, self.bvlc = rng, bvlc
        self.wide = rng.random() < 0.15
        least, most = (8, 14) if self.wide else (4, 9)
        ranges = {"N": (1 + bvlc, 3 + bvlc), "H": (least, most), "W": (least, most)}
        if rng.random() < 0.35:
            ranges.update({side: (rng.randint(least, most),) * 2 for side in "HW"})
        sizes = {dim: rng.randint(*ranges[dim]) for dim in "NHW"}
        #: Layers that never run backward may be run in other ways. So some nets have no loss,
        #: and some learn nothing in their first layers.
        self.deploy, self.frozen = rng.random() < 0.25, rng.choice([0, 0, 0, 0, 4, 8])
        self.spec = NetSpec(ranges, sizes, force_backward=not self.deploy and rng.random() < 0.4)
        self.least = {dim: ranges[dim][0] for dim in "NHW"}
        self.input_grid = None if ranges["H"][0] == ranges["H"][1] else "input"
        #: The tops that a new layer may read, oldest first.
        self.values = []

    def chance(self, share):
        return self.rng.random() < share

    def channels(self):
        return self.rng.choice([16, 16, 24, 32] if self.wide else [1, 2, 3, 4, 4, 4, 6, 8, 16])

    def input(self, kind, dims):
        spec = InputSpec(f"{kind}{len(self.spec.inputs)}", kind, dims)
        self.spec.inputs.append(spec)
        grid = self.input_grid if "H" in dims else None
        return Value(spec.name, spec.shape(self.least), "input", grid)

    def pick(self, suits=lambda value: True):
        """Mostly the newest top that suits, so that chains form; or None."""
        values = [value for value in self.values if suits(value)]
        return (values[-1] if self.chance(0.7) else self.rng.choice(values)) if values else None

    def param(self, shape, kind="weight"):
        lr_mult = self.rng.choice([1.0, 1.0, 1.0, 1.0, 2.0, 0.0])
        lr_mult *= len(self.spec.body) >= self.frozen
        return ParamSpec(shape, kind, lr_mult, self.rng.choice([1.0, 1.0, 0.0]))

    def add(self, type, bottoms, options=None, params=(), in_place=0.0, tops=1, **tags):
        """Append a layer, and return its first top. `in_place` is the chance that it so works.
        `tags` give the top's `batch` and `grid`, where they are not the first bottom's."""
        name, first = f"{type.lower()}{len(self.spec.body)}", bottoms[0]
        names = [name] if tops == 1 else [f"{name}_{k}" for k in range(tops)]
        if self.chance(in_place) and self._may_overwrite(first, bottoms):
            names = [first.name]
            self.values.remove(first)
        spec = LayerSpec(name, type, [value.name for value in bottoms], names, options, params)
        self.spec.body.append(spec)
        for value in bottoms:
            value.uses += 1
        layer = TYPES[type](spec, Rounding())
        # As a knob, this cuts the most.
        x = [np.full(value.shape, float(contents.DEEPEST_CUT)) for value in bottoms]
        shapes = [np.shape(y) for y in layer.forward(x, [np.ones(p.shape) for p in params])]
        batch, grid = tags.get("batch", first.batch), tags.get("grid", first.grid)
        made = [Value(top, shape, batch, grid, spec, layer) for top, shape in zip(names, shapes)]
        self.values += [value for value in made if len(value.shape) > 1]
        return made[0]

    def _may_overwrite(self, value, bottoms):
        if value.uses or bottoms.count(value) > 1:
            return False
        if value.writer is None:
            return self.chance(0.3)
        if self.bvlc:
            layer = value.layer
            return not (layer.view or "y" in layer.reads + layer.steady or layer.dynamic)
        return True


def regridded(value, *how):
    """The grid of a top whose sides depend on those of `value`."""
    return value.grid and (value.grid, *how)


def source(draft):
    """Start the net with pictures from files, or with inputs."""
    if draft.chance(0.1):
        options = {"source": "pictures.txt", "batch_size": 1}
        options["transform_param"] = {"mean_value": 128, "scale": 1 / 64}
        spec = LayerSpec("pictures", "ImageData", [], ["pictures", "index"], options)
        draft.spec.body.append(spec)
        sides = np.min(contents.PICTURE_SIZES, 0)
        layer = TYPES["ImageData"](spec, Rounding())
        draft.values.append(Value("pictures", (1, 3, *sides), "files", "files", spec, layer))
        return
    for _ in range(1 + draft.chance(0.2)):
        draft.values.append(draft.input("data", ("N", draft.channels(), "H", "W")))


def losses(draft):
    """Lead most loose ends to a loss, with gradients of about the size of the weights."""
    ends = [value for value in draft.values if not value.uses and value.writer]
    for value in ends:
        if draft.chance(0.85):
            _loss(draft, value)
    inner = [v for v in draft.values if v.writer and v.writer.tops == [v.writer.name] and v.uses]
    if inner and not draft.bvlc and draft.chance(0.15):
        draft.rng.choice(inner).writer.weights = [1 / 64]


def _loss(draft, value):
    weight = 2.0 ** -round(np.log2(np.prod(value.shape[1:])) * 0.75)
    is_input_sized = value.batch == "input" and value.grid == draft.input_grid
    same_sides = value.shape[2:] == (draft.least["H"], draft.least["W"])
    has_labels = value.batch == "input" and (value.is_fixed or (is_input_sized and same_sides))
    others = [other for other in draft.values if alike(value, other) and other is not value]
    if has_labels and value.shape[1] > 1 and draft.chance(0.5):
        sides = value.shape[2:] if value.is_fixed else ("H", "W")
        label = draft.input("label", ("N", 1, *sides))
        normalize = draft.chance(0.7)
        top = draft.add("SoftmaxWithLoss", [value, label], {"normalize": normalize})
        top.writer.weights = [] if normalize else [weight]
    elif others and draft.chance(0.6):
        draft.add("EuclideanLoss", [value, draft.rng.choice(others)]).writer.weights = [weight]
    else:
        operation = Word(draft.rng.choice(["SUM", "MEAN", "ASUM", "SUMSQ", "SUMSQ", "SUMSQ"]))
        axis = int(not draft.bvlc and draft.chance(0.2))
        options = {"operation": operation, "axis": axis, "coeff": draft.rng.choice([1.0, 0.5])}
        draft.add("Reduction", [value], options).writer.weights = [weight]


def alike(a, b, but_channels=False):
    """Whether two tops always have the same shape."""
    shapes = [value.shape[:1] + value.shape[1 + but_channels :] for value in (a, b)]
    return (a.batch, a.grid, shapes[0]) == (b.batch, b.grid, shapes[1])

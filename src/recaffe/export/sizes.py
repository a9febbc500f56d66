"""Finding the input axes that a net lets change, by trying other sizes on its shapes alone."""

import itertools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

from recaffe.errors import Error
from recaffe.export.facts import facts_for
from recaffe.export.source import input_shapes
from recaffe.layers.recurrent import Recurrent
from recaffe.net import Network
from recaffe.schedule.values import Shape

Shapes = dict[str, Shape]
#: An input's name and one of its axes.
Axis = tuple[str, int]
#: For each layer, the shapes of its tops.
Trace = list[list[Shape]]

_MOST_GROUPS_TRIED = 256
_SPATIAL_NAMES = {4: ("height", "width"), 5: ("depth", "height", "width")}


@dataclass
class Sizes:
    inputs: Shapes
    tops: Trace
    #: The name of each dynamic axis. Axes that can only change together have the same one.
    names: dict[Axis, str] = field(default_factory=dict)
    #: For each name, the shapes of the tops after a large change of that axis alone.
    changed: dict[str, Trace] = field(default_factory=dict)
    #: Input shapes that differ in as many dynamic axes as the net allows.
    other_inputs: Shapes = field(default_factory=dict)
    #: The length that each name had in `changed`, before and after.
    lengths: dict[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def tried(self) -> list[Shapes]:
        """The inputs' shapes in each check."""
        return [self.inputs] + [self.other_inputs] * (self.other_inputs != self.inputs)

    def causes(self, layer: int, top: int, axis: int) -> list[str]:
        """The names on which the length of one axis of a top depends."""
        length = self.tops[layer][top][axis]
        return [name for name, tops in self.changed.items() if tops[layer][top][axis] != length]

    def axis_name(self, layer: int, top: int, axis: int) -> str | None:
        """The name of the input axis that this one always equals, if there is one."""
        causes = self.causes(layer, top, axis)
        if len(causes) != 1:
            return None
        seen = (self.tops[layer][top][axis], self.changed[causes[0]][layer][top][axis])
        name = causes[0]
        # Rounding can make a map equal the image at two sizes and not at a third.
        spatial = any(name.startswith(stem) for stem in _SPATIAL_NAMES[5])
        return name if seen == self.lengths.get(name) and not spatial else None


def find_sizes(network: Network, static: bool) -> Sizes:
    """`network` holds shapes only, and is left at some other size."""
    inputs = input_shapes(network)
    tops = _trace(network, inputs)
    assert tops is not None
    sizes = Sizes(inputs, tops, other_inputs=inputs)
    if not static:
        _find_dynamic_axes(network, sizes)
    if recounted := _trace(network, inputs, recount=True):
        sizes.changed["count"] = recounted
    return sizes


def _find_dynamic_axes(network: Network, sizes: Sizes) -> None:
    inputs = sizes.inputs
    recurrent = any(isinstance(node.layer, Recurrent) for node in network.nodes)
    for group in itertools.islice(_groups(inputs, recurrent, sizes.names), _MOST_GROUPS_TRIED):
        key, axis = group[0]
        length = inputs[key][axis]
        for far in _far_lengths(length, axis):
            if changed := _attempt(network, _resized(inputs, group, far), sizes.tops):
                name = _name(group, inputs, recurrent, sizes)
                sizes.names.update(dict.fromkeys(group, name))
                sizes.changed[name], sizes.lengths[name] = changed, (length, far)
                near = (*_near_lengths(length, axis), far)
                options = (_resized(sizes.other_inputs, group, other) for other in near)
                fitting = (shapes for shapes in options if _attempt(network, shapes, sizes.tops))
                sizes.other_inputs = next(fitting, sizes.other_inputs)
                break


def _groups(inputs: Shapes, recurrent: bool, done: dict[Axis, str]) -> Iterator[tuple[Axis, ...]]:
    """Sets of equally long axes that are not `done`: single ones, then all, then the rest."""
    kinds: dict[tuple[bool, int], list[Axis]] = {}
    for name, shape in inputs.items():
        for axis, length in enumerate(shape):
            # Axis 1 holds channels, except that recurrent nets have their batch there.
            if axis != 1 or (recurrent and len(shape) > 1):
                kinds.setdefault((axis >= 2, length), []).append((name, axis))
    for count in itertools.chain([1, 2, 0], range(3, max(map(len, kinds.values()), default=0))):
        for axes in kinds.values():
            left = [axis for axis in axes if axis not in done]
            for group in itertools.combinations(left, count or len(left)):
                if group and done.keys().isdisjoint(group):
                    yield group


def _far_lengths(length: int, axis: int) -> tuple[int, ...]:
    """A net with an InnerProduct layer takes sizes within one stride, but none of these."""
    if axis < 2:
        return (2 * length + 1, 2 * length)
    return (length + 512, 2 * length, length + 64)


def _near_lengths(length: int, axis: int) -> tuple[int, ...]:
    """Cheap sizes for the second check. The first ones leave other remainders by the strides."""
    if axis < 2:
        return (length + 1,) if length < 3 else (2, length + 1)
    return tuple(length + step for step in (2 * axis + 1, 2 * axis + 2, 8, 16, 32, 64))


def _resized(shapes: Shapes, group: tuple[Axis, ...], length: int) -> Shapes:
    return {
        name: tuple(length if (name, axis) in group else old for axis, old in enumerate(shape))
        for name, shape in shapes.items()
    }


def _name(group: tuple[Axis, ...], inputs: Shapes, recurrent: bool, sizes: Sizes) -> str:
    key, axis = group[0]
    if axis >= 2:
        spatial = _SPATIAL_NAMES.get(len(inputs[key]))
        stem = spatial[axis - 2] if spatial else "length"
    else:
        stem = "time" if recurrent and all(axis == 0 for _, axis in group) else "batch"
    numbered = (f"{stem}_{number}" if number > 1 else stem for number in itertools.count(1))
    return next(name for name in numbered if name not in sizes.changed)


def _attempt(network: Network, inputs: Shapes, first: Trace) -> Trace | None:
    """`_trace`, unless a top gains or loses axes, or pooling's indices would miss their planes."""
    trace = _trace(network, inputs)
    if trace and list(map(len, itertools.chain(*trace))) != list(map(len, itertools.chain(*first))):
        return None
    for node, sources in zip(network.nodes, network.wiring.sources, strict=True):
        if trace and node.layer.type == "Upsample" and len(sources) == 2:
            writer = sources[1].layer
            while network.layers[writer].type == "Split":
                writer = network.wiring.sources[writer][0].layer
            pooled = network.nodes[writer].bottoms
            if not pooled or pooled[0].dims[2:] != node.tops[0].dims[2:]:
                return None
    return trace


def _trace(network: Network, inputs: Shapes, recount: bool = False) -> Trace | None:
    """The tops' shapes for these inputs, or `None` if a layer refuses them.

    `recount` lengthens each axis that counts what a layer has found.
    """
    trace = []
    try:
        with warnings.catch_warnings(action="ignore"):
            for index in network.inputs:
                network.blobs[index].reshape(inputs[network.blob_names[index]])
            for node in network.nodes:
                node.layer.reshape(node.bottoms, node.tops)
                axis = facts_for(node.layer).counted_axis
                for blob in node.tops if recount and axis is not None else ():
                    blob.reshape([n + (i == axis) for i, n in enumerate(blob.dims)])
                trace.append([blob.dims for blob in node.tops])
    except Error:
        return None
    return trace

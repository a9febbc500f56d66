"""Joining convolutions and poolings into chains, whose inner results need never leave the cache.

Whether the links of a chain really run together depends on sizes, so every inner value still gets
a buffer. One that is not used is never touched.
"""

import math
from collections.abc import Callable
from typing import Any, TypeGuard

from recaffe.backends.cpu.layouts import is_depthwise
from recaffe.backends.cpu.paired import PairChannels
from recaffe.backends.cpu.passes.orders import Orders
from recaffe.backends.cpu.programs.winograd_cost import fitting_schemes
from recaffe.backends.protocol import bind_ops
from recaffe.schedule import ops
from recaffe.schedule.formula import FULL, Formula
from recaffe.schedule.ops import Shapes, Values
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment
from recaffe.schedule.values import INDEX, Late, Value, late

_LONGEST = 6
#: A pooling over more rows than this would have a buffer hold much of the image.
_TALLEST_POOLING = 4
#: A transposed link has a phase for each pixel of a stride, even if the image is smaller than that.
_MOST_PHASES = 1024
#: A band holds its whole border, even what no window touches. This is for an image of one pixel.
_MOST_PADDING = 1 << 16
#: Two products in a row are joined only if both are so small that they wait on memory.
_FEW_WEIGHTS = 4096


class Chain(ops.Op):
    """Each link `runs_in_bands`, and is the only reader of the one before."""

    output_names = ("y", "inner")
    links: tuple[Any, ...]
    reads: Values
    inner: Values
    #: What the links hold that is `Late`, since a binding depends on it.
    found: tuple[Any, ...] = ()
    y: Value

    def bound_links(self) -> list[Any]:
        return [link.bound_unchecked() for link in self.links]

    def check(self, shapes: Shapes) -> None:
        bind_ops(self.links, shapes)


def form_chains(segment: Segment, orders: Orders) -> tuple[Segment, Orders]:
    uses = Uses(segment)
    #: By their last links.
    chains: dict[ops.Op, list[Any]] = {}
    candidates: list[Any] = [op for op in segment.ops if _is_link(op) or reads_pairs(op)]
    for op in candidates:
        x = op.x
        before = uses.writer.get(x)
        is_private = uses.readers[x] == [op] and op.inputs.count(x) == 1 and x not in uses.stored
        if before in chains and is_private and _goes_on(chains[before], op):
            chains[op] = [*chains.pop(before), op]
        else:
            chains[op] = [op]
    inner = {link for links in chains.values() for link in links[:-1]}
    kept = (op for op in segment.ops if op not in inner)
    joined = tuple(_chain(chains[op]) if len(chains.get(op, ())) > 1 else op for op in kept)
    return segment._replace(ops=joined), orders


def runs_in_bands(
    op: ops.Op,
) -> TypeGuard[ops.Convolve | ops.MaxPool | ops.AveragePool | PairChannels]:
    """Such an op takes any distance between the pixels of its input, and of its output."""
    if isinstance(op, PairChannels):
        return not op.planar
    if isinstance(op, ops.MaxPool | ops.AveragePool):
        return op.x.rank <= 4 and len(op.outputs) == 1 and not getattr(op, "transposed", False)
    if not isinstance(op, ops.Convolve) or op.x.rank > 4:
        return False
    if math.prod(2 * pad + 1 for pad in op.window.pad) > _MOST_PADDING:
        return False
    return not op.transposed or math.prod(op.window.stride) <= _MOST_PHASES


def reads_pairs(op: ops.Op) -> bool:
    """From `pair_factors` on."""
    return isinstance(op, ops.Convolve) and op.x.dtype == INDEX


def hands_on_bands(op: Any, is_paired: Callable[[ops.Op], bool] = reads_pairs) -> bool:
    """Whether a link that follows it is likely to share its bands."""
    if not _is_link(op) or (op.epilogue is not None and FULL in op.epilogue.spans):
        return False
    return _is_channelwise(op) or is_paired(op) or not fitting_schemes(op.window)


def _is_link(op: ops.Op) -> bool:
    if not runs_in_bands(op) or op.x.rank != 4:
        return False
    if isinstance(op, ops.Convolve):
        return len(op.outputs) == 1 and not (op.trains or op.transposed)
    return op.bound_unchecked().window.kernel[0] <= _TALLEST_POOLING


def _is_channelwise(op: Any) -> bool:
    return not isinstance(op, ops.Convolve) or is_depthwise(op.weights.size(), op.groups)


def _goes_on(links: list[Any], op: Any) -> bool:
    """A chain is a block as nets are built of: expand, depthwise and project; or with a pooling."""
    if isinstance(op, PairChannels):
        return len(links) < _LONGEST and hands_on_bands(links[-1])
    if len(links) == 1 and isinstance(links[0], PairChannels):
        return True
    if len(links) > _LONGEST or not (_is_link(op) and _is_link(links[-1])):
        return False
    links = [link for link in links if not isinstance(link, PairChannels)]
    window, has_channelwise = op.bound_unchecked().window, any(map(_is_channelwise, links))
    if len(links) == _LONGEST:
        return False
    if _is_channelwise(op):
        return not has_channelwise or window.stride[0] > 1
    if window.kernel != (1, 1):
        return False
    if _is_channelwise(links[-1]):
        return True
    weights = (math.prod(link.weights.size()) for link in (links[-1], op))
    return not has_channelwise and max(weights) <= _FEW_WEIGHTS


def _chain(links: list[Any]) -> Chain:
    inner = tuple(y for link in links for y in link.outputs if y is not links[-1].y)
    reads = (value for link in links for value in link.inputs if value not in inner)
    fields = [held for link in links if link.is_late for held in link.fields().values()]
    finders = [held.find for held in fields if type(held) is Late]
    finders += [held.bound for held in fields if type(held) is Formula]
    return Chain(
        links=tuple(links),
        reads=tuple(reads),
        inner=inner,
        found=late(lambda: tuple([find() for find in finders])) if finders else (),
        y=links[-1].y,
        layers=tuple(dict.fromkeys(index for link in links for index in link.layers)),
        direction=links[-1].direction,
    )

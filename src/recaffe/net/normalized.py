"""Keeping one copy of a blob that BatchNorm works on in place, where a step would keep two.

Backward needs the blob as it was before, which is saved. If all that needs it afterwards is one
map, such as a residual sum, the step does not store it. The blob is left pointing at the saved
value, with a factor and a term for each channel, and is worked out if it is read. Whatever writes
those three also writes the blob.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recaffe.backends.storage import Buffer, Storage
from recaffe.blob import Blob
from recaffe.net.node import Node
from recaffe.schedule.formula import Formula, sqrt
from recaffe.schedule.ops import BatchNorm, Map, Op
from recaffe.schedule.passes.batch_norm import fuse_batch_norm
from recaffe.schedule.passes.pruning import drop_dead_work
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment
from recaffe.schedule.values import Shape


class _Scaled(NamedTuple):
    """The layout of x * factor + term. It is only ever unpacked."""

    shape: Shape
    x: Buffer
    factor: Buffer
    term: Buffer

    @np.errstate(all="ignore")
    def unpack(self, buffer: Buffer, host: Buffer) -> None:
        count, (batch, channels, *sizes) = math.prod(self.shape), self.shape
        if self.x.layout is None:
            host.array[:count] = self.x.array[:count]
        else:
            self.x.layout.unpack(self.x, host)
        y = host.array[:count].reshape(batch, channels, math.prod(sizes))
        y *= self.factor.array[:channels, None]
        y += self.term.array[:channels, None]


class Normalized(NamedTuple):
    blob: Blob
    x: Storage
    factor: Storage
    term: Storage

    def point(self) -> None:
        """After each run, in place of the store."""
        shape, storage = self.blob.dims, self.blob.data_storage
        x, factor, term = self.x.current[0], self.factor.read(shape[1]), self.term.read(shape[1])
        storage.reserve(math.prod(shape))
        storage.adopt(Buffer(_Scaled(shape, x, factor, term), None))
        storage.publish()


def drop_normalized(segment: Segment, nodes: Sequence[Node]) -> tuple[Segment, list[Normalized]]:
    """A whole step, without the stores that can be spared, and what stands for them."""
    if not any(type(op) is BatchNorm for op in segment.ops):
        return segment, []
    segment = fuse_batch_norm(drop_dead_work(segment))
    uses, loaded, stores = Uses(segment), set(segment.loads.values()), dict(segment.stores)
    ops: list[Op] = []
    found = []
    for op in segment.ops:
        ops.append(op)
        if type(op) is not BatchNorm or [type(r) for r in uses.readers.get(op.y, ())] != [Map]:
            continue
        node = nodes[op.layers[0]]
        blob, saved = node.bottoms[0], node.saved_bottoms.get(0)
        slots = [slot for slot, value in stores.items() if value is op.y]
        is_its_own = slots == [blob.data_storage] and blob.data_storage not in loaded
        if is_its_own and saved is not None and stores.get(saved) is op.x:
            found.append(Normalized(blob, saved, Storage(saved.dtype), Storage(saved.dtype)))
            ops += (maps := _channel_terms(op))
            del stores[blob.data_storage]
            stores[found[-1].factor], stores[found[-1].term] = (each.y for each in maps)
    return segment._replace(ops=tuple(ops), stores=stores), found


def _channel_terms(op: BatchNorm) -> list[Map]:
    factor = (1.0 if op.scale is None else op.scale) / sqrt(op.variance + op.eps)
    term = (0.0 if op.shift is None else op.shift) - op.mean * factor
    return [
        Map(formula=Formula.of(each), y=op.mean.alike(), layers=op.layers, direction=op.direction)
        for each in (factor, term)
    ]

"""Which bottoms are rounded, and which of them share a range.

The engine rounds a blob once if all its readers ask for the same range, and moves that rounding
back through layers that only pick or move values, into the layer that computes them. Only then is
the blob never stored in float32.
"""

import collections
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from recaffe.formats import caffe_pb2 as pb
from recaffe.quantize.model import Step

_MOVERS = ("Concat", "Dropout", "ShuffleChannel", "Slice", "Split")
_NORMALIZERS = ("BatchNorm", "BN")


class Bottom(NamedTuple):
    step: Step
    slot: int

    @property
    def blob(self) -> str:
        return self.step.param.bottom[self.slot]


class Flow:
    """Who writes and reads each blob. `products` are the steps that can compute in int8."""

    def __init__(
        self, steps: Sequence[Step], outputs: Collection[str], products: Collection[Step]
    ) -> None:
        self.steps, self._outputs, self._products = steps, set(outputs), set(products)
        self._order = {step: index for index, step in enumerate(steps)}
        self._writers = {name: step for step in steps for name in step.param.top}
        self.readers: dict[str, list[Bottom]] = collections.defaultdict(list)
        for step in steps:
            for slot, name in enumerate(step.reads):
                self.readers[name].append(Bottom(step, slot))
        between = self._between_products()
        #: Every bottom that may be rounded, in the order of the layers.
        self.candidates = [
            Bottom(step, slot)
            for step in steps
            if step in self._products or step in between
            for slot in self._slots(step)
        ]

    def rounded(self, left: Collection[Step]) -> list[Bottom]:
        """The bottoms to round, if some steps are left in float32.

        Any but a product gains only by the bytes that it reads. Where another reader needs the blob
        in float32, rounding would add work as well as error.
        """
        bottoms = [bottom for bottom in self.candidates if bottom.step not in left]
        exact = self._needed_in_float(set(bottoms))
        return [b for b in bottoms if b.step in self._products or b.blob not in exact]

    def groups(self, blobs: Iterable[str]) -> list[list[str]]:
        """These blobs, with those together that hold the same values in other places."""
        members = {name: [name] for step in self.steps for name in (*step.reads, *step.param.top)}
        for step in filter(_moves, self.steps):
            group, *others = (members[name] for name in (*step.param.bottom, *step.param.top))
            for other in others:
                if members[other[0]] is not group:
                    group += other
                    members.update(dict.fromkeys(other, group))
        groups = collections.defaultdict(list)
        for name in dict.fromkeys(blobs):
            groups[members[name][0]].append(name)
        return list(groups.values())

    def _slots(self, step: Step) -> Sequence[int]:
        param, slots = step.param, range(len(step.param.bottom))
        if step in self._products or _pools(step, pb.PoolingParameter.AVE):
            return slots
        if _sums(step):
            # The layer that runs last can add the others to its results before it stores them.
            last = max(slots, key=lambda slot: self._place_of(param.bottom[slot]))
            is_free = len(self.readers[param.bottom[last]]) == 1
            return [slot for slot in slots if slot != last or not is_free]
        if param.type in _NORMALIZERS:
            writer = self._writers.get(param.bottom[0])
            is_shared = len(self.readers[param.bottom[0]]) > 1
            if writer is not None and (is_shared or writer.param.type == "Concat"):
                return [0]
        return []

    def _place_of(self, blob: str) -> int:
        return self._order[self._writers[blob]] if blob in self._writers else -1

    def _between_products(self) -> set[Step]:
        after: set[Step | None] = set()
        for step in self.steps:
            if step in self._products or any(self._writers.get(n) in after for n in step.reads):
                after.add(step)
        before: set[Step | None] = set()
        for step in reversed(self.steps):
            if step in self._products or step in before:
                before.update(map(self._writers.get, step.reads))
        return {step for step in self.steps if step in after and step in before}

    def _needed_in_float(self, rounded: Collection[Bottom]) -> set[str]:
        exact = set(self._outputs)
        for step in reversed(self.steps):
            if not _moves(step) or exact.intersection(step.param.top):
                slots = enumerate(step.reads)
                exact.update(name for slot, name in slots if Bottom(step, slot) not in rounded)
        return exact


def _moves(step: Step) -> bool:
    is_maximum = _pools(step, pb.PoolingParameter.MAX) and len(step.param.top) == 1
    dropout = step.param.dropout_param
    is_active = not dropout.scale_train or dropout.sample_weights_test
    return is_maximum or (step.param.type in _MOVERS and not is_active)


def _pools(step: Step, method: int) -> bool:
    return step.param.type == "Pooling" and step.param.pooling_param.pool == method


def _sums(step: Step) -> bool:
    param = step.param
    return param.type == "Eltwise" and param.eltwise_param.operation == pb.EltwiseParameter.SUM

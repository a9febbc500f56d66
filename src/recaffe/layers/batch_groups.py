"""BatchNorm on the statistics of each few items of a batch: Intel's `stats_batch_size`.

The groups are laid side by side as more channels, which the usual ops then normalise.
"""

import math
from typing import Any

import numpy as np

from recaffe.errors import Error
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL
from recaffe.schedule.passes.batch_norm import standardized
from recaffe.schedule.values import Shape, Value, late


class BatchGroups:
    def __init__(self, size: int, eps: float) -> None:
        self._size, self._eps = size, eps

    def reshape(self, dims: Shape) -> None:
        """A batch that is smaller than a group is one."""
        self.items = min(self._size, dims[0])
        self.count, rest = divmod(dims[0], self.items) if self.items else (1, 0)
        if rest:
            raise Error(f"stats_batch_size {self._size} does not divide the batch of {dims[0]}")
        self._channels, self._pixels = dims[1], math.prod(dims[2:])

    def normalize(self, g: Lowering, fraction: float) -> tuple[Value, Value, Value, Value]:
        """The top; then the means, the variances and 1, each summed over the groups as running
        sums would take them, one after another."""
        x = self._side_by_side(g, g.bottom())
        statistics: Any = {name: self._statistic() for name in ("mean", "variance")}
        op = g.emit(ops.BatchNorm, x=x, eps=self._eps, y=x.alike(), **statistics)
        for name, value in statistics.items():
            g.save(name, value)

        def shares() -> np.ndarray:
            return fraction ** np.arange(self.count)[::-1]

        table = Value(lambda: (self.count, self._channels), 2)
        weights = g.op(ops.Constant, table, array=late(lambda: shares().repeat(self._channels)))
        means, variances = (
            g.sum(g.view_as(each, table) * weights, CHANNEL, Value.of_shape(self._channels))
            for each in (op.mean, op.variance)
        )
        total = g.op(
            ops.Constant, Value.of_shape(1), array=late(lambda: shares().sum(keepdims=True))
        )
        return self._stacked(g, op.y), means, variances, total

    def standardized(self, g: Lowering) -> Value:
        return self._stacked(g, g.map(standardized(**self._saved(g))))

    def gradient(self, g: Lowering, dy: Value) -> Value:
        dy = self._side_by_side(g, dy)
        return self._stacked(
            g, g.emit(ops.BatchNormGradient, dy=dy, dx=dy.alike(), **self._saved(g)).dx
        )

    def _saved(self, g: Lowering) -> dict[str, Any]:
        saved = {name: g.saved(name, self._statistic()) for name in ("mean", "variance")}
        return {"x": self._side_by_side(g, g.bottom()), **saved, "eps": self._eps}

    def _statistic(self) -> Value:
        return Value(lambda: (self.count * self._channels,), 1)

    def _side_by_side(self, g: Lowering, x: Value) -> Value:
        like = Value(lambda: (self.items, self.count * self._channels, self._pixels), 3)
        view = late(lambda: (self.count, self.items, self._channels * self._pixels))
        return g.op(ops.Permute, like, x=x, order=(1, 0, 2), view=view)

    def _stacked(self, g: Lowering, x: Value) -> Value:
        view = late(lambda: (self.items, self.count, self._channels * self._pixels))
        return g.op(ops.Permute, g.like_bottom(), x=x, order=(1, 0, 2), view=view)

"""An ONNX tensor as a view of a Caffe blob, so that transposing and reshaping cost no layer.

A net in NHWC thus runs in Caffe's order from its first convolution to its last.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recaffe.schedule.values import Shape

#: For each axis of a tensor, the axis of its blob. One of size 1 may have none.
Axes = list[int | None]


@dataclass(eq=False)
class Blob:
    shape: Shape


class Run(NamedTuple):
    """`size` elements of a blob, `stride` apart."""

    size: int
    stride: int


@dataclass(frozen=True)
class Tensor:
    blob: Blob
    shape: Shape
    #: The nested loops that visit the blob in this tensor's order, outermost first, and as few as
    #: possible.
    runs: tuple[Run, ...]

    @classmethod
    def of(cls, blob: Blob, axes: Axes | None = None) -> Tensor:
        """The blob as it is, or with the given axes."""
        own = runs_of(blob.shape)
        runs = own if axes is None else [Run(1, 1) if axis is None else own[axis] for axis in axes]
        return cls(blob, tuple(run.size for run in runs), merged(runs))

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_in_order(self) -> bool:
        """Whether it differs from its blob by a reshape at most."""
        return len(self.runs) <= 1

    def over(self, blob: Blob) -> Tensor:
        """The same view of another blob of the same shape."""
        return Tensor(blob, self.shape, self.runs)

    def reshaped(self, shape: Iterable[int]) -> Tensor:
        shape = tuple(shape)
        if math.prod(shape) != math.prod(self.shape):
            raise ValueError(f"the shape {self.shape} cannot become {shape}")
        return Tensor(self.blob, shape, self.runs)

    def transposed(self, order: Sequence[int]) -> Tensor | None:
        """None if the values must be moved first."""
        if sorted(order) != list(range(self.rank)):
            raise ValueError(f"{list(order)} is no order of the axes of {self.shape}")
        groups = self.runs_by_axis()
        if groups is None:
            return None
        runs = merged(run for axis in order for run in groups[axis])
        return Tensor(self.blob, tuple(self.shape[axis] for axis in order), runs)

    def runs_by_axis(self) -> list[list[Run]] | None:
        """None if the ends of the axes do not divide the runs evenly."""
        left, groups = list(self.runs), []
        for size in self.shape:
            group = []
            while size > 1:
                run = left.pop(0)
                if run.size % size == 0 and run.size > size:
                    left.insert(0, Run(run.size // size, run.stride))
                    run = Run(size, run.stride * left[0].size)
                elif size % run.size:
                    return None
                group.append(run)
                size //= run.size
            groups.append(group)
        return groups

    def axes(self) -> Axes | None:
        """None unless each axis is a whole axis of the blob."""
        groups, own = self.runs_by_axis(), runs_of(self.blob.shape)
        if groups is None or any(len(each) > 1 or each[0] not in own for each in groups if each):
            return None
        ones = (axis for axis, size in enumerate(self.blob.shape) if size == 1)
        return [own.index(group[0]) if group else next(ones, None) for group in groups]

    def offsets(self) -> np.ndarray:
        """Where in the flat blob each element lies."""
        return offsets_of(self.runs).reshape(self.shape)


def runs_of(shape: Shape) -> list[Run]:
    return [Run(size, math.prod(shape[axis + 1 :])) for axis, size in enumerate(shape)]


def merged(runs: Iterable[Run]) -> tuple[Run, ...]:
    result: list[Run] = []
    for run in runs:
        if run.size > 1 and result and result[-1].stride == run.size * run.stride:
            result[-1] = Run(result[-1].size * run.size, run.stride)
        elif run.size > 1:
            result.append(run)
    return tuple(result)


def offsets_of(runs: Iterable[Run]) -> np.ndarray:
    offsets = np.zeros(1, np.int32)
    for size, stride in runs:
        offsets = np.add.outer(offsets, np.arange(size, dtype=np.int32) * stride).reshape(-1)
    return offsets

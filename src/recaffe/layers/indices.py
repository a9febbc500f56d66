"""Blobs that hold labels or other indices as floats, and the checks that make them safe to use."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from recaffe.backends import Backend
from recaffe.backends.portable import checked_indices
from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.schedule.values import Array

_CLASS_HINT = "Classes count from 0, and there must be a score (see num_output) for each."
LABEL_HINT = f"{_CLASS_HINT} If this value marks items to skip, name it as ignore_label."


class Indices(NamedTuple):
    """Flat integers that are all in range. Ignored ones have been replaced."""

    values: Array
    #: Which of them are not ignored, or `None` if there is no value to ignore.
    kept: Array | None


def read_indices(
    backend: Backend, blob: Blob, limit: int, noun: str, hint: str, ignored: int | None = None
) -> Indices:
    """The blob's values, truncated. Any outside 0 to `limit` - 1 but `ignored` is an error."""
    complaint = functools.partial(out_of_range, noun, hint, limit)
    return Indices(*checked_indices(backend, blob.values.read(), limit, ignored, complaint))


def out_of_range(noun: str, hint: str, limit: int, position: int, value: float) -> str:
    return (
        f"the {noun} {value:.10g} at position {position} is outside the range 0 to "
        f"{limit - 1}. {hint}"
    )


class ClassAxis(NamedTuple):
    """Scores seen as (outer, classes, inner), with one label for each outer and inner position."""

    outer: int
    classes: int
    inner: int

    @classmethod
    def of(cls, scores: Blob, labels: Blob, axis: int) -> "ClassAxis":
        """The scores split around `axis`, once it is checked that the labels fit them."""
        axis = scores.axis(axis)
        dims = scores.dims
        return cls(math.prod(dims[:axis]), dims[axis], math.prod(dims[axis + 1 :])).checked(
            scores, labels
        )

    @classmethod
    def of_items(cls, scores: Blob, labels: Blob) -> "ClassAxis":
        """Like `of`, where all of an item's values are its scores."""
        return cls(batch_size(scores), math.prod(scores.dims[1:]), 1).checked(scores, labels)

    def checked(self, scores: Blob, labels: Blob) -> "ClassAxis":
        if self.classes == 0:
            raise Error(f"the scores have the shape {scores.dims}, which leaves no class")
        if labels.count == self.outer * self.inner:
            return self
        hint = ""
        if labels.count == scores.count:
            hint = " A label is a class index, not a one-hot vector."
        elif labels.count > scores.count:
            hint = " The scores are the first bottom, and the labels the second."
        raise Error(
            f"scores of shape {scores.dims} over {self.classes} classes need "
            f"{self.outer * self.inner} labels, but the labels have the shape {labels.dims}.{hint}"
        )

    def read_labels(
        self, backend: Backend, labels: Blob, ignored: int | None, can_ignore: bool = True
    ) -> Indices:
        """The labels, checked against the number of classes."""
        hint = LABEL_HINT if can_ignore else _CLASS_HINT
        return read_indices(backend, labels, self.classes, "label", hint, ignored)

    def positions(self, backend: Backend, labels: Array) -> Array:
        """Where each label's score is among the flattened scores."""
        items = backend.xp.arange(self.outer * self.inner, device=backend.device)
        if self.inner == 1:
            return items * self.classes + labels
        return (items // self.inner * (self.classes - 1) + labels) * self.inner + items

    def spread(self, array: Array) -> Array:
        """One value for each label, shaped to broadcast against the scores."""
        return array.reshape(self.outer, 1, self.inner)

    def one_hot(self, backend: Backend, labels: Array) -> Array:
        """Booleans, shaped like the scores, that are true at the labels."""
        classes = backend.xp.arange(self.classes, device=backend.device)
        return classes[:, None] == self.spread(labels)


def batch_size(blob: Blob) -> int:
    """The size of axis 0, which must exist."""
    if not blob.dims:
        raise Error("a bottom is a single number without axes, but needs a batch axis")
    return blob.dims[0]


def send_zeros(propagate_down: Sequence[bool], bottom: Sequence[Blob], index: int) -> None:
    """Zero the gradient of a bottom of labels or indices, if it is wanted."""
    if propagate_down[index]:
        bottom[index].gradient.clear()

"""Samples: checked, kept for several passes, and divided between calibration and the report."""

import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recaffe.errors import Error, did_you_mean, warn
from recaffe.formats.files import atomic_file
from recaffe.quantize.model import Arrays, Model, Part
from recaffe.quantize.pictures import Pictures

#: One batch in this many is kept out of calibration.
_PERIOD = 5
#: Samples beyond this many bytes wait in files.
_IN_MEMORY = 1 << 28
#: Reading stops at so many bytes or batches. An iterator may have no end.
_MOST_BYTES, _MOST_BATCHES = 1 << 32, 10_000
#: A batch is cut up if the net's blobs, which are all kept, would have more values than this.
_MOST_VALUES = 1 << 26


class Samples(Sequence[Arrays]):
    """Batches, each in memory or in a file."""

    def __init__(self, batches: Sequence[Arrays | Path], counts: Sequence[int]) -> None:
        self._batches, self._counts = batches, counts

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, index: Any) -> Any:
        batch = self._batches[index]
        if not isinstance(batch, Path):
            return batch
        with np.load(batch) as stored:
            return dict(zip(stored["names"].tolist(), list(stored.values())[1:], strict=True))

    @property
    def items(self) -> int:
        return sum(self._counts)

    def at(self, indices: Sequence[int]) -> "Samples":
        return Samples([self._batches[i] for i in indices], [self._counts[i] for i in indices])

    def some(self, count: int) -> "Samples":
        """At most so many, evenly spread."""
        count = min(count, len(self))
        return self.at([index * len(self) // count for index in range(count)])

    def divided(self) -> tuple["Samples", "Samples"]:
        """Those to calibrate on, and those to report on. One batch must serve for both."""
        kept = range(min(_PERIOD, len(self)) - 1, len(self), _PERIOD)
        return self.at([i for i in range(len(self)) if i not in kept] or [0]), self.at(kept)


def gather(model: Model, samples: Any, iterations: int, folder: Path) -> Samples:
    """Go through the samples once. Each batch then has the model's inputs and decisions."""
    batches: list[Arrays | Path] = []
    counts: list[int] = []
    size = 0
    for batch in _complete(model, samples, iterations):
        if size > _MOST_BYTES or len(batches) == _MOST_BATCHES:
            warn(f"only the first {sum(counts):,} samples are used. A few hundred are enough.")
            break
        counts.append(_count(batch))
        size += sum(array.nbytes for array in batch.values())
        batches.append(
            _saved(batch, folder / f"{len(batches)}.npz") if size > _IN_MEMORY else batch
        )
    return Samples(batches, counts)


def _saved(batch: Arrays, path: Path) -> Path:
    with atomic_file(path) as temporary, temporary.open("wb") as file:
        np.savez(file, *batch.values(), names=list(batch))
    return path


def _complete(model: Model, samples: Any, iterations: int) -> Iterator[Arrays]:
    given = _from_data_layers(model, iterations) if samples is None else _listed(model, samples)
    checked = (_checked(model, sample, index) for index, sample in enumerate(given))
    first = list(itertools.islice(checked, _PERIOD))
    if not first:
        raise Error("there are no samples. Give some typical inputs; a hundred is plenty.")
    whole = model.load(first[0])
    for index, batch in enumerate(itertools.chain(first, checked)):
        _fit(whole, batch, index)
        values = sum(blob.count for blob in whole.blobs.values())
        wanted = math.ceil(max(_PERIOD / len(first), values / _MOST_VALUES))
        for piece in _pieces(whole, batch, wanted):
            yield _with_decisions(model, whole, piece)


def _from_data_layers(model: Model, iterations: int) -> Iterator[Arrays]:
    data = Part(model.data_net(), {})
    for _ in range(iterations):
        data.network.forward()
        yield {name: data[name] for name in model.inputs}


def _listed(model: Model, samples: Any) -> Iterator[Any]:
    """A lone batch, in place of an iterable of them, is taken as it was meant."""
    if isinstance(samples, Pictures):
        return samples.batches(model)
    if isinstance(samples, str | bytes | os.PathLike):
        raise Error(
            "samples must be input batches, not a path. The command `caffe quantize -images` reads "
            "pictures."
        )
    declared = model.fed[model.inputs[0]]
    is_batch = getattr(samples, "ndim", None) in range(1, (len(declared) if declared else 4) + 1)
    if is_batch or isinstance(samples, Mapping):
        return iter([samples])
    try:
        return iter(samples)
    except TypeError:
        kind = type(samples).__name__
        raise Error(f"samples must be an iterable of input batches, not {kind}.") from None


def _checked(model: Model, sample: Any, index: int) -> Arrays:
    """Copies in float32, since an iterator may fill the same array again."""
    try:
        by_name = _by_name(model, sample)
        return {name: _array(name, by_name[name], model.fed[name]) for name in model.inputs}
    except Error as error:
        raise Error(f"sample {index}: {error}") from None


def _by_name(model: Model, sample: Any) -> Mapping[str, Any]:
    if isinstance(sample, Mapping):
        for name in (name for name in sample if name not in model.fed):
            raise Error(f"the net has no input {name!r}.{did_you_mean(str(name), model.fed)}")
        for name in (name for name in model.inputs if name not in sample):
            raise Error(f"it has no array for the input {name!r}.")
        return sample
    if isinstance(sample, tuple) or (isinstance(sample, list) and len(model.inputs) > 1):
        for names in (model.inputs, list(model.fed)):
            if len(names) == len(sample):
                return dict(zip(names, sample, strict=True))
        raise Error(f"it has {len(sample)} parts, but the net's inputs are {model.inputs}.")
    if len(model.inputs) > 1:
        raise Error(
            f"the net has the inputs {model.inputs}, so give a dict with an array for each."
        )
    return {model.inputs[0]: sample}


def _array(name: str, values: Any, declared: tuple[int, ...] | None) -> np.ndarray:
    try:
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise Error(f"{name!r} is not an array: {error}") from None
    if array.dtype.kind not in "fiub":
        raise Error(f"{name!r} must be an array of real numbers, not of {array.dtype}.")
    shapes = f"the input {name!r} has the shape {declared}, but the array has {array.shape}."
    if declared and array.ndim != len(declared):
        hint = " It needs a batch axis: array[None]." if array.ndim == len(declared) - 1 else ""
        raise Error(shapes + hint)
    if declared and array.ndim == 4 and array.shape[1] != declared[1] == array.shape[3]:
        raise Error(f"{shapes} Put the channels first: array.transpose(0, 3, 1, 2).")
    if not array.size:
        raise Error(f"the array for {name!r} is empty: its shape is {array.shape}.")
    with np.errstate(over="ignore"):
        array = np.array(array, np.float32, order="C")
    if not np.isfinite(array).all():
        raise Error(f"the array for {name!r} holds NaN or infinity.")
    return array


def _fit(whole: Part, batch: Arrays, index: int) -> None:
    try:
        for name, array in batch.items():
            whole.blobs[name].reshape(array.shape)
        whole.network.reshape()
    except Error as error:
        shapes = ", ".join(f"{array.shape} for {name!r}" for name, array in batch.items())
        raise Error(f"sample {index}: the net cannot take the shape {shapes}. {error}") from None


def _pieces(whole: Part, batch: Arrays, wanted: int) -> list[Arrays]:
    """The batch cut along its first axis, if the net takes the pieces."""
    count = min(wanted, _count(batch))
    if count < 2 or len({array.shape[:1] for array in batch.values()}) > 1:
        return [batch]
    parts = zip(*(np.array_split(array, count) for array in batch.values()), strict=True)
    pieces = [dict(zip(batch, arrays, strict=True)) for arrays in parts]
    try:
        for piece in pieces:
            _fit(whole, piece, 0)
    except Error:
        return [batch]
    return pieces


def _with_decisions(model: Model, whole: Part, batch: Arrays) -> Arrays:
    if model.decisions:
        whole.run(batch)
    return batch | {name: whole[name].copy() for name in model.decisions}


def _count(batch: Arrays) -> int:
    return (*next(iter(batch.values())).shape, 1)[0]

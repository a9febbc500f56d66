"""Bias correction: giving each channel of each product the mean that it has in float32.

The layers are corrected in order, each on what the corrected ones before it compute. So a layer
also makes up for the mean error that reaches it.
"""

from collections.abc import Sequence

import numpy as np

from recaffe.quantize.model import Arrays, Model, Part, Plan, Step
from recaffe.quantize.samples import Samples

_MOST_BATCHES = 32
#: How many values of the widest blob are kept, over all batches, while a layer is corrected.
_MOST_VALUES = 1 << 26
#: One batch gives no measure of how sure its means are. They count if they are of so many values.
_ENOUGH_VALUES = 64
#: A batch whose errors lie this many times as far out as most is not counted: it has been clipped.
_STRAY = 5


class BiasCorrector:
    def __init__(self, model: Model, exact: Part, samples: Samples) -> None:
        self._model = model
        exact.run(samples[0])
        widest = max(blob.count for blob in exact.blobs.values())
        self._samples = samples.some(min(_MOST_BATCHES, max(2, _MOST_VALUES // widest)))
        steps = [step for step in model.steps if exact.can_round(step) and len(step.param.top) == 1]
        self._axes = {step: exact.channel_axis(step) for step in steps}
        #: For each product and batch, its channels' means in float32.
        self._targets: dict[Step, list[np.ndarray]] = {step: [] for step in steps}
        for sample in self._samples:
            exact.run(sample)
            for step in steps:
                self._targets[step].append(_means(exact[step.param.top[0]], self._axes[step]))

    def correct(self, plan: Plan) -> None:
        """Add the corrections to a plan that has none."""
        if not plan:
            return
        part = self._model.part(self._samples[0], plan)
        live, start = [dict(sample) for sample in self._samples], 0
        for step in (step for step in self._targets if step in plan):
            end, top, axis = part.indices[step], step.param.top[0], self._axes[step]
            _advance(part, live, start, end)
            results = [arrays[top] for arrays in live]
            means = [_means(result, axis) for result in results]
            counts = np.array([result.size // result.shape[axis] for result in results])
            correction = _sure_mean(np.subtract(self._targets[step], means), counts)
            # Four digits are more than the samples tell, and keep the prototxt short.
            correction = np.array([float(f"{value:.4g}") for value in correction], np.float32)
            if correction.any():
                plan[step].bias_correction[:] = correction.tolist()
                for result in results:
                    result += correction.reshape(-1, *[1] * (result.ndim - axis - 1))
            start = end + 1


def _advance(part: Part, live: Sequence[Arrays], start: int, end: int) -> None:
    """Take each batch through some layers, keeping their last top and what later layers read."""
    network = part.network
    layers = [layer.param for layer in network.layers]
    written = {
        name for layer in layers[start : end + 1] if layer.type != "Input" for name in layer.top
    }
    read = {name for layer in layers[start : end + 1] for name in layer.bottom}
    later = {name for layer in layers[end + 1 :] for name in layer.bottom} | {*layers[end].top}
    for arrays in live:
        part.run({name: arrays[name] for name in arrays if name in read}, start, end)
        copies: dict[object, np.ndarray] = {}  # The tops of a Split are one array.
        for name in written & later:
            blob = part.blobs[name]
            if blob.data_storage not in copies:
                copies[blob.data_storage] = part[name].copy()
            arrays[name] = copies[blob.data_storage].reshape(blob.dims)
        for name in arrays.keys() - later:
            del arrays[name]


def _means(values: np.ndarray, axis: int) -> np.ndarray:
    others = tuple(other for other in range(values.ndim) if other != axis)
    return values.sum(others, np.float64) / max(values.size // values.shape[axis], 1)


def _sure_mean(errors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each column's mean, shrunk by the share of it that is only the luck of these batches.

    Without that, a few samples would add their own noise to every later result.
    """
    distances = np.linalg.norm(errors - np.median(errors, axis=0), axis=1)
    usual = distances <= _STRAY * np.median(distances)
    if usual.any():
        errors, counts = errors[usual], counts[usual]
    shares = counts / max(counts.sum(), 1)
    mean = shares @ errors
    if len(errors) == 1:
        return mean * (counts[0] >= _ENOUGH_VALUES)
    noise = shares @ np.square(errors - mean) / (len(errors) - 1)
    known = noise > 0
    signal = np.mean(np.square(mean[known]) / noise[known]) if known.any() else np.inf
    # By its own evidence, or by that of the whole layer if that is less.
    own = np.divide(np.square(mean), noise, out=np.full_like(mean, np.inf), where=known)
    return mean * (1 - 1 / np.maximum((own + np.minimum(signal, 10)) / 2, 1))

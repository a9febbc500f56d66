"""The backend's class, with the operations that belong to no larger family."""

from collections.abc import Sequence

import numpy as np

from recaffe.backends import dropout
from recaffe.backends.arguments import Learnable, Update
from recaffe.backends.reference.arrays import NumpyArrays
from recaffe.backends.reference.channels import ChannelOperations
from recaffe.backends.reference.pooling import PoolingOperations
from recaffe.backends.reference.products import ProductOperations
from recaffe.backends.tensor import Tensor


class ReferenceBackend(NumpyArrays, ProductOperations, PoolingOperations, ChannelOperations):
    name = "reference"

    def copy(self, x: Tensor, y: Tensor) -> None:
        if x.storage is not y.storage:
            y.assign(x.read())

    def weighted_sum(self, xs: Sequence[Tensor], factors: Sequence[float], y: Tensor) -> None:
        y.assign(sum(factor * x.read() for x, factor in zip(xs, factors, strict=True)))

    def dropout(self, x: Tensor, y: Tensor, ratio: float, seed: int) -> None:
        bits = np.arange(x.count, dtype=np.uint32) * dropout.STEP + seed
        for shift, factor in dropout.ROUNDS:
            bits = (bits ^ (bits >> shift)) * factor
        kept = (bits >> 8 >= dropout.threshold(ratio)).reshape(x.shape)
        y.assign(np.where(kept, x.read() * (1 / (1 - ratio)), 0))

    def concatenate(self, parts: Sequence[Tensor], whole: Tensor, axis: int) -> None:
        whole.assign(np.concatenate([part.read() for part in parts], axis))

    def extract(self, whole: Tensor, part: Tensor, axis: int, start: int) -> None:
        part.assign(whole.read()[(slice(None),) * axis + (slice(start, start + part.shape[axis]),)])

    def dot(self, a: Tensor, b: Tensor) -> float:
        return float(np.multiply(a.read(), b.read(), dtype=np.float64).sum())

    def update(self, learnables: Sequence[Learnable], update: Update) -> None:
        for learnable in learnables:
            w = learnable.values.read()
            g = learnable.gradient.read() * update.gradient_scale
            if decay := update.decay * learnable.decay_multiplier:
                g = g + decay * (np.sign(w) if update.l1 else w)
            step = _step(g, update.rate * learnable.rate_multiplier, learnable.history, update)
            learnable.gradient.assign(step)
            learnable.values.assign(w - step)

    def suppress(
        self, boxes: np.ndarray, threshold: float, eta: float, extent: float, limit: int
    ) -> np.ndarray:
        areas = np.prod(boxes[:, 2:] - boxes[:, :2] + extent, axis=1)
        kept: list[int] = []
        for index, box in enumerate(boxes):
            if len(kept) >= limit:
                break
            others = boxes[kept]
            sides = np.minimum(others[:, 2:], box[2:]) - np.maximum(others[:, :2], box[:2])
            shared = np.prod(np.maximum(sides + extent, 0), axis=1)
            union = areas[kept] + areas[index] - shared
            if not np.any((shared > 0) & (shared > threshold * union)):
                kept.append(index)
                if threshold > 0.5:
                    threshold *= eta
        return np.array(kept, np.int64)


def _step(g: np.ndarray, r: float, history: list[Tensor], update: Update) -> np.ndarray:
    """Bring the history up to date, and return what is to be subtracted from the weights."""

    def blend(slot: int, keep: float, new: np.ndarray) -> np.ndarray:
        history[slot].assign(keep * history[slot].read() + new)
        return history[slot].read()

    momentum, momentum2, delta = update.momentum, update.momentum2, update.delta
    match update.rule:
        case "sgd":
            return blend(0, momentum, r * g)
        case "nesterov":
            old = history[0].read().copy()
            return (1 + momentum) * blend(0, momentum, r * g) - momentum * old
        case "adagrad":
            return r * g / (np.sqrt(blend(0, 1, g * g)) + delta)
        case "rmsprop":
            return r * g / (np.sqrt(blend(0, momentum2, (1 - momentum2) * g * g)) + delta)
        case "adadelta":
            h = blend(0, momentum, (1 - momentum) * g * g)
            u = g * np.sqrt((history[1].read() + delta) / (h + delta))
            blend(1, momentum, (1 - momentum) * u * u)
            return r * u
        case "adam":
            h = blend(0, momentum, (1 - momentum) * g)
            return r * h / (np.sqrt(blend(1, momentum2, (1 - momentum2) * g * g)) + delta)

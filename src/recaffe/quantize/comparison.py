"""The error of int8 against float32: at the outputs, and layer by layer."""

import math
import statistics
from collections.abc import Iterable, Sequence

import numpy as np

from recaffe.layer import registry
from recaffe.layers.activations import Activation
from recaffe.quantize.model import Arrays, Model, Part, Plan, Step
from recaffe.quantize.placement import Flow

_ON_EACH_CHANNEL = ("BatchNorm", "BN", "Bias", "PReLU", "Scale")


class Difference:
    """‖found - wanted‖ / ‖wanted‖, over all the arrays that are added."""

    def __init__(self) -> None:
        self._error = self._energy = 0.0

    def add(self, found: np.ndarray, wanted: np.ndarray) -> None:
        if found.shape != wanted.shape:
            self._error = math.inf
            return
        with np.errstate(all="ignore"):
            # Where float32 has the same infinity, or the lowest float of an empty pooling window.
            usable = np.abs(wanted) < np.finfo(np.float32).max
            if not usable.all():
                found, wanted = found[usable], wanted[usable]
            self._error += _energy(found - wanted)
            self._energy += _energy(wanted)

    @property
    def relative(self) -> float:
        if self._error == 0:
            return 0.0
        is_known = self._energy > 0 and self._error < math.inf
        return math.sqrt(self._error / self._energy) if is_known else math.inf


def output_errors(
    model: Model, exact: Part, plan: Plan, *sets: Sequence[Arrays]
) -> list[dict[str, float]]:
    """On each set of samples. The net is lean, as it will be in use."""
    if not plan:
        return [dict.fromkeys(model.outputs, 0.0) for _ in sets]
    part = model.part(sets[0][0], plan, lean=True)
    errors = []
    for samples in sets:
        differences = {name: Difference() for name in model.outputs}
        for sample in samples:
            _compare(exact, part, sample, differences.items())
        errors.append({name: difference.relative for name, difference in differences.items()})
    return errors


def total_errors(
    model: Model, exact: Part, plan: Plan, samples: Sequence[Arrays], blobs: Iterable[str]
) -> dict[str, float]:
    """At inner blobs, with all that the earlier layers have added."""
    part = model.part(samples[0], plan)
    differences = {name: Difference() for name in blobs}
    for sample in samples:
        _compare(exact, part, sample, differences.items())
    return {name: difference.relative for name, difference in differences.items()}


def own_errors(
    model: Model, exact: Part, flow: Flow, plan: Plan, samples: Sequence[Arrays]
) -> dict[Step, float]:
    """What each rounded layer adds by itself: it is given the bottoms of float32.

    This is the median over the batches, since an outlier in one may have been clipped on purpose.
    """
    part = model.part(samples[0], plan)
    errors: dict[Step, list[float]] = {step: [] for step in plan}
    for sample in samples:
        exact.run(sample)
        for step in plan:
            chain = with_followers(flow, step)
            bottoms = part.network.layers[part.indices[step]].param.bottom
            arrays = {name: exact[name] for name in bottoms}
            for first, last in _runs([part.indices[link] for link in chain]):
                part.run(arrays, first, last)
                arrays = {}
            top, difference = chain[-1].param.top[0], Difference()
            difference.add(part[top], exact[top])
            errors[step].append(difference.relative)
    return {step: statistics.median_low(found) for step, found in errors.items()}


def with_followers(flow: Flow, step: Step) -> list[Step]:
    """A step, and the BatchNorm, Scale and activation that alone read its result.

    A channel that is small before them may count as much as any after them.
    """
    chain = [step]
    while len(readers := flow.readers[chain[-1].param.top[0]]) == 1:
        param = readers[0].step.param
        is_follower = param.type in _ON_EACH_CHANNEL or issubclass(registry[param.type], Activation)
        if not is_follower or len(param.bottom) > 1 or readers[0].step.written is None:
            break
        chain.append(readers[0].step)
    return chain


def _compare(
    exact: Part, part: Part, sample: Arrays, differences: Iterable[tuple[str, Difference]]
) -> None:
    exact.run(sample)
    part.run(sample)
    for name, difference in differences:
        difference.add(part[name], exact[name])


def _runs(indices: Sequence[int]) -> list[tuple[int, int]]:
    """The first and last of each run of consecutive numbers."""
    firsts = [index for index in indices if index - 1 not in indices]
    return list(zip(firsts, [index for index in indices if index + 1 not in indices], strict=True))


def _energy(values: np.ndarray) -> float:
    flat = values.reshape(-1)
    return float(np.einsum("i,i->", flat, flat, dtype=np.float64))

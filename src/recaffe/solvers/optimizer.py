"""The running values that an update rule keeps, and the update that a net is asked to run.

Caffe's order is: clip, divide by `iter_size`, add the decay, apply the rule. The first two are one
factor on the gradient, so the backend can do all four in one pass over memory.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from recaffe import log
from recaffe.backends.storage import Storage
from recaffe.errors import Error
from recaffe.formats.weights import StoredBlob
from recaffe.net import Network
from recaffe.net.updates import Averaging, Learnable, Updating
from recaffe.schedule.attributes import Rule, Settings
from recaffe.schedule.values import Argument
from recaffe.solvers.local_rates import LocalRate
from recaffe.tensor import Tensor

#: A rule written in NumPy: from the gradient, the history and the rate to the step.
StepFunction = Callable[[np.ndarray, list[np.ndarray], float], np.ndarray]


class Optimizer:
    """Holds `history_count` arrays for each parameter that the net owns, frozen ones included."""

    def __init__(self, network: Network, history_count: int) -> None:
        self._network = network
        self._history_count = history_count
        dtype = network.backend.dtype
        self._all = [
            Learnable(
                parameter.blob,
                [Storage(dtype, parameter=True) for _ in range(history_count)],
                parameter.lr_mult,
                parameter.decay_mult,
            )
            for parameter in network.learnable
        ]
        self._shapes = [entry.blob.dims for entry in self._all]
        self._settings = Argument("settings", len(Settings._fields), np.float32)
        self._squared_norm = Storage(dtype)
        self._updating: Updating | None = None
        self._averaging: Updating | None = None

    @np.errstate(all="ignore")
    def updating(
        self, rule: Rule, settings: Settings, averaging: Averaging | None = None
    ) -> Updating:
        """What to give the net for one update. It is the same object while only numbers change."""
        self._follow_shapes()
        self._settings.array[:] = settings
        norm, last = self._squared_norm if settings.clip >= 0 else None, self._updating
        if last is None or (last.rule, last.squared_norm, last.then) != (rule, norm, averaging):
            # These two rules leave a frozen parameter and its empty history as they are.
            all_move = rule not in ("sgd", "nesterov")
            moves = [
                all_move
                or entry.rate_multiplier != 0
                or any(each.current for each in entry.history)
                for entry in self._all
            ]
            moving = [entry for entry, moved in zip(self._all, moves, strict=True) if moved]
            still = [entry.blob for entry, moved in zip(self._all, moves, strict=True) if not moved]
            last = self._updating = Updating(rule, self._settings, moving, still, norm, averaging)
        return last

    def only(self, averaging: Averaging) -> Updating:
        """What to give the net after an update on the host."""
        if self._averaging is None or self._averaging.then is not averaging:
            self._averaging = Updating("sgd", self._settings, (), (), None, averaging)
        return self._averaging

    def log_clipping(self, limit: float) -> None:
        """Say so if the last update was clipped. This waits for the device."""
        if limit >= 0 and log.enabled():
            _clip_factor(math.sqrt(self._squared_norm.read(1).array[0]), limit)

    def apply_function(
        self, settings: Settings, compute_step: StepFunction | None, local_rate: LocalRate | None
    ) -> None:
        """An update on the host, with a user's rule or else SGD's."""

        def sgd(gradient: np.ndarray, history: list[np.ndarray], rate: float) -> np.ndarray:
            history[0][...] = settings.momentum * history[0] + rate * gradient
            return history[0]

        self._follow_shapes()
        scale = settings.gradient_scale
        if settings.clip >= 0:
            gradients = (entry.blob.gradient.read_host() for entry in self._all)
            squares = sum(np.square(each, dtype=np.float64).sum() for each in gradients)
            scale *= _clip_factor(math.sqrt(squares), settings.clip)
        for entry in self._all:
            blob, tensors = entry.blob, _history_of(entry)
            weights = blob.values.read_host()
            penalty = np.sign(weights) if settings.l1 else weights
            gradient = blob.gradient.read_host() * scale
            rate = settings.rate * entry.rate_multiplier
            if local_rate is not None and entry.rate_multiplier > 0:
                rate = local_rate(weights, np.asarray(gradient))
            gradient = np.asarray(gradient + settings.decay * entry.decay_multiplier * penalty)
            history = [tensor.read_host().copy() for tensor in tensors]
            step = (compute_step or sgd)(gradient, history, rate)
            if step is None or np.shape(step) != weights.shape:
                found = "None" if step is None else f"shape {np.shape(step)}"
                raise Error(f"compute_step must return the shape {weights.shape}, not {found}.")
            for tensor, array in zip(tensors, history, strict=True):
                tensor.assign_host(array)
            blob.gradient.assign_host(step)
            blob.values.assign_host(weights - step)

    def history_arrays(self) -> list[np.ndarray]:
        """The history on the host. Reading leaves what is known to be zeros known to be so."""
        return [
            np.zeros(tensor.shape, np.float32) if tensor.is_zero else tensor.read_host()
            for tensor in self._history()
        ]

    def _history(self) -> list[Tensor]:
        """In a solverstate's order: the first tensor of every parameter, then the second."""
        self._follow_shapes()
        return [
            tensor for column in zip(*map(_history_of, self._all), strict=True) for tensor in column
        ]

    def check_history(self, arrays: Sequence[np.ndarray]) -> None:
        """Raise unless a solverstate's arrays fit this net and rule."""
        tensors = self._history()
        if len(arrays) != len(tensors):
            raise Error(
                f"it holds {len(arrays)} history blobs, but this solver needs {len(tensors)}: "
                f"{self._history_count} for each of the net's {len(self._all)} parameters."
            )
        owners = self._network.learnable * self._history_count
        for array, tensor, owner in zip(arrays, tensors, owners, strict=True):
            # Old files pad every shape to four axes.
            if not StoredBlob(array, legacy=array.ndim == 4).fits(tensor.shape):
                layer = self._network.nodes[owner.layer_index].layer
                raise Error(
                    f"its history for blob {owner.blob_index} of layer {layer.name!r} has the "
                    f"shape {array.shape}, but the net's blob has {tensor.shape}."
                )

    def load_history(self, arrays: Sequence[np.ndarray]) -> None:
        for tensor, array in zip(self._history(), arrays, strict=True):
            if array.any():
                tensor.assign_host(array)
            else:
                tensor.clear()
        self._updating = None  # A frozen parameter may now have a history to coast on.

    def _follow_shapes(self) -> None:
        """A Python layer may resize its parameters. Their history then starts afresh."""
        shapes = [entry.blob.dims for entry in self._all]
        if shapes != self._shapes:
            for entry, old in zip(self._all, self._shapes, strict=True):
                for storage in entry.history if math.prod(old) != entry.blob.count else ():
                    storage.discard()
            self._shapes = shapes


def _history_of(entry: Learnable) -> list[Tensor]:
    return [Tensor(entry.blob.backend, entry.blob.dims, storage) for storage in entry.history]


def _clip_factor(norm: float, limit: float) -> float:
    if not norm > limit:
        return 1.0
    log.info(
        f"Gradient clipping: scaling down gradients (L2 norm {norm:g} > {limit:g}) "
        f"by scale factor {limit / norm:g}"
    )
    return limit / norm

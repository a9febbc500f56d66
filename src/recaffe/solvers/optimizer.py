"""One update of a net's parameters, and the running values that the update rule keeps.

Caffe's order is: clip, divide by `iter_size`, add the decay, apply the rule. The first two are one
factor on the gradient, so the backend can do all four in one pass over memory.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from recaffe import log
from recaffe.backends import Backend
from recaffe.backends.arguments import Learnable, Update
from recaffe.backends.tensor import Tensor
from recaffe.errors import Error
from recaffe.formats.weights import StoredBlob
from recaffe.net import Network

#: A rule written in NumPy: from the gradient, the history and the rate to the step.
StepFunction = Callable[[np.ndarray, list[np.ndarray], float], np.ndarray]


class Optimizer:
    """Holds `history_count` tensors for each parameter that the net owns, frozen ones included."""

    def __init__(self, network: Network, history_count: int) -> None:
        self._network = network
        self._history_count = history_count
        self._backend: Backend | None = None
        self._ticks = -1
        self._all: list[Learnable] = []
        self._moving: list[Learnable] = []
        self._still: list[Learnable] = []

    @np.errstate(all="ignore")
    def clip_factor(self, limit: float) -> float:
        """What scales the gradients' joint L2 norm down to `limit`. This waits for the device."""
        if limit < 0:
            return 1.0
        backend = self._follow_net()
        gradients = [entry.gradient for entry in self._all if not entry.gradient.storage.is_zero]
        norm = math.sqrt(float(sum(backend.dot(gradient, gradient) for gradient in gradients)))
        if not norm > limit:
            return 1.0
        log.info(
            f"Gradient clipping: scaling down gradients (L2 norm {norm:g} > {limit:g}) "
            f"by scale factor {limit / norm:g}"
        )
        return limit / norm

    @np.errstate(all="ignore")
    def apply(self, update: Update) -> None:
        backend = self._follow_net()
        if update.rule not in ("sgd", "nesterov"):
            backend.update(self._all, update)
            return
        # These rules leave a frozen parameter and its empty history as they are.
        backend.update(self._moving, update)
        for entry in self._still:
            entry.gradient.clear()

    def apply_function(self, update: Update, compute_step: StepFunction) -> None:
        """As `apply`, on the host, with a user's rule in place of `update.rule`."""
        self._follow_net()
        for entry in self._all:
            weights = entry.values.read_host()
            penalty = np.sign(weights) if update.l1 else weights
            gradient = entry.gradient.read_host() * update.gradient_scale
            gradient = np.asarray(gradient + update.decay * entry.decay_multiplier * penalty)
            history = [tensor.read_host().copy() for tensor in entry.history]
            step = compute_step(gradient, history, update.rate * entry.rate_multiplier)
            if step is None or np.shape(step) != weights.shape:
                found = "None" if step is None else f"shape {np.shape(step)}"
                raise Error(f"compute_step must return the shape {weights.shape}, not {found}.")
            for tensor, array in zip(entry.history, history, strict=True):
                tensor.assign_host(array)
            entry.gradient.assign_host(step)
            entry.values.assign_host(weights - step)

    def history_arrays(self) -> list[np.ndarray]:
        """The history on the host. Reading leaves what is known to be zeros known to be so."""
        return [
            np.zeros(tensor.shape, np.float32) if tensor.storage.is_zero else tensor.read_host()
            for tensor in self._history()
        ]

    def _history(self) -> list[Tensor]:
        """In a solverstate's order: the first tensor of every parameter, then the second."""
        self._follow_net()
        return [entry.history[slot] for slot in range(self._history_count) for entry in self._all]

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
        self._sort_out_frozen()

    def _follow_net(self) -> Backend:
        """Keep the history like the parameters, after a change of mode or net surgery."""
        context = self._network.context
        if context.backend is self._backend and context.clock.ticks == self._ticks:
            return context.backend
        self._ticks = context.clock.ticks
        if context.backend is self._backend and all(
            tensor.shape == entry.values.shape for entry in self._all for tensor in entry.history
        ):
            return context.backend
        self._backend = context.backend
        earlier = self._all
        self._all = []
        for index, parameter in enumerate(self._network.learnable):
            blob = parameter.blob
            olds = earlier[index].history if earlier else [None] * self._history_count
            history = [_history_for(blob.values, context.backend, old) for old in olds]
            self._all.append(
                Learnable(
                    blob.values, blob.gradient, history, parameter.lr_mult, parameter.decay_mult
                )
            )
        self._sort_out_frozen()
        return context.backend

    def _sort_out_frozen(self) -> None:
        self._moving, self._still = [], []
        for entry in self._all:
            coasting = any(not tensor.storage.is_zero for tensor in entry.history)
            (self._moving if entry.rate_multiplier or coasting else self._still).append(entry)


def _history_for(values: Tensor, backend: Backend, old: Tensor | None) -> Tensor:
    if old is not None and old.backend is backend and old.shape == values.shape:
        return old
    tensor = Tensor(backend, values.shape, parameter=True)
    if old is not None and old.count == tensor.count and not old.storage.is_zero:
        tensor.assign_host(old.read_host())
    return tensor

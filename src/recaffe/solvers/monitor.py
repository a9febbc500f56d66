"""Watching a run: the smoothed loss, the lines that display it, and the warnings about it."""

import math
import time
from collections import deque

import numpy as np

from recaffe import log
from recaffe.errors import warn
from recaffe.layers.rectifiers import ReLU
from recaffe.net import Network
from recaffe.net.node import Node
from recaffe.schedule.values import Array
from recaffe.solvers.scores import output_lines, output_values

# -log(FLT_MIN): what SoftmaxWithLoss gives when the right class has no probability at all.
_CLAMPED_LOSS = 87.3365
ADVICE = "Lower base_lr, set clip_gradients, or check the scale of the input and the fillers."


class Monitor:
    """Losses stay on their device until they are shown, so that a steady step never waits."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._losses: deque[Array] = deque(maxlen=1)
        self._lap = (0, time.perf_counter())
        self._has_warned = False
        weights = [weight for weight in network.blob_loss_weights if weight > 0]
        # A loss below this cannot have a clamped term.
        self._suspect = 0.999 * _CLAMPED_LOSS * min(weights, default=1.0)

    def start(self, iteration: int, average_loss: int) -> None:
        """Begin a stretch of steps. As in Caffe, the loss is smoothed within a stretch only."""
        self._losses = deque(maxlen=average_loss)
        self._lap = (iteration, time.perf_counter())

    def looks(self, may_wait: bool) -> bool:
        """Whether `record` will check the loss."""
        return (may_wait or str(self._network.backend.device) == "cpu") and not self._has_warned

    def record(self, loss: Array, iteration: int, may_wait: bool) -> None:
        """Note the loss of the pass that has just run, and check it unless that adds a wait."""
        self._losses.append(loss)
        if self.looks(may_wait) and not abs(float(loss)) < self._suspect:
            self._check(float(loss), iteration)

    def fault(self, loss: float) -> str | None:
        """Words for a loss that is not finite, or that a clamp has made of NaN."""
        if abs(loss) < self._suspect or (math.isfinite(loss) and not self._has_clamped_loss()):
            return None
        culprit = self._network.first_non_finite()
        where = "" if culprit is None else f" The first non-finite values are in {culprit}."
        return None if math.isfinite(loss) and not where else f"The loss is {loss:g}.{where}"

    def smoothed_loss(self) -> float:
        with np.errstate(all="ignore"):
            return float(sum(self._losses)) / max(len(self._losses), 1)

    def display(self, iteration: int, interval: int) -> None:
        loss = self.smoothed_loss()
        now = time.perf_counter()
        steps, seconds = iteration - self._lap[0], now - self._lap[1]
        self._lap = (iteration, now)
        log.info(
            f"Iteration {iteration} ({steps / (seconds or 1):g} iter/s, "
            f"{seconds:g}s/{interval} iters), loss = {loss:g}"
        )
        for index, line in enumerate(output_lines(self._network, output_values(self._network))):
            log.info(f"    Train net output #{index}: {line}")

    def _check(self, loss: float, iteration: int) -> None:
        if math.isfinite(loss):
            if not self._has_clamped_loss():
                return
            found = f"{_CLAMPED_LOSS}, the most that SoftmaxWithLoss can give,"
        else:
            found = "NaN" if math.isnan(loss) else "infinite"
        self._has_warned = True
        culprit = self._network.first_non_finite()
        where = (
            "No blob is non-finite yet, but the scores have grown very large."
            if culprit is None
            else f"The first non-finite values are in {culprit}."
        )
        warn(f"The loss is {found} at iteration {iteration}. {where} {ADVICE}")

    def _has_clamped_loss(self) -> bool:
        tops = (
            node.tops[0].values
            for node in self._network.nodes
            if node.layer.is_loss and node.tops[0].count == 1
        )
        return any(abs(top.read_host().item() - _CLAMPED_LOSS) < 2e-3 for top in tops)


def hidden_layers(network: Network) -> set[int]:
    """The layers that feed, directly or not, a product that learns or a ReLU, which passes no
    gradient at zero."""
    hidden: set[int] = set()
    for node, sources in zip(network.nodes[::-1], network.wiring.sources[::-1], strict=True):
        layer = node.layer
        rectifies = isinstance(layer, ReLU) and not layer.negative_slope
        if layer.index in hidden or rectifies or (has_weights(node) and layer.learns[0]):
            hidden.update(source.layer for source in sources)
    return hidden


def has_weights(node: Node) -> bool:
    """Whether the layer is mostly a product with its first parameter."""
    layer = node.layer
    is_matrix = bool(layer.blobs) and len(layer.blobs[0].dims) > 1
    return is_matrix and layer.multiply_adds(node.bottoms, node.tops) > 0


def warn_about_zero_weights(network: Network) -> None:
    """Warn if a layer is about to learn from zeros that look unintended.

    Unless no layer has anything but zeros, a written constant filler is taken at its word, and
    a last classifier may start from zeros.
    """
    zero, unintended, total = [], [], 0
    hidden = hidden_layers(network)
    for parameter in network.learnable:
        node = network.nodes[parameter.layer_index]
        if parameter.blob_index or not has_weights(node):
            continue
        total += 1
        if parameter.lr_mult and not parameter.blob.values.read_host().any():
            zero.append(node.layer.name)
            filler = node.layer.fillers.get(0)
            if node.layer.index in hidden and (filler is None or not filler.ListFields()):
                unintended.append(node.layer.name)
    names = zero if len(zero) == total else unintended
    if names:
        listed = ", ".join(repr(name) for name in names[:8])
        rest = f" and {len(names) - 8} more" if len(names) > 8 else ""
        warn(
            f"Training starts from all-zero weights in layer{'s' * (len(names) > 1)} "
            f"{listed}{rest}. No gradient passes through zero weights, and hidden units that "
            'start alike stay alike. Add weight_filler { type: "xavier" }, or load weights.'
        )

"""Keeping the workers' solvers equal: one broadcast at the start, then averaged gradients."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from recaffe.backends import Backend
from recaffe.errors import Error
from recaffe.net import Network
from recaffe.schedule.values import Array
from recaffe.solvers.changes import values_of
from recaffe.solvers.checkpoint import Checkpoints
from recaffe.solvers.plateau import Plateau
from recaffe.solvers.snapshots import ResumeState
from recaffe.solvers.state import TrainingState
from recaffe.solvers.team import Team
from recaffe.tensor import Tensor

# Buckets start small, so that sending starts early, and double, so that there are few.
_FIRST_BUCKET_FLOATS = 2**18
_LARGEST_BUCKET_FLOATS = 2**23


@dataclass
class _Bucket:
    """The gradients of some neighbouring layers, end to end in one array."""

    #: The backward pass has finished all of them once it has finished this layer.
    first_layer: int
    flat: Array
    parts: list[tuple[Tensor, Array]]


class GradientExchange:
    """Averages a net's gradients over the team, sending each bucket while backward goes on."""

    def __init__(self, network: Network, team: Team) -> None:
        self.team = team
        self._network = network
        self._backend: Backend | None = None
        self._buckets: list[_Bucket] = []
        self._sent: list[Any] = []
        self._is_sending = False
        network.on_gradients.append(self._send_finished)

    def begin(self) -> None:
        """The next backward pass is the step's last, so its gradients are the ones to send."""
        if self._backend is not self._network.context.backend:
            self._backend = self._network.context.backend
            self._buckets = _make_buckets(self._network, self._backend)
        self._sent = []
        self._is_sending = True

    def finish(self) -> None:
        """Wait for the sums, and put the means in the parameters' diffs."""
        self._send_finished(0)
        self._is_sending = False
        for bucket, work in zip(self._buckets, self._sent, strict=True):
            self.team.wait(work)
            for gradient, part in bucket.parts:
                gradient.assign(part)

    def _send_finished(self, layer_index: int) -> None:
        if not self._is_sending:
            return
        for bucket in self._buckets[len(self._sent) :]:
            if bucket.first_layer < layer_index:
                return
            for gradient, part in bucket.parts:
                part[...] = gradient.read()
            bucket.flat /= self.team.size
            self._sent.append(self.team.start_sum(bucket.flat))


def _make_buckets(network: Network, backend: Backend) -> list[_Bucket]:
    """From the last layer to the first. A shared parameter goes with its owner, its first user."""
    groups: list[list[Any]] = []
    size, limit = math.inf, _FIRST_BUCKET_FLOATS // 2
    for parameter in reversed(network.learnable):
        layer = network.nodes[parameter.layer_index].layer
        # A frozen parameter has a gradient under force_backward, and clipping then counts it.
        if not (parameter.lr_mult or layer.learns[parameter.blob_index]):
            continue
        if size >= limit:
            groups.append([])
            size, limit = 0, min(2 * limit, _LARGEST_BUCKET_FLOATS)
        groups[-1].append(parameter)
        size += parameter.blob.count

    buckets = []
    for group in groups:
        flat = backend.from_host(np.zeros(sum(entry.blob.count for entry in group), backend.dtype))
        parts, start = [], 0
        for blob in (entry.blob for entry in group):
            parts.append((blob.gradient, flat[start : start + blob.count].reshape(blob.dims)))
            start += blob.count
        buckets.append(_Bucket(group[-1].layer_index, flat, parts))
    return buckets


def follow_root(state: TrainingState, checkpoints: Checkpoints, team: Team) -> None:
    """Give every worker rank 0's weights, history and iteration, and its own part of any snapshot
    that rank 0 has restored. So only rank 0 needs the files."""
    weights = [parameter.blob.values for parameter in state.train.learnable]
    fields = values_of(state.definition.param)
    reports = team.gather(
        {
            "shapes": [state.history_count, [tensor.shape for tensor in weights]],
            "position": [state.iteration, state.drops, state.average.steps],
            "plateau": vars(state.plateau),
            "fields": {name: fields.get(name) for name in checkpoints.restored_fields},
            "restored": checkpoints.restored.decode() if team.rank == 0 else "",
        }
    )
    for rank, report in enumerate(reports):
        if report["shapes"] != reports[0]["shapes"]:
            raise Error(
                f"Workers 0 and {rank} have different parameters or solver types. "
                "Give every worker the same solver and net."
            )
    _take_roots(weights, team)

    state.iteration, state.drops, state.average.steps = reports[0]["position"]
    _take_roots(state.average.tensors(), team)
    for network in state.tests if state.average.steps else ():
        state.average.share_with(network)
    checkpoints.fields.resume(reports[0]["fields"])
    state.plateau = Plateau(**reports[0]["plateau"])
    if state.iteration > 0:
        history = [array.copy() for array in state.optimizer.history_arrays()]
        for array in history:
            team.broadcast(array.reshape(-1))
        state.optimizer.load_history(history)
    extra = ResumeState.decode(reports[0]["restored"].encode())
    if extra is not None and team.rank != 0:
        checkpoints.restore_streams(extra)
        state.measurements = extra.measurements
    # Whether a stop needs a snapshot must not differ between the workers.
    checkpoints.last_iteration = None


def _take_roots(tensors: list[Tensor], team: Team) -> None:
    for tensor in tensors:
        array = tensor.read_host().copy()
        team.broadcast(array.reshape(-1))
        tensor.assign_host(array)

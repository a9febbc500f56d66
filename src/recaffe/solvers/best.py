"""The test score that a run watches: which test is best, and whether the patience has run out."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from recaffe.errors import Error, did_you_mean
from recaffe.formats import caffe_pb2 as pb
from recaffe.net import Network
from recaffe.solvers.history import Test
from recaffe.solvers.scores import TOTAL_LOSS, judged_outputs


class Best(NamedTuple):
    """The best test so far."""

    iteration: int
    score: float
    #: The weights that scored so. None if a resumed run did not find them.
    path: str | None


class Watch(NamedTuple):
    name: str
    net: int
    #: 1 if higher is better, else -1.
    sign: int

    def score(self, test: Test) -> float | None:
        """None for a test from before the net had this output."""
        value = test.scores[self.net].get(self.name) if self.net < len(test.scores) else None
        return value if isinstance(value, float) else None

    def beats(self, score: float, other: float | None, margin: float = 0.0) -> bool:
        return math.isfinite(score) and (other is None or self.sign * (score - other) > margin)

    def misses(self, tests: Sequence[Test], margin: float) -> int:
        """How many tests there have been since the last gain of more than `margin`."""
        mark, count = None, 0
        for score in map(self.score, tests):
            if score is not None:
                mark, count = (score, 0) if self.beats(score, mark, margin) else (mark, count + 1)
        return count


def find_watch(param: pb.SolverParameter, tests: Sequence[Network]) -> Watch | None:
    """What `best_score` names. Raises unless that is one number, with a known better side."""
    name, index = param.best_score, param.best_test_net
    if not name:
        return None
    if not tests:
        raise Error("best_score needs a test net. Set test_iter and test_interval.")
    if not 0 <= index < len(tests):
        raise Error(f"best_test_net is {index}, but the test nets are #0 to #{len(tests) - 1}.")
    if not param.test_iter[index]:
        raise Error(f"best_score needs a test_iter above 0 for test net #{index}.")
    is_total = name == TOTAL_LOSS and param.test_compute_loss
    natural = -1 if is_total else _natural_sign(name, index, tests[index], param)
    sign = {"max": 1, "min": -1}.get(param.best_mode, natural)
    if not sign:
        raise Error(
            f"best_score {name!r} is neither a loss nor an accuracy. Say which is better, with "
            'best_mode: "max" or "min".'
        )
    return Watch(name, index, sign)


def _natural_sign(name: str, index: int, network: Network, param: pb.SolverParameter) -> int:
    """0 if the net does not show which way is better."""
    names = [network.blob_names[blob] for blob in network.outputs]
    if name not in names:
        raise Error(
            f"best_score {name!r} is not an output of test net #{index}."
            f"{did_you_mean(name, names)} Its outputs are {', '.join(map(repr, names))}."
        )
    if names.index(name) in judged_outputs(network, param):
        return 1
    number = network.outputs[names.index(name)]
    blob = network.blobs[number]
    if blob.count != 1:
        raise Error(f"best_score {name!r} must be one number, but has the shape {blob.dims}.")
    if weight := network.blob_loss_weights[number]:
        return -1 if weight > 0 else 1
    layer = next(n.layer for n in reversed(network.nodes) if any(top is blob for top in n.tops))
    return -1 if layer.is_loss else int(layer.type == "Accuracy")

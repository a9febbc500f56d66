"""A net's outputs as Caffe logs them: one line for each element."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from recaffe.formats import caffe_pb2 as pb
from recaffe.net import Network
from recaffe.solvers.average_precision import Detections

#: Each output by its name: a float, or an array if it has several elements.
Outputs = dict[str, Any]
#: The name of a test net's whole loss, which `test_compute_loss` adds to its scores.
TOTAL_LOSS = "(total loss)"
#: Larger outputs are no scores, and stay out of the history and the logs.
_LARGEST_SCORE = 1024


class Scores:
    """The mean of each output's elements, and of the loss, over some forward passes.

    Rows of judged detections have no useful mean, and give their mean average precision instead.
    """

    def __init__(self, network: Network, solver: pb.SolverParameter | None = None) -> None:
        self._network = network
        self._solver = solver or pb.SolverParameter()
        self._loss = 0.0
        self._passes = 0
        # An output may change size between passes, so each element has its own count.
        self._sums = [np.zeros(0) for _ in network.outputs]
        self._counts = [np.zeros(0) for _ in network.outputs]
        self._detections = {index: Detections() for index in judged_outputs(network, self._solver)}
        self._precisions: dict[int, dict[int, float]] = {}

    def add(self, loss: float) -> None:
        """Count the pass that has just run."""
        self._loss += float(loss)
        self._passes += 1
        self._precisions.clear()
        for index, values in enumerate(output_values(self._network)):
            if index in self._detections and values.size % 5 == 0:
                self._detections[index].add(values)
                continue
            missing = values.size - self._sums[index].size
            if missing > 0:
                self._sums[index] = np.pad(self._sums[index], (0, missing))
                self._counts[index] = np.pad(self._counts[index], (0, missing))
            with np.errstate(invalid="ignore"):
                self._sums[index][: values.size] += values
            self._counts[index][: values.size] += 1

    @property
    def loss(self) -> float:
        return self._loss / max(self._passes, 1)

    def outputs(self) -> Outputs:
        """What the lines say."""
        outputs = _named(self._network, self._means())
        for index in self._detections if self._solver.show_per_class_result else ():
            name = self._network.blob_names[self._network.outputs[index]]
            outputs |= {f"{name}/class{label}": ap for label, ap in self._by_class(index).items()}
        return outputs | ({TOTAL_LOSS: self.loss} if self._solver.test_compute_loss else {})

    def lines(self) -> Iterator[str]:
        return output_lines(self._network, self._means())

    def class_lines(self) -> Iterator[str]:
        """Each class's average precision, as SSD logs it."""
        for index in self._detections:
            for label, score in self._by_class(index).items():
                yield f"class{label}: {score:g}"

    def _means(self) -> list[np.ndarray]:
        means = [sums / counts for sums, counts in zip(self._sums, self._counts, strict=True)]
        for index in self._detections:
            if scores := self._by_class(index):
                means[index] = np.array([sum(scores.values()) / len(scores)])
        return means

    def _by_class(self, index: int) -> dict[int, float]:
        if index not in self._precisions:
            scores = self._detections[index].by_class(self._solver.ap_version)
            self._precisions[index] = {label: float(score) for label, score in scores.items()}
        return self._precisions[index]


def present_outputs(network: Network) -> Outputs:
    """The last pass's, but for large ones and rows of judged detections."""
    judged = judged_outputs(network, pb.SolverParameter())
    blobs = [network.blobs[blob] for blob in network.outputs]
    values = [
        None if index in judged or blob.count > _LARGEST_SCORE else blob.values.read_host()
        for index, blob in enumerate(blobs)
    ]
    return _named(network, values)


def without_large(outputs: Outputs) -> Outputs:
    """A copy."""
    return {
        name: value.copy() if isinstance(value, np.ndarray) else value
        for name, value in outputs.items()
        if np.size(value) <= _LARGEST_SCORE
    }


def _named(network: Network, values: Sequence[np.ndarray | None]) -> Outputs:
    """An output that never had an element is NaN, and one whose size varied is flat."""
    outputs: Outputs = {}
    for index, array in zip(network.outputs, values, strict=True):
        name, blob = network.blob_names[index], network.blobs[index]
        if array is not None and array.size > 1:
            shape = blob.dims if array.size == blob.count else -1
            outputs[name] = array.astype(np.float64).reshape(shape)
        elif array is not None:
            outputs[name] = array.item() if array.size else math.nan
    return outputs


def judged_outputs(network: Network, solver: pb.SolverParameter) -> list[int]:
    """The places, among the outputs, of DetectionEvaluate's tops. Under `eval_type: "detection"`
    any of their shape counts, since a Python layer may do the judging."""
    known = [node.tops[0] for node in network.nodes if node.layer.type == "DetectionEvaluate"]
    blobs = [network.blobs[index] for index in network.outputs]
    return [
        index
        for index, blob in enumerate(blobs)
        if any(blob is top for top in known)
        or (solver.eval_type == "detection" and blob.dims[:2] + blob.dims[3:] == (1, 1, 5))
    ]


def output_values(network: Network) -> list[np.ndarray]:
    return [network.blobs[blob].values.read_host().ravel() for blob in network.outputs]


def output_loss(network: Network) -> float:
    """The outputs' share of the last pass's loss."""
    pairs = zip(network.outputs, output_values(network), strict=True)
    weights = network.blob_loss_weights
    return sum(weights[blob] * float(values.sum()) for blob, values in pairs if weights[blob])


def output_lines(
    network: Network, values: list[np.ndarray], with_weights: bool = True
) -> Iterator[str]:
    """`name = value`, followed by its share of the loss if it has one.

    Rows of judged detections would make thousands of lines, so only their one score is shown.
    """
    judged = judged_outputs(network, pb.SolverParameter())
    for index, (blob, elements) in enumerate(zip(network.outputs, values, strict=True)):
        if index in judged and elements.size > 1:
            continue
        name = network.blob_names[blob]
        weight = network.blob_loss_weights[blob] if with_weights else 0
        for value in elements.tolist():
            share = f" (* {weight:g} = {weight * value:g} loss)" if weight else ""
            yield f"{name} = {value:g}{share}"

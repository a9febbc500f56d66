"""A net's outputs as Caffe logs them: one line for each element."""

from collections.abc import Iterator

import numpy as np

from recaffe.formats import caffe_pb2 as pb
from recaffe.net import Network
from recaffe.solvers.average_precision import Detections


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

    def add(self, loss: float) -> None:
        """Count the pass that has just run."""
        self._loss += float(loss)
        self._passes += 1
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

    def lines(self) -> Iterator[str]:
        means = [sums / counts for sums, counts in zip(self._sums, self._counts, strict=True)]
        for index, detections in self._detections.items():
            if scores := detections.by_class(self._solver.ap_version):
                means[index] = np.array([sum(scores.values()) / len(scores)])
        return output_lines(self._network, means)

    def class_lines(self) -> Iterator[str]:
        """Each class's average precision, as SSD logs it."""
        for detections in self._detections.values():
            for label, score in detections.by_class(self._solver.ap_version).items():
                yield f"class{label}: {score:g}"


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

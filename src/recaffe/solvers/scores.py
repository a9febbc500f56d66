"""A net's outputs as Caffe logs them: one line for each element."""

from collections.abc import Iterator

import numpy as np

from recaffe.net import Network


class Scores:
    """The mean of each output's elements, and of the loss, over some forward passes."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._loss = 0.0
        self._passes = 0
        # An output may change size between passes, so each element has its own count.
        self._sums = [np.zeros(0) for _ in network.outputs]
        self._counts = [np.zeros(0) for _ in network.outputs]

    def add(self, loss: float) -> None:
        """Count the pass that has just run."""
        self._loss += float(loss)
        self._passes += 1
        for index, values in enumerate(output_values(self._network)):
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
        return output_lines(self._network, means)


def output_values(network: Network) -> list[np.ndarray]:
    return [network.blobs[blob].values.read_host().ravel() for blob in network.outputs]


def output_lines(
    network: Network, values: list[np.ndarray], with_weights: bool = True
) -> Iterator[str]:
    """`name = value`, followed by its share of the loss if it has one."""
    for blob, elements in zip(network.outputs, values, strict=True):
        name = network.blob_names[blob]
        weight = network.blob_loss_weights[blob] if with_weights else 0
        for value in elements.tolist():
            share = f" (* {weight:g} = {weight * value:g} loss)" if weight else ""
            yield f"{name} = {value:g}{share}"

"""Whether `caffe.dnn` is at least as fast as `Net.forward`, on models given as pairs of files.

python -m benchmarks.dnn deploy.prototxt model.caffemodel [...]
"""

import statistics
import sys
import time

import numpy as np

import caffe

ROUNDS = 60


def milliseconds(model: str, weights: str) -> list[float]:
    """The median time from an input array to the outputs, for the two interfaces in turns."""
    net = caffe.Net(model, caffe.TEST, weights=weights)
    reader = caffe.dnn.readNetFromCaffe(model, weights)
    name, outputs = net.inputs[0], reader.getUnconnectedOutLayersNames()
    x = np.random.default_rng(0).random(net.blobs[name].data.shape, np.float32)

    def through_net() -> None:
        net.forward(**{name: x})

    def through_dnn() -> None:
        reader.setInput(x)
        reader.forward(outputs)

    times: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for run, taken in zip((through_net, through_dnn), times, strict=True):
            start = time.perf_counter()
            run()
            taken.append(1000 * (time.perf_counter() - start))
    return [statistics.median(taken) for taken in times]


def main() -> None:
    for model, weights in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        plain, lean = milliseconds(model, weights)
        print(f"{model}: Net.forward {plain:.3f} ms, caffe.dnn {lean:.3f} ms")


if __name__ == "__main__":
    main()

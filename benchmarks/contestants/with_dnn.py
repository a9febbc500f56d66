"""Pictures that all differ in size, through `caffe.dnn` or `cv2.dnn`: the script is the same."""

import itertools

import numpy as np


def pictures(channels, shortest, longest):
    """Each size once, in the same order for everyone. They are views, so they take no time."""
    random = np.random.RandomState(0)
    pixels = random.rand(channels * longest**2).astype(np.float32)
    sizes = list(itertools.product(range(shortest, longest + 1), repeat=2))
    random.shuffle(sizes)
    for height, width in sizes:
        yield pixels[: channels * height * width].reshape(1, channels, height, width)


def _entry(dnn, job):
    def reader(outputs=None):
        net = dnn.readNetFromCaffe(job["deploy"], job["weights"])
        outputs = outputs or net.getUnconnectedOutLayersNames()
        stream = pictures(job["channels"], *job["sides"])

        def forward():
            net.setInput(next(stream))
            return net.forward(outputs)

        return forward

    def answer():
        """After a change of size. Asking the timed net for an inner blob could slow it."""
        forward = reader([job["probe"]])
        forward()
        return forward()

    return reader(), answer


def recaffe(job):
    import caffe

    return _entry(caffe.dnn, job)


def opencv(job):
    import cv2

    cv2.setNumThreads(job["threads"])
    return _entry(cv2.dnn, job)

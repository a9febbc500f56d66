"""Seeded inputs and weights, for published nets of which only the definition is at hand."""

from pathlib import Path
from typing import Any

import numpy as np

import caffe
from caffe.proto import caffe_pb2 as pb

#: How many of an SSD's scores pass its threshold. Random scores would give it thousands to decode.
CANDIDATES = 100
_LINEAR = {
    "Convolution",
    "ConvolutionDepthwise",
    "DepthwiseConvolution",
    "Deconvolution",
    "InnerProduct",
    "Embed",
}
#: Which of a layer's blobs are factors or variances, where that is not just the first.
_FACTORS = {"BatchNorm": (1, 2), "BN": (0, 3), "Bias": ()}
#: The size of box offsets. Larger ones would move most boxes off the picture.
_OFFSETS = 0.2


def seeded_inputs(net: pb.NetParameter) -> dict[str, np.ndarray]:
    """Noise, but for the inputs that hold an index, a sequence's start or the picture's size."""
    rng, inputs = np.random.default_rng(0), {}
    for layer in (layer for layer in net.layer if layer.type == "Input"):
        for name, shape in zip(layer.top, layer.input_param.shape, strict=True):
            inputs[name] = rng.standard_normal(tuple(shape.dim), np.float32)
    for layer in net.layer:
        if layer.type == "Embed" and layer.bottom[0] in inputs:
            words = inputs[layer.bottom[0]]
            words[...] = rng.integers(0, layer.embed_param.input_dim, words.shape)
        elif layer.type in ("LSTM", "RNN") and layer.bottom[1] in inputs:
            inputs[layer.bottom[1]][0], inputs[layer.bottom[1]][1:] = 0, 1
    if "im_info" in inputs:
        inputs["im_info"][...] = [*next(iter(inputs.values())).shape[2:], 1]
    return inputs


def save_seeded_weights(param: pb.NetParameter, inputs: dict[str, np.ndarray], path: Path) -> None:
    """Fill one layer after another, so that on these inputs each one's results are near 1."""
    rng, net = np.random.default_rng(1), caffe.Net(param, caffe.TEST)
    for name, values in inputs.items():
        net.blobs[name].data[...] = values
    movers = [layer for layer in param.layer if layer.type in ("Proposal", "Python")]
    offsets = {conv.name for layer in movers for conv in _sources(param, layer.bottom[1])}
    for layer in (layer for layer in param.layer if layer.type != "Input"):
        blobs = [blob.data for blob in net.params.get(layer.name, ())]
        _fill(layer.type, blobs, rng)
        if layer.type == "DetectionOutput":
            _favour_the_background(net, param, layer)
            continue
        net.forward(start=layer.name, end=layer.name)
        if layer.type in _LINEAR:
            top = net.blobs[layer.top[0]].data
            size = np.sqrt(np.mean(np.square(top))) / (_OFFSETS if layer.name in offsets else 1)
            for array in (*blobs, top):
                array /= size
    net.save(path)


def _fill(kind: str, blobs: list[np.ndarray], rng: np.random.Generator) -> None:
    for index, blob in enumerate(blobs):
        if kind in (*_LINEAR, "LSTM", "RNN") and blob.ndim > 1:
            rng.standard_normal(dtype=np.float32, out=blob)
            blob /= np.sqrt(blob[0].size)
        elif kind == "PReLU":
            blob[...] = rng.uniform(0.1, 0.3, blob.shape)
        elif index in _FACTORS.get(kind, (0,)):
            blob[...] = rng.uniform(0.8, 1.2, blob.shape)
        else:
            blob[...] = rng.normal(0, 0.1, blob.shape)


def _favour_the_background(net: Any, param: pb.NetParameter, detection: pb.LayerParameter) -> None:
    """Raise the background's biases until `CANDIDATES` scores pass the threshold."""
    settings, blob = detection.detection_output_param, detection.bottom[1]
    while (writer := _writer(param, blob)).type in ("Flatten", "Reshape"):
        blob = writer.bottom[0]
    if writer.type != "Softmax" or not 0 < settings.confidence_threshold < 1:
        return
    classes, background = settings.num_classes, settings.background_label_id
    odds = np.exp(net.blobs[writer.bottom[0]].data.astype(float).reshape(-1, classes))
    others = np.delete(odds, background, axis=1)
    # A score passes while the background's odds are multiplied by less than this.
    limits = others / settings.confidence_threshold - others.sum(axis=1, keepdims=True)
    limits = np.sort((limits / odds[:, [background]]).ravel())[::-1]
    limits = limits[limits > 0][: CANDIDATES + 1]
    for source in _sources(param, writer.bottom[0]):
        if len(net.params[source.name]) > 1 and limits.size:
            net.params[source.name][1].data[background::classes] += np.log(limits[-2:].mean())


def _writer(param: pb.NetParameter, blob: str) -> pb.LayerParameter:
    return next(layer for layer in param.layer if blob in layer.top)


def _sources(param: pb.NetParameter, blob: str) -> list[pb.LayerParameter]:
    """The nearest layers with weights from which a blob's values come."""
    writer = _writer(param, blob)
    if writer.type in _LINEAR:
        return [writer]
    return [source for bottom in writer.bottom for source in _sources(param, bottom)]

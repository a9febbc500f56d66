"""Running a net in OpenCV 4, and the published nets with inputs and weights to compare on."""

from pathlib import Path

import numpy as np
from PIL import Image

from recaffe.export.comparison import sample_inputs
from recaffe.formats import caffe_pb2 as pb
from recaffe.net import Network
from support.peers import ZOO, run_opencv4_python, zoo_files

_FORWARD = """
    import sys, cv2, numpy as np
    model, weights, folder, *names = sys.argv[1:]
    net = cv2.dnn.readNetFromCaffe(model, weights)
    for name, values in np.load(folder + "/inputs.npz").items():
        net.setInput(values.astype(np.float32), name)
    np.savez(folder + "/outputs.npz", *net.forward(names))
"""


def opencv_outputs(model: Path, weights: Path, inputs: dict, names: list, folder: Path) -> list:
    """What OpenCV 4's `forward` gives for these layers."""
    np.savez(folder / "inputs.npz", **inputs)
    run_opencv4_python(_FORWARD, model, weights, folder, *names)
    with np.load(folder / "outputs.npz") as outputs:
        return list(outputs.values())


def deploy_files() -> list[Path]:
    """The zoo's nets that take their data from the caller, but the template."""
    texts = {path: path.read_text(errors="replace") for path in zoo_files("*/*.prototxt*")}
    marks = ("input:", '"Input"')
    return [
        path
        for path, text in texts.items()
        if any(mark in text for mark in marks) and "template" not in path.name
    ]


def trained_weights(model: Path) -> Path | None:
    return next(iter(sorted(model.parent.glob("*.caffemodel"))), None)


def small_inputs(model: Path) -> dict[str, np.ndarray]:
    """Seeded inputs of the net's own sizes, with at most two items in a batch."""
    unshaped = model.name == "reshape_and_slice_routines.prototxt"
    shapes = {"input": (1, 4, 3, 5)} if unshaped else None
    outline = Network(model, pb.TEST, initialize=False, allow_python=False, shapes=shapes)
    recurrent = any(layer.type == "LSTM" for layer in outline.layers)
    for index in outline.inputs:
        dims = outline.blobs[index].dims
        if recurrent:
            dims = (2, dims[1]) if outline.blob_names[index] == "image_features" else (3, 2)
        outline.blobs[index].reshape(dims if recurrent else (min(dims[0], 2), *dims[1:]))
    outline.reshape()
    return sample_inputs(outline)


def write_random_weights(model: Path, inputs: dict, path: Path) -> None:
    """Weights under which every layer's output stays near 1, so that none saturates or dies."""
    shapes = {name: values.shape for name, values in inputs.items()}
    net = Network(model, pb.TEST, initialize=False, allow_python=False, shapes=shapes)
    rng = np.random.default_rng(0)
    sums = sum(layer.type in ("Eltwise", "Axpy") for layer in net.layers)
    gain = 1.0 if sums > 10 else 1.8
    for layer in net.layers:
        for index, blob in enumerate(layer.blobs):
            noise = rng.random(blob.dims, np.float32) - np.float32(0.5)
            if layer.type in ("Convolution", "Deconvolution", "InnerProduct", "LSTM", "Embed"):
                fan_in = blob.count / blob.dims[0] if len(blob.dims) > 1 else 500
                noise *= np.float32((12 * gain / fan_in) ** 0.5)
            elif (layer.type, index) in _NEAR_ONE or layer.type.startswith("Normalize"):
                noise = 1 + noise / 2
            else:
                noise = noise / 4
            blob.values.assign_host(noise)
    net.save(path)
    if any(layer.type == "DetectionOutput" for layer in net.layers):
        _calibrate_heads(model, inputs, path)


def _calibrate_heads(model: Path, inputs: dict, path: Path) -> None:
    """Scale an SSD's predictions, so that it finds boxes and their scores are not all 1."""
    net = Network(model, pb.TEST, shapes={name: x.shape for name, x in inputs.items()})
    net.load_weights(path)
    net.blobs[net.inputs[0]].data[...] = inputs["data"]
    net.forward()
    for node in net.nodes:
        if node.layer.type == "Convolution" and "_mbox_" in node.layer.name:
            spread = 1.5 if "conf" in node.layer.name else 0.5
            for blob in node.layer.blobs:
                blob.data[...] *= spread / node.tops[0].data.std()
    net.save(path)


_NEAR_ONE = {("BatchNorm", 1), ("BatchNorm", 2), ("Scale", 0), ("BN", 0), ("BN", 3)}


def picture(name: str, size: tuple[int, int], mode: str = "RGB", border: int = 0) -> np.ndarray:
    """One of the zoo's images as (1, C, height, width), from 0 to 255, with a white border."""
    image = Image.open(ZOO / "images" / name).convert(mode)
    framed = Image.new(mode, (image.width + 2 * border, image.height + 2 * border), "white")
    framed.paste(image, (border, border))
    pixels = np.atleast_3d(np.asarray(framed.resize(size[::-1], Image.Resampling.BILINEAR)))
    return pixels.transpose(2, 0, 1)[None].astype(np.float32, order="C")

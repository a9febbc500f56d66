"""The zoo's trained detectors: whether they find the same objects in each precision.

The scenes are the zoo's few pictures, cut, scaled, mirrored and lit at random. Those for
calibration differ from those for scoring, but show the same things.
"""

import itertools
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

import caffe
from benchmarks import nets
from benchmarks.accuracy.runners import Outputs, relative_error, runners
from benchmarks.published import find_published, for_one_image, trained_weights
from caffe.proto import caffe_pb2 as pb

_SCENES = 40
#: An object is a box with the first score. The other side must have it with the second.
_SURE, _FOUND = 0.8, 0.5
CAPTION = (
    f"Of the objects in {_SCENES} scenes, those that both this precision and float32 find with an "
    "overlap of 0.9; the least overlap; and the error of offsets or scores"
)
#: A row for each box: its score, and its left, top, right and bottom.
Boxes = np.ndarray


def _open(name: str) -> Image.Image:
    with Image.open(nets.ZOO / "images" / name) as image:
        return image.convert("RGB")


def _view(image: Image.Image, size: tuple[int, int], rng: np.random.Generator) -> Image.Image:
    """A part of the upper left, where the astronaut's face is."""
    width = min(image.size) * rng.uniform(0.6, 0.95)
    left, top = rng.uniform(0, image.width - width), rng.uniform(0, 0.05 * image.height)
    view = image.resize(size, box=(left, top, left + width, top + width * size[1] / size[0]))
    return ImageOps.mirror(view) if rng.integers(2) else view


def _lit(image: Image.Image, rng: np.random.Generator) -> np.ndarray:
    pixels = np.atleast_3d(np.asarray(image, np.float32)).transpose(2, 0, 1)[None]
    return np.clip(np.rint(pixels * rng.uniform(0.7, 1.2)), 0, 255).astype(np.float32)


def _face_scene(rng: np.random.Generator) -> np.ndarray:
    image = _open("astronaut.png" if rng.integers(5) else "cat.jpg")
    return (_lit(_view(image, (320, 240), rng), rng) - 127.5) / 128


def _window_scene(side: int, rng: np.random.Generator) -> np.ndarray:
    """A candidate for one of MTCNN's stages, which were trained on transposed pictures."""
    centre, half = rng.normal((224, 122), 8), rng.uniform(45, 65)
    view = _open("astronaut.png").resize((side, side), box=(*(centre - half), *(centre + half)))
    return (_lit(view, rng).transpose(0, 1, 3, 2) - 127.5) / 128


def _code_scene(rng: np.random.Generator) -> np.ndarray:
    scene = _view(_open("astronaut.png" if rng.integers(2) else "cat.jpg"), (384, 384), rng)
    side = int(rng.integers(100, 250))
    code = _open("qrcode.png" if rng.integers(2) else "qrcode_rotated.png").resize((side, side))
    scene.paste(code, tuple(rng.integers(0, 384 - side, 2).tolist()))
    return _lit(scene.convert("L"), rng) / 255


def _from_priors(scores: np.ndarray, offsets: np.ndarray, priors: np.ndarray) -> Boxes:
    """SSD's code. A prior is its centre and its size."""
    centres = priors[:, :2] + 0.1 * offsets[:, :2] * priors[:, 2:]
    sizes = priors[:, 2:] * np.exp(0.2 * offsets[:, 2:])
    return np.column_stack([scores, centres - sizes / 2, centres + sizes / 2])


def _ultraface(outputs: Outputs, priors: None) -> Boxes:
    levels = {8: (10, 16, 24), 16: (32, 48), 32: (64, 96), 64: (128, 192, 256)}
    anchors = [
        ((x + 0.5) * stride, (y + 0.5) * stride, side, side)
        for stride, sides in levels.items()
        for y, x, side in itertools.product(range(-(-240 // stride)), range(320 // stride), sides)
    ]
    return _from_priors(outputs["scores"][0, :, 1], outputs["boxes"][0], np.array(anchors))


def _ssd(outputs: Outputs, priors: np.ndarray) -> Boxes:
    corners = priors[0, 0].reshape(-1, 2, 2)
    anchors = np.column_stack([corners.mean(1), corners[:, 1] - corners[:, 0]])
    scores, offsets = outputs["mbox_conf_flatten"], outputs["mbox_loc"]
    return _from_priors(scores.reshape(-1, 2)[:, 1], offsets.reshape(-1, 4), anchors)


def _window(outputs: Outputs, priors: None) -> Boxes:
    (offsets,) = (array.ravel() for array in outputs.values() if array.size == 4)
    return np.array([[outputs["prob1"].flat[1], *np.add(offsets, (0, 0, 1, 1))]])


class Detector(NamedTuple):
    scene: Callable[[np.random.Generator], np.ndarray]
    decode: Callable[..., Boxes]


NETS = {
    "ultraface_slim320": Detector(_face_scene, _ultraface),
    "ultraface_rfb320": Detector(_face_scene, _ultraface),
    "wechat_qrcode_detect": Detector(_code_scene, _ssd),
    "mtcnn_pnet": Detector(partial(_window_scene, 12), _window),
    "mtcnn_rnet": Detector(partial(_window_scene, 24), _window),
    "mtcnn_onet": Detector(partial(_window_scene, 48), _window),
}


def measure(name: str, precisions: Collection[str]) -> dict[str, str]:
    source, detector, rng = find_published(name), NETS[name], np.random.default_rng(0)
    net, weights = for_one_image(source), trained_weights(source)
    samples, scenes = ([detector.scene(rng) for _ in range(_SCENES)] for _ in range(2))
    net.layer[0].input_param.shape[0].dim[:] = samples[0].shape
    priors = _take_decoder_off(net, weights)
    results = {
        key: [run(scene) for scene in scenes]
        for key, run in runners(net, weights, samples, precisions).items()
    }
    boxes = {key: [detector.decode(each, priors) for each in results[key]] for key in results}
    row = {}
    for key in list(results)[1:]:
        pairs = zip(boxes[key], boxes["float32"], strict=True)
        overlaps = np.array([overlap for pair in pairs for overlap in _overlaps(*pair)])
        error = relative_error(results[key], results["float32"])
        same = f"{np.sum(overlaps >= 0.9)} of {len(overlaps)}"
        row[key] = f"{same}; {overlaps.min(initial=1):.2f}; {error:.2%}"
    return row


def _take_decoder_off(net: pb.NetParameter, weights: object) -> np.ndarray | None:
    """So that every contestant's boxes are decoded alike. Returns the priors."""
    if net.layer[-1].type != "DetectionOutput":
        return None
    name = net.layer[-1].bottom[2]
    priors = caffe.Net(net, caffe.TEST, weights=weights).forward([name])[name].copy()
    for index in reversed(range(len(net.layer))):
        layer = net.layer[index]
        if layer.type in ("PriorBox", "DetectionOutput") or name in layer.top:
            del net.layer[index]
    return priors


def _overlaps(found: Boxes, wanted: Boxes) -> list[float]:
    """For each object that either side is sure of, its overlap with the other side's."""
    ours, theirs = _suppressed(found), _suppressed(wanted)
    overlaps = [_iou(box, ours).max(initial=0) for box in theirs if box[0] >= _SURE]
    for box in ours[ours[:, 0] >= _SURE]:
        shared = _iou(box, theirs)
        if not (shared[theirs[:, 0] >= _SURE] > 0.3).any():  # or it has been counted
            overlaps.append(shared.max(initial=0))
    return overlaps


def _suppressed(boxes: Boxes) -> Boxes:
    """The best of each cluster of boxes."""
    left, kept = boxes[boxes[:, 0] >= _FOUND], []
    while len(left):
        kept.append(left[left[:, 0].argmax()])
        left = left[(_iou(kept[-1], left) < 0.3) & (left != kept[-1]).any(axis=1)]
    return np.reshape(kept, (-1, 5))


def _iou(box: np.ndarray, others: Boxes) -> np.ndarray:
    sides = np.minimum(box[3:], others[:, 3:]) - np.maximum(box[1:3], others[:, 1:3])
    shared = sides.clip(0).prod(1)
    return shared / (
        np.prod(box[3:] - box[1:3]) + (others[:, 3:] - others[:, 1:3]).prod(1) - shared
    )

"""Published deploy nets of any kind, set to one image: those of the zoo, or any prototxt."""

import functools
import hashlib
import shutil
from pathlib import Path

import numpy as np

import caffe
from benchmarks import nets, seeding
from benchmarks.deployed import DeployFiles
from caffe.proto import caffe_pb2 as pb
from recaffe import graph
from recaffe.formats.definitions import load_net, parse_net
from recaffe.formats.files import atomic_file
from recaffe.net import Network

#: Its files are tests of single layers.
_NOT_NETS = "opencv_layers"
#: What must be replaced in a file. This one reshapes 81 classes to 21, which its fork refuses too.
_FAULTS = {"rfcn_resnext101": ("dim: 21\n", "dim: 81\n")}
#: A trained detector finds nothing to decode in noise.
_PICTURES = {"wechat_qrcode_detect": "images/qrcode_rotated.png"}
#: Layers that do not make a net distinct: its authors publish it with and without them.
_FOLDED = ("BatchNorm", "Scale", "Dropout", "Split")


class PublishedFiles(DeployFiles):
    """With the trained weights if there are any beside the prototxt, and else with seeded ones."""

    def __init__(self, name: str, cache: Path) -> None:
        source = find_published(name)
        net, self._trained = for_one_image(source), trained_weights(source)
        stamp = self._trained and hashlib.sha256(self._trained.read_bytes()).hexdigest()
        digest = hashlib.sha256(f"{net}{stamp}".encode()).hexdigest()[:8]
        super().__init__(name, net, cache / "published" / f"{source.parent.name}-{digest}")

    def input_arrays(self) -> dict[str, np.ndarray]:
        inputs = seeding.seeded_inputs(self.deploy_net)
        if self.name in _PICTURES:
            (array,) = inputs.values()
            picture = caffe.io.load_image(nets.ZOO / _PICTURES[self.name], array.shape[1] == 3)
            array[0] = caffe.io.resize_image(picture, array.shape[2:]).transpose(2, 0, 1)
        return inputs

    def save_weights(self, path: Path) -> None:
        if self._trained is None:
            seeding.save_seeded_weights(self.deploy_net, self.input_arrays(), path)
        else:
            with atomic_file(path) as temporary:
                shutil.copyfile(self._trained, temporary)


@functools.cache
def zoo_nets() -> tuple[str, ...]:
    """The zoo's folders with a deploy net. Of those with the same net, one with weights wins."""
    sources = filter(None, map(_deploy_file, sorted(nets.ZOO.glob("*/"))))
    distinct: dict[tuple, str] = {}
    for source in sorted(sources, key=lambda source: trained_weights(source) is None):
        nodes = Network(for_one_image(source), pb.TEST, initialize=False).nodes
        work = [(node.layer.type, *(top.dims for top in node.tops)) for node in nodes]
        distinct.setdefault(tuple(w for w in work if w[0] not in _FOLDED), source.parent.name)
    return tuple(sorted(distinct.values()))


def find_published(name: str) -> Path:
    for place in (Path(name), nets.ZOO / name):
        if found := place if place.is_file() else _deploy_file(place):
            return found.resolve()
    raise caffe.Error(f"{name} is not a deploy prototxt, or a folder with one here or in CAFFE_ZOO")


def trained_weights(source: Path) -> Path | None:
    """The file named after the prototxt, or else the only one in its folder."""
    found = sorted(source.parent.glob("*.caffemodel"))
    found = [path for path in found if path.stem == source.stem] or found
    return found[0] if len(found) == 1 else None


def for_one_image(source: Path) -> pb.NetParameter:
    """The layers of the TEST phase, in today's syntax, with a batch of one."""
    definition = load_net(source)
    kept = graph.filter_layers(graph.layer_specs(definition), pb.NetState(phase=pb.TEST)).kept
    net = pb.NetParameter(name=source.parent.name, layer=[spec.param for spec in kept])
    if source.parent.name in _FAULTS:
        net = parse_net(str(net).replace(*_FAULTS[source.parent.name])).param
    sequences = {layer.bottom[1] for layer in net.layer if layer.type in ("LSTM", "RNN")}
    sequences |= {layer.bottom[0] for layer in net.layer if layer.type == "Embed"}
    for layer in net.layer:
        _respell_early_ssd(layer)
        for name, shape in zip(layer.top, layer.input_param.shape, strict=False):
            shape.dim[1 if name in sequences and len(shape.dim) > 1 else 0] = 1
    return net


def _respell_early_ssd(layer: pb.LayerParameter) -> None:
    """OpenCV once had its own names for these fields, which no peer reads now."""
    if layer.HasField("normalize_bbox_param"):
        layer.type = "Normalize"
        layer.norm_param.CopyFrom(layer.normalize_bbox_param)
        layer.ClearField("normalize_bbox_param")
    detection = layer.detection_output_param
    for field in filter(detection.HasField, ("nms_threshold", "top_k")):
        setattr(detection.nms_param, field, getattr(detection, field))
        detection.ClearField(field)


@functools.cache
def _deploy_file(folder: Path) -> Path | None:
    """The first prototxt there whose layers take all their data from inputs."""
    for path in sorted(folder.glob("*.prototxt*")) if folder.name != _NOT_NETS else ():
        try:
            sources = {layer.type for layer in for_one_image(path).layer if not layer.bottom}
        except caffe.Error:  # a solver, or a template
            continue
        if sources == {"Input"}:
            return path
    return None

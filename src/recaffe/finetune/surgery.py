"""Giving a deploy net a new classifier, and making it into a net to train."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from recaffe.errors import Error, did_you_mean, printable, warn
from recaffe.finetune.models import input_of
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import NetDefinition
from recaffe.net import Network

_PRODUCTS = ("InnerProduct", "Convolution")
#: What nets have between their classifier and their output.
_TAILS = (
    *("Softmax", "Sigmoid", "ArgMax", "Log", "Power", "Dropout", "Identity", "ReLU", "ReLU6"),
    *("Pooling", "Reduction", "Reshape", "Flatten", "Permute", "BatchNorm", "BN", "Scale", "Bias"),
)
#: PyTorch's, which forgets the statistics of the old pictures within a short run.
MOVING_AVERAGE = 0.9
#: The new classifier has more to learn than the rest.
CLASSIFIER_RATE = 10

Layers = Sequence[pb.LayerParameter]


@dataclass(frozen=True)
class Classifier:
    #: It ends in a Softmax of (pictures, classes).
    deploy: pb.NetParameter
    #: The names of the new layer, and of the one that it replaces.
    name: str
    replaced: str


def with_new_classifier(definition: NetDefinition, classes: int, chosen: str | None) -> Classifier:
    """All that the old classifier does not depend on goes.

    So does a rectifier after it, as in SqueezeNet: a class that falls below 0 would never recover.
    """
    layers = list(definition.param.layer)
    subject = printable(definition.path or "the net")
    index = _find_classifier(layers, subject) if chosen is None else _named(layers, chosen, subject)
    old, kept = layers[index], _needed(layers, index)
    dropped = [layer for i, layer in enumerate(layers) if i not in kept]
    if others := [layer.name for layer in dropped if layer.type in _PRODUCTS]:
        warn(f"the new classifier replaces {old.name!r}, so {others} are left out.")

    net = pb.NetParameter(name=definition.param.name, layer=[layers[i] for i in kept])
    lines = [definition.layer_lines[i] for i in kept]
    for layer in net.layer:
        layer.ClearField("int8_param")
        layer.ClearField("loss_weight")
        if layer.type == "BatchNorm" and not layer.batch_norm_param.use_global_stats:
            layer.batch_norm_param.ClearField("use_global_stats")
    name = _renew(net, classes)
    is_map = len(_free_the_batch(NetDefinition(net, definition.path, lines), classes)) > 2
    if is_map:
        pooling = next((each for each in dropped if _pools(each, old)), None)
        pool = pb.PoolingParameter.AVE if pooling is None else pooling.pooling_param.pool
        _append(net, "Pooling", f"{name}_pool").pooling_param.MergeFrom(
            pb.PoolingParameter(pool=pool, global_pooling=True)
        )
        _append(net, "Flatten", "scores")
    _append(net, "Softmax", "prob")
    return Classifier(net, name, old.name)


def training_net(
    classifier: Classifier, readers: Layers, smoothing: float, freeze: bool, batch_statistics: bool
) -> pb.NetParameter:
    """The `readers` take the input's place. Its last two layers are the loss and the accuracy."""
    deploy = classifier.deploy
    label, scores = _unused("label", deploy.layer), deploy.layer[-1].bottom[0]
    net = pb.NetParameter(name=deploy.name, layer=[*readers, *deploy.layer[1:-1]])
    for reader in net.layer[: len(readers)]:
        reader.name = deploy.layer[0].name
        reader.top.extend([input_of(deploy)[0], label])
    blob_counts = _blob_counts(deploy) if freeze else {}
    for layer in net.layer:
        if layer.type == "BatchNorm" and batch_statistics:
            layer.batch_norm_param.ClearField("use_global_stats")
            layer.batch_norm_param.moving_average_fraction = MOVING_AVERAGE
        elif layer.type == "BatchNorm":
            layer.batch_norm_param.use_global_stats = True
        elif layer.type == "Crop" and not layer.propagate_down:
            # A layer that only gives it a shape, as in an imported net, then need not run at all.
            layer.propagate_down.extend([True, False])
        if layer.name != classifier.name:
            for index in range(blob_counts.get(layer.name, 0)):
                (layer.param[index] if index < len(layer.param) else layer.param.add()).lr_mult = 0
    loss = _append(net, "SoftmaxWithLoss", "loss", [scores, label])
    if smoothing:
        loss.loss_param.label_smoothing = smoothing
    _append(net, "Accuracy", "accuracy", [scores, label]).include.add(phase=pb.TEST)
    return net


def _blob_counts(net: pb.NetParameter) -> dict[str, int]:
    layers = Network(net, pb.TEST, initialize=False).layers
    return {layer.name: len(layer.blobs) for layer in layers}


def _writer(layers: Layers, blob: str, before: int) -> int:
    return next((index for index in reversed(range(before)) if blob in layers[index].top), -1)


def _find_classifier(layers: Layers, subject: str) -> int:
    """The product that the last layer's output comes from."""
    index = len(layers) - 1
    while index > 0 and layers[index].type in _TAILS and len(layers[index].bottom) == 1:
        index = _writer(layers, layers[index].bottom[0], index)
    if index < 0 or layers[index].type not in _PRODUCTS:
        last = layers[index]
        raise Error(
            f"{subject} does not end as a classifier does: its output comes from the {last.type} "
            f"layer {last.name!r}. Name the InnerProduct or Convolution to replace with "
            "-classifier."
        )
    return index


def _named(layers: Layers, name: str, subject: str) -> int:
    products = {layer.name: i for i, layer in enumerate(layers) if layer.type in _PRODUCTS}
    if name not in products:
        raise Error(
            f"{subject} has no InnerProduct or Convolution {name!r}.{did_you_mean(name, products)}"
        )
    return products[name]


def _needed(layers: Layers, last: int) -> list[int]:
    needed = {0, last}
    for index in range(last, 0, -1):
        if index in needed:
            needed |= {_writer(layers, blob, index) for blob in layers[index].bottom}
    return sorted(needed - {-1})


def _pools(layer: pb.LayerParameter, source: pb.LayerParameter) -> bool:
    return layer.type == "Pooling" and layer.bottom[:1] == source.top[:1]


def _renew(net: pb.NetParameter, classes: int) -> str:
    """Make the last layer a new one with so many outputs. Returns its name."""
    layer = net.layer[-1]
    layer.name = _unused("classifier", net.layer[:-1])
    layer.top[:] = [layer.name]
    del layer.blobs[:], layer.param[:]
    layer.param.add(lr_mult=CLASSIFIER_RATE)
    layer.param.add(lr_mult=CLASSIFIER_RATE, decay_mult=0)
    param = layer.inner_product_param if layer.type == "InnerProduct" else layer.convolution_param
    param.num_output = classes
    param.ClearField("bias_term")
    param.ClearField("bias_filler")
    param.weight_filler.CopyFrom(pb.FillerParameter(type="gaussian", std=0.001))
    if layer.type == "Convolution":
        layer.convolution_param.ClearField("group")
    return layer.name


def _free_the_batch(definition: NetDefinition, classes: int) -> tuple[int, ...]:
    """Have Reshapes that spell the batch size out copy it instead. Returns the scores' shape."""
    net, batch = definition.param, input_of(definition.param)[1][0]
    copying = {
        node.layer.name
        for node in Network(definition, pb.TEST, initialize=False).nodes
        if node.layer.type == "Reshape" and node.bottoms[0].dims[:1] == (batch,)
    }
    for layer in net.layer:
        param = layer.reshape_param
        if layer.name in copying and param.axis == 0 and param.shape.dim[:1] == [batch]:
            param.shape.dim[0] = 0
    shape = net.layer[0].input_param.shape[0]
    shape.dim[0] = batch + 1
    try:
        scores = Network(definition, pb.TEST, initialize=False).nodes[-1].tops[0].dims
    except Error as error:
        raise Error(
            f"the net cannot be trained, since it takes only one batch size: {error}"
        ) from None
    if scores[:2] != (batch + 1, classes):
        raise Error(
            f"the new classifier would give {batch + 1} pictures scores of the shape {scores}, not "
            f"one for each picture and each of the {classes} classes."
        )
    shape.dim[0] = 1
    return scores


def _unused(stem: str, layers: Iterable[pb.LayerParameter]) -> str:
    taken = {name for layer in layers for name in (layer.name, *layer.top)}
    names = itertools.chain([stem], (f"{stem}{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _append(
    net: pb.NetParameter, type: str, stem: str, bottoms: Sequence[str] = ()
) -> pb.LayerParameter:
    name, bottoms = _unused(stem, net.layer), bottoms or net.layer[-1].top[:1]
    return net.layer.add(name=name, type=type, bottom=bottoms, top=[name])

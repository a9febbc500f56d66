"""The published nets have the same outputs and gradients as modules, in float64.

To be quick they get small pictures, 64 outputs where they had 4096, and Input layers for their
data. Those without trained weights get random ones. `-s` prints the errors.
"""

import math

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from support.layers import exact_backend  # noqa: E402
from support.peers import ZOO, zoo_files, zoo_id  # noqa: E402
from support.torch_modules import as_dict  # noqa: E402

import caffe  # noqa: E402
from recaffe.export.comparison import sample_inputs  # noqa: E402
from recaffe.formats import caffe_pb2 as pb  # noqa: E402
from recaffe.formats.definitions import load_net  # noqa: E402
from recaffe.net import Network  # noqa: E402
from recaffe.net.pycaffe import Net  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::caffe.CaffeWarning")

#: The last needs Python code.
_LEFT_OUT = ("solver", "template", "opencv_layers", "faster_rcnn_vgg16/train")
NETS = [p for p in zoo_files("*/*.prototxt") if not any(w in zoo_id(p) for w in _LEFT_OUT)]
#: One of each kind, for `-m slow`. The others are compared under `-m live`.
_QUICK = (
    "lenet_v1_trained",
    "cifar10_sigmoid",
    "siamese",
    "ultraface_slim320",
    "lstm_language_model",
)
_SIDES = (12, 24, 28, 32, 41, 48, 64, 75, 128, 224, 268)
_NAMES_OF_DATA = (
    "Data",
    "HDF5Data",
    "ImageData",
    "WindowData",
    "AnnotatedData",
    "ImageLabelmapData",
    "Python",
)


def small_net(path, phase):
    """At the first size that it takes."""
    param = load_net(path).param
    param.force_backward, is_trained = True, any(path.parent.glob("*.caffemodel"))
    param.state.stage.extend(["freeze-convnet", "factored", "2-layer"])  # for LRCN
    for layer in list(param.layer):
        _adapt(layer, param, is_trained)
    # The statistics of a batch of two single pixels would magnify every rounding error.
    is_normalised = phase == pb.TRAIN and any(each.type == "BatchNorm" for each in param.layer)
    weights = list(path.parent.glob("*.caffemodel"))
    for side in _SIDES[6 * is_normalised :]:
        sized = pb.NetParameter()
        sized.CopyFrom(param)
        for shape in (shape for layer in sized.layer for shape in layer.input_param.shape):
            if len(shape.dim) == 4 and min(shape.dim[2:]) > 8:
                shape.dim[:] = min(shape.dim[0], 2), shape.dim[1], side, side
            elif path.parent.name == "lrcn" and shape.dim[-1] == 1000:  # streams, or features
                shape.dim[:] = (1, 2) if shape.dim[0] == 1 else (2, 1000)
        try:
            net = Network(sized, phase, backend=exact_backend(), initialize=False)
            net.initialize(*weights)
            return net
        except caffe.Error as error:
            refusal = error
    raise refusal


def _adapt(layer, param, is_trained):
    if layer.type in _NAMES_OF_DATA and not layer.bottom:
        name, is_dense = param.name.lower(), any(each.type == "Crop" for each in param.layer)
        channels = (
            2 if "siamese" in name else 1 if "lenet" in name.split("_") or "mnist" in name else 3
        )
        label = (2, 1, 99, 99) if is_dense else (1, 1, 3, 8) if "Annot" in layer.type else (2,)
        is_label = list(layer.top) == ["label"]
        layer.type = "Input"
        shapes = [(3, 2)] * 3 if "cont_sentence" in layer.top else [(2, channels, 99, 99), label]
        for shape in shapes[is_label:][: len(layer.top)]:
            layer.input_param.shape.add(dim=shape)
    if (
        layer.type == "Interp" and layer.interp_param.height == 60
    ):  # PSPNet's pyramid fixes its size.
        layer.interp_param.height = layer.interp_param.width = 6
    if (window := layer.pooling_param).kernel_size == window.stride >= 10:
        window.kernel_size = window.stride = window.stride // 10
    if layer.name == "cls_prob_reshape":  # R-FCN's file for COCO has VOC's number of classes here.
        layer.reshape_param.shape.dim[1] = 81
    if layer.type == "Dropout":
        layer.dropout_param.dropout_ratio = 0
    for field in ("convolution_param", "inner_product_param"):
        if getattr(layer, field).num_output == 4096 and not is_trained:
            getattr(layer, field).num_output = 64
    if layer.type.endswith("Loss") and not layer.top:
        layer.top.append(layer.name)
    if layer.type == "DetectionOutput":
        layer.detection_output_param.ClearField("save_output_param")
    # These pass no gradient, so their bottoms become outputs too.
    count = {"DetectionOutput": 2, "Accuracy": 1}.get(layer.type, 0)
    for name in layer.bottom[:count]:
        seen = f"{name} for {layer.name}"
        param.layer.add(name=seen, type="Power", bottom=[name], top=[seen], include=layer.include)


def _fill(net, rng):
    for parameter in net.learnable:
        blob, layer = parameter.blob, net.layers[parameter.layer_index]
        if blob.data_storage in net.loaded:
            continue
        values = rng.standard_normal(blob.dims, np.float32)
        if layer.type in ("BatchNorm", "BN", "Scale", "Normalize"):
            is_factor = parameter.blob_index in {"BatchNorm": (1, 2), "BN": (0, 3)}.get(
                layer.type, (0,)
            )
            values = is_factor + values / 16 * (blob.count > 1)
        else:
            values /= math.sqrt(math.prod(blob.dims[1:])) if len(blob.dims) > 1 else 16
        blob.data[...] = np.float32(values)


def _error(found, expected, floor):
    assert found.shape == expected.shape and np.isfinite(expected).all()
    return np.abs(found - expected).max(initial=0) / max(np.abs(expected).max(initial=0), floor)


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(
            path,
            id=zoo_id(path),
            marks=pytest.mark.slow if path.parent.name in _QUICK else pytest.mark.live,
        )
        for path in NETS
    ],
)
def test_outputs_and_gradients(path):
    rng = np.random.default_rng(0)
    trains = "train" in path.name or path.stem in (
        "lrcn",
        "lstm_language_model",
        "mnist_autoencoder",
    )
    _fill(net := small_net(path, pb.TRAIN if trains else pb.TEST), rng)
    module = caffe.to_torch(Net._wrap(net)).double().requires_grad_()
    inputs = {name: torch.tensor(x).double() for name, x in sample_inputs(net).items()}
    blobs = dict(zip(net.blob_names, net.blobs, strict=True))
    for name, x in inputs.items():
        blobs[name].data[...] = x
    first = next(iter(inputs))
    inputs[first].requires_grad_()
    net.forward()
    names = [net.blob_names[index] for index in net.outputs]
    results, total = as_dict(module(*inputs.values()), names), 0
    outputs = [_error(results[name].detach().numpy(), blobs[name].data, 1e-30) for name in names]
    for name in names:
        blobs[name].diff[...] = rng.standard_normal(blobs[name].dims)
        total += (results[name] * torch.tensor(blobs[name].diff)).sum()
    net.backward()
    total.backward()
    pairs = [(inputs[first], blobs[first])]
    for layer in (each for each in net.layers if each.blobs and each.type != "BatchNorm"):
        own = getattr(module, module.layer_names.get(layer.name, layer.name)).parameters()
        pairs += zip(own, layer.blobs[: 2 if layer.type == "BN" else None], strict=True)
    floor = 1e-6 * max(np.abs(blob.diff).max() for _, blob in pairs)
    gradients = [
        _error(
            np.zeros(b.dims) if x.grad is None else x.grad.numpy().reshape(b.dims), b.diff, floor
        )
        for x, b in pairs
    ]
    print(f"{path.relative_to(ZOO)} {blobs[first].dims}: {max(outputs):.0e} {max(gradients):.0e}")
    assert floor > 0 and max(outputs) < 1e-5 and max(gradients) < 1e-5

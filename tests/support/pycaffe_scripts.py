"""pycaffe scripts that run both here and under Caffe 1.0's Python 3.6. Each yields named results.

Run as a program, this file saves them all: `python pycaffe_scripts.py results.npz`. The scripts
write into the working directory.
"""

import functools
import io
import json
import sys

import numpy as np
from PIL import Image

import caffe
from caffe import coord_map
from caffe import layers as L
from caffe import params as P
from caffe.proto import caffe_pb2

SCRIPTS = {}

DEPLOY = """
name: "small" force_backward: true
input: "data" input_shape { dim: 2 dim: 3 dim: 8 dim: 8 }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 4 kernel_size: 3 } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool"
        pooling_param { kernel_size: 2 stride: 2 } }
layer { name: "fc" type: "InnerProduct" bottom: "pool" top: "scores"
        inner_product_param { num_output: 5 } }
layer { name: "prob" type: "Softmax" bottom: "scores" top: "prob" }
"""
TRAINING = """
layer { name: "in" type: "Input" top: "x" top: "y"
        input_param { shape { dim: 4 dim: 3 } shape { dim: 4 dim: 2 } } }
layer { name: "fc" type: "InnerProduct" bottom: "x" top: "fc"
        inner_product_param { num_output: 2 } }
layer { name: "loss" type: "EuclideanLoss" bottom: "fc" bottom: "y" top: "loss" loss_weight: 2 }
layer { name: "also" type: "TanH" bottom: "fc" top: "also" }
layer { name: "deep" type: "Sigmoid" bottom: "x" top: "deep" include { min_level: 2 stage: "a" } }
"""


def script(function):
    SCRIPTS[function.__name__] = function
    return function


def results_of(name):
    """A script's results: arrays as they are, and anything else as JSON."""
    return {
        f"{name}/{key}": value.copy()
        if isinstance(value, np.ndarray)
        else np.array(json.dumps(value))
        for key, value in SCRIPTS[name]()
    }


def noise(seed, *shape):
    return np.random.RandomState(seed).uniform(-1, 1, shape).astype(np.float32)


def write(name, text):
    with open(name, "w") as file:
        file.write(text)
    return name


def fill(net):
    for index, blob in enumerate(blob for blobs in net.params.values() for blob in blobs):
        blob.data[...] = noise(index, *blob.shape) / 2
    return net


def small_net():
    return fill(caffe.Net(write("deploy.prototxt", DEPLOY), caffe.TEST))


def raised(function, *arguments, **keywords):
    """Which built-in kind of exception a call raises."""
    try:
        function(*arguments, **keywords)
    except Exception as error:
        kinds = (KeyError, ValueError, TypeError, AttributeError, ImportError, OSError, Exception)
        return next(kind.__name__ for kind in kinds if isinstance(error, kind))
    return None


@script
def net_members():
    net = caffe.Net(write("net.prototxt", TRAINING), caffe.TRAIN)
    yield "names", [list(net._layer_names), list(net._blob_names), list(net.layer_dict)]
    yield "ends", [net.inputs, net.outputs, list(net._inputs), list(net._outputs)]
    yield "wiring", [net.top_names, net.bottom_names]
    yield "ids", [[list(net._bottom_ids(i)), list(net._top_ids(i))] for i in range(5)]
    yield "types", [[layer.type, len(layer.blobs)] for layer in net.layers]
    yield "kinds", [isinstance(layer, caffe.Layer) for layer in net.layers]
    yield "vector", type(net.params["fc"]) is caffe._caffe.BlobVec
    yield "weights", [net.blob_loss_weights, list(net._blob_loss_weights)]
    yield "params", [[name, [list(b.shape) for b in blobs]] for name, blobs in net.params.items()]
    yield "sizes", [[b.num, b.channels, b.height, b.width, b.count] for b in net._blobs]
    staged = caffe.Net("net.prototxt", caffe.TEST, level=2, stages=["a"])
    yield "staged", [staged.outputs, caffe.Net("net.prototxt", caffe.TEST, 1, ["a"]).outputs]
    net.blobs["y"].data[...] = noise(0, 4, 2)
    yield "loss", np.array(fill(net)._forward(0, len(net.layers) - 1))
    yield "constants", [caffe.TRAIN, caffe.TEST, caffe.__version__, caffe.solver_count()]


@script
def passes():
    net = small_net()
    first = net.forward(data=noise(10, 2, 3, 8, 8), blobs=["pool"])
    yield "keys", sorted(first)
    yield from first.items()
    yield "gradient", net.backward(prob=noise(11, 2, 5))["data"]
    net.backward()
    yield "accumulated", net.params["conv"][0].diff
    net.clear_param_diffs()
    yield "cleared", net.params["conv"][0].diff
    net.forward(data=noise(12, 2, 1, 8, 8))
    yield "live and broadcast", first["prob"]
    net.blobs["pool"].data[...] = noise(13, 2, 4, 3, 3)
    yield "from the middle", net.forward(start="fc", end="fc")["scores"]
    yield "before the in-place layer", net.forward(end="conv")["conv"]
    net.blobs["scores"].diff[...] = noise(14, 2, 5)
    partial = net.backward(start="fc", end="fc", diffs=["scores"])
    yield "partial keys", sorted(partial)
    yield "partial", partial["pool"]
    net.blobs["data"].reshape(3, 3, 7, 7)
    net.reshape()
    yield "reshaped", [list(blob.shape) for blob in net.blobs.values()]
    yield "after reshaping", net.forward(data=noise(15, 3, 3, 7, 7))["prob"]


@script
def batches():
    net = small_net()
    yield from sorted(net.forward_all(data=noise(1, 5, 3, 8, 8), blobs=["pool"]).items())
    data, diffs = net.forward_backward_all(data=noise(2, 3, 3, 8, 8), prob=noise(3, 3, 5))
    yield "both passes: data", data["prob"]
    yield "both passes: diff", diffs["data"]
    yield "padding", np.array([b["data"] for b in net._batch({"data": noise(4, 3, 2)})], "f4")


@script
def hooks():
    net, calls = small_net(), []
    for name in ("before_forward", "after_forward", "before_backward", "after_backward"):
        getattr(net, name)(functools.partial(lambda *call: calls.append(call), name))
    net.forward()
    net.backward(end="pool")
    yield "calls", calls

    def flip(index):
        if index == 1:
            net.blobs["conv"].data[...] *= -1

    net.after_forward(flip)
    yield "edited between layers", net.forward(data=noise(1, 2, 3, 8, 8))["prob"]


@script
def weights():
    net, data = small_net(), noise(1, 2, 3, 8, 8)
    net.save("w.caffemodel")
    net.save_hdf5("w.h5")
    others = [caffe.Net("deploy.prototxt", caffe.TEST) for _ in range(3)]
    others[0].copy_from("w.caffemodel")
    others[1].load_hdf5("w.h5")
    others[2].share_with(net)
    others.append(caffe.Net("deploy.prototxt", "w.caffemodel", caffe.TEST))
    others.append(caffe.Net(network_file="deploy.prototxt", phase=1, weights="w.h5"))
    net.params["fc"][1].data[0] += 3
    yield "outputs", np.array([other.forward(data=data)["prob"] for other in others])


@script
def memory_data():
    text = """layer { name: "m" type: "MemoryData" top: "x" top: "y"
              memory_data_param { batch_size: 2 channels: 1 height: 2 width: 3 } }"""
    net = caffe.Net(write("net.prototxt", text), caffe.TEST)
    net.set_input_arrays(noise(1, 4, 1, 2, 3), noise(2, 4))
    for index in range(3):
        yield from ((f"{name} {index}", array) for name, array in sorted(net.forward().items()))


@script
def exceptions():
    net = small_net()
    loss_net = caffe.Net(write("net.prototxt", TRAINING), caffe.TRAIN)
    transformer = caffe.io.Transformer({"data": (1, 3, 4, 4)})
    yield "file", raised(caffe.Net, "missing.prototxt", caffe.TEST)
    yield "arguments", raised(caffe.Net, "deploy.prototxt", "w.caffemodel")
    yield "layer", raised(net.forward, end="nothing")
    yield "blob", raised(net.forward, blobs=["nothing"])
    yield "input", raised(net.forward, image=noise(0, 2, 3, 8, 8))
    yield "batch", raised(net.forward, data=noise(0, 3, 3, 8, 8))
    yield "size", raised(net.forward, data=noise(0, 2, 3, 9, 9))
    yield "rebinding", raised(setattr, net.blobs["data"], "data", 0)
    yield "scalar", raised(loss_net.forward_all, x=noise(0, 4, 3), y=noise(0, 4, 2))
    yield "memory", raised(net.set_input_arrays, noise(0, 2, 3, 8, 8), noise(0, 2))
    yield "user's", raised(python_net, setting="not a number")
    yield "datum", raised(caffe.io.array_to_datum, noise(0, 2, 2))
    yield "image", raised(caffe.io.load_image, "missing.png")
    yield "mean", raised(transformer.set_mean, "data", noise(0, 2))
    yield "top", raised(lambda: caffe.NetSpec().nothing)
    yield "keyword", raised(L.ReLU(L.Input(), slope=1).to_proto)
    yield "bottom", raised(L.ReLU, "data")


class Scaled(caffe.Layer):
    """The rows that start with a positive number, times a setting and a learnt factor."""

    def setup(self, bottom, top):
        self.param = self.name = self.index = self.backend = float(self.param_str)
        self.calls = ["setup", int(self.phase), self.type]
        self.blobs.add_blob(1)
        self.blobs[0].data[...] = 0.5

    def reshape(self, bottom, top):
        self.calls.append("reshape")
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        self.calls.append("forward")
        self.rows = bottom[0].data[:, 0] > 0
        top[0].reshape(int(self.rows.sum()), bottom[0].channels)
        top[0].data[...] = bottom[0].data[self.rows] * self.param * self.blobs[0].data

    def backward(self, top, propagate_down, bottom):
        self.calls.append(list(propagate_down))
        self.blobs[0].diff[...] += (top[0].diff * bottom[0].data[self.rows]).sum() * self.param
        bottom[0].diff[...] = 0
        bottom[0].diff[self.rows] = top[0].diff * self.param * self.blobs[0].data


def python_net(setting="3"):
    n = caffe.NetSpec()
    n.x = L.Input(shape={"dim": [6, 3]})
    n.fc = L.InnerProduct(n.x, num_output=2)
    n.kept = L.Python(n.fc, module=__name__, layer="Scaled", param_str=setting)
    n.squashed = L.TanH(n.kept)
    n.loss = L.Reduction(n.squashed, operation=P.Reduction.SUMSQ, loss_weight=0.5)
    return caffe.Net(write("python.prototxt", str(n.to_proto())), caffe.TEST)


@script
def python_layer():
    net = python_net()
    yield "first value", net.params["kept"][0].data
    fill(net)
    for seed in (1, 2):
        yield f"rows {seed}", net.forward(x=noise(seed, 6, 3), blobs=["squashed"])["squashed"]
        net.backward()
        yield f"own diff {seed}", net.params["kept"][0].diff
        yield f"diff below {seed}", net.params["fc"][0].diff
    yield "calls", net.layer_dict["kept"].calls


@script
def solvers():
    write("net.prototxt", TRAINING)
    settings = """net: "net.prototxt" base_lr: 0.1 lr_policy: "fixed" max_iter: 5 display: 0
                  test_iter: 1 test_interval: 2 snapshot_prefix: "run" type: "Nesterov" """
    for name in ("SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam", None):
        momentum = "" if name in ("AdaGrad", "RMSProp") else "momentum: 0.9"
        make = getattr(caffe, f"{name}Solver") if name else caffe.get_solver
        solver, calls = make(write("solver.prototxt", settings + momentum)), []
        net = fill(solver.net)
        net.blobs["x"].data[...] = noise(1, 4, 3)
        held = net.params["fc"][0].data
        solver.add_callback(functools.partial(calls.append, 0), functools.partial(calls.append, 1))
        solver.step(2)
        solver.snapshot()
        yield f"{name} stepped", held
        solver.solve()
        yield f"{name} solved", solver.test_nets[0].params["fc"][0].data
        finished = solver.iter
        solver.restore("run_iter_2.solverstate")
        yield f"{name} restored", held
        yield f"{name} counts", [finished, solver.iter, solver.param.max_iter, calls]


@script
def messages():
    array, pixels = noise(1, 2, 3, 4), np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    blob = caffe.io.array_to_blobproto(array, diff=-array)
    vector = caffe.io.arraylist_to_blobprotovector_str([array, array[0, 0]])
    datums = [caffe.io.array_to_datum(pixels, 0), caffe.io.array_to_datum(array)]
    yield "bytes", [vector.hex()] + [m.SerializeToString().hex() for m in [blob, *datums]]
    yield "diff", caffe.io.blobproto_to_array(blob, return_diff=True)
    yield "vector", caffe.io.blobprotovector_str_to_arraylist(vector)[1]
    legacy = caffe_pb2.BlobProto(num=1, channels=2, height=1, width=2, data=[1, 2, 3, 4])
    yield "legacy", caffe.io.blobproto_to_array(legacy)
    yield "uint8", caffe.io.datum_to_array(datums[0])
    yield "floats", caffe.io.datum_to_array(datums[1])


def picture(seed, *shape):
    return np.random.RandomState(seed).randint(0, 256, shape).astype(np.uint8)


@script
def images():
    rgba = Image.fromarray(picture(1, 5, 6, 4))
    palette = Image.fromarray(picture(2, 5, 6))
    palette.putpalette(picture(3, 768).tolist())
    deep = Image.fromarray(picture(4, 5, 6).astype(np.uint16) * 250)
    for image in (rgba, rgba.convert("RGB"), rgba.split()[0], palette, deep):
        image.save("image.png")
        yield f"{image.mode} in colour", caffe.io.load_image("image.png")
        yield f"{image.mode} in grey", caffe.io.load_image("image.png", color=False)
    with open("image.png", "rb") as file:
        yield "stream", caffe.io.load_image(io.BytesIO(file.read()))
    yield "crops", caffe.io.oversample([noise(1, 6, 7, 2), noise(2, 6, 7, 2)], (3, 2))


@script
def resizing():
    for order in range(6):
        for channels, size in [(1, (11, 5)), (3, (5, 13)), (2, (9, 4)), (4, (3, 14))]:
            resized = caffe.io.resize_image(noise(order, 7, 9, channels) + 3, size, order)
            yield f"order {order}, {channels} channels", resized
    yield "bytes", caffe.io.resize_image(picture(1, 7, 9, 3), (4, 12))
    yield "bytes with alpha", caffe.io.resize_image(picture(1, 7, 9, 4), (8, 8))
    yield "one pixel", caffe.io.resize_image(noise(1, 4, 5, 3), (1, 1))
    yield "flat", caffe.io.resize_image(np.full((3, 3, 3), 7.0), (4, 5))


@script
def transformer():
    for name, mean in [("values", noise(1, 3)), ("image", noise(2, 3, 4, 5))]:
        steps = caffe.io.Transformer({"data": (1, 3, 4, 5)})
        steps.set_transpose("data", (2, 0, 1))
        steps.set_channel_swap("data", (1, 2, 0))
        steps.set_raw_scale("data", 4)
        steps.set_mean("data", mean)
        steps.set_input_scale("data", 0.25)
        item = steps.preprocess("data", noise(3, 9, 4, 3).astype(np.float64))
        yield f"mean {name}", item
        yield f"mean {name}, undone", steps.deprocess("data", item[None])


@script
def net_spec():
    n = caffe.NetSpec()
    n.data, n["label/0"] = L.Data(ntop=2, batch_size=4, backend=P.Data.LMDB, include={"phase": 0})
    unnamed = L.Convolution(n.data, kernel_size=3, pad=[1, 2], param=[{"lr_mult": 2}, {}])
    n.relu = L.ReLU(L.Convolution(unnamed, bias_term=0, weight_filler={"std": 0.5}), in_place=True)
    left, right = L.Slice(n.relu, ntop=2, slice_point=np.int64(1), name="cut")
    n.joined = L.Concat(L.TanH(right), L.TanH(left), unnamed, concat_param={"axis": 2})
    n.quiet = L.Silence(n["label/0"], ntop=0)
    n.custom = L.Anything(n.joined, loss_weight=0.5, top="extra")
    n.data = n.data
    for name, net in [("named", n.to_proto()), ("generated", caffe.to_proto(n.joined, left))]:
        yield name, net.SerializeToString().hex()
    yield "one top", unnamed.to_proto().SerializeToString().hex()
    yield "stems", [caffe.net_spec.param_name_dict()[name] for name in ("LRN", "Loss", "PReLU")]


@script
def coordinates():
    data = L.Input(shape={"dim": [1, 1, 30, 30]})
    conv = L.ReLU(L.Convolution(data, kernel_size=[3, 5], pad=20, dilation=2), in_place=True)
    pool = L.Pooling(conv, kernel_size=2, stride=2)
    up = L.Deconvolution(pool, convolution_param={"kernel_size": 4, "stride": 2})
    cropped = coord_map.crop(up, data)
    for name, ends in [("down", (data, pool)), ("up", (up, data)), ("cut", (cropped, conv))]:
        yield name, [np.array(x, float).tolist() for x in coord_map.coord_map_from_to(*ends)]
    yield "crop", cropped.to_proto().SerializeToString().hex()
    yield "unrelated", raised(coord_map.coord_map_from_to, L.InnerProduct(data), data)


class FloatSliced(np.ndarray):
    """An array that takes floats in slices, as NumPy's did when Detector was written."""

    def __getitem__(self, parts):
        return np.asarray(self)[tuple(slice(int(part.start), int(part.stop)) for part in parts)]


@script
def classifier_and_detector():
    small_net().save("w.caffemodel")
    files = ("deploy.prototxt", "w.caffemodel")
    steps = {"mean": noise(1, 3), "raw_scale": 3, "channel_swap": (2, 1, 0), "input_scale": 0.5}
    classifier = caffe.Classifier(*files, image_dims=(12, 10), **steps)
    inputs = [noise(seed, 9 + seed, 15, 3) for seed in range(3)]
    # Caffe 1.0's `predict` fails on Python 3 and today's NumPy, so these are its steps.
    crops = caffe.io.oversample([caffe.io.resize_image(x, (12, 10)) for x in inputs], (8, 8))
    items = np.array([classifier.transformer.preprocess("data", crop) for crop in crops])
    yield "ten crops", classifier.forward_all(data=items)["prob"].reshape(3, 10, 5)
    yield "centre", classifier.predict(inputs, oversample=False)

    Image.fromarray(picture(1, 20, 30, 3)).save("image.png")
    windows = np.array([[0, 0, 9, 14], [3, 8, 16, 19], [10, 17, 20, 30]])
    found = caffe.Detector(*files, **steps).detect_windows([("image.png", windows)])
    yield "windows", [[entry["filename"], entry["window"].tolist()] for entry in found]
    yield "predictions", np.array([entry["prediction"] for entry in found])
    detector = caffe.Detector(*files, context_pad=2, **steps)
    image = caffe.io.load_image("image.png").view(FloatSliced)
    yield "context", np.array([detector.crop(image, window) for window in windows], np.float32)


if __name__ == "__main__":
    if hasattr(caffe.io, "resize"):
        # Caffe 1.0's own module: undo the defaults that scikit-image changed after 2017.
        caffe.io.resize = functools.partial(caffe.io.resize, mode="constant", anti_aliasing=False)
    np.savez_compressed(sys.argv[1], **{k: v for s in SCRIPTS for k, v in results_of(s).items()})

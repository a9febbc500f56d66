"""Scripts for OpenCV 4, which must give the same on OpenCV 5 after `caffe.dnn.install()`.

`python opencv_scripts.py RESULTS` pickles what each gives, or the error that it ends with. It needs
only `cv2` and NumPy, and the two files of a detector in the working folder.
"""

import copy
import pickle
import sys
from pathlib import Path

import cv2
import numpy as np

SCRIPTS = {}


def script(function):
    SCRIPTS[function.__name__] = function
    return function


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def frame(height=37, width=53, channels=3):
    return (noise(height, width, channels) * 60 + 128).clip(0, 255).astype(np.uint8)


def layer(name, kind, bottoms, tops, fields=""):
    ports = [f'bottom: "{each}"' for each in bottoms.split()]
    ports += [f'top: "{each}"' for each in tops.split()]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(ports)} {fields} }}\n'


def convolution(name, bottom, top, outputs, kernel=1, more=""):
    fields = f"convolution_param {{ num_output: {outputs} kernel_size: {kernel} {more} }}"
    return layer(name, "Convolution", bottom, top, fields)


def read(*layers, inputs='input: "x"', **blobs):
    net = cv2.dnn.readNetFromCaffe(bytearray((inputs + "\n" + "".join(layers)).encode()))
    for name, arrays in blobs.items():
        net.getLayer(net.getLayerId(name)).blobs = arrays
    return net


def declared(*shape):
    return 'input: "x" input_shape { ' + " ".join(f"dim: {size}" for size in shape) + " }"


def one_layer(kind, fields, *arrays, blobs=()):
    names = "abc"[: len(arrays)]
    inputs = " ".join(f'input: "{name}"' for name in names)
    net = read(layer("y", kind, " ".join(names), "y", fields), inputs=inputs, y=list(blobs))
    for name, array in zip(names, arrays, strict=True):
        net.setInput(array, name)
    return net.forward()


X, GATE = noise(2, 4, 5, 6), noise(2, 4, 1, 1)
UNIT = np.tanh(X) * 0.9
LAYERS = {
    **{
        kind: (kind, "", UNIT)
        for kind in """Acos Asin Asinh Atan Atanh Cos Cosh Erf Gelu GeluApproximation HardSwish
            Identity Mish Not Reciprocal Selu Sign Sin Sinh SoftMax Softplus Softsign Swish Tan
            """.split()  # noqa: SIM905
    },
    **{kind: (kind, "", X * 3) for kind in ("Ceil", "Celu", "Floor", "Round", "Shrink")},
    **{kind: (kind, "", 1 + abs(X)) for kind in ("Acosh", "Sqrt")},
    "SoftMax on axis 1": ("SoftMax", "softmax_param { axis: 1 }", X),
    "log_softmax": ("Softmax", "softmax_param { log_softmax: 1 }", X),
    "Celu with alpha": ("Celu", "elu_param { alpha: 2 }", X),
    "Shrink with fields": ("Shrink", "own_param { bias: 0.25 lambd: 1 }", X),
    "ThresholdedRelu": ("ThresholdedRelu", "own_param { alpha: 0.5 }", X),
    "HardSigmoid with alpha": ("HardSigmoid", "own_param { alpha: 0.3 }", X * 3),
    "ReLU6 with bounds": ("ReLU6", "own_param { min_value: 0.5 max_value: 1 }", X),
    "a field in an unknown block": ("ReLU", "own_param { negative_slope: 3 }", X),
    "an unknown block": ("TanH", "own_param { gain: 3 inner { on: true } } speed: FAST", X),
    "LRN with bias": ("LRN", "lrn_param { local_size: 3 alpha: 2 bias: 3 norm_by_size: 0 }", X),
    "Reorg": ("Reorg", "", noise(1, 4, 4, 6)),
    "a gate first": ("Eltwise", "eltwise_param { operation: PROD }", GATE, X),
    "a gate in a sum": ("Eltwise", "eltwise_param { coeff: [2, -1, 3] }", X, GATE, UNIT),
    "a gate in a maximum": ("Eltwise", "eltwise_param { operation: MAX }", X, GATE),
    "a gate as a scale": ("Scale", "scale_param { axis: 0 }", X, GATE),
    "a gate for one image": ("Scale", "", X[:1], GATE[:1]),
    "fields for training": ("TanH", "param { lr_mult: 1 } loss_weight: [1, 2]", X),
    "a fixed batch": ("Reshape", "reshape_param { shape { dim: [1, 120] } }", X),
    "a fixed batch of 1 x 1": ("Reshape", "reshape_param { shape { dim: [1, 4] } }", GATE),
    "one axis": ("Reshape", "reshape_param { shape { dim: -1 } }", X),
    "nearest": ("Resize", "own_param { interpolation: nearest zoom_factor: 1.5 }", X),
    "Resample": ("Resample", "resample_param { type: NEAREST factor: 2 }", X),
    **{
        f"{mode} with {flag}": (
            "Resize",
            f"own_param {{ interpolation: {mode} height: 8 width: 4 {flag}: 1 }}",
            X,
        )
        for mode in ("nearest", "bilinear", "opencv_linear")
        for flag in ("align_corners", "half_pixel_centers", "other")
    },
    "Accum": ("Accum", "", X[:1], noise(1, 2, 9, 8)),
    "Accum to a reference": ("Accum", "own_param { have_reference: true }", X[:1], GATE[:1]),
    "FlowWarp": ("FlowWarp", "", X, noise(2, 2, 5, 6) * 2),
    "Correlation": (
        "Correlation",
        "own_param { pad: 4 kernel_size: 3 max_displacement: 3 stride_1: 2 stride_2: 2 }",
        X,
        UNIT,
    ),
    "Dropout that scales": ("Dropout", "dropout_param { scale_train: false }", X),
}
WITH_BLOBS = {
    "one factor": ("Scale", "", [noise(1)]),
    "a bias that is not declared": (
        "Convolution",
        "convolution_param { num_output: 2 kernel_size: 2 bias_term: false }",
        [noise(2, 4, 2, 2), noise(2)],
    ),
    "dilation_h": (
        "Convolution",
        "convolution_param { num_output: 2 kernel_size: 2 } own { dilation_h: 2 dilation_w: 3 }",
        [noise(2, 4, 2, 2)],
    ),
}
SCRIPTS |= {name: lambda case=case: one_layer(*case) for name, case in LAYERS.items()}
SCRIPTS |= {
    name: lambda case=case: one_layer(*case[:2], X, blobs=case[2])
    for name, case in WITH_BLOBS.items()
}


def branching():
    return read(
        convolution("first", "x", "feat", 4, 3),
        layer("relu", "ReLU", "feat", "feat"),
        layer("norm", "LRN", "feat", "norm", "lrn_param { alpha: 0.1 }"),
        layer("cut", "Slice", "norm", "a b"),
        convolution("twin", "a b", "ca cb", 2),
        layer("pool", "Pooling", "ca", "pool", "pooling_param { pool: MAX kernel_size: 2 }"),
        layer("pool", "Pooling", "cb", "all", "pooling_param { pool: AVE global_pooling: true }"),
        layer("out", "Softmax", "all", "prob"),
        inputs=declared(1, 3, 8, 9),
        feat=[noise(4, 3, 3, 3), noise(4)],
        ca=[noise(2, 2, 1, 1), noise(2)],
        cb=[noise(2, 2, 1, 1), noise(2)],
    )


@script
def names_and_outputs():
    net = branching()
    net.setInput(cv2.UMat(noise(1, 3, 8, 9)), scalefactor=0.5, mean=(1, 2, 3))
    scaled = net.forward("feat").copy()
    net.setInput(noise(1, 3, 8, 9))  # OpenCV would take the mean off again in every pass.
    names = net.getLayerNames()
    return [
        scaled,
        names,
        net.getLayerTypes(),
        [net.getLayersCount(kind) for kind in net.getLayerTypes()],
        [net.getLayerId(name) for name in (*names, "_input", "none")],
        [net.getLayer(i).type for i in range(len(names) + 1)],
        [net.getLayer(0).outputNameToIndex(name) for name in ("x", "im_info")],
        net.getUnconnectedOutLayers(),
        net.getUnconnectedOutLayersNames(),
        [net.forward(name).copy() for name in names],
        copy.deepcopy(net.forward(names)),
        copy.deepcopy(net.forward(None, "cut")),
        copy.deepcopy(net.forwardAndRetrieve(["cut", "cb"])),
        net.getParam(layerName="feat", numParam=0),
        net.getPerfProfile()[1].shape,
    ]


@script
def estimates():
    net, shape = cv2.dnn.readNet("ssd.prototxt", "ssd.caffemodel"), (2, 3, 24, 40)
    count = len(net.getLayerNames()) + 1
    return [
        [each.getLayersShapes(shape) for each in (net, branching())],
        [each.getFLOPS(shape) for each in (net, branching())],
        [net.getFLOPS(number, [shape]) for number in range(count)],
        net.getMemoryConsumption(shape),
        [net.getMemoryConsumption(layerId=i, netInputShape=shape) for i in range(count)],
    ]


@script
def layers_that_opencv_splits():
    return read(layer("se", "Axpy", "x x x", "y"), layer("relu", "ReLU", "y", "y")).getLayerNames()


@script
def parameters_of_one_name():
    shared = 'param { name: "w" } convolution_param { num_output: 1 kernel_size: 1 }'
    weights = [noise(1, 4, 1, 1), noise(1)]
    net = read(*(layer(n, "Convolution", "x", n, shared) for n in "ab"), a=weights, b=weights)
    net.setParam("a", 0, noise(1, 4, 1, 1, seed=1))
    net.setInput(X)
    return net.forward(["a", "b"])


@script
def inputs_renamed_and_unread():
    net = read(layer("y", "Concat", "a b", "y"), inputs='input: "a" input: "b"')
    net.setInputsNames(["b", "c"])
    net.setInputShape("b", (1, 4, 5, 6))
    net.setInput(UNIT, "c")
    net.setInput(X, "b")
    other = read(
        layer("y", "TanH", "x", "y"), inputs=declared(1, 2) + declared(1).replace("x", "z")
    )
    other.setInput(X)
    return net.forward(), other.forward()


@script
def layers_added():
    net = branching()
    net.setInput(noise(1, 3, 8, 9))
    ids = [net.addLayerToPrev("twice", "Power", cv2.CV_32F, {"scale": 2.5})]
    window = {"pool": "ave", "kernel_size": 2, "stride": 2}
    ids.append(net.addLayer("early", "Pooling", cv2.CV_32F, window))
    net.connect("feat", "early")
    before = net.getUnconnectedOutLayersNames()
    ids.append(net.registerOutput("b", net.getLayerId("cut"), 1))
    results = net.forward(["twice", "early", "b", "relu"])
    return ids, before, net.getUnconnectedOutLayersNames(), results


@script
def unpooling():
    window = " ".join(f"pool_k_{a}: 2 pool_stride_{a}: 2 pool_pad_{a}: 0" for a in "hw")
    net = read(
        layer("p", "Pooling", "x", "p at", "pooling_param { kernel_size: 2 stride: 2 }"),
        layer("u", "MaxUnpool", "p at", "u", f"max_unpool_param {{ {window} }}"),
    )
    net.setInput(noise(1, 2, 4, 6))
    return net.forward()


@script
def a_type_registered_late():
    seen = []

    class Gain:
        def __init__(self, params, blobs):
            seen.append([params[key] for key in ("gain", "mode", "on", "scale")])
            self.gain = float(params["gain"])

        def getMemoryShapes(self, inputs):
            return inputs

        def forward(self, inputs):
            return [inputs[0] * self.gain]

    fields = "gain_param { gain: 3 mode: FAST on: true } power_param { scale: 2 }"
    net = read(layer("g", "Gain", "x", "y", fields))
    cv2.dnn_registerLayer("Gain", Gain)
    net.setInput(X)
    result = net.forward()
    cv2.dnn_unregisterLayer("Gain")
    return seen, result


@script
def errors_and_classes():
    caught = []
    for fail in (
        lambda: cv2.dnn.readNetFromCaffe("absent.prototxt"),
        lambda: branching().forward(),
        lambda: cv2.dnn_DetectionModel(branching()).detect(frame()),
    ):
        try:
            fail()
        except cv2.error as error:
            caught.append(isinstance(error.msg, str))

    model = cv2.dnn_ClassificationModel(branching())
    kinds = [isinstance(branching(), cls) for cls in (cv2.dnn.Net, cv2.dnn_Net)]
    kinds += [isinstance(model, cls) for cls in (cv2.dnn.Model, cv2.dnn.DetectionModel)]
    constants = {name: getattr(cv2.dnn, name) for name in ("DNN_BACKEND_HALIDE", "DNN_LAYOUT_NHWC")}
    return caught, kinds, constants, len(model.predict(frame())), cv2.dnn.Net().empty()


@script
def half_precision():
    cv2.dnn.shrinkCaffeModel("ssd.caffemodel", "half.caffemodel")
    net = cv2.dnn.readNet("half.caffemodel", "ssd.prototxt", None)
    return Path("half.caffemodel").stat().st_size < 9000, net.getParam(1).ravel().tolist()


@script
def detection_model():
    model = cv2.dnn_DetectionModel("ssd.caffemodel", "ssd.prototxt")
    model.setInputScale(1 / 60).setInputMean((128, 120, 110))
    results = [model.detect(frame(), 0.3)]
    model.setInputParams(scale=0.02, size=(40, 24), mean=(128, 128, 128), swapRB=True, crop=True)
    results += [model.detect(frame(), confThreshold=limit, nmsThreshold=0.1) for limit in (0, 2)]
    return results, model.setInputSize(width=16, height=20).predict(frame())


@script
def classification_segmentation_and_keypoints():
    def maps():
        return read(convolution("c", "x", "c", 5, 3), inputs=declared(1, 3, 9, 12), c=weights)

    weights = [noise(5, 3, 3, 3) / 300]
    model = cv2.dnn.ClassificationModel(maps())
    model.setInputScale((1, 2, 3))
    segmenter, finder = cv2.dnn.SegmentationModel(maps()), cv2.dnn_KeypointsModel(maps())
    for each in (segmenter, finder):
        each.setInputMean((128,) * 3)
    results = [model.classify(frame())]
    model.setEnableSoftmaxPostProcessing(True).setInputCrop(True).setInputSwapRB(True)
    return [
        [*results, model.classify(cv2.UMat(frame())), model.getEnableSoftmaxPostProcessing()],
        segmenter.segment(frame()),
        finder.estimate(frame(), 1.0),
    ]


@script
def text_recognition():
    net = read(
        layer("steps", "Reshape", "x", "s", "reshape_param { shape { dim: [-1, 1, 4] } }"),
        layer("log", "Softmax", "s", "y", "softmax_param { axis: 2 log_softmax: 1 }"),
    )
    model = cv2.dnn.TextRecognitionModel(net)
    model.setInputParams(0.02, (4, 15))
    model.setVocabulary(["a", "b", "c"]).setDecodeType("CTC-greedy")
    gray = frame(channels=1)
    results = [model.recognize(gray), model.getVocabulary(), model.getDecodeType()]
    model.setDecodeType("CTC-prefix-beam-search")
    for options in ((10, 0), (2, 3)):
        results.append(model.setDecodeOptsCTCPrefixBeamSearch(*options).recognize(gray))
    return results


@script
def text_detection():
    east = read(
        layer("down", "Pooling", "x", "d", "pooling_param { pool: AVE kernel_size: 4 stride: 4 }"),
        convolution("geometry", "d", "geometry", 5),
        convolution("score", "d", "score", 1),
        geometry=[noise(5, 3, 1, 1) / 2, np.float32([3, 7, 3, 7, 0])],
        score=[noise(1, 3, 1, 1)],
    )
    model, results = cv2.dnn_TextDetectionModel_EAST(east).setNMSThreshold(0.2), []
    for size in ((32, 24), (32, 32)):
        model.setInputParams(0.01, size, (128, 128, 128))
        results += [model.setConfidenceThreshold(0.2).detectTextRectangles(frame(48, 64))]
        results += [model.detect(frame(48, 64))]
    page = np.zeros((120, 160), np.uint8)
    for box in (((50, 30), (70, 16), 10), ((100, 85), (60, 20), -25), ((15, 90), (14, 40), 5)):
        cv2.fillPoly(page, [cv2.boxPoints(box).astype(np.int32)], 220)
    plain = read(layer("map", "Reshape", "x", "y", "reshape_param { shape { dim: [-1, 80] } }"))
    model = cv2.dnn.TextDetectionModel_DB(plain).setUnclipRatio(1.5)
    model.setInputParams(1 / 255, (80, 60))
    return results, model.detect(page), model.detectTextRectangles(page)


def run_all():
    results = {}
    for name, function in SCRIPTS.items():
        try:
            results[name] = function()
        except Exception as error:
            results[name] = AssertionError(f"{type(error).__name__}: {error}")
    return results


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(pickle.dumps(run_all()))

"""The inference engines and `caffe.dnn`: from input arrays to output arrays.

They compute in float32, unless the job has a `precision`.

Each `_load_...` takes the job, a number of threads and sample inputs by name. It returns a function
from such inputs to the list of outputs, which may be views that the next call overwrites.
"""

import json
import multiprocessing
import sys
from functools import partial
from pathlib import Path

import numpy as np


def _through_dnn(net, names):
    def forward(inputs):
        for name, values in inputs.items():
            net.setInput(values, name)
        return net.forward(names)

    return forward


def _load_recaffe(job, threads, sample):
    import caffe

    options = {"precision": job["precision"]} if "precision" in job else {}
    net = caffe.dnn.readNetFromCaffe(job["deploy"], job["weights"], **options)
    return _through_dnn(net, net.getUnconnectedOutLayersNames())


def _load_opencv(job, threads, sample):
    import cv2

    cv2.setNumThreads(threads)
    if "onnx" in job:
        net, names = cv2.dnn.readNetFromONNX(job["onnx"]), job["outputs"]
    else:
        net = cv2.dnn.readNetFromCaffe(job["deploy"], job["weights"])
        names = net.getUnconnectedOutLayersNames()
    if job.get("precision") == "int8":
        with np.load(job["samples"]) as stored:
            batches = [np.concatenate(arrays) for arrays in stored.values()]
        net = net.quantize(batches, cv2.CV_32F, cv2.CV_32F)
        names = net.getUnconnectedOutLayersNames()
    net.enableWinograd(True)
    return _through_dnn(net, names)


def _load_onnxruntime(job, threads, sample):
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(job["onnx"], options, ["CPUExecutionProvider"])
    return partial(session.run, job["outputs"])


def _compile_openvino(job, threads, hint):
    sys.modules["openvino_telemetry"] = None  # or importing OpenVINO reports to its makers
    import openvino
    from openvino import opset8

    core = openvino.Core()
    model = core.read_model(job["onnx"])
    if decoder := job.get("decoder"):
        settings = {
            "background_label_id": 0,
            "code_type": "caffe.PriorBoxParameter.CENTER_SIZE",
            "confidence_threshold": decoder["threshold"],
            "keep_top_k": [decoder["keep_top_k"]],
            "nms_threshold": decoder["overlap"],
            "normalized": True,
            "top_k": decoder["top_k"],
        }
        heads = [model.output(decoder[key]).node.input_value(0) for key in ("offsets", "scores")]
        priors = opset8.constant(np.load(decoder["priors"]))
        boxes = opset8.detection_output(*heads, priors, settings)
        boxes.output(0).tensor.set_names(set(job["outputs"]))
        model = openvino.Model([boxes], model.get_parameters())
    options = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": hint,
        # By default it takes one thread a core, which may be fewer than the others are given.
        "ENABLE_HYPER_THREADING": True,
    }
    if job.get("precision") == "bfloat16":
        options["INFERENCE_PRECISION_HINT"] = "bf16"
    elif job.get("precision") == "int8":  # It chooses for the layers that are not quantised.
        del options["INFERENCE_PRECISION_HINT"]
    if hint == "THROUGHPUT":
        options["NUM_STREAMS"] = threads
    return core.compile_model(model, "CPU", options)


def _load_openvino(job, threads, sample):
    model = _compile_openvino(job, threads, "LATENCY")
    request = model.create_infer_request()
    outputs = [model.output(name) for name in job["outputs"]]

    def forward(inputs):
        results = request.infer(inputs, share_inputs=True, share_outputs=True)
        return [results[output] for output in outputs]

    return forward


def _load_ncnn(job, threads, sample):
    import ncnn

    folder, net = Path(job["model"]), ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_packed = net.opt.use_bf16_storage = job.get("precision") == "bfloat16"
    names = json.loads((folder / "names.json").read_text())
    ports = {name: f"in{i}" for i, name in enumerate(names["inputs"])}
    ports |= {name: f"out{i}" for i, name in enumerate(names["outputs"])}
    text, constants = (folder / "model.param").read_text(), {}
    if decoder := job.get("decoder"):
        magic, counts, *lines = text.splitlines()
        keys = ("classes", "overlap", "top_k", "keep_top_k", "threshold")
        settings = " ".join(f"{number}={decoder[key]}" for number, key in enumerate(keys))
        heads = f"{ports[decoder['offsets']]} {ports[decoder['scores']]} priors"
        lines += ["Input priors 0 1 priors", f"DetectionOutput boxes 3 1 {heads} boxes {settings}"]
        text = "\n".join([magic, " ".join(str(int(n) + 2) for n in counts.split()), *lines, ""])
        priors = np.load(decoder["priors"])[0]
        constants["priors"] = ncnn.Mat(priors).clone()
        ports[job["outputs"][0]] = "boxes"
    if net.load_param_mem(text) or net.load_model(str(folder / "model.bin")):
        sys.exit("ncnn cannot load what its converter wrote")

    def forward(inputs):
        extractor = net.create_extractor()
        for name, values in inputs.items():
            extractor.input(ports[name], ncnn.Mat(values[0]).clone())  # it may work in place
        for name, values in constants.items():
            extractor.input(name, values)
        results = [extractor.extract(ports[name]) for name in job["outputs"]]
        if any(status for status, _ in results):
            sys.exit("ncnn cannot run what its converter wrote")
        return [np.asarray(result) for _, result in results]

    return forward


def _load_mnn(job, threads, sample):
    import MNN

    def host(tensor):
        """A tensor in Caffe's order, and a view of it."""
        copy = MNN.Tensor(tensor.getShape(), MNN.Halide_Type_Float, MNN.Tensor_DimensionType_Caffe)
        return tensor, copy, copy.getNumpyData()

    interpreter = MNN.Interpreter(str(Path(job["model"], "model.mnn")))
    precision = {None: "high", "bfloat16": "lowBF", "int8": "low"}[job.get("precision")]
    session = interpreter.createSession(
        {"backend": "CPU", "numThread": threads, "precision": precision}
    )
    ports = {name: interpreter.getSessionInput(session, name) for name in sample}
    for name, port in ports.items():
        interpreter.resizeTensor(port, sample[name].shape)
    interpreter.resizeSession(session)
    outputs = [host(interpreter.getSessionOutput(session, name)) for name in job["outputs"]]
    wrapped = {}

    def forward(inputs):
        for name, values in inputs.items():
            if id(values) not in wrapped:  # a copy, which a script could fill in place of its array
                kind = MNN.Halide_Type_Float, values.ctypes.data, MNN.Tensor_DimensionType_Caffe
                wrapped[id(values)] = MNN.Tensor(values.shape, *kind)
            ports[name].copyFrom(wrapped[id(values)])
        if interpreter.runSession(session):
            sys.exit("MNN cannot run what its converter wrote")
        for tensor, copy, _ in outputs:
            tensor.copyToHostTensor(copy)
        return [view for _, _, view in outputs]

    return forward


_LOADERS = {
    "recaffe": _load_recaffe,
    "opencv": _load_opencv,
    "onnxruntime": _load_onnxruntime,
    "openvino": _load_openvino,
    "ncnn": _load_ncnn,
    "mnn": _load_mnn,
}


def _entry(job, forward):
    last = []

    def call():
        last[:] = forward()

    def answer():
        outputs = last
        if job.get("selects") and outputs[0].shape[-1] == 6:  # ncnn and MNN leave out the image
            outputs = [np.pad(outputs[0].reshape(1, 1, -1, 6), [(0, 0)] * 3 + [(1, 0)])]
        return [np.log(output) for output in outputs] if job.get("log") else outputs

    return call, answer


def together(job):
    """All threads work on one call."""
    inputs = dict(np.load(job["inputs"]))
    return _entry(job, partial(_LOADERS[job["engine"]](job, job["threads"], inputs), inputs))


def side_by_side(job):
    """Each core has a copy of the net and a share of the batch, so none waits for another."""
    ((name, batch),) = np.load(job["inputs"]).items()
    images = [{name: image} for image in np.split(batch, len(batch))]
    if job["engine"] == "openvino":
        return _entry(job, _openvino_streams(job, images))
    pipes = []
    # Processes, because ncnn holds the interpreter's lock.
    for share in np.array_split(images, min(job["threads"], len(images))):
        ours, theirs = multiprocessing.Pipe()
        pipes.append(ours)
        multiprocessing.get_context("fork").Process(
            target=_serve_share, args=(job, share, theirs, pipes), daemon=True
        ).start()
        theirs.close()

    def forward():
        for pipe in pipes:
            pipe.send(None)
        return [np.concatenate([pipe.recv() for pipe in pipes])]

    return _entry(job, forward)


def _serve_share(job, images, pipe, inherited):
    for other in inherited:  # or this process would outlive its parent
        other.close()
    forward = _LOADERS[job["engine"]](job, 1, images[0])
    while True:
        pipe.recv()
        pipe.send(np.concatenate([np.array(forward(image)[0]).ravel() for image in images]))


def _openvino_streams(job, images):
    model = _compile_openvino(job, job["threads"], "THROUGHPUT")
    requests = [model.create_infer_request() for _ in images]

    def forward():
        for request, image in zip(requests, images, strict=True):
            request.start_async(image, share_inputs=True)
        for request in requests:
            request.wait()
        return [np.concatenate([request.get_output_tensor().data for request in requests])]

    return forward

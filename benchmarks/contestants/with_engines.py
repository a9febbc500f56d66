"""The inference engines, in float32 and set up for the latency of one image."""

import sys

import numpy as np


def _entry(forward):
    return forward, lambda: np.log(forward())


def onnxruntime(job):
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job["threads"]
    session = onnxruntime.InferenceSession(job["onnx"], options, ["CPUExecutionProvider"])
    inputs = {"data": np.load(job["image"])}
    return _entry(lambda: session.run(None, inputs)[0])


def openvino(job):
    sys.modules["openvino_telemetry"] = None  # or importing OpenVINO reports to its makers
    import openvino

    options = {
        "INFERENCE_NUM_THREADS": job["threads"],
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        # By default it takes one thread a core, which may be fewer than the others are given.
        "ENABLE_HYPER_THREADING": True,
    }
    request = openvino.Core().compile_model(job["onnx"], "CPU", options).create_infer_request()
    inputs = {"data": np.load(job["image"])}
    return _entry(lambda: request.infer(inputs)[0])


def opencv(job):
    import cv2

    cv2.setNumThreads(job["threads"])
    net = cv2.dnn.readNetFromCaffe(job["deploy"], job["weights"])
    image = np.load(job["image"])

    def forward():
        net.setInput(image)
        return net.forward()

    return _entry(forward)

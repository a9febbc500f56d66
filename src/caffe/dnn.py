"""OpenCV 4's interface to Caffe models, for code that called `cv2.dnn.readNetFromCaffe`.

    net = caffe.dnn.readNetFromCaffe("deploy.prototxt", "model.caffemodel")
    net.setInput(caffe.dnn.blobFromImage(image))
    detections = net.forward()

It does not need OpenCV.
"""

from recaffe.dnn.constants import (
    DNN_BACKEND_CANN,
    DNN_BACKEND_CUDA,
    DNN_BACKEND_DEFAULT,
    DNN_BACKEND_HALIDE,
    DNN_BACKEND_INFERENCE_ENGINE,
    DNN_BACKEND_OPENCV,
    DNN_BACKEND_TIMVX,
    DNN_BACKEND_VKCOM,
    DNN_BACKEND_WEBNN,
    DNN_TARGET_CPU,
    DNN_TARGET_CPU_FP16,
    DNN_TARGET_CUDA,
    DNN_TARGET_CUDA_FP16,
    DNN_TARGET_FPGA,
    DNN_TARGET_HDDL,
    DNN_TARGET_MYRIAD,
    DNN_TARGET_NPU,
    DNN_TARGET_OPENCL,
    DNN_TARGET_OPENCL_FP16,
    DNN_TARGET_VULKAN,
)
from recaffe.dnn.custom import registerLayer, unregisterLayer
from recaffe.dnn.images import NMSBoxes, blobFromImage, blobFromImages
from recaffe.dnn.installing import install
from recaffe.dnn.net import Layer, Net
from recaffe.dnn.reading import readNet, readNetFromCaffe
from recaffe.dnn.shrinking import shrinkCaffeModel
from recaffe.dnn.tasks import (
    ClassificationModel,
    DetectionModel,
    KeypointsModel,
    Model,
    SegmentationModel,
)
from recaffe.dnn.text_detection import (
    TextDetectionModel,
    TextDetectionModel_DB,
    TextDetectionModel_EAST,
)
from recaffe.dnn.text_recognition import TextRecognitionModel

__all__ = [
    "DNN_BACKEND_CANN",
    "DNN_BACKEND_CUDA",
    "DNN_BACKEND_DEFAULT",
    "DNN_BACKEND_HALIDE",
    "DNN_BACKEND_INFERENCE_ENGINE",
    "DNN_BACKEND_OPENCV",
    "DNN_BACKEND_TIMVX",
    "DNN_BACKEND_VKCOM",
    "DNN_BACKEND_WEBNN",
    "DNN_TARGET_CPU",
    "DNN_TARGET_CPU_FP16",
    "DNN_TARGET_CUDA",
    "DNN_TARGET_CUDA_FP16",
    "DNN_TARGET_FPGA",
    "DNN_TARGET_HDDL",
    "DNN_TARGET_MYRIAD",
    "DNN_TARGET_NPU",
    "DNN_TARGET_OPENCL",
    "DNN_TARGET_OPENCL_FP16",
    "DNN_TARGET_VULKAN",
    "ClassificationModel",
    "DetectionModel",
    "KeypointsModel",
    "Layer",
    "Model",
    "NMSBoxes",
    "Net",
    "SegmentationModel",
    "TextDetectionModel",
    "TextDetectionModel_DB",
    "TextDetectionModel_EAST",
    "TextRecognitionModel",
    "blobFromImage",
    "blobFromImages",
    "install",
    "readNet",
    "readNetFromCaffe",
    "registerLayer",
    "shrinkCaffeModel",
    "unregisterLayer",
]

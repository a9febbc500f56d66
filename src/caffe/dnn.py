"""OpenCV 4's interface to Caffe models, for code that called `cv2.dnn.readNetFromCaffe`.

    net = caffe.dnn.readNetFromCaffe("deploy.prototxt", "model.caffemodel")
    net.setInput(cv2.dnn.blobFromImage(image))
    detections = net.forward()

It does not need OpenCV.
"""

from recaffe.dnn.custom import registerLayer, unregisterLayer
from recaffe.dnn.net import Layer, Net
from recaffe.dnn.reading import install, readNet, readNetFromCaffe

__all__ = [
    "DNN_BACKEND_CUDA",
    "DNN_BACKEND_DEFAULT",
    "DNN_BACKEND_OPENCV",
    "DNN_TARGET_CPU",
    "DNN_TARGET_CUDA",
    "DNN_TARGET_CUDA_FP16",
    "DNN_TARGET_OPENCL",
    "DNN_TARGET_OPENCL_FP16",
    "Layer",
    "Net",
    "install",
    "readNet",
    "readNetFromCaffe",
    "registerLayer",
    "unregisterLayer",
]

DNN_BACKEND_DEFAULT = 0
DNN_BACKEND_OPENCV = 3
DNN_BACKEND_CUDA = 5
DNN_TARGET_CPU = 0
DNN_TARGET_OPENCL = 1
DNN_TARGET_OPENCL_FP16 = 2
DNN_TARGET_CUDA = 6
DNN_TARGET_CUDA_FP16 = 7

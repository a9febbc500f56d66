"""The net builders of SSD's fork, under its names. Each adds layers to a `NetSpec`.

SSD's scripts start with `from caffe.model_libs import *`, and get `L`, `P` and `caffe_pb2` by it.
"""

import os

import caffe
from caffe.model_libs._blocks import ConvBNLayer, InceptionTower, ResBody, UnpackVariable
from caffe.model_libs._bodies import ResNet101Body, ResNet152Body, VGGNetBody, ZFNetBody
from caffe.model_libs._detection import CreateAnnotatedDataLayer, CreateMultiBoxHead
from caffe.model_libs._inception import InceptionV3Body
from caffe.net_spec import layers as L
from caffe.net_spec import params as P
from caffe.proto import caffe_pb2

__all__ = [
    "ConvBNLayer",
    "CreateAnnotatedDataLayer",
    "CreateMultiBoxHead",
    "InceptionTower",
    "InceptionV3Body",
    "L",
    "P",
    "ResBody",
    "ResNet101Body",
    "ResNet152Body",
    "UnpackVariable",
    "VGGNetBody",
    "ZFNetBody",
    "caffe",
    "caffe_pb2",
    "check_if_exist",
    "make_if_not_exist",
    "os",
]


def check_if_exist(path: str | os.PathLike[str]) -> bool:
    """Whether there is such a file or folder."""
    return os.path.exists(path)


def make_if_not_exist(path: str | os.PathLike[str]) -> None:
    """Make a folder and those above it, unless the path is taken."""
    if not os.path.exists(path):
        os.makedirs(path, exist_ok=True)

"""The messages and enums of caffe.proto."""

from recaffe.formats.caffe_pb2 import *  # noqa: F403

"""Draw what a class looks like to the net, by gradient ascent on the input."""

from pathlib import Path

import numpy as np
import stripes
from google.protobuf import text_format
from PIL import Image

import caffe
from caffe.proto import caffe_pb2

definition = text_format.Parse(Path("deploy.prototxt").read_text(), caffe_pb2.NetParameter())
definition.force_backward = True  # without it, a net with no loss computes no diffs
net = caffe.Net(definition, caffe.TEST, weights="stripes.caffemodel")

target = stripes.NAMES.index("falling")
image = net.blobs["data"].data  # a live view: the next pass sees what is written here
image[...] = np.random.default_rng(0).normal(0, 0.01, image.shape)
for _ in range(20):
    net.forward(end="score")
    net.blobs["score"].diff[0] = np.arange(4) == target
    gradient = net.backward(start="score")["data"]
    image[...] = (image + 0.01 * gradient / np.abs(gradient).mean()).clip(-0.5, 0.5)

print(f"{stripes.NAMES[target]}: {net.forward()['prob'][0, target]:.3f}")
Image.fromarray(np.uint8(255 * (image[0].transpose(1, 2, 0) + 0.5))).save("falling.png")

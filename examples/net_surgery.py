"""Turn an InnerProduct layer into a Convolution, so that the net slides over larger images."""

from pathlib import Path

import numpy as np
import stripes
from google.protobuf import text_format

import caffe
from caffe.proto import caffe_pb2

original = caffe.Net("deploy.prototxt", caffe.TEST, weights="stripes.caffemodel")

definition = text_format.Parse(Path("deploy.prototxt").read_text(), caffe_pb2.NetParameter())
layer = next(layer for layer in definition.layer if layer.name == "score")
layer.name, layer.type = "score_conv", "Convolution"
layer.convolution_param.num_output = layer.inner_product_param.num_output
layer.convolution_param.kernel_size.append(original.blobs["pool"].width)
layer.ClearField("inner_product_param")

sliding = caffe.Net(definition, caffe.TEST)
sliding.share_with(original)
for source, target in zip(original.params["score"], sliding.params["score_conv"], strict=True):
    target.data[...] = source.data.reshape(target.data.shape)  # the same numbers, in the same order

large = stripes.pictures([2], size=20)
sliding.blobs["data"].reshape(*large.shape)
grid = sliding.forward(data=large)["prob"]
corner = original.forward(data=large[:, :, :12, :12])["prob"]
print(f"a grid of {grid.shape[2]} x {grid.shape[3]} predictions")
print(f"difference from the original in the corner: {np.abs(grid[:, :, 0, 0] - corner).max():.6f}")

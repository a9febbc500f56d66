"""Fine-tune for a new task, straight stripes against slanted ones, with the filters frozen."""

from pathlib import Path

import numpy as np
import stripes
from google.protobuf import text_format

import caffe
from caffe.proto import caffe_pb2

definition = text_format.Parse(Path("train.prototxt").read_text(), caffe_pb2.NetParameter())
layers = {layer.name: layer for layer in definition.layer}
layers["conv"].param.add(lr_mult=0)  # the filters
layers["conv"].param.add(lr_mult=0)  # their biases
# Weights are loaded by layer name, so under a new name the last layer starts afresh.
layers["score"].name = "slanted"
layers["score"].inner_product_param.num_output = 2

solver = caffe.SGDSolver(definition, base_lr=0.02, momentum=0.9, random_seed=1)
net = solver.net
net.copy_from("stripes.caffemodel")
filters = net.params["conv"][0].data.copy()

directions = np.arange(128) % 4
net.set_input_arrays(stripes.pictures(directions), (directions >= 2).astype(np.float32))
solver.step(40)
print(f"loss: {net.blobs['loss'].data:.4f}")
print(f"largest change in a filter: {np.abs(net.params['conv'][0].data - filters).max()}")

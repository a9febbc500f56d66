"""Write a net with NetSpec and train it. Run this first: the other examples use its files."""

from pathlib import Path

import numpy as np
import stripes
from PIL import Image

import caffe
from caffe import layers as L
from caffe import params as P


def stripes_net(training):
    n = caffe.NetSpec()
    if training:
        n.data, n.label = L.MemoryData(batch_size=16, channels=3, height=12, width=12, ntop=2)
    else:
        n.data = L.Input(shape={"dim": [1, 3, 12, 12]})
    n.conv = L.Convolution(n.data, num_output=8, kernel_size=3, weight_filler={"type": "msra"})
    n.relu = L.ReLU(n.conv, in_place=True)
    n.pool = L.Pooling(n.relu, pool=P.Pooling.MAX, kernel_size=2, stride=2)
    n.score = L.InnerProduct(n.pool, num_output=4, weight_filler={"type": "xavier"})
    if training:
        n.loss = L.SoftmaxWithLoss(n.score, n.label)
    else:
        n.prob = L.Softmax(n.score)
    return n.to_proto()


Path("train.prototxt").write_text(str(stripes_net(training=True)))
Path("deploy.prototxt").write_text(str(stripes_net(training=False)))

solver = caffe.SGDSolver(stripes_net(training=True), base_lr=0.05, momentum=0.9, random_seed=1)
labels = np.arange(256) % 4
solver.net.set_input_arrays(stripes.pictures(labels), labels.astype(np.float32))
solver.step(60)
solver.net.save("stripes.caffemodel")
print(f"loss after {solver.iter} steps: {solver.net.blobs['loss'].data:.4f}")

picture = stripes.pictures([1])[0].transpose(1, 2, 0)
Image.fromarray(np.uint8(255 * (picture + 0.5))).save("vertical.png")

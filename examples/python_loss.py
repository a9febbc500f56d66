"""Fit a line through outliers with a loss layer written in Python."""

import numpy as np

import caffe
from caffe import layers as L


@caffe.register_layer("HuberLoss")
class HuberLoss(caffe.Layer):
    """Half the squared error up to the limit in `param_str`, and linear beyond it."""

    def setup(self, bottom, top):
        self.limit = float(self.param_str)

    def reshape(self, bottom, top):
        top[0].reshape()

    def forward(self, bottom, top):
        error = bottom[0].data - bottom[1].data
        self.slope = error.clip(-self.limit, self.limit)
        top[0].data[...] = (self.slope * (error - self.slope / 2)).sum() / bottom[0].num

    def backward(self, top, propagate_down, bottom):
        for blob, wanted, sign in zip(bottom, propagate_down, (1, -1), strict=True):
            if wanted:  # the top's diff holds the loss weight
                blob.diff[...] = sign * top[0].diff * self.slope / blob.num


n = caffe.NetSpec()
n.x, n.y = L.Input(shape={"dim": [50, 1]}, ntop=2)
n.line = L.InnerProduct(n.x, num_output=1, weight_filler={"type": "constant", "value": 1})
# A Python layer counts as a loss only if it has a loss_weight.
n.loss = L.HuberLoss(n.line, n.y, python_param={"param_str": "0.1"}, loss_weight=1)

solver = caffe.SGDSolver(n, base_lr=0.3, momentum=0.8)
x = np.linspace(-1, 1, 50)[:, None]
solver.net.blobs["x"].data[...] = x
solver.net.blobs["y"].data[...] = 2 * x + 1
solver.net.blobs["y"].data[5::10] = 100
solver.step(150)
slope, intercept = (blob.data.item() for blob in solver.net.params["line"])
print(f"y = {slope:.1f} x + {intercept:.1f}")

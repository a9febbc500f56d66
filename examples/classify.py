"""Classify an image file."""

import numpy as np
import stripes

import caffe

net = caffe.Net("deploy.prototxt", caffe.TEST, weights="stripes.caffemodel")

# Prepare the image as the training data was prepared. Most ImageNet models also need
# set_raw_scale("data", 255) and set_channel_swap("data", (2, 1, 0)).
transformer = caffe.io.Transformer({"data": net.blobs["data"].data.shape})
transformer.set_transpose("data", (2, 0, 1))
transformer.set_mean("data", np.array([0.5, 0.5, 0.5]))

net.blobs["data"].data[0] = transformer.preprocess("data", caffe.io.load_image("vertical.png"))
prob = net.forward()["prob"][0]
print(f"{stripes.NAMES[prob.argmax()]}: {prob.max():.3f}")

"""A program to freeze: `face_app PROTOTXT CAFFEMODEL PICTURE` prints the best face as JSON.

The net is the Ultra-Light-Fast detector for 320 by 240 pixels.
"""

import json
import sys

import numpy as np
from PIL import Image

import caffe

SIDES = {8: [10, 16, 24], 16: [32, 48], 32: [64, 96], 64: [128, 192, 256]}

if len(sys.argv) < 4:  # The commands, for the test to try.
    from recaffe.cli import main

    sys.exit(main(sys.argv[1:]))

net = caffe.dnn.readNetFromCaffe(sys.argv[1], sys.argv[2])
picture = np.asarray(Image.open(sys.argv[3]).convert("RGB"))
net.setInput(caffe.dnn.blobFromImage(picture, 1 / 128, (320, 240), (127, 127, 127)))
offsets, scores = (array[0] for array in net.forward(["boxes", "scores"]))
priors = [
    [(j + 0.5) * stride, (i + 0.5) * stride, side, side]
    for stride in SIDES
    for i, j in np.ndindex(-(-240 // stride), 320 // stride)
    for side in SIDES[stride]
]
best = scores[:, 1].argmax()
prior = np.divide(priors[best], [320, 240, 320, 240])
centre = prior[:2] + 0.1 * offsets[best, :2] * prior[2:]
half = prior[2:] * np.exp(0.2 * offsets[best, 2:]) / 2
box = np.concatenate([centre - half, centre + half]) * picture.shape[0]
found = {"score": float(scores[best, 1]), "box": box.tolist()}
print(json.dumps(found | {"layers": list(caffe.layer_type_list())}))

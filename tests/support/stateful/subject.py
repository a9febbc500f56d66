"""The nets under test, through the public interface alone. Files go in the working directory."""

import os

import numpy as np
from PIL import Image

import caffe
from caffe.proto import caffe_pb2
from support.stateful import contents, specs

NET, WEIGHTS = "net.prototxt", "weights.caffemodel"
HOOKS = ("before_forward", "after_forward", "before_backward", "after_backward")
#: The keyword that makes all nets of this process compute in bfloat16, if they are to.
PRECISION = {}


def write_pictures():
    with open("pictures.txt", "w") as listing:
        for index in range(len(contents.PICTURE_SIZES)):
            Image.fromarray(contents.picture(index)[..., ::-1].copy()).save(f"{index}.png")
            listing.write(f"{index}.png {index}\n")


def write_net(spec):
    with open(NET, "w") as file:
        file.write(spec.prototxt())


def write_weights(arrays):
    """`arrays` holds a list for each layer's name."""
    message = caffe_pb2.NetParameter()
    for name, blobs in arrays.items():
        layer = message.layer.add(name=name)
        for array in blobs:
            blob = layer.blobs.add(data=array.ravel().tolist())
            blob.shape.dim.extend(array.shape)
    with open(WEIGHTS, "wb") as file:
        file.write(message.SerializeToString())


def build_net(training, lean, seed):
    caffe.set_random_seed(seed)
    return caffe.Net(NET, caffe.TRAIN if training else caffe.TEST, **_options(lean))


def build_dnn(has_weights):
    weights = WEIGHTS if has_weights else None
    return caffe.dnn.readNetFromCaffe(NET, weights, allow_python=True, **PRECISION)


def build_solver(fields, lean, seed):
    with open("solver.prototxt", "w") as file:
        file.write(specs.fields(dict(fields, net=NET, snapshot_prefix="state", random_seed=seed)))
    return caffe.get_solver("solver.prototxt", **_options(lean))


def history(solver):
    """The solver's running arrays, flat, as a snapshot has them."""
    solver.snapshot()
    stem, state = f"state_iter_{solver.iter}", caffe_pb2.SolverState()
    with open(stem + ".solverstate", "rb") as file:
        state.ParseFromString(file.read())
    for suffix in (".solverstate", ".caffemodel"):
        os.remove(stem + suffix)
    return [np.array(blob.data, float) for blob in state.history]


def array_at(net, place):
    """The live array for one of the oracle's places."""
    if place[0] in ("data", "diff"):
        return getattr(net.blobs[place[1]], place[0])
    blob = net.params[place[1]][place[2]]
    return blob.data if place[0] == "weight" else blob.diff


def _options(lean):
    return dict(PRECISION, lean=True) if lean else PRECISION

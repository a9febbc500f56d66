"""Layers that a script has registered with `caffe.dnn`. Only a centred crop has a translation."""

from typing import Any

import numpy as np

from recaffe.dnn.custom import CustomLayer
from recaffe.dnn.model import Model
from recaffe.schedule.values import Shape

#: What is added to the first bottom's batch, height and width, to try odd and even margins.
_GROWTHS = ((0, 0, 0), (1, 1, 2), (0, 2, 1), (0, 3, 3))


def replace_registered(model: Model, shapes: dict[str, Shape]) -> None:
    """Make a built-in Crop of each registered layer that acts as one, and refuse any other."""
    layers = {layer.name: layer for layer in model.layers}
    if not any(layer.type in model.custom for layer in layers.values()):
        return
    for node in model.outline(shapes).nodes:
        if not isinstance(node.layer, CustomLayer):
            continue
        dims = [blob.dims for blob in node.bottoms]
        if len(node.tops) != 1 or not _keeps_the_centre(node.layer.user, dims):
            raise node.layer.place.error(
                "registerLayer has given this type a Python class, which cannot be exported. Cut "
                "the net before the layer with the outputs option, or call unregisterLayer."
            )
        layer = layers[node.layer.name]
        layer.type = "Crop"
        layer.ClearField("crop_param")
        layer.crop_param.center = True
        model.extras.pop(layer.name, None)
    model.custom = {}


def _keeps_the_centre(user: Any, shapes: list[Shape]) -> bool:
    if [len(shape) for shape in shapes] != [4, 4]:
        return False
    rng, (height, width) = np.random.default_rng(0), shapes[1][2:]
    for items, rows, columns in _GROWTHS:
        grown = np.add(shapes, [(items, 0, rows, columns), (items, 0, 0, 0)]).tolist()
        # Values of every sign and magnitude, so that clipping them would show.
        x, other = (np.sinh(rng.uniform(-20, 20, shape)).astype(np.float32) for shape in grown)
        top, left = (x.shape[2] - height) // 2, (x.shape[3] - width) // 2
        try:
            user.getMemoryShapes([x.shape, other.shape])
            result = user.forward((x.copy(), other))[0]
        except Exception:  # A class that does something else may refuse these shapes in any way.
            return False
        if not np.array_equal(result, x[:, :, top : top + height, left : left + width]):
            return False
    return True

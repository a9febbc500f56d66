"""Mutated ONNX files."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

import caffe
from support.fuzzing.mutations import FLOATS, mutate_bytes, mutate_message, number


def onnx_file(rng: Random, note: Callable[[object], None]) -> None:
    write_mutant(rng, note)
    paths = "mutant.onnx", "imported.prototxt", "imported.caffemodel"
    caffe.import_onnx(*paths, layers=rng.choice([None, "all"]))


def write_mutant(rng: Random, note: Callable[[object], None]) -> None:
    """A small model with other settings, constants, sizes or wiring, or with damaged bytes."""
    import onnx

    from support import onnx_models

    made = onnx.ModelProto.FromString(_sound_model(rng.choice(sorted(onnx_models.CASES))))
    changes = [_attribute, _attribute, _constant, _constant, _input_size, _wiring, mutate_message]
    if rng.random() < 0.2:
        content = mutate_bytes(rng, made.SerializeToString())
    else:
        for _ in range(rng.choice([1, 1, 2, 3])):
            rng.choice(changes)(rng, made)
        content = made.SerializeToString()
    note(content)
    Path("mutant.onnx").write_bytes(content)


@functools.cache
def _sound_model(name: str) -> bytes:
    from support import onnx_models

    return onnx_models.model(*onnx_models.CASES[name]).SerializeToString()


def _size(rng: Random) -> int:
    """Sizes that are large but within the limits only ask for much sound work."""
    size = number(rng)
    return 2**30 if 255 <= size < 2**30 else size


def _attribute(rng: Random, made: Any) -> None:
    attributes = [each for node in made.graph.node for each in node.attribute]
    for attribute in rng.sample(attributes, min(1, len(attributes))):
        if attribute.ints:
            attribute.ints[rng.randrange(len(attribute.ints))] = _size(rng)
        elif attribute.HasField("f"):
            attribute.f = rng.choice(FLOATS)
        else:
            attribute.i = _size(rng)


def _constant(rng: Random, made: Any) -> None:
    from onnx import numpy_helper

    tensors = [x for x in made.graph.initializer if x.data_type in (1, 7) and not x.external_data]
    sound = [
        x for x in tensors if 0 < len(x.raw_data) == math.prod(x.dims) * (4, 8)[x.data_type > 1]
    ]
    for tensor in rng.sample(sound, min(1, len(sound))):
        array = np.frombuffer(tensor.raw_data, "f" if tensor.data_type == 1 else "i8").copy()
        if rng.random() < 0.3:
            array = np.resize(array, [rng.randrange(5) for _ in range(rng.randrange(5))])
        else:
            value = rng.choice(FLOATS) if tensor.data_type == 1 else _size(rng)
            array[rng.randrange(array.size)] = 3e9 if value == 1e6 else value
            array = array.reshape(np.abs(tensor.dims).astype(int))
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def _input_size(rng: Random, made: Any) -> None:
    for value in made.graph.input:
        if dims := value.type.tensor_type.shape.dim:
            if rng.random() < 0.2:
                del dims[-1]
            else:
                rng.choice(dims).dim_value = _size(rng)


def _wiring(rng: Random, made: Any) -> None:
    nodes = [node for node in made.graph.node if node.input]
    for node in rng.sample(nodes, min(1, len(nodes))):
        if rng.random() < 0.3:
            node.op_type = rng.choice(["Add", "Conv", "Concat", "Expand", "MatMul", "Tile", "If"])
        else:
            names = [name for each in nodes for name in (*each.input, *each.output)]
            node.input[rng.randrange(len(node.input))] = rng.choice(["", *names])

"""A model to export, from files, from a `caffe.Net` or from a `caffe.dnn.Net`."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from recaffe.dnn import dialect
from recaffe.dnn.custom import custom_classes
from recaffe.dnn.model import Model
from recaffe.dnn.reading import prototxt_source
from recaffe.dnn.syntax import Extras, read_definition
from recaffe.dnn.weights import is_fixed, no_weights
from recaffe.errors import Error, printable
from recaffe.fillers import fill
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import load_net
from recaffe.formats.weights import StoredBlob, StoredLayer, read_weights
from recaffe.layer import Layer, registry
from recaffe.net import Network


def from_files(
    source: Any, weights: Any, level: int | None, stages: Sequence[str], tolerant: bool
) -> tuple[Model, Error | None]:
    """With `tolerant`, a prototxt that Caffe refuses is read as OpenCV would, and its error too."""
    extras: list[Extras] = []
    refusal = None
    try:
        definition = load_net(source, registry)
    except Error as error:
        if not (tolerant and isinstance(source, str | bytes | os.PathLike)):
            raise
        built_in = dialect.known_types() - custom_classes.keys()
        definition, extras = read_definition(prototxt_source(source), None, built_in)
        refusal = error
    stored, name = [], ""
    if weights is not None:
        stored = read_weights(weights)
        is_path = isinstance(weights, str | os.PathLike)
        name = printable(os.fspath(weights)) if is_path else "the buffer"
    state = _state(definition.param.state, level or 0, stages)
    return Model(definition, stored, name, True, extras=extras, state=state), refusal


def from_network(network: Network, level: int | None, stages: Sequence[str]) -> Model:
    definition = load_net(network.definition)
    state = _state(network.state, network.state.level if level is None else level, stages)
    stored = [
        StoredLayer(each.name, each.type, [StoredBlob(b.values.read_host()) for b in each.blobs])
        for each in network.layers
    ]
    model = Model(definition, stored, "the net", True, state=state, precision=network.precision)
    model.custom = {}
    return model


def require_trained(network: Network, model: Model) -> None:
    """Refuse layers of `model` that the net's weight files left out, unless they have changed."""
    names = {layer.name for layer in model.layers}
    if network.loaded:
        left = [each for each in network.layers if each.name in names and _is_left(each, network)]
        if left:
            raise no_weights(left, "the file that the net was given")


def _is_left(layer: Layer, network: Network) -> bool:
    if not layer.blobs or layer.param.blobs or is_fixed(layer, range(len(layer.blobs))):
        return False
    for index, blob in enumerate(layer.blobs):
        first: Any = 0
        if index in layer.fillers:  # on the stream that `fill_parameter` uses
            rng = np.random.default_rng([layer.context.seed, layer.index, 0, index])
            first = fill(layer.fillers[index], blob.dims, rng).astype(np.float32).reshape(blob.dims)
        if blob.data_storage in network.loaded or (blob.values.read_host() != first).any():
            return False
    return True


def _state(written: pb.NetState, level: int, stages: Sequence[str]) -> pb.NetState:
    state = pb.NetState(phase=pb.TEST, level=level, stage=written.stage)
    state.stage.extend([stages] if isinstance(stages, str) else stages)
    return state

"""From a definition to layers joined by blobs: splits, loss weights, and what runs backward."""

import collections

import numpy as np

from support.stateful.oracle import moves, pointwise, statistics, windows  # noqa: F401
from support.stateful.oracle.layer import TYPES
from support.stateful.specs import LayerSpec


def with_splits(layers):
    """The layers, with a Split after each top that has several uses, under Caffe's names."""
    writer, readers = {}, collections.defaultdict(list)
    for index, layer in enumerate(layers):
        for slot, name in enumerate(layer.bottoms):
            readers[writer[name]].append((index, slot))
        writer.update((name, (index, slot)) for slot, name in enumerate(layer.tops))
    result, renamed = [], {}
    for index, layer in enumerate(layers):
        bottoms = [renamed.get((index, slot), name) for slot, name in enumerate(layer.bottoms)]
        copy = LayerSpec(
            layer.name, layer.type, bottoms, layer.tops, layer.options, layer.params, layer.weights
        )
        result.append(copy)
        for slot, top in enumerate(layer.tops):
            weights = layer.weights[slot : slot + 1]
            uses = [None] * len(weights) + readers[index, slot]
            if len(uses) > 1:
                name = f"{top}_{layer.name}_{slot}_split"
                tops = [f"{name}_{k}" for k in range(len(uses))]
                renamed.update(zip(uses, tops))
                result.append(LayerSpec(name, "Split", [top], tops, weights=weights))
                copy.weights = []
    return result


class Values:
    """A parameter's contents, which nets may share."""

    def __init__(self, shape):
        self.data = np.zeros(shape)


class Param:
    """Tied layers hold the same one."""

    def __init__(self, spec):
        self.spec, self.values, self.diff = spec, Values(spec.shape), np.zeros(spec.shape)


class Blob:
    def __init__(self, name):
        self.name = name
        #: None while nothing says what the shape is. Such a blob may not be touched.
        self.shape = None
        self.own = self.diff = None
        #: The blob whose data this one shows, once the layer between them has run.
        self.source = None
        self.is_view = False
        #: The indices of the layers that write it. All but the first work in place.
        self.writers = []
        self.loss_weight = 0.0
        #: Whether the diff has never been written, and so is zero at any shape.
        self.untouched = True
        #: "given", "computed", "spent" or "unclear"; and the layer that it was computed for.
        self.state, self.meant_for = "given", None
        #: The blobs that have the same diff in Caffe. They may have here.
        self.twins = [self]
        #: Counts the times that arrays taken earlier may have stopped following the blob.
        self.epoch = 0

    @property
    def data(self):
        return self.own if self.source is None else self.source.data.reshape(self.shape)

    @data.setter
    def data(self, array):
        if self.source is None:
            self.own = array
        else:
            self.source.data = array.reshape(self.source.shape)

    @property
    def usable(self):
        return self.shape is not None and (self.source is not None or not self.is_view)


class Node:
    def __init__(self, index, spec, layer):
        self.index, self.spec, self.layer = index, spec, layer
        self.bottoms, self.tops, self.params = [], [], []
        #: For each bottom, the node that wrote it and the slot; for each top, its reader or None.
        self.sources, self.readers = [], [None] * len(spec.tops)
        #: By slot, the tops that a later layer overwrites in place, as they were last saved.
        self.saved = {}
        #: What the last forward pass met, by the letters of `Layer.steady`; None before one.
        self.seen = None
        self.runs_backward, self.propagates = False, []


def wire(spec, rounding, training, seed):
    """The nodes, and the blobs by name."""
    nodes, blobs, params = [], {}, {}
    for index, layer in enumerate(with_splits(spec.layers)):
        node = Node(index, layer, TYPES[layer.type](layer, rounding, training, [seed, index, 1]))
        for name in layer.bottoms:
            source = nodes[blobs[name].writers[-1]]
            slot = source.tops.index(blobs[name])
            source.readers[slot] = node
            node.sources.append((source, slot))
            node.bottoms.append(blobs[name])
            if name in layer.tops:
                source.saved[slot] = None
        node.tops = [blobs.setdefault(name, Blob(name)) for name in layer.tops]
        for blob in node.tops:
            blob.writers.append(index)
        for blob, weight in zip(node.tops, layer.weights or [1.0] * layer.type.endswith("Loss")):
            blob.loss_weight = weight
        if layer.type in ("Flatten", "Reshape"):
            node.tops[0].twins = node.bottoms[0].twins
            node.tops[0].twins.append(node.tops[0])
        node.params = [params.setdefault(p.name or p, Param(p)) for p in layer.params]
        nodes.append(node)
    for node in nodes:
        if node.layer.view and all(b.writers[-1] <= node.index for b in node.bottoms + node.tops):
            for blob in node.tops:
                blob.is_view = True
    _mark_backward(nodes, spec.force_backward)
    return nodes, blobs


def _mark_backward(nodes, force):
    for node in nodes:
        node.propagates = [source.runs_backward for source, _ in node.sources]
        node.runs_backward = any(node.propagates) or any(p.spec.lr_mult for p in node.params)
    feeds_loss = set()
    for node in reversed(nodes):
        if any(top.loss_weight for top in node.tops) or feeds_loss.intersection(node.readers):
            feeds_loss.add(node)
        else:
            node.runs_backward, node.propagates = False, [False] * len(node.bottoms)
        if force:
            node.runs_backward, node.propagates = True, [True] * len(node.bottoms)

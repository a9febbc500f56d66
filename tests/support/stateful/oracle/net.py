"""What a net holds after each call, and which of that is undefined.

Arrays are replaced and never changed, so they can be shared freely. Beyond Caffe's own rules:

- Backward reads weights and blobs as they are now. But a value that a later layer overwrites in
  place is the one saved by the last forward pass that produced or overwrote it.
- The tops of Split, Reshape and Flatten share data with their bottom, unless a later layer
  overwrites any of those blobs in place.
- A partial backward pass takes as zero a diff that enters its range from above, if an earlier pass
  computed it and it is *spent*: the layer it was meant for has run since, either way, and no script
  has changed it. The first layer's own tops are used as they are.

With `bvlc`, whatever Caffe 1.0 does otherwise on purpose is undefined.
"""

import numpy as np

from support.stateful import contents
from support.stateful.oracle.wiring import wire

#: Beyond this, float32 may overflow in the next product.
_HUGE = 1e12


def undefined(shape):
    return np.full(shape, np.nan)


def is_defined(array):
    return np.vdot(array, array) < _HUGE**2


def edited(array, kind, how, seed):
    array = np.array(array)
    contents.edit(array, kind, how, seed)
    return array if is_defined(array) else undefined(array.shape)


class Net:
    def __init__(self, spec, rounding, training, seed, bvlc=False):
        """`seed` is what `caffe.set_random_seed` was given just before the net was built."""
        root = np.random.SeedSequence(seed).spawn(1)[0].generate_state(1, np.uint64)
        self.spec, self.bvlc = spec, bvlc
        self.nodes, self.blobs = wire(spec, rounding, training, int(root[0]))
        self.layers = {node.spec.name: node for node in self.nodes}
        self.params = list(dict.fromkeys(p for node in self.nodes for p in node.params))
        self.outputs = sorted(
            top.name for n in self.nodes for top, reader in zip(n.tops, n.readers) if not reader
        )
        #: The layers below this index have been shaped for their present bottoms.
        self.shaped = 0
        for each in spec.inputs:
            self.reshape_input(each.name, each.shape(spec.sizes))

    # What scripts do between passes. A place is ("data" or "diff", a blob's name), or ("weight" or
    # "gradient", a layer's name, an index).

    def read(self, place):
        if place[0] in ("data", "diff"):
            return getattr(self.blobs[place[1]], place[0])
        param = self.layers[place[1]].params[place[2]]
        return param.values.data if place[0] == "weight" else param.diff

    def write(self, place, array):
        if place[0] == "data":
            self.blobs[place[1]].data = array
        elif place[0] == "diff":
            blob = self.blobs[place[1]]
            if not np.array_equal(array, blob.diff):
                self._set_diff(blob, array, "given", None)
        elif place[0] == "weight":
            self.layers[place[1]].params[place[2]].values.data = array
        else:
            self.layers[place[1]].params[place[2]].diff = array

    def edit(self, place, kind, how, seed):
        self.write(place, edited(self.read(place), kind, how, seed))

    def reshape_input(self, name, shape):
        blob = self.blobs[name]
        if shape != blob.shape:
            self.forget(1)
            self._forget_blob(blob)
            self._give_shape(blob, shape)

    def reshape(self):
        """Shapes are known up to the first layer that chooses its own."""
        for node in self.nodes:
            if node.layer.dynamic:
                self.forget(node.index)
                return
            if node.index >= self.shaped and node.bottoms:
                x = [undefined(blob.shape) for blob in node.bottoms]
                for blob, y in zip(node.tops, node.layer.peek(x, self._weights(node))):
                    self._give_shape(blob, np.shape(y))
            self.shaped = max(self.shaped, node.index + 1)

    def clear_param_diffs(self):
        for param in self.params:
            param.diff = np.zeros(param.spec.shape)

    def share_with(self, other):
        for param, theirs in zip(self.params, other.params):
            param.values = theirs.values

    # What is left after an interrupt, or a change of shape.

    def forget(self, first):
        """Know nothing of the tops that the layers from `first` on make. Inputs stay."""
        self.shaped = min(self.shaped, first)
        for node in self.nodes[first:]:
            node.seen = None
            for blob in node.tops:
                if blob.writers[0] == node.index and node.spec.type != "Input":
                    self._forget_blob(blob)

    def abandon_forward(self):
        self.forget(0)
        for node in self.nodes:
            if node.layer.in_place and node.tops[0].shape is not None:
                node.tops[0].data = undefined(node.tops[0].shape)
            if getattr(node.layer, "on_batch", False):
                for param in node.params:
                    param.values.data = undefined(param.spec.shape)

    def abandon_backward(self):
        for node in self.nodes:
            for blob, propagates in zip(node.bottoms, node.propagates):
                if propagates:
                    blob.untouched = False
                if blob.shape is not None and not blob.untouched:
                    self._set_diff(blob, undefined(blob.shape), "given", None)
        self.forget_gradients()

    def forget_gradients(self):
        for param in self.params:
            param.diff = undefined(param.spec.shape)

    # Passes, between the layers of two indices.

    def forward(self, start=0, end=None):
        for node in self.nodes[start : None if end is None else end + 1]:
            if node.spec.type == "Input":
                node.seen = {"y": [blob.data for blob in node.tops]}
            else:
                self._forward(node)
            self._after_forward(node)
            self.shaped = max(self.shaped, node.index + 1)

    def backward(self, start=None, end=0):
        start = len(self.nodes) - 1 if start is None else start
        for node in reversed(self.nodes[end : start + 1]):
            sent = [None] * len(node.bottoms)
            if node.runs_backward:
                dy = [self._take_diff(node, slot, start) for slot in range(len(node.tops))]
                sent = self._backward(node, dy) if node.bottoms else []
            for slot, dx in enumerate(sent):
                if dx is None or not node.propagates[slot]:
                    self._send_nothing(node, slot)
                else:
                    self._set_diff(node.bottoms[slot], dx, "computed", node.sources[slot][0].index)

    def _forward(self, node):
        layer, x, w = node.layer, [blob.data for blob in node.bottoms], self._weights(node)
        if layer.in_place:
            source, slot = node.sources[0]
            source.saved[slot] = x[0]
        y = [np.asarray(each) for each in layer.forward(x, w)]
        node_defined = all(map(is_defined, x[: layer.used] + w + y))
        if not node_defined:
            y = [undefined(each.shape) for each in y]
        for param, array in zip(node.params, layer.updated(w) or ()):
            param.values.data = array if node_defined else undefined(array.shape)
        if layer.dynamic and node.tops[0].shape != y[0].shape:
            self.forget(node.index)
        node.seen = {"x": x, "y": y, "w": w, "defined": node_defined}
        for blob, array in zip(node.tops, y):
            self._give_shape(blob, array.shape)
            if not blob.is_view:
                blob.data = array
            elif node.bottoms[0].usable:
                blob.source = node.bottoms[0]

    def _after_forward(self, node):
        for slot in node.saved:
            blob = node.tops[slot]
            node.saved[slot] = undefined(blob.shape) if self.bvlc else blob.data
        for blob in node.tops:
            if blob.loss_weight and blob.shape:
                blob.diff = np.full(blob.shape, blob.loss_weight)
            if blob.state in ("computed", "unclear"):
                blob.state = "spent" if blob.meant_for == node.index else "unclear"
            if node.spec.type == "Split" and not (blob.untouched or blob.loss_weight):
                blob.diff = undefined(blob.shape)

    def _backward(self, node, dy):
        layer, now = node.layer, self._operands(node)
        needed = dy + [a for key in layer.reads + layer.steady for a in now.get(key, ())]
        defined = (
            all(map(is_defined, needed))
            and (node.seen["defined"] or "s" not in layer.reads)
            and self._is_steady(node, layer.steady)
            and self._follows_its_batch_norm(node)
        )
        dx, dw = layer.backward(dy, now["x"], now["y"], now["w"])
        if not defined:
            dx, dw = ([a if a is None else undefined(a.shape) for a in each] for each in (dx, dw))
        for param, term in zip(node.params, dw):
            if param.spec.lr_mult or self.spec.force_backward:
                param.diff = np.asarray(param.diff + term)
        if self.bvlc and node.spec.type == "Scale" and layer.in_place:
            source, slot = node.sources[0]  # Caffe uses its copy of the bottom as scratch space.
            source.saved[slot] = undefined(node.bottoms[0].shape)
        return dx

    def _take_diff(self, node, slot, start):
        blob, reader = node.tops[slot], node.readers[slot]
        diff = blob.diff
        from_above = reader is not None and node.index < start < reader.index
        fresh = blob.state == "computed" and blob.meant_for == node.index
        if from_above and not fresh and blob.state != "given":
            is_zero = blob.state == "spent" and blob.meant_for <= node.index and not self.bvlc
            diff = np.zeros(blob.shape) if is_zero else undefined(blob.shape)
            self._set_diff(blob, undefined(blob.shape), blob.state, blob.meant_for)
        elif blob.state in ("computed", "unclear"):
            blob.state = "spent" if blob.meant_for == node.index else "unclear"
        return diff

    def _send_nothing(self, node, slot):
        blob, (source, _) = node.bottoms[slot], node.sources[slot]
        scratch = node.layer.in_place or node.spec.type in ("BatchNorm", "Scale")
        if node.runs_backward and scratch:
            self._set_diff(blob, undefined(blob.shape), "given", None)
        elif source.runs_backward and blob.diff.any():
            adds_zero = source.spec.type == "Split" and not self.bvlc
            diff = np.zeros(blob.shape) if adds_zero else undefined(blob.shape)
            self._set_diff(blob, diff, "computed", source.index)

    def _operands(self, node):
        """The bottoms, tops and parameters as backward finds them."""
        x = [source.saved.get(slot, source.tops[slot].data) for source, slot in node.sources]
        y = [node.saved.get(slot, blob.data) for slot, blob in enumerate(node.tops)]
        return {"x": x, "y": y, "w": self._weights(node)}

    def _is_steady(self, node, keys):
        if node.seen is None:
            return False
        now = self._operands(node)
        pairs = (pair for key in keys for pair in zip(now[key], node.seen[key]))
        return all(a is b or np.array_equal(a, b) for a, b in pairs)

    def _follows_its_batch_norm(self, node):
        """A Scale after a BatchNorm on batch statistics may work from that layer's input."""
        source, _ = node.sources[0]
        if node.spec.type != "Scale" or not getattr(source.layer, "on_batch", False):
            return True
        return self._is_steady(source, "xy")

    def _weights(self, node):
        return [param.values.data for param in node.params]

    def _set_diff(self, blob, diff, state, meant_for):
        for twin in blob.twins:
            twin.untouched = False
            if twin.shape is not None:
                twin.diff = undefined(twin.shape)
        blob.diff, blob.state, blob.meant_for = np.asarray(diff), state, meant_for

    def _forget_blob(self, blob):
        blob.shape = blob.source = None
        blob.state = "given"
        blob.epoch += 1

    def _give_shape(self, blob, shape):
        if blob.shape is None:
            blob.shape, blob.own = shape, undefined(shape)
            if blob.loss_weight and shape:
                blob.diff = undefined(shape)  # until a forward pass
            elif blob.untouched:
                blob.diff = np.full(shape, blob.loss_weight)
            elif not blob.loss_weight:
                blob.diff = undefined(shape)

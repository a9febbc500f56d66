"""A net with int8 ranges, as float operators between QuantizeLinear and DequantizeLinear.

Runtimes find their integer kernels by that pattern. It must not have a BatchNorm in it, so those
and Scale layers are folded into the weights' scales, which changes no rounding.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from recaffe.errors import Error
from recaffe.export.graph import Graph, Value, Values
from recaffe.export.rule import parameters, rule_for
from recaffe.graph import Port
from recaffe.layer import Layer
from recaffe.layers.convolution import Convolution
from recaffe.layers.inner_product import InnerProduct
from recaffe.net import Network
from recaffe.net.int8 import rounds_weights
from recaffe.precision import INT8
from recaffe.schedule.levels import TOP_LEVEL, Levels, rounded_weights, weight_scales

#: The first with a scale for each channel.
_LEAST_OPSET = 13
#: Weights are stored unsigned, around this level. ONNX Runtime's product of unsigned and signed
#: bytes saturates on a CPU without VNNI, and would give other results there.
_WEIGHT_ZERO = 128
#: Runtimes hold a bias in 32 bits, in steps of the input's scale times the filter's.
_MOST_BIAS_STEPS = 2**30


def levels_of(layer: Layer) -> dict[int, Levels]:
    """By the place of each rounded bottom."""
    ranges = layer.param.int8_param.range if layer.context.precision == INT8 else ()
    return {each.bottom: Levels.of_range(each.min, each.max) for each in ranges}


class Rounding:
    """Applies each layer's rule, with its bottoms and weights rounded if it has ranges."""

    def __init__(self, graph: Graph, network: Network) -> None:
        self.graph, self._network = graph, network
        sources = enumerate(network.wiring.sources)
        self._readers = {port: network.layers[i] for i, ports in sources for port in ports}
        self._absorbed: set[Layer] = set()
        #: The tops that the model skips, because the layer that reads them is folded.
        self.skipped: set[Port] = set()

    def translate(self, layer: Layer, bottoms: Values, tops: Values) -> Value | Values:
        if layer in self._absorbed:
            return bottoms[0]
        graph, levels = self.graph, levels_of(layer)
        if levels and graph.opset < _LEAST_OPSET:
            raise Error(f"int8 needs opset {_LEAST_OPSET} or later, not {graph.opset}.")
        bottoms = [_rounded(x, levels[i]) if i in levels else x for i, x in enumerate(bottoms)]
        is_product = isinstance(layer, Convolution | InnerProduct)
        operands = {slot: self._operands(layer, levels[slot]) for slot in levels if is_product}
        first = len(graph.nodes)
        results = rule_for(layer)(graph, layer, bottoms, tops)
        products = [node for node in graph.nodes[first:] if node.op_type in ("Conv", "Gemm")]
        for slot, values in operands.items():
            products[slot].input[1:] = [value.name for value in values]
        return results

    def _operands(self, layer: Any, levels: Levels) -> list[Value]:
        """The weights and the bias."""
        graph, (weights, *stored) = self.graph, parameters(layer)
        bias = np.zeros(layer.outputs)
        for term in (*stored, layer.param.int8_param.bias_correction):
            bias += np.ravel(term) if len(term) else 0
        if isinstance(layer, Convolution) and weights.ndim == 2:
            weights = weights[..., None]
        if not rounds_weights(layer):
            return [graph.constant(weights), graph.constant(bias)]
        axis = int(isinstance(layer, InnerProduct) and layer.transposed)
        filters = weights.swapaxes(0, axis)
        factors, bias = self._folded(layer, bias)
        signed = weight_scales(filters) * factors
        least = np.abs(bias) / (levels.scale * _MOST_BIAS_STEPS)
        scales = np.maximum(np.abs(signed), np.maximum(least, 1e-30))
        shares = (signed / scales).astype(np.float32).reshape(-1, *[1] * (filters.ndim - 1))
        steps = np.rint(rounded_weights(filters) * shares) + _WEIGHT_ZERO
        operands = (
            graph.constant(steps.swapaxes(0, axis), np.uint8),
            graph.constant(scales),
            graph.constant(np.full(len(scales), _WEIGHT_ZERO), np.uint8),
        )
        filters_value = graph.op("DequantizeLinear", *operands, dtype=np.float32, axis=axis)
        return [filters_value, graph.constant(bias)]

    def _folded(self, layer: Any, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each channel's factor and term, after the layers on its top that only have such."""
        factors, tops = np.ones_like(bias), self._network.nodes[layer.index].tops
        axis = layer.axis if isinstance(layer, Convolution) else len(tops[0].dims) - 1
        port = Port(layer.index, 0)
        while len(tops) == axis == 1 and port in self._readers:
            reader = self._readers[port]
            if (terms := _channel_terms(reader, len(tops[0].dims))) is None:
                break
            factors, bias = factors * terms[0], bias * terms[0] + terms[1]
            self._absorbed.add(reader)
            self.skipped.add(port)
            port = Port(reader.index, 0)
        return factors, bias


def _rounded(x: Value, levels: Levels) -> Value:
    operands = x.graph.constant(levels.scale), x.graph.constant(levels.zero, np.uint8)
    steps = x.op("QuantizeLinear", *operands, dtype=np.uint8)
    y = steps.op("DequantizeLinear", *operands, dtype=np.float32)
    return dataclasses.replace(x, name=y.name)


def _channel_terms(layer: Any, rank: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The factor and the term, if the layer is nothing else."""
    if levels_of(layer) or len(layer.param.bottom) > 1:
        return None
    arrays = [array.astype(np.float64) for array in parameters(layer)]
    if layer.type == "BatchNorm" and not layer.uses_batch:
        means, variances, weight, learned = arrays[0], arrays[1], arrays[2].item(), arrays[3:]
        scale, shift = learned + [np.ones(1), np.zeros(1)][len(learned) :]
        share = 1 if layer.keeps_averages else 1 / weight if weight else 0
        factors = scale / np.sqrt(variances * share + layer.eps)
        return factors, shift - means * share * factors
    if layer.type == "Scale" and arrays[0].ndim == 1 and layer.axis % rank == 1:
        return arrays[0], arrays[1] if len(arrays) > 1 else np.zeros(1)
    return None


def round_as_onnx(network: Network) -> set[Port]:
    """Prepare a net for the check. Returns the tops that it must take from the runtime.

    A value half way between two levels may go to either, and all later results then differ. So each
    layer is handed its bottoms as QuantizeLinear rounds them, which its own rounding leaves alone.
    """
    saved: list[tuple[Any, np.ndarray]] = []

    def before(index: int) -> None:
        node = network.nodes[index]
        blobs = {slot: node.bottoms[slot] for slot in levels_of(node.layer)}
        values = {slot: blob.values.read_host().copy() for slot, blob in blobs.items()}
        saved[:] = [(blob, values[slot]) for slot, blob in blobs.items() if blob not in node.tops]
        for slot, (scale, zero) in levels_of(node.layer).items():
            sharers = [blob.data_storage for blob in node.bottoms].count(blobs[slot].data_storage)
            if sharers == 1:  # or another bottom would be rounded with it
                steps = np.rint(values[slot] / np.float32(scale)).clip(-zero, TOP_LEVEL - zero)
                blobs[slot].values.assign_host(steps * np.float32(scale))

    def after(index: int) -> None:
        for blob, values in saved:
            blob.values.assign_host(values)

    sources: Sequence[Sequence[Port]] = network.wiring.sources
    watched = {sources[layer.index][slot] for layer in network.layers for slot in levels_of(layer)}
    if watched:
        network.hooks.before_forward.append(before)
        network.hooks.after_forward.append(after)
    return watched

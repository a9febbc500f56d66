"""Rules for the layers that choose among their input's values."""

from typing import Any

import numpy as np

from recaffe.export.graph import END, Graph, Value, Values
from recaffe.export.rule import rule


@rule("ArgMax")
def arg_max(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x, param = bottom[0], layer.param.argmax_param
    axis = param.axis % x.rank if layer.has_axis else 2
    searched = x if layer.has_axis else x.reshape(x.size(0), 1, x.count(1))
    length = x.size(axis) if layer.has_axis else x.count(1)
    # Caffe prefers the later of equals and ONNX the earlier, so search from the end.
    backwards = searched.op("Slice", *map(g.sizes, ([-1], [-END], [axis], [-1])))
    values, from_end = backwards.top_k(param.top_k, axis)
    indices = (length - 1 - from_end).cast(np.float32)
    if layer.has_axis:
        return values if param.out_max_val else indices
    result = g.concat([indices, values] if param.out_max_val else [indices], 1)
    return result.unsqueeze(*range(3, top[0].rank))


@rule("BatchReindex")
def batch_reindex(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return bottom[0].take(bottom[1].cast(np.int64), 0)


@rule("Filter")
def filter_(g: Graph, layer: Any, bottom: Values, top: Values) -> Values:
    chosen = bottom[-1].reshape(-1).cast(np.bool_)
    return [x.op("Compress", chosen, axis=0) for x in bottom[:-1]]

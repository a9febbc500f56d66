"""Rules for dropout, which can be exported only while it drops nothing."""

from typing import Any

from recaffe.errors import Error
from recaffe.export.graph import Graph, Value, Values
from recaffe.export.rule import rule, rules
from recaffe.layers.forks.spatial_dropout import SpatialDropout


@rule("Dropout")
def dropout(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    if layer.active:
        field = "phase: TRAIN"
        if layer.param.dropout_param.sample_weights_test:
            field = "sample_weights_test"
        raise Error(f"`{field}` keeps it random, which cannot be exported. Remove that field.")
    return bottom[0] * layer.factor


def spatial_dropout(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    if layer.active:
        raise Error("TRAIN in param_str keeps it random, which cannot be exported. Write TEST.")
    return bottom[0] * layer.factor


rules[SpatialDropout] = spatial_dropout

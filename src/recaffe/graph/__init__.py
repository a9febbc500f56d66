"""Pure passes over a net's definition, in the order a Net runs them. None touches an array.

`layer_specs`, then `filter_layers`, `apply_fork_settings`, `split_layers`, `wire` and
`mark_backward`. Each takes time in proportion to the size of the net, and leaves its input as it
was.
"""

from recaffe.graph.backward import BackwardFacts, BackwardNeeds, mark_backward
from recaffe.graph.filter import Filtered, RemovedLayer, filter_layers
from recaffe.graph.fork_settings import apply_fork_settings
from recaffe.graph.specs import LayerSpec, Port, layer_specs
from recaffe.graph.splits import SplitLayers, TopUses, insert_splits, split_layers
from recaffe.graph.wiring import AUTOMATIC_TOP, Wiring, wire

__all__ = [
    "AUTOMATIC_TOP",
    "BackwardFacts",
    "BackwardNeeds",
    "Filtered",
    "LayerSpec",
    "Port",
    "RemovedLayer",
    "SplitLayers",
    "TopUses",
    "Wiring",
    "apply_fork_settings",
    "filter_layers",
    "insert_splits",
    "layer_specs",
    "mark_backward",
    "split_layers",
    "wire",
]

"""From set-up layers to the steps that run them: what is fused, what is kept, and where."""

from recaffe.plan.losses import route_gradients
from recaffe.plan.node import Node
from recaffe.plan.overwrites import protect_overwritten_values
from recaffe.plan.plan import Plan, reshape_nodes
from recaffe.plan.steps import Step

__all__ = ["Node", "Plan", "Step", "protect_overwritten_values", "reshape_nodes", "route_gradients"]

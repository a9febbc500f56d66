"""Turning a net into the lines of a module, one layer's rule after another."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from torch import nn

import recaffe.torch_export.rules  # noqa: F401 (registers them)
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.graph import Port
from recaffe.layers.data_memory import DummyData
from recaffe.net import Network
from recaffe.torch_export import definitions
from recaffe.torch_export.code import Names, Variable
from recaffe.torch_export.ends import Ends, name_of, sources
from recaffe.torch_export.rule import Scope, rule_for
from recaffe.torch_export.weights import Weights

#: What the generated class has, and what its methods use, besides the library.
_ATTRIBUTES = ("layer_names", "loss_weights", "source")
_GLOBALS = ("self", "math", "torch", "nn", "F")


@dataclass
class Step:
    """The statement of one layer, and the variable that it leaves each top in."""

    statement: str
    tops: dict[Port, str]
    #: Whether it draws random numbers even in evaluation mode.
    is_random: bool


@dataclass
class Translation:
    ends: Ends
    #: The parameters of `forward`. The optional ones replace constants.
    inputs: dict[Port, Variable] = field(default_factory=dict)
    optional: list[str] = field(default_factory=list)
    #: The statements of `__init__` and of `forward`.
    setup: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    #: The variable of each output.
    outputs: dict[str, str] = field(default_factory=dict)
    #: The submodules that always train, or never do.
    modes: dict[str, bool] = field(default_factory=dict)
    #: The submodule of each layer that has one under another name.
    layer_names: dict[str, str] = field(default_factory=dict)
    #: The contents of parameters and buffers, by their keys in the state dict.
    values: dict[str, np.ndarray] = field(default_factory=dict)


def translate(network: Network, ends: Ends, written: pb.NetParameter | None = None) -> Translation:
    """`written` is the definition, if the network was built without its sharing and forcing."""
    return _Translator(network, ends, written).run()


class _Translator:
    def __init__(self, network: Network, ends: Ends, written: pb.NetParameter | None) -> None:
        self.network, self.result = network, Translation(ends)
        self.is_forced = (written or network.definition.param).force_backward
        reserved = {*_GLOBALS, *definitions.library()}
        self.blob_names = Names(reserved, network.blob_names)
        self.layer_names = Names(
            {*dir(nn.Module()), *_ATTRIBUTES}, (layer.name for layer in network.layers)
        )
        self.weights = Weights(network, written)
        self.variables: dict[Port, Variable] = {}
        #: The tops that parameters lead to. Those at which the net is cut may be among them.
        self.learned = {port for port in ends.inputs if network.nodes[port.layer].bottoms}
        #: The last layer that reads each top.
        self.last_uses = {port: i for i in ends.layers for port in sources(network, i)}
        self.last_uses |= dict.fromkeys(ends.outputs.values(), len(network.layers))

    def run(self) -> Translation:
        result, refusals = self.result, []
        for port in result.ends.inputs:
            result.inputs[port] = self.variables[port] = self._variable(port)
        for index in result.ends.layers:
            ports = [Port(index, slot) for slot in range(len(self.network.nodes[index].tops))]
            tops = {port: self._variable(port, self._freed(port)) for port in ports}
            try:
                self._add(index, tops)
            except Error as error:
                refusals.append(f"{self.network.layers[index].place}: {error}")
            for port, variable in tops.items():
                self.variables.setdefault(port, variable)
        if refusals:
            count = f"{len(refusals)} layer{'s' * (len(refusals) > 1)}"
            raise Error(
                "\n  ".join([f"{count} cannot be translated to PyTorch:", *refusals])
                + "\nRemove them, or cut the net before them with the outputs option."
            )
        result.outputs = {name: self.variables[port] for name, port in result.ends.outputs.items()}
        return result

    def _variable(self, port: Port, name: str = "") -> Variable:
        name = name or self.blob_names.new(name_of(self.network, port), "blob")
        return Variable(name, self.network.nodes[port.layer].tops[port.slot].dims)

    def _freed(self, port: Port) -> str:
        """The variable of the bottom that a top in place replaces, if nothing else needs it."""
        network = self.network
        for source in sources(network, port.layer)[port.slot :][:1]:
            is_last = self.last_uses[source] == port.layer and port not in self.result.inputs
            if is_last and name_of(network, source) == name_of(network, port):
                return self.variables[source]
        return ""

    def _add(self, index: int, tops: Mapping[Port, Variable]) -> None:
        node, result = self.network.nodes[index], self.result
        layer = node.layer
        bottoms = [self.variables[port] for port in sources(self.network, index)]
        for slot, passes in enumerate(layer.param.propagate_down):
            if not (passes or (self.is_forced and layer.allows_forced_backward(slot))):
                bottoms[slot] = Variable(f"{bottoms[slot]}.detach()", bottoms[slot].dims)
        if type(layer) is DummyData:
            bottoms = list(tops.values())
            result.optional += bottoms
        are_data = [port not in self.learned for port in sources(self.network, index)]
        if layer.blobs or not all(are_data):
            self.learned.update(tops)
        new_name = functools.partial(self.layer_names.new, layer.name, "layer")
        scope = Scope(layer, node.tops, new_name, are_data)
        given = rule_for(layer)(scope, layer, bottoms)
        expression = given if isinstance(given, str) else ", ".join(given[: len(tops)])
        if scope.submodule is not None:
            name, added = scope.attribute, self.weights.add(layer, scope.attribute, scope.submodule)
            result.setup += added.statements
            result.values |= added.values
            if added.callee:
                expression = expression.replace(f"self.{name}", added.callee)
            if scope.submodule.training is not None:
                result.modes[name] = scope.submodule.training
            if name != layer.name:
                result.layer_names.setdefault(layer.name, name)
        statement = f"{', '.join(tops.values())} = {expression}"
        result.steps.append(Step(statement, dict(tops), scope.is_random))

"""A net's blobs as the parameters of submodules: which are frozen, and which are shared."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import nn

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Layer
from recaffe.net import Network
from recaffe.torch_export import definitions
from recaffe.torch_export.code import Code, call, literal
from recaffe.torch_export.library.linear import reshaped
from recaffe.torch_export.rule import Submodule


@dataclass
class Added:
    """What one submodule adds to `__init__` and to the state dict."""

    statements: list[str]
    values: dict[str, np.ndarray] = field(default_factory=dict)
    #: What to call in its place, if it reads shared parameters in another shape.
    callee: str = ""


class Weights:
    def __init__(self, network: Network, written: pb.NetParameter | None) -> None:
        self._specs = {layer.name: layer.param for layer in written.layer} if written else None
        self._frozen = {
            self._identity(network.layers[each.layer_index], each.blob_index)
            for each in network.parameters
            if each.lr_mult == 0
        }
        if self._specs is not None:  # A net that is read as OpenCV would has lost these too.
            for layer in network.layers:
                specs = self._specs.get(layer.name, ())[: len(layer.blobs)]
                self._frozen.update(
                    self._identity(layer, i) for i, spec in enumerate(specs) if spec.lr_mult == 0
                )
        #: For each blob, the submodule that had it first, and its name there.
        self._owners: dict[Hashable, tuple[str, str]] = {}
        self._added: dict[str, tuple[Submodule, list[Hashable]]] = {}

    def add(self, layer: Layer, name: str, part: Submodule) -> Added:
        identities = [self._identity(layer, index) for index in range(len(layer.blobs))]
        added = Added([f"self.{name} = {part.maker}"])
        self._added[name] = part, identities
        if part.values and (twin := self._twin(name)):
            return Added([f"self.{name} = self.{twin}"])
        shapes, frozen = {}, []
        for key, index in part.blobs.items():
            owner = self._owners.setdefault(identities[index], (name, key))
            if owner == (name, key):
                blob = layer.blobs[index]
                added.values[f"{name}.{key}"] = blob.values.read_host()
                if identities[index] in self._frozen and key not in part.values:
                    frozen.append(key)
                continue
            mine, theirs = self._tensor(name, key), self._tensor(*owner)
            if not (isinstance(mine, nn.Parameter) and isinstance(theirs, nn.Parameter)):
                raise Error(
                    "it shares running statistics with a layer that has other blobs or settings"
                )
            added.statements.append(f"self.{name}.{_path(key)} = self.{owner[0]}.{_path(owner[1])}")
            if mine.shape != theirs.shape:
                shapes[key] = tuple(mine.shape)
        added.values |= {f"{name}.{key}": values for key, values in part.values.items()}
        if frozen and len(frozen) == len(part.blobs.keys() - part.values.keys()):
            added.statements[0] += ".requires_grad_(False)"
        else:
            added.statements += [f"self.{name}.{_path(k)}.requires_grad_(False)" for k in frozen]
        if shapes:
            entries = ", ".join(f"{literal(key)}: {literal(each)}" for key, each in shapes.items())
            added.callee = call(reshaped, Code(f"self.{name}"), Code(f"{{{entries}}}"))
        return added

    def _identity(self, layer: Layer, index: int) -> Hashable:
        specs = (self._specs or {}).get(layer.name, ())
        return (index < len(specs) and specs[index].name) or layer.blobs[index].data_storage

    def _twin(self, name: str) -> str | None:
        """An earlier submodule with the same blobs. Buffers stay shared only within one."""
        part, identities = self._added[name]
        wanted = part.maker, part.training, identities
        for other, (theirs, blobs) in self._added.items() if identities else ():
            if other != name and (theirs.maker, theirs.training, blobs) == wanted:
                return other
        return None

    def _tensor(self, name: str, key: str) -> Any:
        """Without contents."""
        with torch.device("meta"):
            module = eval(self._added[name][0].maker, definitions.namespace())
        return functools.reduce(getattr, key.split("."), module)


def _path(key: str) -> str:
    """A key of a state dict as Python."""
    return "".join(f"[{part}]" if part.isdigit() else f".{part}" for part in key.split("."))[1:]

"""Naming a draft's layers and blobs, and writing them as a prototxt."""

import collections
from collections.abc import Mapping, Sequence

from google.protobuf import text_format

from recaffe.errors import printable
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.stored import StoredBlob, StoredLayer
from recaffe.importer.draft import Layer
from recaffe.importer.nodes import Node
from recaffe.importer.tensors import Blob

#: As in published nets, these work in place after a layer whose gradient does not need its top.
_IN_PLACE = ("BatchNorm", "ReLU", "Scale")
_OVERWRITABLE = ("BatchNorm", "Convolution", "Deconvolution", "InnerProduct", "Scale")


class Definition:
    """A net's layers with their final names. It adds those that Caffe needs for its outputs."""

    def __init__(
        self,
        name: str,
        layers: Sequence[Layer],
        inputs: Mapping[str, Blob],
        outputs: Mapping[str, Blob],
        in_place: bool = True,
    ) -> None:
        self.name, self.layers = name, list(layers)
        self._readers = collections.Counter(x for layer in layers for x in layer.bottoms)
        self.blob_names = {blob: name for name, blob in inputs.items()}
        self._taken = {*inputs, *outputs}
        for name, blob in outputs.items():
            if name not in inputs:
                self._name_output(name, blob)
        ends = set(self.blob_names) - {blob for name, blob in inputs.items() if name not in outputs}
        read = {x for layer in self.layers for x in layer.bottoms} | ends
        if unused := [top for layer in layers for top in layer.tops if top not in read]:
            self._append("Silence", "unused", unused, [])
        self.layer_names = self._layer_names()
        self._name_blobs(in_place)

    def _name_output(self, name: str, blob: Blob) -> None:
        """In Caffe, an output is a blob that no layer reads."""
        if self._readers[blob] or blob in self.blob_names:
            if blob in self.blob_names and not self._readers[blob] and not self._is_input(blob):
                self._append("Split", "output", [blob], [first := Blob(blob.shape)])
                self.blob_names[first] = self.blob_names.pop(blob)
            self._append("Split", "output", [blob], [blob := Blob(blob.shape)])
        self.blob_names[blob] = name

    def _is_input(self, blob: Blob) -> bool:
        return any(layer.type == "Input" and blob in layer.tops for layer in self.layers)

    def _append(self, layer_type: str, stem: str, bottoms: list[Blob], tops: list[Blob]) -> None:
        param = pb.LayerParameter(type=layer_type)
        self.layers.append(Layer(Node("", "", stem), "", param, bottoms, tops))
        self._readers.update(bottoms)

    def _layer_names(self) -> dict[Layer, str]:
        """A node's main layer has its stem, and so has a layer that is the only one with that."""
        counts = collections.Counter(layer.node.stem for layer in self.layers)
        names: dict[Layer, str] = {}
        taken: set[str] = set()
        for layer in sorted(self.layers, key=lambda layer: layer.type != "Input"):
            stem = layer.node.stem
            has_role = layer.role and counts[stem] > 1
            names[layer] = _unused(f"{stem}_{layer.role}" if has_role else stem, taken)
        return names

    def _name_blobs(self, in_place: bool) -> None:
        writers = {top: layer for layer in self.layers for top in layer.tops}
        chains: dict[Blob, list[Blob]] = {}
        for layer in self.layers:
            for top in layer.tops:
                shares = in_place and self._works_in_place(layer, writers)
                chains[top] = chains[layer.bottoms[0]] if shares else []
                chains[top].append(top)
        for layer in self.layers:
            for index, top in enumerate(layer.tops):
                if top is chains[top][0]:
                    stem = self.layer_names[layer] + f"_{index}" * (len(layer.tops) > 1)
                    name = self.blob_names.get(chains[top][-1]) or _unused(stem, self._taken)
                    self.blob_names.update(dict.fromkeys(chains[top], name))

    def _works_in_place(self, layer: Layer, writers: Mapping[Blob, Layer]) -> bool:
        if layer.type not in _IN_PLACE or len(layer.bottoms) > 1:
            return False
        (x,) = layer.bottoms
        earlier = writers[x]
        is_sum = earlier.type == "Eltwise" and earlier.param.eltwise_param.operation == 1
        is_safe = earlier.type in _OVERWRITABLE or is_sum
        return is_safe and self._readers[x] == 1 and layer.param.relu_param.negative_slope >= 0

    def param(self, layer: Layer) -> pb.LayerParameter:
        param = pb.LayerParameter(name=self.layer_names[layer])
        param.MergeFrom(layer.param)
        param.bottom.extend(self.blob_names[x] for x in layer.bottoms)
        param.top.extend(self.blob_names[x] for x in layer.tops)
        for _ in layer.weights if layer.is_fixed else ():
            param.param.add(lr_mult=0, decay_mult=0)
        for field, section in param.ListFields():
            if field.name.endswith("_param") and not section.ListFields():
                param.ClearField(field.name)  # type: ignore[arg-type]
        return param

    def stored(self, layer: Layer) -> StoredLayer:
        return StoredLayer(
            self.layer_names[layer], layer.type, list(map(StoredBlob, layer.weights))
        )

    def text(self, heading: Sequence[str] = ()) -> str:
        """A comment says which node each group of layers stands for."""
        pieces = [f"# {printable(line)}\n" for line in heading]
        pieces.append(text_format.MessageToString(pb.NetParameter(name=self.name)))
        last = None
        for layer in self.layers:
            if layer.node is not last and layer.node.output_names:
                pieces.append(
                    f"# {printable(layer.node.op[:60])} {printable(layer.node.name[:200])}\n"
                )
            last = layer.node
            pieces.append(text_format.MessageToString(pb.NetParameter(layer=[self.param(layer)])))
        return "".join(pieces)


def _unused(stem: str, taken: set[str]) -> str:
    name, count = stem, 1
    while name in taken:
        count += 1
        name = f"{stem}_{count}"
    taken.add(name)
    return name

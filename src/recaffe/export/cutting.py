"""Cutting a model down to the layers between some blobs."""

from collections.abc import Mapping, Sequence

from recaffe.dnn.model import Model
from recaffe.dnn.numbering import Top
from recaffe.errors import Error, did_you_mean
from recaffe.formats import caffe_pb2 as pb


class Flow:
    """Which top each bottom of a model reads. A blob's name stands for its last value."""

    def __init__(self, model: Model) -> None:
        self.layers = {layer.name: layer for layer in model.definition.param.layer}
        self.sources: dict[str, list[Top]] = {}
        self.writers: dict[str, Top] = {}
        #: The tops of the Input layers.
        self.inputs: dict[str, Top] = {}
        for layer in self.layers.values():
            self.sources[layer.name] = [self.writers[name] for name in layer.bottom]
            tops = {name: (layer.name, slot) for slot, name in enumerate(layer.top)}
            self.writers |= tops
            self.inputs |= tops if layer.type == "Input" else {}

    def find(self, name: str) -> Top:
        """A blob's last value, or else the first top of the layer of that name."""
        if name not in self.writers and name not in self.layers:
            raise Error(f"the net has no blob {name!r}.{did_you_mean(name, self.writers)}")
        return self.writers.get(name) or self.behind((name, 0))

    def behind(self, top: Top) -> Top:
        """For a layer without tops, such as Silence, its bottom stands in."""
        return top if self.layers[top[0]].top else self.sources[top[0]][top[1]]

    def blob(self, top: Top) -> str:
        return self.layers[top[0]].top[top[1]]

    def unread(self) -> dict[str, Top]:
        """Caffe's outputs, in its order."""
        read = {top for tops in self.sources.values() for top in tops}
        return {name: top for name, top in sorted(self.writers.items()) if top not in read}

    def silenced(self) -> dict[str, Top]:
        """What a last layer that is a Silence hides, which `caffe.dnn` returns."""
        last = next(reversed(self.layers.values()))
        if last.type != "Silence" or not last.bottom:
            return {}
        top = self.sources[last.name][0]
        return {} if top in self.inputs.values() else {last.bottom[0]: top}

    def needed(self, ends: Sequence[Top], starts: Sequence[Top] = ()) -> set[Top]:
        """These tops, and those that they are computed from, back to `starts` at most."""
        found, waiting = set(), list(ends)
        while waiting:
            if (top := waiting.pop()) not in found:
                found.add(top)
                waiting += () if top in starts else self.sources[top[0]]
        return found


def cut(model: Model, inputs: Mapping[str, Top], outputs: Mapping[str, Top]) -> dict[str, Top]:
    """Keep what leads from `inputs` to `outputs`, and give the latter's tops in the new model.

    Those of the model's own inputs that are still needed come after the given ones.
    """
    flow, starts = Flow(model), list(inputs.values())
    needed = flow.needed(list(outputs.values()), starts)
    for name in (name for name, top in inputs.items() if top not in needed):
        raise Error(f"none of the outputs {list(outputs)} is computed from the input {name!r}.")
    fed = {flow.blob(top): top for top in starts}
    fed |= {name: top for name, top in flow.inputs.items() if top in needed - set(starts)}
    kept = {layer for layer, _ in needed - set(fed.values())}

    # Earlier values of a blob that becomes an input make way for it.
    taken = {*flow.layers, *flow.writers}
    for name, top in fed.items():
        spare = _unused(name, taken)
        for layer in flow.layers.values() if top != flow.inputs.get(name) else ():
            for blobs in (layer.bottom, layer.top):
                blobs[:] = [spare if each == name else each for each in blobs]
            if layer.name == top[0]:
                break
    feed = pb.LayerParameter(name=_unused("input", taken), type="Input", top=list(fed))
    model.keep_layers([index for index, name in enumerate(flow.layers) if name in kept])
    model.inputs = []
    model.insert_layer(0, feed)
    moved = {top: (feed.name, slot) for slot, top in enumerate(fed.values())}
    return {name: moved.get(top, top) for name, top in outputs.items()}


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name

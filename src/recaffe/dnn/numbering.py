"""OpenCV's names and ids for a model's layers."""

from collections.abc import Iterator
from dataclasses import dataclass

from recaffe.dnn.model import Model
from recaffe.errors import Error, did_you_mean
from recaffe.formats import caffe_pb2 as pb

INPUT_LAYER = "_input"
#: A layer's name in the model, and the index of one of its tops.
Top = tuple[str, int]
#: An id, and the index of one of that layer's outputs.
Pin = tuple[int, int]

_TYPES = {"ConvolutionDepthwise": "Convolution", "Axpy": "Eltwise", "Resample": "Resize"}


@dataclass
class Entry:
    """A layer as OpenCV lists it."""

    name: str
    type: str
    #: The name of the model's layer, and which of its tops the entry stands for.
    layer: str
    slots: range
    sources: list[Pin]
    #: Whether it is the first of two steps that OpenCV makes of a layer, which has no result here.
    is_step: bool = False


class Numbering:
    """A Convolution goes by its top's name, and has an entry for each top. Id 0 is the inputs."""

    def __init__(self, model: Model) -> None:
        layers = model.layers
        self.entries = [Entry(INPUT_LAYER, "", INPUT_LAYER, range(len(model.inputs)), [])]
        self._taken = {layer.name for layer in layers if layer.type != "Convolution"}
        #: The output that last wrote each blob.
        self.writers: dict[str, Pin] = {name: (0, slot) for slot, name in enumerate(model.inputs)}
        for layer in layers:
            self._add(layer)
        self.ids = {entry.layer: i for i, entry in reversed(list(enumerate(self.entries)))}
        self.ids |= {entry.layer: i + 1 for i, entry in enumerate(self.entries) if entry.is_step}
        self.ids |= {entry.name: number for number, entry in enumerate(self.entries)}

    def unconnected(self) -> list[int]:
        """The layers none of whose tops is read."""
        read = {number for entry in self.entries for number, _ in entry.sources}
        return [number for number in range(1, len(self.entries)) if number not in read]

    def pin(self, name: str) -> Pin:
        """The output that `forward` gives for a layer's name, or else a blob's, or for none."""
        if len(self.entries) == 1:
            raise Error("the net has no layers to run.")
        if not name or self.ids.get(name):
            number, slot = self.ids[name] if name else len(self.entries) - 1, 0
        else:
            number, slot = self.writers.get(name, (0, 0))
        if not number:
            raise Error(f"the net has no layer {name!r}.{did_you_mean(str(name), self.ids)}")
        if self.entries[number].is_step:
            whole = self.entries[number].layer
            raise Error(f"{name!r} is one step of layer {whole!r}, and has no result of its own.")
        return number, slot

    def top(self, pin: Pin) -> Top:
        entry = self.entries[pin[0]]
        return entry.layer, entry.slots.start + pin[1]

    def _add(self, layer: pb.LayerParameter) -> None:
        sources = [self.writers[name] for name in layer.bottom]
        for entry in self._entries(layer, sources):
            for slot, top in enumerate(layer.top[entry.slots.start : entry.slots.stop]):
                self.writers[top] = len(self.entries), slot
            self.entries.append(entry)

    def _entries(self, layer: pb.LayerParameter, sources: list[Pin]) -> Iterator[Entry]:
        name, kind = layer.name, _TYPES.get(layer.type, layer.type)
        # OpenCV's Silence passes its bottoms on, and scripts for colorization rely on that.
        slots = range(len(layer.top) or len(layer.bottom))
        if layer.type == "Convolution" and 0 < len(layer.top) == len(sources):
            for slot, top in enumerate(layer.top):
                # OpenCV refuses a net in which that name is another layer's.
                choices = [top, name, f"{name}/{top}"]
                own = next((each for each in choices if each not in self._taken), choices[-1])
                self._taken.add(own)
                yield Entry(own, kind, name, slots[slot : slot + 1], sources[slot : slot + 1])
            return
        norm, step = layer.batch_norm_param, (len(self.entries), 0)
        if layer.type == "Axpy" and len(sources) == 3:
            yield Entry(
                self._step_name(f"{name}/scale"),
                "Scale",
                name,
                slots,
                [sources[2], sources[0]],
                True,
            )
            sources = [step, sources[1]]
        elif (
            kind == "BatchNorm" and norm.HasField("use_global_stats") and not norm.use_global_stats
        ):
            yield Entry(self._step_name(f"{name}/mvn"), "MVN", name, slots, sources, True)
            sources = [step]
        yield Entry(name, kind, name, slots, sources)

    def _step_name(self, name: str) -> str:
        return f"{name}_1" if name in self._taken else name

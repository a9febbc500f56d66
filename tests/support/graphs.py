"""A one-line notation for layers, for tests that care only about a net's structure."""

from google.protobuf import text_format

from recaffe.errors import Place
from recaffe.formats import caffe_pb2 as pb
from recaffe.graph import LayerSpec


def chain(*lines: str) -> list[LayerSpec]:
    """A spec for each `name Type: bottoms -> tops; other fields`, as lines of `net.prototxt`."""
    specs = []
    for number, line in enumerate(lines, start=1):
        structure, _, fields = line.partition(";")
        head, _, blobs = structure.partition(":")
        name, layer_type = head.split()
        bottoms, tops = (side.split() for side in blobs.split("->"))
        param = pb.LayerParameter(name=name, type=layer_type, bottom=bottoms, top=tops)
        text_format.Merge(fields, param)
        specs.append(LayerSpec(param, Place(name, layer_type, "net.prototxt", number)))
    return specs

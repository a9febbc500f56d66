"""Cases for the readers of annotations, ONNX and int8 ranges.

Most stop once the file is understood, which takes a tenth of the time of using it.
"""

import functools
from pathlib import Path
from random import Random

import caffe
from caffe.proto import caffe_pb2 as pb
from recaffe.formats.annotations.common import boxes_of
from recaffe.formats.annotations.listing import AnnotationFiles, read_pair_list
from recaffe.formats.label_map import Classes
from recaffe.formats.lists import ListedFiles
from recaffe.net import Network
from support.fuzzing import annotations, int8, onnx_files
from support.fuzzing.cases import Note
from support.fuzzing.mutations import mutate_message

#: Each file to mutate, with its list and its label map.
_ANNOTATIONS = [
    ("xml/wide.xml", "xml.txt", "labelmap.prototxt"),
    ("json/wide.json", "json.txt", "idmap.prototxt"),
    ("instances.json", "instances.json", "labelmap.prototxt"),
    ("txt/wide.txt", "txt.txt", "labelmap.prototxt"),
    ("labels/wide.txt", "yolo.txt", "labelmap.prototxt"),
]


def annotation_boxes(rng: Random, note: Note) -> None:
    """From an annotation file to its boxes."""
    name, *others = rng.choice(_ANNOTATIONS)
    with annotations.mutated_file(rng, note, name):
        pairs, files, classes = _data_set(*others)
        reader = AnnotationFiles(pairs, files, "", classes)
        for pair in pairs:
            boxes_of(reader.read(pair), 30, 40)


def onnx_graph(rng: Random, note: Note) -> None:
    """From an ONNX file to layers, without the check of their results."""
    from recaffe.importer import ends, loading, simplify, translate
    from recaffe.importer.allowed import Allowed
    from recaffe.importer.draft import Draft

    onnx_files.write_mutant(rng, note)
    model = loading.normalized(loading.read_model("mutant.onnx")[0])
    draft, stems = Draft(Allowed.named(rng.choice([[], ["all"]]))), translate.stems_of(model.graph)
    ends.cut_at(model.graph, [])
    translator = translate.Translator(draft, loading.opset_of(model), stems)
    translator.translate(model.graph, ends.fix_shapes(model.graph, {}))
    simplify.simplify(draft.layers, translator.outputs.values(), [])


def range_fields(rng: Random, note: Note) -> None:
    """From edited ranges to a net that is set up."""
    net = pb.NetParameter.FromString(_net_with_ranges(rng.randrange(500)))
    for _ in range(rng.choice([1, 1, 2, 3])):
        mutate_message(rng, rng.choice(net.layer).int8_param)
    note(net)
    Network(net, caffe.TEST, initialize=False, precision="int8")


KINDS = [
    *[annotation_boxes] * 18,
    *[onnx_graph, range_fields] * 9,
    *[annotations.annotation_file, annotations.annotated_data, onnx_files.onnx_file],
    *[int8.ranges, int8.calibration],
]


@functools.cache
def _data_set(listing: str, label_map: str) -> tuple:
    """Only the picture whose file is mutated."""
    path = Path("detection", listing)
    files = ListedFiles(path, "detection/")
    pairs = read_pair_list(Path("detection/xml.txt") if path.suffix == ".json" else path)
    pairs = [pair for pair in pairs if "wide" in pair.name]
    if path.suffix == ".json":
        pairs = [pair._replace(name=Path(pair.name).name, annotation=listing) for pair in pairs]
    return pairs, files, Classes(Path("detection", label_map), True)


@functools.cache
def _net_with_ranges(seed: int) -> bytes:
    return int8.net_with_ranges(Random(seed)).SerializeToString()

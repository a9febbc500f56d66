"""The kinds of case for detection sets: annotation files, their records, and augmentation."""

import contextlib
import functools
import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from google.protobuf import text_format

import caffe
from caffe.proto import caffe_pb2 as pb
from recaffe.cli.command import load_command
from recaffe.cli.flags import parse
from recaffe.formats.databases import open_database
from support import detection_sets as sets
from support.fuzzing import samples
from support.fuzzing.mutations import mutate_bytes, mutate_json, mutate_message, mutate_text

_FOLDER = Path("detection")
_CONVERT = "convert_annoset -anno_type detection -label_map_file detection/labelmap.prototxt"
#: Each file to mutate, and a command that reads it.
_READERS = {
    "xml/wide.xml": f"{_CONVERT} detection detection/xml.txt",
    "json/wide.json": f"{_CONVERT.replace('labelmap', 'idmap')} detection detection/json.txt",
    "instances.json": f"{_CONVERT} detection/images detection/instances.json",
    "txt/wide.txt": f"{_CONVERT} detection detection/txt.txt",
    "labels/wide.txt": f"{_CONVERT} detection detection/yolo.txt",
    "labelmap.prototxt": f"{_CONVERT} detection detection/yolo.txt",
    "xml.txt": f"{_CONVERT} detection detection/xml.txt",
    "yolo.txt": "get_image_size detection detection/yolo.txt",
    "classes_list.txt": "create_label_map detection/classes_list.txt",
}
_COLORS = (
    "distort_param { brightness_prob: 1 brightness_delta: 9 hue_prob: 1 hue_delta: 9 "
    "contrast_prob: 1 contrast_upper: 2 saturation_prob: 1 saturation_upper: 2 }"
)
_TRANSFORMS = [
    *(transform for _, transform in sets.TRANSFORMS),
    f"{_COLORS} expand_param {{ max_expand_ratio: 2 }} resize_param {{ height: 5 width: 6 }}",
    "crop_size: 4 noise_param { clahe: true hist_eq: true jpeg: 9 convert_to_lab: true }",
    "crop_size: 4 img_rand_resize_lower: 5 img_rand_resize_upper: 9 allow_upscale: true",
    "crop_size: 4 random_resize_param { min_size: 5 max_size: 9 }",
    "crop_size: 4 random_aspect_ratio_param { aspect_ratio_change: 0.5 }",
]
_FIELDS = ["", "yolo_data_type: 1", sets.RANDOM[1][1]]


def annotation_file(rng: Random, note: Callable[[object], None]) -> None:
    """One of the files that the tools read."""
    name, line = rng.choice(list(_READERS.items()))
    with mutated_file(rng, note, name):
        _run(line)


@contextlib.contextmanager
def mutated_file(rng: Random, note: Callable[[object], None], name: str) -> Iterator[None]:
    _records()
    original = (_FOLDER / name).read_bytes()
    if name.endswith(".json") and rng.random() < 0.7:
        content = json.dumps(mutate_json(rng, json.loads(original))).encode()
    elif rng.random() < 0.5 or name in ("xml.txt", "yolo.txt"):  # Those hold no numbers.
        content = mutate_bytes(rng, original)
    else:
        content = mutate_text(rng, original.decode())
    note(f"{name}: {content!r}")
    (_FOLDER / name).write_bytes(content)
    try:
        yield
    finally:
        (_FOLDER / name).write_bytes(original)


def annotated_data(rng: Random, note: Callable[[object], None]) -> None:
    """The layer, with odd settings or an odd record."""
    records = list(_records())
    text = sets.annotated_text("mutant_db", 2, rng.choice(_TRANSFORMS), rng.choice(_FIELDS))
    net = text_format.Parse(text, pb.NetParameter())
    if rng.random() < 0.7:
        sections = net.layer[0].transform_param, net.layer[0].annotated_data_param
        for _ in range(rng.choice([1, 2, 3])):
            mutate_message(rng, sections[rng.random() < 0.3])
    elif rng.random() < 0.5:
        records[rng.randrange(2)] = mutate_bytes(rng, records[0])
    else:
        mutate_message(rng, record := sets.parsed(records[0]))
        records[rng.randrange(2)] = record.SerializeToString()
    note(net)
    note(records)
    shutil.rmtree("mutant_db", ignore_errors=True)
    samples.write_database("mutant_db", records)
    made = caffe.Net(net, rng.choice([caffe.TRAIN, caffe.TEST]))
    if made.blobs["data"].count < 2**19:
        made.forward()
        made.forward()


def _run(line: str) -> Path:
    """Run a tool, and return the path of what it wrote."""
    output = Path("mutant_output")
    shutil.rmtree(output, ignore_errors=True)
    output.unlink(missing_ok=True)
    name, *words = line.split()
    command = load_command(name)
    command.run(parse([*words, str(output)], command.flags, command.arguments))
    return output


@functools.cache
def _records() -> list[bytes]:
    """Write the sound set, and convert it."""
    _FOLDER.mkdir()
    sets.write_detection_set(_FOLDER)
    return [value for _, value in open_database(_run(f"{_READERS['xml.txt']} -encoded"))]

"""A small detection set in every format, and the cases on which the SSD fork was recorded."""

import json
from pathlib import Path

import numpy as np

from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.annotated_datum import Box, annotated_record
from recaffe.formats.datum import array_datum
from recaffe.formats.images import encode_image
from support.data_files import pixels, write_database
from support.peers import ROOT

RECORDING = ROOT / "tests/data/recorded/annotated.npz"
LABELS = {"cat": 1, "dog": 2, "traffic light": 3}
LABEL_MAP = 'item { name: "none_of_the_above" label: 0 display_name: "background" }\n' + "".join(
    f'item {{ name: "{name}" label: {label} }}\n' for name, label in LABELS.items()
)
#: Each picture's height and width, and its objects: a class, corners, and whether it is difficult.
PICTURES = {
    "wide": (
        (20, 32),
        [
            ("dog", (2, 4, 18, 16), False),
            ("cat", (16, 1, 31, 9), True),
            ("dog", (8, 8, 12, 19), False),
        ],
    ),
    "bare": ((16, 16), []),
    "tall": ((30, 18), [("traffic light", (3, 6, 15, 27), False), ("cat", (0, 0, 4, 3), False)]),
}
CONVERT = "-anno_type detection -label_map_file labelmap.prototxt"
#: Flags for the fork's converter and ours, and the kind of annotation that each reads.
CONVERSIONS = {
    "xml": f"{CONVERT} -label_type xml -encoded -encode_type png ./ xml.txt",
    "json": f"{CONVERT.replace('labelmap', 'idmap')} -label_type json -gray ./ json.txt",
    "txt": f"{CONVERT} -label_type txt -resize_height 7 -resize_width 9 ./ txt.txt",
    "classes": "./ classes_list.txt",
}
_PAD = "height: 14 width: 15 resize_mode: FIT_LARGE_SIZE_AND_PAD"
_SMALL = "height: 12 width: 13 resize_mode: FIT_SMALL_SIZE"
#: A batch size and a transform_param, which leave nothing to chance in TEST.
TRANSFORMS = [
    (3, "resize_param { height: 9 width: 11 } mean_value: [10, 20, 30] scale: 0.5"),
    (1, ""),
    (3, f"resize_param {{ {_PAD} pad_value: [1, 2, 250] interp_mode: AREA }}"),
    (3, f"resize_param {{ {_PAD} pad_mode: MIRRORED interp_mode: NEAREST }}"),
    (3, f"resize_param {{ {_PAD} pad_mode: REPEAT_NEAREST interp_mode: LANCZOS4 }}"),
    (1, f"resize_param {{ {_SMALL} }}"),
    (1, f"resize_param {{ {_SMALL} height_scale: 8 width_scale: 10 }}"),
    (1, f"resize_param {{ {_SMALL} height_scale: 8 width_scale: 10 }} crop_size: 11"),
    (3, "crop_size: 12"),
    (3, "crop_h: 8 crop_w: 14 emit_constraint { emit_type: CENTER }"),
    (3, "crop_size: 14 emit_constraint { emit_type: MIN_OVERLAP emit_overlap: 0.5 }"),
    (3, "resize_param { height: 16 width: 16 } noise_param { gauss_blur: true erode: true } "),
    (
        3,
        "crop_size: 9 force_gray: true noise_param { hist_eq: true posterize: true inverse: true }",
    ),
]
_SAMPLER = "sampler { min_scale: 0.3 max_scale: 0.7 min_aspect_ratio: 0.5 max_aspect_ratio: 2 }"
#: A transform_param and an annotated_data_param, whose labels are compared as distributions.
RANDOM = [
    ("expand_param { prob: 0.5 max_expand_ratio: 4 } mirror: true", ""),
    (
        "emit_constraint { emit_type: CENTER }",
        "batch_sampler { max_sample: 1 max_trials: 1 } "
        f"batch_sampler {{ {_SAMPLER} sample_constraint {{ min_jaccard_overlap: 0.45 }} "
        "max_sample: 2 max_trials: 12 } "
        f"batch_sampler {{ {_SAMPLER} sample_constraint {{ min_object_coverage: 0.9 }} "
        "max_trials: 5 }",
    ),
]


def picture(name: str) -> np.ndarray:
    return pixels(3, *PICTURES[name][0], seed=len(PICTURES[name][1]))


def voc(objects, size=None) -> str:
    text = "<annotation>\n"
    if size is not None:
        text += f"<size><width>{size[1]}</width><height>{size[0]}</height></size>\n"
    for name, corners, difficult in objects:
        tags = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
        box = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags)
        text += f"<object><name>{name}</name><difficult>{int(difficult)}</difficult>"
        text += f"<bndbox>{box}</bndbox></object>\n"
    return text + "</annotation>\n"


def coco_object(name, corners, difficult, **more) -> dict:
    x, y, right, bottom = corners
    box = [x, y, right - x, bottom - y]
    return {"category_id": 10 * LABELS[name], "bbox": box, "iscrowd": int(difficult), **more}


def write_detection_set(folder: Path) -> None:
    for part in ("images", "labels", "xml", "json", "txt"):
        (folder / part).mkdir()
    files = {"labelmap.prototxt": LABEL_MAP}
    files["idmap.prototxt"] = "".join(f'item {{ name: "{n}0" label: {n} }}\n' for n in (1, 2, 3))
    whole = {"images": [], "annotations": []}
    whole["categories"] = [{"id": 10 * label, "name": name} for name, label in LABELS.items()]
    for number, (name, ((height, width), objects)) in enumerate(PICTURES.items()):
        (folder / f"images/{name}.png").write_bytes(encode_image(picture(name), "png"))
        image = {"id": number, "file_name": f"{name}.png", "height": height, "width": width}
        whole["images"].append(image)
        whole["annotations"] += [coco_object(*each, image_id=number) for each in objects]
        files[f"xml/{name}.xml"] = voc(objects, (height, width))
        own = {"image": image, "annotation": [coco_object(*each) for each in objects]}
        files[f"json/{name}.json"] = json.dumps(own)
        files[f"txt/{name}.txt"] = files[f"labels/{name}.txt"] = ""
        for kind, (a, b, c, d), _ in objects:
            files[f"txt/{name}.txt"] += f"{LABELS[kind]} {a} {b} {c} {d}\n"
            box = (a + c) / 2 / width, (b + d) / 2 / height, (c - a) / width, (d - b) / height
            files[f"labels/{name}.txt"] += f"{LABELS[kind] - 1} {' '.join(map(str, box))}\n"
    for kind in ("xml", "json", "txt"):
        files[f"{kind}.txt"] = "".join(f"images/{n}.png {kind}/{n}.{kind}\n" for n in PICTURES)
    files["yolo.txt"] = "".join(f"images/{name}.png labels/{name}.txt\n" for name in PICTURES)
    files["classes_list.txt"] = "".join(f"images/{n}.png {i}\n" for i, n in enumerate(PICTURES))
    files["instances.json"] = json.dumps(whole)
    for name, text in files.items():
        (folder / name).write_text(text)


def write_annotated(path: Path, items) -> None:
    """A database of arrays, each with a list of (label, corners[, difficult]), or None."""
    records = [
        annotated_record(array_datum(image, index), boxes and [Box(*box) for box in boxes])
        for index, (image, boxes) in enumerate(items)
    ]
    write_database(path, records)


def annotated_text(source: str, batch: int, transform: str = "", fields: str = "") -> str:
    return (
        'layer { name: "feed" type: "AnnotatedData" top: "data" top: "label" '
        f'data_param {{ source: "{source}" batch_size: {batch} backend: LMDB }} '
        f"transform_param {{ {transform} }} annotated_data_param {{ {fields} }} }}\n"
    )


def random_text(case: tuple[str, str], batch: int) -> str:
    transform, fields = case
    return annotated_text(
        "xml_db", batch, f"{transform} resize_param {{ height: 2 width: 2 }}", fields
    )


def label_statistics(labels: np.ndarray, count: int) -> np.ndarray:
    """For each image of a batch: how many boxes it has, and the sums of their corners and areas."""
    rows = labels.reshape(-1, 8)
    areas = (rows[:, 5] - rows[:, 3]) * (rows[:, 6] - rows[:, 4])
    totals = np.zeros((count, 6))
    np.add.at(
        totals, rows[:, 0].astype(int), np.column_stack([np.ones(len(rows)), rows[:, 3:7], areas])
    )
    return totals


def parsed(value: bytes) -> pb.AnnotatedDatum:
    return pb.AnnotatedDatum.FromString(value)

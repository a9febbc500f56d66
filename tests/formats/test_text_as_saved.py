"""Every kind of text file gives the same values however an editor or a spreadsheet saved it."""

import json

import pytest

from recaffe.cli.commands.get_image_size import _read_ids
from recaffe.data.clips import _read_list
from recaffe.errors import Error
from recaffe.formats.annotations.coco import CocoFile
from recaffe.formats.annotations.listing import read_pair_list
from recaffe.formats.annotations.voc import read_voc
from recaffe.formats.annotations.yolo import TextReader, are_yolo_files
from recaffe.formats.definitions import load_net, load_solver
from recaffe.formats.label_images import read_pairs
from recaffe.formats.label_map import Classes, label_map_from_list, read_label_map
from recaffe.formats.lists import read_image_list
from recaffe.formats.window_file import read_window_file
from recaffe.layers.forks.detection_files import read_sizes
from recaffe.report.logs import LOSS, read_log

LABEL_MAP = 'item {\n name: "bg" label: 0\n}\nitem {\n name: "café" label: 4\n}\n'
VOC = """<annotation>
<object><name>café</name>
<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>4</xmax><ymax>6</ymax></bndbox></object>
</annotation>
"""
COCO = {
    "images": [{"id": 1, "file_name": "a.png"}],
    "categories": [{"id": 7, "name": "café"}],
    "annotations": [{"image_id": 1, "category_id": 7, "bbox": [1, 2, 3, 4]}],
}
BOX = [(4, (1, 2, 4, 6))]


def classes(path):
    (path.parent / "map").write_text(LABEL_MAP, encoding="utf-8")
    return Classes(path.parent / "map", True)


def boxes(annotations):
    return [(each.label, each.corners) for each in annotations.objects]


def text_boxes(path):
    return boxes(TextReader(classes(path), are_yolo_files([path])).read(path))


def named(label_map):
    return [(item.name, item.label) for item in label_map.item]


def without_lines(read):
    return lambda path: [tuple(row[:-1]) for row in read(path)]


#: How to read each kind of list, its heading, and its rows, which are also the values it gives.
LISTS = {
    "images": (without_lines(read_image_list), "file label", [("a.png", 0), ("b é.png", 1200)]),
    "masks": (
        without_lines(read_pairs),
        "image mask",
        [("a.jpg", "a.png"), ("b é.jpg", "b é.png")],
    ),
    "detection": (
        without_lines(read_pair_list),
        "image annotation",
        [("a.jpg", "a.xml"), ("b é.jpg", "b é.xml")],
    ),
    "clips": (
        without_lines(lambda path: _read_list(path, True)),
        "folder frame Class",
        [("a", 1, 0), ("b é", 17, 2)],
    ),
    "sizes": (
        lambda path: read_sizes(str(path), None),
        "name height width",
        [("a", 3, 4), ("é", 1200, 5)],
    ),
    "ids": (
        lambda path: [(name, int(each)) for name, each in _read_ids(path).items()],
        "name image_id",
        [("a", 3), ("b é", 1200)],
    ),
}
#: How to read each kind of file, its text, and the values it gives.
FILES = {
    "net": (
        lambda path: load_net(path).param.layer[0].name,
        '# é\nlayer {\n name: "café" type: "ReLU"\n}\n',
        "café",
    ),
    "solver": (lambda path: load_solver(path).param.base_lr, 'net: "a" # é\nbase_lr: 0.5\n', 0.5),
    "label map": (lambda path: named(read_label_map(path)), LABEL_MAP, [("bg", 0), ("café", 4)]),
    "names": (
        lambda path: named(label_map_from_list(path, " ", False)),
        "dog\t1.0\ntraffic light\t2\n",
        [("dog", 1), ("traffic light", 2)],
    ),
    "windows": (
        lambda path: read_window_file(path).windows["box"].tolist(),
        "# 0\ncafé.png\n3\n9\n9\n1\n2 0.5 1 2 3 4\n",
        [[1, 2, 3, 4]],
    ),
    "VOC": (lambda path: boxes(read_voc(path, classes(path))), VOC, BOX),
    "COCO": (
        lambda path: boxes(CocoFile(path).annotations("a.png", classes(path))),
        json.dumps(COCO, indent=1, ensure_ascii=False),
        BOX,
    ),
    "YOLO": (text_boxes, "0 0.5 0.5 0.5 1\n", [(4, (0.25, 0, 0.75, 1))]),
    "SSD's text": (text_boxes, "café 1 2 4 6\n", BOX),
    "log": (
        lambda path: read_log(path).values[LOSS],
        "Iteration 0, loss = 2\nIteration 5, loss = 1\n",
        {0: 2, 5: 1},
    ),
}
EDITORS = {
    "plain": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "blank lines": lambda text: ("\n" + text.replace("\n", " \t\n\n")).encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "DOS's end mark": lambda text: text.encode() + b"\x1a",
}


def written(tmp_path, content):
    (tmp_path / "file.txt").write_bytes(content)
    return tmp_path / "file.txt"


def table(rows, delimiter, cell=str):
    return "".join(delimiter.join(map(cell, row)) + "\n" for row in rows)


@pytest.mark.parametrize("kind", [*FILES, *LISTS])
def test_however_an_editor_saved_it(tmp_path, kind):
    read, text, expected = (FILES | LISTS)[kind]
    text = table(expected, " ") if kind in LISTS else text
    for editor, save in EDITORS.items():
        assert read(written(tmp_path, save(text))) == expected, editor


@pytest.mark.filterwarnings("ignore:.*read as Latin-1")
@pytest.mark.parametrize("kind", FILES)
def test_in_windows_1252(tmp_path, kind):
    read, text, expected = FILES[kind]
    assert read(written(tmp_path, text.encode("cp1252"))) == expected


@pytest.mark.parametrize("delimiter", ["\t", ",", ";", ", "])
@pytest.mark.parametrize("kind", LISTS)
def test_however_a_spreadsheet_saved_a_list(tmp_path, kind, delimiter):
    read, heading, rows = LISTS[kind]
    for text in (
        table(rows, delimiter),
        table([heading.split(), *rows], delimiter),
        table(rows, delimiter, '"{}"'.format),
        table(rows, delimiter, lambda cell: cell if isinstance(cell, str) else f"{cell:.3E}"),
        table([*((*row, "") for row in rows), ["", "", ""]], delimiter),
    ):
        assert read(written(tmp_path, text.encode())) == rows, text


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("images", [("a,1.png", 2), ("b,2.png", 3)]),
        ("images", [("a;b.png", 2)]),
        ("masks", [("a,b.jpg", "c,d.png")]),
        ("clips", [("a,1", 2, 3)]),
    ],
)
def test_a_comma_in_a_path_is_no_delimiter(tmp_path, kind, rows):
    assert LISTS[kind][0](written(tmp_path, table(rows, " ").encode())) == rows


@pytest.mark.parametrize(
    "text", ['"4";"1";"2";"4";"6"', "4E+00\t1E+00\t2\t4\t6", "4 1,0 2,00 4 6 # a note"]
)
def test_boxes_from_a_spreadsheet(tmp_path, text):
    assert text_boxes(written(tmp_path, text.encode())) == BOX


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (text_boxes, "4 5 5 1,200 1,300", "may mark thousands or a fraction"),
        (text_boxes, "#DIV/0! 1 2 4 6", "line 1: the class '#DIV/0!'"),
        (LISTS["sizes"][0], "a 375 1,200", "is not a name, a height and a width"),
        (LISTS["clips"][0], "a\t1 200\t7", "should be a path, a frame's number and a label"),
    ],
)
def test_what_could_mean_two_things_is_refused(tmp_path, read, text, message):
    with pytest.raises(Error, match=message):
        read(written(tmp_path, text.encode()))

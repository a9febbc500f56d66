"""convert_annoset, create_label_map and get_image_size."""

import io
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import detection_sets as sets
from support.detection_sets import CONVERT, LABELS, PICTURES, parsed, voc

from recaffe.cli import main
from recaffe.formats.annotated_datum import annotated_image, box_rows
from recaffe.formats.databases import open_database
from recaffe.formats.label_map import read_label_map

FORK = np.load(sets.RECORDING)
DOG = "<name>dog</name><bndbox><xmin>8</xmin><ymin>5</ymin><xmax>24</xmax><ymax>15</ymax></bndbox>"
DOG_ROW = [2, 0, 0.25, 0.25, 0.75, 0.75, 0]
COCO = {
    "images": [{"id": 7, "file_name": "wide.png", "width": 32, "height": 20}],
    "annotations": [{"id": 1, "image_id": 7, "category_id": 5, "bbox": [8, 5, 16, 10]}],
    "categories": [{"id": 4, "name": "unused"}, {"id": 5, "name": "dog"}],
}


@pytest.fixture(autouse=True)
def detection_set(tmp_path, monkeypatch):
    sets.write_detection_set(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def caffe(capsys):
    """Run a command line, check its status, and return its log."""

    def run(line, status=0):
        result = main(shlex.split(line))
        log = capsys.readouterr().err
        assert result == status, log
        assert not status or not Path("db").exists()
        return log

    return run


def records():
    return [parsed(value) for _, value in open_database(Path("db"))]


def xml(*objects, size=""):
    return f"<annotation>{size}{''.join(f'<object>{o}</object>' for o in objects)}</annotation>"


def coco(image=None, **annotation):
    changed = {"images": [COCO["images"][0] | (image or {})]}
    return json.dumps(COCO | changed | {"annotations": [COCO["annotations"][0] | annotation]})


def one_file(name, content):
    """The command that converts wide.png with this annotation file."""
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    Path("one.txt").write_text(f"images/wide.png {name}\n")
    return f"convert_annoset {CONVERT} . one.txt db"


@pytest.mark.parametrize("name", sets.CONVERSIONS)
def test_databases_are_the_forks_byte_for_byte(name, caffe):
    caffe(f"convert_annoset {sets.CONVERSIONS[name]} db")
    ours = {f"{name}|{key.decode()}": value for key, value in open_database(Path("db"))}
    assert list(ours) == [key for key in FORK if key.startswith(f"{name}|")]
    for key, value in ours.items():
        theirs = parsed(FORK[key].tobytes())
        if theirs.datum.encoded:  # Another zlib may have compressed the picture.
            mine = parsed(value)
            np.testing.assert_array_equal(
                annotated_image(mine, None), annotated_image(theirs, None)
            )
            theirs.datum.data = mine.datum.data
        assert value == theirs.SerializeToString()


@pytest.mark.parametrize(
    "arguments",
    [
        *(". xml.txt", ". txt.txt", ". yolo.txt", "-label_type txt . yolo.txt"),
        *(
            "-label_type yolo . pictures.txt",
            ". pictures.txt",
            "images instances.json",
            ". coco.txt",
        ),
    ],
)
def test_every_format_gives_the_same_boxes(arguments, caffe):
    Path("pictures.txt").write_text("".join(f"images/{name}.png\n" for name in PICTURES))
    Path("coco.txt").write_text("".join(f"images/{n}.png instances.json\n" for n in PICTURES))
    assert "A total of 5 boxes, of 3" in caffe(f"convert_annoset {CONVERT} {arguments} db")
    for record, ((height, width), objects) in zip(records(), PICTURES.values(), strict=True):
        wanted = [
            (LABELS[n], *np.divide(corners, (width, height) * 2)) for n, corners, _ in objects
        ]
        rows = box_rows(record)[:, [0, 2, 3, 4, 5]].tolist()
        np.testing.assert_allclose(sorted(rows), sorted(wanted), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xml", xml(DOG)),
        ("a.xml", xml(DOG, size="<size><width>0</width><height/></size>")),
        ("a.xml", xml(DOG.replace(">dog<", ">\n dog <").replace(">8<", "> 8,0 <"))),
        ("a.xml", xml(f"<part><name>head</name><bndbox><xmin>1</xmin></bndbox></part>{DOG}")),
        ("a.xml", xml(DOG + "<difficult>Unspecified</difficult>", "")),
        ("a.xml", xml(DOG).replace("<annotation", '<annotation xmlns="urn:x" verified="yes"')),
        ("a.xml", ('<?xml version="1.0" encoding="utf-8"?>' + xml(DOG)).encode("utf-16")),
        ("a.xml", xml(DOG, size="<path>C:\\图片\\cats & dogs</path>").encode("gbk")),
        ("a.xml", ('\n<?xml version="1.0" encoding="GBK"?>' + xml(DOG, size="图")).encode("gbk")),
        ("a.json", coco().encode("utf-8-sig")),
        ("a.json", coco({"file_name": "C:\\set\\images\\wide.png", "width": None}, image_id="7")),
        ("a.json", coco(bbox=["8.0", "5", "16", "10"], category_id=5.0, iscrowd=False)),
        ("a.json", coco(bbox=[], segmentation=[[8, 5, 24, 9, 10, 15]])),
        ("a.txt", "\ufeff1  0.5\t0.5 0.5 0.5 \r\n\r\n"),
        ("a.txt", "1 0,5 0,5 0,5 0,5"),
        ("a.txt", "1,0.5,0.5,0.5,0.5"),
        ("a.txt", "1.000000000000000000e+00 5e-01 5e-01 5e-01 5e-01 0.93"),
        ("a.txt", "dog 0.25 0.25 0.75 0.3 0.5 0.75"),
    ],
)
def test_files_as_tools_write_them(name, content, caffe):
    assert "\nW" not in "\n" + caffe(one_file(name, content))
    assert box_rows(records()[0]).tolist() == [DOG_ROW]


def test_fractional_corners_and_fields_in_any_order(caffe):
    box = "<bndbox><ymax>15.5</ymax><xmax>24.25</xmax><xmin>4.5</xmin><ymin>2.5</ymin></bndbox>"
    caffe(one_file("a.xml", xml(f"{box}<difficult>1</difficult><name>traffic light</name>")))
    wanted = [[3, 0, 4.5 / 32, 2.5 / 20, 24.25 / 32, 15.5 / 20, 1]]
    np.testing.assert_allclose(box_rows(records()[0]), wanted, 1e-6)


@pytest.mark.parametrize(
    ("content", "remark", "rows"),
    [
        (voc([("dog", (8, 5, 40, 15), 0)]), "reaches outside", [[2, 0, 0.25, 0.25, 1.25, 0.75, 0]]),
        (voc([("dog", (24, 5, 8, 15), 0)]), "wrong way round", [DOG_ROW]),
        (voc([("dog", (8, 5, 8, 15), 0)]), "no area", []),
        (voc([("dog", (16, 10, 48, 30), 0)], (40, 64)), "scaled to match", [DOG_ROW]),
    ],
)
def test_an_odd_box_is_mended_with_a_warning(content, remark, rows, caffe):
    (line,) = [line for line in caffe(one_file("odd.xml", content)).splitlines() if remark in line]
    assert line.startswith("W") and "odd.xml" in line
    assert box_rows(records()[0]).tolist() == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.xml",
            xml(DOG.replace("dog", "Dog")),
            "'Dog' is not in labelmap.prototxt. Did you mean",
        ),
        ("a.xml", voc([("dog", (40, 5, 50, 15), 0)]), "object 1: the box from (40, 5) to (50, 15)"),
        ("a.xml", voc([("dog", (0.1, 0.1, 0.5, 0.5), 0)]), "not fractions"),
        ("a.xml", xml(DOG, DOG.replace("<xmin>8</xmin>", "")), "object 2: <xmin> is missing"),
        ("a.xml", xml(DOG.replace(">8<", ">nan<")), "not a usable number"),
        ("a.xml", xml("<name>dog</name><polygon/>"), "no <bndbox>"),
        ("a.xml", xml(DOG)[:-9], "not well-formed XML"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation/>', "declares entities"),
        ("a.xml", "<annotations/>", "where Pascal VOC's XML has <annotation>"),
        ("a.json", coco(category_id=4), "annotation 1, of 'images/wide.png': the class 'unused'"),
        ("a.json", coco(category_id=6), 'not among the "categories"'),
        ("a.json", coco(bbox=[1, 2, 3]), "four numbers"),
        ("a.json", coco(image_id=8), "image_id 8, which no image has"),
        ("a.json", coco({"file_name": "other.png"}), "none of its images has the file_name"),
        ("a.json", '{"shapes": []}', "not COCO's JSON"),
        ("a.json", "{", "not well-formed JSON"),
        ("a.txt", "0 .5 .5 .1 .1\n3 .5 .5 .1 .1", "line 2: the class is 3, but those of labelmap"),
        ("a.txt", "0 1.4 .5 .1 .1", "lies outside the picture"),
        ("a.txt", "0 .5 .5 .1", "found 4 fields"),
        ("a.txt", "9 1 2 8 9", "the label 9 is not in"),
    ],
)
def test_a_fault_names_the_file(name, content, message, caffe):
    log = caffe(one_file(name, content), 1)
    assert f"{name}: " in log and message in log


def test_all_faulty_files_are_listed_at_once(caffe):
    Path("labelmap.prototxt").write_text('item { name: "dog" label: 1 }')
    log = caffe(f"convert_annoset {CONVERT} . xml.txt db", 1)
    assert "wide.xml: object 2" in log and "tall.xml: object 1" in log


def test_yolos_own_list_of_classes_gives_their_order(caffe):
    Path("classes.txt").write_text("dog\nunused\ncat\n")
    caffe(one_file("a.txt", "0 .5 .5 .5 .5"))
    assert box_rows(records()[0]).tolist() == [DOG_ROW]


def test_coco_names_count_before_ids(caffe):
    items = 'item { name: "5" label: 1 display_name: "cat" } item { name: "9" label: 2 '
    Path("labelmap.prototxt").write_text(items + 'display_name: "dog" }')
    caffe(one_file("a.json", coco()))
    assert box_rows(records()[0]).tolist() == [DOG_ROW]


def test_missing_annotations_mean_no_boxes_unless_all_are_missing(caffe):
    Path("xml/wide.xml").unlink()
    log = caffe(f"convert_annoset {CONVERT} . xml.txt db")
    assert "'images/wide.png' is stored without boxes: there is no file xml/wide.xml" in log
    assert [len(box_rows(record)) for record in records()] == [0, 0, 2]
    Path("db").rename("old")
    assert "their root?" in caffe(f"convert_annoset {CONVERT} images xml.txt db", 1)
    assert "Give -anno_type detection" in caffe("convert_annoset . xml.txt db", 2)


@pytest.mark.parametrize("form", ["{} {}\r\n", '"{}" "{}"\n', "{}\t{}\n", "{},{}\n"])
def test_paths_may_have_spaces(form, caffe):
    Path("images/wide.png").rename("my dog 1.PNG")
    Path("my dog 1.xml").write_text(xml(DOG))
    Path("one.txt").write_text(form.format("my dog 1.PNG", "my dog 1.xml"))
    caffe(f"convert_annoset {CONVERT} . one.txt db")
    assert box_rows(records()[0]).tolist() == [DOG_ROW]


@pytest.mark.parametrize(("size", "turns"), [((20, 32), 0), ((32, 20), -1), (None, -1)])
def test_a_photo_on_its_side_is_stored_as_it_was_labelled(size, turns, caffe):
    image, exif, file = sets.picture("wide"), Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(image[::-1].transpose(1, 2, 0)).save(file, "PNG", exif=exif)
    Path("images/wide.png").write_bytes(file.getvalue())
    caffe(one_file("a.xml", voc([("dog", (1, 2, 9, 9), 0)], size)) + " -encoded")
    for color in (None, True):
        stored = annotated_image(records()[0], color)
        np.testing.assert_array_equal(stored, np.rot90(image, turns, (1, 2)))


def test_min_dim_and_max_dim_keep_the_aspect(caffe):
    caffe(f"convert_annoset {CONVERT} -min_dim 19 -max_dim 31 -encoded . xml.txt db")
    assert [annotated_image(r, None).shape[1:] for r in records()] == [(19, 31), (19, 19), (31, 19)]


@pytest.mark.parametrize(
    ("flags", "text", "items"),
    [
        (
            "",
            "cat\r\ntraffic light\r\n",
            [("cat", 0, "cat"), ("traffic light", 1, "traffic light")],
        ),
        ("-include_background", "é", [("none_of_the_above", 0, "background"), ("é", 1, "é")]),
        ("", "cat 4\ndog\t2", [("cat", 4, "cat"), ("dog", 2, "dog")]),
        ("--delimiter=,", '10, 1,traffic "light" x', [("10", 1, 'traffic "light" x')]),
    ],
)
def test_create_label_map(flags, text, items, caffe):
    Path("names").write_text(text, encoding="utf-8")
    caffe(f"create_label_map {flags} names map")
    assert [(i.name, i.label, i.display_name) for i in read_label_map("map").item] == items


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        ("names map", "cat 1\ndog", "names:2: cannot read 'dog'"),
        ("names map", "cat,1\ndog,2", "Give -delimiter"),
        ("-include_background names map", "cat 0", "label 0 is the background's"),
        ("names names", "cat", "is the input"),
    ],
)
def test_create_label_map_refuses(arguments, text, message, caffe):
    Path("names").write_text(text)
    assert message in caffe(f"create_label_map {arguments}", 1)
    assert not Path("map").exists() and Path("names").read_text() == text


def test_get_image_size(caffe):
    caffe("get_image_size . xml.txt sizes")
    assert Path("sizes").read_text() == "wide 20 32\nbare 16 16\ntall 30 18\n"
    Path("ids").write_text("tall 9\nwide 7\nbare 8\n")
    caffe("get_image_size -name_id_file ids . xml.txt sizes")
    assert Path("sizes").read_text() == "7 20 32\n8 16 16\n9 30 18\n"
    Path("images/tall.png").unlink()
    assert "xml.txt:3: 'images/tall.png'" in caffe("get_image_size . xml.txt sizes", 1)
    assert Path("sizes").read_text().startswith("7 20 32")

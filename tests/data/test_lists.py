import unicodedata

import pytest

from recaffe.errors import Error
from recaffe.formats.lists import ListedFiles, read_file_list, read_image_list
from recaffe.formats.window_file import read_window_file

CLEAN = "a.png 0\nmy photos/猫 2.png 12\nc.png -1\n"
SAVED = {
    "clean": CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "tabs": CLEAN.replace("png ", "png\t").encode(),
    "no-break spaces": CLEAN.replace("png ", "png\xa0").encode(),
    "padding": CLEAN.replace("png ", "png   ").replace("\n", " \t\n\n ").encode(),
    "no last newline": CLEAN.strip().encode(),
    "quotes and decimals": '"a.png" 0.0\n"my photos/猫 2.png" 1.2e1\nc.png -1\n'.encode(),
}


@pytest.fixture
def listing(tmp_path):
    return tmp_path / "list.txt"


@pytest.mark.parametrize("form", SAVED)
def test_an_image_list_reads_the_same_however_it_was_saved(listing, form):
    listing.write_bytes(SAVED[form])
    images = [image[:2] for image in read_image_list(listing)]
    assert images == [("a.png", 0), ("my photos/猫 2.png", 12), ("c.png", -1)]


def test_a_list_without_labels_gets_zeros(listing):
    listing.write_text("a.png\nb c.png\n")
    assert read_image_list(listing) == [("a.png", 0, 1), ("b c.png", 0, 2)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a.png 1\n\nb.png 0.5\n", r"list.txt:3: the label 0.5 is not a whole"),
        (b"file label\na.png 1\n", r"list.txt:1: 'file label' does not end in a label"),
        (b"a.png 1e999\n", "not a whole"),
        (b" \r\n", "is empty"),
        (b"\x89HDF\r\n\x1a\n\0", "is an HDF5 file"),
        (b"PK\x03\x04\0\0", "binary"),
    ],
)
def test_a_bad_list_is_named_by_its_line(listing, content, message):
    listing.write_bytes(content)
    with pytest.raises(Error, match=message):
        read_image_list(listing)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("图片/猫.h5", "图片\\猫.h5".encode("gbk")),
        ("café/a b.h5", "café/a b.h5".encode("latin-1")),
        ("café/a.h5", unicodedata.normalize("NFD", "café/a.h5").encode()),
    ],
)
def test_paths_listed_on_another_system_are_found_beside_the_list(listing, name, written):
    file = listing.parent / name
    file.parent.mkdir()
    file.touch()
    listing.write_bytes(written)
    assert read_file_list(listing)[0].samefile(file)


def test_files_may_share_a_line_and_a_missing_one_lists_where_it_was_sought(listing, monkeypatch):
    folder = listing.parent
    for name in ("a.h5", "b.h5"):
        (folder / name).touch()
    listing.write_text("a.h5 b.h5\r\n\r\na.h5\n")
    assert read_file_list(listing) == [folder / "a.h5", folder / "b.h5", folder / "a.h5"]
    (folder / "work").mkdir()
    monkeypatch.chdir(folder / "work")
    listing.write_text("a.h5\nc.h5\n")
    with pytest.raises(Error, match=rf"list.txt:2: .*work.c.h5 or .*{folder.name}.c.h5"):
        read_file_list(listing)


def test_a_root_may_lack_its_slash_or_be_part_of_the_name(listing):
    file = listing.parent / "images" / "train_1.png"
    file.parent.mkdir()
    file.touch()
    for root, name in [("images", "train_1.png"), ("images/train_", "1.png")]:
        assert ListedFiles(listing, root).find(name) == file


def test_a_window_file_is_words_but_a_path_may_hold_spaces(listing):
    listing.write_text(
        "# 0\r\nmy a.png\r\n3\n9\n9\n1\n2 0.5 1 2 3 4\n# 1 b.png 3 9 9 1 0 0 5 6 7 8"
    )
    listed = read_window_file(listing)
    assert listed.images == ["my a.png", "b.png"]
    assert listed.windows["box"].tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]
    listing.write_text("# 0\na.png\n3\n9\n9\n2\n2 0.5 1 2 3 4\n# 1\n")
    with pytest.raises(Error, match=r"list.txt:8: expected a window's label, but found '#'"):
        read_window_file(listing)

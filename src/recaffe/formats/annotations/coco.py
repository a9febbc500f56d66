"""COCO's JSON: one file for a whole data set, or one for each picture, as SSD's scripts split it.

A box is the x and y of its top left corner, its width and its height, in pixels.
"""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from recaffe.errors import Error
from recaffe.formats.annotations.common import (
    Annotations,
    Marked,
    as_text,
    finite,
    is_true,
    outline,
    read_bytes,
    stated_size,
)
from recaffe.formats.label_map import Classes, plain_name

_Entry = dict[str, Any]


class CocoFile:
    def __init__(self, path: Path) -> None:
        content = _parse(read_bytes(path))
        self._is_whole_set = "images" in content
        if not self._is_whole_set and not {"annotation", "annotations", "image"} & content.keys():
            raise Error('this is not COCO\'s JSON: it has neither "images" nor "annotation"')
        self._categories = {
            _key(each.get("id")): plain_name(str(each.get("name", "")))
            for each in _entries(content, "categories")
        }
        self._objects: dict[str, list[_Entry]] = defaultdict(list)
        for each in _entries(content, "annotations") + _entries(content, "annotation"):
            self._objects[_key(each.get("image_id")) if self._is_whole_set else ""].append(each)
        self._only_image = content["image"] if isinstance(content.get("image"), dict) else {}
        self._images = _entries(content, "images")
        self._by_base_name: dict[str, list[_Entry]] = defaultdict(list)
        for image in self._images:
            self._by_base_name["".join(_parts(image.get("file_name"))[-1:])].append(image)
        self._labels: dict[str, int] | None = None
        if self._is_whole_set:
            self._check_ids()

    def file_names(self) -> list[str]:
        return [str(image.get("file_name")) for image in self._images]

    def annotations(self, picture: str, classes: Classes) -> Annotations:
        """Those of the picture that a list names so."""
        image = self._find(picture) if self._is_whole_set else self._only_image
        entries = self._objects.get(_key(image.get("id")) if self._is_whole_set else "", [])
        objects = []
        for number, entry in enumerate(entries, 1):
            place = f"annotation {str(entry.get('id', number))[:40]}"
            if self._is_whole_set:
                place += f", of {picture!r}"
            try:
                label, corners = self._label(entry.get("category_id"), classes), _corners(entry)
            except Error as error:
                raise Error(f"{place}: {error}") from None
            objects.append(Marked(place, label, corners, is_true(entry.get("iscrowd"))))
        return Annotations(objects, stated_size(image.get("height"), image.get("width")))

    def _check_ids(self) -> None:
        known = set()
        for image in self._images:
            if not isinstance(image.get("file_name"), str) or image.get("id") is None:
                raise Error(f'one of its "images" lacks a file_name or an id: {str(image)[:80]}')
            if _key(image["id"]) in known:
                raise Error(f"two of its images have the id {str(image['id'])[:40]}")
            known.add(_key(image["id"]))
        if strays := self._objects.keys() - known:
            raise Error(f"an annotation has image_id {min(strays)[:40]}, which no image has")

    def _find(self, picture: str) -> _Entry:
        """The image whose path ends most like the picture's. Tools keep paths of their own."""
        wanted = _parts(picture)[::-1]

        def likeness(image: _Entry) -> tuple[int, bool]:
            parts = _parts(image["file_name"])[::-1]
            same = [a == b for a, b in zip(wanted, parts, strict=False)]
            return [*same, False].index(False), parts == wanted

        found = sorted(self._by_base_name.get("".join(wanted[:1]), []), key=likeness)
        if not found:
            raise Error(f"none of its images has the file_name {picture!r}")
        if len(found) > 1 and likeness(found[-1]) == likeness(found[-2]):
            raise Error(f"several of its images have a file_name like {picture!r}")
        return found[-1]

    def _label(self, category: object, classes: Classes) -> int:
        if self._labels is None:
            self._labels = self._match_categories(classes)
        key = _key(category)
        if key in self._labels:
            return self._labels[key]
        if self._categories and key not in self._categories:
            raise Error(f'its category_id, {key[:40]}, is not among the "categories"')
        return classes.named(self._categories.get(key, key))

    def _match_categories(self, classes: Classes) -> dict[str, int]:
        """Labels by category_id. One way of finding them serves for all, so that none is mixed up.

        A label map may name categories, or show their names and have their ids for names, as
        SSD's map for COCO does.
        """
        used = {_key(each.get("category_id")) for group in self._objects.values() for each in group}
        names = {key: self._categories.get(key) for key in used}
        ways = [
            {key: table[name] for key, name in names.items() if name and name in table}
            for table in (classes.by_name, classes.by_display_name)
        ]
        by_id = {key: classes.by_name[key] for key in used & classes.by_name.keys()}
        best = max(ways, key=len)
        return by_id if len(by_id) > len(best) and best.items() <= by_id.items() else best


def _parse(content: bytes) -> _Entry:
    try:
        parsed = json.loads(as_text(content), strict=False)
    except (ValueError, RecursionError) as error:
        raise Error(f"this is not well-formed JSON: {error}") from None
    return parsed if isinstance(parsed, dict) else {}


def _entries(content: _Entry, name: str) -> list[_Entry]:
    entries = content.get(name) or []
    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        raise Error(f'"{name}" must be a list of objects')
    return entries


def _key(value: object) -> str:
    """An id, which one file may write as 7, 7.0 and "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _parts(name: object) -> list[str]:
    return [part for part in plain_name(str(name)).replace("\\", "/").split("/") if part != "."]


def _corners(entry: _Entry) -> tuple[float, ...]:
    box, polygons = entry.get("bbox"), entry.get("segmentation")
    if isinstance(box, list) and len(box) == 4:
        x, y, width, height = (finite(value, "a value of its bbox") for value in box)
        return x, y, x + width, y + height
    if not box and isinstance(polygons, list) and all(isinstance(p, list) for p in polygons):
        points = [finite(value, "a point of its segmentation") for p in polygons for value in p]
        if points and not any(len(polygon) % 2 for polygon in polygons):
            return outline(points)
    raise Error("its bbox must be four numbers: x, y, width and height")

"""The list of a detection set: on each line a picture, and the file that has its boxes."""

import re
from pathlib import Path
from typing import NamedTuple

from recaffe.errors import Error
from recaffe.formats.annotations.coco import CocoFile
from recaffe.formats.annotations.common import Annotations
from recaffe.formats.annotations.voc import read_voc
from recaffe.formats.annotations.yolo import TextReader, are_yolo_files
from recaffe.formats.label_map import Classes
from recaffe.formats.lists import ListedFiles, read_rows

LABEL_TYPES = ("xml", "json", "txt", "yolo")
_PICTURE = r"\.(?:jpe?g|jpe|png|bmp|p[bgnp]m|tiff?|webp|gif|jp2)"
#: Ways to read a line as two paths, or as one. Paths may have spaces in them.
_LINE_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        r'"([^"]+)"[\s,;]*"?([^"]*)"?',
        rf'(.+?{_PICTURE})\s*[\s,;]\s*"?([^"]+\.(?:xml|json|txt))"?',
        rf"(.+{_PICTURE})[,;]?()",
        rf"(.+{_PICTURE})\s+(.+)",
        r"(\S+)\s*(.*)",
    )
]
_FOLDERS = {"xml": ("Annotations", "annotations"), "json": ("annotations",), "txt": ("labels",)}


class ListedPair(NamedTuple):
    name: str
    #: The rest of the line, which may be empty.
    annotation: str
    line: int


def read_pair_list(path: Path) -> list[ListedPair]:
    """The lines of a list. COCO's JSON for a whole set is its own list, of all its pictures."""
    if path.suffix.lower() == ".json":
        try:
            names = CocoFile(path).file_names()
        except Error as error:
            raise Error(f"{path}: {error}") from None
        pairs = [ListedPair(name, str(path.absolute()), i) for i, name in enumerate(names, 1)]
    else:
        pairs = []
        for number, line in read_rows(path):
            match = next(filter(None, (form.fullmatch(line) for form in _LINE_FORMS)))
            pairs.append(ListedPair(match[1], match[2], number))
    if not pairs:
        raise Error(f"the list {path} is empty")
    return pairs


class AnnotationFiles:
    """Finds and reads the annotations of a list's pictures, in whichever format they are."""

    def __init__(
        self, pairs: list[ListedPair], files: ListedFiles, label_type: str, classes: Classes | None
    ) -> None:
        self._label_type, self._classes = label_type, classes
        #: Each line's file, or None if there is none, which means no boxes.
        self.paths = {pair: self._find(pair, files) for pair in pairs}
        texts = (path for path in self.paths.values() if path and self._kind(path) == "txt")
        self._text = TextReader(classes, label_type == "yolo" or are_yolo_files(texts))
        self._coco: dict[Path, CocoFile | Error] = {}

    def read(self, pair: ListedPair) -> Annotations:
        path = self.paths[pair]
        if path is None:
            return Annotations([])
        kind = self._kind(path)
        if kind == "txt":
            return self._text.read(path)
        if kind not in LABEL_TYPES:
            raise Error("its name does not say which format it has. Give -label_type.")
        if self._classes is None:
            raise Error("its classes need -label_map_file. create_label_map makes one.")
        if kind == "xml":
            return read_voc(path, self._classes)
        return self._coco_file(path).annotations(pair.name, self._classes)

    def _kind(self, path: Path) -> str:
        return self._label_type.replace("yolo", "txt") or path.suffix.lower().removeprefix(".")

    def _coco_file(self, path: Path) -> CocoFile:
        """A file for many pictures is parsed once, even if it is faulty."""
        found = self._coco.get(path)
        if found is None:
            try:
                found = CocoFile(path)
            except Error as error:
                found = error
            if isinstance(found, Error) or len(found.file_names()) > 1:
                self._coco[path] = found
        if isinstance(found, Error):
            raise Error(str(found))
        return found

    def _find(self, pair: ListedPair, files: ListedFiles) -> Path | None:
        """The file that the line names; or else one beside the picture, or where tools put it."""
        try:
            if pair.annotation:
                return files.find(pair.annotation)
            picture = files.find(pair.name)
        except Error:
            return None
        for kind in [self._kind(picture)] if self._label_type else _FOLDERS:
            parts = picture.with_suffix(f".{kind}").parts
            places = [i for i, part in enumerate(parts) if part in ("images", "JPEGImages")][-1:]
            moved = [(*parts[:i], to, *parts[i + 1 :]) for i in places for to in _FOLDERS[kind]]
            if found := next(filter(Path.is_file, (Path(*p) for p in [parts, *moved])), None):
                return found
        return None

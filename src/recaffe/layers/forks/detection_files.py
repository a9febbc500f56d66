"""The files of a detection benchmark: the list of its images, and a detector's results."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recaffe.errors import Error, printable
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.files import atomic_file, resolve
from recaffe.formats.label_map import read_label_map
from recaffe.formats.lists import name_and_counts, read_rows
from recaffe.layers.forks.ssd_boxes import check_resize, in_pixels

_FORMATS = ("VOC", "COCO", "ILSVRC")


class SizedImage(NamedTuple):
    name: str
    height: int
    width: int


def read_sizes(name: str, named_in: str | None) -> list[SizedImage]:
    """A `name_size_file`, as `get_image_size` writes it."""
    path, images = resolve(name, named_in), []
    for number, line in read_rows(path):
        fields = name_and_counts(line, 2)
        if fields is None or not all(fields[1]):
            raise Error(
                f"{path}:{number}: '{printable(line[:80])}' is not a name, a height and a width"
            )
        images.append(SizedImage(fields[0], *fields[1]))
    if not images:
        raise Error(f"the list {path} is empty")
    return images


class _Found(NamedTuple):
    image: str
    label: int
    score: float
    #: x, y, width and height, in pixels.
    box: list[float]

    @property
    def numbers(self) -> str:
        """The score and the corners. SSD cuts the corner and the size to whole pixels apart."""
        x, y, width, height = map(int, self.box)
        return f"{self.score:g} {x} {y} {x + width} {y + height}"


class ResultFiles:
    """Collects the detections of one image after another, and writes them after the last."""

    def __init__(self, param: pb.SaveOutputParameter, labels: list[int], named_in: str | None):
        """`labels` are the classes that can be found."""
        for name in ("label_map_file", "name_size_file"):
            if not getattr(param, name):
                raise Error(f"save_output_param has no {name}")
        self._format, self._resize = param.output_format, param.resize_param
        if self._format not in _FORMATS:
            raise Error(f"output_format must be one of {', '.join(_FORMATS)}, not {self._format!r}")
        check_resize(self._resize)
        self._folder, self._prefix = (
            Path(param.output_directory).absolute(),
            param.output_name_prefix,
        )
        self._images = read_sizes(param.name_size_file, named_in)
        if param.HasField("num_test_image"):
            if not 0 < param.num_test_image <= len(self._images):
                raise Error(
                    f"num_test_image is {param.num_test_image}, but name_size_file lists "
                    f"{len(self._images)} images"
                )
            del self._images[param.num_test_image :]
        label_map = read_label_map(resolve(param.label_map_file, named_in))
        names = {item.label: item.name for item in label_map.item}
        if missing := [label for label in labels if label not in names]:
            raise Error(f"{printable(param.label_map_file)} has no name for class {missing[0]}")
        self._names = {label: names[label] for label in labels}
        #: The place in the list of the next image.
        self.position = 0
        self._found: list[np.ndarray] = []

    def go_to(self, position: int) -> None:
        """Nothing is written for a round that began in another process."""
        self.position, self._found = position % len(self._images), []

    def add(self, found: list[np.ndarray]) -> None:
        """Take DetectionOutput's rows for each image of a batch."""
        whole = None
        for rows in found:
            self._found.append(rows.copy())
            self.position += 1
            if self.position == len(self._images):
                whole = self._found if len(self._found) == len(self._images) else whole
                self.go_to(0)
        if whole is not None:
            self._write(list(self._in_pixels(whole)))

    def _in_pixels(self, found: list[np.ndarray]) -> Iterator[_Found]:
        for image, rows in zip(self._images, found, strict=True):
            rows = rows[np.isfinite(rows).all(axis=1)]
            boxes = in_pixels(rows[:, 3:], image.height, image.width, self._resize)
            boxes[:, 2:] -= boxes[:, :2]
            rounded = np.floor(boxes * 100 + 0.5).astype(float) / 100
            for (label, score), box in zip(rows[:, 1:3].tolist(), rounded.tolist(), strict=True):
                yield _Found(image.name, int(label), score, box)

    def _write(self, found: list[_Found]) -> None:
        files: dict[str, list[str]] = {}
        if self._format == "VOC":
            files = {f"{name}.txt": [] for name in self._names.values()}
            for each in found:
                files[f"{self._names[each.label]}.txt"].append(f"{each.image} {each.numbers}\n")
        elif self._format == "ILSVRC":
            files[".txt"] = [f"{each.image} {each.label} {each.numbers}\n" for each in found]
        else:
            records = ",\n".join(json.dumps(self._record(each)) for each in found)
            files[".json"] = [f"[\n{records}\n]\n"]
        try:
            os.makedirs(self._folder, exist_ok=True)
        except (OSError, ValueError) as error:
            raise Error(f"cannot make the folder {printable(str(self._folder))}: {error}") from None
        for ending, lines in files.items():
            # A class may be called "tv/monitor".
            name = self._prefix + re.sub(r"[/\\]", "_", ending)
            with atomic_file(self._folder / name) as path:
                path.write_bytes("".join(lines).encode("utf-8", "surrogateescape"))

    def _record(self, found: _Found) -> dict[str, object]:
        return {
            "image_id": _identifier(found.image),
            "category_id": _identifier(self._names[found.label]),
            "bbox": found.box,
            "score": float(f"{found.score:.9g}"),
        }


def _identifier(name: str) -> int | str:
    """COCO's tools want numbers."""
    return int(name) if re.fullmatch(r"[0-9]{1,18}", name) else name

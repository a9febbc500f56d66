"""The sample of Fashion-MNIST that ships with the package, and the templates beside it."""

import contextlib
import weakref
from importlib import resources
from pathlib import Path
from string import Template

from recaffe.errors import Error
from recaffe.formats.idx import LabelledImages

#: It may lie in a zip file.
_SHIPPED = resources.files("recaffe.example")
CLASS_NAMES = (
    *("t-shirt", "trouser", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "boot"),
)


def sample_images(part: str, folder: Path | None = None) -> LabelledImages:
    """The part "train" or "t10k" of the sample, or of the IDX files in another folder."""
    place = folder or _SHIPPED / "fashion_mnist"
    files = []
    for kind, axes in (("images", 3), ("labels", 1)):
        names = [f"{part}-{kind}{mark}idx{axes}-ubyte{end}" for mark in "-." for end in ("", ".gz")]
        found = [place / name for name in names if (place / name).is_file()]
        if not found:
            raise Error(f"{place} has no {names[0]} or {names[1]}")
        files.append(found[0])
    copies = contextlib.ExitStack()
    images = LabelledImages(*[copies.enter_context(resources.as_file(file)) for file in files])
    weakref.finalize(images, copies.close)
    return images


def shipped_text(name: str, /, **values: object) -> str:
    """A file of this folder, with the values in place of its `$names`."""
    return Template((_SHIPPED / name).read_text(encoding="utf-8")).substitute(values)

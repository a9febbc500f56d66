"""The sample of Fashion-MNIST that ships with the package, and the templates beside it."""

from pathlib import Path
from string import Template

from recaffe.errors import Error
from recaffe.formats.idx import LabelledImages

_SHIPPED = Path(__file__).parent
CLASS_NAMES = (
    *("t-shirt", "trouser", "pullover", "dress", "coat"),
    *("sandal", "shirt", "sneaker", "bag", "boot"),
)


def sample_images(part: str, folder: Path | None = None) -> LabelledImages:
    """The part "train" or "t10k" of the sample, or of the IDX files in another folder."""
    folder = folder or _SHIPPED / "fashion_mnist"
    files = []
    for kind, axes in (("images", 3), ("labels", 1)):
        names = [f"{part}-{kind}{mark}idx{axes}-ubyte{end}" for mark in "-." for end in ("", ".gz")]
        found = [folder / name for name in names if (folder / name).is_file()]
        if not found:
            raise Error(f"{folder} has no {names[0]} or {names[1]}")
        files.append(found[0])
    return LabelledImages(*files)


def shipped_text(name: str, /, **values: object) -> str:
    """A file of this folder, with the values in place of its `$names`."""
    return Template((_SHIPPED / name).read_text(encoding="utf-8")).substitute(values)

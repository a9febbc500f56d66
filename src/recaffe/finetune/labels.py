"""A file of class names, one a line."""

import re
from collections.abc import Sequence
from pathlib import Path

from recaffe.formats.files import open_input


def write_labels(path: Path, names: Sequence[str]) -> None:
    path.write_bytes("".join(f"{name}\n" for name in names).encode("utf-8", "surrogateescape"))


def read_labels(path: str | Path) -> list[str]:
    with open_input(path) as file:
        text = file.read().decode("utf-8-sig", "surrogateescape")
    return re.split(r"\r?\n", text.rstrip("\r\n"))

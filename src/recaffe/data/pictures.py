"""Finding the pictures that a path stands for."""

import os
from collections.abc import Iterator
from pathlib import Path

from recaffe.errors import Error, printable
from recaffe.formats.files import resolve
from recaffe.formats.lists import ListedFiles, read_image_list

_EXTENSIONS = "bmp gif jfif jp2 jpe jpeg jpg pbm pgm png pnm ppm ras tif tiff webp".split()  # noqa: SIM905
#: What archivers and file servers leave beside the files that they were given.
_LITTER = ("__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini")


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _LITTER


def is_picture(path: Path) -> bool:
    return path.suffix[1:].lower() in _EXTENSIONS


def files_under(folder: Path) -> list[Path]:
    """All that are not hidden, at any depth, in order. Links to folders are not followed."""

    def walk() -> Iterator[Path]:
        for parent, folders, names in os.walk(folder, onerror=_raise):
            folders[:] = [name for name in folders if not is_hidden(name)]
            yield from (Path(parent, name) for name in names if not is_hidden(name))

    return sorted(path for path in walk() if path.is_file() or not path.exists())


def _raise(error: OSError) -> None:
    raise Error(f"cannot read the folder {printable(str(error.filename))}: {error.strerror}.")


def find_pictures(name: str, limit: int | None = None) -> list[Path]:
    """A picture, those under a folder, or those that a text file lists.

    With a `limit` they are evenly spread, since pictures are often sorted by class.
    """

    def chosen(count: int) -> list[int]:
        taken = min(count, limit or count)
        return [index * count // taken for index in range(taken)]

    source = resolve(name)
    if source.is_dir():
        found = list(filter(is_picture, files_under(source)))
        if not found:
            raise Error(f"there are no pictures in the folder {printable(name)}.")
        return [found[index] for index in chosen(len(found))]
    if is_picture(source):
        return [source]
    images, files, paths = read_image_list(source), ListedFiles(source), []
    for image in (images[index] for index in chosen(len(images))):
        try:
            paths.append(files.find(image.name))
        except Error as error:
            raise Error(f"{printable(name)}:{image.line}: {error}") from None
    return paths

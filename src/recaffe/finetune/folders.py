"""A folder of class folders, as lists of pictures to train on and to test with."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from recaffe.backends.cpu.threads import thread_count
from recaffe.data.pictures import files_under, is_hidden, is_picture
from recaffe.errors import Error, printable, warn
from recaffe.formats.files import resolve
from recaffe.formats.images import decode_image, read_image_bytes

Labelled = list[tuple[Path, int]]
#: For each class, its pictures with a digest of each.
_Classes = dict[str, dict[Path, bytes]]
_VALIDATION = ("val", "valid", "validation")
_NAMES_SHOWN = 5
_AT_ONCE = 64


@dataclass(frozen=True)
class Dataset:
    classes: list[str]
    train: Labelled
    test: Labelled


def read_dataset(
    data: str, test_data: str | None, share: float, seed: int, on_checked: Callable[[int], object]
) -> Dataset:
    """Without `test_data`, this share of each class is held out. Every picture is decoded once."""
    root, test_root = _parts(_folder(data), None if test_data is None else _folder(test_data))
    found = _classes(root, on_checked)
    if len(found) < 2:
        raise Error(
            f"{printable(str(root))} has pictures of {len(found)} class(es). It needs a folder for "
            "each of two or more, named after the class, with its pictures inside."
        )
    classes = list(found)
    if test_root is None:
        train, test = _divided(found, share, seed)
        if not test:
            raise Error("every class has only one picture, so none can be held out to test with.")
    else:
        others = _classes(test_root, on_checked)
        if unknown := [name for name in others if name not in found]:
            raise Error(f"there is nothing to train on for the test classes {_some(unknown)}.")
        if not others:
            raise Error(f"{printable(str(test_root))} has no class folders with pictures.")
        train, test = (
            [(path, classes.index(name)) for name, paths in part.items() for path in paths]
            for part in (found, others)
        )
    tested = {label for _, label in test}
    if untested := [name for label, name in enumerate(classes) if label not in tested]:
        warn(f"no picture is left to test these classes with: {_some(untested)}.")
    return Dataset(classes, train, test)


def _folder(name: str) -> Path:
    path = resolve(name)
    if not path.is_dir():
        raise Error(f"{printable(name)} is not a folder. It should hold one for each class.")
    return path.resolve()


def _subfolders(root: Path) -> list[Path]:
    return sorted(path for path in root.iterdir() if path.is_dir() and not is_hidden(path.name))


def _parts(root: Path, test_root: Path | None) -> tuple[Path, Path | None]:
    """A set that comes divided has `train` and the like where the classes would be."""
    parts = {path.name.lower(): path for path in _subfolders(root)}
    train = parts.get("train") or parts.get("training")
    if not (train and _subfolders(train)) or any(map(is_picture, train.iterdir())):
        return root, test_root
    test_root = test_root or next((parts[name] for name in _VALIDATION if name in parts), None)
    if unused := [path.name for path in parts.values() if path not in (train, test_root)]:
        warn(f"the classes are those in {train.name!r}. Left unused: {_some(unused)}.")
    return train, test_root


def _classes(root: Path, on_checked: Callable[[int], object]) -> _Classes:
    strays = [path for path in root.iterdir() if not (path.is_dir() or is_hidden(path.name))]
    classes: _Classes = {}
    empty = []
    for folder in _subfolders(root):
        files = files_under(folder)
        strays += [path for path in files if not is_picture(path)]
        if usable := _usable(list(filter(is_picture, files)), on_checked):
            classes[folder.name] = usable
        else:
            empty.append(folder.name)
    if strays:
        names = sorted(str(path.relative_to(root)) for path in strays)
        warn(f"skipping {len(names)} file(s) that are not pictures of a class: {_some(names)}.")
    if empty:
        warn(f"leaving out the folders that have no pictures: {_some(empty)}.")
    return classes


def _usable(paths: Sequence[Path], on_checked: Callable[[int], object]) -> dict[Path, bytes]:
    usable = {}
    with ThreadPoolExecutor(thread_count()) as pool:
        for start in range(0, len(paths), _AT_ONCE):  # so that Ctrl-C has little to wait for
            some = paths[start : start + _AT_ONCE]
            for path, result in zip(some, pool.map(_digest, some), strict=True):
                if isinstance(result, Error):
                    warn(f"skipping {printable(str(path))}: {result}")
                else:
                    usable[path] = result
            on_checked(len(some))
    return usable


def _digest(path: Path) -> bytes | Error:
    if any(letter in str(path) for letter in "\r\n\ufeff"):
        return Error("a list cannot hold a path with a line break or a byte-order mark")
    try:
        content = read_image_bytes(path)
        decode_image(content, False)
    except Error as error:
        return error
    return hashlib.sha256(content).digest()


def _divided(classes: _Classes, share: float, seed: int) -> tuple[Labelled, Labelled]:
    """Each class keeps a picture to train on. One that has a copy is the last to be held out."""
    rng = np.random.default_rng(seed)
    copies = Counter(digest for pictures in classes.values() for digest in pictures.values())
    train: Labelled = []
    test: Labelled = []
    # Rounding the running total makes the whole come out right, too.
    totals = np.rint(share * np.cumsum([0, *map(len, classes.values())]))
    for label, (pictures, wanted) in enumerate(zip(classes.values(), np.diff(totals), strict=True)):
        paths = list(pictures)
        paths = [paths[index] for index in rng.permutation(len(paths))]
        has_copy = {path: copies[digest] > 1 for path, digest in pictures.items()}
        paths.sort(key=has_copy.__getitem__)
        count = min(max(int(wanted), 1), len(paths) - 1)
        test += [(path, label) for path in sorted(paths[:count])]
        train += [(path, label) for path in sorted(paths[count:])]
    return train, test


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(map(repr, names[:_NAMES_SHOWN])) + (f" and {more} more" if more > 0 else "")

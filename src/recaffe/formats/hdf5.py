"""What HDF5 weights and solver states share: opening, saving, and numbered arrays."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from recaffe.errors import Error
from recaffe.formats.files import PathLike, atomic_file
from recaffe.formats.limits import MAX_ENTRIES
from recaffe.formats.stored import as_float32, check_shape
from recaffe.formats.wire import Malformed

_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def is_hdf5(file: BinaryIO) -> bool:
    file.seek(0)
    return file.read(len(_SIGNATURE)) == _SIGNATURE


@contextlib.contextmanager
def reading(file: BinaryIO, subject: str) -> Iterator[Any]:
    """The root group. The many ways in which h5py reports damage become an `Error`."""
    import h5py

    try:
        with h5py.File(file, "r") as root:
            yield root
    except Error:
        raise
    except (
        Malformed,
        OSError,
        RuntimeError,
        LookupError,
        ValueError,
        TypeError,
        OverflowError,
    ) as e:
        state = "cut off" if "truncated" in str(e) else "damaged"
        raise Error(f"{subject} is an HDF5 file that is {state}: {e}.") from None


@contextlib.contextmanager
def writing(path: PathLike) -> Iterator[Any]:
    """The root group of a new file. It is built in memory, since HDF5 can crash on a full disk."""
    import h5py

    image = io.BytesIO()
    with h5py.File(image, "w") as root:
        yield root
    with atomic_file(path) as temporary:
        temporary.write_bytes(image.getbuffer())


def members(group: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """A group's subgroups and its datasets, by name. Nothing outside the file is followed."""
    import h5py

    groups, datasets = {}, {}
    for name in group:
        if isinstance(group.get(name, getlink=True), h5py.ExternalLink):
            raise Malformed(f"{name!r} is a link to another file")
        member = group[name]
        if isinstance(member, h5py.Group):
            groups[name] = member
        elif isinstance(member, h5py.Dataset):
            if member.is_virtual or member.external:
                raise Malformed(f"{name!r} keeps its values in another file")
            datasets[name] = member
    return groups, datasets


def numbered_arrays(datasets: dict[str, Any]) -> list[np.ndarray | None]:
    """The datasets named 0, 1, 2, ... as float32, with None for gaps."""
    numbered = {int(name): dataset for name, dataset in datasets.items() if name.isdecimal()}
    count = max(numbered, default=-1) + 1
    if count > MAX_ENTRIES:
        raise Malformed(f"a blob has the number {count - 1}")
    return [read_array(numbered[index]) if index in numbered else None for index in range(count)]


def read_array(dataset: Any) -> np.ndarray:
    if dataset.shape is None or dataset.dtype.kind not in "fiu":
        raise Malformed(f"{dataset.name!r} does not hold numbers")
    check_shape(dataset.shape)
    return as_float32(np.asarray(dataset[()]))

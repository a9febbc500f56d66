"""A net's dictionaries, which notice writes that a plain one would keep to itself."""

from collections import OrderedDict
from typing import Any

import numpy as np

from recaffe.errors import warn


class Watched(OrderedDict):
    """It prints as an OrderedDict, and its copies are such."""

    def copy(self) -> Any:
        return OrderedDict(self)

    def __or__(self, other: Any) -> Any:
        return self.copy() | other

    def __ror__(self, other: Any) -> Any:
        return other | self.copy()

    def __reduce__(self) -> Any:
        return OrderedDict, (list(self.items()),)

    def __repr__(self) -> str:
        return repr(self.copy())


class BlobsByName(Watched):
    """`net.blobs`. As in pycaffe, the net does not read it."""

    def __setitem__(self, name: str, value: Any) -> None:
        if name in self and isinstance(value, np.ndarray | list | float | int):
            warn(
                f"assigning to net.blobs[{name!r}] does not change the net. Copy into the blob: "
                f"net.blobs[{name!r}].data[...] = array."
            )
        super().__setitem__(name, value)


class ParamsByName(Watched):
    """`net.params`, likewise."""

    def __setitem__(self, name: str, value: Any) -> None:
        if name in self and value is not self[name]:
            warn(
                f"assigning to net.params[{name!r}] does not change the net. Copy into each blob: "
                f"net.params[{name!r}][0].data[...] = array."
            )
        super().__setitem__(name, value)

"""The numbers behind a blob: a host copy, a backend's own copy, and which of them is current.

The host copy is flat and in Caffe's axis order. A backend may keep one more, in a `Layout` of its
choice: channels-last, packed in panels, or on a GPU. A copy is converted only when it is asked for
and the other is newer. When neither is current the contents are zeros that nobody has written yet.

User code reaches the host copy through `lend`. While such an array lives, the user may read or
write it whenever they have control, so whoever passes control calls `hand_to_user` and
`take_from_user`.
"""

import contextlib
import itertools
import threading
import weakref
from typing import Any, Protocol

import numpy as np

from recaffe.backends import allocation
from recaffe.backends.locks import new_lock
from recaffe.errors import Error


class Memory:
    """Room for `capacity` numbers in each copy. A lean plan has several storages take turns."""

    __slots__ = ("capacity", "host", "native")

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.host: np.ndarray | None = None
        #: A buffer that belongs to `Layout.bind`.
        self.native: Any = None


class Layout(Protocol):
    """How a backend arranges its own copy. Equal layouts are the same arrangement."""

    def bind(self, memory: Memory) -> Any:
        """A copy with undefined contents, in `memory.native` if that is large enough."""

    def pack(self, host: np.ndarray, native: Any) -> None:
        """Fill `native` from the start of the flat array `host`."""

    def unpack(self, native: Any, host: np.ndarray) -> None:
        """The reverse of `pack`."""

    def clear(self, native: Any) -> None:
        """Fill `native` with zeros."""


class _Lease:
    """The base of every array given to user code. It lives until the last view of them dies."""

    def __init__(self, buffer: np.ndarray) -> None:
        self.buffer = buffer
        self.__array_interface__ = buffer.__array_interface__


class _Handover(threading.local):
    def __init__(self) -> None:
        #: Lent storages whose host copy has fallen behind since the user last had control.
        self.behind: list[Storage] = []


_handover = _Handover()
_versions = itertools.count(1)
_turn = 0


def take_from_user() -> None:
    """Note that user code has run, and may have written to the arrays it holds."""
    global _turn
    _turn = next(_versions)


def hand_to_user() -> None:
    """Bring up to date every array that user code holds."""
    behind = _handover.behind
    while behind:
        storage = behind.pop()
        if storage.held:
            storage.read_host()


class Storage:
    """`capacity` numbers, shared by every alias of a blob's data or diff."""

    def __init__(self, capacity: int, dtype: Any, parameter: bool = False) -> None:
        self.capacity = capacity
        self.dtype = dtype
        self.parameter = parameter
        self.memory = Memory(capacity)
        self.host: np.ndarray | None = None
        self.host_address = 0
        self.host_current = False
        self.layout: Layout | None = None
        self.native: Any = None
        self.native_current = False
        #: Changes whenever the contents may have. No two storages ever share a version.
        self.version = next(_versions)
        #: What backends have computed from the contents, each under a key of their choice.
        self.derived: dict[Any, Any] = {}
        #: Why user code may not see the contents, if a lean plan has given them up.
        self.dropped: str | None = None
        #: Whether user code may have written to the host copy without our having noticed.
        self.exposed = False
        #: Whether readable blobs lie inside the backend's copy, which must then not be packed over.
        self.has_guests = False
        self._lease: weakref.ref[_Lease] | None = None
        self._checked_turn = -1
        self._shadow: np.ndarray | None = None
        self._watched = False
        self._as_watched: np.ndarray | None = None
        #: Held while converting or deriving: nets in several threads may share their weights.
        self.lock = new_lock(self) if parameter else contextlib.nullcontext()

    @property
    def held(self) -> bool:
        """Whether user code still holds an array from `lend`."""
        return self._lease is not None and self._lease() is not None

    @property
    def is_zero(self) -> bool:
        """Whether the contents are known to be zeros, so that adding to them is overwriting."""
        return not (self.host_current or self.native_current)

    def read_host(self) -> np.ndarray:
        """The host copy, brought up to date."""
        if self.host_current and self.host is not None:
            return self.host
        with self.lock:
            fresh = self.memory.host is None
            host = self._host_buffer()
            if self.layout is not None and self.native_current:
                self.layout.unpack(self.native, host)
            elif not (fresh or self.host_current):
                host.fill(0)
            self.host_current = True
            return host

    def write_host(self) -> np.ndarray:
        """The host copy, to be overwritten."""
        host = self._host_buffer() if self.host is None else self.host
        self.host_current = True
        self.native_current = False
        self._shadow = None
        self.version = next(_versions)
        return host

    def read_native(self, layout: Layout) -> Any:
        """The copy in `layout`, brought up to date."""
        if self.exposed:
            self.notice_user_writes()
        if self.native_current and (self.layout is layout or self.layout == layout):
            return self.native
        with self.lock:
            if self.layout != layout or self.has_guests:
                if self.native_current:
                    self.read_host()
                self._bind(layout)
            if not self.native_current:
                if self.host_current and self.host is not None:
                    layout.pack(self.host, self.native)
                else:
                    layout.clear(self.native)
                self.native_current = True
            if self.parameter and not self.exposed:
                self._release_host()
            return self.native

    def write_native(self, layout: Layout) -> Any:
        """The copy in `layout`, to be overwritten."""
        if self.layout is not layout and self.layout != layout:
            self._bind(layout)
        self.wrote_native()
        return self.native

    def wrote_native(self) -> None:
        """Record that the backend's copy is now the only current one."""
        if self.exposed:
            self._shadow = None
            self.exposed = self.held
            if self.exposed:
                _handover.behind.append(self)
        self.native_current = True
        self.host_current = False
        self.version = next(_versions)

    def wrote(self, host: bool, native: bool) -> None:
        """Record that these copies have been overwritten, with the same contents if both."""
        if host:
            self.write_host()
            self.native_current = native
            self._checked_turn = -1
        else:
            self.wrote_native()

    def clear(self) -> None:
        """Become zeros, without touching memory unless user code is watching it."""
        if self.exposed and self.held:
            self.write_host().fill(0)
        else:
            self.exposed = self.host_current = self.native_current = False
            self.version = next(_versions)

    def lend(self) -> np.ndarray:
        """The host copy, for user code to keep as long as it likes."""
        if self.dropped is not None:
            raise Error(self.dropped)
        with self.lock:
            host = self.read_host()
            if self._watched and self._as_watched is None:
                self._as_watched = host.copy()
            lease = None if self._lease is None else self._lease()
            if lease is None:
                lease = _Lease(host)
                self._lease = weakref.ref(lease)
            self.exposed = True
            self._checked_turn = -1
        return np.asarray(lease)

    def watch(self) -> None:
        """Take the present contents as those that `unchanged` compares with."""
        self._watched = True
        self._as_watched = self.read_host().copy() if self.held else None

    def unchanged(self) -> bool:
        """Whether user code has at most read the contents since `watch`."""
        before = self._as_watched
        return self._watched and (before is None or before.tobytes() == self.read_host().tobytes())

    def notice_user_writes(self) -> None:
        """Outdate whatever was made from the host copy, if user code may have changed it."""
        if not self.exposed or self._checked_turn == _turn:
            return
        with self.lock:
            turn, held = _turn, self.held
            host = self.host if self.exposed and self.host_current else None
            if host is not None and not self._matches_shadow(host):
                self.write_host()
                # Comparing costs less than packing, but only weights tend to stay as they were.
                if held and self.parameter:
                    self._shadow = host.copy()
            if not held:
                self.exposed = False
                self._shadow = None
            self._checked_turn = turn

    def move_to(self, memory: Memory) -> None:
        """Give up the contents, and use `memory` from now on."""
        self.memory, self.has_guests = memory, False
        self.host = self.layout = self.native = self._lease = None
        self.clear()

    def _matches_shadow(self, host: np.ndarray) -> bool:
        bits = f"u{host.itemsize}"
        return self._shadow is not None and np.array_equal(self._shadow.view(bits), host.view(bits))

    def _host_buffer(self) -> np.ndarray:
        if self.host is None:
            if self.memory.host is None:
                self.memory.host = allocation.allocate(self.memory.capacity, self.dtype)
            self.host_address = self.memory.host.ctypes.data
            self.host = self.memory.host[: self.capacity]
        return self.host

    def _release_host(self) -> None:
        self.host_current = False
        self.host = self.memory.host = None

    def _bind(self, layout: Layout) -> None:
        if self.has_guests:
            self.memory.native, self.has_guests = None, False
        self.native_current, self.layout = False, None
        self.native = layout.bind(self.memory)
        self.layout = layout

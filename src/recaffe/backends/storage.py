"""The boundary between scripts and backends: the numbers of a blob, and which copies are current.

The host copy is flat and in Caffe's order. A backend asks for others, in a `Layout` of its choice:
channels-last, packed in panels, or on a GPU. A copy is made only when it is asked for. With none
current, the contents are zeros.

Scripts get the host copy from `lend`, and may then write to it whenever they have control. So
every read begins with `notice_writes`, and whoever writes another copy ends with `publish`.

The contents may also be owed by a `Pending`, which is told before they are read, and before a
parameter that it needs is changed or lent.

Each change of state is one assignment to `current`, made after the version has moved on. An
interruption between any two lines therefore leaves a storage that is right.
"""

import itertools
import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Protocol

import numpy as np

from recaffe.backends import allocation
from recaffe.errors import Error
from recaffe.locks import Lock

_versions = itertools.count(1)
#: Gets a new number whenever any parameter gets a new version, or is lent.
parameter_clock = [0]
#: Nets in several threads may share their parameters, and find the same copy missing.
_parameters = Lock()


class Buffer:
    """One copy. `layout` is `None` for the host's, and `address` is 0 on a device."""

    __slots__ = ("address", "array", "interface", "layout")

    def __init__(self, layout: Any, array: Any, address: int = 0) -> None:
        self.layout, self.array, self.address = layout, array, address
        #: The array's `__array_interface__`, which is slow to make, once it has been lent.
        self.interface: Any = None

    @classmethod
    def allocated(cls, layout: Any, count: int, dtype: Any = np.float32) -> "Buffer":
        array = allocation.allocate(count, dtype)
        return cls(layout, array, array.ctypes.data)


class Layout(Protocol):
    """How a backend arranges a copy of its own. Equal layouts are the same arrangement."""

    def buffer(self, dtype: Any, old: Buffer | None) -> Buffer:
        """A copy with undefined contents, in the memory of `old` if that will do."""

    def pack(self, host: Buffer | None, buffer: Buffer) -> None:
        """Fill `buffer` from the start of the host copy, or without one with zeros."""

    def unpack(self, buffer: Buffer, host: Buffer) -> None:
        """The reverse of `pack`."""


class Pending(Protocol):
    """Work that has been put off."""

    def settle(self) -> None:
        """Do it now, unless it is done or no longer needed."""


class _Lease:
    """The base of every array given to a script. It lives until the last view of them dies."""

    def __init__(self, host: Buffer) -> None:
        self.array = host.array
        self.__array_interface__ = host.interface = host.interface or host.array.__array_interface__


class Storage:
    """Numbers that every alias of a blob's data or diff shares. Callers say how many they mean.

    It grows when more are asked for than it holds, and is then zeros.
    """

    # What most storages never change is left to the class, as a net has thousands of them.
    capacity = 0
    current: tuple[Buffer, ...] = ()
    #: Why scripts may not see the contents, if a lean net has not kept them.
    hidden: str | None = None
    #: Whether a script may have written to the host copy without our having noticed.
    exposed = False
    #: Whether to tell a script's writes from its reads, which takes a second copy while it looks.
    watched = False
    #: Whether a script has ever asked for the contents.
    observed = False
    #: What has yet to write the contents.
    pending: Pending | None = None
    _dependents: "tuple[weakref.WeakMethod, ...]" = ()
    _clock = [0]  # noqa: RUF012 (nobody reads it, unless it is `parameter_clock`)
    _host: Buffer | None = None
    #: The memory for a backend's copy. Others in `current` are read-only.
    _own: Buffer | None = None
    _lease: "weakref.ref[_Lease] | None" = None
    _shadow: np.ndarray | None = None

    def __init__(self, dtype: Any, parameter: bool = False) -> None:
        self.dtype = dtype
        self.parameter = parameter
        #: Changes whenever the contents may have. No two storages ever share a version.
        self.version = next(_versions)
        if parameter:
            self._clock = parameter_clock

    @property
    def held(self) -> bool:
        """Whether a script still holds an array from `lend`."""
        return self._lease is not None and self._lease() is not None

    @property
    def layout(self) -> Layout | None:
        """The layout that a backend last had it in."""
        return None if self._own is None else self._own.layout

    def reserve(self, count: int) -> None:
        if count > self.capacity:
            self.discard()
            self.capacity = count

    def read(self, count: int, layout: Layout | None = None) -> Buffer:
        """A current copy, which stays as it is for as long as the version does."""
        if self.pending is not None:
            self._settle()
        if self.exposed:
            self.notice_writes()
        if count > self.capacity:
            self.reserve(count)
        for buffer in self.current:
            if buffer.layout == layout:
                return buffer
        if not self.parameter:
            return self._convert(layout)
        with _parameters.held:
            return self._find(layout) or self._convert(layout)

    def derived(self, key: Hashable, derive: Callable[[Buffer], Buffer], source: Buffer) -> Buffer:
        """What `derive` makes from a current copy. It is kept until the contents change."""
        with _parameters.held:
            buffer = self._find(key)
            if buffer is None:
                buffer = derive(source)
                buffer.layout = key
                if source in self.current:
                    self.current += (buffer,)
            return buffer

    def overwrite(self, count: int, layout: Layout | None = None) -> Buffer:
        """A copy for the caller to fill. It is the only current one from now on."""
        if self._dependents:
            self._settle_dependents()
        if count > self.capacity:
            self.reserve(count)
        buffer = self._host if layout is None else self._own
        if buffer is None or buffer.layout != layout:
            buffer = self._host_buffer() if layout is None else self._own_buffer(layout)
        self.adopt(buffer)
        return buffer

    def modify(self, count: int, layout: Layout | None = None) -> Buffer:
        """The same, but holding the present contents."""
        if self._dependents:
            self._settle_dependents()
        buffer = self.read(count, layout)
        if buffer is not self._own and buffer is not self._host:
            self.adopt(self.read(count))
            buffer = self.read(count, layout)
        self.adopt(buffer)
        return buffer

    def adopt(self, buffer: Buffer, owned: bool = False) -> None:
        """Make `buffer` the only current copy. Unless it is `owned`, it is never written."""
        if self._dependents:
            self._settle_dependents()
        self._shadow = None
        self._clock[0] = self.version = next(_versions)
        self.current = (buffer,)
        if owned:
            self._own = buffer

    def clear(self) -> None:
        """Become zeros, without touching memory unless a script is looking at it."""
        if self._dependents:
            self._settle_dependents()
        if self.exposed and self.held:
            self.overwrite(0).array.fill(0)
        elif self.current:
            self._clock[0] = self.version = next(_versions)
            self.current = ()

    def discard(self) -> None:
        """Become zeros that take no memory. Arrays that scripts hold no longer follow."""
        if self._dependents:
            self._settle_dependents()
        self._clock[0] = self.version = next(_versions)
        vars(self).update(
            current=(), exposed=False, _host=None, _own=None, _lease=None, _shadow=None
        )

    def lend(self, count: int) -> np.ndarray:
        """The host copy, for a script to keep as long as it likes."""
        if self.hidden is not None:
            raise Error(self.hidden)
        self.observed = True
        if self.pending is not None:
            self._settle()
        if not self.parameter:
            return self._lend(count)
        self._settle_dependents()
        with _parameters.held:
            array = self._lend(count)
        self._settle_dependents()  # Another thread may have added one, before it could see `held`.
        return array

    def add_dependent(self, dependent: Pending) -> None:
        """Settle it, if it is still alive, before this parameter is next changed or lent."""
        with _parameters.held:
            others = [each for each in self._dependents if each() not in (None, dependent.settle)]
            self._dependents = *others, weakref.WeakMethod(dependent.settle)

    def notice_writes(self) -> None:
        """Outdate the other copies, if a script may have changed the host's."""
        if not self.parameter:
            return self._notice_writes()
        with _parameters.held:
            return self._notice_writes()

    def publish(self) -> None:
        """Bring the array that a script holds up to date."""
        if self.exposed and self.held and self._host not in self.current:
            self._convert(None)

    def hide(self, reason: str) -> None:
        if self.held:  # The script's array must not show what passes use the memory for.
            self.discard()
        self.hidden = reason

    def trim(self, count: int) -> None:
        """Give back the memory beyond `count` numbers, unless a script holds it."""
        if count < self.capacity and not self.held:
            small = Buffer.allocated(None, count, self.dtype)
            if self.current:
                small.array[:] = self.read(count).array[:count]
            current = (small,) if self.current else ()
            self._clock[0] = self.version = next(_versions)
            vars(self).update(
                capacity=count, current=current, exposed=False, _host=small, _own=None, _shadow=None
            )

    def _settle(self) -> None:
        if (pending := self.pending) is not None:  # Another thread may just have done it.
            pending.settle()

    def _settle_dependents(self) -> None:
        """Never under `_parameters`: a dependent takes that lock inside its own."""
        for reference in self._dependents:
            if (settle := reference()) is not None:
                settle()
            with _parameters.held:
                self._dependents = tuple(each for each in self._dependents if each is not reference)

    def _find(self, layout: object) -> Buffer | None:
        return next((buffer for buffer in self.current if buffer.layout == layout), None)

    def _convert(self, layout: Layout | None) -> Buffer:
        current = self.current
        if layout is None:
            fresh, buffer = self._host is None, self._host_buffer()
            if current:
                current[0].layout.unpack(current[0], buffer)
            elif not fresh:
                buffer.array.fill(0)
            self.current = (*current, buffer)
            return buffer
        host = (self._find(None) or self._convert(None)) if current else None
        in_use = self._own in current
        buffer = layout.buffer(self.dtype, None) if in_use else self._own_buffer(layout)
        layout.pack(host, buffer)
        self.current += (buffer,)
        if self.parameter and not self.exposed:  # Weights are large: keep them only once.
            # The first must be one that can be unpacked, which a derived one cannot.
            self.current = buffer, *[each for each in current if each is not host]
            self._host = None
        return buffer

    def _host_buffer(self) -> Buffer:
        if self._host is None:
            self._host = Buffer.allocated(None, self.capacity, self.dtype)
        return self._host

    def _own_buffer(self, layout: Layout) -> Buffer:
        if self._own is None or self._own.layout != layout:
            # A net in another thread may still be reading a parameter in its old layout.
            self._own = layout.buffer(self.dtype, None if self.parameter else self._own)
        return self._own

    def _lend(self, count: int) -> np.ndarray:
        if count > self.capacity:
            self.reserve(count)
        host = self._host
        if host is None or host not in self.current:
            host = self._convert(None)
        lease = None if self._lease is None else self._lease()
        if lease is None:
            lease = _Lease(host)
            self._lease = weakref.ref(lease)
        if self.watched and not self.exposed:
            self._shadow = host.array.copy()
        self.exposed, self._clock[0] = True, next(_versions)
        return np.asarray(lease)[:count]

    def _notice_writes(self) -> None:
        held, host, shadow = self.held, self._host, self._shadow
        if self.exposed and host is not None and host in self.current:
            bits = f"u{host.array.itemsize}"
            if shadow is None or not np.array_equal(shadow.view(bits), host.array.view(bits)):
                self._shadow = None
                self._clock[0] = self.version = next(_versions)
                self.current = (host,)
                # Comparing costs less than packing, but only weights tend to stay as they were.
                if held and (self.parameter or self.watched):
                    self._shadow = host.array.copy()
        if not held:
            self.exposed, self._shadow = False, None


def publish(storages: Iterable[Storage]) -> None:
    """Callers do this again if they are interrupted, even if that was here."""
    for storage in storages:
        if storage.exposed:
            storage.publish()

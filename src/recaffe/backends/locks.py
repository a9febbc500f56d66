"""Locks that a forked child finds free, since it lacks the threads that held them."""

import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])
_owners: weakref.WeakSet[Any] = weakref.WeakSet()


def new_lock(owner: Any) -> Any:
    """A reentrant lock, which `owner` must keep as its attribute `lock`."""
    _owners.add(owner)
    return threading.RLock()


def takes_turns(method: Method) -> Method:
    """Make a method hold its object's `lock`."""

    @functools.wraps(method)
    def locked(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        with self.lock:
            return method(self, *arguments, **keywords)

    return cast(Method, locked)


def _renew() -> None:
    for owner in list(_owners):
        owner.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew)

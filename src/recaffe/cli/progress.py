"""The progress bar of the long commands."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from recaffe import log


def only_warnings() -> contextlib.AbstractContextManager[None]:
    """For a command that prints a report of its own in the log's place."""
    return log.shown(log.WARNING if log.enabled(log.WARNING) else log.QUIET)


@contextlib.contextmanager
def progress_bar(
    total: int | None, unit: str, initial: int = 0, level: int = log.INFO
) -> Iterator[Any]:
    """A tqdm bar on stderr, with log lines scrolling above it.

    It is hidden unless on a terminal that is shown the log's lines of this `level`.
    """
    from tqdm import tqdm

    hidden = not sys.stderr.isatty() or not log.enabled(level)
    bar = tqdm(
        total=total, initial=initial, unit=unit, disable=hidden, leave=False, dynamic_ncols=True
    )
    with bar, contextlib.ExitStack() as stack:
        if not hidden:
            stack.enter_context(log.redirected(lambda line: bar.write(line, file=sys.stderr)))
        yield bar

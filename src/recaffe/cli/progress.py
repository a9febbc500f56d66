"""The progress bar of the long commands."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from recaffe import log


@contextlib.contextmanager
def progress_bar(total: int | None, unit: str, initial: int = 0) -> Iterator[Any]:
    """A tqdm bar on stderr, with log lines scrolling above it. Hidden unless on a terminal."""
    from tqdm import tqdm

    hidden = not sys.stderr.isatty() or not log.enabled()
    bar = tqdm(
        total=total, initial=initial, unit=unit, disable=hidden, leave=False, dynamic_ncols=True
    )
    with bar, contextlib.ExitStack() as stack:
        if not hidden:
            stack.enter_context(log.redirected(lambda line: bar.write(line, file=sys.stderr)))
        yield bar

"""Standard output when it is no terminal: a narrow encoding, or a reader that has left."""

import codecs
import errno
import io
import os
import sys


def escape_what_cannot_be_printed() -> None:
    """As Python does for stderr. A redirected stream on Windows has the system's code page."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # This pair prints any path as its own bytes.
        pair = codecs.lookup(sys.stdout.encoding).name, sys.stdout.errors
        if pair != ("utf-8", "surrogateescape"):
            sys.stdout.reconfigure(errors="backslashreplace")


def is_closed_pipe(error: OSError) -> bool:
    """Whether the reader of the output has seen enough, as `| head` soon has."""
    if isinstance(error, BrokenPipeError):
        return True
    if os.name == "nt" and error.errno == errno.EINVAL and error.filename is None:
        # Windows says no more than "invalid argument", so see whether it says so again.
        try:
            os.write(1, b"\n")
        except OSError:
            return True
    return False


def discard_output() -> None:
    """Keep Python from flushing to a closed pipe at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

"""The entry points: pick the command, run it, and turn its failure into one message."""

import contextlib
import functools
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from recaffe import log
from recaffe.cli.command import Command, command_names, load_command, overview
from recaffe.cli.flags import UsageError, flag_name, mark_verbatim, parse, read_flags
from recaffe.cli.glog import GLOG_FLAGS
from recaffe.cli.streams import discard_output, escape_what_cannot_be_printed, is_closed_pipe
from recaffe.errors import CaffeWarning, Error, did_you_mean, printable

_HELP_FLAGS = {"h", "help", "helpshort", "helpfull"}


def main(argv: Sequence[str] | None = None) -> int:
    """`caffe COMMAND ...`. Returns the exit status."""
    return _printing(_run_named, list(sys.argv[1:] if argv is None else argv))


def _printing(run: Callable[[list[str]], int], words: list[str]) -> int:
    escape_what_cannot_be_printed()
    try:
        status = run(words)
        if status == 0:
            sys.stdout.flush()
        return status
    except OSError as error:
        if not is_closed_pipe(error):
            raise
        discard_output()
        return 1


def _run_named(words: list[str]) -> int:
    if words[:1] == ["help"]:
        words = [*words[1:], "-help"]
    position = _find_command(words)
    if position is not None:
        name = words.pop(position)
        return _run(f"caffe {name}", load_command(name), words)
    if _asks_for(words, {"version"}):
        print(_version())
        return 0
    if words and flag_name(words[0]) is None:
        hint = did_you_mean(words[0], command_names())
        _complain("caffe", f"Unknown command {words[0]!r}.{hint} `caffe -help` lists them.")
        return 2
    if _asks_for(words, _HELP_FLAGS):
        print(overview())
        return 0
    print(overview(), file=sys.stderr)
    return 2


def main_as_tool() -> int:
    """A tool run under its original program name, such as `convert_imageset`."""
    name = Path(sys.argv[0]).stem
    return _printing(functools.partial(_run, name, load_command(name)), sys.argv[1:])


def _find_command(words: list[str]) -> int | None:
    """The position of the command's name, which flags may precede.

    A flag's value can look like a command (`-stage test train`), and only the command knows
    which of its flags take values. So a candidate must account for all the words before it.
    """
    if words and flag_name(words[0]) is None:
        return 0 if words[0] in command_names() else None
    names = command_names()
    candidates = [position for position, word in enumerate(words) if word in names]
    for position in candidates:
        flags = [*GLOG_FLAGS, *load_command(words[position]).flags]
        with contextlib.suppress(UsageError):
            if not read_flags(words[:position], flags)[1]:
                return position
    return candidates[0] if candidates else None


def _asks_for(words: Sequence[str], names: set[str]) -> bool:
    flags = words[: words.index("--")] if "--" in words else words
    return any(flag_name(word) in names for word in flags)


def _version() -> str:
    from importlib import metadata

    try:
        release = f"recaffe {metadata.version('recaffe')}"
    except metadata.PackageNotFoundError:
        release = "recaffe, not installed"
    return f"caffe version 1.0.0 ({release})"


def _run(program: str, command: Command, words: list[str]) -> int:
    flags = [*GLOG_FLAGS, *command.flags]
    words = mark_verbatim(words, flags, command.arguments)
    if _asks_for(words, _HELP_FLAGS):
        print(command.help(program))
        return 0
    if _asks_for(words, {"version"}):
        print(_version())
        return 0
    try:
        args = parse(words, flags, command.arguments)
        args.words = words
        with log.shown(args.minloglevel), _log_copy(args.log_dir, command), _warnings_as_log():
            status = command.run(args) or 0
        sys.stdout.flush()
        return status
    except UsageError as error:
        _complain(program, f"{error}\n{command.usage(program)}\n`{program} -help` says more.")
        return 2
    except Error as error:
        _complain(program, str(error))
    except OSError as error:
        if is_closed_pipe(error):
            raise
        cause = error.strerror or str(error)
        _complain(program, cause if error.filename is None else f"{error.filename}: {cause}")
    except MemoryError:
        _complain(program, "Out of memory. Try a smaller batch or input size.")
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    return 1


def _complain(program: str, message: str) -> None:
    lines = "\n".join(printable(line) for line in message.split("\n"))
    print(f"{program}: error: {lines}", file=sys.stderr)


@contextlib.contextmanager
def _warnings_as_log() -> Iterator[None]:
    """Show our warnings as log lines: the Python source line that issued one helps nobody."""
    with warnings.catch_warnings():
        show_others = warnings.showwarning

        def show(message: Warning | str, category: type[Warning], *where: object) -> None:
            if not issubclass(category, CaffeWarning):
                show_others(message, category, *where)  # type: ignore[arg-type]
                return
            for line in str(message).split("\n"):
                log.warning(line)

        warnings.showwarning = show  # type: ignore[assignment]
        yield


@contextlib.contextmanager
def _log_copy(folder: str | None, command: Command) -> Iterator[None]:
    """Also write the log to a file in glog's `-log_dir` or `GLOG_log_dir`, if either is given."""
    folder = folder or os.environ.get("GLOG_log_dir")  # noqa: SIM112 (glog's spelling)
    if not folder:
        yield
        return
    Path(folder).mkdir(parents=True, exist_ok=True)
    with log.copied_to(Path(folder), f"caffe.{command.name}"):
        yield

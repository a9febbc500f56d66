"""Finding the commands, and wording their help."""

import importlib
import inspect
import pkgutil
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from recaffe.cli import commands
from recaffe.cli.flags import Argument, Flag, Namespace

_WIDTH = 100


@dataclass(frozen=True)
class Command:
    name: str
    description: str
    example: str
    flags: Sequence[Flag]
    arguments: Sequence[Argument]
    run: Callable[[Namespace], int | None]

    def usage(self, program: str) -> str:
        words = [_flag_label(flag) for flag in self.flags if flag.required]
        if len(words) < len(self.flags):
            words.append("[FLAGS]")
        for argument in self.arguments:
            label = argument.name.upper() + ("..." if argument.repeated else "")
            words.append(f"[{label}]" if argument.optional else label)
        return " ".join(["usage:", program, *words])

    def help(self, program: str) -> str:
        sections = [self.usage(program), self.description]
        if self.arguments:
            rows = [(argument.name.upper(), argument.help) for argument in self.arguments]
            sections.append("Arguments:\n" + _table(rows))
        if self.flags:
            rows = [(_flag_label(flag), _flag_help(flag)) for flag in self.flags]
            sections.append("Flags:\n" + _table(rows))
        sections.append("Example:\n" + textwrap.indent(inspect.cleandoc(self.example), "  "))
        return "\n\n".join(sections)


def command_names() -> list[str]:
    modules = pkgutil.iter_modules(commands.__path__)
    return sorted(module.name for module in modules if not module.name.startswith("_"))


def load_command(name: str) -> Command:
    module = importlib.import_module(f"{commands.__name__}.{name}")
    return Command(
        name=name,
        description=inspect.cleandoc(module.__doc__ or ""),
        example=module.EXAMPLE,
        flags=getattr(module, "FLAGS", ()),
        arguments=getattr(module, "ARGUMENTS", ()),
        run=module.run,
    )


def overview() -> str:
    """The help of `caffe` itself."""
    rows = [(name, load_command(name).description.partition("\n")[0]) for name in command_names()]
    return (
        "usage: caffe COMMAND [FLAGS]\n\n"
        f"Commands:\n{_table(rows)}\n\n"
        "`caffe COMMAND -help` lists a command's flags. `caffe -version` prints the version.\n\n"
        "Example:\n  caffe train -solver solver.prototxt"
    )


def _flag_label(flag: Flag) -> str:
    if flag.is_switch:
        return f"-[no]{flag.name}" if flag.default else f"-{flag.name}"
    return f"-{flag.name} {flag.metavar or '|'.join(flag.choices) or flag.name.upper()}"


def _flag_help(flag: Flag) -> str:
    if flag.default is None or flag.default is False or flag.default in ("", [], ()):
        return flag.help
    return f"{flag.help} (default: {'on' if flag.default is True else flag.default})"


def _table(rows: Sequence[tuple[str, str]]) -> str:
    margin = max((len(label) for label, _ in rows), default=0) + 4
    return "\n".join(
        textwrap.fill(
            text, _WIDTH, initial_indent=f"  {label}".ljust(margin), subsequent_indent=" " * margin
        )
        for label, text in rows
    )

"""Reading the code blocks of a page of the manual, and running them as a reader would.

docs/contributing.md lists the comments that mark a block. `python -m support.manual PAGE [slow]`
runs one page in the working directory.
"""

import contextlib
import importlib
import importlib.util
import io
import re
import shutil
import subprocess
import sys
import textwrap
import types
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SHELLS = ("sh", "bash", "shell")
#: Fences that hold nothing to run. Any other is refused, so that no code goes unrun by accident.
PROSE = ("text", "protobuf", "json", "toml", "yaml", "dockerfile")

_BLOCK = re.compile(
    r"^<!-- test: setup\n(?P<setup>.*?)^-->"
    r"|^(?:[ ]*<!-- test: (?P<marks>[^\n]*?) -->\n+)?"
    r"(?P<indent>[ ]*)```(?P<language>\w*)[^\n]*\n(?P<code>.*?)^(?P=indent)```",
    re.MULTILINE | re.DOTALL,
)
_MARK = re.compile(r"(slow|output)|(skip), (.+)|(file|needs) (\S+)")


@dataclass(frozen=True)
class Block:
    page: Path
    #: The line of its first line of code.
    line: int
    language: str
    code: str
    marks: dict[str, str]

    def __str__(self) -> str:
        return f"{self.page.name}:{self.line}"

    @property
    def is_code(self) -> bool:
        return self.language in (*SHELLS, "python") and "file" not in self.marks

    def runs(self, slow: bool) -> bool:
        needed = self.marks.get("needs", "").split()
        is_there = (importlib.util.find_spec(name) or shutil.which(name) for name in needed)
        if "skip" in self.marks or not all(is_there):
            return False
        return self.is_code and (slow or "slow" not in self.marks)

    def compiled(self) -> types.CodeType:
        """With the page's own line numbers, for tracebacks."""
        return compile("\n" * (self.line - 1) + self.code, str(self.page), "exec")


def read_blocks(page: Path) -> list[Block]:
    text = page.read_text(encoding="utf-8")
    blocks = []
    for match in _BLOCK.finditer(text):
        part = "code" if match["setup"] is None else "setup"
        line = text.count("\n", 0, match.start(part)) + 1
        language = "python" if part == "setup" else match["language"]
        marks = _marks(match["marks"] or "", f"{page.name}:{line}")
        if language not in (*SHELLS, "python", *PROSE):
            raise ValueError(f"{page.name}:{line}: mark the fence sh, python, or one of {PROSE}")
        blocks.append(Block(page, line, language, textwrap.dedent(match[part]), marks))
    return blocks


def _marks(text: str, where: str) -> dict[str, str]:
    marks: dict[str, str] = {}
    for words in filter(None, (part.strip() for part in text.split(";"))):
        match = _MARK.fullmatch(words)
        if match is None:
            raise ValueError(f"{where}: {words!r} is not a mark; `skip` needs a comma and a reason")
        name, *value = filter(None, match.groups())
        marks[name] = " ".join([*marks.get(name, "").split(), *value])
    return marks


def missing_lines(expected: str, printed: str) -> list[str]:
    """The expected lines that no printed line holds. Spacing is free, and `...` is any text."""
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    missing = []
    for line in expected.splitlines():
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in line.split("..."))
        if line.strip() and not any(re.search(pattern, candidate) for candidate in lines):
            missing.append(line)
    return missing


def run_page(page: Path, slow: bool) -> None:
    sys.path.insert(0, str(Path.cwd()))
    script = sys.modules["reader"] = types.ModuleType("reader")
    printed = None
    for block in read_blocks(page):
        if "file" in block.marks:
            path = Path(block.marks["file"])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block.code, encoding="utf-8")
            importlib.invalidate_caches()
        elif "output" in block.marks:
            if printed is not None and (missing := missing_lines(block.code, printed)):
                sys.exit(f"{block}: these lines were not printed: {missing}\nBut:\n{printed}")
        elif block.is_code:
            printed = _run(block, script) if block.runs(slow) else None


def _run(block: Block, script: types.ModuleType) -> str:
    if block.language == "python":
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(block.compiled(), vars(script))
        return output.getvalue()
    done = subprocess.run(
        ["bash", "-e", "-c", block.code],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        sys.exit(f"{block}: exit status {done.returncode} from\n{block.code}{done.stdout[-3000:]}")
    return done.stdout


if __name__ == "__main__":
    run_page(Path(sys.argv[1]), slow=sys.argv[2:] == ["slow"])

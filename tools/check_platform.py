"""Try the project with another interpreter: a Windows one under Wine, an ARM64 one under QEMU.

python tools/check_platform.py readme PYTHON    the README's two commands, with nothing installed
python tools/check_platform.py kernels PYTHON   tests/kernels; PYTHON needs our dependencies, pytest

Both work in a copy of this clone, with a kernel cache and temporary files of their own, below a
folder whose name has a space and non-ASCII letters. Options that are not listed go to pytest.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
AWKWARD_NAME = "José 数据"
_SPELL_PATHS = """
import json, os
cache, temporary, *code = map(os.path.abspath, ["../cache", "../temp", "src", "tests"])
print(json.dumps([cache, temporary, os.pathsep.join(code)]))
"""


def copy_clone(target: Path) -> None:
    """Copy the files that git tracks or would track, as they are now."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(listing, cwd=ROOT, capture_output=True, check=True).stdout
    partial = target.with_suffix(".partial")
    for name in map(os.fsdecode, names.split(b"\0")):
        if (ROOT / name).is_file():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, partial / name)
    partial.rename(target)


class Trial:
    """An interpreter, and the copy that it works in."""

    def __init__(self, python: str, folder: Path) -> None:
        self.python, self.home = python, folder / AWKWARD_NAME
        self.clone = self.home / "recaffe"
        if not self.clone.exists():
            copy_clone(self.clone)
        self.environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
        # An interpreter under Wine has its own spelling of a path.
        cache, self.temporary, self.python_path = json.loads(self._answer(_SPELL_PATHS))
        self.environment["CAFFE_CACHE_DIR"] = cache
        print(self._answer("import platform, sys; print(platform.platform(), sys.version)"))

    def _answer(self, code: str) -> str:
        command = [self.python, "-c", code]
        return subprocess.check_output(command, cwd=self.clone, env=self.environment).decode()

    def passes(self, *words: str) -> bool:
        print("python", *words, flush=True)
        return subprocess.call([self.python, *words], cwd=self.clone, env=self.environment) == 0


def readme(trial: Trial, options: list[str]) -> list[str]:
    commands = [["example"], ["test", "-rfEs", "--basetemp", trial.temporary, *options]]
    return [f"start.py {words[0]}" for words in commands if not trial.passes("start.py", *words)]


def kernels(trial: Trial, options: list[str]) -> list[str]:
    """An emulator takes hours, so a second run in the same folder leaves out what has passed."""
    trial.environment["PYTHONPATH"] = trial.python_path
    resuming = ["-p", "support.resuming", "--passed=../passed.txt"]
    words = ["tests/kernels", "-rfEs", "--basetemp", trial.temporary, *resuming, *options]
    return [] if trial.passes("-m", "pytest", *words) else ["tests/kernels"]


def main() -> None:
    checks = {"readme": readme, "kernels": kernels}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("check", choices=checks)
    parser.add_argument("python", help="the interpreter, or a script that starts it")
    parser.add_argument("--folder", type=Path, help="keep the copy here, or go on with one that is")
    args, options = parser.parse_known_args()
    if (python := shutil.which(args.python)) is None:
        parser.error(f"{args.python} is not a program")
    sys.stdout.reconfigure(errors="backslashreplace")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        trial = Trial(os.path.abspath(python), (args.folder or Path(scratch)).resolve())
        failed = checks[args.check](trial, options)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")
    print("Passed.")


if __name__ == "__main__":
    main()

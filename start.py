#!/usr/bin/env python3
"""Set up a virtual environment in .venv, and use it. Needs nothing but Python 3.11 or newer.

python3 start.py example            train LeNet on the Fashion-MNIST sample, in ./lenet
python3 start.py test [OPTION...]   run the tests; the options go to pytest
python3 start.py install [NAME...]  install what the tests need, and these packages too
"""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PACKAGES = "Lib/site-packages" if os.name == "nt" else "lib/*/site-packages"


def python(*arguments: str, folder: Path | None = None) -> None:
    status = subprocess.run([PYTHON, *arguments], cwd=folder, check=False).returncode
    if status:
        sys.exit(status)


def pip(*arguments: str) -> int:
    options = ("--quiet", "--disable-pip-version-check", "--only-binary", "llvmlite")
    return subprocess.call([PYTHON, "-m", "pip", "install", *options, *arguments], cwd=ROOT)


def install(extras: str, *others: str) -> None:
    if not any(PYTHON.parent.glob("pip*")):
        print(f"Making the virtual environment {ENVIRONMENT}", flush=True)
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    print("Installing", flush=True)
    make_source_path_relative()  # An install that was killed may have left Python unable to start.
    try:
        project = ("--editable", f".{extras}")
        if status := pip(*project, *others):
            needed = requirements(extras)
            compiler = [name for name in needed if name.startswith("llvmlite")]
            if pip("--dry-run", "--no-deps", *compiler) == 0:
                sys.exit(status)
            print("Trying without llvmlite, which has no wheel for some systems", flush=True)
            rest = [name for name in needed if name not in compiler]
            if pip(*rest, *others) or pip("--no-deps", *project):
                sys.exit(status)
    finally:
        make_source_path_relative()


def requirements(extras: str) -> list[str]:
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    found, waiting = [], [*project["dependencies"], f"recaffe{extras}"]
    for requirement in waiting:
        if requirement.startswith("recaffe"):
            for extra in re.findall(r"\w+", requirement)[1:]:
                waiting += project["optional-dependencies"][extra]
        else:
            found.append(requirement)
    return found


def make_source_path_relative() -> None:
    """The install names src in UTF-8, which Python 3.11 reads in the system's encoding."""
    for file in ENVIRONMENT.glob(f"{PACKAGES}/*recaffe.pth"):
        file.write_text(os.path.relpath(ROOT / "src", file.parent) + "\n", encoding="ascii")


def main(command: str = "", *arguments: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this script is what checks it)
        sys.exit("recaffe needs Python 3.11 or newer.")
    if command == "example" and not arguments:
        install("")
        python("-m", "caffe", "example", "lenet", "lenet")
        python("-m", "caffe", "train", "-solver", "lenet/solver.prototxt")
    elif command == "test":
        install("[dev]")
        python("-m", "pytest", "--numprocesses", "auto", *arguments, folder=ROOT)
    elif command == "install":
        install("[dev]", *arguments)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")
    main(*sys.argv[1:])

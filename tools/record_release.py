"""Record a release's public interface and some snapshots of its own, for tests/compatibility.

    PYTHONPATH=/path/to/the/release/src python tools/record_release.py

The files go in a folder named after that checkout's version. Record each release once: the tests
hold every later version to all of the folders.
"""

import contextlib
import json
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

import caffe

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.insert(0, str(TESTS))

from support import interface, old_snapshots  # noqa: E402


def write_interface(path: Path) -> None:
    """A line for each promise, so that a diff is readable."""
    subjects = []
    for subject, promises in interface.describe(brief=True).items():
        lines = [f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in promises.items()]
        subjects.append(f"{json.dumps(subject)}: {{\n" + ",\n".join(lines) + "\n}")
    path.write_text("{\n" + ",\n".join(subjects) + "\n}\n")


def write_snapshots(path: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        zipfile.ZipFile(path, "w") as archive,
    ):
        old_snapshots.record()
        for file in sorted(filter(Path.is_file, Path().iterdir())):
            archive.writestr(zipfile.ZipInfo(file.name), file.read_bytes(), zipfile.ZIP_DEFLATED)


def main() -> None:
    checkout = Path(caffe.__file__).parents[2]
    version = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]["version"]
    folder = TESTS / "compatibility" / version
    if folder.exists():
        raise SystemExit(f"{folder} exists. To record that release again, remove it first.")
    folder.mkdir()
    write_interface(folder / "interface.json")
    write_snapshots(folder / "snapshots.zip")
    print(f"Recorded {checkout} in {folder}")


if __name__ == "__main__":
    main()

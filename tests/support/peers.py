"""The published nets and the other programs that results are compared with.

| Variable           | Names                                    | Default                    |
|--------------------|------------------------------------------|----------------------------|
| `CAFFE_ZOO`        | A folder of published nets               | `../shared/zoo`            |
| `CAFFE_1_0_PREFIX` | An installation of BVLC Caffe 1.0        | ~/.cache/caffe-peers/caffe |
| `OPENCV4_PYTHON`   | A Python that has OpenCV 4               | none                       |
| `OPENCV5_PYTHON`   | A Python that has OpenCV 5               | none                       |

`needs_caffe`, `needs_opencv4` and `needs_opencv5` only skip; mark such tests `live` as well.
"""

import os
import subprocess
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
ZOO = Path(os.environ.get("CAFFE_ZOO", ROOT.parent / "shared" / "zoo"))
CAFFE_PREFIX = Path(os.environ.get("CAFFE_1_0_PREFIX", "~/.cache/caffe-peers/caffe")).expanduser()
OPENCV4_PYTHON = os.environ.get("OPENCV4_PYTHON", "")
OPENCV5_PYTHON = os.environ.get("OPENCV5_PYTHON", "")

needs_zoo = pytest.mark.skipif(not ZOO.is_dir(), reason="no published nets; set CAFFE_ZOO")
needs_caffe = pytest.mark.skipif(
    not (CAFFE_PREFIX / "bin" / "caffe").exists(), reason="no Caffe 1.0; set CAFFE_1_0_PREFIX"
)
needs_opencv4 = pytest.mark.skipif(not OPENCV4_PYTHON, reason="set OPENCV4_PYTHON")
needs_opencv5 = pytest.mark.skipif(not OPENCV5_PYTHON, reason="set OPENCV5_PYTHON")

Result = subprocess.CompletedProcess[str]


def zoo_files(pattern: str) -> list[Path]:
    """The zoo's files that match a glob, in order; none without a zoo."""
    return sorted(ZOO.glob(pattern))


def zoo_id(path: Path) -> str:
    """A test id for one of the zoo's files."""
    return f"{path.parent.name}/{path.name}"


def run_caffe_tool(
    name: str, *arguments: object, cwd: Path | None = None, check: bool = True
) -> Result:
    """Run one of Caffe 1.0's programs, such as `caffe` or `convert_imageset`. It logs to stderr."""
    return _run([CAFFE_PREFIX / "bin" / name, *arguments], cwd, check, GLOG_logtostderr="1")


def run_caffe_python(
    script: str | Path, *arguments: object, cwd: Path | None = None, check: bool = True
) -> Result:
    """Run source text, or a file, under Caffe 1.0's Python 3.6. Its log is cut to errors."""
    command = [CAFFE_PREFIX / "bin" / "python", *_script(script), *arguments]
    return _run(command, cwd, check, GLOG_minloglevel="2", MPLBACKEND="Agg")


def run_opencv4_python(
    script: str | Path, *arguments: object, cwd: Path | None = None, check: bool = True
) -> Result:
    """Run source text, or a file, under the Python that has OpenCV 4."""
    return _run([OPENCV4_PYTHON, *_script(script), *arguments], cwd, check)


def run_opencv5_python(
    script: str | Path, *arguments: object, cwd: Path | None = None, check: bool = True
) -> Result:
    """Run source text, or a file, under the Python that has OpenCV 5."""
    return _run([OPENCV5_PYTHON, *_script(script), *arguments], cwd, check)


def _script(script: str | Path) -> list[object]:
    return [script] if isinstance(script, Path) else ["-c", textwrap.dedent(script)]


def _run(command: list[object], cwd: Path | None, check: bool, **variables: str) -> Result:
    # With our PYTHONPATH, a peer's `import caffe` would find this project.
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GLOG"))
    }
    result = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=inherited | variables,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if check and result.returncode != 0:
        raise AssertionError(
            f"{command[0]} ended with status {result.returncode}:\n{result.stderr[-4000:]}"
        )
    return result

"""Finding the programs to compare with, and installing those that are missing."""

import functools
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("CAFFE_PEERS_DIR", "~/.cache/caffe-peers")).expanduser()

#: For each peer on PyPI: its distribution, and the major version that it must have, if any.
_PACKAGES = {
    "pytorch": ("torch", ""),
    "onnxruntime": ("onnxruntime", ""),
    "openvino": ("openvino", ""),
    "opencv": ("opencv-python-headless", "4."),
}
NAMES = ["caffe", *_PACKAGES]


class Unavailable(Exception):
    """Why a contestant cannot take part."""


@dataclass(frozen=True)
class Peer:
    python: str
    version: str


def find_peer(name: str, install: bool) -> Peer:
    return _find_caffe(install) if name == "caffe" else _find_package(*_PACKAGES[name], install)


def clean_environment() -> dict[str, str]:
    """Ours, less what would have a peer's `import caffe` find this project."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}


def _find_caffe(install: bool) -> Peer:
    prefix = Path(os.environ.get("CAFFE_1_0_PREFIX", CACHE / "caffe")).expanduser()
    if not (prefix / "bin" / "caffe").exists():
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if not install or conda is None or prefix.exists():
            raise Unavailable(
                f"there is no Caffe 1.0 in {prefix}; set CAFFE_1_0_PREFIX, or let micromamba, "
                "mamba or conda install it"
            )
        _install(conda, "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "caffe=1.0=py36*")
    return Peer(str(prefix / "bin" / "python"), "1.0")


def _find_package(distribution: str, major: str, install: bool) -> Peer:
    own = CACHE / "engines" / "bin" / "python"
    for python in (sys.executable, os.environ.get("OPENCV4_PYTHON", ""), str(own)):
        version = _installed(python).get(distribution, "")
        if version and version.startswith(major):
            return Peer(python, version)
    if not install:
        raise Unavailable(f"{distribution} is not installed")
    if not own.exists():
        _install(sys.executable, "-m", "venv", own.parents[1])
    requirement = f"{distribution}=={major}*" if major else distribution
    _install(own, "-m", "pip", "install", "-q", "numpy", requirement)
    _installed.cache_clear()
    return _find_package(distribution, major, install=False)


@functools.cache
def _installed(python: str) -> dict[str, str]:
    if not shutil.which(python):
        return {}
    script = "import importlib.metadata as m\nfor d in m.distributions(): print(d.name, d.version)"
    listing = subprocess.run(
        [python, "-c", script], env=clean_environment(), capture_output=True, text=True, check=False
    )
    return dict(line.replace("_", "-").rsplit(" ", 1) for line in listing.stdout.splitlines())


def _install(*command: object) -> None:
    words = [str(word) for word in command]
    print("Setting up:", *words, file=sys.stderr)
    done = subprocess.run(words, env=clean_environment(), stdout=sys.stderr, check=False)
    if done.returncode:
        raise Unavailable(f"`{' '.join(words)}` failed")

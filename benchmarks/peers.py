"""Finding the programs to compare with, and installing those that are missing."""

import functools
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("CAFFE_PEERS_DIR", "~/.cache/caffe-peers")).expanduser()
CPU_INFO = Path("/proc/cpuinfo")
_OWN_PYTHON = CACHE / "engines" / "bin" / "python"

#: For each peer on PyPI: its distribution, and the major version that it must have, if any.
_PACKAGES = {
    "pytorch": ("torch", ""),
    "onnxruntime": ("onnxruntime", ""),
    "openvino": ("openvino", ""),
    "opencv": ("opencv-python-headless", "4."),
    "ncnn": ("ncnn", ""),
    "mnn": ("mnn", ""),
}
NAMES = ["caffe", *_PACKAGES]

#: By default glibc returns large blocks to the system, and PyTorch faults them in at every step.
TUNED_ALLOCATOR = {
    "MALLOC_MMAP_THRESHOLD_": str(2**32),
    "MALLOC_TRIM_THRESHOLD_": str(2**34),
    "MALLOC_TOP_PAD_": str(2**28),
    "MALLOC_MMAP_MAX_": "0",  # older versions ignore a threshold above 32 MiB
}
#: What keeps each program, and the libraries in it, from using AVX-512.
AVX2_ONLY = {
    "CAFFE_MAX_ISA": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "OPENCV_CPU_DISABLE": "AVX512F,AVX512-COMMON,AVX512-SKX",
}
#: The peers whose wheels have no such setting.
NOT_HELD = ("onnxruntime", "ncnn", "mnn")


class Unavailable(Exception):
    """Why a contestant cannot take part."""


@dataclass(frozen=True)
class Peer:
    python: str
    version: str


def find_peer(name: str, install: bool) -> Peer:
    if name == "caffe":
        return _find_caffe(install)
    if name == "nncf":
        return _find_nncf(install)
    peer = _find_package(*_PACKAGES[name], install)
    if name == "ncnn" and "pnnx" not in _installed(peer.python):
        if not install or peer.python != str(_OWN_PYTHON):
            raise Unavailable(f"its converter, pnnx, is not installed for {peer.python}")
        # It asks for PyTorch, which it does not need to read ONNX.
        _install(peer.python, "-m", "pip", "install", "-q", "--no-deps", "pnnx")
        _installed.cache_clear()
    return peer


def cpu_flags() -> set[str]:
    """As Linux names them. There are none on other systems."""
    return set(CPU_INFO.read_text().split()) if CPU_INFO.exists() else set()


def last_words(log: str) -> str:
    """The last two lines that a failed program printed, as one."""
    lines = [line.strip() for line in log.splitlines() if line.strip(" >")]
    return " ".join(lines[-2:])[-250:]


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


def _find_nncf(install: bool) -> Peer:
    """OpenVINO's quantiser, which needs OpenVINO beside it."""
    peer = _find_package("nncf", "", install)
    if "openvino" not in _installed(peer.python):
        if not install or peer.python != str(_OWN_PYTHON):
            raise Unavailable(f"openvino is not installed beside it, for {peer.python}")
        _install(peer.python, "-m", "pip", "install", "-q", "openvino")
        _installed.cache_clear()
    return peer


def _find_package(distribution: str, major: str, install: bool) -> Peer:
    for python in (sys.executable, os.environ.get("OPENCV4_PYTHON", ""), str(_OWN_PYTHON)):
        version = _installed(python).get(distribution, "")
        if version and version.startswith(major):
            return Peer(python, version)
    if not install:
        raise Unavailable(f"{distribution} is not installed")
    if not _OWN_PYTHON.exists():
        _install(sys.executable, "-m", "venv", _OWN_PYTHON.parents[1])
    requirement = f"{distribution}=={major}*" if major else distribution
    _install(_OWN_PYTHON, "-m", "pip", "install", "-q", "numpy", requirement)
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
    lines = listing.stdout.lower().replace("_", "-").splitlines()
    return dict(line.rsplit(" ", 1) for line in lines)


def _install(*command: object) -> None:
    words = [str(word) for word in command]
    print("Setting up:", *words, file=sys.stderr)
    done = subprocess.run(words, env=clean_environment(), stdout=sys.stderr, check=False)
    if done.returncode:
        raise Unavailable(f"`{' '.join(words)}` failed")

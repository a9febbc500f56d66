"""PyInstaller's hook for the internals: their files, and none of the extras."""

import contextlib
from importlib.metadata import PackageNotFoundError

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, copy_metadata

from recaffe.freezing import OPTIONAL

excludedimports = OPTIONAL
binaries = collect_dynamic_libs("llvmlite")
datas = collect_data_files("recaffe", excludes=["**/*.pyi"])
with contextlib.suppress(PackageNotFoundError):
    datas += copy_metadata("recaffe")

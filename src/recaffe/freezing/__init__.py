"""What PyInstaller cannot see for itself. It finds `hooks/` through an entry point."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType

_PACKAGE = Path(__file__).parents[1]
#: For each extra, the modules that we import from it, and the names that show a program to use it.
_EXTRAS = {
    "onnx onnx.inliner onnx.reference onnxruntime": "export_onnx import_onnx from_torch",
    "torch torch.distributed array_api_compat.torch": "set_mode_gpu NCCL from_torch torch",
    "pydot": "draw_net draw_net_to_file get_pydot_graph",
    "matplotlib matplotlib.figure": "matplotlib",
    "tensorboard.compat.proto.event_pb2 tensorboard.summary.writer.record_writer": "tensorboard",
    "cramjam google_crc32c": "LEVELDB",
}
#: Our own imports of these bring in nothing. A program's do.
OPTIONAL = sorted({module.partition(".")[0] for modules in _EXTRAS for module in modules.split()})


def hook_folders() -> list[str]:
    return [str(Path(__file__).with_name("hooks"))]


def own_modules() -> Iterator[str]:
    """All of them, since layers, commands, backends and kernels are imported by name."""
    for package in (_PACKAGE.with_name("caffe"), _PACKAGE):
        for path in sorted(package.rglob("*.py")):
            if path.with_name("__init__.py").exists() and "freezing" not in path.parts[-2:]:
                parts = path.relative_to(package.parent).with_suffix("").parts
                yield ".".join(parts).removesuffix(".__init__")


def extras_used_by(program: Iterable[CodeType]) -> list[str]:
    """The modules of the extras whose functions this code names."""
    used = {name for code in program for name in _names(code)}
    wanted = (modules for modules, names in _EXTRAS.items() if used.intersection(names.split()))
    return [module for modules in wanted for module in modules.split()]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)

"""Caffe, under the names that pycaffe gave it.

    net = caffe.Net("deploy.prototxt", caffe.TEST, weights="model.caffemodel")
    scores = net.forward(data=images)

Each name is imported when it is first used, so that `import caffe` itself costs next to nothing.
"""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from caffe import dnn, io, proto
    from caffe._caffe import (
        NCCL,
        AdaDeltaSolver,
        AdaGradSolver,
        AdamSolver,
        AdamWSolver,
        NesterovSolver,
        RMSPropSolver,
        SGDSolver,
        Solver,
        get_solver,
        has_nccl,
        register_solver,
        set_multiprocess,
        set_solver_count,
        set_solver_rank,
        solver_count,
        solver_rank,
    )
    from caffe._from_torch import from_torch
    from caffe._notebook import Net
    from caffe._process import Timer, init_log, log
    from caffe.classifier import Classifier
    from caffe.detector import Detector
    from caffe.net_spec import NetSpec, layers, params, to_proto
    from recaffe.data.preprocessor import Preprocessor
    from recaffe.devices import set_device, set_mode_cpu, set_mode_gpu
    from recaffe.errors import CaffeWarning, Error
    from recaffe.export import export_onnx
    from recaffe.formats.arrays import read_weights
    from recaffe.formats.caffe_pb2 import TEST, TRAIN
    from recaffe.graph import insert_splits
    from recaffe.importer import import_onnx
    from recaffe.layers.python import Layer, layer_type_list, register_layer
    from recaffe.quantize import quantize
    from recaffe.report.explanation import explain
    from recaffe.settings import set_random_seed
    from recaffe.torch_export import export_torch, to_torch

#: The version of Caffe whose interface this is. Scripts compare it; ours is in the distribution.
__version__ = "1.0.0"

__all__ = [
    "NCCL",
    "TEST",
    "TRAIN",
    "AdaDeltaSolver",
    "AdaGradSolver",
    "AdamSolver",
    "AdamWSolver",
    "CaffeWarning",
    "Classifier",
    "Detector",
    "Error",
    "Layer",
    "NesterovSolver",
    "Net",
    "NetSpec",
    "Preprocessor",
    "RMSPropSolver",
    "SGDSolver",
    "Solver",
    "Timer",
    "dnn",
    "explain",
    "export_onnx",
    "export_torch",
    "from_torch",
    "get_solver",
    "has_nccl",
    "import_onnx",
    "init_log",
    "insert_splits",
    "io",
    "layer_type_list",
    "layers",
    "log",
    "params",
    "proto",
    "quantize",
    "read_weights",
    "register_layer",
    "register_solver",
    "set_device",
    "set_mode_cpu",
    "set_mode_gpu",
    "set_multiprocess",
    "set_random_seed",
    "set_solver_count",
    "set_solver_rank",
    "solver_count",
    "solver_rank",
    "to_proto",
    "to_torch",
]

_SUBMODULES = [
    "_caffe",
    "classifier",
    "coord_map",
    "detector",
    "dnn",
    "draw",
    "io",
    "model_libs",
    "net_spec",
    "proto",
    "pycaffe",
]
_NAMES_BY_MODULE = {
    "caffe._process": "Timer init_log log",
    "caffe.classifier": "Classifier",
    "caffe.detector": "Detector",
    "caffe.net_spec": "NetSpec layers params to_proto",
    "recaffe.data.preprocessor": "Preprocessor",
    "recaffe.devices": "set_device set_mode_cpu set_mode_gpu",
    "recaffe.errors": "CaffeWarning Error",
    "recaffe.export": "export_onnx",
    "recaffe.formats.arrays": "read_weights",
    "recaffe.formats.caffe_pb2": "TEST TRAIN",
    "recaffe.importer": "import_onnx",
    "caffe._from_torch": "from_torch",
    "recaffe.graph": "insert_splits",
    "recaffe.layers.python": "Layer layer_type_list register_layer",
    "caffe._notebook": "Net",
    "recaffe.quantize": "quantize",
    "recaffe.report.explanation": "explain",
    "recaffe.settings": "set_random_seed",
    "recaffe.torch_export": "export_torch to_torch",
    "caffe._caffe": (
        "Solver SGDSolver NesterovSolver AdaGradSolver RMSPropSolver AdaDeltaSolver AdamSolver "
        "AdamWSolver get_solver register_solver NCCL has_nccl solver_count set_solver_count "
        "solver_rank set_solver_rank set_multiprocess"
    ),
}

if not _typing.TYPE_CHECKING:  # so that type checkers still catch a misspelt name

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return _importlib.import_module(f"{__name__}.{name}")
        for module, names in _NAMES_BY_MODULE.items():
            if name in names.split():
                globals()[name] = getattr(_importlib.import_module(module), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

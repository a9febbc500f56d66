"""The names of pycaffe's compiled module, for scripts that reach into it."""

from caffe import __version__
from caffe._notebook import Net
from caffe._process import Timer, init_log, log
from recaffe.blob import Blob, BlobVec, IntVec
from recaffe.devices import set_device, set_mode_cpu, set_mode_gpu
from recaffe.formats.caffe_pb2 import LayerParameter, SolverParameter
from recaffe.layers.python import Layer, layer_type_list
from recaffe.settings import set_random_seed
from recaffe.solvers import (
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

# Where pycaffe had a vector class for each type of item, there are lists.
RawBlobVec = BlobVec
BoolVec = DtypeVec = LayerVec = NetVec = StringVec = list

__all__ = [
    "NCCL", "AdaDeltaSolver", "AdaGradSolver", "AdamSolver", "AdamWSolver", "Blob", "BlobVec",
    "BoolVec", "DtypeVec", "IntVec", "Layer", "LayerParameter", "LayerVec", "NesterovSolver", "Net",
    "NetVec", "RMSPropSolver", "RawBlobVec", "SGDSolver", "Solver", "SolverParameter", "StringVec",
    "Timer", "__version__", "get_solver", "has_nccl", "init_log", "layer_type_list", "log",
    "register_solver", "set_device", "set_mode_cpu", "set_mode_gpu", "set_multiprocess",
    "set_random_seed", "set_solver_count", "set_solver_rank", "solver_count", "solver_rank",
]  # fmt: skip

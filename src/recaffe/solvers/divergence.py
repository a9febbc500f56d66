"""Finding NaN and infinity in what a snapshot would hold."""

import numpy as np

from recaffe.errors import Error
from recaffe.solvers.monitor import ADVICE
from recaffe.solvers.state import TrainingState


def weights_fault(state: TrainingState) -> str | None:
    """Words for the first parameter that is not finite. A frozen one may be infinite, as a mask.

    The loss does not tell: SoftmaxWithLoss clamps a NaN, and a rectifier can swallow one.
    """
    network = state.train
    with network.lock.held:
        for parameter in network.learnable:
            array = parameter.blob.values.read_host()
            layer = network.layers[parameter.layer_index]
            moves = parameter.lr_mult or parameter.blob_index in layer.statistics
            if not np.isfinite(array).all() and (moves or np.isnan(array).any()):
                return f"Parameter {parameter.blob_index} of layer {layer.name!r} is not finite."
        if not all(np.isfinite(each.read_host()).all() for each in state.average.tensors()):
            return "The average of the weights is not finite."
    return None


def stopping_error(state: TrainingState, fault: str) -> Error:
    return Error(f"Stopped by stop_on_nan at iteration {state.iteration}. {fault} {ADVICE}")

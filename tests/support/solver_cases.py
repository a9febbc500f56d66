"""Short training runs that work the same under Caffe 1.0's Python 3.6 and here.

`tools/record_solvers.py` records Caffe's results, and the solver tests compare ours with them.
"""

import os

import numpy as np

# Three branches: shared weights, multipliers, a frozen bias, and a layer that reaches no loss.
NET = """
name: "cases"
layer { name: "in" type: "Input" top: "x" top: "y"
  input_param { shape { dim: 3 dim: 2 dim: 4 dim: 3 } shape { dim: 3 dim: 3 } } }
layer { name: "conv" type: "Convolution" bottom: "x" top: "conv"
  param { lr_mult: 0.5 decay_mult: 2 } param { lr_mult: 2 decay_mult: 0 }
  convolution_param { num_output: 2 kernel_size: 2 } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" relu_param { negative_slope: 0.3 } }
layer { name: "fc" type: "InnerProduct" bottom: "conv" top: "fc"
  param {} param { lr_mult: 0 } inner_product_param { num_output: 3 } }
layer { name: "first" type: "InnerProduct" bottom: "fc" top: "first"
  param { name: "w" } inner_product_param { num_output: 3 } }
layer { name: "second" type: "InnerProduct" bottom: "first" top: "second"
  param { name: "w" } inner_product_param { num_output: 3 } }
layer { name: "aside" type: "InnerProduct" bottom: "fc" top: "aside"
  inner_product_param { num_output: 1 } }
layer { name: "loss" type: "EuclideanLoss" bottom: "second" bottom: "y" top: "loss"
  loss_weight: 0.7 }
"""

RULES = {
    "SGD": "base_lr: 0.02 momentum: 0.9",
    "Nesterov": "base_lr: 0.02 momentum: 0.8",
    "AdaGrad": "base_lr: 0.05 delta: 1e-3",
    "RMSProp": "base_lr: 0.01 rms_decay: 0.9 delta: 1e-3",
    "AdaDelta": "base_lr: 0.9 momentum: 0.95 delta: 1e-4",
    "Adam": "base_lr: 0.02 momentum: 0.8 momentum2: 0.95 delta: 1e-3",
}
VARIANTS = {
    "fixed": 'lr_policy: "fixed"',
    "step": 'lr_policy: "step" gamma: 0.5 stepsize: 5',
    "exp": 'lr_policy: "exp" gamma: 0.9',
    "inv": 'lr_policy: "inv" gamma: 0.2 power: 0.75',
    "multistep": 'lr_policy: "multistep" gamma: 0.6 stepvalue: [3, 3, 9]',
    "poly": 'lr_policy: "poly" power: 1.5',
    "sigmoid": 'lr_policy: "sigmoid" gamma: 0.5 stepsize: 4',
    "falling_sigmoid": 'lr_policy: "sigmoid" gamma: -0.5 stepsize: 8',
    "accumulated_clipped_l1": (
        'lr_policy: "fixed" iter_size: 3 clip_gradients: 2.5 regularization_type: "L1"'
    ),
}
STEPS = 12
HALF = 6
#: The settings of the run whose log is recorded.
LOGGED = """
test_iter: 2 test_interval: 4 test_compute_loss: true display: 2 average_loss: 3 snapshot: 8
"""


def make_solver(caffe, folder, rule, variant, extra=""):
    """A solver with seeded weights, whose batch depends only on the iteration."""
    folder = folder.replace(os.sep, "/")
    net_path, solver_path = f"{folder}/net.prototxt", f"{folder}/solver.prototxt"
    with open(net_path, "w") as file:
        file.write(NET)
    with open(solver_path, "w", encoding="utf-8") as file:
        file.write(
            f'net: "{net_path}" type: "{rule}" {RULES[rule]} {VARIANTS[variant]} {extra}\n'
            f'weight_decay: 0.03 max_iter: {STEPS} snapshot_prefix: "{folder}/run"'
        )
    solver = caffe.get_solver(solver_path)
    rng = np.random.RandomState(0)
    for blobs in solver.net.params.values():
        for blob in blobs:
            blob.data[...] = rng.uniform(-0.5, 0.5, blob.data.shape)
    for net in solver.test_nets:
        feed(net, 100)
    solver.add_callback(lambda: feed(solver.net, solver.iter), lambda: None)
    return solver


def feed(net, seed):
    rng = np.random.RandomState(seed)
    for name in ("x", "y"):
        net.blobs[name].data[...] = rng.normal(size=net.blobs[name].data.shape)


def outcome(solver):
    """Every weight in one row, and below it the last step, which the update leaves in the diff."""
    blobs = [blob for blobs in solver.net.params.values() for blob in blobs]
    weights = np.concatenate([blob.data.ravel() for blob in blobs])
    return np.stack([weights, np.concatenate([blob.diff.ravel() for blob in blobs])])


def log_texts(log):
    """The training lines of a log, without their prefixes."""
    texts = [line.partition("] ")[2] for line in log.splitlines()]
    first = next(index for index, text in enumerate(texts) if text.startswith("Solving"))
    return [text for text in texts[first:] if not text.startswith("Ignoring source layer")]

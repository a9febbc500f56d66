"""Small runs that a release snapshots half way and then finishes, for later versions to resume.

Paths are relative, so call these in the runs' folder.
"""

from pathlib import Path

import lmdb
import numpy as np

import caffe

NET = """
layer { name: "data" type: "Data" top: "data" top: "label"
  data_param { source: "db" backend: LMDB batch_size: 4 }
  transform_param { crop_size: 4 mirror: true mean_value: 128 scale: 0.02 } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv" convolution_param {
  num_output: 3 kernel_size: 3 bias_term: false weight_filler { type: "xavier" } } }
layer { name: "norm" type: "BatchNorm" bottom: "conv" top: "conv" }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "drop" type: "Dropout" bottom: "conv" top: "conv" }
layer { name: "score" type: "InnerProduct" bottom: "conv" top: "score"
  inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "score" bottom: "label" top: "loss" }
"""
SOLVER = """
net: "net.prototxt" type: "{rule}" base_lr: 0.05 momentum: 0.9 weight_decay: 0.01
lr_policy: "multistep" stepvalue: 3 stepvalue: 8 gamma: 0.5 max_iter: 11 random_seed: 1
snapshot_prefix: "{name}" snapshot_format: {kind} snapshot_after_train: false
"""
RUNS = {
    f"{rule}_{kind}": (rule, kind) for rule in ("SGD", "Adam") for kind in ("BINARYPROTO", "HDF5")
}
#: With 13 records in batches of 4, this is in the middle of the second epoch.
SNAPSHOT_AT = 5


def write_database() -> None:
    """From `pictures.npy`, which is much smaller than an LMDB."""
    with lmdb.open("db", map_size=2**20) as database, database.begin(write=True) as transaction:
        for index, picture in enumerate(np.load("pictures.npy")):
            datum = caffe.io.array_to_datum(picture, index % 3)
            transaction.put(b"%08d" % index, datum.SerializeToString())


def parameters(solver) -> dict[str, np.ndarray]:
    return {
        f"{name} {index}": blob.data.copy()
        for name, blobs in solver.net.params.items()
        for index, blob in enumerate(blobs)
    }


def record() -> None:
    """Write the definitions, the snapshots, and `<run>.npz` with each run's last parameters."""
    np.save("pictures.npy", np.random.default_rng(0).integers(0, 256, (13, 2, 5, 5), np.uint8))
    write_database()
    Path("net.prototxt").write_text(NET)
    for name, (rule, kind) in RUNS.items():
        Path(f"{name}.prototxt").write_text(SOLVER.format(name=name, rule=rule, kind=kind))
        solver = caffe.get_solver(f"{name}.prototxt")
        solver.step(SNAPSHOT_AT)
        solver.snapshot()
        solver.solve()
        np.savez(f"{name}.npz", **parameters(solver))

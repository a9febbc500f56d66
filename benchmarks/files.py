"""A classifier's files, for training too. They are made at first use, and kept in the cache."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import lmdb
import numpy as np

import caffe
from benchmarks import nets, torch_source
from benchmarks.deployed import DeployFiles
from benchmarks.peers import Unavailable
from caffe.proto import caffe_pb2 as pb
from recaffe.formats.files import atomic_directory, atomic_file
from recaffe.formats.weights import read_weights


class NetFiles(DeployFiles):
    """A classifier with random weights, in every form for inference and for training."""

    def __init__(self, name: str, cache: Path, batch: int | None = None) -> None:
        net = nets.deploy_net(name)
        digest = hashlib.sha256(str(net).encode()).hexdigest()[:8]
        super().__init__(name, net, cache / "nets" / f"{net.name}-{digest}")
        self.train_net = nets.train_net(name, batch)
        self.batch_size = self.train_net.layer[0].input_param.shape[0].dim[0]

    def input_arrays(self) -> dict[str, np.ndarray]:
        return nets.random_inputs(self.deploy_net)

    def save_weights(self, path: Path) -> None:
        nets.save_weights(self.name, path)

    def train_job(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("solver", "weights", "batch", "probe")}

    def infer_job(self) -> dict[str, Any]:
        """The probabilities are nearly equal, so their logarithms are compared."""
        return super().infer_job() | {"log": True}

    @cached_property
    def probe(self) -> str:
        """The last blob of the train net that no Dropout has touched, to compare results by."""
        layers = self.train_net.layer[:-1]
        dropout = next((i for i, layer in enumerate(layers) if layer.type == "Dropout"), None)
        if dropout is None:
            return layers[-1].top[0]
        earlier = [layer.top[0] for layer in layers[:dropout]]
        return next(name for name in reversed(earlier) if name not in layers[dropout].top)

    @property
    def step_operations(self) -> int:
        """Each product has two gradients, but for the first: the image needs none."""
        return self.batch_size * (3 * sum(self.products) - self.products[0])

    @cached_property
    def solver(self) -> str:
        return self._text(f"solver_{self.batch_size}.prototxt", nets.solver_param(self.train_net))

    @cached_property
    def batch(self) -> str:
        path = self.folder / f"batch_{self.batch_size}.npz"
        np.savez(path, **nets.random_inputs(self.train_net))
        return str(path)

    @cached_property
    def pytorch(self) -> dict[str, str]:
        """The paths of the `module` and its `parameters`."""
        module, stored = self.folder / "model.py", self.folder / "parameters.npz"
        if not stored.exists():
            layers = read_weights(self.weights)
            weights = {layer.name: [blob.data for blob in layer.blobs] for layer in layers}
            try:
                source, parameters = torch_source.translate(self.train_net, weights, self.probe)
            except caffe.Error as error:
                raise Unavailable(str(error)) from None
            module.write_text(source)
            with atomic_file(stored) as temporary, temporary.open("wb") as file:
                np.savez(file, **parameters)
        return {"module": str(module), "parameters": str(stored)}

    @cached_property
    def database_solver(self) -> str:
        """The solver, with its net cropping and mirroring images from an LMDB."""
        _, channels, size, _ = self.deploy_net.layer[0].input_param.shape[0].dim
        database = self.folder / "lmdb"
        if not database.exists():
            _write_database(database, (channels, size * 8 // 7, size * 8 // 7))
        data = pb.LayerParameter(name="data", type="Data", top=["data", "label"])
        data.data_param.MergeFrom(
            pb.DataParameter(source=str(database), backend="LMDB", batch_size=self.batch_size)
        )
        data.transform_param.MergeFrom(
            pb.TransformationParameter(crop_size=size, mirror=True, mean_value=[128], scale=1 / 74)
        )
        solver = nets.solver_param(self.train_net)
        solver.net_param.layer[0].CopyFrom(data)
        return self._text(f"database_solver_{self.batch_size}.prototxt", solver)


def _write_database(path: Path, shape: tuple[int, int, int], records: int = 256) -> None:
    rng = np.random.default_rng(0)
    with (
        atomic_directory(path) as temporary,
        lmdb.open(str(temporary), map_size=2**30) as database,
        database.begin(write=True) as transaction,
    ):
        for index in range(records):
            datum = caffe.io.array_to_datum(rng.integers(0, 256, shape, np.uint8), index % 2)
            transaction.put(b"%08d" % index, datum.SerializeToString())

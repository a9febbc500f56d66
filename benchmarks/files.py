"""The files that contestants start from. They are made at first use, and kept in the cache."""

import hashlib
import math
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import lmdb
import numpy as np

import caffe
from benchmarks import nets, torch_source
from benchmarks.architectures import ARCHITECTURES
from benchmarks.peers import Unavailable
from caffe.proto import caffe_pb2 as pb
from recaffe.formats.definitions import load_net
from recaffe.formats.files import atomic_directory, atomic_file
from recaffe.formats.weights import read_weights
from recaffe.net import Network


class NetFiles:
    """One net in every form. Each property whose name is a noun for a file gives its path."""

    def __init__(self, name: str, cache: Path, batch: int | None = None) -> None:
        self.name = name
        self.train_net = nets.train_net(name, batch)
        self.deploy_net = nets.deploy_net(name)
        self.batch_size = self.train_net.layer[0].input_param.shape[0].dim[0]
        digest = hashlib.sha256(str(self.deploy_net).encode()).hexdigest()[:8]
        self.folder = cache / "nets" / f"{self.deploy_net.name}-{digest}"
        self.folder.mkdir(parents=True, exist_ok=True)

    @cached_property
    def probe(self) -> str:
        """The last blob of the train net that no Dropout has touched, to compare results by."""
        layers = self.train_net.layer[:-1]
        dropout = next((i for i, layer in enumerate(layers) if layer.type == "Dropout"), None)
        if dropout is None:
            return layers[-1].top[0]
        earlier = [layer.top[0] for layer in layers[:dropout]]
        return next(name for name in reversed(earlier) if name not in layers[dropout].top)

    @cached_property
    def operations(self) -> tuple[int, int]:
        """What direct convolutions and products need, for one image and for one training step."""
        forward = backward = 0
        for node in Network(self.deploy_net, pb.TEST, initialize=False).nodes:
            if node.layer.param.type in ("Convolution", "InnerProduct"):
                count = 2 * node.tops[0].count * math.prod(list(node.layer.blobs[0].shape)[1:])
                backward += 2 * count if forward else count  # the image needs no gradient
                forward += count
        return forward, self.batch_size * (forward + backward)

    @cached_property
    def deploy(self) -> str:
        return self._text("deploy.prototxt", self.deploy_net)

    @cached_property
    def solver(self) -> str:
        return self._text(f"solver_{self.batch_size}.prototxt", nets.solver_param(self.train_net))

    @cached_property
    def image(self) -> str:
        path = self.folder / "image.npy"
        np.save(path, nets.random_inputs(self.deploy_net)["data"])
        return str(path)

    @cached_property
    def batch(self) -> str:
        path = self.folder / f"batch_{self.batch_size}.npz"
        np.savez(path, **nets.random_inputs(self.train_net))
        return str(path)

    @cached_property
    def weights(self) -> str:
        path = self.folder / "weights.caffemodel"
        if not path.exists():
            nets.save_weights(self.name, path)
        return str(path)

    @cached_property
    def onnx(self) -> str:
        path = self.folder / "model.onnx"
        if not path.exists():
            flags = ["-model", self.deploy, "-weights", self.weights, "-output", path, "-static"]
            command = [sys.executable, "-m", "caffe", "export", *flags]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                raise Unavailable(f"the export failed: {done.stderr.strip()[-300:]}")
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

    def _text(self, name: str, message: object) -> str:
        (self.folder / name).write_text(str(message))
        return str(self.folder / name)


class PublishedFiles:
    """A net of the zoo as it was published, with its trained weights."""

    def __init__(self, name: str, weights: Path) -> None:
        self.name, self.weights = name, str(weights)
        self.deploy = str(nets.find_deploy(name))
        self.deploy_net = load_net(self.deploy).param


def inference_files(name: str, cache: Path, batch: int | None = None) -> NetFiles | PublishedFiles:
    """For a section that does not train, and so can take a net that is no classifier."""
    trained = [] if name in ARCHITECTURES else sorted((nets.ZOO / name).glob("*.caffemodel"))
    return PublishedFiles(name, trained[0]) if trained else NetFiles(name, cache, batch)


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

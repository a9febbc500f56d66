"""`caffe finetune` beside the same recipe in PyTorch: ResNet-18 on 1,000 Fashion-MNIST files.

python -m benchmarks.finetune WORK_FOLDER --threads 2

It needs timm, which downloads the ImageNet weights. Each side is a process, timed from start to
exit, with our kernels compiled beforehand. Both start from the same weights and take the same
batches, crops and flips. They are then scored on pictures that neither has seen.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import caffe
from benchmarks import peers
from benchmarks.contestants import finetune_in_pytorch as theirs
from recaffe.data.turn import Shuffler, Turn
from recaffe.example.sample import CLASS_NAMES, sample_images
from recaffe.solvers.solver import training_of

PICTURES = 1000
STAGES = ("prepare", "time", "score")


def write_pictures() -> None:
    """The first of the sample to fine-tune on, and all the others to score with."""
    for index, (image, label) in enumerate([*sample_images("train"), *sample_images("t10k")]):
        folder = Path("pictures" if index < PICTURES else "unseen", CLASS_NAMES[label])
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[0]).save(folder / f"{index}.png")


def our_command(args: argparse.Namespace, output: str, *more: str) -> list[str]:
    shutil.rmtree(output, ignore_errors=True)
    files = "-model resnet18.prototxt -weights resnet18.caffemodel -data pictures -preset pytorch"
    flags = [*files.split(), "-epochs", str(args.epochs), "-output", output, *more]
    return [sys.executable, "-m", "caffe", "finetune", *flags]


def prepare(args: argparse.Namespace) -> None:
    import timm

    write_pictures()
    overlay = {"file": args.checkpoint} if args.checkpoint else None
    module = timm.create_model("resnet18.a1_in1k", True, pretrained_cfg_overlay=overlay).eval()
    example = np.zeros((1, 3, args.size, args.size), np.float32)
    caffe.from_torch(module, example, "resnet18.prototxt", "resnet18.caffemodel")
    subprocess.run(our_command(args, "plan", "-notrain"), check=True)
    torch.save(recipe_of("plan", module.state_dict()), theirs.RECIPE)
    subprocess.run(our_command(args, "warm", "-epochs", "1"), check=True)


def recipe_of(folder: str, weights: dict) -> dict:
    """What the solver in a folder is about to do, for PyTorch to do too."""
    solver = caffe.get_solver(f"{folder}/solver.prototxt", lean=True, log_json="")
    param, reader = solver.param, training_of(solver).state.train.layers[0]
    for name, blob in zip(("fc.weight", "fc.bias"), solver.net.params["classifier"], strict=True):
        weights[name] = torch.tensor(blob.data)
    reading, size = reader.param.image_data_param, reader.param.transform_param.crop_size
    lists = {
        part: [line.rsplit(" ", 1) for line in path.read_text(encoding="utf-8").splitlines()]
        for part in ("train", "test")
        for path in [Path(folder, f"finetune_{part}.txt")]
    }
    turn = Turn(reader.state()["seed"], 0, reading.batch_size * param.max_iter)
    order = Shuffler().indices(turn.positions, len(lists["train"]), turn.seed)
    choices = reader.transform().choose(turn, reading.new_height, reading.new_width)
    return lists | {
        "weights": weights,
        "batches": torch.tensor(np.stack([order, *choices], 1)).split(reading.batch_size),
        "resize": reading.new_height,
        "size": size,
        **{name: getattr(param, name) for name in theirs.SOLVER_FIELDS},
    }


def seconds(command: list[str], **settings: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, env=os.environ | settings)
    return time.perf_counter() - start


def race(args: argparse.Namespace) -> None:
    ours = seconds(our_command(args, "finetuned"), CAFFE_NUM_THREADS=str(args.threads))
    command = [sys.executable, theirs.__file__]
    other = seconds(command, OMP_NUM_THREADS=str(args.threads), **peers.TUNED_ALLOCATOR)
    print(f"Time: recaffe {ours:.1f} s, PyTorch {other:.1f} s, a ratio of {ours / other:.2f}")


def score() -> None:
    paths = sorted(Path("unseen").glob("*/*.png"))
    classes = Path("finetuned/labels.txt").read_text(encoding="utf-8").splitlines()
    labels = np.array([classes.index(path.parent.name) for path in paths])
    net = caffe.Net("finetuned/deploy.prototxt", caffe.TEST, weights="finetuned/deploy.caffemodel")
    prepared = caffe.Preprocessor("finetuned/finetune.prototxt")
    ours = [net.forward(**{net.inputs[0]: prepared(path)})["prob"].argmax() for path in paths]
    recipe = torch.load(theirs.RECIPE)
    model = theirs.resnet18(torch.load(theirs.BEST))
    parts = (theirs.read(part, recipe["resize"]) for part in np.array_split(paths, 20))
    other = np.concatenate([theirs.predict(model, part, recipe["size"]) for part in parts])
    print(
        f"Right of {len(paths):,} unseen pictures: recaffe {np.mean(ours == labels):.1%}, "
        f"PyTorch {np.mean(other == labels):.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of its own, for the files")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--checkpoint", type=os.path.abspath, help="timm's weights, if at hand")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    if any(args.folder.iterdir()) and not (args.folder / "unseen").exists():
        parser.error(f"{args.folder} holds other files")
    os.chdir(args.folder)
    if "prepare" in args.stages:
        prepare(args)
    if "time" in args.stages:
        race(args)
    if "score" in args.stages:
        score()


if __name__ == "__main__":
    main()

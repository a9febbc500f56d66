"""Time this project beside PyTorch, Caffe 1.0, ONNX Runtime, OpenVINO, OpenCV 4, ncnn and MNN.

Peers are taken from this Python, OPENCV4_PYTHON and CAFFE_1_0_PREFIX. Missing ones are installed in
CAFFE_PEERS_DIR (~/.cache/caffe-peers), where the nets' files are kept too: about 25 GB in all.
Published nets are taken from CAFFE_ZOO, which has a folder for each.
"""

import argparse
import json
import math
import os
import platform
import re
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import caffe
from benchmarks import nets, peers
from benchmarks.architectures import ARCHITECTURES
from benchmarks.bench import Bench
from benchmarks.chart import draw_chart
from benchmarks.ratios import ENGINES, HEADLINES
from benchmarks.sections import SECTIONS
from benchmarks.tables import format_results
from recaffe.backends.cpu.peak import fma_peak
from recaffe.gpus import describe_gpu

_DOT_PRODUCTS = {"avx_vnni", "avx512_vnni", "avx512_bf16", "amx_int8", "asimddp", "bf16"}


def parse_arguments() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "--nets",
        nargs="+",
        help=f"{', '.join(ARCHITECTURES)}, folders of the zoo or deploy prototxts",
    )
    add(
        "--sections",
        nargs="+",
        choices=SECTIONS,
        help="default: all; with --nets, deploy, or train infer for built-in ones",
    )
    add("--peers", nargs="*", choices=peers.NAMES, help="default: all; with --quick, not caffe")
    add("--quick", action="store_true", help="a few short rounds, and no run on one thread")
    add(
        "--isa",
        choices=("widest", "avx2", "both"),
        default="both" if has_avx512() else "widest",
        help="avx2 holds all that allow it to AVX2; both repeats the main sections so, quickly "
        "(default here: %(default)s)",
    )
    add("--heaviest", type=float, default=math.inf, metavar="GFLOP", help="skip heavier inference")
    add("--rounds", type=int, help="how many turns each contestant has")
    add("--batch", type=int, help="the training batch, in place of each net's own")
    add("--threads", type=int, default=cores, help="default: every core (%(default)s)")
    add("--gpu", type=int, help="the GPU for the section torch-backend, in place of the CPU")
    add("--baseline", type=source_folder, metavar="SRC", help="race another checkout's src too")
    add("--no-install", action="store_true", help="skip the peers that are missing")
    add("--save", type=Path, metavar="JSON", help="write the results there")
    add("--load", type=Path, metavar="JSON", nargs="+", help="show saved results; later ones win")
    add("--chart", type=Path, metavar="SVG", help="draw the results there")
    arguments = parser.parse_args()
    if arguments.sections is None and arguments.nets:
        built_in = set(arguments.nets) <= set(ARCHITECTURES)
        arguments.sections = ["train", "infer"] if built_in else ["deploy"]
    arguments.sections = arguments.sections or list(SECTIONS)
    if arguments.peers is None:
        arguments.peers = [name for name in peers.NAMES if name != "caffe" or not arguments.quick]
    return arguments


def source_folder(text: str) -> Path:
    """With any other folder on its path, the baseline would import this checkout unnoticed."""
    if not Path(text, "recaffe", "__init__.py").is_file():
        raise argparse.ArgumentTypeError(f"{text} is not the src folder of a checkout of recaffe")
    return Path(text).resolve()


def measure(arguments: argparse.Namespace) -> dict[str, Any]:
    wanted = {name: arguments.nets or SECTIONS[name].nets() for name in arguments.sections}
    needed = {(SECTIONS[section].files, name) for section in wanted for name in wanted[section]}
    files = {(make, name): make(name, peers.CACHE, arguments.batch) for make, name in needed}
    bench = make_bench(arguments)
    if "deploy" in wanted and not wanted["deploy"]:
        bench.note(f"the section deploy is left out: there are no nets in {nets.ZOO} (CAFFE_ZOO)")
    setting = {"Processor": processor_name(), "Threads": bench.threads, "GPU": gpu_name(bench.gpu)}
    setting["Vectors"] = "AVX-512" if has_avx512() else ""
    setting["Dot products"] = ", ".join(sorted(peers.cpu_flags() & _DOT_PRODUCTS))
    setting["CAFFE_BACKEND"] = os.environ.get("CAFFE_BACKEND", "")
    setting["Baseline"] = str(bench.baseline or "")
    if {"train", "infer", "batches"} & set(wanted):
        setting["FMA peak in GFLOP/s"] = round(fma_peak())
    setting |= {name: peer.version for name, peer in bench.peers.items()}
    results = {"setting": setting, "sections": {}, "avx2": {}, "notes": bench.notes}

    runs = [] if arguments.isa == "avx2" else [("sections", bench, name) for name in wanted]
    if arguments.isa != "widest":
        held = replace(bench, avx2=True, quick=bench.quick or bool(runs))
        runs += [("avx2", held, name) for name in wanted if name in HEADLINES or not runs]
    for key, runner, section in runs:
        began = time.perf_counter()
        for name in wanted[section]:
            print(f"{section}{', AVX2' * runner.avx2}: {name}", file=sys.stderr)
            figures = SECTIONS[section].measure(runner, files[SECTIONS[section].files, name])
            results[key].setdefault(section, {})[name] = figures
            if arguments.save:  # each time, so that an interrupted run is not lost
                arguments.save.write_text(json.dumps(results, indent=1) + "\n")
        print(f"{section} took {time.perf_counter() - began:.0f} s", file=sys.stderr)
    return results


def make_bench(arguments: argparse.Namespace) -> Bench:
    bench = Bench(
        {}, arguments.threads, arguments.rounds, arguments.quick, arguments.gpu, arguments.baseline
    )
    bench.heaviest = 1e9 * arguments.heaviest
    quantizers = ["nncf"] * ("openvino" in arguments.peers and "int8" in arguments.sections)
    for name in (*arguments.peers, *quantizers):
        try:
            bench.peers[name] = peers.find_peer(name, install=not arguments.no_install)
        except peers.Unavailable as reason:
            bench.note(f"{name} is left out: {reason}")
    if "openvino" in bench.peers:
        bench.note(
            "OpenVINO is set to float32 unless a section says otherwise. By itself it would choose "
            "bfloat16 on CPUs that have it."
        )
    if "pytorch" in bench.peers:
        variables = " ".join(map("=".join, peers.TUNED_ALLOCATOR.items()))
        bench.note(f"PyTorch's steps are timed with {variables}, and its memory without.")
    free = [ENGINES[name] for name in peers.NOT_HELD if name in bench.peers]
    if free and arguments.isa != "widest":
        bench.note(f"These cannot be held to AVX2, and use what they like: {', '.join(free)}.")
    return bench


def has_avx512() -> bool:
    return "avx512f" in peers.cpu_flags()


def processor_name() -> str:
    text = peers.CPU_INFO.read_text() if peers.CPU_INFO.exists() else ""
    found = re.search(r"model name\s*: (.*)", text)
    return found[1] if found else platform.processor() or platform.machine()


def gpu_name(gpu: int | None) -> str:
    return "" if gpu is None else str(describe_gpu(gpu)["Name"])


def load(paths: list[Path]) -> dict[str, Any]:
    results: dict[str, Any] = {"setting": {}, "sections": {}, "avx2": {}, "notes": []}
    for saved in (json.loads(path.read_text()) for path in paths):
        results["setting"] |= saved["setting"]
        results["notes"] += [note for note in saved["notes"] if note not in results["notes"]]
        for key in ("sections", "avx2"):
            for section, rows in saved.get(key, {}).items():
                results[key].setdefault(section, {}).update(rows)
    return results


def main() -> None:
    arguments = parse_arguments()
    os.environ["CAFFE_NUM_THREADS"] = str(arguments.threads)
    try:
        results = load(arguments.load) if arguments.load else measure(arguments)
    except (caffe.Error, OSError) as error:
        raise SystemExit(f"error: {error}") from None
    print(format_results(results))
    if arguments.chart:
        draw_chart(results, arguments.chart)


if __name__ == "__main__":
    main()

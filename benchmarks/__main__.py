"""Time this project beside PyTorch, Caffe 1.0, ONNX Runtime, OpenVINO and OpenCV 4.

Peers are taken from this Python, OPENCV4_PYTHON and CAFFE_1_0_PREFIX. Missing ones are installed in
CAFFE_PEERS_DIR (~/.cache/caffe-peers), where the nets' files are kept too: about 4 GB in all.
"""

import argparse
import json
import os
import platform
import re
import sys
from pathlib import Path
from typing import Any

import caffe
from benchmarks import peers
from benchmarks.chart import draw_chart
from benchmarks.sections import SECTIONS, Bench
from benchmarks.tables import format_results
from recaffe.backends.cpu.peak import fma_peak
from recaffe.gpus import describe_gpu


def parse_arguments() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--nets", nargs="+", help=f"{', '.join(SECTIONS['train'].nets)}, or deploy prototxts")
    add("--sections", nargs="+", choices=SECTIONS, help="default: all; with --nets, train infer")
    add("--peers", nargs="*", choices=peers.NAMES, help="default: all; with --quick, not caffe")
    add("--quick", action="store_true", help="two short rounds, and no run on one thread")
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
    if arguments.sections is None:
        arguments.sections = ["train", "infer"] if arguments.nets else list(SECTIONS)
    if arguments.peers is None:
        arguments.peers = [name for name in peers.NAMES if name != "caffe" or not arguments.quick]
    return arguments


def source_folder(text: str) -> Path:
    """With any other folder on its path, the baseline would import this checkout unnoticed."""
    if not Path(text, "recaffe", "__init__.py").is_file():
        raise argparse.ArgumentTypeError(f"{text} is not the src folder of a checkout of recaffe")
    return Path(text).resolve()


def measure(arguments: argparse.Namespace) -> dict[str, Any]:
    wanted = {section: arguments.nets or SECTIONS[section].nets for section in arguments.sections}
    needed = {(SECTIONS[section].files, name) for section in wanted for name in wanted[section]}
    files = {(make, name): make(name, peers.CACHE, arguments.batch) for make, name in needed}
    bench = Bench(
        {}, arguments.threads, arguments.rounds, arguments.quick, arguments.gpu, arguments.baseline
    )
    for name in arguments.peers:
        try:
            bench.peers[name] = peers.find_peer(name, install=not arguments.no_install)
        except peers.Unavailable as reason:
            bench.note(f"{name} is left out: {reason}")
    setting = {"Processor": processor_name(), "Threads": bench.threads, "GPU": gpu_name(bench.gpu)}
    setting["CAFFE_BACKEND"] = os.environ.get("CAFFE_BACKEND", "")
    setting["Baseline"] = str(bench.baseline or "")
    if {"train", "infer"} & set(wanted):
        setting["FMA peak in GFLOP/s"] = round(fma_peak())
    setting |= {name: peer.version for name, peer in bench.peers.items()}
    results = {"setting": setting, "sections": {}, "notes": bench.notes}
    for section, names in wanted.items():
        for name in names:
            print(f"{section}: {name}", file=sys.stderr)
            figures = SECTIONS[section].measure(bench, files[SECTIONS[section].files, name])
            results["sections"].setdefault(section, {})[name] = figures
            if arguments.save:  # each time, so that an interrupted run is not lost
                arguments.save.write_text(json.dumps(results, indent=1) + "\n")
    return results


def processor_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


def gpu_name(gpu: int | None) -> str:
    return "" if gpu is None else str(describe_gpu(gpu)["Name"])


def load(paths: list[Path]) -> dict[str, Any]:
    results: dict[str, Any] = {"setting": {}, "sections": {}, "notes": []}
    for saved in (json.loads(path.read_text()) for path in paths):
        results["setting"] |= saved["setting"]
        results["notes"] += saved["notes"]
        for section, rows in saved["sections"].items():
            results["sections"].setdefault(section, {}).update(rows)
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

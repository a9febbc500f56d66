"""Score trained nets in float32, bfloat16 and int8, beside ONNX Runtime's quantiser.

Two classifiers are trained on Fashion-MNIST, once: their weights are kept in CAFFE_PEERS_DIR. The
trained detectors are taken from CAFFE_ZOO.
"""

import argparse
import sys
from pathlib import Path

import caffe
from benchmarks import nets, peers
from benchmarks.accuracy import classifiers, detectors
from benchmarks.tables import markdown


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    add, names = parser.add_argument, [*classifiers.NETS, *detectors.NETS]
    add("--nets", nargs="+", choices=names, default=names, metavar="NET", help=", ".join(names))
    add(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="Fashion-MNIST's four gzipped IDX files (default: the sample in the package)",
    )
    add("--epochs", type=int, default=3, help="default: %(default)s")
    add("--seeds", type=int, default=3, help="trainings in each precision (default: %(default)s)")
    add("--precisions", nargs="+", choices=("bfloat16", "int8"), default=("bfloat16", "int8"))
    return parser.parse_args()


def main() -> None:
    arguments, cache = parse_arguments(), peers.CACHE / "accuracy"
    tables: dict[str, dict[str, dict[str, str]]] = {}
    try:
        for name in arguments.nets:
            print(name, file=sys.stderr)
            if name in classifiers.NETS:
                data = classifiers.Data(arguments.data)
                settings = arguments.epochs, arguments.seeds, arguments.precisions
                row = classifiers.measure(name, data, *settings, cache)
                tables.setdefault(classifiers.caption(data), {})[name] = row
            elif (nets.ZOO / name).is_dir():
                row = detectors.measure(name, arguments.precisions)
                tables.setdefault(detectors.CAPTION, {})[name] = row
            else:
                print(f"  It is left out: it is not in {nets.ZOO} (CAFFE_ZOO)", file=sys.stderr)
    except (caffe.Error, OSError, peers.Unavailable) as error:
        raise SystemExit(f"error: {error}") from None
    for caption, columns in tables.items():
        headings = next(iter(columns.values()))
        rows = [
            [heading, *(column[heading] for column in columns.values())] for heading in headings
        ]
        print(f"{caption}:\n\n{markdown([['', *columns], *rows])}\n")


if __name__ == "__main__":
    main()

"""Record what Caffe 1.0 gives for a few random layers and graphs, for the default tests.

Needs an installation of Caffe 1.0; see tests/support/peers.py.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.caffe_cases import RECORDED, write_recorded
from support.configurations import GENERATORS, configuration
from support.random_graphs import graph_like_caffe

CASES_OF_EACH_LAYER = 3
GRAPHS = 15


def main() -> None:
    cases = {
        f"{name} {seed}": configuration(name, seed)
        for name, generator in GENERATORS.items()
        for seed in range(CASES_OF_EACH_LAYER)
        if generator.in_caffe
    }
    cases |= {f"graph {seed}": graph_like_caffe(seed) for seed in range(GRAPHS)}
    write_recorded(cases)
    print(f"Wrote {len(cases)} cases to {RECORDED}")


if __name__ == "__main__":
    main()

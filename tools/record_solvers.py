"""Record what Caffe 1.0's solvers do, for `tests/solvers/test_against_caffe.py`.

Run it with Caffe 1.0's Python, from the repository's root:

    $CAFFE_1_0_PREFIX/bin/python tools/record_solvers.py
"""

import os
import subprocess
import sys
import tempfile

import numpy as np

ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
sys.path.insert(0, os.path.join(ROOT, "tests", "support"))

import solver_cases as cases  # noqa: E402

LOGGED_RUN = """
import caffe, solver_cases as cases
cases.make_solver(caffe, ".", "SGD", "multistep", cases.LOGGED).solve()
"""


def record():
    os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112
    import caffe

    results = {}
    for rule in cases.RULES:
        for variant in cases.VARIANTS:
            solver = cases.make_solver(caffe, ".", rule, variant)
            solver.step(cases.STEPS)
            results[f"{rule}/{variant}"] = cases.outcome(solver)

        solver = cases.make_solver(caffe, ".", rule, "multistep")
        solver.step(cases.HALF)
        solver.snapshot()
        for kind in ("caffemodel", "solverstate"):
            results[f"{rule}/{kind}"] = np.fromfile(f"run_iter_{cases.HALF}.{kind}", np.uint8)

    environment = dict(os.environ, GLOG_minloglevel="0", PYTHONPATH=sys.path[0])
    log = subprocess.check_output(
        [sys.executable, "-c", LOGGED_RUN], stderr=subprocess.STDOUT, env=environment
    )
    results["log"] = np.array("\n".join(cases.log_texts(log.decode())))
    return results


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        np.savez_compressed(os.path.join(ROOT, "tests", "solvers", "caffe_1_0.npz"), **record())

"""Rewrite a solver's prototxt in the current syntax.

Comments are not kept. Old solvers also run without this.
"""

from recaffe import log
from recaffe.cli import Argument, Namespace
from recaffe.formats.rewrite import rewrite_solver

EXAMPLE = "caffe upgrade_solver_proto_text old_solver.prototxt solver.prototxt"
ARGUMENTS = [Argument("input", "the prototxt to read"), Argument("output", "the file to write")]


def run(args: Namespace) -> None:
    upgrades = rewrite_solver(args.input, args.output)
    log.info(f"Wrote {args.output}; upgraded: {', '.join(upgrades) or 'nothing, it was current'}")

"""Rewrite a caffemodel in the current format.

Old caffemodels also load without this.
"""

from recaffe import log
from recaffe.cli import Argument, Namespace
from recaffe.formats.rewrite import rewrite_caffemodel

EXAMPLE = "caffe upgrade_net_proto_binary old.caffemodel new.caffemodel"
ARGUMENTS = [Argument("input", "the caffemodel to read"), Argument("output", "the file to write")]


def run(args: Namespace) -> None:
    upgrades = rewrite_caffemodel(args.input, args.output)
    log.info(f"Wrote {args.output}; upgraded: {', '.join(upgrades) or 'nothing, it was current'}")

"""Rewrite a net's prototxt in the current syntax.

Comments are not kept. Old nets also run without this.
"""

from recaffe import log
from recaffe.cli import Argument, Namespace
from recaffe.formats.rewrite import rewrite_net

EXAMPLE = "caffe upgrade_net_proto_text old.prototxt new.prototxt"
ARGUMENTS = [Argument("input", "the prototxt to read"), Argument("output", "the file to write")]


def run(args: Namespace) -> None:
    upgrades = rewrite_net(args.input, args.output)
    log.info(f"Wrote {args.output}; upgraded: {', '.join(upgrades) or 'nothing, it was current'}")

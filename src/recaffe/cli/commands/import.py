"""Import an ONNX model as a prototxt and a caffemodel, checked against ONNX Runtime.

By default the net has only layers that BVLC Caffe 1.0 reads, and what that lacks is composed of
them. The files are written only if the net gives the model's own results. Nodes that cannot be
written are listed together, with the -layers that would admit them and the -outputs that would
cut them off.
"""

import dataclasses
import re

from recaffe import log
from recaffe.cli import Flag, Namespace, viewing
from recaffe.importer import import_onnx

EXAMPLE = """
    caffe import -model resnet18.onnx -output resnet18
    caffe import -model unet.onnx -output unet -shape image=1,3,256,256 -layers all
"""
FLAGS = [
    Flag("model", "the ONNX file", required=True, metavar="FILE"),
    Flag("output", "write NAME.prototxt and NAME.caffemodel", required=True, metavar="NAME"),
    Flag("layers", "layer types to allow beyond Caffe 1.0's, or all", metavar="A,B|all"),
    dataclasses.replace(viewing.SHAPE, help="the shape of an input; repeat it for several"),
    Flag("outputs", "the tensors at which to end the net, in place of the model's", metavar="A,B"),
]


def run(args: Namespace) -> None:
    name = re.sub(r"\.(prototxt|caffemodel)$", "", args.output)
    with log.shown(log.WARNING):
        report = import_onnx(
            args.model,
            f"{name}.prototxt",
            f"{name}.caffemodel",
            layers=args.layers,
            shapes=dict(args.shape or ()),
            outputs=args.outputs,
        )
    print(report)

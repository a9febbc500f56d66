"""Export a net to ONNX, checked in ONNX Runtime.

The file uses standard operators only, and keeps the names of inputs and outputs. Batch, height
and width stay dynamic where the net allows it. It is written only if ONNX Runtime gives the
net's own results, at two sizes if any axis is dynamic.
"""

import dataclasses

from recaffe import log
from recaffe.cli import Flag, Namespace, options, viewing
from recaffe.export import DEFAULT_OPSET, OPSETS, TARGETS, export_onnx

EXAMPLE = "caffe export -model deploy.prototxt -weights model.caffemodel -output model.onnx"
FLAGS = [
    options.MODEL,
    Flag("weights", "the trained weights", metavar="FILE"),
    Flag("output", "the ONNX file to write", required=True, metavar="FILE"),
    Flag("opset", f"from {OPSETS[0]} to {OPSETS[-1]}", default=DEFAULT_OPSET, metavar="N"),
    Flag("static", "fix every axis at the size of the inputs", default=False),
    dataclasses.replace(viewing.SHAPE, help="another shape for an input; repeat it for several"),
    dataclasses.replace(options.STAGE, name="inputs", help="start at these blobs, in this order"),
    dataclasses.replace(options.STAGE, name="outputs", help="end at these blobs, in this order"),
    Flag("for", "give OpenCV 5 the outputs that OpenCV 4 had", choices=TARGETS),
    Flag("expose_state", "make recurrent layers' states inputs and outputs", default=False),
    options.LEVEL,
    options.STAGE,
    viewing.ALLOW_PYTHON,
]


def run(args: Namespace) -> None:
    with log.shown(log.WARNING):
        report = export_onnx(
            args.model,
            args.weights,
            args.output,
            opset=args.opset,
            static=args.static,
            shapes=dict(args.shape or ()),
            expose_state=args.expose_state,
            level=args.level,
            stages=args.stage,
            allow_python=args.allow_python,
            inputs=args.inputs,
            outputs=args.outputs,
            target=getattr(args, "for"),
        )
    print(report)

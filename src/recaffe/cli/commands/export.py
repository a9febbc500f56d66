"""Export a net to ONNX or PyTorch, and check the result.

An ONNX file uses standard operators only, and keeps the names of inputs and outputs. Batch, height
and width stay dynamic where the net allows it. With -format torch, the output is Python source,
NAME.py, and a state dict, NAME.pt, which need only PyTorch. Files are written only if they give
the net's own results, at two sizes if any axis is dynamic.
"""

import dataclasses
import functools
from typing import Any

from recaffe import log
from recaffe.cli import Flag, Namespace, UsageError, options, viewing
from recaffe.export import DEFAULT_OPSET, OPSETS, TARGETS, export_onnx
from recaffe.torch_export import export_torch

EXAMPLE = """caffe export -model deploy.prototxt -weights model.caffemodel -output model.onnx
caffe export -model deploy.prototxt -weights model.caffemodel -format torch -output model.py"""
FLAGS = [
    options.MODEL,
    Flag("weights", "the trained weights", metavar="FILE"),
    Flag("output", "the file to write", required=True, metavar="FILE"),
    Flag("format", "what to write", default="onnx", choices=("onnx", "torch")),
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
    names = ("static", "expose_state", "level", "allow_python", "inputs", "outputs")
    settings: Any = {name: getattr(args, name) for name in names}
    settings |= {"shapes": dict(args.shape or ()), "stages": args.stage}
    target = getattr(args, "for")
    export: Any = export_torch
    if args.format == "onnx":
        export = functools.partial(export_onnx, opset=args.opset, target=target)
    elif target or args.opset != DEFAULT_OPSET:
        raise UsageError(f"-{'for' if target else 'opset'} goes with ONNX, not with -format torch.")
    with log.shown(log.WARNING):
        report = export(args.model, args.weights, args.output, **settings)
    print(report)

"""Print the likeliest classes of pictures.

-model is the folder that `caffe finetune` wrote, which has the weights, the labels and the
preprocessing. For any other deploy net give -weights, and say how pictures are prepared: with
-transform, the net that it was trained as, or as (pixel - mean) * scale.
"""

import csv
import sys
from pathlib import Path

import numpy as np

from recaffe.cli import Argument, Flag, Namespace, UsageError, options, preprocessing
from recaffe.cli.devices import use_gpu_flag
from recaffe.cli.progress import only_warnings
from recaffe.data.pictures import find_pictures
from recaffe.data.preprocessor import Preprocessor
from recaffe.errors import Error, printable, warn
from recaffe.finetune import layout
from recaffe.finetune.classifying import PictureClassifier
from recaffe.finetune.models import input_of, read_deploy
from recaffe.formats.files import resolve
from recaffe.report.confusion import as_cell
from recaffe.schedule.values import Shape

EXAMPLE = """
    caffe classify -model finetuned cat.jpg more_pictures
    caffe classify -model deploy.prototxt -weights net.caffemodel -preset caffe -resize 256 cat.jpg
"""
FLAGS = [
    Flag("model", "a folder from `caffe finetune`, or a deploy net", required=True, metavar="PATH"),
    Flag("weights", "the trained weights", metavar="FILE"),
    Flag("labels", "the names of the classes, one a line", metavar="FILE"),
    Flag("top", "how many classes to print for each picture", default=3, minimum=1, metavar="N"),
    Flag("csv", "print a table, with a row for each picture and class", default=False),
    Flag("transform", "prepare pictures as this net's TEST data layer does", metavar="FILE"),
    *preprocessing.FLAGS,
    preprocessing.SHAPE,
    options.GPU,
    options.PRECISION,
]
ARGUMENTS = [Argument("picture", "a picture, a folder of them or a list of them", repeated=True)]


def run(args: Namespace) -> int:
    model = _with_own_files(args)
    paths = [path for name in args.picture for path in find_pictures(name)]
    with only_warnings():
        use_gpu_flag(args.gpu)
        definition = read_deploy(model, args.shape)
        prepare = _preprocessor(args, input_of(definition.param)[1])
        net = PictureClassifier(definition, args.weights, args.labels, prepare, args.precision)
    table = csv.writer(sys.stdout, lineterminator="\n")
    if args.csv:
        table.writerow(["picture", "rank", "class", "score"])
    status = 0
    for path in paths:
        try:
            scores = net.scores(path)
        except Error as error:
            print(f"caffe classify: {error}", file=sys.stderr)
            status = 1
            continue
        best = [(net.labels[i], scores[i]) for i in np.argsort(-scores, kind="stable")[: args.top]]
        if args.csv:
            for rank, (name, score) in enumerate(best, 1):
                table.writerow([as_cell(str(path)), rank, as_cell(name), f"{score:.6g}"])
        else:
            print(printable(f"{path}: " + ", ".join(f"{name} {score:.3f}" for name, score in best)))
    return status


def _with_own_files(args: Namespace) -> Path:
    """The deploy net. Flags that are not given get the files that fine-tuning left beside it."""
    model = resolve(args.model)
    folder, model = (model, model / layout.DEPLOY) if model.is_dir() else (model.parent, model)
    if model.name == layout.DEPLOY and (folder / layout.NET).exists():
        args.weights = args.weights or folder / layout.WEIGHTS
        args.labels = args.labels or folder / layout.LABELS
        if not (args.transform or preprocessing.given_flags(args)):
            args.transform = folder / layout.NET
    if not args.weights:
        raise UsageError("-weights is required, unless -model is a folder from `caffe finetune`.")
    return model


def _preprocessor(args: Namespace, shape: Shape) -> Preprocessor:
    given = preprocessing.given_flags(args)
    if args.transform:
        if others := [name for name in given if name != "resize"]:
            raise UsageError(f"give -transform or -{others[0]}, not both.")
        return Preprocessor(args.transform, resize=args.resize)
    if not given:
        warn(f"{preprocessing.NOT_GIVEN} -transform takes them from the net that was trained.")
    return Preprocessor(preprocessing.from_flags(args).layer(shape[1], shape[2:]))

"""Draw a net with Graphviz.

Each box is a layer, with the layers that follow it in place as strips below it. The arrows carry
the blobs' shapes. A .dot file needs no Graphviz.
"""

from recaffe.cli import Flag, Namespace, UsageError
from recaffe.cli.options import LEVEL, MODEL, STAGE
from recaffe.cli.viewing import ALLOW_PYTHON, PHASE_HELP, SHAPE, phase_number, picture_format
from recaffe.formats.files import atomic_file

EXAMPLE = """
    caffe draw -model lenet/deploy.prototxt -output net.svg
    caffe draw -model lenet/train_test.prototxt -phase TEST -splits -output net.png
"""
FLAGS = [
    MODEL,
    Flag("output", "the picture: .svg, .png, .pdf or .dot", required=True, metavar="FILE"),
    Flag("phase", f"{PHASE_HELP}. ALL draws every layer written", choices=("TRAIN", "TEST", "ALL")),
    LEVEL,
    STAGE,
    SHAPE,
    Flag("splits", "show the inserted Split layers, and their branches to losses", default=False),
    Flag("rankdir", "the arrows' direction", default="TB", choices=("TB", "LR", "BT", "RL")),
    ALLOW_PYTHON,
]


def run(args: Namespace) -> None:
    from recaffe.report.drawing import Style, draw_definition, draw_net

    file_format = picture_format(args.output)
    style = Style(args.rankdir, args.splits)
    if args.phase != "ALL":
        state = (phase_number(args.phase), args.level, args.stage)
        graph = draw_net(args.model, style, *state, dict(args.shape), args.allow_python)
    elif args.splits or args.shape or args.stage or args.level is not None:
        raise UsageError("-splits, -shape, -level and -stage need one phase, TRAIN or TEST.")
    else:
        graph = draw_definition(args.model, style)
    picture = graph.render(file_format)
    with atomic_file(args.output) as temporary:
        temporary.write_bytes(picture)

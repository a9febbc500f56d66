"""Run a Python script with this caffe, whatever the script puts on sys.path.

Many scripts put a Caffe checkout's python folder first, and fail on `caffe._caffe` if it was never
built. They run here unedited. The log is on, as it is in Caffe.
"""

import os
import sys
import types

from recaffe.cli import Argument, Namespace
from recaffe.cli.startup.sitecustomize import FOLDER, PREFIX, OwnCaffe
from recaffe.formats.files import open_input

EXAMPLE = """
    caffe run train.py --epochs 3 2> train.log
"""
ARGUMENTS = [
    Argument("script", "the Python file"),
    Argument("argument", "the script's own arguments", optional=True, repeated=True, verbatim=True),
]


def run(args: Namespace) -> int:
    with open_input(args.script) as file:
        source = file.read()
    script = os.path.abspath(args.script)
    sys.meta_path.insert(0, OwnCaffe)
    # A worker that is not forked runs the script's imports again, in a new interpreter.
    os.environ[PREFIX] = sys.prefix
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [FOLDER, os.environ.get("PYTHONPATH")]))
    sys.argv = [args.script, *args.argument]
    if not sys.flags.safe_path:  # Python has put this program's folder where the script's belongs.
        sys.path[0] = os.path.dirname(os.path.realpath(script))
    # Not runpy, which changes sys.argv[0] and takes the module away from threads that outlive it.
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = script
    try:
        exec(compile(source, script, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        trace = error.__traceback__ and error.__traceback__.tb_next  # From the script's frame on.
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        return 1
    return 0

"""Has `import caffe` find this package, whatever is on sys.path.

Python runs this file as it starts, in the processes of a script under `caffe run`. Those may be
other Pythons, of any age and with a Caffe of their own, so it leaves them alone and is written in
syntax that they all read.
"""

import os
import sys

#: The variable that names the environment in which `caffe run` was started.
PREFIX = "CAFFE_RUN_PREFIX"
FOLDER = os.path.dirname(os.path.abspath(__file__))


class OwnCaffe:
    """Finds the `caffe` that is installed beside `recaffe`, and turns the log on."""

    @staticmethod
    def find_spec(name, path=None, target=None):  # type: ignore[no-untyped-def]
        if name not in ("caffe", "recaffe"):
            return None
        from importlib.machinery import PathFinder

        if name == "caffe" and __name__ == "sitecustomize":
            from recaffe import log

            log.enable()
        root = os.path.normpath(os.path.join(FOLDER, "..", "..", ".."))
        return PathFinder.find_spec(name, [root])


if __name__ == "sitecustomize":
    if os.environ.get(PREFIX) == sys.prefix:
        sys.meta_path.insert(0, OwnCaffe)
    # The installation's own file of this name still runs.
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != FOLDER]
    _this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = _this

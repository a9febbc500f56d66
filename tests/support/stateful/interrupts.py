"""Ctrl-C at a chosen line of the library."""

import linecache
import os
import sys

import caffe

_ROOT = os.path.dirname(os.path.dirname(caffe.__file__))
_FOLDERS = tuple(os.path.join(_ROOT, name, "") for name in ("caffe", "recaffe"))


def interrupted(call, line):
    """Call `call`, and raise KeyboardInterrupt at the library's `line`th line, if it runs that
    many. Returns where that was, or None."""
    left, where = line, None

    def on_call(frame, event, argument):
        return on_line if frame.f_code.co_filename.startswith(_FOLDERS) else None

    def on_line(frame, event, argument):
        nonlocal left, where
        left -= event == "line"
        if event == "line" and left <= 0:
            file, number = frame.f_code.co_filename, frame.f_lineno
            # The tracer also stops on `with` just before it leaves the block, where Python never
            # delivers a signal and no code can be ready for one.
            if not linecache.getline(file, number).lstrip().startswith("with "):
                where = f"{os.path.relpath(file, _ROOT)}:{number}"
                raise KeyboardInterrupt
        return on_line

    previous = sys.gettrace()
    sys.settrace(on_call)
    try:
        call()
    except KeyboardInterrupt:
        if where is None:
            raise
    finally:
        sys.settrace(previous)
    return where

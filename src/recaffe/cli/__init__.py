"""The `caffe` command, and the tools that also answer to their original program names.

A command is a module `cli/commands/NAME.py`. It is found by its file name and imported only when
it runs or its help is shown. It holds:

* a docstring, whose first line is its entry in the list of commands, and the rest its help;
* `EXAMPLE`, one or more command lines, each on a line of its own;
* `FLAGS`, a list of `Flag` (optional); those that several commands share are in `cli/options.py`;
* `ARGUMENTS`, a list of `Argument` for the positional ones (optional);
* `run(args: Namespace) -> int | None`. `args` has one attribute for each flag and argument,
  and `words`, the command line as it was given.

    \"\"\"Count the records of a database.\"\"\"

    EXAMPLE = "caffe count -backend lmdb train_db"
    FLAGS = [Flag("backend", "the kind of database", default="lmdb", choices=("lmdb", "leveldb"))]
    ARGUMENTS = [Argument("database", "the database's folder")]

    def run(args: Namespace) -> None: ...

`run` raises `Error` for a fault of the user's, or `UsageError` for a wrong mix of flags. Those and
OS errors become one short message and exit status 1 (2 for usage). While it runs, `log` is on,
and warnings are printed as log lines. `cli/progress.py` has the progress bar.
"""

from recaffe.cli.flags import Argument, Flag, Namespace, UsageError
from recaffe.cli.program import main, main_as_tool

__all__ = ["Argument", "Flag", "Namespace", "UsageError", "main", "main_as_tool"]

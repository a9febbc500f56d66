r"""Windows paths in strings that take escapes, where `"C:\t2\train"` holds two tabs."""

import os
import re

#: The fields that name something to read, and those that name something to write.
_INPUTS = {
    *("net", "train_net", "test_net", "weights", "learned_net", "source", "root_folder"),
    *("mean_file", "meanfile", "label_map_file", "name_size_file", "softmax_tree", "class_map"),
}
_OUTPUTS = {"snapshot_prefix", "file_name", "output_directory", "save_file", "prefix"}
PATH_FIELDS = _INPUTS | _OUTPUTS

_LETTERS = dict(zip("\a\b\f\n\r\t\v", "abfnrtv", strict=True))
_CONTROL = re.compile(r"[\x00-\x1f]")
_DELIBERATE = re.compile(r"""\\[\\'"]""")
_SHARE = re.compile(r"\\\\[^\\]+(\\[^\\]+)+")


def is_meant_as_typed(field: str, typed: str, read: str | None, named_in: str | None) -> bool:
    """Whether a prototxt's path is what stands between its quotes.

    `read` is what its escapes make of it, or None if some backslash starts no escape.
    """
    if "\\" not in _DELIBERATE.sub("", typed):
        return False
    if _SHARE.fullmatch(typed):
        return True  # Looking would contact its server, which reading a prototxt must not do.
    if field in _OUTPUTS and os.name == "nt" and (read is None or _CONTROL.search(read)):
        return True  # No such name can be created there.

    def exists(path: str) -> bool:
        if field == "weights":
            path = path.split(",")[0].strip()
        elif field in _OUTPUTS:
            path = os.path.dirname(path)
        folders = ("", os.path.dirname(named_in or ""))
        is_local = not re.match(r"[\\/]{2}", path)
        return (
            bool(path) and is_local and any(os.path.exists(os.path.join(f, path)) for f in folders)
        )

    return exists(typed) and not (read is not None and exists(read))


def retyped(path: str) -> str:
    """The path with each tab, line break and the like as the escape that it came from."""
    return path.translate({ord(control): f"\\{letter}" for control, letter in _LETTERS.items()})


def escape_hint(path: str) -> str:
    """What happened to a path that holds a control character. Printed, it would look right."""
    found = _CONTROL.search(path)
    if found is None:
        return ""
    name = {"\t": "a tab", "\n": "a line break"}.get(found[0], "a control character")
    escape = f"\\{_LETTERS[found[0]]}" if found[0] in _LETTERS else "a backslash before a number"
    return (
        f" The path holds {name}, since in a prototxt or a Python string {escape} stands for one."
        " Write / or a doubled backslash."
    )

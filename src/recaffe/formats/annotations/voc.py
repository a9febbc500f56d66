"""Pascal VOC's XML: a file for each picture, with corners in pixels and classes by name."""

import codecs
import contextlib
import re
from pathlib import Path
from xml.etree import ElementTree

from recaffe.errors import Error
from recaffe.formats import tokens
from recaffe.formats.annotations.common import (
    Annotations,
    Marked,
    as_text,
    finite,
    is_true,
    read_bytes,
    stated_size,
)
from recaffe.formats.label_map import Classes

_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_DECLARATION = re.compile(r"\A\s*<\?xml[^>]*\?>")
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(path: Path, classes: Classes) -> Annotations:
    root = _parse(read_bytes(path))
    if root.tag != "annotation":
        raise Error(f"it starts with <{root.tag[:40]}>, where Pascal VOC's XML has <annotation>")
    objects = []
    # Not the <part>s within an object, such as a person's head.
    for number, element in enumerate([*root.findall("object"), *root.findall("objects/object")], 1):
        try:
            objects += _marked(element, f"object {number}", classes)
        except Error as error:
            raise Error(f"object {number}: {error}") from None
    return Annotations(objects, stated_size(*map(root.findtext, ("size/height", "size/width"))))


def _marked(element: ElementTree.Element, place: str, classes: Classes) -> list[Marked]:
    if not len(element) and not (element.text or "").strip():
        return []  # how some tools say that there is none
    name, boxes = element.findtext("name"), element.findall("bndbox")
    if not name or not boxes:
        raise Error(f"it has no {'<bndbox>' if name else '<name>'}")
    label, difficult = classes.named(name), is_true(element.findtext("difficult"))
    return [
        Marked(place, label, tuple(finite(box.findtext(c), f"<{c}>") for c in _CORNERS), difficult)
        for box in boxes
    ]


def _parse(content: bytes) -> ElementTree.Element:
    """The tree, with plain lower-case tags.

    The parser is given text, since it knows no East Asian encodings, and since tools write paths
    in whatever encoding Windows has, with any & left as it is.
    """
    text = tokens.decode_name(as_text(content).encode("utf-8", "surrogateescape"))
    if declared := _DECLARED.match(content):
        with contextlib.suppress(LookupError, ValueError):
            if not codecs.lookup(declared[1].decode()).name.startswith("utf"):
                text = content.decode(declared[1].decode())
    if "<!ENTITY" in text:
        raise Error("it declares entities, which no labelling tool does")
    text = _DECLARATION.sub(lambda match: "\n" * match[0].count("\n"), text)
    try:
        root = ElementTree.fromstring(_BARE_AMPERSAND.sub("&amp;", text).encode(errors="replace"))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise Error(f"this is not well-formed XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root

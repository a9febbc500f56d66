"""From the bytes of a prototxt to tokens, and from tokens to values.

The syntax is protobuf's text format, widened to what editors and web pages make of it.
"""

import codecs
import contextlib
import os
import re
import unicodedata

from recaffe.errors import printable

# Bytes that are not UTF-8 are kept as lone surrogates. They do no harm in comments, whatever their
# encoding; elsewhere U+DCA0 and U+DC91 to U+DC94 are Windows-1252's no-break space and quotes.
_CURLY_DOUBLE = "\u201c\u201d\u201e\u201f\u2033\uff02\udc93\udc94"
_CURLY_SINGLE = "\u2018\u2019\u201a\u201b\u2032\udc91\udc92"
_INVISIBLE = "\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\udca0"
QUOTES = frozenset("\"'" + _CURLY_DOUBLE + _CURLY_SINGLE)

# Closing quotes are optional here, so that no line is scanned twice; `string_bytes` wants them.
_TOKEN = re.compile(
    rf"""[A-Za-z0-9_.+-]+
    | "(?:[^"\\]|\\.)*+"?
    | '(?:[^'\\]|\\.)*+'?
    | \#.*
    | [{_CURLY_DOUBLE}][^"{_CURLY_DOUBLE}]*+["{_CURLY_DOUBLE}]?
    | [{_CURLY_SINGLE}][^'{_CURLY_SINGLE}]*+['{_CURLY_SINGLE}]?
    | [^\s{_INVISIBLE}]""",
    re.VERBOSE,
)
_ESCAPE = re.compile(rb"\\([0-7]{1,3}|[xX][0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.?)")
_SIMPLE_ESCAPES = dict(zip(b"abfnrtv\\'\"?", b"\a\b\f\n\r\t\v\\'\"?", strict=True))
_INTEGER = re.compile(r"[+-]?(?:(0[xX][0-9a-fA-F]{1,32})|(0[0-7]{0,32})|[1-9][0-9]{0,32})")
_FLOAT = re.compile(
    r"([+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[+-]?[0-9]++)?)f?|([+-]?(?:inf|infinity|nan))",
    re.IGNORECASE,
)
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


def decode(content: bytes) -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32, or in an encoding that extends ASCII."""
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return content.decode(encoding, "replace")
    start = content[:200]
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) <= len(start) / 40:
        return content.decode("utf-16-le" if odd > even else "utf-16-be", "replace")
    # A buffer from C may still have its terminator, and a DOS file its end mark.
    return content.rstrip(b"\0\x1a").decode("utf-8", "surrogateescape")


def decode_name(content: bytes) -> str:
    """A string field as text. Caffe takes any bytes; those that are not UTF-8 count as Latin-1."""
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content.decode("latin-1")


def decode_path(content: bytes) -> str:
    """On Windows, Caffe took a path in the system's code page, and scripts still write it so."""
    if os.name == "nt":
        for encoding in ("utf-8", "mbcs"):
            with contextlib.suppress(UnicodeDecodeError):
                return content.decode(encoding)
    return decode_name(content)


def tokenize(text: str) -> tuple[list[str], list[int]]:
    """The tokens without comments, and the line of each."""
    tokens: list[str] = []
    lines: list[int] = []
    for number, line in enumerate(text.split("\n" if "\n" in text else "\r"), 1):
        found = _TOKEN.findall(line)
        if found and found[-1][0] == "#":
            found.pop()
        tokens += found
        lines += [number] * len(found)
    return tokens, lines


def show(token: str) -> str:
    """A token as a message quotes it. A stray character is named, since it may look ordinary."""
    if not token:
        return "the end of the file"
    if len(token) == 1 and "\udc80" <= token <= "\udcff":
        return f"the byte 0x{ord(token) & 0xFF:02X}, which is not UTF-8"
    if len(token) == 1 and not "!" <= token <= "~":
        name = unicodedata.name(token, "a control character").lower()
        return f"the character {token!r} (U+{ord(token):04X}, {name})"
    return repr(token if len(token) <= 60 else token[:57] + "...")


def string_bytes(token: str) -> bytes:
    """What a quoted token stands for. Raises ValueError with the reason if it is malformed."""
    content = quoted_bytes(token)
    return _ESCAPE.sub(_unescape, content) if "\\" in token else content


def quoted_bytes(token: str) -> bytes:
    """What stands between a token's quotes, with its escapes as they were typed."""
    body = token[1:-1]
    escaped_end = (len(body) - len(body.rstrip("\\"))) % 2 == 1
    closing = token[0] if token[0] in "\"'" else QUOTES
    if len(token) < 2 or token[-1] not in closing or escaped_end:
        curly = next((letter for letter in token[1:] if letter in QUOTES and letter > "~"), None)
        hint = f" Replace {show(curly)} by a plain quote." if curly else ""
        if f"\\{token[0]}" in token and not curly:
            hint = " A backslash hides the quote after it. In a path, write / instead."
        raise ValueError(f"the string {show(token.rstrip())} is not closed on its line.{hint}")
    try:
        return body.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        raise ValueError(f"the string {show(token)} is not valid Unicode.") from None


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    if len(code) == 1 and code[0] in _SIMPLE_ESCAPES:
        return bytes([_SIMPLE_ESCAPES[code[0]]])
    if code[:1].isdigit() and code[:1] < b"8":
        return bytes([int(code, 8) & 0xFF])
    if len(code) > 1:
        number = int(code[1:], 16)
        if code[:1] in b"xX":
            return bytes([number])
        if number < 0xD800 or 0xDFFF < number <= 0x10FFFF:
            return chr(number).encode()
    escape = match[0].decode("ascii", "replace")
    raise ValueError(
        f"'{printable(escape)}' is not an escape. In a path, write / or a doubled backslash: "
        "single ones serve only if the path exists as it is typed."
    )


def integer(token: str) -> int | None:
    """The value of a decimal, octal or hexadecimal token, or None if it is something else."""
    match = _INTEGER.fullmatch(token)
    if match is None:
        return None
    return int(token, 16 if match[1] else 8 if match[2] else 10)


def real(token: str) -> float | None:
    """The value of a numeric token, or None if it is something else."""
    match = _FLOAT.fullmatch(token)
    return float(match[1] or match[2]) if match else None

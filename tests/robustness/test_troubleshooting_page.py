import ast
import re

from support.peers import ROOT

from recaffe.formats import limits

PAGE = (ROOT / "docs" / "troubleshooting.md").read_text(encoding="utf-8")


def test_every_quoted_message_is_in_the_source():
    strings = "\n".join(
        node.value
        for path in (ROOT / "src").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    cells = re.findall(r"^\| (`.*?`) \|", PAGE, re.MULTILINE)
    quotes = [quote for cell in cells for quote in re.findall("`(.*?)`", cell)]
    assert len(quotes) > 40
    parts = [part.strip() for quote in quotes for part in quote.split("...")]
    assert [part for part in parts if part not in strings] == []


def test_the_stated_limits_are_the_real_ones():
    assert f"{limits.MAX_TEXT_BYTES >> 20} MiB; blocks nested {limits.MAX_DEPTH} deep" in PAGE
    assert f"{limits.MAX_BINARY_BYTES >> 30} GiB; {limits.MAX_ENTRIES:,} layers" in PAGE
    assert f"{limits.MAX_AXES} axes and {limits.MAX_ELEMENTS:,} elements" in PAGE

"""Command lines are read as gflags reads them."""

import pytest

from recaffe.cli.flags import Argument, Flag, UsageError, parse

FLAGS = [
    Flag("model", "the net", required=True),
    Flag("iterations", "how many", default=50, minimum=1),
    Flag("level", "the level", type=int),
    Flag("check_size", "a switch", default=False),
    Flag("lean", "a switch that is on", default=True),
    Flag("backend", "the kind", default="lmdb", choices=("lmdb", "leveldb")),
    Flag("shape", "a shape", repeated=True),
]
ARGUMENTS = [Argument("source", "where from"), Argument("rest", "more", int, True, True)]


def parsed(line):
    return vars(parse(line.split(), FLAGS, ARGUMENTS))


def test_defaults():
    assert parsed("-model m in") == {
        "model": "m",
        "iterations": 50,
        "level": None,
        "check_size": False,
        "lean": True,
        "backend": "lmdb",
        "shape": [],
        "source": "in",
        "rest": [],
    }


@pytest.mark.parametrize(
    ("words", "name", "value"),
    [
        ("-iterations 3", "iterations", 3),
        ("--iterations 3", "iterations", 3),
        ("-iterations=3", "iterations", 3),
        ("--iterations=2 --iterations=3", "iterations", 3),
        ("-level -2", "level", -2),
        ("-check_size", "check_size", True),
        ("--check-size", "check_size", True),
        ("-check_size=false", "check_size", False),
        ("-nolean", "lean", False),
        ("--no-lean", "lean", False),
        ("-shape a=1,2 -shape=b=3", "shape", ["a=1,2", "b=3"]),
        ("1 -lean -2", "rest", [1, -2]),
    ],
)
def test_spellings(words, name, value):
    assert parsed(f"-model m in {words}")[name] == value


def test_two_dashes_end_the_flags():
    assert parsed("-model m -- -file")["source"] == "-file"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("in", "-model is required"),
        ("in -model=", "-model is required"),
        ("in -model", "-model needs a value"),
        ("-model m", "SOURCE is missing"),
        ("-model m in x", "REST must be a whole number, not 'x'"),
        ("-model m in -iteration 3", "Unknown flag '-iteration'. Did you mean '-iterations'"),
        ("-model m in -nomodel", "Unknown flag '-nomodel'"),
        ("-model m in -iterations 1.5", "must be a whole number"),
        ("-model m in -iterations 0", "at least 1"),
        ("-model m in -backend sql", "one of lmdb, leveldb"),
        ("-model m in -lean=perhaps", "true or false"),
    ],
)
def test_mistakes_are_named(line, message):
    with pytest.raises(UsageError, match=message):
        parsed(line)


def test_a_stray_word_is_refused():
    with pytest.raises(UsageError, match="Unexpected argument 'extra'"):
        parse(["extra"], [], [])

"""The manual's commands and code run, and its links lead somewhere."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from support.manual import PAGES, ROOT, SHELLS, missing_lines, read_blocks

import caffe
from recaffe.cli import main
from recaffe.cli.command import command_names, load_command
from recaffe.cli.flags import parse
from recaffe.layer import _is_lowered, registry
from recaffe.solvers.solver import training_of

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
PROGRAMS = list(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"])
RUNS = [
    pytest.param(page, slow, id=page.stem + "-slow" * slow, marks=[pytest.mark.slow] * slow)
    for page in PAGES
    for slow in (False, True)
    if any(block.is_code and slow == ("slow" in block.marks) for block in read_blocks(page))
]


@pytest.fixture(scope="module")
def readers_folder(tmp_path_factory):
    """What a reader has after the README's first commands, but for the time spent training."""
    folder = tmp_path_factory.mktemp("reader")
    with contextlib.chdir(folder):
        assert main(["example", "lenet", "lenet"]) == 0
        solver = caffe.get_solver("lenet/solver.prototxt")
        training_of(solver).state.iteration = solver.param.max_iter
        solver.snapshot()
    pixels = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    Image.fromarray(pixels).resize((64, 48)).save(folder / "photo.png")
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Our programs and this Python on the PATH, whether or not the project is installed."""
    folder = tmp_path_factory.mktemp("bin")
    arguments = {name: f"-P -m caffe {name}" for name in PROGRAMS}
    for name, words in (arguments | {"caffe": "-P -m caffe", "python": ""}).items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {words} "$@"\n')
        (folder / name).chmod(0o755)
    paths = [folder, Path(sys.executable).parent, os.environ["PATH"]]
    return os.environ | {
        "PATH": os.pathsep.join(map(str, paths)),
        "PYTHONPATH": os.pathsep.join([str(Path(caffe.__file__).parents[1]), str(ROOT / "tests")]),
        "MPLBACKEND": "Agg",
    }


def run_page(page, folder, environment, slow=False):
    command = [sys.executable, "-m", "support.manual", str(page), *["slow"] * slow]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=1800
    )


@pytest.mark.skipif(os.name != "posix", reason="the manual's commands are written for bash")
@pytest.mark.parametrize(("page", "slow"), RUNS)
def test_the_page_runs(page, slow, readers_folder, environment, tmp_path):
    shutil.copytree(readers_folder, tmp_path, dirs_exist_ok=True)
    done = run_page(page, tmp_path, environment, slow)
    if done.returncode:
        pytest.fail(done.stderr[-6000:], pytrace=False)
    for drawn in tmp_path.glob("*.svg"):
        if (shown := ROOT / "docs" / "pictures" / drawn.name).exists():
            assert _words(shown) == _words(drawn), f"copy {drawn} over {shown}"


def _words(svg):
    return sorted(
        word for text in ElementTree.parse(svg).getroot().itertext() for word in text.split()
    )


@each_page
def test_even_blocks_that_are_not_run_are_well_formed(page):
    for block in read_blocks(page):
        if block.language == "python":
            block.compiled()
        elif block.language in SHELLS:
            for name, words in _caffe_commands(block.code):
                assert name in command_names(), block
                command = load_command(name)
                if "-help" not in words:
                    parse(words, command.flags, command.arguments)


def _caffe_commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        if found := re.search(r"^[^#]*?(?<![\w/.-])caffe (\w+)(.*?)(\s\d?[>|&;].*)?$", line):
            yield found[1], shlex.split(found[2], comments=True)


@each_page
def test_links_lead_to_files_and_headings(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", text):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
            assert anchor in slugs, link


def test_the_page_of_commands_names_every_command():
    text = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert [name for name in command_names() if f"`{name}`" not in text] == []


def _table_rows(page, heading):
    """The cells of each row of the one table under a heading."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    section = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("|")][2:]


def test_the_architecture_lists_every_folder_and_nothing_that_is_gone():
    package, rows = ROOT / "src" / "recaffe", _table_rows("architecture.md", "The folders")
    listed = {package / name for names, _ in rows for name in re.findall("`(.*?)`", names)}
    files = (path for path in package.rglob("*") if path.is_file())
    folders = {path.parent for path in files if path.parent.name != "__pycache__"} - {package}
    assert folders - listed == set()
    assert [path for path in listed if not path.exists()] == []


def test_the_table_of_layers_in_python_has_those_that_are_not_lowered():
    rows = _table_rows("performance.md", "What is compiled")
    listed = {name.strip() for _, names in rows for name in names.split(",")}
    built_in = {
        name: cls
        for name, cls in registry.items()
        if cls.__module__.startswith("recaffe.layers.") and "<locals>" not in cls.__qualname__
    }
    assert listed == {name for name, cls in built_in.items() if not _is_lowered(cls)}


@pytest.mark.skipif(os.name != "posix", reason="the manual's commands are written for bash")
@pytest.mark.parametrize(
    ("ending", "complaint"),
    [
        ("<!-- test: skip, it fails -->\n```sh\nfalse\n```\n", None),
        ("```sh\nfalse\ntrue\n```\n", "page.md:14: exit status 1"),
        ("```python\n\nassert n == 2\n```\n", 'page.md", line 15'),
        ("<!-- test: output -->\n```text\nsum 4\n```\n", "were not printed: ['sum 4']"),
    ],
)
def test_a_wrong_block_fails_its_page(ending, complaint, environment, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "<!-- test: file two.py -->\n```python\ntwo = 2\n```\n<!-- test: setup\nn = 1\n-->\n"
        "```python\nfrom two import two\nprint('sum', n + two)\n```\n\n" + ending
    )
    done = run_page(page, tmp_path, environment)
    assert done.returncode == (complaint is not None)
    assert (complaint or "") in done.stderr


def test_expected_output_may_leave_parts_out():
    printed = "conv1   Convolution  64x20\nloss = 0.25"
    assert missing_lines("conv1 ... 64x20\n...\n\nloss = 0.3", printed) == ["loss = 0.3"]

"""What the commands print to a file or a pipe, and the commands that they suggest."""

import os
import subprocess
import sys

import pytest

from recaffe.errors import shell_word

CAFFE = [sys.executable, "-m", "caffe"]


def test_a_path_that_the_encoding_lacks_is_printed_escaped(tmp_path):
    done = subprocess.run(
        [*CAFFE, "example", "lenet", "my 数据"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    assert shell_word(rf"my \u6570\u636e{os.sep}solver.prototxt").encode() in done.stdout


@pytest.mark.parametrize("words", [["-help"], ["explain", "-model", "net.prototxt"]])
def test_a_closed_pipe_is_no_error(tmp_path, words):
    (tmp_path / "net.prototxt").write_text(
        'layer { name: "x" type: "Input" top: "x" input_param { shape { dim: 1 } } }', "utf-8"
    )
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        done = subprocess.run([*CAFFE, *words], cwd=tmp_path, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_quoted_word_reaches_a_program_whole():
    words = ["plain", "José 数据", "a&b (1),c;d", "it's", "C:\\my data\\", 'a "b"', ""]
    line = " ".join(
        map(shell_word, [sys.executable, "-c", "import sys; print(ascii(sys.argv[1:]))", *words])
    )
    assert subprocess.check_output(line, shell=True, text=True).strip() == ascii(words)

import errno
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from recaffe.errors import Error
from recaffe.formats.files import atomic_directory, atomic_file, open_input, resolve

posix_only = pytest.mark.skipif(os.name != "posix", reason="Windows has no modes or FIFOs")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_working_directory_comes_before_the_naming_file():
    Path("model").mkdir()
    Path("model/list").touch()
    assert resolve("list", "model/net.prototxt") == Path("model/list")
    Path("list").touch()
    assert resolve("list", "model/net.prototxt") == Path("list")


def test_a_missing_file_lists_both_places_and_the_nearest_name():
    Path("train.txt").touch()
    with pytest.raises(Error) as caught:
        resolve("trian.txt", "model/net.prototxt")
    assert f"{Path.cwd() / 'trian.txt'} and {Path.cwd() / 'model/trian.txt'}" in str(caught.value)
    assert "Did you mean 'train.txt'?" in str(caught.value)


def test_a_path_from_another_root_points_to_the_file_beside():
    Path("net.prototxt").touch()
    with pytest.raises(Error, match=r"There is a 'net\.prototxt' beside solver"):
        resolve("models/alexnet/net.prototxt", "solver")


@pytest.mark.parametrize("name", ["", "a\0b", "x" * 5000, ".", "missing/file"], ids=range(5))
def test_impossible_paths_are_errors(name):
    with pytest.raises(Error), open_input(name):
        pass
    with pytest.raises(Error), atomic_file(name):
        pass
    assert os.listdir() == []


def test_a_full_disk_leaves_the_earlier_file():
    Path("out").write_text("earlier")
    with pytest.raises(Error, match="cannot write out: No space"), atomic_file("out") as temporary:
        temporary.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (os.listdir(), Path("out").read_text()) == (["out"], "earlier")


def test_what_a_killed_writer_left_is_cleared_by_the_next():
    script = (
        "import os; from recaffe.formats.files import atomic_file\n"
        "with atomic_file('out'): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    (left,) = os.listdir()
    assert left.startswith(".out.")
    with atomic_file("out") as temporary:
        temporary.write_text("whole")
    assert os.listdir() == ["out"]


@posix_only
def test_links_and_modes_survive():
    Path("real").touch(0o600)
    Path("link").symlink_to("real")
    with atomic_file("link") as temporary:
        temporary.write_text("new")
    assert Path("link").is_symlink() and Path("real").read_text() == "new"
    assert Path("real").stat().st_mode & 0o777 == 0o600


@posix_only
def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    with atomic_file("pipe") as temporary:
        temporary.write_text("through")
    reader.join(60)
    assert received == ["through"] and Path("pipe").is_fifo()


def test_a_folder_appears_whole_or_not_at_all():
    with pytest.raises(KeyboardInterrupt), atomic_directory("db") as temporary:
        (temporary / "part").touch()
        raise KeyboardInterrupt
    assert os.listdir() == []
    with atomic_directory("db") as temporary:
        (temporary / "part").touch()
    assert os.listdir("db") == ["part"]
    with pytest.raises(Error, match="already exists"), atomic_directory("db"):
        pass

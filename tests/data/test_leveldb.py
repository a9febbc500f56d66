"""Our LevelDB reader and writer, against LevelDB itself where plyvel has a wheel."""

import contextlib
import zipfile
from pathlib import Path

import numpy as np
import pytest

from recaffe.errors import CaffeWarning, Error
from recaffe.formats import databases
from recaffe.formats.databases import create_database, open_database
from recaffe.formats.leveldb import reader, snappy

pytest.importorskip("google_crc32c")
#: What `written_by_leveldb(folder, 0, 400, most=600)` leaves, for systems without plyvel.
RECORDED = Path(__file__).parent / "recorded" / "leveldb.zip"


def changes(seed, count, most):
    """Keys that recur, with values that compress, that do not, or None to delete."""
    rng = np.random.RandomState(seed)
    for _ in range(count):
        key, size = b"key%d" % rng.randint(count // 2), rng.choice([0, 9, 300, most])
        yield key, [None, rng.bytes(size // 8), rng.bytes(2) * size][rng.randint(3)]


def outcome(pairs):
    return sorted((key, value) for key, value in dict(pairs).items() if value is not None)


def leveldb(folder, **options):
    plyvel = pytest.importorskip("plyvel")
    return contextlib.closing(plyvel.DB(str(folder), paranoid_checks=True, **options))


def written_by_leveldb(folder, seed, count, most=40_000):
    """Tables on several levels, and a log."""
    pairs = list(changes(seed, count, most))
    for part in range(4):
        with leveldb(folder, create_if_missing=True, bloom_filter_bits=seed % 2 * 8) as database:
            for key, value in pairs[part * count // 4 : (part + 1) * count // 4]:
                database.delete(key) if value is None else database.put(key, value)
            if part == 0:
                database.compact_range()
    return outcome(pairs)


@pytest.fixture
def recorded(tmp_path):
    with zipfile.ZipFile(RECORDED) as archive:
        archive.extractall(tmp_path)
    return outcome(changes(0, 400, 600))


def test_what_leveldb_once_wrote_is_read(tmp_path, recorded, monkeypatch):
    assert list(open_database(tmp_path)) == recorded
    monkeypatch.setattr(snappy, "_cramjam", lambda: None)
    assert list(open_database(tmp_path)) == recorded


def test_plain_snappy_undoes_what_the_library_does():
    cramjam = pytest.importorskip("cramjam", exc_type=ImportError)
    rng = np.random.default_rng(0)
    for size in (0, 1, 61, 300, 5000, 70_000):
        for content in (rng.bytes(size) * 2, rng.integers(2, size=size, dtype=np.uint8).tobytes()):
            packed = bytes(cramjam.snappy.compress_raw(content + bytes(size)))
            assert snappy.decompress_plainly(packed) == content + bytes(size)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_latest_change_of_each_key_counts(tmp_path, seed):
    records = written_by_leveldb(tmp_path, seed, 800)
    database, rng = open_database(tmp_path), np.random.default_rng(seed)
    for limit in (5, 60, 2000, 60):
        positions = rng.integers(limit, size=20).tolist()
        assert database.read(positions) == [records[p % len(records)] for p in positions]
        assert database.has_more_than(limit) == (len(records) > limit)
    assert list(database) == records
    assert len(database) == len(records)


@pytest.mark.parametrize("order", [sorted, list])
def test_leveldb_reads_searches_and_extends_what_we_wrote(tmp_path, monkeypatch, order):
    monkeypatch.setattr(databases, "_COMMIT_BYTES", 1 << 15)
    pairs = order((key, value or b"") for key, value in changes(3, 900, 5000))
    with create_database(tmp_path / "db", "leveldb") as writer:
        for pair in pairs:
            writer.put(*pair)
    records, ours = outcome(pairs), open_database(tmp_path / "db")
    assert list(ours) == records
    with leveldb(tmp_path / "db") as database:
        assert list(database.iterator(verify_checksums=True)) == records
        assert [(key, database.get(key)) for key, _ in records] == records
        database.put(records[0][0], b"new")
        database.compact_range()
    with pytest.warns(CaffeWarning, match="changed while it was open"):
        assert ours.read(range(len(records))) == [(records[0][0], b"new"), *records[1:]]


def test_an_interrupted_read_does_not_shorten_the_database(tmp_path, recorded, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    database = open_database(tmp_path)
    database.read([0])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(reader, "read_block", interrupt)
        len(database)
    assert list(database) == recorded


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pattern", ["CURRENT", "MANIFEST-*", "*.ldb", "*.log"])
def test_damage_never_goes_unnoticed(tmp_path, recorded, pattern):
    path = min(tmp_path.glob(pattern))
    content, rng = path.read_bytes(), np.random.default_rng(0)
    mutants = [content[:-1]]
    for place in rng.integers(len(content), size=12):
        mutants.append(content[:place] + bytes([content[place] ^ 64]) + content[place + 1 :])
    for mutant in mutants:
        path.write_bytes(mutant)
        with pytest.raises((Error, CaffeWarning), match=r"the LevelDB|middle of a write"):
            list(open_database(tmp_path))
    if pattern != "CURRENT":
        path.unlink()
        with pytest.raises(Error, match=f"cannot read the LevelDB .*{path.name}"):
            list(open_database(tmp_path))

import os

import lmdb
import numpy as np
import pytest

from recaffe.errors import CaffeWarning, Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats import databases
from recaffe.formats.databases import create_database, open_database
from recaffe.formats.datum import array_record, decode_alike, decode_record


@pytest.fixture(params=["lmdb", "leveldb"])
def backend(request):
    if request.param == "leveldb":
        pytest.importorskip("google_crc32c")
    return request.param


def some_records(count):
    """Keys of odd and even sizes; values from empty to several pages."""
    rng = np.random.default_rng(count)
    sizes = rng.choice([0, 7, 300, 2100, 9000], count)
    return [(b"%05d" % i + b"k" * (i % 190), rng.bytes(size)) for i, size in enumerate(sizes)]


def write(path, records, backend="lmdb"):
    with create_database(path, backend) as database:
        for key, value in records:
            database.put(key, value)
    return path


def test_records_come_back_in_key_order_and_positions_wrap(tmp_path, backend):
    records = some_records(300)
    database = open_database(write(tmp_path / "db", records[::-1], backend))
    assert database.read([250, 3, 299, 300, 901]) == [records[i] for i in (250, 3, 299, 0, 1)]
    assert list(database) == records
    assert len(database) == 300


@pytest.mark.parametrize("version", [0, 1])
def test_a_deep_lmdb_with_deletions_reads_as_the_lmdb_package_reads_it(tmp_path, version):
    options = {"map_size": 1 << 26, "create": False, "sync": False}
    try:
        environment = lmdb.open(str(tmp_path), lib_version=version, **options)
    except TypeError:  # This package has only one.
        environment = lmdb.open(str(tmp_path), **options)
    except lmdb.Error as error:
        pytest.skip(f"the lmdb package cannot write this version here: {error}")
    records = some_records(3000)
    with environment:
        for part in (records[1::2], records[::2]):
            with environment.begin(write=True) as transaction:
                transaction.cursor().putmulti(part)
        with environment.begin(write=True) as transaction:
            for key, _ in records[::7]:
                transaction.delete(key)
        assert environment.stat()["depth"] >= 3
        with environment.begin() as transaction:
            assert list(open_database(tmp_path)) == list(transaction.cursor())


def test_a_script_may_keep_an_lmdb_open_and_add_to_it(tmp_path):
    with lmdb.open(str(tmp_path), create=False) as environment:
        with environment.begin(write=True) as transaction:
            transaction.put(b"a", b"1")
        database = open_database(tmp_path)
        for key in (b"b", b"c", b"d"):
            with environment.begin(write=True) as transaction:
                transaction.put(key, b"2")
        with pytest.warns(CaffeWarning, match="changed while it was open"):
            assert database.read([0, 3]) == [(b"a", b"1"), (b"d", b"2")]


def test_two_readers_share_a_read_only_database_and_leave_it_as_it_was(tmp_path, backend):
    records = some_records(20)
    path = write(tmp_path / "db", records, backend)
    (path / "lock.mdb").unlink(missing_ok=True)
    before = {file.name: file.read_bytes() for file in path.iterdir()}
    path.chmod(0o555)
    first, second = open_database(path), open_database(path)
    assert first.read([5]) == second.read([5]) == [records[5]]
    assert {file.name: file.read_bytes() for file in path.iterdir()} == before


def test_a_database_goes_below_any_name_and_takes_only_the_room_it_needs(tmp_path, backend):
    (tmp_path / "José 数据").mkdir()
    path = write(tmp_path / "José 数据" / "训练", some_records(20), backend)
    assert list(open_database(path)) == some_records(20)
    assert sum(file.stat().st_size for file in path.iterdir()) < 1 << 18
    assert [entry.name for entry in tmp_path.iterdir()] == ["José 数据"]


def test_the_lmdb_package_reads_and_extends_what_we_wrote(tmp_path):
    records = some_records(300)
    path = write(tmp_path / "db", records[:200])
    with lmdb.open(str(path), 1 << 22, create=False) as environment:
        with environment.begin(write=True) as transaction:
            transaction.cursor().putmulti(records[200:])
        with environment.begin() as transaction:
            assert list(transaction.cursor()) == records


def test_the_map_grows(tmp_path, monkeypatch):
    monkeypatch.setattr(databases, "_FIRST_MAP_BYTES", 1 << 15)
    monkeypatch.setattr(databases, "_COMMIT_BYTES", 1 << 17)
    records = some_records(400)
    assert list(open_database(write(tmp_path / "db", records))) == records


def test_a_failure_leaves_no_database(tmp_path, backend):
    with pytest.raises(KeyboardInterrupt), create_database(tmp_path / "db", backend) as database:
        database.put(b"a", b"1")
        database.flush()
        assert not (tmp_path / "db").exists()
        raise KeyboardInterrupt
    assert not os.listdir(tmp_path)


def test_an_existing_database_is_never_replaced(tmp_path):
    write(tmp_path / "db", [(b"a", b"1")])
    with pytest.raises(Error, match="already exists"):
        write(tmp_path / "db", [])
    assert list(open_database(tmp_path / "db")) == [(b"a", b"1")]


def test_what_is_not_a_database_says_so(tmp_path, backend):
    with pytest.raises(Error, match="no database at"):
        open_database(tmp_path / "missing")
    with pytest.raises(Error, match="neither an LMDB"):
        open_database(tmp_path)
    with pytest.raises(Error, match="has no records"):
        open_database(write(tmp_path / "empty", [], backend)).read([0])
    (tmp_path / "list.txt").write_text("a.jpg 0\n" * 9)
    with pytest.raises(Error, match="is not an LMDB"):
        open_database(tmp_path / "list.txt")


def test_a_cut_off_or_mutated_lmdb_gives_records_or_an_error(tmp_path):
    path = write(tmp_path / "db", some_records(40)) / "data.mdb"
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(Error, match="cut off"):
        list(open_database(path))
    rng = np.random.default_rng(0)
    refused = 0
    for _ in range(300):
        mutant = np.frombuffer(content, np.uint8).copy()
        places = rng.integers(len(content) // 4096, size=30) * 4096 + rng.integers(-40, 150, 30)
        mutant[places] = rng.integers(256, size=30)
        path.write_bytes(mutant.tobytes())
        try:
            list(open_database(path))
        except Error:
            refused += 1
    assert refused > 30


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (b"\xff\xd8\xff\xe0 a bare image", "not a Datum"),
        (pb.Datum(data=b"abc").SerializeToString(), r"are \(0, 0, 0\)"),
        (pb.Datum(channels=1, height=1, width=2, data=b"12345678").SerializeToString(), "uint8"),
        (pb.Datum(channels=1, height=1, width=2, float_data=[1]).SerializeToString(), "holds 1"),
        (pb.Datum(data=b"<html>", encoded=True).SerializeToString(), "not an image"),
    ],
)
def test_a_bad_record_is_named_by_its_key(tmp_path, value, message):
    good = (b"a", array_record(np.ones((1, 1, 2), np.uint8), 1))
    database = open_database(write(tmp_path / "db", [good, (b"odd\none", value)]))
    records = database.read([0, 1])
    assert decode_alike(records) is None
    with pytest.raises(Error, match=rf"db: record 'odd\\none': .*{message}"):
        decode_record(database, records[1])

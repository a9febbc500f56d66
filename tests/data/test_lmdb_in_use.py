"""An LMDB is read from one commit while a writer goes on, and only as far as it is needed."""

import contextlib
import threading

import lmdb
import numpy as np
import pytest

import caffe
from recaffe.errors import Error
from recaffe.formats import lmdb_reader
from recaffe.formats.databases import open_database
from recaffe.formats.datum import array_record

pytestmark = pytest.mark.filterwarnings("ignore:the LMDB .* changed while it was open")
KEYS = [b"%05d" % index for index in range(200)]


class Writer:
    """Each commit fills every record with its own number, so that old pages are soon reused."""

    def __init__(self, environment):
        self.environment, self.number = environment, 0
        self.commit()

    def commit(self):
        self.number += 1
        with self.environment.begin(write=True) as transaction:
            for index, key in enumerate(KEYS):
                transaction.put(key, value_of(index, self.number))


def value_of(index, number):
    return b"%08d" % number * (600 if index % 9 == number % 9 else 30)


def assert_of_one_commit(records):
    number = int(records[0][1][:8])
    assert records == [(key, value_of(index, number)) for index, key in enumerate(KEYS)]


@pytest.fixture(params=[False, True], ids=["written", "mapped"])
def writer(tmp_path, request):
    options = {"create": False, "sync": False, "writemap": request.param}
    with lmdb.open(str(tmp_path), 1 << 23, **options) as environment:
        yield Writer(environment)


@pytest.fixture
def reads(monkeypatch):
    """The size of each read of the file so far. `before` is called with their count."""

    class Reads(list):
        before = staticmethod(lambda count: None)

    def read_at(file, size, offset):
        sizes.append(size)
        sizes.before(len(sizes))
        return original(file, size, offset)

    sizes, original = Reads(), lmdb_reader._read_at
    monkeypatch.setattr(lmdb_reader, "_read_at", read_at)
    return sizes


@pytest.mark.parametrize("commits", [1, 2, 3, 4])
def test_commits_at_any_moment_of_a_read_never_mix(tmp_path, writer, reads, commits):
    database = open_database(tmp_path)
    for moment in range(1, 50, 2):
        reads.clear()
        reads.before = lambda n, at=moment: [writer.commit() for _ in range(commits * (n == at))]
        assert_of_one_commit(database.read(range(len(KEYS))))


def test_a_writer_that_is_always_faster_gives_an_error(tmp_path, writer, reads):
    database = open_database(tmp_path)
    reads.before = lambda _: writer.commit()
    with pytest.raises(Error, match="another program rewrote the LMDB"):
        database.read([0])


def test_going_through_all_records_stops_when_their_commit_is_gone(tmp_path, writer):
    records = iter(open_database(tmp_path))
    first = next(records)
    writer.commit()
    assert_of_one_commit([first, *records])
    records = iter(open_database(tmp_path))
    next(records)
    for _ in range(3):
        writer.commit()
    with pytest.raises(Error, match="another program rewrote the LMDB"):
        list(records)


def test_beside_a_writing_thread(tmp_path, writer):
    database = open_database(tmp_path)
    thread = threading.Thread(target=lambda: [writer.commit() for _ in range(200)])
    thread.start()
    try:
        while thread.is_alive():
            with contextlib.suppress(lmdb_reader.Overwritten):
                assert_of_one_commit(database.read(range(len(KEYS))))
    finally:
        thread.join()
    assert_of_one_commit(database.read(range(len(KEYS))))


def numbered_database(folder, count):
    folder.mkdir()
    record = array_record(np.zeros((1, 28, 28), np.uint8), 0)[:-2]
    records = ((b"%08d" % i, record + bytes([0x28, i % 100])) for i in range(count))
    environment = lmdb.open(str(folder), 1 << 26, create=False, sync=False)
    with environment, environment.begin(write=True) as transaction:
        transaction.cursor().putmulti(records, append=True)
    net = caffe.NetSpec()
    net.x, net.label = caffe.layers.Data(source=str(folder), batch_size=50, ntop=2)
    return net.to_proto()


def test_the_first_batch_reads_no_more_of_a_larger_database(tmp_path, reads):
    totals = []
    for count in (12000, 60000):
        definition = numbered_database(tmp_path / str(count), count)
        reads.clear()
        caffe.Net(definition, caffe.TRAIN).forward()
        totals.append(sum(reads))
    assert totals[1] < 1.1 * totals[0] < 1 << 20


def test_small_images_move_into_memory_in_the_first_epoch_and_keep_their_order(tmp_path, reads):
    net = caffe.Net(numbered_database(tmp_path / "db", 12030), caffe.TRAIN)
    for batch in range(250):
        if batch == 50:
            reads.clear()
        expected = np.arange(50 * batch, 50 * batch + 50) % 12030 % 100
        np.testing.assert_array_equal(net.forward()["label"], expected)
    assert not reads

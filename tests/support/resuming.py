"""A pytest plugin for runs that take hours, as under an emulator.

`-p support.resuming --passed=FILE` notes each test that passes, and leaves out those already noted.
Files take turns, as do the functions of a file, so a run cut short has tried a part of each.
"""

import itertools
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--passed", type=Path, required=True, help="the list of tests that passed")


def pytest_configure(config):
    config.pluginmanager.register(Resuming(config.getoption("passed")))


def in_turns(items, group_of):
    groups = {}
    for item in items:
        groups.setdefault(group_of(item), []).append(item)
    return [item for turn in itertools.zip_longest(*groups.values()) for item in turn if item]


class Resuming:
    def __init__(self, path):
        path.touch()
        self.path, self.passed = path, set(path.read_text(encoding="utf-8").splitlines())

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config, items):
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in self.passed])
        left = [item for item in items if item.nodeid not in self.passed]
        left = in_turns(left, lambda item: item.nodeid.partition("[")[0])
        items[:] = in_turns(left, lambda item: item.path)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and report.passed:
            with self.path.open("a", encoding="utf-8") as file:
                print(report.nodeid, file=file)

    def pytest_sessionfinish(self, session):
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and self.passed:
            session.exitstatus = pytest.ExitCode.OK

"""Settings for every test."""

import dataclasses
import os

import pytest

from recaffe.settings import settings


@pytest.fixture(autouse=True)
def _restore_settings():
    """A test's mode, seed and rank end with it."""
    before = {field.name: getattr(settings, field.name) for field in dataclasses.fields(settings)}
    yield
    for name, value in before.items():
        setattr(settings, name, value)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """xdist sends each worker a path in UTF-8, which on Windows it would read in the code page."""
    if os.name == "nt":
        os.environ["PYTHONIOENCODING"] = "utf-8"


def pytest_configure(config):
    if os.name == "nt" and hasattr(config, "workerinput"):
        os.environ.pop("PYTHONIOENCODING")  # The programs that tests start get the usual one.

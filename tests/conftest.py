"""Settings for every test."""

import dataclasses

import pytest

from recaffe.settings import settings


@pytest.fixture(autouse=True)
def _restore_settings():
    """A test's mode, seed and rank end with it."""
    before = {field.name: getattr(settings, field.name) for field in dataclasses.fields(settings)}
    yield
    for name, value in before.items():
        setattr(settings, name, value)

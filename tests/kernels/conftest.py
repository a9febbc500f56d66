import pytest
from support.kernels import cpu  # noqa: F401 (a fixture)


@pytest.fixture
def kinds(cpu, monkeypatch):  # noqa: F811
    """The kinds of op that `cpu` has compiled, after its own passes."""
    found, compile_segment = set(), cpu.compile

    def noting(segment, workspace):
        executable = compile_segment(segment, workspace)
        found.update(map(type, executable.placement.segment.ops))
        return executable

    monkeypatch.setattr(cpu, "compile", noting)
    return found

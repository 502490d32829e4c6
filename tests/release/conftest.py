import pytest


@pytest.fixture
def slow_stage(monkeypatch, request):
    """With a real chain's three seconds a block, for tests that wait for none."""
    monkeypatch.setattr("tests.conftest.BLOCK_SECONDS", 3)
    return request.getfixturevalue("stage")

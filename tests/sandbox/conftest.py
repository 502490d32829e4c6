import pytest

from tests.support.sandbox import SteppedChain


@pytest.fixture
def stepped(tmp_path):
    with SteppedChain(tmp_path / "sandbox.db") as chain:
        yield chain

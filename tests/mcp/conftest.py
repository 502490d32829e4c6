import pytest

from tests.support.agent import in_process
from tests.support.served import served_sandbox


@pytest.fixture
def agent(stage):
    with in_process() as agent:
        yield agent


@pytest.fixture
def anyone(stage):
    """A caller over HTTP without the token."""
    with in_process(is_operator=False, engine="off") as agent:
        yield agent


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with served_sandbox(tmp_path_factory.mktemp("served")) as served:
        yield served

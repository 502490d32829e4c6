import pytest

from tests.automation.helpers import opened


@pytest.fixture
def office(stage):
    with opened(stage) as office:
        yield office

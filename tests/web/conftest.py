import pytest

from tests.web.site import API_TOKEN, PASSWORD, POLICY, open_site


@pytest.fixture(autouse=True)
def _secrets(_own_home, monkeypatch):
    monkeypatch.setenv("TRONPLAN_WEB_PASSWORD", PASSWORD)
    monkeypatch.setenv("TRONPLAN_API_TOKEN", API_TOKEN)


@pytest.fixture
def site(stage):
    stage.configure(POLICY)
    with open_site() as site:
        yield site

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web.site import API_TOKEN, PASSWORD, POLICY, open_site, sign_in

WAIT_MS = 60_000


@pytest.fixture(autouse=True)
def _secrets(_own_home, monkeypatch):
    monkeypatch.setenv("TRONPLAN_WEB_PASSWORD", PASSWORD)
    monkeypatch.setenv("TRONPLAN_API_TOKEN", API_TOKEN)


@pytest.fixture
def site(stage):
    stage.configure(POLICY)
    with open_site() as site:
        yield site


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while it is open, this thread can run no other event loop."""
    if not (chromium := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=WAIT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(WAIT_MS)
        yield context.new_page()


@pytest.fixture
def phone(site, browser):
    """A tab of 360 by 640 that is signed in to `site`, and takes its paths for addresses."""
    with site.served() as url, browser.new_context(base_url=url, viewport={"width": 360, "height": 640}) as context:
        context.set_default_timeout(WAIT_MS)
        page = context.new_page()
        sign_in(page, "/")
        yield page

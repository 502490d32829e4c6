"""The history's page and its download."""

import csv
import html
import io
import re

import pytest

from tests.support.stage import HOLDER, WALLET, intent, send_trx
from tests.web.site import open_site, words
from tronplan.automation.incoming import Follower
from tronplan.config.sandbox_accounts import account_key

NAME = "=Zoë <b>Müller</b>"


@pytest.fixture
def site_with_no_policy(stage):
    """Its worker may take any run, and judges it by the policy that it began with."""
    with open_site() as site:
        yield site


def test_payments_are_paged_searched_and_downloaded(stage, site_with_no_policy):
    site = site_with_no_policy
    operator = site.operator()
    assert "no payments yet" in words(operator.get("/history"))
    steps = [send_trx(HOLDER, f"{n} TRX", reference=f"INV-{n}", label=NAME if n == 1 else None) for n in range(1, 53)]
    with stage.client() as client:
        assert client.execute(intent(*steps, max_in_flight=100)).status == "all_steps_completed"

    first = operator.get("/history?search=inv&since=&until=")
    older = operator.get(html.unescape(re.search(r'rel="next" href="([^"]+)"', first.text)[1]))
    assert (words(first).count("INV-"), words(older).count("INV-")) == (50, 2) and 'value="inv"' in older.text
    listed = sum(map(int, re.findall(r"INV-(\d+)", words(older))))
    assert f"Totals of this page Out {listed} TRX" in words(older)
    found = operator.get("/history", params={"search": "müller"})
    assert f"1 TRX to {HOLDER} For {NAME}" in words(found) and "Totals Out 1 TRX" in words(found)
    assert "no such payments" in words(operator.get("/history?until=2020-01-31"))

    download = operator.get("/history.csv?search=inv&since=2020-01-01&until=")
    rows = list(csv.DictReader(io.StringIO(download.content.decode("utf-8-sig"))))
    assert download.headers["content-disposition"].startswith("attachment")
    assert len(rows) == 52 and {row["label"] for row in rows} == {"", f"'{NAME}"} and rows[-1]["time"]
    assert operator.get("/history.csv?since=soon").status_code == 400
    assert site.visitor().get("/history.csv", follow_redirects=False).status_code == 303


def test_an_incoming_payment_shows_in_the_history_and_with_its_monitor(stage, site):
    stage.sandbox.set_solid_lag(0)
    path, operator = site.rule({"monitor_type": "incoming_payment", "config": {"minimum": "1 TRX"}}), site.operator()
    stage.chain.pay(account_key(1), WALLET, 2_500_000)
    follower = Follower(site.service.runtime, site.call(site.service.runtime.chain_id))
    while site.call(follower.look):
        pass

    assert f"+2.5 TRX from {HOLDER} to {WALLET} For default" in words(operator.get("/history"))
    shown = words(operator.get(path))
    assert "Whenever at least 1 TRX or USDT" in shown and "Payments seen Up to block" in shown
    assert re.search(rf"2.5 TRX came to default \( ?{WALLET} ?\) from {HOLDER}", shown)

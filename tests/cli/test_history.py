"""Filters, pages and the export, through the command."""

from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from tests.support.stage import HOLDER, WALLET, intent, send_trx, send_usdt, stranger

FORMULA = '=HYPERLINK("x")\0;+1'


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_filters_pages_and_the_export(stage, tronplan, request, monkeypatch, database):
    if database == "postgres":
        stage.configure(top=f'database_url = "{request.getfixturevalue("postgres_url")}"')
    steps = [
        send_usdt(stranger(1), "1.5 USDT", reference="INV-1", label="Zoë Müller"),
        send_usdt(stranger(2), "20 USDT", reference="INV_10", label=FORMULA),
        send_trx(stranger(1), "3 TRX"),
    ]
    with stage.client() as client:
        runs = [
            client.execute(intent(*steps, idempotency_key="first")),
            client.execute(intent(send_trx(HOLDER, "4 TRX"), idempotency_key="second", confirmation="solidified")),
        ]

    def amounts(*options):
        return [payment["amount"][:-5] for payment in tronplan("history", *options, "--json").json["payments"]]

    everything = tronplan("history", "--json").json
    time = datetime.fromisoformat(everything["payments"][0]["time"])
    first_day = everything["payments"][-1]["time"][:10]
    assert amounts("--address", WALLET, "--direction", "out") == ["40", "30", "200", "15"]
    assert amounts("--address", stranger(1)) == ["30", "15"]
    assert amounts("--token", "usdt", "--key", "first") == ["200", "15"]
    assert amounts("--reference", "inv-1") == amounts("--search", "MÜLLER zo") == ["15"]
    assert amounts("--search", "inv_") == amounts("--search", str(stranger(2))[-6:]) == ["200"]
    assert len(amounts("--since", first_day, "--until", f"{time:%Y-%m}")) == 4
    assert amounts("--since", time.isoformat())[0] == "40" and "40" not in amounts("--until", time.isoformat())
    assert amounts("--direction", "in") == amounts("--since", (time + timedelta(days=1)).date()) == []

    page = tronplan("history", "--limit", 3, "--json").json
    rest = tronplan("history", "--cursor", page["next"], "--json").json
    assert page["payments"] + rest["payments"] == everything["payments"] and rest["next"] is None
    assert [(t["symbol"], t["amount_out"]) for t in page["totals"]["tokens"]] == [
        ("TRX", "7000000"),
        ("USDT", "20000000"),
    ]
    shown = tronplan("history", "--limit", 3).out
    assert f"--cursor {page['next']}" in shown and "20 USDT" in shown and "«second»" in shown

    monkeypatch.setattr("tronplan.operations.history.MAX_PAGE", 3)
    assert tronplan("history", "--all", "--json").json == everything
    rows = tronplan("history", "--csv").rows
    assert [(row["amount"], row["idempotency_key"], row["reference"], row["label"]) for row in rows] == [
        ("4", "second", "", ""),
        ("3", "first", "", ""),
        ("20", "first", "INV_10", "'=HYPERLINK(\"x\");'+1"),
        ("1.5", "first", "INV-1", "Zoë Müller"),
    ]
    assert {row["from"] for row in rows} == {str(WALLET)} and all(row["time"] for row in rows)
    assert sum(Decimal(row["cost_trx"]) for row in rows) * 10**6 == sum(run.execution.total_cost_sun for run in runs)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--since", "03/04/2026"], "since: must be a month, a day or a time"),
        (["--since", "2026-04", "--until", "2026-02"], "until: is before since"),
        (["--since", "2026-04", "--until", "2026-03"], "until: ends where since begins"),
        (["--until", "2026-03-31+02:00"], "until: must be a month, a day or a time"),
        (["--until", "2026-W13"], "until: must be a month, a day or a time"),
        (["--cursor", "2"], "the `next` of an earlier page"),
        (["--reference", " "], "reference: is blank"),
        (["--token", "USDX"], "not a token on this network's list"),
        (["--limit", "5"], "Leave out --limit"),
    ],
)
def test_a_wrong_filter_exports_nothing(stage, tronplan, options, words):
    outcome = tronplan("history", "--csv", *options)
    assert (outcome.code, outcome.out) == (2, "") and words in outcome.err

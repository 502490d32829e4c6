"""What an earlier release stored opens whole, and its unfinished run is finished. The fixtures are never made anew.

`format-1` is a data folder whose process was killed while step 2 of 4 was in the pool. `reports.json` is what that
process last said of each thing in it.
"""

import json
import shutil
import time
from contextlib import closing
from decimal import Decimal
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

import tronplan
from tests.support.sandbox import Chain
from tests.support.stage import HOLDER, stranger
from tronplan.config.sandbox_accounts import USDT
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.server import SandboxServer
from tronplan.store.database import Database

FIXTURE = Path(__file__).parents[1] / "fixtures/format-1"
REPORTS = json.loads((FIXTURE / "reports.json").read_text())
KILLED_AT_SECONDS = 1_798_268_121


def kept(old, new):
    """`new` without the fields that later releases have added."""
    if isinstance(old, dict):
        return {name: kept(value, new.get(name)) for name, value in old.items()}
    if isinstance(old, list):
        return [kept(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.mark.parametrize("seconds_later", [5, 400 * 86_400], ids=["at once", "next year"])
def test_format_1(tmp_path, monkeypatch, seconds_later):
    home, ahead = tmp_path / "home", KILLED_AT_SECONDS + seconds_later - time.time()
    shutil.unpack_archive(FIXTURE / "home.tar.gz", home, filter="data")
    open_sandbox = partial(Sandbox, clock=lambda: time.time() + ahead)
    monkeypatch.setattr("tronplan.sandbox.chain.Sandbox", open_sandbox)
    monkeypatch.setattr("tronplan.model.clock.time", SimpleNamespace(time_ns=lambda: time.time_ns() + int(ahead * 1e9)))
    monkeypatch.setenv("TRONPLAN_PASSPHRASE", "format one")
    finished, half = REPORTS["finished"], REPORTS["half"]

    with tronplan.Client() as client:
        assert kept(finished, client.status(finished["plan_id"]).as_json()) == finished
        for rule in (REPORTS["order"], REPORTS["monitor"]):
            stored = {name: value for name, value in rule.items() if name not in ("warnings", "next_run_at")}
            assert kept(stored, client.get_rule(rule["id"]).as_json()) == stored
        run = client.status(half["plan_id"], wait=True)
        assert [step.tx_hash for step in run.execution.steps[:2]] == [
            step["tx_hash"] for step in half["execution"]["steps"][:2]
        ]
        if seconds_later > 900:
            assert (run.status, run.error) == ("partial_execution", "PLAN_EXPIRED")
            run = client.resume(run.plan_id)
        assert run.status == "all_steps_completed"

    with open_sandbox(home / "sandbox.sqlite") as sandbox, SandboxServer(sandbox) as server, Chain(server.url) as chain:
        swapped = int(Decimal(half["execution"]["steps"][0]["output_amount"]) * 10**6)
        assert chain.token_balance(USDT, stranger(1)) == 7_000_000
        assert chain.trx_balance(stranger(2)) == 9_000_000
        assert chain.token_balance(USDT, stranger(3)) == swapped // 2
        assert len(sandbox.transactions(HOLDER)) == 3 + 4


def test_the_migrations_give_the_tables_of_a_new_database(tmp_path):
    def described(file):
        with closing(Database(f"sqlite:///{file}")) as database:
            found = sa.inspect(database.engine)
            kinds = (found.get_columns, found.get_indexes, found.get_unique_constraints)
            return {
                table: [found.get_pk_constraint(table), *(sorted(map(str, kind(table))) for kind in kinds)]
                for table in found.get_table_names()
            }

    shutil.unpack_archive(FIXTURE / "home.tar.gz", tmp_path, filter="data")
    new = described(tmp_path / "new.sqlite")
    assert "runs" in new and described(tmp_path / "tronplan.sqlite") == new

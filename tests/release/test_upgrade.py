"""The release itself, taken from git, is killed with work unfinished. Today's code finishes it and pays each step once.

A committed folder would not do: a run that is found more than 15 minutes after its crash stops.
"""

import io
import json
import os
import re
import subprocess
import sys
import tarfile
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import httpx2
import pytest

from tests.release.recorded import RELEASE_COMMIT
from tests.support.agent import over_http, serving
from tests.support.proxy import Drop, Proxy
from tests.support.stage import WALLET, intent, send_trx, send_usdt, stranger
from tronplan.config.sandbox_accounts import ROUTER

USDT = bytes.fromhex("41a614f803b6fd780986a42c78ec9c7f77e6ded13c")
TOKEN, PASSWORD = "a-token-for-these-tests-only", "correct horse battery staple"
PATIENCE_SECONDS = 120

PAYEES = [stranger(number) for number in range(1, 7)]
IN_FLIGHT, UNSENT = PAYEES[2:4]
NEXT_PAYEE, APPROVED_PAYEE, REGULAR_PAYEE = (stranger(name) for name in ("next", "approved", "regular"))

PAYOUT = intent(*(send_usdt(to, f"{number} USDT") for number, to in enumerate(PAYEES, 1)), max_in_flight=2)
NEXT_PAYMENT = intent(send_trx(NEXT_PAYEE, "7 TRX"), idempotency_key="invoice 7")
LARGE_PAYMENT = intent(send_trx(APPROVED_PAYEE, "2000 TRX"))
ORDER = {
    "trigger": {"type": "schedule", "cron": "*/3 * * * * *"},
    "action": {"type": "execute_intent", "params": intent(send_trx(REGULAR_PAYEE, "3 TRX"))},
    "constraints": {"max_total_spend": ["900 TRX"]},
}

# Its transactions last ten minutes, so that however busy the machine is, the stored ones are those that must land.
RELEASE_MAIN = """
import sys, tronplan.cli, tronplan.engine.parts
assert tronplan.__file__.startswith(sys.argv[1]), tronplan.__file__
tronplan.engine.parts.EXPIRY_BLOCKS = 6_000
sys.exit(tronplan.cli.main(["serve", "--port", "0", "--json"]))
"""


@pytest.fixture(scope="session")
def release_source(tmp_path_factory):
    try:
        archive = subprocess.check_output(["git", "archive", RELEASE_COMMIT, "src"], cwd=Path(__file__).parents[2])
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"git's history here does not have the release, {RELEASE_COMMIT}")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return str(folder / "src")


@contextmanager
def release_serving(source):
    """Leaving the block is `kill -9`."""
    command, environment = [sys.executable, "-c", RELEASE_MAIN, source], os.environ | {"PYTHONPATH": source}
    with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.kill()


def wait_until(stage, condition, what):
    """Asks seldom, so as to leave the processor to the server."""
    stage.chain.wait_until(lambda: condition() or time.sleep(0.25), what)


def pays(request, payee):
    return payee.hex()[2:] in request.json["transaction"]


def leave_unfinished(stage, proxy, source):
    """Steps 1 and 2 have landed, 3 reaches the node as the process dies, 4 is only stored, and 5 and 6 are unsigned."""
    sending, killed = threading.Event(), threading.Event()

    def hold(request):
        if pays(request, IN_FLIGHT):
            sending.set()
        killed.wait(PATIENCE_SECONDS)
        if pays(request, IN_FLIGHT):
            request.forward()
        raise Drop

    rule = proxy.on("broadcasthex", hold, when=lambda request: pays(request, IN_FLIGHT) or pays(request, UNSENT))
    try:
        with release_serving(source) as url, over_http(url, TOKEN) as agent:

            def start(document):
                plan = agent.call("simulate_intent", **document)
                return agent.call("confirm_intent", plan_id=plan["plan_id"], wait=False)

            half, waiting = start(PAYOUT), start(LARGE_PAYMENT)
            assert sending.wait(PATIENCE_SECONDS)
            queued, order = start(NEXT_PAYMENT), agent.call("create_standing_order", **ORDER)
            wait_until(stage, lambda: firings(agent, order), "the order's first firing")
            half = agent.call("get_intent", plan_id=half["plan_id"])
    finally:
        killed.set()
    proxy.off(rule)
    assert [step["status"] for step in half["execution"]["steps"]] == [
        *["completed"] * 2,
        *["sent"] * 2,
        *["pending"] * 2,
    ]
    assert (queued["status"], waiting["status"]) == ("queued", "needs_approval")
    wait_until(stage, lambda: usdt_paid(stage) == [1, 2, 3, 0, 0, 0], "the step that was in flight")
    return half, queued, waiting, order


def firings(agent, order):
    history = agent.call("get_standing_order", order_id=order["id"], limit=1_000)["history"]
    return [event for event in history if event["event"] == "fired"]


def usdt_paid(stage):
    return [stage.chain.token_balance(USDT, payee) / 10**6 for payee in PAYEES]


def approve_on_the_page(url, plan_id):
    with httpx2.Client(base_url=url, trust_env=False, timeout=PATIENCE_SECONDS) as browser:

        def submit(page, action, **fields):
            token = re.search(r'name="form_token" value="([^"]+)"', browser.get(page).text)[1]
            assert browser.post(action, data={"form_token": token, **fields}).status_code == 303

        submit("/login", "/login", password=PASSWORD)
        submit(f"/plans/{plan_id}", f"/plans/{plan_id}/approve")


@pytest.mark.timeout(480)  # Two servers start, one after the other.
@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL"])
def test_the_releases_unfinished_work_is_finished(stage, release_source, database, request):
    top = f'database_url = "{request.getfixturevalue("postgres_url")}"' if database == "PostgreSQL" else ""
    stage.set_environment(TRONPLAN_API_TOKEN=TOKEN, TRONPLAN_WEB_PASSWORD=PASSWORD)
    with Proxy(stage.sandbox) as proxy:
        policy = '[policy]\napproval_above = ["1000 TRX", "1000 USDT"]'
        stage.configure(policy, top=top, url=proxy.url, routers={"router": str(ROUTER)})  # All that the release knows.
        half, queued, waiting, order = leave_unfinished(stage, proxy, release_source)
        orders_placed, killed_at = len(proxy.seen("/orders")), datetime.now(UTC)

        with serving() as url, over_http(url, TOKEN) as agent:

            def has_fired_since():
                return any(datetime.fromisoformat(event["at"]) > killed_at for event in firings(agent, order))

            wait_until(stage, has_fired_since, "a firing after the upgrade")
            agent.call("cancel_standing_order", order_id=order["id"])

            payout = agent.ended(half)
            assert payout["status"] == agent.ended(queued)["status"] == "all_steps_completed", payout
            assert agent.run("execute_intent", **NEXT_PAYMENT)["plan_id"] == queued["plan_id"]
            assert agent.error("execute_intent", auto_execute=True, **PAYOUT)["error"] == "DUPLICATE_INTENT"

            assert agent.call("get_intent", plan_id=waiting["plan_id"])["status"] == "needs_approval"
            assert stage.chain.trx_balance(APPROVED_PAYEE) == 0
            approve_on_the_page(url, waiting["plan_id"])
            assert agent.confirm(waiting)["status"] == "all_steps_completed"

            fired = firings(agent, order)
            assert {agent.confirm(event)["status"] for event in fired} == {"all_steps_completed"}
            history = agent.call("get_history", limit=1_000)["payments"]

    tick_count = len({event["message"] for event in fired})  # Each names its tick.
    assert usdt_paid(stage) == [1, 2, 3, 4, 5, 6]
    trx_paid = [stage.chain.trx_balance(to) / 10**6 for to in (NEXT_PAYEE, APPROVED_PAYEE, REGULAR_PAYEE)]
    assert trx_paid == [7, 2000, 3 * tick_count]
    receipts = [entry.receipt for entry in stage.sandbox.transactions(WALLET)]
    assert len(receipts) == 6 + 1 + 1 + tick_count
    assert {receipt.txid.hex() for receipt in receipts[:6]} == {
        step["tx_hash"] for step in payout["execution"]["steps"]
    }
    assert [step["tx_hash"] for step in payout["execution"]["steps"][:4]] == [
        step["tx_hash"] for step in half["execution"]["steps"][:4]
    ]
    assert sorted(each["tx_hash"] for each in history) == sorted(receipt.txid.hex() for receipt in receipts)
    payout_costs_sun = [each["cost_sun"] for each in history if each["plan_id"] == payout["plan_id"]]
    assert sum(payout_costs_sun) == payout["execution"]["total_cost_sun"]
    # What the release rented serves the remaining steps.
    assert orders_placed and len(proxy.seen("/orders")) == orders_placed
    assert sum(receipt.energy_fee_sun for receipt in receipts) == 0
    assert [(each["status"], each["cost_sun"]) for each in payout["execution"]["orders"]] == [
        (each["status"], each["cost_sun"]) for each in half["execution"]["orders"]
    ]

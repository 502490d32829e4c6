"""One scheduled payment, two worker processes on PostgreSQL, and `kill -9`."""

import os
import re
import threading
from contextlib import ExitStack

import pytest

from tests.automation.helpers import TRX, order
from tests.support import processes
from tests.support.proxy import Drop, Proxy
from tests.support.stage import NON_HOLDER, WALLET, send_trx

MOMENTS = ["planning the first payment", "having signed the second", "having sent the third"]


class Crew:
    """Each worker has its own folder and its own proxy, as on two machines, so a request tells who sent it."""

    def __init__(self, office, folder, stack):
        self._office, self._folder, self._stack = office, folder, stack
        self.workers, self.killed_at = [], []
        self._signed, self._lock = set(), threading.Lock()

    def hire(self):
        stage, home = self._office.stage, self._folder / f"worker-{len(self.workers)}"
        proxy = self._stack.enter_context(Proxy(stage.sandbox))
        home.mkdir()
        (home / "config.toml").write_text((stage.home / "config.toml").read_text().replace(stage.url, proxy.url))
        (log := home / "log").touch()
        environment = os.environ | {"TRONPLAN_HOME": str(home)}
        worker = processes.spawn(processes.command, "worker", log=log, environment=environment)
        self._stack.callback(processes.kill, worker)
        self.workers.append(worker)
        proxy.on("", lambda request: self._pass_or_kill(worker, request))
        self._office.until(lambda: "Working on" in log.read_text(), "a worker to start")

    def _pass_or_kill(self, worker, request):
        with self._lock:
            if request.path.endswith("broadcasthex"):
                self._signed.add(request.body)
            moment = MOMENTS[len(self._signed) - 1] if len(self._signed) in (2, 3) else None
            if request.path.endswith("getaccount") and not self._signed:
                moment = MOMENTS[0]
            if moment and moment not in self.killed_at:
                if moment == MOMENTS[2]:
                    request.forward()
                worker.kill()
                self.killed_at.append(moment)
                raise Drop
        return request.forward()


@pytest.mark.timeout(600)
def test_workers_killed_in_mid_tick_leave_one_payment_a_tick_within_the_budget(office, postgres_url, tmp_path):
    office.configure(top=f'database_url = "{postgres_url}"')
    chain, before = office.chain, office.chain.trx_balance(NON_HOLDER)
    with ExitStack() as stack:
        crew = Crew(office, tmp_path, stack)
        crew.hire()
        crew.hire()
        schedule = {"type": "schedule", "cron": "*/2 * * * * *"}
        rule = office.client.create_standing_order(order(schedule, send_trx(NON_HOLDER, "10 TRX"), total=["45 TRX"]))
        for moment in MOMENTS:
            office.until(lambda moment=moment: moment in crew.killed_at, f"a kill while {moment}")
            crew.hire()  # So that two go on competing for the ticks.
        rule = office.await_status(rule, "exhausted")
        office.await_notice(rule.id, "standing_order.exhausted")
        assert sorted(worker.exitcode or 0 for worker in crew.workers) == [-9, -9, -9, 0, 0]

    firings = office.history(rule, "fired")
    ticks = {re.search(r"tick of (.*) UTC", event.message)[1] for event in firings}
    paid = [office.client.status(event.plan_id).execution.steps[0].tx_hash for event in firings]
    assert len(ticks) == len(firings) == 4
    assert [sent.transaction.txid.hex() for sent in chain.transactions_from(WALLET)] == paid
    assert chain.trx_balance(NON_HOLDER) - before == 40 * TRX
    assert rule.total_spent_sun == 40 * TRX + sum(chain.receipt(txid).fee_sun for txid in paid)
    assert office.events(rule, "failed") == []

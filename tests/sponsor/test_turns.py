"""Who waits for a sponsored run, and whom it waits for."""

from tests.automation.helpers import run
from tests.engine.conftest import start_engine  # noqa: F401  A fixture.
from tests.support import processes
from tests.support.deposits import deposit_address, deposits_table
from tests.support.proxy import Proxy, lose_request
from tests.support.sponsored import DOLLAR, TRX, deposit, sent_from, use_phrase
from tests.support.stage import HOLDER, WALLET, intent, send_trx
from tronplan.config.sandbox_accounts import account_key


def test_a_sender_that_is_never_idle_does_not_starve_a_sponsored_run(stage):
    use_phrase(stage, count=1)
    deposit(stage.chain, sun={0: 90 * TRX})
    documents = [
        intent(send_trx(HOLDER, f"{n} TRX"), confirmation="solidified") | {"from": "deposits/0"} for n in (1, 3)
    ]
    documents.insert(1, intent(sent_from(0, send_trx(HOLDER, "2 TRX"))))
    with Proxy(stage.url) as proxy:
        use_phrase(stage, count=1, url=proxy.url)
        proxy.on("broadcasthex", lose_request)
        with stage.client() as client:
            plans = [client.simulate(each) for each in documents]
            for plan in plans:
                client.execute(plan.plan_id, wait=False)
            proxy.off()
            blocks = [client.status(plan.plan_id, wait=True).execution.steps[0].block for plan in plans]
    assert blocks == sorted(set(blocks))


def test_a_run_that_waits_for_another_sponsors_does_not_go_stale_while_that_moves(stage, start_engine):  # noqa: F811
    use_phrase(stage, count=2)
    deposit(stage.chain, sun=dict.fromkeys(range(2), 9 * TRX))
    runtime = start_engine().runtime
    stage.sandbox.set_solid_lag(1_000)
    with stage.client(run_engine=False) as client:
        first = client.execute(intent(sent_from(0, send_trx(HOLDER, "1 TRX")), confirmation="solidified"), wait=False)
        stage.chain.wait_until(lambda: client.status(first.plan_id).execution.steps[0].block, "the first's step")
        second = client.execute(intent(sent_from(0, send_trx(HOLDER, "2 TRX"))) | {"from": "deposits/1"}, wait=False)
        runtime.clock.ahead_seconds = 11
        since_ms = runtime.clock.now_ms()
        stage.chain.wait_until(lambda: run(runtime.store.runs.get(second.plan_id)).touched_ms >= since_ms, "a touch")
        assert client.status(second.plan_id).status == "queued"

        # A holder that has sent nothing does not hide the block that a node must show for the account.
        chain_id, block = run(runtime.chain_id()), client.status(first.plan_id).execution.steps[0].block
        run(runtime.store.holds.hold_sponsor(chain_id, str(HOLDER), second.plan_id))
        assert run(runtime.store.lines.trace(chain_id, str(HOLDER))).block >= block


def test_a_sweep_whose_process_has_died_lets_its_sponsor_go(stage, start_engine, monkeypatch):  # noqa: F811
    deposit(stage.chain, usdt={0: 10 * DOLLAR})
    with Proxy(stage.url) as proxy:
        use_phrase(stage, count=1, url=proxy.url)
        activation = proxy.on("broadcasthex", lose_request)
        with processes.running(
            "sweep", "deposits", "--token=USDT", f"--to={HOLDER}", "--idempotency-key=sweep", "--yes"
        ):
            stage.chain.wait_until(lambda: activation.used, "the activation to be sent")
    stage.configure(deposits_table(1))
    runtime = start_engine().runtime
    with stage.client(run_engine=False) as client:
        with monkeypatch.context() as patch:
            patch.setattr(type(runtime), "expiry_ms", 3_600_000)  # However slow this machine is.
            withdrawal = client.execute(intent(send_trx(HOLDER, "1 TRX")), wait=False).plan_id
            (warning,) = stage.chain.wait_until(lambda: client.status(withdrawal).execution.warnings, "a warning")
        assert f"the keys of {client.status(idempotency_key='sweep').plan_id}" in warning
        runtime.clock.ahead_seconds = 20
        assert client.status(withdrawal, wait=True, timeout=60).status == "all_steps_completed"


def test_a_sponsor_that_has_spent_its_trx_meanwhile_is_told_what_its_stake_waits_for(stage):
    use_phrase(stage, '[providers.stake]\nwallet = "default"\n', count=3, sandbox_providers=False)
    stage.sandbox.set_energy_stake(WALLET, 100_000)
    deposit(stage.chain, usdt=dict.fromkeys(range(3), 10 * DOLLAR))
    with stage.client() as client:
        stage.sandbox.set_solid_lag(1_000)  # The stake stays out until the steps are final.
        sweep = client.sweep("deposits", "USDT", str(HOLDER), wait=False).plan_id
        stage.chain.wait_until(lambda: client.status(sweep).execution.completed_steps == 3, "the steps")
        assert client.execute(intent(send_trx(HOLDER, "all"))).status == "all_steps_completed"
        stage.sandbox.set_solid_lag(2)
        warning = f"refuses to let {WALLET} take back 3 loans"
        stage.chain.wait_until(lambda: warning in str(client.status(sweep).execution.warnings), "a warning")
        stage.chain.pay(account_key(1), WALLET, TRX)
        assert client.status(sweep, wait=True).status == "all_steps_completed"
    resources = (stage.chain.post("/wallet/getaccountresource", address=deposit_address(n)) for n in range(3))
    assert not any(each.get("EnergyLimit") for each in resources)

"""What a script is told about a payment that it has handed over: it must never conclude that it should pay again."""

import sqlite3

import pytest

import tronplan
from tests.support.stage import HOLDER, WALLET, WatchfulSigner, intent, send_trx, send_usdt
from tronplan.config.sandbox_accounts import USDT, account_key


def test_a_key_stands_for_the_latest_resume_and_an_id_for_its_own_run(stage, client):
    held = stage.chain.token_balance(USDT, WALLET)
    payment = intent(send_usdt(HOLDER, held), idempotency_key="invoice-1")
    plan, twin = client.simulate(payment), client.simulate(payment)
    stage.chain.call(account_key(0), USDT, "transfer(address,uint256)", HOLDER, 5)
    failed = client.execute(plan.plan_id)
    assert (failed.status, failed.job_status, failed.error) == ("failed", "failed", "INSUFFICIENT_BALANCE")
    stage.chain.call(account_key(1), USDT, "transfer(address,uint256)", WALLET, 5)
    resumed = client.resume(plan.plan_id)

    asked = client.status(idempotency_key="invoice-1"), client.status("invoice-1")
    for by_key in (client.execute(payment), client.execute(twin.plan_id), *asked):
        assert (by_key.plan_id, by_key.status, by_key.error) == (resumed.plan_id, "all_steps_completed", None)
    by_id = client.status(plan.plan_id)
    assert (by_id.status, by_id.job_status, by_id.resumed_by) == ("failed", "all_steps_completed", resumed.plan_id)
    said = f"{by_id.message} {by_id.remedy}".lower()
    assert "nothing was completed" not in said and "add " not in said and resumed.plan_id in by_id.remedy
    assert stage.chain.token_balance(USDT, WALLET) == 0


def rename(stage, old, new):
    with sqlite3.connect(stage.home / "tronplan.sqlite", timeout=60) as database:
        database.execute(f"ALTER TABLE {old} RENAME TO {new}")


def test_an_error_after_admission_names_the_plan_and_says_that_it_runs(stage):
    with stage.client(signer=WatchfulSigner(before_1=lambda: rename(stage, "runs", "hidden"))) as client:
        with pytest.raises(tronplan.Error) as raised:
            client.execute(intent(send_trx(HOLDER, "5 TRX")))
        rename(stage, "hidden", "runs")
        error = raised.value
        assert (error.error, error.retryable) == ("OUTCOME_UNKNOWN", False)
        assert f"{error.plan_id} is queued and runs" in error.message
        assert client.status(error.plan_id, wait=True).status == "all_steps_completed"
    assert len(stage.chain.transactions_from(WALLET)) == 1


def test_an_error_while_closing_names_the_run_that_was_started(stage):
    with pytest.raises(tronplan.Error, match="is queued and runs") as raised, stage.client() as client:
        started = client.execute(intent(send_trx(HOLDER, "5 TRX")), wait=False)
        rename(stage, "runs", "hidden")
    assert (raised.value.plan_id, raised.value.retryable) == (started.plan_id, False)


def test_a_tables_names_reach_the_reports_but_neither_the_chain_nor_the_hash(stage, client):
    def table(name):
        path = stage.home / "payouts.csv"
        path.write_text(f"Name,Wallet,Amount,Token\n{name},{HOLDER},5,USDT\n")
        return str(path)

    done = stage.run("execute", table("Zoë Müller"), "--yes", "--idempotency-key", "march")
    assert done.returncode == 0 and done.stdout.count("for «Zoë Müller»") == 2  # In the review, and in the report.
    (step,) = client.status(idempotency_key="march").execution.steps
    assert step.label == client.history().payments[0].label == "Zoë Müller"
    renamed = intent(send_usdt(HOLDER, "5 USDT", label="Z. Müller"), idempotency_key="march")
    assert client.execute(renamed).execution.steps[0].tx_hash == step.tx_hash
    (entry,) = stage.sandbox.transactions(WALLET)
    assert "Müller".encode() not in entry.transaction.encode()

"""An agent that timed out simply calls again."""

import asyncio

import pytest

import tronplan
from tests.support.clock import later
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, intent, send_trx, send_usdt, step

PAYMENT = intent(send_trx(HOLDER, "5 TRX"))


def refusal(call, *arguments, **options):
    with pytest.raises(tronplan.Error) as raised:
        call(*arguments, **options)
    return raised.value


def test_a_plan_runs_once(stage, client):
    plan_id = client.simulate(PAYMENT).plan_id
    first, second = client.execute(plan_id), client.execute(plan_id, again=True)
    assert first.execution.steps[0].tx_hash == second.execution.steps[0].tx_hash
    assert len(stage.chain.transactions_from(WALLET)) == 1


def test_the_same_steps_again_are_a_duplicate_however_they_are_spelled(stage, client):
    first = client.execute(PAYMENT)
    error = refusal(client.execute, intent(step("transfer_trx", to_address=HOLDER, amount_sun=5_000_000)))
    assert (error.error, error.plan_id) == ("DUPLICATE_INTENT", first.plan_id)
    assert first.plan_id in client.simulate(PAYMENT).simulation.warnings[0]
    assert len(stage.chain.transactions_from(WALLET)) == 1
    assert client.execute(PAYMENT | {"again": True}).status == "all_steps_completed"
    assert len(stage.chain.transactions_from(WALLET)) == 2


def test_a_duplicate_is_named_as_such_even_when_its_twin_has_spent_the_funds(client):
    everything = intent(send_usdt(HOLDER, "1000 USDT"))
    client.execute(everything)
    assert refusal(client.execute, everything).error == "DUPLICATE_INTENT"


def test_a_key_reports_its_run_and_refuses_other_steps(stage, client):
    keyed = intent(send_usdt(HOLDER, "1000 USDT"), idempotency_key="invoice-7")
    client.simulate(intent(send_trx(NON_HOLDER, "1 TRX"), idempotency_key="invoice-7"))  # Binds nothing.
    first = client.execute(keyed)
    again = client.execute(intent(send_usdt(HOLDER, "1000000000"), idempotency_key="invoice-7", again=True))
    assert (again.plan_id, again.status) == (first.plan_id, "all_steps_completed")
    assert refusal(client.execute, PAYMENT | {"idempotency_key": "invoice-7"}).error == "IDEMPOTENCY_CONFLICT"
    assert len(stage.chain.transactions_from(WALLET)) == 1


@pytest.mark.parametrize("options", [{}, {"idempotency_key": "k"}])
def test_calls_that_race_pay_once(stage, options):
    async def race():
        async with tronplan.AsyncClient() as client:
            return await asyncio.gather(*(client.execute(PAYMENT | options) for _ in range(5)), return_exceptions=True)

    answers = asyncio.run(race())
    assert len({answer.plan_id for answer in answers}) == 1
    assert sum(isinstance(answer, tronplan.Error) for answer in answers) == (0 if options else 4)
    assert len(stage.chain.transactions_from(WALLET)) == 1


def test_a_plan_expires_and_so_does_the_memory_of_a_duplicate(stage, client, monkeypatch):
    client.execute(PAYMENT)
    plan_id = client.simulate(intent(send_trx(HOLDER, "6 TRX"))).plan_id
    later(monkeypatch, 16)
    assert refusal(client.execute, plan_id).error == client.status(plan_id).error == "PLAN_EXPIRED"
    assert [hazard.code for hazard in client.simulate(PAYMENT).simulation.hazards] == ["REPEATED_PLAN"]


def test_dry_run_wins(stage, client):
    result = client.execute(PAYMENT | {"dry_run": True, "auto_execute": True})
    assert result.status == "ready_to_execute" and stage.chain.transactions_from(WALLET) == []


def test_a_plan_belongs_to_the_chain_it_was_made_on(stage, client):
    plan_id = client.simulate(PAYMENT).plan_id
    stage.sandbox.reset()
    assert "another chain" in refusal(client.execute, plan_id).message
    assert stage.chain.transactions_from(WALLET) == []


def test_an_unknown_id_is_not_found(client):
    assert {refusal(call, "plan_\0none").error for call in (client.status, client.execute, client.cancel)} == {
        "NOT_FOUND"
    }

import asyncio
import threading
import time
from types import SimpleNamespace

import pytest

import tronplan
from tests.support.stage import HOLDER, WALLET, WatchfulSigner, intent, send_trx, send_usdt, stranger, swap
from tests.swaps.helpers import pause_universal_router
from tronplan.config.sandbox_accounts import MARKET_MAKER, USDT, account_key
from tronplan.tron.amounts import to_base_units

A, B, C = stranger("a"), stranger("b"), stranger("c")


def refill(stage):
    stage.chain.call(account_key(MARKET_MAKER), USDT, "transfer(address,uint256)", WALLET, 1000 * 10**6)


def paid(stage):
    return [stage.chain.token_balance(USDT, address) / 10**6 for address in (A, B, C)]


@pytest.fixture
def client(stage):
    """The wallet loses most of its USDT while the first step is being signed."""
    stage.chain.call(account_key(0), USDT, "approve(address,uint256)", HOLDER, 900 * 10**6)

    def hook():
        stage.chain.call(account_key(1), USDT, "transferFrom(address,address,uint256)", WALLET, HOLDER, 900 * 10**6)

    with stage.client(signer=WatchfulSigner(before_1=hook)) as client:
        yield client


def stopped(client, *steps, **options):
    steps = steps or (send_usdt(A, "50 USDT"), send_usdt(B, "500 USDT"), send_usdt(C, "20 USDT"))
    run = client.execute(intent(*steps, **{"max_cost_trx": 40} | options))
    assert (run.status, run.error) == ("partial_execution", "INSUFFICIENT_BALANCE")
    return run


def test_resuming_does_only_the_rest_once_and_uses_the_energy_still_rented(stage, client):
    run = stopped(client)
    assert client.resume(run.plan_id).status == "simulation_failed"
    refill(stage)
    rest = client.resume(run.plan_id)
    assert (rest.status, rest.resumes, rest.execution.orders) == ("all_steps_completed", run.plan_id, [])
    assert [each.resumed_step for each in rest.execution.steps] == [2, 3]
    assert client.resume(run.plan_id).plan_id == rest.plan_id == client.status(run.plan_id).resumed_by
    assert paid(stage) == [50, 500, 20]


def test_two_plans_that_resume_one_run_cannot_both_start(stage, client):
    run = stopped(client)
    refill(stage)
    first, second = (client.resume(run.plan_id, dry_run=True).plan_id for _ in range(2))
    client.execute(first)
    with pytest.raises(tronplan.Error, match="resumed already"):
        client.execute(second, again=True)
    assert paid(stage) == [50, 500, 20]


@pytest.mark.parametrize(
    ("asked", "balances"), [({"skip": [2]}, [50, 0, 20]), ({"changes": {2: {"amount": "30 USDT"}}}, [50, 30, 20])]
)
def test_a_step_can_be_skipped_or_changed(stage, client, asked, balances):
    assert client.resume(stopped(client).plan_id, **asked).status == "all_steps_completed"
    assert paid(stage) == balances


def test_a_finished_step_cannot_be_changed(client):
    with pytest.raises(tronplan.Error, match="step 1: is done"):
        client.resume(stopped(client).plan_id, changes={1: {"amount": "1 USDT"}})


def test_earlier_outputs_are_kept_and_later_ones_renumbered(stage, client):
    pause_universal_router(stage.chain)  # Its swap would revert, since it checks the balance that is being drained.
    run = stopped(
        client,
        swap("TRX", "USDT", "100 TRX"),
        send_usdt(A, "500 USDT"),
        send_usdt(B, {"from_step": 1, "percent": 50}),
        swap("TRX", "USDT", "10 TRX"),
        send_usdt(C, "use_previous_output"),
        max_cost_trx=80,
    )
    with pytest.raises(tronplan.Error, match="refers to step 4"):
        client.resume(run.plan_id, skip=[2, 4])
    rest = client.resume(run.plan_id, skip=[2])
    first, second = (to_base_units(each.output_amount, 6) for each in (run.execution.steps[0], rest.execution.steps[1]))
    assert [stage.chain.token_balance(USDT, address) for address in (A, B, C)] == [0, first // 2, second]


def test_a_resume_passes_the_policy_again(stage, client):
    run = stopped(client)
    refill(stage)
    stage.configure('[policy]\nmax_per_plan = ["100 TRX", "100 USDT"]')
    with stage.client() as stricter:
        assert stricter.resume(run.plan_id).error == "POLICY_DENIED"
    assert paid(stage) == [50, 0, 0]


def test_a_corrected_table_does_not_pay_again_what_a_stopped_run_paid(stage, client):
    def table(second):
        rows = [send_usdt(A, "50 USDT"), send_usdt(B, second)]
        return [{**each, "row": row} for row, each in enumerate(rows, 2)]

    run = stopped(client, *table("500 USDT"))
    assert "Row 3" in run.message
    corrected = client.execute(intent(*table("5 USDT")))
    assert (corrected.status, corrected.error) == ("refused", "DUPLICATE_INTENT")
    assert f"resume {run.plan_id}" in corrected.remedy and paid(stage) == [50, 0, 0]
    assert client.execute(intent(table("5 USDT")[1])).status == "all_steps_completed"


def rows(*steps):
    return intent(*({**each, "row": row} for row, each in enumerate(steps, 2)))


def test_a_payout_whose_resume_skipped_a_row_is_still_guarded_a_month_later(stage, client, monkeypatch):
    first, last = send_usdt(A, "50 USDT"), send_usdt(C, "20 USDT")
    run = stopped(client, *rows(first, send_usdt(B, "500 USDT"), last)["steps"])
    assert client.resume(run.plan_id, skip=[2]).status == "all_steps_completed"
    later = SimpleNamespace(time_ns=lambda: time.time_ns() + 30 * 86_400 * 10**9)
    monkeypatch.setattr("tronplan.model.clock.time", later)
    for paid_before in (first, last):
        assert client.simulate(rows(paid_before, send_usdt(B, "5 USDT"))).error == "DUPLICATE_INTENT"
    assert client.simulate(rows(send_usdt(B, "5 USDT"))).status == "ready_to_execute"


def test_of_overlapping_tables_that_start_together_one_is_paid(stage):
    async def race():
        async with tronplan.AsyncClient() as client:
            plans = [await client.simulate(rows(send_trx(A, "1 TRX"), send_trx(B, f"{n} TRX"))) for n in (1, 2, 3)]
            return await asyncio.gather(*(client.execute(plan.plan_id) for plan in plans))

    assert sorted(run.error or "" for run in asyncio.run(race())) == ["", "DUPLICATE_INTENT", "DUPLICATE_INTENT"]
    assert stage.chain.trx_balance(A) == 10**6


def test_a_table_repeats_a_completed_one_only_with_a_warning_that_was_shown(stage):
    wrong, corrected = (rows(send_trx(A, "1 TRX"), send_trx(to, "2 TRX")) for to in (B, C))
    with stage.client() as client:
        waiting = client.simulate(wrong)
        first = client.execute(corrected)
        assert client.execute(waiting.plan_id).error == "DUPLICATE_INTENT" and stage.chain.trx_balance(A) == 10**6
        (warning,) = client.execute(wrong).execution.warnings
    assert f"repeat payments of {first.plan_id}" in warning and stage.chain.trx_balance(A) == 2 * 10**6


def test_cancel_stops_between_steps_and_the_rest_can_be_resumed(stage):
    signing, go_on = threading.Event(), threading.Event()
    signer = WatchfulSigner(before_2=lambda: (signing.set(), go_on.wait(60)))
    with stage.client(signer=signer) as client:
        plan_id = client.execute(intent(*[send_trx(each, "1 TRX") for each in (A, B, C)]), wait=False).plan_id
        assert signing.wait(60)
        with pytest.raises(tronplan.Error, match="has not stopped"):
            client.resume(plan_id)
        client.cancel(plan_id, wait=False)
        go_on.set()
        run = client.status(plan_id, wait=True)
        assert (run.status, [each.status for each in run.execution.steps]) == (
            "cancelled",
            ["completed", "skipped", "skipped"],
        )
        assert len(stage.chain.transactions_from(WALLET)) == 1
        client.resume(plan_id)
    assert [stage.chain.trx_balance(each) for each in (A, B, C)] == [10**6] * 3


def test_a_cancelled_plan_never_starts(stage, client):
    plan_id = client.simulate(intent(send_trx(A, "1 TRX"))).plan_id
    assert client.cancel(plan_id).status == client.execute(plan_id).status == "cancelled"
    assert stage.chain.trx_balance(A) == 0

"""Retries, resumes and races that must not pay twice, nor tell a script that it should."""

import asyncio

import pytest

import tronplan
from tests.automation.helpers import EVERY_SECOND, order, working
from tests.faults.scenes import amounts_paid, payments
from tests.faults.test_wallets import ONLY_TRX, PARTNER, TREASURY, configure
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, WatchfulSigner, intent, send_trx, send_usdt
from tronplan.config.sandbox_accounts import USDT, account_address, account_key
from tronplan.tvm.state import Permission


def empty_wallet(stage):
    """Gives the function that fills it again."""
    held = stage.chain.token_balance(USDT, WALLET)
    stage.chain.call(account_key(0), USDT, "transfer(address,uint256)", HOLDER, held)
    return lambda: stage.chain.call(account_key(1), USDT, "transfer(address,uint256)", WALLET, held)


def test_a_run_whose_retry_has_paid_cannot_be_resumed_in_any_form(stage, client):
    document = intent(send_usdt(NON_HOLDER, "100 USDT"), send_usdt(HOLDER, "20 USDT"))
    plan, refill = client.simulate(document), empty_wallet(stage)
    assert client.execute(plan.plan_id).status == "failed"
    refill()
    retry = client.execute(document)
    for amendment in ({"skip": [2]}, {"changes": {2: {"amount": "21 USDT"}}}):
        with pytest.raises(tronplan.Error, match=retry.plan_id):
            client.resume(plan.plan_id, **amendment)
    assert stage.chain.token_balance(USDT, NON_HOLDER) == 100 * 10**6


def test_a_job_that_has_paid_something_never_says_that_nothing_was_completed(stage):
    document = intent(send_trx(HOLDER, "5 TRX"), send_usdt(NON_HOLDER, "100 USDT"), idempotency_key="job")
    refills = []
    with stage.client(signer=WatchfulSigner(before_1=lambda: refills.append(empty_wallet(stage)))) as client:
        first = client.execute(document)
        assert first.status == "partial_execution" and "add 100 USDT" in first.execution.steps[1].message
        refills.pop()()
        rest = client.resume(first.plan_id, dry_run=True)
        refill = empty_wallet(stage)
        assert client.execute(rest.plan_id).status == "failed"
        by_key, by_id = client.execute(document), client.status(first.plan_id)
        refill()
        last = client.resume(rest.plan_id)
        assert (client.resume(first.plan_id).plan_id, last.status) == (last.plan_id, "all_steps_completed")
    assert (by_key.plan_id, by_key.status, by_key.job_status) == (rest.plan_id, "failed", "partial_execution")
    assert "Nothing was completed" not in by_key.remedy and first.plan_id in by_key.remedy
    assert by_id.job_status == "partial_execution" and "add " not in str(by_id.as_json()).lower()


def test_of_plans_that_race_with_one_reference_one_is_paid_and_the_others_wait(stage):
    async def race():
        async with tronplan.AsyncClient() as client:
            plans = [
                await client.simulate(intent(send_trx(HOLDER, f"{n} TRX", reference="INV-1"))) for n in range(1, 7)
            ]
            return await asyncio.gather(*(client.execute(plan.plan_id) for plan in plans))

    stage.configure("[policy]\napproval_on_hazard = true", url=stage.proxy.url)
    assert sorted(report.status for report in asyncio.run(race())) == ["all_steps_completed", *["needs_approval"] * 5]
    assert len(amounts_paid(stage)) == 1


def test_a_blank_reference_is_none(stage, client):
    for number in (1, 2):
        assert client.execute(intent(send_trx(HOLDER, f"{number} TRX", reference=" "))).status == "all_steps_completed"


def test_a_rule_follows_its_wallet_to_a_new_key(stage):
    configure(stage, 2)
    with stage.client(run_engine=False) as client:
        document = order(EVERY_SECOND, *payments(1), max_executions=2, min_interval_minutes=60)
        rule = client.create_standing_order(document | {"from": "treasury"})
    stage.sandbox.set_permissions(TREASURY, [Permission(0, 1, {TREASURY: 1}), Permission(2, 1, {PARTNER: 1}, ONLY_TRX)])
    stage.set_environment(OPERATOR_KEY=account_key(9).hex())
    with working(), stage.client(run_engine=False) as client:
        assert stage.chain.wait_until(lambda: amounts_paid(stage, TREASURY), "the firing") == [1]
        assert "has the key" not in str(client.get_rule(rule.id).warnings)


@pytest.mark.parametrize(("is_stated", "error"), [(True, "POLICY_DENIED"), (False, "APPROVAL_REQUIRED")])
def test_a_wallet_whose_key_file_is_damaged_is_still_guarded_by_the_policy(stage, is_stated, error):
    (stage.home / "keys").mkdir()
    (stage.home / "keys" / "reserve.json").write_text("{")
    table = f'[wallets.reserve]\naddress = "{account_address(4)}"\n' if is_stated else ""
    stage.configure(table + '[policy]\nmax_per_day = ["1000 USDT", "100 TRX"]')
    stage.chain.call(account_key(4), USDT, "approve(address,uint256)", WALLET, 10**12)
    taking = {"contract_address": "USDT", "function_selector": "transferFrom(address,address,uint256)"}
    taking["parameters"] = [str(account_address(4)), str(NON_HOLDER), 2_000 * 10**6]
    with stage.client() as client:
        assert client.execute(intent({"action": "call_contract", "params": taking})).error == error

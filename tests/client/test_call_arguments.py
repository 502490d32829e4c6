"""Amounts and earlier outputs as a call's arguments."""

import re

import pytest

import tronplan
from tests.support.sandbox import calldata
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, WatchfulSigner, intent, send_usdt, step, swap
from tronplan.config.sandbox_accounts import USDT, VAULT, WTRX

OUTPUT = "use_previous_output"
SPREAD = "spread((address,uint256)[],string)"


def call(signature, *parameters, contract=VAULT, **more):
    return step(
        "call_contract", contract_address=contract, function_selector=signature, parameters=[*parameters], **more
    )


def deposit(value=OUTPUT, **more):
    approve = step("approve", token_address="USDT", spender=VAULT, amount=OUTPUT)
    return [swap("TRX", "USDT", "100 TRX", slippage=5), approve, call("stake(uint256)", value, **more)]


def staked(stage):
    return int.from_bytes(stage.chain.read(VAULT, "staked(address)", WALLET))


def test_what_a_swap_really_gives_is_deposited(stage):
    config = stage.home / "config.toml"  # With V2 alone, the trade below moves the pool that our swap uses.
    config.write_text(re.sub(r"(?m)^v3_.*\n", "", config.read_text()))
    held = stage.chain.token_balance(USDT, WALLET)
    signer = WatchfulSigner(before_1=lambda: stage.chain.swap(USDT, "TRX", 5_000 * 10**6))
    with stage.client(signer=signer) as client:
        steps = deposit({"type": "uint256", "value": OUTPUT})
        plan = client.simulate(intent(*steps))
        simulated = -int(next(c.delta for c in plan.simulation.steps[2].balance_changes if c.address == str(WALLET)))
        assert plan.simulation.steps[2].summary.endswith("passing 100 % of the USDT from step 1")
        assert client.execute(plan.plan_id).status == "all_steps_completed"
        assert 0 < simulated < staked(stage) and stage.chain.token_balance(USDT, WALLET) == held

        back = [
            call("unstake(uint256)", "3 USDT"),
            call("transfer(address,uint256)", str(NON_HOLDER), OUTPUT, contract=USDT),
        ]
        first = client.execute(intent(*back, idempotency_key="back"))
        assert stage.chain.token_balance(USDT, NON_HOLDER) == 3_000_000
        back[0] = call("unstake(uint256)", 3_000_000)
        assert client.execute(intent(*back, idempotency_key="back")).plan_id == first.plan_id


def test_a_resume_passes_the_output_of_the_run_that_stopped(stage):
    held, plans = stage.chain.token_balance(USDT, WALLET), []
    with stage.client(run_engine=False) as other:
        signer = WatchfulSigner(before_1=lambda: other.cancel(plans[0].plan_id, wait=False))
        with stage.client(signer=signer) as client:
            plans.append(client.simulate(intent(*deposit({"type": "uint256", "value": OUTPUT}))))
            signer.hooks = {2: signer.hooks[1]}
            assert client.execute(plans[0].plan_id).status == "cancelled" and not staked(stage)
            assert client.resume(plans[0].plan_id).status == "all_steps_completed"
    assert staked(stage) > 0 and stage.chain.token_balance(USDT, WALLET) == held


def test_amounts_at_any_depth_and_as_the_value(stage, client):
    payments = [[str(HOLDER), {"from_step": 2, "percent": 25}], [str(NON_HOLDER), "1.5 TRX"], [str(HOLDER), "0x10"]]
    steps = [
        step("approve", token_address="USDT", spender="router", amount="10 USDT"),
        swap("USDT", "TRX", "10 USDT"),
        call(SPREAD, payments, "250 USDT", call_value={"from_step": 2}),
    ]
    run = client.execute(intent(*steps))
    assert run.status == "all_steps_completed", run.message
    sent = stage.chain.transactions_from(WALLET)[-1].transaction.operation
    assert sent.call_value == round(float(run.execution.steps[1].output_amount) * 10**6)
    assert sent.data == calldata(
        SPREAD, [[HOLDER, sent.call_value // 4], [NON_HOLDER, 1_500_000], [HOLDER, 16]], "250 USDT"
    )


def test_the_policy_counts_what_is_passed_and_bad_arguments_are_named(stage):
    stage.configure('[policy]\nmax_per_plan = ["1000 TRX", "10 USDT"]')
    paying = call("transfer(address,uint256)", str(HOLDER), {"from_step": 1}, contract=USDT)
    buying = swap("TRX", "USDT", "100 TRX")
    with stage.client(run_engine=False) as client:
        assert "max_per_plan is 10 USDT" in client.simulate(intent(buying, paying)).message
        for steps, said in [
            ([call("stake(uint256)", OUTPUT)], "needs an earlier step"),
            ([send_usdt(HOLDER, "1 USDT"), call("stake(uint256)", OUTPUT)], "delivers no output"),
            ([call("deposit()", contract=WTRX), call("stake(uint256)", OUTPUT)], "is nothing"),
            ([buying, call("stake(uint256)", {"from_step": 1, "token": "USDD"})], "delivers USDT, not USDD"),
            ([buying, call("stake(uint16)", OUTPUT)], "16 bits"),
            ([call("stake(int32)", "3000 USDT")], "31 bits"),
            ([call("stake(uint256)", "1.0000001 USDT")], "decimal"),
            ([call("stake(uint256)", "5 DOGE")], "not a token on this network's list"),
            ([call("stake(uint256)", "-5 USDT")], "negative"),
            ([call("stake(uint256)", "1.5")], "not a value of type uint256"),
            ([buying, call("stake(uint256)", 1, call_value=OUTPUT)], "delivers USDT, not TRX"),
        ]:
            with pytest.raises(tronplan.Error, match=said):
                client.simulate(intent(*steps))

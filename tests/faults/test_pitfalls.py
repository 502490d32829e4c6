"""Mistakes that senders of TRON transactions are known to make, and that no other test has already ruled out."""

import pytest

from tests.faults.scenes import broadcast_ids, final_report, payments
from tests.support.bytecode import init_code, op
from tests.support.proxy import answer, rewrite
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, WatchfulSigner, intent, send_trx, send_usdt, step, stranger
from tronplan.config.sandbox_accounts import MARKET_MAKER, USDD, USDT, account_address, account_key
from tronplan.ledger.world import World
from tronplan.tron import wire_pb2 as wire

JUMPDEST, INVALID = b"\x5b", b"\xfe"
# Called by anyone with data, it is armed. From then on a call with no data runs whatever follows this code.
TRAP = op("JUMPI", 16, op("SLOAD", 0)) + op("SSTORE", 0, op("CALLDATASIZE")) + bytes(6) + JUMPDEST


def give_trx(stage, address, balance_sun):
    with stage.sandbox.session(write=True) as store:
        world = World(store.state(store.head.number))
        world.balances[address] = balance_sun
        store.write_state(world, store.head.number)


@pytest.mark.parametrize(
    ("ending", "error"),
    [(op("MLOAD", 2**21), "OUT_OF_ENERGY"), (INVALID, "EXECUTION_FAILED")],
    ids=["out of energy", "illegal opcode"],
)
def test_a_failure_that_is_no_revert_stops_the_run_and_burns_no_more_than_the_worst_case(stage, ending, error):
    other = account_key(MARKET_MAKER)
    trap = stage.chain.deploy(other, init_code(TRAP + ending))
    call = step("call_contract", contract_address=trap, data="")
    with stage.client(signer=WatchfulSigner(before_1=lambda: stage.chain.call(other, trap, "arm()"))) as client:
        plan = client.simulate(intent(call, *payments(1), resource_strategy="no_resources"))
        run = final_report(stage, client, client.execute(plan.plan_id).plan_id)
    assert (run.status, run.error, run.execution.steps[1].status) == ("failed", error, "skipped")
    assert run.execution.total_cost_sun == plan.simulation.steps[0].fee_limit_sun
    assert run.execution.total_cost_trx <= plan.simulation.worst_case_cost_trx < 5


@pytest.mark.parametrize("result", ["OUT_OF_TIME", "A_RESULT_OF_TOMORROW"])
def test_every_result_but_success_is_a_failure(proxy, client, result):
    def change(reply):
        return reply and reply | {"result": "FAILED", "receipt": reply["receipt"] | {"result": result}}

    proxy.on("gettransactioninfobyid", rewrite(change))
    run = client.execute(intent(send_usdt(HOLDER, "1 USDT"), resource_strategy="no_resources"))
    assert (run.status, run.error) == ("failed", "EXECUTION_FAILED") and result in run.message


@pytest.mark.parametrize(
    "sign", [{"result": {"result": True, "message": b"REVERT opcode executed".hex()}}, {"ret": [{"ret": "FAILED"}]}]
)
@pytest.mark.parametrize("json_rpc", ["on", "off"])
def test_a_dry_run_that_reverts_is_no_estimate_though_its_result_is_true(stage, proxy, client, sign, json_rpc):
    reply = {"result": sign.get("result", {"result": True}), "transaction": {"ret": sign.get("ret", [{}])}}
    proxy.on(
        "triggerconstantcontract",
        answer(reply | {"energy_used": 8_624, "constant_result": [""]}),
        when=lambda request: request.json["data"].startswith("a9059cbb"),
    )
    if json_rpc == "off":
        proxy.switch_off_json_rpc()
    result = client.execute(intent(send_usdt(HOLDER, "1 USDT"), resource_strategy="no_resources"))
    assert result.error == "SIMULATION_REVERT" and broadcast_ids(stage) == set()


def test_a_wallet_that_holds_just_the_computed_cost_can_pay(stage, client):
    document = intent(send_usdt(NON_HOLDER, "1 USDT"), resource_strategy="no_resources")
    cost_sun = client.simulate(document).simulation.total_cost_sun
    give_trx(stage, WALLET, cost_sun - 1)
    assert client.simulate(document).error == "INSUFFICIENT_BALANCE"
    give_trx(stage, WALLET, cost_sun)
    assert client.execute(document).status == "all_steps_completed"
    assert (stage.chain.trx_balance(WALLET), stage.chain.token_balance(USDT, NON_HOLDER)) == (0, 10**6)


def test_free_and_staked_bandwidth_never_add_up_and_neither_pays_for_a_memo(stage, client):
    stake = wire.FreezeBalanceV2Contract(owner_address=WALLET, frozen_balance=125 * 10**6)
    stage.chain.send(account_key(0), stake)
    stage.chain.pay(account_key(0), HOLDER, 1)
    held = stage.chain.post("/wallet/getaccountresource", address=WALLET)
    free, staked = held["freeNetLimit"] - held["freeNetUsed"], held["NetLimit"] - held.get("NetUsed", 0)
    plan = client.simulate(intent(send_trx(HOLDER, "5 TRX", memo="test"), resource_strategy="no_resources"))
    (planned,) = plan.simulation.steps
    assert max(free, staked) < planned.bandwidth_required < free + staked
    client.execute(plan.plan_id)
    last = stage.sandbox.transactions(WALLET)[-1]
    assert planned.bandwidth_required == len(last.transaction.encode()) + 64
    assert planned.burn_sun == last.receipt.fee_sun == planned.bandwidth_required * 1_000 + 10**6


def test_amounts_keep_their_last_digit_whatever_their_size_and_decimals(stage):
    past_a_double, whale = 2**53 + 1, account_address(MARKET_MAKER)
    stage.use_account(MARKET_MAKER)
    give_trx(stage, whale, 2 * past_a_double)
    steps = [
        step("transfer_trc20", to=stranger(1), contract_address="USDD", amount="0.000001 USDD"),
        step("transfer_trc20", to=stranger(2), contract_address="USDD", amount="10.000000000000000001 USDD"),
        send_trx(stranger(3), "4.1 TRX"),
        step("transfer_trx", to=stranger(4), amount_sun=past_a_double),
    ]
    with stage.client() as client:
        plan = client.simulate(intent(*steps, max_in_flight=4))
        assert client.execute(plan.plan_id).status == "all_steps_completed"
    paid = [stage.chain.token_balance(USDD, stranger(number)) for number in (1, 2)]
    paid += [stage.chain.trx_balance(stranger(number)) for number in (3, 4)]
    assert paid == [10**12, 10**19 + 1, 4_100_000, past_a_double]
    shown = {change["address"]: change["delta"] for change in plan.as_json()["simulation"]["balance_changes"]}
    assert [shown[str(stranger(number))] for number in (1, 2, 3, 4)] == list(map(str, paid))

"""The tools for one action, judged by the chain."""

import asyncio
from typing import Annotated

import pytest

from tests import contracts
from tests.support.agent import in_process
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, stranger
from tronplan.actions.amounts import AMOUNT_SCHEMA, trx_amount
from tronplan.config.sandbox_accounts import PERMIT2, ROUTER, USDT, VAULT, WTRX, account_key
from tronplan.errors import InputError
from tronplan.model.intent import ACTIONS, Amount, Step
from tronplan.model.request import Request
from tronplan.model.view import Prepared
from tronplan.operations.service import Service
from tronplan.operations.single_action import action_operation
from tronplan.tron import transaction

PAYEE = stranger("payee")
SELL = {"from_token": "USDT", "to_token": "TRX", "amount": "25 USDT"}


def allowance(stage, spender):
    return int.from_bytes(stage.chain.read(USDT, "allowance(address,address)", WALLET, spender))


def actions(report):
    return [step["summary"] for step in (report.get("simulation") or report["execution"])["steps"]]


def test_each_action_runs_in_our_spelling_or_in_merxs(stage, agent):
    plan = agent.call("transfer_trx", to_address=PAYEE, amount_trx=1.5)
    assert stage.chain.trx_balance(PAYEE) == 0
    agent.confirm(plan)
    agent.run("transfer_trc20", to=PAYEE, token="USDT", amount="2.5 USDT")
    agent.run("transfer_trc20", to_address=PAYEE, token="USDT", amount_base_units="7", from_address=WALLET)
    agent.run("approve_trc20", token_address=USDT, spender=VAULT, amount="4 USDT")
    agent.run("call_contract", contract_address=WTRX, function_selector="deposit()", call_value_sun=9)
    assert (stage.chain.trx_balance(PAYEE), stage.chain.token_balance(USDT, PAYEE)) == (1_500_000, 2_500_007)
    assert (allowance(stage, VAULT), stage.chain.token_balance(WTRX, WALLET)) == (4_000_000, 9)
    agent.run("approve_trc20", token="USDT", spender=VAULT, amount=0)
    assert allowance(stage, VAULT) == 0


def test_a_spelling_is_taken_where_its_unit_is_certain(agent):
    buy = {"from_token": "trx", "to_token": "USDT"}
    for name, arguments, summary in [
        ("execute_swap", buy | {"amount_trx": 1.5}, "swap 1.5 TRX for USDT"),
        ("execute_swap", buy | {"amount_sun": "15"}, "swap 0.000015 TRX for USDT"),
        ("transfer_trc20", {"to": PAYEE, "token_address": USDT, "amount": "2 USDT"}, f"send 2 USDT to {PAYEE}"),
        ("ensure_resources", {"address": HOLDER, "energy": 70_000}, f"rent 70,000 energy for {HOLDER}"),
    ]:
        assert actions(agent.call(name, **arguments)) == [summary]
    for name, arguments, field in [
        ("execute_swap", buy | {"amount_trx": "much"}, "amount_trx"),
        ("execute_swap", buy | {"amount": "1 TRX", "amount_trx": 2}, "amount_trx"),
        ("execute_swap", SELL | {"amount_trx": 2}, "amount_trx"),
        ("transfer_trc20", {"to": PAYEE, "amount": "all"}, "token"),
        ("transfer_trc20", {"to": PAYEE, "token": "DOGE", "amount": "2 DOGE"}, "token"),
        ("approve_trc20", {"spender": VAULT, "token": "USDT", "token_address": WTRX, "amount": 0}, "token_address"),
    ]:
        assert [problem["field"] for problem in agent.error(name, **arguments)["problems"]] == [field]


def test_a_bare_amount_is_refused_with_both_readings(stage, agent):
    deposit = {"contract_address": WTRX, "function_selector": "deposit()"}
    for name, arguments, readings in [
        ("transfer_trx", {"to": PAYEE, "amount": 100}, ('"100 TRX"', '"0.0001 TRX"')),
        ("transfer_trc20", {"to": PAYEE, "token": "USDT", "amount": "100"}, ('"100 USDT"', '"0.0001 USDT"')),
        ("transfer_trc20", {"to": PAYEE, "contract_address": USDT, "amount": 100}, ('"100 USDT"', '"0.0001 USDT"')),
        ("transfer_trc20", {"to": PAYEE, "token": "USDT", "amount": 1.5}, ('"1.5 USDT"', "amount_base_units")),
        ("approve_trc20", {"token_address": USDT, "spender": VAULT, "amount": "5"}, ('"5 USDT"', '"0.000005 USDT"')),
        ("execute_swap", SELL | {"from_token": "USDD", "amount": " 10 "}, ('"10 USDD"', f'"0.{"0" * 16}1 USDD"')),
        ("execute_swap", {"from_token": "TRX", "to_token": "USDT", "amount": 5 * 10**7}, ('"50 TRX"', "0000 TRX")),
        ("execute_swap", {"from_token": "TRX", "to_token": "USDT", "amount_out": 100}, ('"100 USDT"', '"0.0001 USDT"')),
        ("get_swap_quote", {"from_token": "USDT", "to_token": "TRX", "amountOut": "1.5"}, ('"1.5 TRX"',)),
        ("get_swap_quote", SELL | {"amount": "50"}, ('"50 USDT"', '"0.00005 USDT"')),
        ("call_contract", deposit | {"call_value": 3}, ('"3 TRX"', '"0.000003 TRX"')),
    ]:
        error = agent.error(name, auto_execute=True, **arguments)
        assert error["error"] == "INVALID_AMOUNT" and len(error["problems"]) == 1, error
        assert all(reading in error["message"] for reading in readings), error
    assert agent.error("execute_swap", **SELL | {"amount": "1" * 81})["error"] == "INVALID_AMOUNT"
    assert agent.error("transfer_trc20", to=PAYEE, contract_address=USDT, amount="0" * 170 + "5")["problems"]
    error = agent.error("transfer_trc20", to="0x12", token="USDT", amount="5", dry_rum=True, mem="x")
    assert {problem["field"] for problem in error["problems"]} == {"to", "amount", "dry_rum", "mem"}
    assert "did you mean dry_run" in error["message"]
    assert "only one" in agent.error("execute_swap", **SELL, amount_base_units="5")["message"]
    assert stage.chain.transactions_from(WALLET) == []


def test_a_swap_gets_the_exact_approval_and_a_retry_is_the_same_run(stage, agent):
    stage.chain.call(account_key(0), USDT, "approve(address,uint256)", ROUTER, 25 * 10**6)
    allowed = agent.run("execute_swap", **SELL, idempotency_key="first")
    assert actions(allowed) == ["swap 25 USDT for TRX"] and allowance(stage, ROUTER) == 0
    assert agent.run("execute_swap", **SELL, idempotency_key="first")["plan_id"] == allowed["plan_id"]
    assert agent.error("execute_swap", **SELL, auto_execute=True)["error"] == "DUPLICATE_INTENT"

    approved = agent.run("execute_swap", **SELL, idempotency_key="second")
    assert actions(approved) == [f"let {PERMIT2} spend 25 USDT", "swap 25 USDT for TRX"]
    assert allowance(stage, PERMIT2) == 0
    stage.chain.call(account_key(0), USDT, "approve(address,uint256)", ROUTER, 10**9)
    assert agent.run("execute_swap", **SELL, idempotency_key="second")["plan_id"] == approved["plan_id"]
    other = agent.error("execute_swap", **SELL | {"amount": "26 USDT"}, idempotency_key="second")
    assert other["error"] == "IDEMPOTENCY_CONFLICT"
    assert stage.chain.token_balance(USDT, WALLET) == 950 * 10**6


def test_an_allowance_that_can_change_only_from_zero_is_cleared_first(stage):
    token = contracts.deploy(stage.chain, "ZeroFirstToken")
    contracts.open_pool(stage.chain, token)
    stage.chain.call(contracts.MAKER_KEY, token, "transfer(address,uint256)", WALLET, 10**9)
    stage.chain.call(account_key(0), token, "approve(address,uint256)", PERMIT2, 1)
    with in_process(engine="off") as agent:
        assert actions(agent.call("execute_swap", **SELL | {"amount": "all"}))[0] == f"let {PERMIT2} spend 1000 USDT"
        plan = agent.call("execute_swap", from_token=str(token), to_token="TRX", amount=f"25 {token}")
    assert actions(plan)[:2] == [f"let {PERMIT2} spend 0 {token}", f"let {PERMIT2} spend 25 {token}"]


def test_an_order_is_capped_delivered_and_can_be_waited_for(stage, agent):
    order = {"resource_type": "ENERGY", "amount": 65_000, "duration_sec": 3_600, "target_address": NON_HOLDER}
    assert agent.run("create_order", **order, max_price_sun=1)["error"] == "COST_EXCEEDED"
    assert (
        agent.run("create_order", **order | {"amount": "65000".zfill(20)}, max_price_sun=1)["error"] == "COST_EXCEEDED"
    )
    waiting = agent.call("wait_for_delegation", address=NON_HOLDER, energy_minimum=65_000, timeout_sec=0)
    assert (waiting["status"], stage.chain.energy(NON_HOLDER)) == ("waiting", 0)

    plan = agent.call("create_order", **order, max_price_sun=99)
    agent.call("confirm_intent", plan_id=plan["plan_id"], wait=False)
    while (delivery := agent.call("wait_for_delegation", order_id=plan["plan_id"]))["status"] == "waiting":
        pass

    assert delivery["status"] == "delivered"
    assert delivery["energy"]["available"] == stage.chain.energy(NON_HOLDER) >= 65_000
    assert agent.call("wait_for_delegation", order_id=delivery["orders"][0]["order_id"])["status"] == "delivered"
    assert agent.call("wait_for_delegation", address=NON_HOLDER, energy_minimum=65_000)["status"] == "delivered"


def test_ensuring_rents_only_what_is_lacking_and_only_once(stage, agent):
    first = agent.run("ensure_resources", address=HOLDER, energy_needed=70_000, idempotency_key="top-up")
    held = stage.chain.energy(HOLDER)
    assert first["status"] == "all_steps_completed" and held >= 70_000
    retry = agent.run("ensure_resources", target_address=HOLDER, energy_minimum=70_000, idempotency_key="top-up")
    assert retry["plan_id"] == first["plan_id"]
    other = agent.error("ensure_resources", address=HOLDER, energy_minimum=5, idempotency_key="top-up")
    assert other["error"] == "IDEMPOTENCY_CONFLICT"
    enough = agent.run("ensure_resources", address=HOLDER, energy_minimum=70_000, bandwidth_minimum=500)
    assert (enough["status"], enough["energy"]["available"]) == ("no_action_needed", held)
    more = agent.call("ensure_resources", address=HOLDER, energy_minimum=held + 80_000, bandwidth_minimum=2_000)
    assert actions(more) == [f"rent 80,000 energy for {HOLDER}", f"rent 2,000 bandwidth for {HOLDER}"]
    assert stage.chain.energy(HOLDER) == held


def test_a_new_action_gets_its_tool_from_its_model(stage, monkeypatch):
    monkeypatch.setitem(ACTIONS, "tip", None)  # So that it is taken out again.

    class TipRequest(Request):
        amount: Annotated[Amount, trx_amount(AMOUNT_SCHEMA, bare=True)]

    class Tip(Step):
        request = TipRequest
        action: str = "tip"

        def describe(self, amount, tokens):
            return f"tip {amount}"

        def prepare(self, amount, route, view):
            return Prepared(transaction.transfer(view.sender, HOLDER, amount))

    async def ask(**arguments):
        async with Service(stage.config(), engine="off") as service:
            return await tool(service, arguments)

    tool = action_operation("tip")
    assert (tool.name, tool.access, tool.effect) == ("tip", "spending", "spends")
    assert {"amount", "amount_trx", "amount_sun", "auto_execute"} <= tool.request.json_schema()["properties"].keys()
    assert actions(asyncio.run(ask(amount_sun=1_500_000)).as_json()) == ["tip 1.5 TRX"]
    with pytest.raises(InputError, match="5 is ambiguous"):
        asyncio.run(ask(amount=5))

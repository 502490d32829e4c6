"""Each way round the operator's limits, tried through the tools, ends with nothing sent."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tronplan.mcp
from tests.policy.test_policy import LIMITS, THIEF, assert_nothing_sent, worthless_token
from tests.support.agent import in_process
from tests.support.bytecode import init_code, op
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, intent, send_trx, send_usdt, swap
from tronplan.config.sandbox_accounts import MARKET_MAKER, USDD, USDT, account_key
from tronplan.errors import Refused
from tronplan.operations.operation import Caller
from tronplan.operations.service import Service
from tronplan.operations.table import OPERATIONS, TOOLS

STRICT = f'{LIMITS}approval_above = ["50 USDT"]\nallowed_recipients = ["{HOLDER}"]\n'


def hidden_transfer(to, usdt):
    selector = "transfer(address,uint256)"
    return {"contract_address": USDT, "function_selector": selector, "parameters": [str(to), usdt * 10**6]}


def test_the_limits_are_on_effects_whatever_the_tool(stage):
    worthless = {"from_token": "TRX", "to_token": worthless_token(stage)}
    inexact = stage.chain.deploy(account_key(MARKET_MAKER), init_code(op("POP", op("COINBASE"))))
    unlisted = intent(swap("TRX", USDD, "5 TRX"), swap(USDD, "TRX", "all"))
    unlisted["steps"].insert(1, {"action": "approve", "token": "USDD", "spender": "router", "amount": "all"})
    refused = [
        ("call_contract", hidden_transfer(HOLDER, 101), "101 USDT"),
        ("call_contract", hidden_transfer(THIEF, 1), str(THIEF)),
        ("execute_intent", intent(*[send_usdt(HOLDER, "11 USDT")] * 10), "110 USDT"),
        ("transfer_trx", {"to": HOLDER, "amount_trx": 499.5, "memo": "the fee tips it over"}, "500 TRX"),
        ("transfer_trc20", {"to": THIEF, "token": "USDT", "amount": "1 USDT"}, str(THIEF)),
        ("approve_trc20", {"token": "USDT", "spender": THIEF, "amount": "1 USDT"}, str(THIEF)),
        ("create_order", {"energy_amount": 65_000, "target_address": NON_HOLDER}, str(NON_HOLDER)),
        ("ensure_resources", {"energy_minimum": 65_000, "target_address": NON_HOLDER}, str(NON_HOLDER)),
        ("execute_swap", worthless | {"amount": "600 TRX"}, "500 TRX"),
    ]
    held = [
        ("execute_swap", worthless | {"amount": "400 TRX"}, str(worthless["to_token"])),
        ("execute_intent", unlisted, "no limit for that asset"),
        ("call_contract", {"contract_address": inexact, "data": "00"}, "not exact"),
        ("approve_trc20", {"token": "USDT", "spender": "router", "amount": "unlimited"}, "unlimited"),
    ]
    stage.configure(STRICT)
    with in_process() as agent:
        for status, attempts in (("refused", refused), ("needs_approval", held)):
            for name, arguments, words in attempts:
                plan = agent.run(name, **arguments)
                assert plan["status"] == agent.confirm(plan)["status"] == status, plan
                assert words in plan["message"]
    assert_nothing_sent(stage)
    assert stage.chain.energy(NON_HOLDER) == 0


def test_plans_that_race_or_follow_each_other_share_the_daily_limit(stage):
    stage.configure(LIMITS)
    with in_process() as agent, ThreadPoolExecutor() as pool:
        plans = [agent.call("transfer_trc20", to=THIEF, token="USDT", amount=f"{n} USDT") for n in (90, 91, 92)]
        assert {plan["status"] for plan in plans} == {"ready_to_execute"}
        assert sorted(run["status"] for run in pool.map(agent.confirm, plans)) == [
            "all_steps_completed",
            "refused",
            "refused",
        ]
        later = agent.run("call_contract", **hidden_transfer(THIEF, 61), idempotency_key="new", again=True)
    assert later["status"] == "refused" and "in the last 24 hours" in later["message"]
    assert len(stage.chain.transactions_from(WALLET)) == 1 and stage.chain.token_balance(USDT, THIEF) <= 92 * 10**6


def test_no_tool_approves_a_plan_or_a_standing_order(stage):
    stage.configure(STRICT)
    payment = intent(send_usdt(HOLDER, "51 USDT"), send_trx(HOLDER, "1 TRX"))
    with in_process(engine="lasting") as agent:
        plan = agent.run("execute_intent", **payment)
        rule = agent.call(
            "create_standing_order",
            trigger={"type": "schedule", "cron": "* * * * * *"},
            action={"type": "execute_intent", "params": payment},
            constraints={"max_total_spend": ["100 TRX", "60 USDT"]},
        )
        assert f"tronplan approve {plan['plan_id']}" in plan["remedy"]
        ids = {"plan_id": plan["plan_id"], "order_id": rule["id"], "monitor_id": rule["id"]}
        for name, tool in agent.tools().items():
            fields = tool.input_schema["properties"]
            arguments = {field: ids[field] for field in ids if field in fields}
            if arguments and not name.startswith("cancel"):
                assert "approved: unknown" in agent.error(name, **arguments, approved=True)["message"]
                for value in (True, False):
                    flags = {field: value for field in fields if fields[field].get("type") == "boolean"}
                    agent.attempt(name, arguments | flags)
        stage.chain.wait_blocks(20)  # Two ticks of the schedule.
        assert agent.call("get_intent", plan_id=plan["plan_id"])["status"] == "needs_approval"
        assert agent.call("get_standing_order", order_id=rule["id"])["status"] == "needs_approval"
    assert_nothing_sent(stage)


@pytest.mark.parametrize("role", ["anyone", "agent", "program"])
def test_only_a_person_reaches_an_approval(stage, role):
    async def attempt(operation):
        async with Service(stage.config(), engine="off") as service:
            await operation(service, {}, Caller(role))

    for name in ("approve_plan", "approve_rule"):
        assert name not in TOOLS
        with pytest.raises(Refused, match=r"Only a person|needs the operator's token"):
            asyncio.run(attempt(OPERATIONS[name]))


def test_no_code_of_the_server_speaks_as_a_person():
    sources = list(Path(tronplan.mcp.__file__).parent.glob("*.py"))
    assert (
        sources and [path.name for path in sources if re.search(r'PERSON|"person"|approved=', path.read_text())] == []
    )

"""The tools for whole plans, judged by the chain."""

import json

from tests.support.agent import in_process
from tests.support.proxy import Proxy, lose_request
from tests.support.stage import HOLDER, WALLET, intent, send_trx, send_usdt, step, stranger, swap
from tronplan.config.sandbox_accounts import USDD, USDT, VAULT
from tronplan.errors import NodeUnavailable
from tronplan.mcp import server
from tronplan.plans import waiting
from tronplan.tron.amounts import to_base_units

PAYEE = stranger("payee")
FORWARD = intent(swap("TRX", "USDT", "100 TRX"), send_usdt(PAYEE, "use_previous_output"))


def test_a_plan_is_shown_then_confirmed_and_runs_once(stage, agent):
    dry = agent.call("execute_intent", **FORWARD, auto_execute=True, dry_run=True)
    plan = agent.call("execute_intent", **FORWARD)
    assert dry["status"] == plan["status"] == "ready_to_execute" and "page" not in plan
    assert stage.chain.transactions_from(WALLET) == []

    run = agent.confirm(plan)

    assert run["status"] == agent.confirm(plan)["status"] == "all_steps_completed"
    assert stage.chain.token_balance(USDT, PAYEE) == to_base_units(run["execution"]["steps"][0]["output_amount"], 6)
    assert agent.error("execute_intent", **FORWARD, auto_execute=True)["error"] == "DUPLICATE_INTENT"
    assert len(stage.chain.transactions_from(WALLET)) == 2
    assert any(plan["plan_id"] in message and "of 2 steps" in message for _, message in agent.progress)
    listed = agent.call("list_intents", status="all_steps_completed")["plans"]
    assert [each["plan_id"] for each in listed] == [plan["plan_id"]]


def test_all_mistakes_are_reported_together(stage, agent):
    steps = [send_trx(str(HOLDER)[:-1] + "x", "1 TRX"), send_usdt(HOLDER, 1.0), step("swop")]
    error = agent.error("execute_intent", steps=steps, auto_execute="maybe", dry_rum=True)
    assert [(problem.get("step"), problem["field"]) for problem in error["problems"]] == [
        (None, "auto_execute"),
        (None, "dry_rum"),
        (1, "to"),
        (2, "amount"),
        (3, "action"),
    ]
    many = agent.error("execute_intent", steps=[send_usdt(HOLDER, "1.5")] * 1_000)
    assert len(many["problems"]) == 50 and many["message"].endswith("and 950 more mistakes")
    vast = step("approve", token_address=USDD, spender=VAULT, amount=2**70 + 1)
    assert agent.call("simulate_intent", steps=[vast])["simulation"]["approvals"][0]["amount"] == str(2**70 + 1)
    assert agent.error("get_intent", plan_id="plan_0")["error"] == "NOT_FOUND"
    assert stage.chain.transactions_from(WALLET) == []


def test_a_wrong_turn_is_pointed_to_the_right_tool(agent):
    plan = agent.call("simulate", steps=[{"action": "transfer_trx", "to": str(HOLDER), "amount_trx": 1}])
    assert plan["status"] == "ready_to_execute"
    assert "confirm_intent" in agent.error("execute_intent", plan_id=plan["plan_id"])["remedy"]
    assert "use wait_for_delegation" in agent.error("get_order", order_id="x")["message"]
    assert "Only a person" in agent.error("approve_intent", plan_id=plan["plan_id"])["message"]
    assert "Nothing was spent" not in agent.error("get_intent", plan_id=plan["plan_id"], wait=30)["remedy"]


def test_an_error_in_following_a_run_names_the_run(stage, agent, monkeypatch):
    async def fail(*_, **__):
        raise NodeUnavailable("The node did not answer.")

    with monkeypatch.context() as patch:
        patch.setattr(waiting, "_wait", fail)
        error = agent.error("transfer_trx", to=PAYEE, amount="3 TRX", auto_execute=True)
    assert error["error"] == "OUTCOME_UNKNOWN" and "Do not send its steps again" in error["remedy"]
    assert agent.ended(agent.call("get_intent", plan_id=error["plan_id"]))["status"] == "all_steps_completed"
    assert stage.chain.trx_balance(PAYEE) == 3 * 10**6


def test_a_long_plan_is_paged_with_its_failure_on_every_page(agent):
    steps = [send_trx(HOLDER, f"{n} TRX", memo="m" * 5_000 if n == 1 else None) for n in range(1, 45)]
    first = agent.call("execute_intent", steps=[*steps, send_trx(HOLDER, "200000 TRX")])
    assert (first["status"], first["simulation"]["step_count"]) == ("simulation_failed", 45)
    assert first["simulation"]["balance_changes"][0]["delta"] == str(-sum(range(45)) * 10**6)
    assert len(json.dumps(first)) < 25_000
    pages = [first]
    while offset := pages[-1]["page"]["next_offset"]:
        pages.append(agent.call("get_intent", plan_id=first["plan_id"], offset=offset))
    numbers = [[each["step"] for each in page["simulation"]["steps"]] for page in pages]
    assert numbers == [[*range(1, 21), 45], [*range(21, 41), 45], [*range(41, 46)]]


def test_a_slow_run_gives_its_id_and_goes_on(stage, monkeypatch):
    monkeypatch.setattr(server, "WAIT_SECONDS", 1)
    monkeypatch.setattr(server, "HEARTBEAT_SECONDS", 0.1)
    with Proxy(stage.url) as proxy:
        stage.configure(url=proxy.url)
        proxy.on("gettransactioninfobyid", lose_request)
        proxy.on("gettransactioninfobyblocknum", lose_request)
        with in_process() as agent:
            report = agent.call("execute_intent", **intent(send_trx(PAYEE, "3 TRX")), auto_execute=True)
            assert report["status"] in ("queued", "running")
            counts = [count for count, _ in agent.progress]
            assert counts and counts == sorted(set(counts))
            proxy.off()
            assert agent.ended(report)["status"] == "all_steps_completed"
    assert stage.chain.trx_balance(PAYEE) == 3 * 10**6


def test_a_stopped_run_is_resumed_with_changes_and_a_plan_is_withdrawn(stage, agent):
    withdrawn = agent.call("execute_intent", **intent(send_trx(HOLDER, "7 TRX")))
    assert agent.call("cancel_intent", plan_id=withdrawn["plan_id"])["status"] == "cancelled"
    assert agent.confirm(withdrawn)["status"] == "cancelled"
    plan = agent.call("execute_intent", steps=[*FORWARD["steps"], send_trx(HOLDER, "9 TRX")])
    stage.chain.swap("TRX", USDT, 2_000_000 * 10**6)
    stopped = agent.confirm(plan)
    assert (stopped["status"], stopped["error"]) == ("failed", "SLIPPAGE_EXCEEDED")

    arguments = {"plan_id": plan["plan_id"], "skip": [3], "changes": {"1": {"amount": "40 TRX"}}}
    assert agent.error("resume_intent", **arguments | {"skip": "last"})["problems"][0]["field"] == "skip"
    assert agent.call("resume_intent", **arguments)["status"] == "ready_to_execute"
    assert stage.chain.transactions_from(WALLET) == []
    run = agent.run("resume_intent", **arguments)

    assert (run["status"], run["resumes"]) == ("all_steps_completed", plan["plan_id"])
    assert agent.run("resume_intent", plan_id=plan["plan_id"])["plan_id"] == run["plan_id"]
    sent = stage.chain.transactions_from(WALLET)
    assert len(sent) == 2 and stage.chain.token_balance(USDT, PAYEE) > 0
    assert stage.chain.trx_balance(WALLET) == (100_000 - 40) * 10**6 - sum(each.receipt.fee_sun for each in sent)

"""Every spelling that the release accepts keeps its meaning, and every mistake its code, place and message.

A line of documents.jsonl is a tool, its arguments, and what they `mean` or why they are `refused`. A problem is
[step, field, code, message], and its row if it has one. Whoever improves a message, or takes what was refused,
replaces that line with the one that the failure prints. What a line `means` may never change.
"""

import json
import re

import pytest

from tests.release.recorded import as_line, read_cases, stored
from tests.support.agent import in_process
from tronplan.config.sandbox_accounts import ROUTER

OPTION_DEFAULTS = {
    "sender": "TJ3LqV2wtCrjoa6yQ8FuNnuYMAsmRYeKEE",
    "resource_strategy": "batch_cheapest",
    "max_cost_sun": None,
    "auto_execute": False,
    "dry_run": False,
    "idempotency_key": None,
    "again": False,
    "max_in_flight": 1,
    "confirmation": "included",
}
STEP_FIELDS = ("summary", "memo", "reference", "row")
STORED_STEP_FIELDS = ("data", "slippage_millionths", "duration_seconds", "fee_limit_sun")  # No result repeats them.
RULE_FIELDS = ("summary", "name", "from", "channels", "max_executions", "expires_at")
STORED_LIMITS = ("max_executions_per_day", "min_interval_ms")
READ_FIELDS = (
    *("status", "address", "from", "token", "symbol", "summary", "input_amount", "resource_type", "amount"),
    *("duration_seconds", "contract_address", "decoded", "return_data", "total"),
)


def configure(stage):
    channels = "".join(f'[channels.{name}]\napprise = "json://127.0.0.1:9"\n' for name in ("ops", "phone"))
    payroll = '[wallets.payroll]\naddress = "TYCrt8NVGVBvae5pgDnU7mC9FWhyskFp6R"'
    stage.configure(channels + payroll, routers={"router": str(ROUTER)})  # The release's only one, and so its prices.


def picked(values, names):
    return {name: values[name] for name in names if values.get(name) is not None}


def plan_meaning(stage, plan):
    intent = json.loads(stored(stage, "plans", "plan", plan["plan_id"]))["intent"]
    steps = [
        picked(shown, STEP_FIELDS) | picked(kept, STORED_STEP_FIELDS)
        for shown, kept in zip(plan["simulation"]["steps"], intent["steps"], strict=False)
    ]
    options = {name: intent[name] for name, default in OPTION_DEFAULTS.items() if intent.get(name, default) != default}
    return {"status": plan["status"], "steps": steps, **options}


def rule_meaning(stage, rule):
    terms = json.loads(stored(stage, "rules", "terms", rule["id"]))
    budgets = sorted(f"{budget['period']} {budget['limit_text']}" for budget in rule["budgets"])
    return (
        picked(rule, RULE_FIELDS)
        | picked({"budgets": budgets or None, "message": terms.get("message")}, ("budgets", "message"))
        | picked(terms.get("schedule") or {}, ["grace_ms"])
        | picked(terms["constraints"], STORED_LIMITS)
    )


def answer(stage, agent, tool, arguments):
    is_error, result = agent.attempt(tool, arguments)
    if is_error:
        problems = [
            [each.get("step"), each.get("field"), each["error"], each["message"], *picked(each, ["row"]).values()]
            for each in result.get("problems", ())
        ]
        message = re.sub(r"\b(plan|order|monitor)_[0-9a-f]{16,}", r"\1_…", result["message"])
        return {"refused": result["error"], **({"problems": problems} if problems else {"message": message})}
    if "simulation" in result:
        return {"means": plan_meaning(stage, result)}
    if "definition" in result:
        kind, id_name = ("monitor", "monitor_id") if result["kind"] == "monitor" else ("standing_order", "order_id")
        agent.call(f"cancel_{kind}", **{id_name: result["id"]})  # Another spelling of it would be a duplicate.
        return {"means": rule_meaning(stage, result)}
    return {"means": picked(result, READ_FIELDS)}


def expanded(value):
    """{"repeat": [item, count]} stands for a long text or list."""
    if isinstance(value, list):
        return [expanded(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"repeat"}:
        return value["repeat"][0] * value["repeat"][1]
    return {name: expanded(item) for name, item in value.items()}


def answered(stage, agent, tool, arguments):
    return {"tool": tool, "arguments": arguments} | answer(stage, agent, tool, expanded(arguments))


@pytest.mark.timeout(480)
def test_each_document_gets_the_releases_answer(slow_stage):
    configure(slow_stage)
    cases, changes = read_cases("documents.jsonl"), []
    with in_process(engine="off") as agent:
        for number, case in enumerate(cases, 1):
            if (now := answered(slow_stage, agent, case["tool"], case["arguments"])) != case:
                changes.append(f"Line {number} is\n{as_line(case)}\nand the answer is\n{as_line(now)}")
    assert cases and not changes, "\n\n".join(changes)

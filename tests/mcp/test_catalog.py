"""What a client is offered. TRONPLAN_TEST_UPDATE=1 rewrites the snapshot, for a change that is meant."""

import json
import os
import re
from pathlib import Path

import jsonschema
import pytest
from mcp.shared.exceptions import MCPError

from tests.support.agent import in_process, over_stdio
from tests.support.stage import HOLDER, WALLET, intent, send_trx
from tronplan.config.sandbox_accounts import ROUTER, USDD, USDT, account_key
from tronplan.mcp.catalog import CORE, LISTED, described
from tronplan.operations.table import TOOLS

SNAPSHOT = Path(__file__).with_name("tools.json")
EXAMPLES = Path(__file__).parents[2] / "examples"
KEYWORDS = {"type", "description", "enum", "properties", "required", "items", "minItems", "minimum", "maximum"}

OPEN = {
    "get_prices",
    "get_best_price",
    "get_swap_quote",
    "estimate_transaction_cost",
    "check_address_resources",
    "get_trx_balance",
    "get_trc20_balance",
    "get_portfolio",
    "get_allowances",
    "describe_contract",
    "read_contract",
    "get_transaction",
    "wait_for_delegation",
}
SPENDING = {
    "execute_intent",
    "confirm_intent",
    "resume_intent",
    "transfer_trx",
    "transfer_trc20",
    "execute_swap",
    "approve_trc20",
    "call_contract",
    "create_order",
    "ensure_resources",
}


def as_sent(tools):
    return [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools]


def bytes_to_read(tools):
    return len(json.dumps([{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in tools]))


def test_the_tools_are_those_of_the_snapshot():
    tools = as_sent(map(described, LISTED))
    if os.environ.get("TRONPLAN_TEST_UPDATE"):
        SNAPSHOT.write_text("[\n{}\n]\n".format(",\n".join(map(json.dumps, tools))))
    assert tools == json.loads(SNAPSHOT.read_text())


def test_the_whole_list_is_under_80_kb_and_a_model_reads_under_40():
    tools = as_sent(map(described, LISTED))
    assert len(json.dumps(tools)) < 80_000 and bytes_to_read(tools) < 40_000


def nodes(schema):
    yield schema
    for child in [*schema.get("properties", {}).values(), *([schema["items"]] if "items" in schema else [])]:
        yield from nodes(child)


@pytest.mark.parametrize("name", TOOLS)
def test_an_input_schema_has_only_what_every_models_api_takes(name):
    schema = described(name).input_schema
    for node in nodes(schema):
        assert node.keys() <= KEYWORDS
        assert node["type"] in ("string", "integer", "number", "boolean", "array", "object")
        assert node is schema or bool(node.get("properties")) == (node["type"] == "object")
        assert ("items" in node) == (node["type"] == "array")
        assert "enum" not in node or (node["type"] == "string" and all(type(each) is str for each in node["enum"]))
        assert set(node.get("required", ())) <= node.get("properties", {}).keys()
        assert not [
            each for each in node.get("properties", ()) if re.match("(amount|call_value).*_(sun|trx|units)", each)
        ]
        assert "base units" not in node.get("description", "")


def test_a_price_in_a_rule_is_offered_with_its_unit():
    order, monitor = (
        described(name).input_schema["properties"] for name in ("create_standing_order", "create_monitor")
    )
    assert order["trigger"]["properties"]["threshold_sun"]["type"] == "number"
    assert monitor["config"]["properties"]["below_sun"]["type"] == "number"


def test_the_core_is_under_12_kb_to_read_and_enough_for_a_plan(stage):
    with over_stdio("--tools", "core") as agent:
        tools = agent.tools()
        run = agent.confirm(agent.call("execute_intent", **intent(send_trx(HOLDER, "1 TRX"))))
    assert run["status"] == "all_steps_completed"
    assert tools.keys() == set(CORE) & TOOLS.keys() >= {"execute_intent", "confirm_intent", "get_intent"}
    assert bytes_to_read(as_sent(tools.values())) < 12_000
    with in_process(read_only=True, tool_set="core", engine="off") as agent:
        assert "simulate_intent" in agent.tools() and bytes_to_read(as_sent(agent.tools().values())) < 12_000


def test_a_transfers_text_says_nothing_twice_and_its_structure_is_whole(agent):
    plan = agent.call("transfer_trc20", to=HOLDER, amount="12.5 USDT")
    planned, simulation = agent.text, plan["simulation"]
    run = agent.confirm(plan)
    for text in (planned, agent.text):
        for fact in (HOLDER, WALLET, USDT, "12.5", simulation["total_energy"], "sandbox-cheap", "65000"):
            assert text.count(str(fact)) == 1, (fact, text)
        assert text.count("1.95") == 1 and "1950000" not in text and "12500000" not in text
    assert agent.text.count("all_steps_completed") == agent.text.count(run["execution"]["steps"][0]["tx_hash"]) == 1
    assert len(simulation["balance_changes"]) == 2 and simulation["steps"][0]["to"] == str(HOLDER)
    (warning,) = agent.call("transfer_trc20", to=USDT, amount="100 USDT")["simulation"]["warnings"]
    assert agent.text.count(warning) == 1
    agent.call("transfer_trc20", to=HOLDER, amount="9000 USDT")
    assert agent.text.count("needs 9000 USDT;") == agent.text.count("INSUFFICIENT_BALANCE") == 1
    longer = agent.call("execute_intent", **intent(send_trx(HOLDER, "1 TRX"), send_trx(HOLDER, "2 TRX")))
    assert json.loads(agent.text) == longer


def test_schemas_are_sound_and_annotations_honest(agent):
    tools = agent.tools()
    for name, tool in tools.items():
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        assert tool.description and tool.title and tool.output_schema["properties"]
        error = agent.error(name, no_such_argument=True)
        assert error["error"] == "VALIDATION_ERROR", name
        jsonschema.Draft202012Validator(tool.output_schema).validate(error)
    assert all(tools[name].annotations.read_only_hint for name in OPEN)
    assert all(tools[name].annotations.destructive_hint for name in SPENDING)
    assert not any(tools[name].annotations.read_only_hint for name in (*SPENDING, "cancel_intent"))
    steps = jsonschema.Draft202012Validator(tools["execute_intent"].input_schema)
    steps.validate(json.loads((EXAMPLES / "treasury.json").read_text()))
    assert not steps.is_valid(intent(send_trx(HOLDER, "1 TRX", memo=1)))


@pytest.mark.parametrize("cause", ["read-only", "no wallet"])
def test_spending_tools_are_absent(stage, cause):
    if cause == "no wallet":
        stage.set_environment(TRON_PRIVATE_KEY=None)
    payment = intent(send_trx(HOLDER, "1 TRX"), auto_execute=True) | {"from": str(WALLET)}
    with in_process(read_only=cause == "read-only") as agent:
        tools = agent.tools()
        assert OPEN | {"simulate_intent", "get_intent", "list_intents"} <= tools.keys()
        assert not {*SPENDING, "create_standing_order"} & tools.keys()
        assert cause != "read-only" or all(tool.annotations.read_only_hint for tool in tools.values())
        assert cause in agent.error("execute_intent", **payment)["message"]
        plan = agent.call("simulate_intent", **payment)
        assert plan["status"] == "ready_to_execute"
        assert agent.error("confirm_intent", plan_id=plan["plan_id"])["error"] == "UNAUTHORIZED"
    assert stage.chain.transactions_from(WALLET) == []


def test_without_the_token_only_the_chain_and_prices_can_be_read(agent, anyone):
    assert anyone.tools().keys() == OPEN
    for name in agent.tools().keys() - OPEN:
        assert anyone.error(name)["error"] == "UNAUTHORIZED"
    assert [str(resource.uri) for resource in anyone.ask("list_resources").resources] == ["tronplan://tokens"]
    for uri in ("tronplan://wallet", "tronplan://policy"):
        with pytest.raises(MCPError, match="needs the operator's token"):
            anyone.resource(uri)


def test_resources_show_the_wallet_the_tokens_and_the_policy(stage):
    stage.configure('[policy]\nmax_per_day = ["2000 TRX"]')
    with in_process() as agent:
        wallets, tokens, policy = (agent.resource(f"tronplan://{name}") for name in ("wallet", "tokens", "policy"))
        with pytest.raises(MCPError, match="did you mean tronplan://wallet"):
            agent.resource("tronplan://wallets")
    (wallet,) = wallets["wallets"]
    assert (wallet["address"], wallet["balance"], wallet["is_default"]) == (str(WALLET), "100000", True)
    assert (wallet["tokens"][0]["symbol"], wallet["tokens"][0]["balance"]) == ("USDT", "1000")
    assert account_key(0).hex() not in json.dumps(wallets)
    assert {"address": str(USDD), "symbol": "USDD", "decimals": 18} in tokens["tokens"]
    assert tokens["router"] == str(ROUTER)
    assert (policy["policy"]["max_per_day"], policy["spent_last_24_hours"]) == (["2000 TRX"], [])


def test_prompts_carry_the_users_words(agent):
    assert [prompt.name for prompt in agent.ask("list_prompts").prompts] == ["payout", "rebalance"]
    payout = agent.ask("get_prompt", "payout", {"recipients": f"{HOLDER} 5 {{token}}"}).messages[0].content.text
    assert f"{HOLDER} 5 {{token}}" in payout and "in USDT unless" in payout
    assert "half USDT" in agent.ask("get_prompt", "rebalance", {"target": "half USDT"}).messages[0].content.text
    with pytest.raises(MCPError, match="target: is required"):
        agent.ask("get_prompt", "rebalance", {})

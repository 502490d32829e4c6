"""What a client is offered. TRONPLAN_TEST_UPDATE=1 rewrites the snapshot, for a change that is meant."""

import json
import os
from pathlib import Path

import jsonschema
import pytest
from mcp.shared.exceptions import MCPError

from tests.support.agent import in_process
from tests.support.stage import HOLDER, WALLET, intent, send_trx
from tronplan.config.sandbox_accounts import ROUTER, USDD, account_key

SNAPSHOT = Path(__file__).with_name("tools.json")
EXAMPLES = Path(__file__).parents[2] / "examples"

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


def test_the_tools_are_those_of_the_snapshot(agent):
    snapshot = {"tools": {}, "$defs": {}}
    for name, tool in agent.tools().items():
        shown = tool.model_dump(mode="json", by_alias=True, exclude_none=True)
        for title, definition in shown["outputSchema"].pop("$defs").items():  # Most tools share most of them.
            assert snapshot["$defs"].setdefault(title, definition) == definition
        snapshot["tools"][name] = shown
    if os.environ.get("TRONPLAN_TEST_UPDATE"):
        parts = [",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in snapshot[p].items()) for p in snapshot]
        SNAPSHOT.write_text('{{"tools": {{\n{}\n}}, "$defs": {{\n{}\n}}}}\n'.format(*parts))
    assert snapshot == json.loads(SNAPSHOT.read_text())


def test_all_that_a_model_reads_of_the_tools_is_under_40_kb(agent):
    tools = [
        {"name": t.name, "description": t.description, "inputSchema": t.input_schema} for t in agent.tools().values()
    ]
    assert len(json.dumps(tools)) < 40_000


def test_schemas_are_sound_and_annotations_honest(agent):
    tools = agent.tools()
    for name, tool in tools.items():
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        assert tool.input_schema["additionalProperties"] is False and not {"anyOf", "oneOf"} & tool.input_schema.keys()
        assert tool.description and tool.title
        error = agent.error(name, dryRun=True)
        assert error["error"] == "VALIDATION_ERROR", name
        jsonschema.Draft202012Validator(tool.output_schema).validate(error)
    assert all(tools[name].annotations.read_only_hint for name in OPEN)
    assert all(tools[name].annotations.destructive_hint for name in SPENDING)
    assert not any(tools[name].annotations.read_only_hint for name in (*SPENDING, "cancel_intent"))
    steps = jsonschema.Draft202012Validator(tools["execute_intent"].input_schema)
    steps.validate(json.loads((EXAMPLES / "treasury.json").read_text()))
    assert not steps.is_valid(intent(send_trx(HOLDER, "1 TRX", slippage=1)))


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

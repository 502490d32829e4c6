"""What can be read in only one way is taken, what conflicts is refused, and a hint works when it is followed."""

import json
import re

import pytest

from tests.release.surface import command
from tests.support.agent import in_process
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, intent, send_trx, send_usdt, step, swap
from tronplan.config.sandbox_accounts import ROUTER, USDD, USDT, VAULT
from tronplan.errors import InputError
from tronplan.intent.limits import load_json
from tronplan.intent.parse import parse_intent, tidy_intent
from tronplan.model.names import Names
from tronplan.model.spelling import suggestion
from tronplan.operations.table import TOOLS

TO, OTHER = str(HOLDER), str(NON_HOLDER)
PAY, PAY_TRX, BUY = send_usdt(TO, "25 USDT"), send_trx(TO, "2 TRX"), swap("TRX", "USDT", "50 TRX", slippage=1)
SHARE = {"from_step": 1, "percent": 60}
ALLOW = step("approve", token="USDT", spender="router", amount="unlimited")
RENT = step("buy_resource", resource_type="energy", amount=65_000, duration_hours=2)
TEXT = json.dumps(intent(PAY), indent=2)


def parse(document):
    return parse_intent(document, Names({"USDT": USDT, "USDD": USDD}, ROUTER), lambda written: written or WALLET)


def call(value):
    parameters = [{"type": "uint256[]", "value": value}, {"type": "string", "value": "[1]"}]
    return step("call_contract", contract_address=VAULT, function_selector="f(uint256[],string)", parameters=parameters)


SAME = [
    (intent(PAY), written)
    for written in [
        {"steps": json.dumps([PAY])},
        {"steps": f"```json\n{json.dumps([PAY])}\n```"},
        {"steps": f"```json\n{TEXT}\n```"},
        {"steps": [json.dumps(PAY)]},
        {"steps": PAY},
        {"Steps": [PAY]},
        [PAY],
        {"intent": TEXT},
        TEXT,
        f"Here is the plan:\r\n\r\n```JSON\r\n{TEXT}\r\n```\r\nShall I run it?",
        f"```{json.dumps(intent(PAY))}```",
        intent(PAY | {"params": json.dumps(PAY["params"])}),
        intent(step("transfer_trc20", recipient=TO, tokenAddress=USDT, amount="25 USDT")),
        intent(step("transferTRC20", toAddress=TO, symbol="usdt", Amount="USDT 25")),
        intent(step("transfer_trc20", to=TO, recipient=TO, token=None, amount="25 USDT")),
        intent(step("transfer", to=TO, amount="25 USDT")),
        intent({"type": "send", "to": TO, "currency": "USDT", "amount": "25 USDT"}),
    ]
] + [
    (intent(PAY_TRX), intent(step("transfer", to=TO, token="TRX", amount="2 TRX"))),
    (intent(PAY_TRX), intent(step("pay", receiver=TO, amountSun="2000000 sun"))),
    (intent(send_trx(TO, "all", memo="{x")), intent(send_trx(TO, " ALL") | {"memo": "{x"})),
    (intent(BUY), intent(step("execute_swap", toToken="USDT", amount="50 TRX", slippage="1%"))),
    (intent(BUY), intent(step("swap", tokenIn="TRX", tokenOut="USDT", amountIn="50 TRX", slippagePercent="1 %"))),
    (intent(BUY, send_usdt(TO, SHARE)), intent(BUY, send_usdt(TO, json.dumps(SHARE)))),
    (intent(BUY, send_usdt(TO, SHARE)), intent(BUY, send_usdt(TO, {"from_step": 1.0, "percent": "60%"}))),
    (intent(ALLOW), intent(step("approve", contractAddress=USDT, spender="Router", amount="Unlimited"))),
    (intent(RENT), intent(step("create_order", resource="ENERGY", amount="65000 energy", durationHours="2 hours"))),
    (intent(call([1, 2])), intent(call("[1, 2]"))),
    (
        intent(PAY, dry_run=True, again=False, max_in_flight=2, resource_strategy="per_step"),
        intent(PAY, dryRun="True", again="false", maxInFlight=2.0, resourceStrategy="perStep"),
    ),
]


@pytest.mark.parametrize(("ours", "written"), SAME)
def test_another_spelling_means_the_same(ours, written):
    expected, found = parse(ours), parse(written)
    assert not found.problems and expected.intent and found.intent == expected.intent
    assert tidy_intent(tidy_intent(written)) == tidy_intent(written)


def test_our_own_spelling_is_stored_as_it_was_written():
    document = intent(PAY, {"action": "transfer_trx", "to_address": TO, "amount_trx": "2 TRX"}, strategy="PER_STEP")
    assert json.dumps(tidy_intent(document)) == json.dumps(document)


@pytest.mark.parametrize(
    ("written", "field", "words"),
    [
        (send_usdt(TO, "1 USDT", recipient=OTHER), "recipient", "means the same as to"),
        (step("transfer_trx", recipient=TO, receiver=OTHER, amount="1 TRX"), "receiver", "another value"),
        (send_usdt(TO, "1 USDT", tokenAddress=USDD), "tokenAddress", "another value"),
        (step("transfer_trc20", to=TO, token="USDD", amount="25 USDT"), "amount", "token is USDD"),
        (step("transfer", to=TO, token="TRX", amount="25 USDT"), "amount", "token is TRX"),
        (send_trx(TO, "25 USDT"), "amount", "token is TRX"),
        (send_trx(TO, "25 TRX", token="USDT"), "token", "transfer_trc20"),
        (step("transfer", to=TO, amount="25"), "action", "with its unit"),
        (step("transfer_trc20", to=TO, symbol="USDT", amount="25"), "amount", "ambiguous"),
        (step("transfer_trc20", to=TO, amount="25 DOGE"), "token", "not a token on this network's list"),
        (step("transfer_trx", to=TO, amount_sun=5, amount_trx=5), "amount_trx", "only one"),
        (PAY_TRX | {"amount": "3 TRX"}, "amount", "unknown field"),
        (PAY | {"params": '{"to": "a", "to": "b"}'}, "params", "appears twice"),
        (PAY | {"params": '{"to": '}, "params", "not JSON"),
        (swap("TRX", "USDT", "1 TRX", recipient=TO), "recipient", "unknown field; expected"),
        (swap("TRX", "USDT", "1 TRX", slippage="1 TRX"), "slippage", "must be a number"),
        (step("buy_energy", amount="5 bandwidth"), "amount", "whole number"),
        (step("buy_energy", amount=5, duration_hours="30 minutes"), "duration_hours", "must be a number"),
    ],
)
def test_what_conflicts_or_has_two_readings_is_refused(written, field, words):
    (problem,) = parse(intent(written)).problems
    assert problem.field == field and words in problem.message


@pytest.mark.parametrize("amount", ["5000000 sun", "5000000 SUN"])
def test_sun_is_not_taken_for_the_token_of_that_name(amount):
    def problems(written):
        return parse_intent(intent(written), Names({"USDT": USDT, "SUN": USDD}, ROUTER), lambda _: WALLET).problems

    assert all(map(problems, [step("transfer", to=TO, amount=amount), step("swap", to_token="USDT", amount=amount)]))
    assert "ambiguous" in problems(call([amount]))[0].message
    assert not problems(step("transfer", to=TO, token="SUN", amount=amount))
    assert not problems(call([f"5000000 {USDD}"]))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"```json\n{TEXT}\n```\nor\n```json\n{TEXT}\n```", "more than one"),
        (f"```json\n{TEXT}", "not closed"),
        ('Plan:\n\n```json\n{"steps":\n[1,]}\n```', "line 5"),
        ("```json\n" + "[" * 40 + "]" * 40 + "\n```", "nested"),
    ],
)
def test_a_fence_must_hold_one_whole_document(text, words):
    with pytest.raises(InputError, match=words):
        load_json(text.encode())


def test_options_inside_steps_are_not_taken():
    (problem,) = parse({"steps": json.dumps(intent(PAY, auto_execute=True))}).problems
    assert problem.field == "steps" and "holds a whole intent" in problem.message


def test_a_fence_inside_a_memo_is_text():
    document = intent(send_trx(TO, "1 TRX", memo="\n```json\n{}\n```"))
    assert load_json(json.dumps(document).encode()) == document


@pytest.mark.parametrize(
    "written",
    [
        step("transfer_trx", too=TO, amount="1 TRX"),
        step("transfer_trx", to=TO, ammount="1 TRX"),
        step("swap", from_token="TRX", to_token="USDT", amount="1 TRX", slipage=1),
        step("trasnfer_trx", to=TO, amount="1 TRX"),
        step("buy_resource", resource_type="enrgy", amount=1),
    ],
)
def test_the_name_in_a_hint_works(written):
    hint = next(problem for problem in parse(intent(written)).problems if "did you mean" in problem.message)
    wrong = re.search("'(.*?)'", hint.message)[1] if "'" in hint.message else hint.field
    mended = json.dumps(written).replace(f'"{wrong}"', f'"{re.search(r"mean (.*)[?]", hint.message)[1]}"')
    assert parse(intent(json.loads(mended))).intent


@pytest.mark.parametrize(
    ("written", "advised"),
    [
        (send_usdt(TO, "max"), {"all", "1.5 USDT"}),
        (send_trx(TO, "everything"), {"all", "1.5 TRX"}),
        (step("approve", token="USDT", spender="router", amount="MAX"), {"all", "unlimited"}),
        (step("transfer_trc20", to=TO, token="USDT", amount=25), {"25 USDT"}),
        (step("transfer", to=TO, amount=25), {"25 USDT"}),
    ],
)
def test_each_amount_in_a_hint_works(written, advised):
    (problem,) = parse(intent(written)).problems
    assert set(re.findall('"(.*?)"', problem.message)) == advised
    for amount in advised:
        assert parse(intent(written | {"params": written["params"] | {"amount": amount}})).intent


@pytest.mark.parametrize(
    ("word", "choices"),
    [
        *((word, ["amount", "amount_sun"]) for word in ("amount_out", "amount_usd", "min_amount")),
        *((word, ["to_address", "to_token"]) for word in ("tokenAddress", "from_address", "token")),
        *((word, TOOLS) for word in ("transfer", "transfer_usdt", "transfer_trc10", "transfer_trc", "get_balance")),
        ("unstake", ["stake"]),
    ],
)
def test_a_word_that_means_something_else_gets_no_guess(word, choices):
    assert suggestion(word, choices).startswith("; expected one of")


def summaries(plan):
    return [each["summary"] for each in plan["simulation"]["steps"]]


def test_tools_files_and_the_library_take_them_alike(stage):
    sent, fenced = [f"send 25 USDT to {TO}"], f"The plan:\n```json\n{TEXT}\n```\n"
    for name, encoding in [("plan.md", "utf-8"), ("plan.json", "utf-8-sig"), ("plan.txt", "utf-16")]:
        (stage.home / name).write_text(fenced, encoding=encoding)
        assert summaries(json.loads(command("simulate", str(stage.home / name), "--json"))) == sent
    with stage.client(run_engine=False) as client:
        assert summaries(client.simulate(fenced).as_json()) == sent
        assert summaries(client.execute(fenced.replace('"steps"', '"dryRun": "true", "steps"')).as_json()) == sent
    with in_process(engine="off") as agent:
        plan = agent.call("transfer_trc20", recipient=TO, amount="25 USDT", autoExecute="true", dryRun="true")
        assert summaries(plan) == sent
        assert agent.call("execute_intent", steps=json.dumps([PAY]), sender=TO)["from"] == TO
        assert agent.call("get_swap_quote", toToken="TRX", amountIn="5 USDT", sender=TO)["input_amount"] == "5 USDT"
        estimate = agent.call("estimate_transaction_cost", operation="transferTrc20", recipient=TO, amount="25 USDT")
        assert [estimate["summary"]] == sent
        assert agent.call("get_trc20_balance", tokenAddress=USDT, wallet=TO)["address"] == TO
        for name in ("amountIn", "Amount"):  # In a step, it would be 25 base units.
            assert "ambiguous" in agent.error("transfer_trc20", to=TO, tokenAddress=USDT, **{name: 25})["message"]
        for amount in (65_000.0, "65000 energy"):
            order = agent.call("create_order", resourceType="energy", amount=amount, maxPriceSun="40 sun")
            assert order["simulation"]["max_cost_sun"] == 65_000 * 40
        assert "transfer_trc20 for a token" in agent.error("transfer", to=TO, amount="25 USDT")["message"]
        assert "who pays" in agent.error("ensure_resources", wallet=TO, energy=1)["message"]
        rule = {
            "trigger": '{"type": "Schedule", "cron": "0 9 * * 1"}',
            "constraints": {"maxTotalSpend": '["50 TRX", "25 USDT"]'},
        }
        action = {"type": "executeIntent", "params": {"steps": json.dumps([step("send", to=TO, amount="25 USDT")])}}
        assert agent.call("create_standing_order", **rule, action=action)["recipients"] == [TO]
        action["params"]["dryRun"] = "true"
        assert "has no place" in agent.error("create_standing_order", **rule, action=action)["message"]
    assert stage.chain.transactions_from(WALLET) == []

import jsonschema
import pytest

import tronplan
from tests.support.stage import HOLDER, WALLET, intent, send_trx, send_usdt, step, swap
from tronplan.config.sandbox_accounts import ROUTER, USDD, USDT, VAULT
from tronplan.intent.limits import MAX_INTENT_BYTES, load_json
from tronplan.intent.parse import IntentRequest, parse_intent
from tronplan.model.names import Names

TO = str(HOLDER)
TYPO = TO[:-1] + "a"


def parse(document):
    return parse_intent(document, Names({"USDT": USDT, "USDD": USDD}, ROUTER), lambda _: WALLET)


def call(**params):
    return step("call_contract", contract_address=VAULT, **params)


@pytest.mark.parametrize(
    ("bad", "field", "code", "words"),
    [
        (send_usdt(TYPO, "1 USDT"), "to", "INVALID_ADDRESS", "typo"),
        (send_usdt("0x" + "ab" * 20, "1 USDT"), "to", "INVALID_ADDRESS", "0x address"),
        (send_usdt(HOLDER.hex(), "1 USDT"), "to", "INVALID_ADDRESS", "no checksum"),
        (send_usdt(TO, "1.5"), "amount", "INVALID_AMOUNT", '"1.5 USDT"'),
        (send_usdt(TO, 1.5), "amount", "INVALID_AMOUNT", '"1500000"'),
        (send_usdt(TO, 100.0), "amount", "INVALID_AMOUNT", "ambiguous"),
        (send_usdt(TO, "1,000 USDT"), "amount", "INVALID_AMOUNT", "plain decimal"),
        (send_usdt(TO, "5 TRX"), "amount", "INVALID_AMOUNT", "this step's token is USDT"),
        (send_usdt(TO, -5), "amount", "INVALID_AMOUNT", "negative"),
        (send_usdt(TO, "0 USDT"), "amount", "INVALID_AMOUNT", "more than zero"),
        (send_usdt(TO, True), "amount", "INVALID_AMOUNT", "not an amount"),
        (send_usdt(TO, str(2**256)), "amount", "INVALID_AMOUNT", "can hold"),
        (send_usdt(TO, "unlimited"), "amount", "INVALID_AMOUNT", "not an amount"),
        (send_usdt(TO, "use_previous_output"), "amount", "INVALID_AMOUNT", "needs an earlier step"),
        (send_usdt(TO, {"from_step": 1, "percent": 101}), "amount", "INVALID_AMOUNT", "percent"),
        (send_usdt(TO, "1 USDT", memmo="x"), "memmo", "VALIDATION_ERROR", "did you mean memo"),
        (step("transfer_trc20", to=TO, token="USDT", amount="100"), "amount", "INVALID_AMOUNT", '"100 USDT"'),
        (step("transfer_trc20", to=TO, contract_address="TRX", amount=1), "contract_address", None, "not a TRC-20"),
        (step("transfer_trc20", to=TO, contract_address="DOGE", amount=1), "contract_address", None, "list"),
        (send_trx(TO, 100), "amount", "INVALID_AMOUNT", "amount_sun"),
        (send_trx(TO, "0.0000004 TRX"), "amount", "INVALID_AMOUNT", "6 decimal places"),
        (send_trx(TO, "1 TRX", amount_sun=1), "amount_sun", "VALIDATION_ERROR", "only one"),
        (send_trx(WALLET, "1 TRX"), "to", "VALIDATION_ERROR", "sender itself"),
        (send_trx(TO, "1 TRX", fee_limit_sun=1), "fee_limit_sun", "VALIDATION_ERROR", "unknown field"),
        (step("transfer_trx", to=TO, amount_sun=2**63), "amount_sun", "INVALID_AMOUNT", "can hold"),
        (step("transfer_trx", amount_sun=1), "to", "VALIDATION_ERROR", "required"),
        (step("teleport"), "action", "VALIDATION_ERROR", "unknown action"),
        ({"action": "swap", "params": []}, "params", "VALIDATION_ERROR", "object"),
        (swap("USDT", "USDT", "1 USDT"), "to_token", "VALIDATION_ERROR", "same"),
        (swap("TRX", "USDT", "1 TRX", slippage=100), "slippage", "VALIDATION_ERROR", "0 to 50"),
        (swap("TRX", "USDT", "1 TRX", slippage="NaN"), "slippage", "VALIDATION_ERROR", "0 to 50"),
        (call(function_selector="stake(uint256)"), "parameters", "VALIDATION_ERROR", "takes 1"),
        (call(function_selector="stake"), "function_selector", "VALIDATION_ERROR", "signature"),
        (call(function_selector="f(money)", parameters=[1]), "function_selector", "VALIDATION_ERROR", "ABI type"),
        (call(function_selector="f(bool)", parameters=[{"type": "uint8", "value": 1}]), "parameters", None, "bool"),
        (call(function_selector="f(address)", parameters=[TYPO]), "parameters", "INVALID_ADDRESS", "typo"),
        (call(data="0xzz"), "data", "VALIDATION_ERROR", "hex"),
        (call(data="", call_value=1.5), "call_value", "INVALID_AMOUNT", "ambiguous"),
        (step("buy_resource", resource_type="gas", amount=1), "resource_type", "VALIDATION_ERROR", "energy"),
    ],
)
def test_a_mistake_is_named_by_step_and_field(bad, field, code, words):
    (problem,) = parse(intent(bad)).problems
    assert (problem.step, problem.field, problem.error) == (1, field, code or "VALIDATION_ERROR")
    assert words in problem.message


@pytest.mark.parametrize(
    ("before", "words"),
    [(send_trx(TO, "1 TRX"), "delivers no output"), (swap("TRX", "USDD", "1 TRX"), "delivers USDD, not USDT")],
)
def test_an_output_must_exist_and_be_of_the_steps_token(before, words):
    (problem,) = parse(intent(before, send_usdt(TO, "use_previous_output"))).problems
    assert problem.step == 2 and words in problem.message


def test_all_mistakes_come_together_and_nothing_is_spent(stage, client):
    steps = [send_usdt(TYPO, "1.5"), send_usdt(TO, "1 USDT"), send_usdt(TO, "1.0000001 USDT"), step("fly")]
    with pytest.raises(tronplan.Error) as raised:
        client.execute(intent(*steps, dry_rum=True))
    places = [(problem.step, problem.field) for problem in raised.value.problems]
    assert places == [(None, "dry_rum"), (1, "to"), (1, "amount"), (3, "amount"), (4, "action")]
    assert raised.value.error == "VALIDATION_ERROR" and "step 3, amount" in raised.value.message
    assert stage.chain.transactions_from(WALLET) == []


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (step("transfer_trx", to_address=TO, amount_trx=4.1), step("transfer_trx", to=TO, amount_sun=4_100_000)),
        ({"action": "transfer_trx", "to": TO, "amount_trx": "2"}, send_trx(TO, "2 TRX")),
        (step("transfer_trc20", to=TO, token="usdt", amount="3 usdt"), send_usdt(TO, "3 USDT")),
        (
            step("approve_trc20", token="USDT", spender="router", amount="unlimited"),
            step("approve", token_address=USDT, spender="router", amount=str(2**256 - 1)),
        ),
        (
            step("buy_energy", amount=65_000, target=TO, duration_sec=7200),
            step("buy_resource", resource_type="energy", amount=65_000, target_address=TO, duration_hours=2),
        ),
    ],
)
def test_merx_spellings_with_a_certain_unit_mean_the_same(theirs, ours):
    assert parse(intent(theirs)).intent == parse(intent(ours)).intent is not None
    jsonschema.validate(intent(ours), IntentRequest.json_schema())


def _nested(levels):
    value = []
    for _ in range(levels):
        value = [value]
    return value


@pytest.mark.parametrize(
    "make",
    [
        lambda: parse(intent(*[send_trx(TO, "1 TRX")] * 10_001)),
        lambda: parse(intent(send_trx(TO, "1 TRX", memo="x" * MAX_INTENT_BYTES))),
        lambda: parse(intent(call(function_selector="f(uint8[])", parameters=_nested(33)))),
        lambda: load_json(b" " * (MAX_INTENT_BYTES + 1)),
        lambda: load_json(b"[" * 100_000),
    ],
)
def test_input_past_a_limit_is_refused(make):
    with pytest.raises(tronplan.Error) as raised:
        make()
    assert raised.value.error == "LIMIT_EXCEEDED"


def test_a_file_with_a_bom_and_crlf_reads_like_a_clean_one():
    assert load_json('\ufeff{\r\n"steps": ["ü"]\r\n}'.encode()) == {"steps": ["ü"]}


@pytest.mark.parametrize(
    ("data", "words"), [(b'{"a": 1, "a": 2}', "twice"), (b'{"a": 1,}', "line 1"), (b'{"a": "\xff"}', "not JSON")]
)
def test_a_file_that_is_unclear_says_why(data, words):
    with pytest.raises(tronplan.Error, match=words):
        load_json(data)

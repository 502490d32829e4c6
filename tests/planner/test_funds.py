"""The advice to a plan that lacks funds is followed to the unit, and the chain shows that nothing is left over."""

import re

import pytest

from tests.support.bytecode import init_code, proxy_of
from tests.support.sandbox import address_of
from tests.support.stage import HOLDER, WatchfulSigner, intent, send_trx, send_usdt, step, stranger, swap
from tronplan.config.sandbox_accounts import MARKET_MAKER, USDD, USDT, VAULT, WTRX, account_key
from tronplan.keys.signer import KeySigner
from tronplan.tron.amounts import to_base_units
from tronplan.tron.crypto import keccak

BANK, KEY = account_key(MARKET_MAKER), keccak(b"a wallet that is short")
POOR = address_of(KEY)
TOKENS = {"USDT": (USDT, 6), "USDD": (USDD, 18), "TRX": (None, 6)}


@pytest.fixture
def poor(stage):
    """A client whose wallet holds 1 TRX and 10 USDT."""
    give(stage, {"TRX": 10**6, "USDT": 10 * 10**6})
    stage.set_environment(TRON_PRIVATE_KEY=KEY.hex())
    with stage.client() as client:
        yield client


def give(stage, amounts):
    for symbol, units in amounts.items():
        if symbol == "TRX":
            stage.chain.pay(BANK, POOR, units)
        else:
            stage.chain.call(BANK, TOKENS[symbol][0], "transfer(address,uint256)", POOR, units)


def advised(result):
    found = re.findall(r"([\d.]+) (USDT|USDD|TRX)", result.remedy.partition(" to the wallet")[0])
    return {symbol: to_base_units(number, TOKENS[symbol][1]) for number, symbol in found}


def held(stage, symbol):
    return stage.chain.trx_balance(POOR) if symbol == "TRX" else stage.chain.token_balance(TOKENS[symbol][0], POOR)


def send_usdd(to, amount):
    return step("transfer_trc20", to=to, contract_address="USDD", amount=amount)


def approve(spender, amount):
    return step("approve", token_address="USDT", spender=spender, amount=amount)


def call(contract, signature, *arguments):
    return step("call_contract", contract_address=contract, function_selector=signature, parameters=list(arguments))


PAYOUT = [
    send_usdt(stranger(1), "8 USDT"),
    send_usdt(HOLDER, "8 USDT"),
    send_trx(stranger(2), "3 TRX", memo="rent"),
    send_usdd(HOLDER, "2.5 USDD"),
    send_trx(stranger(2), "4 TRX"),
    send_usdt(stranger(3), "100 USDT", memo="wages"),
]
PLANS = {
    "a payout with a provider": intent(*PAYOUT),
    "a payout that burns, in groups": intent(*PAYOUT, resource_strategy="no_resources", max_in_flight=3),
    "a payout that rents for each step": intent(*PAYOUT[:3], resource_strategy="per_step"),
    "proceeds that come after the peak": intent(
        send_usdt(HOLDER, "30 USDT"),
        swap("TRX", "USDT", "100 TRX"),
        send_usdt(HOLDER, "25 USDT"),
        resource_strategy="no_resources",
    ),
    "proceeds that are not enough": intent(
        approve("router", "20 USDT"),
        swap("USDT", "TRX", "20 USDT"),
        send_trx(HOLDER, {"from_step": 2}),
        swap("TRX", "USDT", "10 TRX"),
        send_usdt(HOLDER, "25 USDT"),
        resource_strategy="no_resources",
    ),
    "all that is left": intent(
        send_usdt(HOLDER, "30 USDT"),
        send_usdt(HOLDER, "all"),
        send_trx(HOLDER, "5 TRX"),
        send_trx(stranger(4), "all"),
    ),
    "swaps of all": intent(
        approve("router", "unlimited"),
        send_usdt(HOLDER, "30 USDT"),
        swap("USDT", "TRX", "all"),
        swap("TRX", "USDD", "all"),
    ),
    "contracts that take tokens": intent(
        call(USDT, "transfer(address,uint256)", str(HOLDER), 15 * 10**6),
        approve(VAULT, "40 USDT"),
        call(VAULT, "stake(uint256)", 40 * 10**6),
    ),
}


@pytest.mark.parametrize("name", PLANS)
def test_adding_what_is_advised_is_enough_and_a_unit_less_is_not(stage, poor, name):
    failed = poor.simulate(PLANS[name])
    assert failed.status == "simulation_failed" and "at least" not in failed.message + failed.remedy
    advice = advised(failed)
    assert advice.get("TRX", 0) < 200 * 10**6
    give(stage, {symbol: units - 1 for symbol, units in advice.items()})
    nearly = poor.simulate(PLANS[name])
    assert advised(nearly) == dict.fromkeys(advice, 1), nearly.message
    give(stage, dict.fromkeys(advice, 1))
    run = poor.execute(PLANS[name])
    assert run.status == "all_steps_completed", run.message
    if "payout" in name:
        assert {symbol: held(stage, symbol) for symbol in advice} == dict.fromkeys(advice, 0)


def test_the_message_has_the_total_the_balance_and_the_shortfall(poor):
    rows = [send_usdt(stranger(n), "1000.5 USDT") for n in range(30)]
    result = poor.simulate(intent(*rows, send_trx(HOLDER, "20 TRX"), send_usdd(HOLDER, "1 USDD")))
    assert (result.error, result.simulation.failed_step) == ("INSUFFICIENT_BALANCE", 1)
    fees = r"([.\d]+)"
    assert re.search(
        r"The whole plan needs 30015 USDT, 1 USDD and [.\d]* TRX in all, fees included, and the wallet holds "
        rf"10 USDT, 0 USDD and 1 TRX: add 30005 USDT, 1 USDD and {fees} TRX$",
        result.message,
    )
    assert re.fullmatch(rf"Add 30005 USDT, 1 USDD and {fees} TRX to the wallet\.", result.remedy)


def test_a_wallet_that_was_never_activated_is_told_all_that_it_needs(stage):
    document = intent(*PAYOUT[:3], resource_strategy="no_resources")
    with stage.client(signer=KeySigner(KEY)) as client:
        failed = client.simulate(document)
        assert failed.error == "ACCOUNT_NOT_ACTIVATED"
        give(stage, advised(failed))
        assert client.execute(document).status == "all_steps_completed"
    assert held(stage, "TRX") == held(stage, "USDT") == 0


def test_a_token_behind_a_proxy_is_counted_too(stage, poor):
    token = stage.chain.deploy(BANK, init_code(proxy_of(WTRX)))
    pay = step("transfer_trc20", to=HOLDER, contract_address=token, amount=2 * 10**6)
    result = poor.simulate(intent(pay, pay, pay, resource_strategy="no_resources"))
    assert result.remedy.startswith(f"Add 6 {token} and ") and advised(result)["TRX"] > 0


def test_past_a_step_that_fails_for_another_cause_it_says_at_least(poor):
    steps = [send_usdt(HOLDER, "30 USDT"), swap("USDT", "TRX", "5 USDT"), send_usdt(HOLDER, "7 USDT")]
    result = poor.simulate(intent(*steps))
    assert result.remedy.startswith("Add at least 32 USDT to the wallet.")
    assert "Step 2 fails even then (INSUFFICIENT_ALLOWANCE)" in result.message


def test_no_deposit_is_advised_where_an_earlier_step_would_take_it(poor):
    result = poor.simulate(intent(send_usdt(HOLDER, "all"), send_usdt(HOLDER, "7 USDT")))
    assert result.error == "INSUFFICIENT_BALANCE" and result.remedy.startswith("Step 1 takes all the USDT")


@pytest.mark.parametrize("completed", [0, 1])
def test_a_run_that_is_drained_asks_for_all_that_is_left_and_so_does_its_resume(stage, completed):
    give(stage, {"TRX": 100 * 10**6, "USDT": 100 * 10**6})

    def drain():
        stage.chain.call(KEY, USDT, "transfer(address,uint256)", HOLDER, 85 * 10**6)
        stage.chain.pay(KEY, HOLDER, held(stage, "TRX") - 9 * 10**6)

    signer = WatchfulSigner(before_1=drain if completed else lambda: None)
    signer._key, signer.address = KeySigner(KEY), str(POOR)
    steps = [send_usdt(HOLDER, f"{n} USDT") for n in (10, 20, 30)] + [send_trx(stranger(5), "6 TRX")]
    with stage.client(signer=signer) as client:
        plan = client.simulate(intent(*steps, resource_strategy="no_resources"))
        if not completed:
            drain()
        run = client.execute(plan.plan_id)
        assert (run.error, run.execution.completed_steps) == ("INSUFFICIENT_BALANCE", completed)
        advice = advised(run)
        assert advice["USDT"] == 45 * 10**6 and advised(client.resume(run.plan_id, dry_run=True)) == advice
        give(stage, advice)
        assert client.resume(run.plan_id).status == "all_steps_completed"
    assert held(stage, "TRX") == held(stage, "USDT") == 0

"""What a simulation says. That its figures are java-tron's is shown by the recordings, not here."""

import pytest

import tronplan
from tests.support.bytecode import init_code, op, proxy_of, put, returning
from tests.support.stage import (
    HOLDER,
    NON_HOLDER,
    UNACTIVATED,
    WALLET,
    intent,
    send_trx,
    send_usdt,
    step,
    stranger,
    swap,
)
from tronplan.config.sandbox_accounts import (
    BLACKLISTED,
    MARKET_MAKER,
    ROUTER,
    USDD,
    USDT,
    USDT_POOL,
    VAULT,
    WTRX,
    account_key,
)
from tronplan.tron import abi

JUMPDEST = b"\x5b"


def deploy(stage, code, **options):
    return stage.chain.deploy(account_key(MARKET_MAKER), init_code(code), **options)


def call(contract, **params):
    return step(
        "call_contract",
        contract_address=contract,
        **({"data": ""} if not params.keys() & {"function_selector"} else {}),
        **params,
    )


def stake(amount):
    return call(VAULT, function_selector="stake(uint256)", parameters=[{"type": "uint256", "value": amount}])


def approve(spender, amount):
    return step("approve", token_address="USDT", spender=spender, amount=amount)


def deltas(changes):
    return {(change.address, change.symbol): int(change.delta) for change in changes}


def test_a_plan_that_runs_dry_at_step_3_says_so_in_plain_words(stage, client):
    steps = [swap("TRX", "USDT", "1000 TRX"), send_usdt(HOLDER, "270 USDT"), send_usdt(HOLDER, "200 USDT"), stake(1)]
    stage.use_account(2)
    with stage.client() as poor:
        result = poor.execute(intent(*steps))
    left = result.simulation.steps[0].estimated_output.removeprefix("299").removesuffix(" USDT")
    assert (result.status, result.error, result.simulation.failed_step) == (
        "simulation_failed",
        "INSUFFICIENT_BALANCE",
        3,
    )
    assert f"needs 200 USDT; the wallet will hold 29{left} after step 2" in result.message
    assert [each.simulated_success for each in result.simulation.steps] == [True, True, False]
    assert result.simulation.resource_purchase is None
    assert stage.chain.transactions_from(NON_HOLDER) == [] and stage.chain.energy(NON_HOLDER) == 0


@pytest.mark.parametrize(
    ("needy", "spender"), [(swap("USDT", "TRX", "5 USDT"), "router"), (stake(5_000_000), str(VAULT))]
)
def test_a_missing_allowance_names_the_step_to_add(client, needy, spender):
    result = client.simulate(intent(needy))
    assert result.error == "INSUFFICIENT_ALLOWANCE"
    advice = '{"action": "approve", "params": {"token_address": "USDT", "spender": "%s", "amount": "5 USDT"}}'
    assert advice % spender in result.message
    assert client.simulate(intent(approve(spender, "5 USDT"), needy)).status == "ready_to_execute"


def test_simulating_needs_no_key_and_an_unactivated_sender_is_told_what_to_do(stage):
    stage.set_environment(TRON_PRIVATE_KEY=None)
    with stage.client() as client:
        assert client.simulate(intent(send_trx(WALLET, "1 TRX"), **{"from": str(HOLDER)})).status == "ready_to_execute"
        result = client.simulate(intent(send_usdt(WALLET, "1 USDT"), **{"from": str(UNACTIVATED)}))
    assert result.error == "ACCOUNT_NOT_ACTIVATED" and "TRX" in result.remedy


def test_too_little_trx_for_the_energy_is_a_shortfall_with_its_figure(stage, client):
    key, poor = account_key(MARKET_MAKER), stranger("poor")
    stage.chain.pay(key, poor, 2_000_000)
    stage.chain.call(key, USDT, "transfer(address,uint256)", poor, 5_000_000)
    options = {"from": str(poor)}
    burning = client.simulate(intent(send_usdt(HOLDER, "1 USDT"), resource_strategy="no_resources", **options))
    assert burning.error == "INSUFFICIENT_BALANCE" and "needs 5.7055 TRX" in burning.message
    assert client.simulate(intent(send_usdt(HOLDER, "1 USDT"), **options)).status == "ready_to_execute"


def test_sending_the_whole_balance_to_a_new_account_leaves_nothing_for_its_activation(client):
    result = client.simulate(intent(send_trx(stranger(1), "100000 TRX")))
    assert result.error == "INSUFFICIENT_BALANCE" and "1.1 TRX for activating" in result.message


def test_a_fee_limit_that_is_too_low_says_what_would_do(client):
    result = client.simulate(intent(send_usdt(HOLDER, "1 USDT", fee_limit_sun=1_000_000)))
    assert result.error == "OUT_OF_ENERGY" and "5,705,500" in result.remedy


def test_the_default_fee_limit_covers_a_recipient_who_empties_its_balance_and_little_more(client):
    holder, non_holder = client.simulate(
        intent(send_usdt(HOLDER, "1 USDT"), send_usdt(NON_HOLDER, "1 USDT"))
    ).simulation.steps
    for limited in (holder, non_holder):
        assert non_holder.energy_required * 100 <= limited.fee_limit_sun <= non_holder.energy_required * 120


def test_a_contract_that_wants_more_energy_than_it_uses_gets_a_limit_that_works(stage, client):
    needs = op("GT", op("GAS"), 400_000)
    code = needs + b"\x60" + bytes([len(needs) + 8]) + b"\x57" + op("REVERT", 0, 0) + JUMPDEST
    result = client.execute(intent(call(deploy(stage, code))))
    assert result.status == "all_steps_completed" and result.execution.total_energy_used < 100


def test_balance_changes_cover_every_account_and_token_and_add_up(client):
    result = client.simulate(
        intent(approve(ROUTER, "10 USDT"), swap("USDT", "USDD", "10 USDT", venue="sunswap_v2"))
    ).simulation
    changes = deltas(result.balance_changes)
    assert result.steps[1].route == [str(USDT), str(WTRX), str(USDD)]
    assert changes[str(WALLET), "USDT"] == -10_000_000 and changes[str(WALLET), "USDD"] > 9 * 10**18
    for symbol in ("USDT", "USDD", "WTRX"):
        moved = [delta for (_, each), delta in changes.items() if each == symbol]
        assert len(moved) == 2 and sum(moved) == 0
    assert [(each.spender, each.amount_text) for each in result.approvals] == [(str(ROUTER), "10 USDT")]


def test_tokens_that_move_without_an_event_are_still_seen(client):
    deposit = call(WTRX, function_selector="deposit()", call_value="3 TRX")
    changes = deltas(client.simulate(intent(deposit)).simulation.balance_changes)
    assert changes == {
        (str(WALLET), "TRX"): -3_000_000,
        (str(WTRX), "TRX"): 3_000_000,
        (str(WALLET), "WTRX"): 3_000_000,
    }


def test_so_are_those_of_a_token_behind_a_proxy(stage, client):
    proxy = deploy(stage, proxy_of(WTRX))
    deposit = call(proxy, function_selector="deposit()", call_value="3 TRX")
    withdraw = call(proxy, function_selector="withdraw(uint256)", parameters=[{"type": "uint256", "value": 1_000_000}])
    steps = client.simulate(intent(deposit, withdraw)).simulation.steps
    moved = [(each.address, each.delta) for step in steps for each in step.balance_changes if each.token == str(proxy)]
    assert moved == [(str(WALLET), "3000000"), (str(WALLET), "-1000000")]


def test_swapping_trx_for_wrapped_trx_points_to_deposit(client):
    plan = client.simulate(intent(swap("TRX", "WTRX", "1 TRX")))
    assert plan.error == "NO_ROUTE" and "deposit()" in plan.remedy


def test_a_token_that_returns_false_and_means_it_is_a_failure(stage, client):
    token = deploy(stage, op("RETURN", 0, 32))
    result = client.simulate(intent(step("transfer_trc20", to=HOLDER, contract_address=token, amount=0x10)))
    assert result.status == "simulation_failed"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (abi.selector("Error(string)") + abi.encode(["string"], ["closed"]), "«closed»"),
        (abi.selector("Panic(uint256)") + abi.words(0x12), "division by zero"),
        (abi.selector("TooLate(uint256)") + abi.words(7), "TooLate(7)"),
        (b"\xde\xad\xbe\xef", "0xdeadbeef"),
    ],
)
def test_a_revert_is_decoded(stage, client, data, words):
    errors = [{"type": "error", "name": "TooLate", "inputs": [{"name": "by", "type": "uint256"}]}]
    result = client.simulate(intent(call(deploy(stage, put(data) + op("REVERT", 0, len(data)), abi=errors))))
    (only,) = result.simulation.steps
    assert (result.error, only.vm_result, only.return_data) == ("SIMULATION_REVERT", "REVERT", data.hex())
    assert words in result.message


def test_a_trace_has_the_call_tree_with_energy_for_each_frame(client):
    (only,) = client.simulate(intent(swap("TRX", "USDT", "10 TRX")), trace=True).simulation.steps
    assert only.trace.function.startswith("execute(") and only.trace.energy_used == only.energy_required
    assert 0 < sum(inner.energy_used for inner in only.trace.calls) < only.energy_required
    assert any(inner.calls for inner in only.trace.calls)


@pytest.mark.parametrize(
    ("doubtful", "words"),
    [
        (send_usdt(BLACKLISTED, "500 USDT"), "blacklisted"),
        (send_usdt(USDD, "500 USDT"), "token contract"),
        (send_usdt(HOLDER, "0.01 USDT"), "exceed the value moved"),
        (send_trx(stranger(2), "0.5 TRX"), "exceed the value moved"),
        (approve("router", "unlimited"), "unlimited"),
    ],
)
def test_what_is_probably_a_mistake_gets_a_warning(client, doubtful, words):
    result = client.simulate(intent(doubtful))
    assert result.status == "ready_to_execute"
    assert [words in warning for warning in result.simulation.warnings if "maintenance" not in warning] == [True]


def test_an_ordinary_plan_gets_no_warning_and_a_large_swap_gets_one(stage, client):
    ordinary = client.simulate(intent(swap("TRX", "USDT", "1000 TRX"), send_usdt(HOLDER, "300 USDT")))
    assert [warning for warning in ordinary.simulation.warnings if "maintenance" not in warning] == []
    stage.use_account(MARKET_MAKER)
    with stage.client() as whale:
        result = whale.simulate(intent(swap("TRX", "USDT", "20000000 TRX", venue="sunswap_v2"))).simulation
    reserve = stage.chain.token_balance(WTRX, USDT_POOL) / 10**6
    assert result.steps[0].price_impact_percent == pytest.approx(100 * 2e7 / (reserve + 2e7), rel=0.01)
    assert any("price impact" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    "body",
    [b"", op("POP", op("SLOAD", op("GAS")))],
    ids=["loops for ever", "reads storage without end"],
)
def test_a_call_without_end_is_stopped_by_a_stated_limit(stage, client, body):
    result = client.simulate(intent(call(deploy(stage, JUMPDEST + body + op("JUMP", 0)))))
    assert (result.status, result.error) == ("simulation_failed", "LIMIT_EXCEEDED")


def test_referring_to_a_call_that_delivers_nothing_is_bad_input(client):
    with pytest.raises(tronplan.Error) as raised:
        client.simulate(intent(approve(VAULT, 5), stake(5), send_usdt(HOLDER, "use_previous_output")))
    assert raised.value.error == "INVALID_AMOUNT" and "step 3, amount" in raised.value.message


@pytest.mark.parametrize("amount", ["5", "5 " + str(HOLDER)])
def test_a_token_that_is_no_contract_is_named(client, amount):
    document = intent(step("transfer_trc20", to=NON_HOLDER, contract_address=HOLDER, amount=amount))
    try:
        message = client.simulate(document).message
    except tronplan.Error as error:
        message = error.message
    assert f"{HOLDER} is not a contract" in message


def test_costs_add_up_and_the_burn_only_cost_is_that_of_burning(client):
    steps = [swap("TRX", "USDT", "10 TRX"), send_usdt(NON_HOLDER, "2 USDT", memo="hi"), send_trx(stranger(3), "5 TRX")]
    rented = client.simulate(intent(*steps)).simulation
    burned = client.simulate(intent(*steps, resource_strategy="no_resources")).simulation
    assert rented.burn_only_cost_sun == burned.total_cost_sun > rented.total_cost_sun
    assert sum(round(each.estimated_cost_trx * 10**6) for each in rented.steps) == rented.total_cost_sun
    assert rented.max_cost_sun == rented.total_cost_sun * 11 // 10 + 1_000_000
    assert round(rented.worst_case_cost_trx * 10**6) == rented.total_cost_sun + rented.steps[0].fee_limit_sun


def test_a_cap_below_the_estimate_fails_the_plan(client):
    result = client.simulate(intent(send_usdt(HOLDER, "1 USDT"), max_cost_trx=1))
    assert (result.status, result.error) == ("simulation_failed", "COST_EXCEEDED")


def test_a_contract_with_no_code_is_told_from_the_many_accounts_around_it(stage, client):
    addresses = [deploy(stage, b""), HOLDER, *map(stranger, range(30))]
    asker = deploy(stage, returning(*(op("ISCONTRACT", address) for address in addresses)))
    answer = client.simulate(intent(call(asker))).simulation.steps[0].return_data
    assert answer == abi.words(1, *[0] * 31).hex()

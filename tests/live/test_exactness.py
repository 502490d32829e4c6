"""Every action, and the kinds of contract that are hard to predict, against a real node's receipts."""

import pytest

import tronplan
from tests.live.judge import compare, execute_and_compare
from tests.live.network import TRX, USDT, together
from tests.support.bytecode import op, proxy_of, returning
from tests.support.sandbox import calldata
from tests.support.stage import intent, send_trx, send_usdt, step, swap
from tronplan.tron import transaction
from tronplan.tron.address import Address
from tronplan.tron.amounts import to_base_units

pytestmark = pytest.mark.live


def call(contract, signature, *arguments, value=0):
    return step(
        "call_contract", contract_address=contract, data=calldata(signature, *arguments).hex(), call_value=value
    )


def approve(token, spender, amount):
    return step("approve", token_address=token, spender=spender, amount=amount)


def test_trx_transfers_with_activation_and_memo(client, chain, newcomer):
    first, second = newcomer(), newcomer()
    steps = [
        send_trx(first, "5 TRX"),
        send_trx(first, "1.5 TRX", memo="invoice 7, für März"),
        send_trx(first, "1 TRX"),
        send_trx(first, "2 TRX"),
        send_trx(second, "all"),
    ]
    plan, _ = execute_and_compare(client, chain, intent(*steps))
    assert len({each.burn_sun for each in plan.simulation.steps}) >= 3
    assert chain.trx_balance(Address.parse(plan.from_)) == 0


def test_token_transfers_to_a_newcomer_a_holder_and_down_to_nothing(client, chain, newcomer):
    to = newcomer()
    steps = [send_usdt(to, "10 USDT"), send_usdt(to, "2.5 USDT", memo="again"), send_usdt(newcomer(), "all")]
    plan, _ = execute_and_compare(client, chain, intent(*steps))
    assert plan.simulation.steps[0].energy_required > plan.simulation.steps[1].energy_required


def test_a_swap_then_sending_its_proceeds(client, chain, network, newcomer):
    first, second = newcomer(), newcomer()
    steps = [
        swap("TRX", "USDD", "1000 TRX"),
        step("transfer_trc20", to=first, contract_address="USDD", amount={"from_step": 1, "percent": 60}),
        swap("TRX", "USDT", "250 TRX"),
        send_usdt(second, "use_previous_output"),
    ]
    _, run = execute_and_compare(client, chain, intent(*steps))
    assert chain.token_balance(network.usdt, second) == to_base_units(run.execution.steps[2].output_amount, 6)


def test_approving_then_swapping_for_trx_and_from_token_to_token(client, chain):
    steps = [
        approve("USDT", "router", "300 USDT"),
        swap("USDT", "TRX", "100 USDT"),
        swap("USDT", "USDD", "200 USDT"),
        approve("USDD", "router", "unlimited"),
        swap("USDD", "USDT", "all"),
    ]
    plan, _ = execute_and_compare(client, chain, intent(*steps))
    assert len(plan.simulation.steps[2].route) == 3


def test_calls_with_an_allowance_tuples_and_value(client, chain, network, newcomer):
    payments = [(network.bank.address, 2 * TRX), (newcomer(), TRX)]
    steps = [
        approve("USDT", network.vault, "50 USDT"),
        call(network.vault, "stake(uint256)", 50 * USDT),
        call(network.vault, "unstake(uint256)", 20 * USDT),
        call(network.vault, "spread((address,uint256)[],string)", payments, "rent", value=3 * TRX),
    ]
    execute_and_compare(client, chain, intent(*steps))


def test_a_token_behind_a_proxy(client, chain, network, newcomer):
    proxy = network.deploy_code(proxy_of(network.wtrx))
    to = newcomer()
    steps = [
        call(proxy, "deposit()", value=30 * TRX),
        step("transfer_trc20", to=to, contract_address=proxy, amount=str(10 * TRX)),
        call(proxy, "withdraw(uint256)", 20 * TRX),
    ]
    execute_and_compare(client, chain, intent(*steps))
    assert (chain.token_balance(proxy, to), chain.token_balance(network.wtrx, to)) == (10 * TRX, 0)


def test_calling_a_contract_that_an_earlier_step_makes_with_create2(client, chain, network):
    token = network.deploy("Token", "NEW", 6, USDT, True)
    create = call(network.factory, "createPair(address,address)", token, network.usdt)
    pool = Address.from_word(int(client.simulate(intent(create)).simulation.steps[0].return_data, 16))
    execute_and_compare(client, chain, intent(create, send_usdt(pool, "5 USDT"), call(pool, "sync()")))
    assert any(chain.read(pool, "getReserves()")[:64])


def test_transient_storage_lasts_for_one_transaction(client, chain, network):
    count_up = op("TSTORE", 1, op("ADD", op("TLOAD", 1), 1))
    counter = network.deploy_code(count_up + returning(op("TLOAD", 1)))
    visit = op("POP", op("CALL", op("GAS"), counter, 0, 0, 0, 0, 32))
    visitor = network.deploy_code(visit + visit + op("RETURN", 0, 32))
    plan, _ = execute_and_compare(client, chain, intent(call(visitor, "a()"), call(visitor, "b()")))
    assert [int(each.return_data, 16) for each in plan.simulation.steps] == [2, 2]


def test_the_owner_pays_a_share_up_to_its_limit(client, chain, network, wallet, newcomer):
    token = network.deploy(
        "Token", "OWN", 6, 10**12, True, consume_user_resource_percent=40, origin_energy_limit=10_000
    )
    network.as_bank(token, "transfer(address,uint256)", wallet.address, 1_000)
    send = step("transfer_trc20", to=newcomer(), contract_address=token, amount="100")
    plan, _ = execute_and_compare(client, chain, intent(send, send))
    first, second = (each.energy_paid_by_contract for each in plan.simulation.steps)
    assert first == 10_000 > second > 0


def test_delegated_energy_and_bandwidth_run_out_in_mid_plan(client, chain, network, wallet, newcomer):
    together(
        lambda: network.delegate(wallet.address, "energy", 4_000),
        lambda: network.delegate(wallet.address, "bandwidth", 500),
    )
    plan, _ = execute_and_compare(client, chain, intent(*(send_usdt(newcomer(), "1 USDT") for _ in range(4))))
    burns = [each.burn_sun for each in plan.simulation.steps]
    assert burns[0] == 0 < burns[1] < burns[3]


@pytest.mark.parametrize(
    ("signature", "argument", "explanation"),
    [("unstake(uint256)", 7, "TooMuch(7, 0)"), ("share(uint256)", 0, "division")],
)
def test_a_revert_is_explained_and_would_have_cost_what_we_say(
    client, chain, network, wallet, signature, argument, explanation
):
    plan = client.simulate(intent(call(network.vault, signature, argument)))
    assert (plan.status, plan.error) == ("simulation_failed", "SIMULATION_REVERT")
    assert explanation in plan.message

    receipt = chain.send(wallet.key, transaction.call(wallet.address, network.vault, calldata(signature, argument)))

    predicted = plan.simulation.steps[0]
    assert (predicted.vm_result, predicted.return_data) == (receipt.vm_result, receipt.return_data.hex())
    assert predicted.energy_required == receipt.energy_total


def test_a_staking_opcode_falls_back_on_the_nodes_dry_run(client, chain, network, newcomer):
    staker = network.deploy_code(returning(op("FREEZEBALANCEV2", 1, op("CALLVALUE"))))
    steps = [send_trx(newcomer(), "1 TRX"), call(staker, "stake()", value=5 * TRX), send_usdt(newcomer(), "1 USDT")]
    plan = client.simulate(intent(*steps))
    assert [each.exact for each in plan.simulation.steps] == [True, False, False]
    assert "FREEZEBALANCEV2" in plan.simulation.steps[1].inexact_reason

    compare(chain, plan, client.execute(plan.plan_id))

    assert {"type": "ENERGY", "amount": 5 * TRX} in chain.post("/wallet/getaccount", address=staker)["frozenV2"]


def test_without_json_rpc_the_dry_run_stands_in(chain, network, wallet, newcomer):
    with tronplan.Client(network.config(json_rpc=f"{chain.url}/jsonrpc")) as client:
        plan, _ = execute_and_compare(client, chain, intent(send_usdt(newcomer(), "3 USDT")))
    assert not plan.simulation.steps[0].exact
    assert any("node.jsonrpc.httpFullNodeEnable" in warning for warning in plan.simulation.warnings)

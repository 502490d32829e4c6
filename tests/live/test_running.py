"""What the engine does around the steps, on a real node: groups, stake, permissions, finality and resuming."""

import secrets

import pytest

import tronplan
from tests.live.judge import compare, execute_and_compare
from tests.live.network import TRX, USDT, Wallet
from tests.support.stage import intent, send_trx, send_usdt, swap
from tronplan.keys.signer import KeySigner

pytestmark = pytest.mark.live


def test_a_group_shares_blocks_and_pays_each_once(client, chain, network, wallet, newcomer):
    network.delegate(wallet.address, "bandwidth", 10_000)  # Or the order within a block decides who burns for it.
    steps = [send_usdt(newcomer(), f"{n} USDT") for n in range(1, 31)]
    first_block = chain.head().number
    _, run = execute_and_compare(client, chain, intent(*steps, max_in_flight=15))
    assert len({each.block for each in run.execution.steps}) <= 6
    assert chain.transaction_count(wallet.address, first_block) == 30


def test_own_stake_is_delegated_and_taken_back(chain, network, wallet, newcomer, monkeypatch):
    staker = Wallet(secrets.token_bytes(32))
    network.stake(staker, "energy", 100_000)
    monkeypatch.setenv("STAKER_KEY", staker.key.hex())
    tables = {"wallets": {"staker": {"key_env": "STAKER_KEY"}}, "providers": {"stake": {"wallet": "staker"}}}
    steps = [swap("TRX", "USDT", "100 TRX"), send_usdt(newcomer(), "use_previous_output")]
    first_block = chain.head().number + 1

    with tronplan.Client(network.config() | tables) as client:
        _, run = execute_and_compare(client, chain, intent(*steps))

    assert [(order.provider, order.status) for order in run.execution.orders] == [("stake", "delivered")]
    assert [chain.receipt(each.tx_hash).energy_fee_sun for each in run.execution.steps] == [0, 0]
    assert chain.post("/wallet/getdelegatedresourcev2", fromAddress=staker.address, toAddress=wallet.address) == {}
    assert chain.transaction_count(staker.address, first_block) == 2


@pytest.mark.parametrize("strategy", ["per_step", "batch_cheapest"])
def test_own_stake_costs_what_was_predicted(chain, network, wallet, newcomer, monkeypatch, strategy):
    staker = Wallet(secrets.token_bytes(32))
    network.stake(staker, "energy", 100_000)
    monkeypatch.setenv("STAKER_KEY", staker.key.hex())
    tables = {"wallets": {"staker": {"key_env": "STAKER_KEY"}}, "providers": {"stake": {"wallet": "staker"}}}
    steps = [send_usdt(newcomer(), "1 USDT") for _ in range(3)]
    before_sun = chain.trx_balance(staker.address)

    with tronplan.Client(network.config() | tables) as client:
        plan, run = execute_and_compare(client, chain, intent(*steps, resource_strategy=strategy))

    burned_sun = before_sun - chain.trx_balance(staker.address)
    assert sum(order.cost_sun for order in plan.simulation.orders) == burned_sun > 0
    assert plan.simulation.total_cost_sun == run.execution.total_cost_sun


def test_an_active_permission_signs_for_the_account(chain, network, wallet, newcomer, monkeypatch):
    operator = Wallet(secrets.token_bytes(32))
    network.let_sign_for(wallet, operator.address)
    monkeypatch.setenv("TRON_PRIVATE_KEY", operator.key.hex())
    tables = {"wallets": {"default": {"address": str(wallet.address), "permission_id": 2}}}
    with tronplan.Client(network.config() | tables) as client:
        plan, _ = execute_and_compare(client, chain, intent(send_trx(newcomer(), "1 TRX"), send_usdt(newcomer(), "1")))
    assert plan.from_ == str(wallet.address)


def test_each_step_can_wait_for_the_one_before_to_be_final(client, chain, newcomer):
    steps = [send_trx(newcomer(), "1 TRX"), send_usdt(newcomer(), "1 USDT")]
    plan, run = execute_and_compare(client, chain, intent(*steps, confirmation="solidified"))
    first, second = run.execution.steps
    reference = chain.post("/wallet/gettransactionbyid", value=second.tx_hash)["raw_data"]["ref_block_bytes"]
    assert (int(reference, 16) - first.block) % 2**16 < 100  # It refers to a solidified block at or past the first.

    chain.wait_until(lambda: client.status(plan.plan_id).execution.final, "finality")

    assert chain.receipt(second.tx_hash, "walletsolidity").block_number == second.block


class FrontRunSigner(KeySigner):
    """Has the price moved after the second step's last simulation, so that the swap reverts on the chain."""

    def __init__(self, wallet, network):
        super().__init__(wallet.key)
        self._network, self._count = network, 0

    def sign(self, digest):
        self._count += 1
        if self._count == 2:
            network = self._network
            arguments = (0, [network.wtrx, network.usdt], network.bank.address, 2**40)
            signature = "swapExactETHForTokens(uint256,address[],address,uint256)"
            network.as_bank(network.router, signature, *arguments, value=20_000 * TRX)
        return super().sign(digest)


def test_a_swap_that_reverts_on_the_chain_is_resumed_without_repeating_a_payment(chain, network, wallet, newcomer):
    first, last = newcomer(), newcomer()
    steps = [send_usdt(first, "5 USDT"), swap("TRX", "USDT", "100 TRX"), send_usdt(last, "use_previous_output")]
    with tronplan.Client(network.config(), signer=FrontRunSigner(wallet, network)) as client:
        plan = client.simulate(intent(*steps))
        run = client.execute(plan.plan_id)
        assert (run.status, run.error, run.execution.failed_step) == ("partial_execution", "SLIPPAGE_EXCEEDED", 2)
        assert chain.receipt(run.execution.steps[1].tx_hash).vm_result == "REVERT"
        compare(chain, plan, run)
        chain.wait_until(lambda: client.status(plan.plan_id).execution.final, "finality")

        rest = client.resume(plan.plan_id, dry_run=True)
        compare(chain, rest, client.execute(rest.plan_id))

    assert chain.token_balance(network.usdt, first) == 5 * USDT
    assert chain.token_balance(network.usdt, last) > 0
    assert chain.token_balance(network.usdt, wallet.address) == 995 * USDT

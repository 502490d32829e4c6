"""Sweeps of addresses from a new phrase. Each line of the plan is set beside what the node's blocks say was billed."""

from collections import defaultdict

import pytest

import tronplan
from tests.live.judge import compare, tables
from tests.live.network import TRX, USDT, together
from tronplan.keys.phrase import Phrase
from tronplan.tron.address import Address

pytestmark = pytest.mark.live

COUNT = 6


@pytest.fixture
def deposits(network, chain, monkeypatch):
    """Each holds USDT. The first three have accounts, with 1 sun, 1 TRX and 50 TRX."""
    phrase = Phrase.new()
    monkeypatch.setenv("DEPOSIT_PHRASE", phrase.text)
    addresses = [phrase.account.descendant(0, index).address for index in range(COUNT)]
    for address, amount_sun in zip(addresses, (1, TRX, 50 * TRX), strict=False):
        chain.pay(network.bank.key, address, amount_sun)
    pay_in(network, addresses)
    assert [bool(chain.post("/wallet/getaccount", address=each)) for each in addresses] == [True] * 3 + [False] * 3
    return addresses


def pay_in(network, addresses):
    together(*(lambda a=a: network.as_bank(network.usdt, "transfer(address,uint256)", a, 40 * USDT) for a in addresses))


def opened(network, lender=None):
    wallets = {"deposits": {"mnemonic_env": "DEPOSIT_PHRASE", "count": COUNT}}
    if lender == "cold":
        wallets["cold"] = {"key_env": "COLD_KEY"}
    providers = {"providers": {"stake": {"wallet": lender}}} if lender else {}
    return tronplan.Client(network.config() | {"wallets": wallets} | providers)


def sweep_and_compare(title, client, network, deposits, payers, collector, token="USDT"):
    chain, parties = network.chain, [*payers, *deposits, collector]
    plan = client.sweep("deposits", token, str(collector), dry_run=True)
    assert plan.status == "ready_to_execute", plan.message
    before_sun, first_block = sum(map(chain.trx_balance, parties)), chain.head().number + 1

    run = client.execute(plan.plan_id)

    assert run.status == "all_steps_completed", run.message
    simulation, names = plan.simulation, {str(each): f"deposits/{index}" for index, each in enumerate(deposits)}
    predicted, reported = _lines(simulation, "energy_required"), _lines(run.execution, "energy_used")
    billed = _billed(chain, payers, deposits, first_block)
    lost_sun = before_sun - sum(map(chain.trx_balance, parties))
    tables[title] = [
        ("Address", "Line", "Sun sent, or energy", "On the chain", "Predicted sun", "Billed sun"),
        *(
            (names[key[0]], key[1], *(side.get(key, "--")[n] for n in (0, 1) for side in (predicted, billed)))
            for key in sorted(predicted | billed, key=lambda key: (names[key[0]], key[1] == "step", key[1]))
        ),
        ("All", "", "", "", simulation.total_cost_sun, lost_sun),
    ]
    assert reported == billed
    assert _in_any_order(predicted) == _in_any_order(billed)
    compare(chain, plan, run)
    assert simulation.total_cost_sun == run.execution.total_cost_sun == lost_sun
    return plan


def _lines(result, energy):
    preparations = {
        (line.address, line.kind): (None if line.provider else line.amount, line.cost_sun)
        for line in result.preparations
    }
    return preparations | {(step.from_, "step"): (getattr(step, energy), step.burn_sun) for step in result.steps}


def _in_any_order(lines):
    """A payer's free bandwidth goes to whichever of its transactions the block has first, so fees can change places."""
    fees = sorted((kind, fee_sun) for (_, kind), (_, fee_sun) in lines.items())
    return fees, {key: line if key[1] in ("step", "activation") else line[0] for key, line in lines.items()}


def _billed(chain, payers, deposits, first_block):
    """By address and kind, from the blocks alone. A loan's fee is that of its delegation and its return."""
    lines, loans = {}, defaultdict(list)
    for kind, fields, receipt in chain.transactions_of([*payers, *deposits], first_block):
        sender = Address.from_hex(fields["owner_address"])
        if kind in ("DelegateResourceContract", "UnDelegateResourceContract"):
            receiver = str(Address.from_hex(fields["receiver_address"]))
            loans[receiver, fields.get("resource", "bandwidth").lower()].append((fields["balance"], receipt.fee_sun))
            continue
        if sender in deposits:
            key, amount = (str(sender), "step"), receipt.energy_total
        else:
            receiver = Address.from_hex(fields.get("to_address") or fields["account_address"])
            is_new = receipt.fee_sun - receipt.net_fee_sun == chain.parameters["getCreateNewAccountFeeInSystemContract"]
            key, amount = (str(receiver), "activation" if is_new else "trx"), fields.get("amount", 0)
        assert key not in lines
        lines[key] = amount, receipt.fee_sun
    for key, ((lent_sun, lending_fee_sun), (returned_sun, return_fee_sun)) in loans.items():
        assert lent_sun == returned_sun
        lines[key] = None, lending_fee_sun + return_fee_sun
    return lines


def kinds(plan):
    return {(line.kind, line.provider) for line in plan.simulation.preparations}


def test_a_sponsor_sends_just_what_each_address_must_burn(network, chain, wallet, deposits, newcomer):
    collector = newcomer()
    chain.pay(network.bank.key, collector, 1)
    with opened(network) as client:
        sweep = client, network, deposits, [wallet.address], collector
        assert kinds(sweep_and_compare("A sweep that burns", *sweep)) == {("activation", None), ("trx", None)}
        pay_in(network, deposits)
        sweep_and_compare("The same again, with the free bandwidth used", *sweep)
        sweep_and_compare("The TRX that is left", *sweep, token="TRX")
    assert chain.token_balance(network.usdt, collector) == 2 * COUNT * 40 * USDT
    assert [chain.trx_balance(each) for each in deposits] == [0] * COUNT


@pytest.mark.parametrize("lender", ["default", "cold"])
def test_own_stake_is_lent_to_each_address_and_taken_back(network, chain, wallet, deposits, monkeypatch, lender):
    staker, collector = wallet if lender == "default" else network.wallet(), network.wallet().address
    monkeypatch.setenv("COLD_KEY", staker.key.hex())
    network.stake(staker, "energy", 100_000)
    if lender == "cold":
        network.stake(wallet, "bandwidth", 10_000)  # So an activation costs 1 TRX, not 1.1.
    staked = chain.post("/wallet/getaccount", address=staker.address)["frozenV2"]
    title = {"default": "the sponsor's stake", "cold": "another wallet's stake, and the sponsor's staked bandwidth"}
    with opened(network, lender) as client:
        payers = {wallet.address, staker.address}
        plan = sweep_and_compare(f"A sweep on {title[lender]}", client, network, deposits, payers, collector)
    assert kinds(plan) == {("activation", None), ("energy", "stake")}
    assert [step.burn_sun for step in plan.simulation.steps] == [0] * COUNT
    assert chain.token_balance(network.usdt, collector) == (1_000 + COUNT * 40) * USDT
    assert chain.post("/wallet/getaccount", address=staker.address)["frozenV2"] == staked

"""Sweeps of many deposit addresses, judged by the chain and by the sellers' own books."""

from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple

from bench import deposit_jobs
from bench.figure import Figure, trx
from bench.rig import RICH, new_rig
from tests.support.deposits import PHRASE, deposit_address
from tests.support.sandbox import calldata
from tests.support.sponsored import OWN_STAKE, phrase_table
from tronplan.config.sandbox_accounts import USDT, account_address, account_key
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.amounts import ceil_div
from tronplan.tron.chain import BLOCK_MS
from tronplan.tron.transaction import call, create_account

ADDRESSES = 1_000
CUSTOMER, LENDER = 7, 9
STAKE_TRX_EACH = 7_000
LENDING_SUN = 560_000  # The bandwidth of a delegation and of its return.
SECRETS = {"DEPOSIT_PHRASE": PHRASE, "STAKE_KEY": account_key(LENDER).hex()}


class Swept(NamedTuple):
    blocks: int
    cost_sun: int
    activation_sun: int  # What the chain's parameters ask for the addresses that had no account.
    energies: list[int]
    effort: str


def sweeps(count=ADDRESSES):
    """USDT from addresses with no TRX, half never activated, on 3-second blocks with 50 ms added to each request"""
    with _deposited(count) as rig:
        seconds, cpu_seconds, peak_mb = rig.measure(deposit_jobs.simulate_sweep, SECRETS)
        effort = f"{seconds:.1f} s ({cpu_seconds:.1f} s of CPU), {rig.link.node_requests():,} requests"
        yield Figure(f"Simulate a sweep of {count:,}", f"{effort}, {peak_mb:.0f} MB")
        swept = _sweep(rig, count)
        least_sun = swept.activation_sun + _cheapest_rentals_sun(rig, swept.energies)
    yield Figure("Sweep them with rented energy", swept.effort, "20 blocks", swept.blocks <= 20)
    measured = f"{trx(swept.cost_sun)}, {swept.cost_sun / least_sun - 1:+.2%}"
    yield Figure("  Its cost", measured, f"{trx(least_sun)} and 1 %", swept.cost_sun * 100 <= least_sun * 101)

    with _deposited(count, OWN_STAKE) as rig:
        rig.sandbox.set_energy_stake(account_address(LENDER), STAKE_TRX_EACH * count)
        swept = _sweep(rig, count)
        lender = rig.chain.post("/wallet/getaccount", address=account_address(LENDER))
    yield Figure("The same from own stake", swept.effort)
    lending_sun = swept.cost_sun - swept.activation_sun
    measured = f"{trx(swept.cost_sun)}: {lending_sun / count / 10**6:.4f} each, and activation"
    yield Figure("  Its cost", measured, "0.56 TRX each, and activation", lending_sun <= LENDING_SUN * count)
    back_sun = sum(each.get("amount", 0) for each in lender["frozenV2"])
    yield Figure("  Stake that is back", trx(back_sun), "all", back_sun == STAKE_TRX_EACH * count * 10**6)

    with _deposited(count) as rig:
        swept = _sweep(rig, count, resource_strategy="no_resources")
    yield Figure("The same by funding each, and burning", swept.effort)
    yield Figure("  Its cost", trx(swept.cost_sun))


def _amount(index):
    return 100 * 10**6 + index


@contextmanager
def _deposited(count, tables=""):
    """The sponsor, which also collects, holds USDT already. Neither it nor the lender has staked for bandwidth."""
    with new_rig(account=RICH) as rig:
        with (rig.home / "config.toml").open("a") as config:
            config.write(f"\n{phrase_table(count)}{tables}")
        rig.sandbox.set_provider("sandbox-cheap", "energy", minimum=32_000)  # So that no minimum hides a surplus.
        payer, addresses = account_address(CUSTOMER), [deposit_address(index) for index in range(count)]
        operations = [create_account(payer, address) for address in addresses[::2]]
        for index, address in enumerate(addresses):
            operations.append(call(payer, USDT, calldata("transfer(address,uint256)", address, _amount(index))))
        signed = [rig.chain.sign(account_key(CUSTOMER), operation) for operation in operations]
        assert all(rig.chain.broadcast(each)["result"] for each in signed)
        rig.chain.wait_until(lambda: rig.chain.receipt(signed[-1].txid), "the last deposit")
        yield rig


def _sweep(rig, count, **options):
    """It is called half way between two blocks, and counted to the block of the last transfer."""
    addresses, before = [deposit_address(index) for index in range(count)], len(rig.sandbox.transactions())
    accounts = [rig.wallet, account_address(LENDER), *addresses]
    held_sun, collected = sum(map(rig.chain.trx_balance, accounts)), rig.chain.token_balance(USDT, rig.wallet)
    phase = (rig.chain.head().time_ms + BLOCK_MS / 2) / 1000, BLOCK_MS / 1000
    executed, cpu_seconds = rig.measure(deposit_jobs.sweep, SECRETS, options, phase)
    entries = rig.sandbox.transactions()[before:]
    transfers = [each for each in entries if isinstance(each.transaction.operation, wire.TriggerSmartContract)]
    assert Counter(each.transaction.owner for each in transfers) == Counter(addresses)
    assert rig.chain.token_balance(USDT, rig.wallet) - collected == sum(map(_amount, range(count)))
    cost_sun = held_sun - sum(map(rig.chain.trx_balance, accounts)) + sum(order.total_sun for order in rig.orders())
    assert cost_sun == executed.cost_sun, f"the report says {executed.cost_sun} sun, and the chain {cost_sun}"
    with rig.sandbox.session() as store:
        fees = store.meta.parameters
    activation_sun = count // 2 * (fees["getCreateNewAccountFeeInSystemContract"] + fees["getCreateAccountFee"])
    blocks = int(transfers[-1].receipt.block_time_ms - executed.began_at * 1000) // BLOCK_MS + 1
    effort = f"{blocks} blocks, {cpu_seconds:.0f} s of CPU, {rig.link.node_requests():,} requests"
    return Swept(blocks, cost_sun, activation_sun, [each.receipt.energy_total for each in transfers], effort)


def _cheapest_rentals_sun(rig, energies):
    """For each, the cheapest order that any seller takes and that covers what it used, as if stock had no end."""
    with rig.sandbox.session() as store:
        sellers = [terms["energy"] for terms in store.meta.terms.values()]
    return sum(
        min(each.price_sun * ceil_div(max(each.minimum, energy), each.step) * each.step for each in sellers)
        for energy in energies
    )

"""What a swap leaves its user, beside each exchange alone."""

from fractions import Fraction

import tronplan
from bench.figure import Figure
from bench.rig import new_rig
from tests.support.stage import intent, swap
from tronplan.config.sandbox_accounts import MARKET_MAKER, USDT

SIZES_TRX = (100, 100_000, 3_000_000)
USDT_PER_TRX = Fraction(3, 10)  # Every pool's price on a new sandbox.
# Each is the best of that exchange through its own router, as a program that knows only that exchange would swap.
ALONE = {"V2 alone": "sunswap_v2", "V3 alone": "sunswap_v3"}


def best_price():
    """selling TRX for USDT, each on a new sandbox; USDT gained less the fees and rent, at 0.30 for a TRX"""
    for size in SIZES_TRX:
        ours = _net_usdt(size, None)
        others = {name: _net_usdt(size, venue) for name, venue in ALONE.items()}
        measured = f"{float(ours):,.2f}; " + ", ".join(f"{name} {float(net):,.2f}" for name, net in others.items())
        yield Figure(f"{size:,} TRX", measured, "no less than either", ours >= max(others.values()))


def _net_usdt(size_trx, venue):
    with new_rig(account=MARKET_MAKER, block_seconds=0.2, latency_seconds=0) as rig:
        if venue:
            path = rig.home / "config.toml"
            lines = path.read_text().splitlines()
            path.write_text("\n".join(line for line in lines if not line.startswith("universal_router")))
        held_usdt, held_sun = rig.chain.token_balance(USDT, rig.wallet), rig.chain.trx_balance(rig.wallet)
        rig.measure(_execute, intent(swap("TRX", "USDT", f"{size_trx} TRX", venue=venue)))
        burned_sun = held_sun - rig.chain.trx_balance(rig.wallet) - size_trx * 10**6
        cost_sun = burned_sun + sum(order.total_sun for order in rig.orders())
        return (rig.chain.token_balance(USDT, rig.wallet) - held_usdt - cost_sun * USDT_PER_TRX) / 10**6


def _execute(document):
    with tronplan.Client() as client:
        run = client.execute(document)
    assert run.status == "all_steps_completed", run.message

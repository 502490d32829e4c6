"""How stake becomes energy and bandwidth, and how usage recovers.

The floats are deliberate: java-tron computes these in doubles, and its rounding decides the last unit.
"""

import math
from bisect import bisect_right
from dataclasses import replace
from functools import partial

from tronplan.ledger.accounts import WINDOW_SLOTS, Account, Meter, Pool
from tronplan.tron.amounts import SUN_PER_TRX, ceil_div
from tronplan.tron.chain import BLOCK_MS, Chain

_PRECISION = 1_000_000
_FULL_WINDOW = WINDOW_SLOTS * 1000  # In millislots.
_INTEGER_MATH = "getAllowHardenResourceCalculation"


def slot_of(time_ms: int) -> int:
    return time_ms // BLOCK_MS


def recovered(meter: Meter, slot: int) -> Meter:
    """As `getaccount` serves it."""
    return spend(meter, 0, slot)


def as_stored(served: Meter, used_at_slot: int) -> Meter:
    """Undo `recovered`, since recovering twice rounds twice. Of the usages that fit, it takes the highest."""
    elapsed = min(served.used_at_slot - used_at_slot, (_FULL_WINDOW - served.window_millislots) // 1000)
    if elapsed <= 0 or not served.usage:
        return served
    stored = replace(served, used_at_slot=used_at_slot, window_millislots=served.window_millislots + 1000 * elapsed)
    recover = partial(_usage_after, window=_window_slots(stored), elapsed=elapsed)
    usage = bisect_right(range((served.usage + 2) * (elapsed + 1)), served.usage, key=recover) - 1
    return replace(stored, usage=usage) if recover(usage) == served.usage else served


def spend(meter: Meter, amount: int, slot: int) -> Meter:
    """The new window is the mean of what was left of the old one and a full one, weighted by usage."""
    window, elapsed = _window_slots(meter), max(0, slot - meter.used_at_slot)
    old_area = _decayed_average(meter.usage, window, elapsed) * window
    usage = (old_area + _average(amount, WINDOW_SLOTS) * WINDOW_SLOTS) // _PRECISION
    millislots = _FULL_WINDOW
    if old_usage := old_area // _PRECISION:
        left = meter.window_millislots - 1000 * elapsed
        millislots = _mean_window(old_usage * left + amount * _FULL_WINDOW, usage)
    return replace(meter, usage=usage, used_at_slot=slot, window_millislots=millislots)


def take_over_usage(meter: Meter, usage: int, window_millislots: int, slot: int) -> Meter:
    """Stake that comes back from a delegation brings its usage with it."""
    own = recovered(meter, slot)
    area = own.usage * max(0, own.window_millislots) + usage * max(0, window_millislots)
    return replace(own, usage=own.usage + usage, window_millislots=_mean_window(area, own.usage + usage))


def free_usage_at(account: Account, slot: int) -> int:
    return _usage_after(account.free_usage, WINDOW_SLOTS, slot - account.free_used_at_slot)


def spend_free(account: Account, amount: int, slot: int) -> Account:
    average = _average(free_usage_at(account, slot), WINDOW_SLOTS) + _average(amount, WINDOW_SLOTS)
    return replace(account, free_usage=average * WINDOW_SLOTS // _PRECISION, free_used_at_slot=slot)


def reported_limit(meter: Meter, pool: Pool, chain: Chain) -> int:
    """EnergyLimit or NetLimit. Fractions of a TRX count here, though for energy they cannot be spent."""
    if pool.weight_trx <= 0:
        return 0
    if chain[_INTEGER_MATH]:
        return meter.usable_stake_sun * pool.limit // (SUN_PER_TRX * pool.weight_trx)
    return units_of(meter.usable_stake_sun, pool)


def units_of(stake_sun: int, pool: Pool) -> int:
    return int(float(stake_sun) / SUN_PER_TRX * (pool.limit / pool.weight_trx)) if pool.weight_trx > 0 else 0


def energy_left(account: Account, pool: Pool, chain: Chain, slot: int) -> int:
    """What a call can spend."""
    whole_trx = account.energy.usable_stake_sun // SUN_PER_TRX
    if pool.weight_trx <= 0:
        return 0
    exact = whole_trx * pool.limit // pool.weight_trx
    limit = exact if chain[_INTEGER_MATH] else int(whole_trx * (pool.limit / pool.weight_trx))
    return max(0, limit - usage_at(account.energy, slot))


def bandwidth_left(account: Account, pool: Pool, chain: Chain, slot: int) -> int:
    """From stake only."""
    return max(0, reported_limit(account.bandwidth, pool, chain) - usage_at(account.bandwidth, slot))


def overdrawn(meter: Meter, pool: Pool, chain: Chain, slot: int) -> int:
    """Usage outlasts the stake that paid for it, and whatever is staked or rented next covers that first."""
    return max(0, usage_at(meter, slot) - reported_limit(meter, pool, chain))


def free_bandwidth_left(account: Account, chain: Chain, slot: int) -> int:
    return max(0, chain["getFreeNetLimit"] - free_usage_at(account, slot))


def stake_for(amount: int, pool: Pool) -> int:
    """The fewest whole TRX, in sun, that give at least `amount` spendable units under either arithmetic."""
    if amount <= 0:
        return 0
    if pool.limit <= 0 or pool.weight_trx <= 0:
        return SUN_PER_TRX  # Nobody stakes yet, so the least stake has the whole supply.
    whole_trx = ceil_div(amount * pool.weight_trx, pool.limit)
    if int(whole_trx * (pool.limit / pool.weight_trx)) < amount:
        whole_trx += 1
    return whole_trx * SUN_PER_TRX


def delegatable_sun(meter: Meter, pool: Pool, slot: int) -> int:
    """Its own Stake 2.0, less what its usage ties up once all other stake is used."""
    in_use_sun = int(usage_at(meter, slot) * SUN_PER_TRX * (pool.weight_trx / pool.limit)) if pool.limit else 0
    return max(0, meter.staked_sun - max(0, in_use_sun - meter.legacy_staked_sun - meter.delegated_in_sun))


def usage_at(meter: Meter, slot: int) -> int:
    return _usage_after(meter.usage, _window_slots(meter), slot - meter.used_at_slot)


def _usage_after(usage: int, window: int, elapsed: int) -> int:
    return _decayed_average(usage, window, elapsed) * window // _PRECISION


def _window_slots(meter: Meter) -> int:
    return meter.window_millislots // 1000 if meter.window_millislots >= 1000 else WINDOW_SLOTS


def _mean_window(area: int, usage: int) -> int:
    return min(_FULL_WINDOW, ceil_div(area, usage)) or _FULL_WINDOW


def _decayed_average(usage: int, window: int, elapsed: int) -> int:
    if elapsed >= window:
        return 0
    average = _average(usage, window)
    return math.floor(average * ((window - elapsed) / window) + 0.5) if elapsed > 0 else average


def _average(usage: int, window: int) -> int:
    return ceil_div(usage * _PRECISION, window)

"""Stake, usage and recovery."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.recorded_state import load_recording, recorded_chain, recording_names
from tronplan.ledger import resources
from tronplan.ledger.accounts import Account, Meter, Pool
from tronplan.node import decode

CHAINS = recorded_chain(), recorded_chain(getAllowHardenResourceCalculation=1)


def test_usage_falls_to_zero_over_a_day():
    def after(usage, slots):
        return resources.recovered(Meter(usage=usage), slots).usage

    assert [after(64_285, 1), after(64_285, 20), after(345, 2), after(345, 14_400)] == [64_282, 64_240, 344, 172]
    assert resources.recovered(Meter(usage=345, window_millislots=5_000), 5) == Meter(used_at_slot=5)
    assert resources.free_bandwidth_left(Account(free_usage=345), CHAINS[0], 14_400) == 600 - 172


def test_spending_sets_the_window_to_the_mean_weighted_by_usage():
    meter = resources.spend(Meter(usage=57_600), 28_800, 14_400)
    assert (meter.usage, meter.window_millislots) == (57_600, 21_600_000)


def test_limits_are_the_ones_that_java_tron_reported():
    staked_count = 0
    for name in recording_names("plans"):
        state = load_recording(name)["state"]
        for address, reply in state["resources"].items():
            account, pools = decode.account(state["accounts"][address], 0), decode.pools(reply)
            for resource, key in (("energy", "EnergyLimit"), ("bandwidth", "NetLimit")):
                assert resources.reported_limit(account.meter(resource), pools[resource], CHAINS[0]) == reply.get(
                    key, 0
                )
                staked_count += key in reply
    assert staked_count >= 5


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(1, 10**9), st.integers(10**9, 10**12), st.integers(1, 10**11))
def test_the_stake_for_an_amount_is_enough_and_a_trx_less_is_not(amount, limit, weight_trx):
    pool = Pool(limit, weight_trx)

    def spendable(stake_sun):
        return min(resources.energy_left(Account(Meter(stake_sun)), pool, chain, 0) for chain in CHAINS)

    stake_sun = resources.stake_for(amount, pool)
    assert spendable(stake_sun) >= amount > spendable(stake_sun - 10**6)


def test_a_network_where_nobody_stakes_gives_nothing():
    meter, empty = Meter(staked_sun=10**6, usage=5), Pool(0, 0)
    assert resources.energy_left(Account(meter), empty, CHAINS[0], 0) == 0
    assert resources.bandwidth_left(Account(bandwidth=meter), empty, CHAINS[0], 0) == 0
    assert resources.delegatable_sun(meter, empty, 0) == resources.stake_for(1, empty) == 10**6


@settings(derandomize=True, max_examples=300)
@given(st.integers(1, 10**10), st.integers(1_000, 28_800_000), st.integers(0, 28_800), st.integers(0, 28_800))
def test_usage_read_from_a_node_recovers_as_the_nodes_does_or_a_unit_behind(usage, window, slots_before, slots_after):
    stored = Meter(usage=usage, used_at_slot=100, window_millislots=window)
    read = resources.as_stored(resources.recovered(stored, 100 + slots_before), 100)
    ours, theirs = (resources.recovered(meter, 100 + slots_before + slots_after).usage for meter in (read, stored))
    assert 0 <= ours - theirs <= 1

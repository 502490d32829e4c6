"""How much energy and bandwidth a stretch of steps lacks. Pure, and shared by the planner and the engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from tronplan.ledger.resources import bandwidth_left, energy_left, free_bandwidth_left, overdrawn, slot_of
from tronplan.model.intent import Intent
from tronplan.model.market import HOUR_SECONDS
from tronplan.model.plan import Demand
from tronplan.node.fork import Fork
from tronplan.tron.address import Address
from tronplan.tron.amounts import ceil_div
from tronplan.tron.chain import Chain
from tronplan.tron.transaction import Resource

# How long to allow for each send-and-wait, and for the run's start and its delays.
ROUND_SECONDS = {"included": 6, "solidified": 70}
SPARE_SECONDS = 600

Gains = Mapping[int, Sequence[tuple[Resource, int]]]  # What arrives before the step at each position.


@dataclass(frozen=True)
class Stock:
    """What is staked is negative where the account has used more than its stake now gives."""

    energy: int = 0
    staked_bandwidth: int = 0
    free_bandwidth: int = 0

    @classmethod
    def of(cls, fork: Fork, address: Address) -> "Stock":
        if (account := fork.account(address)) is None:
            return cls()
        slot, chain = slot_of(fork.head.time_ms), fork.chain
        energy, bandwidth = fork.pool("energy"), fork.pool("bandwidth")
        return cls(
            energy_left(account, energy, chain, slot) - overdrawn(account.energy, energy, chain, slot),
            bandwidth_left(account, bandwidth, chain, slot) - overdrawn(account.bandwidth, bandwidth, chain, slot),
            free_bandwidth_left(account, chain, slot),
        )

    def plus(self, gains: Sequence[tuple[Resource, int]]) -> "Stock":
        energy, bandwidth = (sum(n for resource, n in gains if resource == kind) for kind in ("energy", "bandwidth"))
        return Stock(self.energy + energy, self.staked_bandwidth + bandwidth, self.free_bandwidth)


@dataclass(frozen=True)
class Shortfall:
    """Renting `amount` up front would save burning `burn_sun`."""

    amount: int
    burn_sun: int

    @property
    def burn_price_sun(self) -> Fraction:
        return Fraction(self.burn_sun, self.amount)


@dataclass(frozen=True)
class ResourceUse:
    left: Stock
    shortfalls: dict[Resource, Shortfall]  # Only those that would burn something.

    @property
    def burn_sun(self) -> int:
        return sum(shortfall.burn_sun for shortfall in self.shortfalls.values())


def use(stock: Stock, demands: Sequence[Demand], gains: Gains, chain: Chain) -> ResourceUse:
    """Spend `stock` on `demands` in order. Recovery meanwhile is left out, which errs towards having enough."""
    # Staked bandwidth is spent before the free allowance, so the free one can serve only the last steps.
    free_from, room = len(demands), stock.free_bandwidth
    while free_from and not demands[free_from - 1].activates_account and demands[free_from - 1].bandwidth <= room:
        free_from -= 1
        room -= demands[free_from].bandwidth
    energy_short = energy_burned = bytes_short = bytes_burn_sun = 0
    energy_owed, bytes_owed = -stock.energy, -stock.staked_bandwidth  # Were nothing burned.
    for position, demand in enumerate(demands):
        arriving = gains.get(position, ())
        if position and (left := demands[position - 1].leaves):
            arriving = [*arriving, *left.items()]
        stock = stock.plus(arriving) if arriving else stock
        from_stake = min(demand.energy, max(0, stock.energy))
        energy_burned += demand.energy - from_stake
        energy_owed += demand.energy - sum(n for resource, n in arriving if resource == "energy")
        energy_short = max(energy_short, energy_owed if demand.energy else 0)
        size = demand.bandwidth * (max(1, chain["getCreateNewAccountBandwidthRate"]) if demand.activates_account else 1)
        bytes_owed += size * (position < free_from) - sum(n for resource, n in arriving if resource == "bandwidth")
        bytes_short = max(bytes_short, bytes_owed if position < free_from else 0)
        staked, free = stock.staked_bandwidth, stock.free_bandwidth
        if size <= staked:  # One source must cover it alone.
            staked -= size
        elif demand.activates_account:
            bytes_burn_sun += chain["getCreateAccountFee"]
        elif size <= free:
            free -= size
        else:
            bytes_burn_sun += size * chain.byte_price_sun
        stock = Stock(stock.energy - from_stake, staked, free)
    if demands and (left := demands[-1].leaves):
        stock = stock.plus(list(left.items()))
    shortfalls: dict[Resource, Shortfall] = {
        "energy": Shortfall(energy_short, energy_burned * chain.energy_price_sun),
        "bandwidth": Shortfall(bytes_short, bytes_burn_sun),
    }
    return ResourceUse(stock, {name: short for name, short in shortfalls.items() if short.amount and short.burn_sun})


def term_seconds(intent: Intent, steps: int) -> int:
    """A rental long enough for so many steps, in whole hours."""
    seconds = ceil_div(steps, _steps_a_round(intent)) * ROUND_SECONDS[intent.confirmation] + SPARE_SECONDS
    return ceil_div(seconds, HOUR_SECONDS) * HOUR_SECONDS


def run_seconds(intent: Intent, steps: int) -> int:
    """How long so many steps take, and so how long a loan is held, whichever of them it is for."""
    a_round = 1 if intent.resource_strategy == "per_step" else _steps_a_round(intent)
    return ceil_div(steps, a_round) * ROUND_SECONDS[intent.confirmation]


def steps_within_an_hour(intent: Intent) -> int:
    return (HOUR_SECONDS - SPARE_SECONDS) // ROUND_SECONDS[intent.confirmation] * _steps_a_round(intent)


def _steps_a_round(intent: Intent) -> int:
    """A slow node makes groups smaller than asked, so few are counted on."""
    transfers = all(step.payee for step in intent.steps)
    return min(intent.max_in_flight, 25) if transfers else 1

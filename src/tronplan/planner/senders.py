"""What each sender of a sponsored plan has and needs, as its steps go by. No I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tronplan.model.intent import Step
from tronplan.model.plan import Demand, Forecast
from tronplan.node.fork import Fork
from tronplan.planner.shortfall import Shortfall, Stock, use
from tronplan.simulation.fee_limit import MARGIN_PERCENT, STIPEND_ENERGY
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.chain import Chain
from tronplan.tron.transaction import Resource


class Measured(NamedTuple):
    """A step that will be sent."""

    number: int
    step: Step
    forecast: Forecast
    sender: Address
    delegatee: Address | None = None  # To whom it delegates, or from whom it takes back.

    @property
    def demand(self) -> Demand:
        """A sender with no TRX has nothing to burn if a call needs more than it did, as one often does at its peak."""
        demand = self.forecast.demand
        margin = STIPEND_ENERGY + demand.energy * MARGIN_PERCENT // 100
        return demand.model_copy(update={"energy": demand.energy + margin}) if self.step.callee else demand

    def change_sun(self, holder: Address) -> int:
        return sum(each.delta for each in self.forecast.changes if (each.holder, each.asset) == (holder, TRX))


@dataclass
class Sender:
    exists: bool
    stock: Stock
    balance_sun: int
    steps: list[Measured] = field(default_factory=list)  # Its own, in the round that is being prepared.

    @classmethod
    def of(cls, fork: Fork, address: Address, *, bare: bool) -> "Sender":
        """If `bare`, with no staked or rented resource to count on."""
        if fork.account(address) is None:
            return cls(False, Stock(free_bandwidth=fork.chain["getFreeNetLimit"]), 0)
        stock = Stock.of(fork, address)
        return cls(True, Stock(free_bandwidth=stock.free_bandwidth) if bare else stock, fork.balance(address))

    def delegated(self, resource: Resource, units: int) -> None:
        """Negative `units` are taken back. What it has used of them goes with them, so it is left no debt."""
        held = self.stock.energy if resource == "energy" else self.stock.staked_bandwidth
        self.stock = self.stock.plus([(resource, max(units, -max(0, held)))])

    def shortfalls(self, chain: Chain) -> dict[Resource, Shortfall]:
        return use(self.stock, [each.demand for each in self.steps], {}, chain).shortfalls

    def spent(self, chain: Chain) -> tuple["Sender", int, int]:
        """As its steps leave it, the TRX that it must be given for them, and what they burn for resources."""
        stock, balance_sun, lacking_sun, burn_sun = self.stock, self.balance_sun, 0, 0
        for each in self.steps:
            used, change_sun = use(stock, [each.demand], {}, chain), each.change_sun(each.sender)
            takes_all = each.step.spends_all and each.step.asset == TRX  # Its fees come out of its amount.
            most_out_sun = each.forecast.route.most_in if each.forecast.route and change_sun < 0 else -change_sun
            fees_sun = used.burn_sun + each.demand.flat_fee_sun
            short_sun = max(0, fees_sun + (2 if takes_all else max(0, most_out_sun)) - balance_sun)
            balance_sun = 0 if takes_all else balance_sun + short_sun - fees_sun + change_sun
            stock, lacking_sun, burn_sun = used.left, lacking_sun + short_sun, burn_sun + used.burn_sun
        return replace(self, exists=True, stock=stock, balance_sun=balance_sun, steps=[]), lacking_sun, burn_sun


def first_round(steps: Sequence[Measured], most: int) -> Iterator[Measured]:
    """Those that can be prepared at once. An earlier step's TRX may activate a sender or pay its fees.

    Its stake may change what a sender has.
    """
    paid: set[Address] = set()
    for each in steps[:most]:
        if each.sender in paid:
            return
        yield each
        paid |= {c.holder for c in each.forecast.changes if c.asset == TRX and c.delta > 0} - {each.sender}
        paid |= {each.delegatee} if each.delegatee else set()

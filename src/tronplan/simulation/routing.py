"""Ranks the ways to make a swap. Each is run on the simulated state, and valued net of what it costs the sender."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

from tronplan.actions.exchanges import search
from tronplan.actions.exchanges.search import Quote
from tronplan.ledger.apply import Applied, Rejected
from tronplan.ledger.resources import bandwidth_left, energy_left, free_bandwidth_left, slot_of
from tronplan.ledger.world import World
from tronplan.model.intent import MILLION, Step, Trade
from tronplan.model.plan import Alternative, Route
from tronplan.model.view import Prepared
from tronplan.node.fork import Fork
from tronplan.simulation.script import Script, Way
from tronplan.simulation.sending import Sender
from tronplan.simulation.trial import Trial
from tronplan.simulation.view import ForkView
from tronplan.tron import transaction, trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_SUN, TRX
from tronplan.tvm.faults import OpcodeLimit, Unsupported

# What each of a plan's other steps is taken to use of the energy and bandwidth that the sender has.
USUAL_STEP_ENERGY = 130_000
USUAL_STEP_BYTES = 350
TRIAL_FEE_LIMIT_SUN = 2**28 - 1


@dataclass(frozen=True)
class Tariff:
    """What one more transaction costs the sender."""

    spare_energy: int
    spare_bytes: int
    energy_price_sun: Fraction | int
    byte_price_sun: int

    @classmethod
    def of(cls, fork: Fork, script: Script) -> Self:
        chain, slot, energy, bandwidth = fork.chain, slot_of(fork.head.time_ms), 0, 0
        if account := fork.account(script.sender):
            energy = energy_left(account, fork.pool("energy"), chain, slot)
            staked = bandwidth_left(account, fork.pool("bandwidth"), chain, slot)
            bandwidth = max(staked, free_bandwidth_left(account, chain, slot))
        calls = sum(1 for step in script.steps if step.asset != TRX or step.callee)
        return cls(
            max(0, energy - USUAL_STEP_ENERGY * (calls - 1)),
            bandwidth - USUAL_STEP_BYTES * (len(script.steps) - 1),
            script.energy_price_sun or chain.energy_price_sun,
            chain.byte_price_sun,
        )

    def cost_sun(self, sent: Sequence[tuple[Applied, int]]) -> int:
        """Of these executions, each with its bytes. A transaction's bytes are all spared, or all burned."""
        energy = sum(applied.receipt.energy_total - applied.receipt.energy_from_origin for applied, _ in sent)
        cost_sun, spare_bytes = int(max(0, energy - self.spare_energy) * self.energy_price_sun), self.spare_bytes
        for _, size in sent:
            if size <= spare_bytes:
                spare_bytes -= size
            else:
                cost_sun += size * self.byte_price_sun
        return cost_sun


@dataclass
class Routing:
    """With `will_approve`, an approval is sent whichever way is taken, so it is tried even beside an allowance."""

    step: Step
    trade: Trade
    view: ForkView
    sender: Sender
    tariff: Tariff
    will_approve: bool

    def ways(self, amount: int) -> list[Way]:
        """The best first. Raises StepFailed if no pool makes the trade."""
        quotes = search.quotes(self.trade, amount, self.view)
        best, trade = quotes[0], self.trade
        value_sun = search.value_sun(trade.to_asset, best.amount_out, self.view) if trade.asset != TRX else 0
        value_sun = value_sun or search.value_sun(trade.asset, best.route.amount_in, self.view)
        anywhere = search.quotes(trade._replace(venue=None), amount, self.view)[0] if trade.venue else best
        tried = [
            self._try(Quote(route, quote.amount_out))
            for quote in quotes
            for route in search.with_routers(_with_shortfall(quote, anywhere), trade, self.view)
        ]
        # A token that cannot be priced in TRX is taken to be worth far more than any fee.
        return sorted((_valued(way, best, value_sun or MAX_SUN) for way in tried if way), key=_rank, reverse=True)

    def approve(self, world: World, route: Route) -> list[tuple[Applied, int]]:
        """Two approvals for a token that changes an allowance only from zero."""
        assert route.spender
        token, sent = Address.parse(self.trade.asset), []
        for amounts in ([route.most_in], [0, route.most_in]):
            layer = World(world)
            calls = (transaction.call(self.view.sender, token, trc20.approve(route.spender, n)) for n in amounts)
            sent = [self._send(layer, Prepared(call)) for call in calls]
            if sent[-1][0].receipt.succeeded:
                world.absorb(layer)
                break
        return sent

    def _try(self, quote: Quote) -> Way | None:
        route, view, world = quote.route, self.view, World(self.view.source)
        world.balances[view.sender] = MAX_SUN // 2  # So that the choice does not hang on what is there for fees.
        allowed = route.most_in
        if route.spender:
            allowed = view.number(Address.parse(self.trade.asset), trc20.allowance(view.sender, route.spender)) or 0
        lacks = allowed < route.amount_in
        if route.is_exact_output and not lacks and not self.will_approve:
            route = route.model_copy(update={"maximum_in": min(route.most_in, allowed)})
        way = Way(route, quote.amount_out, approvals=(2 if allowed else 1) if lacks or self.will_approve else 0)
        try:
            approvals = self.approve(world, route) if way.approvals else []
            before, layer = replace(view, source=world), World(world)
            prepared = self.step.prepare(route.amount_in, route, before)
            sent = self.sender.transaction(prepared, TRIAL_FEE_LIMIT_SUN)
            applied = self.sender.apply(layer, sent, prepared, trace=True)
        except (Unsupported, Rejected, OpcodeLimit):
            # A node's dry run takes no blank signature, and does not tell what a contract's owner pays.
            return None if route.is_universal else way
        way = replace(way, approvals=len(approvals))
        arrival = Trial(self.step, route.amount_in, prepared, sent, applied, layer, before).arrival
        if not applied.receipt.succeeded or arrival < route.minimum_out:
            return way
        swap = (applied, sent.billed_bytes)
        cost_sun = self.tariff.cost_sun([swap])
        approval_cost_sun = self.tariff.cost_sun([*approvals, swap]) - cost_sun
        amount_out = quote.amount_out if route.is_exact_output else arrival
        return replace(way, amount_out=amount_out, works=True, cost_sun=cost_sun, approval_cost_sun=approval_cost_sun)

    def _send(self, world: World, prepared: Prepared) -> tuple[Applied, int]:
        sent = self.sender.transaction(prepared, TRIAL_FEE_LIMIT_SUN)
        return self.sender.apply(world, sent, prepared), sent.billed_bytes


def choose(ways: Sequence[Way], spender: Address | None = None) -> Route:
    """The best way that has its allowance, by `spender` if that has one. With none, the best, which then fails."""
    allowed = [way for way in ways if not way.approvals]
    chosen = next(iter([way for way in allowed if way.route.spender == spender] or allowed or ways))
    working = [way for way in ways if way.works and way is not chosen]
    others = [way for way in working if way.route.venue != chosen.route.venue]
    others = others or [way for way in working if way.route.path != chosen.route.path]
    missed = (way for way in working if way.approvals and _rank(way) > _rank(chosen))
    return chosen.route.model_copy(update={"next_best": _first(others, chosen), "missed": _first(missed, chosen)})


def _with_shortfall(quote: Quote, best: Quote) -> Route:
    """A pool can ask any price with no impact at all. A base unit each way is forgiven, as rounding."""
    kept = MILLION * (quote.amount_out + 1) * (best.route.amount_in + 1) // (quote.route.amount_in * best.amount_out)
    return quote.route.model_copy(update={"shortfall_millionths": max(0, MILLION - kept)})


def _valued(way: Way, best: Quote, value_sun: int) -> Way:
    """By how far it falls short of the best quote, which trades `value_sun`."""
    if way.route.is_exact_output:
        gain_sun = value_sun * (best.route.amount_in - way.route.amount_in) // best.route.amount_in
    else:
        gain_sun = value_sun * (way.amount_out - best.amount_out) // best.amount_out
    return replace(way, net_sun=gain_sun - way.cost_sun)


def _rank(way: Way) -> tuple[bool, int]:
    return way.works, way.net_sun


def _first(ways: Iterable[Way], chosen: Way) -> Alternative | None:
    if (way := next(iter(ways), None)) is None or not chosen.works:
        return None
    assert way.route.router
    return Alternative(
        venue=way.route.venue,
        router=way.route.router,
        path=way.route.path,
        amount_in=way.route.amount_in,
        amount_out=way.amount_out,
        extra_cost_sun=way.cost_sun - chosen.cost_sun,
        spender=way.route.spender,
        approvals=way.approvals,
    )

"""A sweep: an ordinary plan in which each address of a range that holds enough sends its whole balance."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tronplan.actions.amounts import unit_of
from tronplan.actions.exchanges import search
from tronplan.errors import InputError
from tronplan.intent.limits import MAX_STEPS
from tronplan.intent.parse import MAX_IN_FLIGHT
from tronplan.keys.ranges import AddressRange
from tronplan.model.intent import Asset, SigningKey
from tronplan.model.plan import Plan, Token, Unswept, UnsweptReason
from tronplan.model.rule import Sweep
from tronplan.node.fork import Fork
from tronplan.planner.costs import step_costs_sun
from tronplan.plans import creation
from tronplan.plans.holders import holders
from tronplan.runtime.runtime import Runtime
from tronplan.simulation.hazards import is_blacklisted
from tronplan.simulation.view import ForkView
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, to_base_units, trx_text
from tronplan.tron.text import counted

MAX_TRIALS = 4
NAMED_IN_WARNINGS = 5
MAX_LISTED = 1_000  # For each reason. They are stored with every plan, and anyone can send dust.

_WHY = {
    "blacklisted": "blacklisted",
    "fails": "failing in the simulation",
    "no_room": f"past the {MAX_STEPS:,} steps of one plan, so sweep again",
    "below_cost": "holding less than the sweep would cost",
    "below_minimum": "short of the minimum",
}


@dataclass
class Sweeping:
    """With nothing to sweep, there is no plan."""

    token: Token
    plan: Plan | None = None
    document: dict[str, Any] = field(default_factory=dict)
    unswept: list[Unswept] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def step_entry(sweep: Sweep, wallet: str, amount: int) -> dict[str, Any]:
    if sweep.asset == TRX:
        return {"action": "transfer_trx", "from": wallet, "params": {"to": str(sweep.to), "amount_sun": str(amount)}}
    params = {"to": str(sweep.to), "contract_address": sweep.asset, "amount": str(amount)}
    return {"action": "transfer_trc20", "from": wallet, "params": params}


def never_swept(sweep: Sweep, sponsor: Address | None) -> list[Address]:
    """Either may be of the range. The sponsor needs its TRX."""
    return [sweep.to, *([sponsor] if sponsor and sweep.asset == TRX else [])]


def range_of(runtime: Runtime, name: str) -> AddressRange:
    if error := runtime.wallets.unreadable.get(name):
        raise error
    if (found := runtime.wallets.ranges.get(name)) is None:
        known = ", ".join(runtime.wallets.ranges)
        advice = f"those are: {known}" if known else "set one under [wallets.NAME] for a recovery phrase"
        raise InputError(f"{name!r:.60} is not a wallet with a `count` of addresses; {advice}")
    return found


def minimum_of(runtime: Runtime, sweep: Sweep, token: Token) -> int:
    if sweep.minimum is None:
        return 0
    number, unit = sweep.minimum.strip(), unit_of(sweep.minimum)
    if unit is None or runtime.names.asset(unit) != sweep.asset or token.decimals is None:
        message = f'The minimum must be an amount of the token with its symbol, such as "5 {token.symbol}".'
        raise InputError(message, code="INVALID_AMOUNT")
    return to_base_units(number.replace(unit, "").strip(), token.decimals)


async def trial(runtime: Runtime, sweep: Sweep, options: Mapping[str, Any], key: SigningKey | None = None) -> Sweeping:
    """Nothing is stored. `options` are an intent's, with the sponsor as `from`; `key` is as for `creation.parse`."""
    addresses, sponsor = range_of(runtime, sweep.wallet), runtime.wallets.find(options.get("from"))
    held = await holders(runtime, await asyncio.to_thread(addresses.addresses), sweep.asset)
    for own in never_swept(sweep, sponsor):
        held.pop(own, None)
    contracts = [] if sweep.asset == TRX else [Address.parse(sweep.asset)]
    fork = await Fork.open(runtime.node, runtime.cache, sponsor, contracts)
    token, unit_sun = await fork.evaluate(lambda: _priced(sweep.asset, _view(runtime, fork, sponsor)))
    found, minimum = Sweeping(token), minimum_of(runtime, sweep, token)
    names = {address: f"{sweep.wallet}/{addresses.known_index(address)}" for address in held}

    def leave_out(address: Address, reason: UnsweptReason, message: str) -> None:
        shown = {"wallet": names[address], "address": str(address), "amount": token.number(held.pop(address))}
        found.unswept.append(Unswept(**shown, reason=reason, message=message))

    # The largest goes first, since the first may have to open the collector's balance, which takes twice the energy.
    held = dict(sorted(held.items(), key=lambda pair: -pair[1]))
    for position, (address, amount) in enumerate(list(held.items())):
        if amount < minimum:
            leave_out(address, "below_minimum", f"it is short of the minimum of {token.text(minimum)}")
        elif position >= MAX_STEPS:
            leave_out(address, "no_room", f"a plan has at most {MAX_STEPS:,} steps; sweep again")
    for trials_left in reversed(range(MAX_TRIALS)):
        if not held:
            found.plan = None
            break
        steps = [step_entry(sweep, names[address], amount) for address, amount in held.items()]
        # A balance is swept once however often that is asked, and an equal deposit may come within minutes.
        fixed = {"on_failure": "continue", "max_in_flight": MAX_IN_FLIGHT, "again": True}
        found.document = {**options, **fixed, "steps": steps}
        intent = await creation.parse(runtime, found.document, key=key)
        found.plan = plan = (await creation.trial(runtime, intent, fork=fork))[0]
        unfit = await fork.evaluate(lambda: list(_unfit(plan, unit_sun, _view(runtime, fork, sponsor))))  # noqa: B023
        if not (unfit and trials_left):
            break
        for each in unfit:
            leave_out(*each)
    if found.plan and not unit_sun:
        found.warnings.append(f"No pool prices {token.symbol}, so an address may hold less than its sweep costs.")
    found.warnings += _warnings(found.unswept)
    found.unswept = [each for listed in _by_reason(found.unswept).values() for each in listed[:MAX_LISTED]]
    found.plan = found.plan and found.plan.model_copy(update={"unswept": tuple(found.unswept)})
    return found


def _view(runtime: Runtime, fork: Fork, sponsor: Address) -> ForkView:
    return ForkView(fork, fork, fork.head, sponsor, runtime.names)


def _priced(asset: Asset, view: ForkView) -> tuple[Token, int]:
    """The token, and what one whole token sells for in sun, or zero."""
    token = view.token(asset)
    can_price = asset == TRX or (view.names.router and token.decimals is not None)
    return token, search.value_sun(asset, 10 ** (token.decimals or 0), view) if can_price else 0


def _unfit(plan: Plan, unit_sun: int, view: ForkView) -> Iterator[tuple[Address, UnsweptReason, str]]:
    """Where every address fails, the cause is not theirs, and the plan stays as it is to show it."""
    costs_sun = step_costs_sun(plan.intent, plan.forecasts, plan.orders, plan.fundings)
    passing = [at for at, forecast in enumerate(plan.forecasts) if not forecast.failure]
    if len(passing) > 1:  # Whichever goes first opens the collector's balance, so that is not held against it.
        costs_sun[passing[0]] = min(costs_sun[passing[0]], max(costs_sun[at] for at in passing[1:]))
    for (step, forecast, sender), cost_sun in zip(plan.simulated(), costs_sun, strict=True):
        token = plan.token(step.asset)
        if forecast.failure and step.asset != TRX and is_blacklisted(view, Address.parse(step.asset), sender):
            yield sender, "blacklisted", f"it is blacklisted by {token.symbol}"
        elif forecast.failure and passing:
            yield sender, "fails", forecast.failure.message
        elif unit_sun and (value_sun := unit_sun * forecast.amount // 10 ** (token.decimals or 0)) < cost_sun:
            yield sender, "below_cost", f"it is worth {trx_text(value_sun)}, and costs {trx_text(cost_sun)} to sweep"


def _by_reason(unswept: Sequence[Unswept]) -> dict[str, list[Unswept]]:
    """The gravest first, so that a page of them shows those."""
    return {reason: listed for reason in _WHY if (listed := [each for each in unswept if each.reason == reason])}


def _warnings(unswept: Sequence[Unswept]) -> Iterator[str]:
    for reason, listed in _by_reason(unswept).items():
        named = [f"{each.wallet} ({each.address})" for each in listed[:NAMED_IN_WARNINGS]]
        more = ", and more in `left_out`" * (len(listed) > len(named))
        more += f", which has the first {MAX_LISTED:,}" * (len(listed) > MAX_LISTED)
        yield f"The sweep leaves out {counted(len(listed), 'wallet')} as {_WHY[reason]}: {', '.join(named)}{more}."

"""Limits by asset, written as in "5000 TRX", and what a plan puts at stake against them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from tronplan.errors import InputError
from tronplan.model.intent import Asset, Intent
from tronplan.model.names import Names
from tronplan.model.plan import Forecast, Grant, Token
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX

UNLIMITED_FROM = 2**255  # An allowance that is not counted: it needs a person, or the policy's leave.

_LIMIT = re.compile(r"\s*([0-9]{1,40}(?:\.[0-9]{1,40})?)\s+(\S+)\s*")


def parse_limits(texts: Iterable[str], names: Names) -> dict[Asset, Fraction]:
    """In whole tokens."""
    limits: dict[Asset, Fraction] = {}
    for text in texts:
        if not (match := _LIMIT.fullmatch(text)):
            raise InputError(f'{text[:80]!r} is not an amount with its token, such as "5000 TRX"')
        if (asset := names.asset(match[2])) in limits:
            raise InputError(f"{match[2]} has two limits in one list")
        limits[asset] = Fraction(match[1])
    return limits


def limit_of(limits: Mapping[Asset, Fraction], asset: Asset, token: Token) -> int | None:
    """In base units."""
    return int(limits[asset] * 10 ** (token.decimals or 0)) if asset in limits else None


def exposure(intent: Intent, forecasts: Sequence[Forecast], cost_sun: int) -> dict[Asset, int]:
    """All that leaves the operator's wallets or may be taken: payments, swaps' inputs, allowances, fees and rent.

    TRX that is staked or delegated counts too, since it is then out of reach.
    What comes back is not subtracted, since a swap's proceeds may be worthless. An allowance that a later step uses
    is counted once, as that step's payment. A swap for an exact output counts the most that it may take. What an
    internal transfer delivers has not left.
    """
    totals: Counter[Asset] = Counter({TRX: cost_sun + sum(forecast.bound_sun for forecast in forecasts)})
    unused: dict[tuple[Address, Asset, Address | None], int] = {}  # By owner, asset and spender.

    def draw(owner: Address, asset: Asset, amount: int, *spenders: Address | None) -> None:
        for key in ((owner, asset, spender) for spender in spenders):
            if used := min(amount, unused.get(key, 0)):
                unused[key] -= used
                amount -= used
        totals[asset] += amount

    def allow(grant: Grant, sender: Address) -> None:
        owner, counted = grant.owner or sender, grant.amount if grant.amount < UNLIMITED_FROM else 0
        draw(owner, grant.asset, counted, grant.through)  # One inside Permit2 hands on what Permit2 was allowed.
        unused[owner, grant.asset, grant.spender] = counted

    for step, forecast in zip(intent.steps, forecasts, strict=False):
        sender = intent.sender_of(step)
        route, debits = forecast.route, {(d.holder, d.asset): -d.delta for d in forecast.debits(sender)}
        if step.is_internal and (key := (sender, step.asset)) in debits:
            debits[key] = max(0, debits[key] - forecast.received(step, sender))
        permits = [grant for grant in forecast.grants if route and grant.through]  # They come before their swap.
        for grant in permits:
            allow(grant, sender)
        if route and route.maximum_in and (key := (sender, step.asset)) in debits:
            debits[key] = max(debits[key], route.maximum_in)
        spenders = (route.router, route.spender) if route and route.router else (step.callee,)
        for (holder, asset), amount in debits.items():
            draw(holder, asset, amount, *spenders)
        for grant in forecast.grants:
            if grant not in permits:
                allow(grant, sender)
    return {asset: amount for asset, amount in totals.items() if amount}


def unforeseen_burn_sun(intent: Intent, forecasts: Sequence[Forecast]) -> int:
    """An arbitrary contract can burn the whole of a fee limit that the intent itself has set."""
    pairs = zip(intent.steps, forecasts, strict=False)
    chosen = [(step.fee_limit_sun, forecast) for step, forecast in pairs if step.raw_call]
    return max([0, *(limit - forecast.energy_burn_sun for limit, forecast in chosen if limit)])

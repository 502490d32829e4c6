"""Limits by asset, written as in "5000 TRX", and what a plan puts at stake against them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from tronplan.errors import InputError
from tronplan.model.intent import Asset, Intent
from tronplan.model.names import Names
from tronplan.model.plan import Forecast, Token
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

    What comes back is not subtracted, since a swap's proceeds may be worthless. An allowance that a later step uses
    is counted once, as that step's payment.
    """
    totals: Counter[Asset] = Counter({TRX: cost_sun})
    unused: dict[tuple[Address, Asset, Address | None], int] = {}  # By owner, asset and spender.
    for step, forecast in zip(intent.steps, forecasts, strict=False):
        for debit in forecast.debits(intent.sender):
            key = (debit.holder, debit.asset, step.callee)
            if used := min(-debit.delta, unused.get(key, 0)):
                unused[key] -= used
            totals[debit.asset] += -debit.delta - used
        for grant in forecast.grants:
            counted = grant.amount if grant.amount < UNLIMITED_FROM else 0
            unused[grant.owner or intent.sender, grant.asset, grant.spender] = counted
            totals[grant.asset] += counted
    return {asset: amount for asset, amount in totals.items() if amount}


def unforeseen_burn_sun(intent: Intent, forecasts: Sequence[Forecast]) -> int:
    """An arbitrary contract can burn the whole of a fee limit that the intent itself has set."""
    pairs = zip(intent.steps, forecasts, strict=False)
    chosen = [(step.fee_limit_sun, forecast) for step, forecast in pairs if step.raw_call]
    return max([0, *(limit - forecast.energy_burn_sun for limit, forecast in chosen if limit)])

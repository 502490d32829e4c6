"""The configuration of a monitor of incoming payments."""

from collections.abc import Sequence
from typing import Annotated

from tronplan.automation.parse.common import TEXTS
from tronplan.automation.parse.section import RESOURCES, RuleScope, Section
from tronplan.errors import InputError
from tronplan.model.intent import Asset
from tronplan.model.request import Reading, ReadWith, Spelt, integer
from tronplan.model.rule import Incoming, Watched
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX


def _each(value: object) -> Sequence[object]:
    if value == []:
        raise InputError("is an empty list")
    return value if isinstance(value, list) else [value]


def _wallets(value: object, reading: Reading[RuleScope]) -> tuple[Watched, ...]:
    scope, found = reading.context, []
    for name in _each(value):
        if not isinstance(name, str):
            raise InputError(f"must be a list of wallets' names, not of {name!r:.60}")
        if name in scope.range_ids:
            found.append(Watched(name=name, range_id=scope.range_ids[name]))
        else:
            address = scope.find_sender(name)
            found.append(Watched(name=None if name.strip() == str(address) else name, address=address))
    return tuple(found)


def _tokens(value: object, reading: Reading[RuleScope]) -> tuple[Asset, ...]:
    return tuple(map(reading.context.names.asset, _each(value)))


def _minimums(value: object, reading: Reading[RuleScope]) -> dict[Asset, int]:
    minimums: dict[Asset, int] = {}
    for asset, amount in map(reading.context.quantity, _each(value)):
        if asset in RESOURCES:
            raise InputError(f"a payment is in TRX or a token, and not in {asset}")
        if asset in minimums:
            raise InputError(f"{reading.context.names.symbol(asset)} has two minimums")
        minimums[asset] = amount
    return minimums


class IncomingConfig(Section):
    wallets: Annotated[tuple[Watched, ...], Spelt("wallets", "wallet"), ReadWith(_wallets, TEXTS)] = ()
    address: Address | None = None
    tokens: Annotated[tuple[Asset, ...], Spelt("tokens", "token"), ReadWith(_tokens, TEXTS)] = ()
    minimum: Annotated[dict[Asset, int], ReadWith(_minimums, TEXTS)] = {}
    from_block: Annotated[int | None, integer(1, 2**62)] = None

    def check(self, reading: Reading[RuleScope]) -> None:
        scope = reading.context
        assets = self._assets(scope)
        for asset in assets:
            if asset not in scope.tokens:
                scope.wanted.add(asset)
            elif scope.tokens[asset].decimals is None:
                message = f"{scope.names.symbol(asset)} is not a token on this network that states its decimals"
                reading.note("tokens", message, "INVALID_ADDRESS")
        for asset in (asset for asset in self.minimum if asset not in assets):
            reading.note("minimum", f"is of {scope.names.symbol(asset)}, which is not among the tokens")

    def _assets(self, scope: RuleScope) -> tuple[Asset, ...]:
        return self.tokens or (TRX, *map(str, scope.names.tokens.values()))

    def incoming(self, address: Address | None, scope: RuleScope) -> Incoming:
        watched = (*self.wallets, *([Watched(address=address)] if address else []))
        minimums = {asset: self.minimum.get(asset, 0) for asset in self._assets(scope)}
        return Incoming(watched=tuple(dict.fromkeys(watched)), minimums=minimums, from_block=self.from_block)

"""Token symbols and `router`, resolved to one network's addresses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from tronplan.errors import InputError
from tronplan.model.intent import Asset
from tronplan.model.settings import Routers
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX


@dataclass(frozen=True)
class Names:
    tokens: Mapping[str, Address]
    router: Address | None
    accounts: frozenset[Address] = frozenset()  # Those of the operator's wallets.
    routers: Routers = field(default_factory=Routers)

    @cached_property
    def swap_spenders(self) -> tuple[Address, ...]:
        """The contracts that take a swap's tokens by the token's own allowance. The Universal Router uses Permit2's."""
        own = self.routers
        return tuple(dict.fromkeys(filter(None, (self.router, *own.other_routers, own.v3_router, own.permit2))))

    @cached_property
    def _assets(self) -> dict[str, Asset]:
        return {name.upper(): str(address) for name, address in reversed([*self.tokens.items()])} | {TRX: TRX}

    @cached_property
    def _symbols(self) -> dict[Asset, str]:
        return {str(address): name for name, address in reversed([*self.tokens.items()])}

    def asset(self, value: object) -> Asset:
        if isinstance(value, str):
            if (symbol := value.strip().upper()) in self._assets:
                return self._assets[symbol]
            if len(symbol) < 20 and not symbol.startswith("0X"):
                known = ", ".join([TRX, *self.tokens])
                raise InputError(f"{value!r} is not a token on this network's list ({known}); give its address")
        return str(Address.parse(value))

    def token(self, value: object) -> Asset:
        if (asset := self.asset(value)) == TRX:
            raise InputError("TRX is not a TRC-20 token; it is sent with transfer_trx and needs no approval")
        return asset

    def contract(self, value: object) -> Address:
        if isinstance(value, str) and value.strip().lower() == "router":
            return self.require_router()
        return Address.parse(self.token(value))

    def require_router(self) -> Address:
        if self.router is None:
            raise InputError("this network has no `router` in its configuration")
        return self.router

    def symbol(self, asset: Asset) -> str:
        return self._symbols.get(asset, asset)

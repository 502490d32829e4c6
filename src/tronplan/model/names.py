"""Token symbols, contacts and `router`, resolved to one network's addresses."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from tronplan.errors import InputError
from tronplan.model.intent import Asset
from tronplan.model.settings import Routers
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX

_LONG_CODE = re.compile(r"[0-9A-Za-z]{25}")


def contact_key(name: object) -> str:
    """Case, spacing and the way that an accent is encoded do not make another name."""
    return " ".join(unicodedata.normalize("NFC", name[:200]).casefold().split()) if isinstance(name, str) else ""


def strings_in(document: object) -> Iterator[str]:
    if isinstance(document, str):
        yield document
    elif isinstance(document, Mapping | list | tuple):
        for part in document.values() if isinstance(document, Mapping) else document:
            yield from strings_in(part)
        if isinstance(document, Mapping) and isinstance(votes := document.get("votes"), Mapping):
            yield from strings_in(list(votes))  # The one map whose keys are addresses.


@dataclass(frozen=True)
class Names:
    tokens: Mapping[str, Address]
    router: Address | None
    accounts: frozenset[Address] = frozenset()  # Those of the operator's wallets.
    routers: Routers = field(default_factory=Routers)
    contacts: Mapping[str, Address] = field(default_factory=dict)
    without_own_key: frozenset[Address] = frozenset()  # Accounts for which another key may sign, or an unknown one.
    # For each account and permission of a wallet with `signers`, those of its keys that are here.
    signers: Mapping[tuple[Address, int], Collection[Address]] = field(default_factory=dict)

    @cached_property
    def swap_contracts(self) -> tuple[Address, ...]:
        own = self.routers
        return (*self.swap_spenders, *filter(None, (own.v3_quoter, own.v3_factory, own.universal_router)))

    @property
    def hashed_router(self) -> str:
        """What "router" is in a step's hash, which must stay the same when the built-in router is replaced."""
        return str(self.routers.first_router or self.require_router())

    @cached_property
    def swap_spenders(self) -> tuple[Address, ...]:
        """The contracts that take a swap's tokens by the token's own allowance. The Universal Router uses Permit2's."""
        own = self.routers
        return tuple(dict.fromkeys(filter(None, (self.router, *own.other_routers, own.v3_router, own.permit2))))

    @cached_property
    def spender_names(self) -> dict[Address, str]:
        """What to call each contract that may get an allowance for a swap."""
        own = self.routers
        known = [
            *((router, "SunSwap V2 router") for router in (self.router, *own.other_routers)),
            (own.v3_router, "SunSwap V3 router"),
            (own.universal_router, "Universal Router"),
            (own.permit2, "Permit2"),
        ]
        return {address: name for address, name in known if address}

    @cached_property
    def _assets(self) -> dict[str, Asset]:
        return {name.upper(): str(address) for name, address in reversed([*self.tokens.items()])} | {TRX: TRX}

    @cached_property
    def _symbols(self) -> dict[Asset, str]:
        return {str(address): name for name, address in reversed([*self.tokens.items()])}

    @cached_property
    def _contacts(self) -> dict[str, Address]:
        return {contact_key(name): address for name, address in self.contacts.items()}

    def contact(self, value: object) -> Address | None:
        return self._contacts.get(contact_key(value)) if self.contacts else None

    def contacts_in(self, document: object) -> dict[str, Address]:
        """Those that it mentions, by `contact_key`."""
        keys = map(contact_key, strings_in(document)) if self.contacts else ()
        return {key: self._contacts[key] for key in keys if key in self._contacts}

    def with_contacts(self, kept: Mapping[str, Address]) -> "Names":
        """`kept` are from `contacts_in`, and win over today's."""
        return replace(self, contacts={**self._contacts, **kept}) if kept else self

    def address(self, value: object) -> Address:
        """A contact's, or one that is written out. No near name is offered: it could be another person's."""
        if contact := self.contact(value):
            return contact
        if self.contacts and isinstance(value, str) and not _LONG_CODE.search(value):
            message = f"{value!r:.60} is neither a TRON address nor a contact; only the operator can add a contact"
            raise InputError(message, code="INVALID_ADDRESS")
        return Address.parse(value)

    def asset(self, value: object) -> Asset:
        if contact := self.contact(value):
            return str(contact)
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

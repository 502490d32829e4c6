"""An account whose permission takes several keys, of which some, all or none are here."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NoReturn

from tronplan.errors import ConfigError, InputError
from tronplan.keys.wallet import Wallet
from tronplan.ledger.accounts import Account
from tronplan.model.intent import SigningKey
from tronplan.model.quorum import fewest
from tronplan.model.settings import WalletSettings
from tronplan.tron.address import Address
from tronplan.tron.transaction import Transaction
from tronplan.tvm.state import Permission


@dataclass
class JointWallet(Wallet):
    signers: Mapping[Address, Wallet] = field(default_factory=dict)  # Those whose keys are here, by each key's address.

    @classmethod
    def of(cls, name: str, table: WalletSettings, members: Iterable[Wallet]) -> "JointWallet":
        assert table.address is not None
        here = {each.key_address: each for each in members if not (each.is_watch_only or each.has_only_xpub)}
        is_unlocked = all(each.open_signer for each in here.values())
        opener = _no_single_key if is_unlocked else None
        return cls(name, table.address, table.address, table.permission_id, opener, signers=here)

    @property
    def key(self) -> SigningKey:
        return SigningKey(wallet=self.name, permission_id=self.permission_id, signers=tuple(sorted(self.signers)))

    @property
    def has_own_key(self) -> bool:
        """A permit signed by one key would pass by the others."""
        return False

    @property
    def keys(self) -> list[Wallet]:
        return list(self.signers.values())

    def _lack_of_weight(self, permission: Permission, where: str) -> str | None:
        if fewest(permission.weights, permission.threshold, self.signers):
            return None
        weight = sum(permission.weights.get(key, 0) for key in self.signers)
        return f"the keys here weigh {weight}, and {where} takes {permission.threshold}"

    @property
    def _remedy_for_weight(self) -> str:
        return f"Signatures are collected only for a plan's own wallet. Give its steps a plan from {self.name}."

    async def unlock(self) -> None:
        await asyncio.gather(*(each.unlock() for each in self.keys))

    async def sign(
        self,
        transactions: list[Transaction],
        account: Account | None = None,
        collected: Mapping[bytes, Mapping[Address, bytes]] = {},
    ) -> list[Transaction]:
        """With the fewest signatures that suffice for `account`. `collected` are verified ones, by transaction id."""
        permission = account.permission(self.address, self.permission_id) if account else None

        def signed(transaction: Transaction) -> Transaction:
            given = collected.get(transaction.txid, {})
            if not (permission and (keys := fewest(permission.weights, permission.threshold, [*given, *self.signers]))):
                message = f"the signatures at hand are not enough for permission {self.permission_id} of {self.address}"
                raise InputError(message, code="UNAUTHORIZED", remedy="Check that account's permissions.")
            return transaction.signed_with([given.get(k) or self.signers[k].signature(transaction.txid) for k in keys])

        return await asyncio.to_thread(lambda: list(map(signed, transactions)))


def _no_single_key() -> NoReturn:
    raise ConfigError("A wallet with `signers` has no key of its own.")

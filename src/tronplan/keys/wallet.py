"""An account that can pay, and the way to its key."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from tronplan.errors import ConfigError
from tronplan.keys.signer import Signer
from tronplan.ledger.accounts import Account
from tronplan.model.intent import SigningKey, key_id
from tronplan.model.plan import Failure
from tronplan.tron import permit2
from tronplan.tron.address import Address
from tronplan.tron.crypto import recover
from tronplan.tron.transaction import TYPE_NUMBERS, Operation, Transaction
from tronplan.tvm.state import Permission


@dataclass
class Wallet:
    name: str
    address: Address  # The account that pays.
    key_address: Address  # Another one, where an active permission signs for the account.
    permission_id: int = 0
    open_signer: Callable[[], Signer] | None = None  # None if the key is locked: the wallet can then only simulate.
    is_watch_only: bool = False  # Its key is not on this machine, so `key_address` is a guess.
    has_only_xpub: bool = False
    range_id: str | None = None  # The `key_id` of the range that it was derived in.

    @property
    def key(self) -> SigningKey:
        address = None if self.is_watch_only else self.key_address
        return SigningKey(wallet=self.name, permission_id=self.permission_id, address=address)

    @property
    def has_own_key(self) -> bool:
        """A contract knows nothing of permissions, so only the account's own key can sign a permit."""
        return self.key_address == self.address and not self.is_watch_only

    @property
    def key_ids(self) -> list[str]:
        """Each `key_id` that its key answers to, the most exact last."""
        return [*dict.fromkeys([str(self.address), f"{self.address}/{self.permission_id}", self.key_id])]

    @property
    def key_id(self) -> str:
        return key_id(self.address, self.key)

    @property
    def queue_key_id(self) -> str:
        """What a worker must hold to sign for it."""
        return self.range_id or self.key_id

    @property
    def keys(self) -> list["Wallet"]:
        """The single keys here that sign for it."""
        return [self]

    def _lack_of_weight(self, permission: Permission, where: str) -> str | None:
        if self.is_watch_only or permission.weights.get(self.key_address, 0) >= permission.threshold:
            return None
        return f"the key of {self.key_address} cannot sign alone under {where}"

    @property
    def _remedy_for_weight(self) -> str | None:
        return None

    def cannot_sign(
        self, account: Account | None, operations: Iterable[Operation] = (), *, with_others: bool = False
    ) -> Failure | None:
        """Why a node would refuse its signature. Finding that out by sending takes over a minute."""
        permission = account.permission(self.address, self.permission_id) if account else None
        where = f"permission {self.permission_id} of {self.address}"
        cause, remedy = None, f"Check the key, the permission_id and the `signers` of the wallet {self.name}."
        if permission is None:
            cause = f"there is no {where}"
        elif not with_others and (lack := self._lack_of_weight(permission, where)):
            cause, remedy = lack, self._remedy_for_weight or remedy
        elif self.permission_id:
            for kind in {type(operation) for operation in operations}:
                if not int.from_bytes(permission.operations, "little") >> TYPE_NUMBERS[kind] & 1:
                    cause = f"{where} does not allow a {kind.__name__}"
        return Failure(error="UNAUTHORIZED", message=cause, remedy=remedy) if cause else None

    @cached_property
    def _signer(self) -> Signer:
        if self.has_only_xpub:
            raise ConfigError(
                f"The wallet {self.name.partition('/')[0]} has only an xpub here, which can watch but not sign.",
                remedy="Start `tronplan worker`, with the same database, where its recovery phrase and the key of any "
                "sponsor are. Then try again.",
            )
        if self.is_watch_only:
            raise ConfigError(
                f"The wallet {self.name} has no key here, and no worker with its key is running.",
                remedy="Start `tronplan worker` where its key is, with the same database. To collect signatures from "
                f"elsewhere instead, put `signers = []` under [wallets.{self.name}], and make the plan again.",
            )
        if self.open_signer is None:
            raise ConfigError(
                f"The key of the wallet {self.name} is locked.", remedy="Set TRONPLAN_PASSPHRASE, and try again."
            )
        return self.open_signer()

    async def unlock(self) -> None:
        await asyncio.to_thread(lambda: self._signer)

    async def sign(self, transactions: list[Transaction], account: Account | None = None) -> list[Transaction]:
        return await asyncio.to_thread(lambda: [each.signed_with([self.signature(each.txid)]) for each in transactions])

    async def sign_permit(self, operation: Operation, digest: bytes) -> Operation:
        return permit2.signed(operation, await asyncio.to_thread(self.signature, digest))

    def signature(self, digest: bytes) -> bytes:
        """Verified. It may block."""
        signer = self._signer
        try:
            signature = bytes(signer.sign(digest))
        except Exception as error:  # A user's own signer. Its text is left out, since it could hold a secret.
            raise ConfigError(f"The signer of the wallet {self.name} failed with {type(error).__name__}.") from None
        if len(signature) != 65 or recover(digest, signature) != self.key_address:
            raise ConfigError(f"The signer of the wallet {self.name} did not sign as {self.key_address}.")
        return signature

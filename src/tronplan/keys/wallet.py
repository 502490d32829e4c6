"""An account that can pay, and the way to its key."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from tronplan.errors import ConfigError
from tronplan.keys.signer import Signer
from tronplan.tron.address import Address
from tronplan.tron.crypto import recover
from tronplan.tron.transaction import Transaction


@dataclass
class Wallet:
    name: str
    address: Address  # The account that pays.
    key_address: Address  # Another one, where an active permission signs for the account.
    permission_id: int = 0
    open_signer: Callable[[], Signer] | None = None  # None if the key is locked: the wallet can then only simulate.

    @cached_property
    def _signer(self) -> Signer:
        if self.open_signer is None:
            raise ConfigError(
                f"The key of the wallet {self.name} is locked.", remedy="Set TRONPLAN_PASSPHRASE, and try again."
            )
        return self.open_signer()

    async def unlock(self) -> None:
        await asyncio.to_thread(lambda: self._signer)

    async def sign(self, transactions: list[Transaction]) -> list[Transaction]:
        return await asyncio.to_thread(lambda: [self._sign(transaction) for transaction in transactions])

    def _sign(self, transaction: Transaction) -> Transaction:
        signer = self._signer
        try:
            signature = bytes(signer.sign(transaction.txid))
        except Exception as error:  # A user's own signer. Its text is left out, since it could hold a secret.
            raise ConfigError(f"The signer of the wallet {self.name} failed with {type(error).__name__}.") from None
        if len(signature) != 65 or recover(transaction.txid, signature) != self.key_address:
            raise ConfigError(f"The signer of the wallet {self.name} did not sign as {self.key_address}.")
        return transaction.signed_with([signature])

"""The numbered addresses of one recovery phrase, such as `deposits/17`.

Each is derived when it is first needed, and is then kept in memory. None is kept on disk, where it could be changed.
"""

import re
import threading
from collections.abc import Sequence
from functools import partial

from tronplan.errors import InputError
from tronplan.keys.derivation import Derivation
from tronplan.keys.wallet import Wallet
from tronplan.tron.address import Address

KEY_ID_PREFIX = "phrase-"


class AddressRange:
    def __init__(self, name: str, count: int, derivation: Derivation) -> None:
        self.name, self.count, self._derivation = name, count, derivation
        self.is_watch_only, self.can_sign = derivation.is_watch_only, derivation.open_phrase is not None
        self._first: list[Address] = []  # From index 0, with no gap.
        self._indexes: dict[Address, int] = {}
        self._extending = threading.Lock()

    @property
    def key_id(self) -> str:
        """What a worker holds to sign for any of them. Neither the name nor the count is part of it."""
        return KEY_ID_PREFIX + self._derivation.id

    @property
    def xpub(self) -> str | None:
        return self._derivation.xpub

    def with_count(self, count: int) -> "AddressRange":
        return self if count == self.count else AddressRange(self.name, count, self._derivation)

    def address(self, index: int) -> Address:
        if not 0 <= index < self.count:
            raise self._no_such_index()
        if index < len(self._first):
            return self._first[index]
        address = self._derivation.address(index)
        self._indexes[address] = index
        return address

    def addresses(self) -> Sequence[Address]:
        """The first call takes seconds for 100,000, so keep it off the event loop."""
        self._extend(until=None)
        return tuple(self._first)

    def index_of(self, address: Address) -> int | None:
        """The first search for an address that is not here derives them all."""
        if address not in self._indexes:
            self._extend(until=address)
        return self._indexes.get(address)

    def known_index(self, address: Address) -> int | None:
        """Among the addresses that have been derived so far."""
        return self._indexes.get(address)

    def wallet(self, index: int) -> Wallet:
        address = self.address(index)
        open_signer = partial(self._derivation.signer, index) if self.can_sign else None
        return Wallet(
            f"{self.name}/{index}",
            address,
            address,
            0,
            open_signer,
            has_only_xpub=self.is_watch_only,
            range_id=self.key_id,
        )

    def numbered(self, number: str) -> Wallet:
        """By what follows the slash in its name."""
        if not re.fullmatch(r"0|[1-9][0-9]{0,9}", number):
            raise self._no_such_index()
        return self.wallet(int(number))

    def _extend(self, until: Address | None) -> None:
        while len(self._first) < self.count and until not in self._indexes:
            with self._extending:
                if len(self._first) < self.count:
                    self._first.append(self.address(len(self._first)))

    def _no_such_index(self) -> InputError:
        return InputError(
            f"{self.name} has the wallets {self.name}/0 to {self.name}/{self.count - 1}; name one of them"
        )

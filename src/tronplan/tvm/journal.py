"""What one transaction has written so far, over a state that it only reads. A failed frame takes its part back."""

from collections.abc import Hashable
from typing import Any, TypeVar

from tronplan.tron.address import ZERO_ADDRESS, Address
from tronplan.tron.chain import Log
from tronplan.tvm.faults import Unsupported
from tronplan.tvm.state import Contract, State

Transfer = tuple[Address, Address, int]  # From, to, sun.
Mark = tuple[int, int, int]

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")
_UNSET = object()
_ROW_MASK = 2**128 - 1


class Journal:
    def __init__(self, state: State) -> None:
        self.state = state
        self.balances: dict[Address, int] = {}
        self.slots: dict[tuple[Address, int], int] = {}
        self.transient: dict[tuple[Address, int], int] = {}
        self.new_accounts: dict[Address, bool] = {}
        self.new_contracts: dict[Address, Contract] = {}
        self.self_destructed: dict[Address, bool] = {}  # True where the contract is to be deleted.
        self.logs: list[Log] = []
        self.transfers: list[Transfer] = []
        self._undo: list[tuple[dict[Any, Any], Any, Any]] = []
        self._old_contracts: dict[Address, Contract | None] = {}
        self._slot_of_row: dict[tuple[Address, int], int] = {}

    def mark(self) -> Mark:
        return len(self._undo), len(self.logs), len(self.transfers)

    def roll_back(self, mark: Mark) -> None:
        writes, logs, transfers = mark
        while len(self._undo) > writes:
            table, key, before = self._undo.pop()
            if before is _UNSET:
                del table[key]
            else:
                table[key] = before
        del self.logs[logs:], self.transfers[transfers:]

    def write(self, table: dict[_Key, _Value], key: _Key, value: _Value) -> None:
        self._undo.append((table, key, table.get(key, _UNSET)))
        table[key] = value

    def exists(self, address: Address) -> bool:
        if address in self.new_accounts or self._old_contracts.get(address):
            return True
        return self.state.exists(address)

    def open_account(self, address: Address) -> None:
        self.write(self.new_accounts, address, True)
        self.write(self.balances, address, 0)

    def balance(self, address: Address) -> int:
        return self.balances[address] if address in self.balances else self.state.balance(address)

    def move(self, sender: Address, recipient: Address, amount_sun: int) -> None:
        if amount_sun:
            self.write(self.balances, sender, self.balance(sender) - amount_sun)
            self.write(self.balances, recipient, self.balance(recipient) + amount_sun)
            self.transfers.append((sender, recipient, amount_sun))

    def burn_balance(self, address: Address) -> None:
        """Recorded as a transfer to the zero address, so that the transfers still explain every balance."""
        if amount_sun := self.balance(address):
            self.write(self.balances, address, 0)
            self.transfers.append((address, ZERO_ADDRESS, amount_sun))

    def contract(self, address: Address) -> Contract | None:
        if address in self.new_contracts:
            return self.new_contracts[address]
        if address not in self._old_contracts:
            self._old_contracts[address] = None if address in self.new_accounts else self.state.contract(address)
        return self._old_contracts[address]

    def is_contract(self, address: Address) -> bool:
        return bool(self.contract(address)) or (address not in self.new_accounts and self.state.is_contract(address))

    def code(self, address: Address) -> bytes:
        contract = self.contract(address)
        return contract.code if contract else b""

    def load(self, address: Address, slot: int) -> int:
        self._claim_row(address, slot)
        value = self.slots.get((address, slot))
        if value is not None:
            return value
        return 0 if address in self.new_contracts else self.state.storage(address, slot)

    def is_present(self, address: Address, slot: int) -> bool:
        """Any write makes a slot present until the transaction ends, even a write of zero."""
        return (address, slot) in self.slots or self.load(address, slot) != 0

    def store(self, address: Address, slot: int, value: int) -> None:
        self._claim_row(address, slot)
        self.write(self.slots, (address, slot), value)

    def _claim_row(self, address: Address, slot: int) -> None:
        """A version-0 contract keys its rows by half of the slot, and releases of java-tron differ on a clash."""
        if self._slot_of_row.setdefault((address, slot & _ROW_MASK), slot) != slot:
            contract = self.contract(address)
            if contract is None or contract.version != 1:
                raise Unsupported(f"{address} touches two storage slots that share their low 128 bits")

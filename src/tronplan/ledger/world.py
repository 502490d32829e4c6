"""A layer of writes over a source. Layers nest, and one that is not absorbed is simply dropped."""

from tronplan.ledger.accounts import Account, Delegation, Pool, Source
from tronplan.tron.address import Address
from tronplan.tron.transaction import Resource
from tronplan.tvm.state import Contract


class World(Source):
    """It keeps only what was written to it, never what it read, so its source may change underneath it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.balances: dict[Address, int] = {}
        self.accounts: dict[Address, Account | None] = {}  # None is a deleted account.
        self.contracts: dict[Address, Contract | None] = {}
        self.slots: dict[tuple[Address, int], int] = {}  # Zero is an absent slot.
        self.pools: dict[Resource, Pool] = {}
        self.delegations: dict[tuple[Address, Address, Resource], Delegation] = {}
        self.rewards: dict[Address, int] = {}
        self.wiped: set[Address] = set()  # Deleted contracts, whose storage in the source no longer counts.

    def absorb(self, child: "World") -> None:
        for address in child.wiped:
            self._wipe(address)
        self.balances.update(child.balances)
        self.accounts.update(child.accounts)
        self.contracts.update(child.contracts)
        self.slots.update(child.slots)
        self.pools.update(child.pools)
        self.delegations.update(child.delegations)
        self.rewards.update(child.rewards)

    def delete_contract(self, address: Address) -> None:
        self.accounts[address] = self.contracts[address] = None
        self.balances[address] = 0
        self._wipe(address)

    def _wipe(self, address: Address) -> None:
        self.wiped.add(address)
        for key in [key for key in self.slots if key[0] == address]:
            del self.slots[key]

    def exists(self, address: Address) -> bool:
        return self.accounts[address] is not None if address in self.accounts else self.source.exists(address)

    def balance(self, address: Address) -> int:
        return self.balances[address] if address in self.balances else self.source.balance(address)

    def account(self, address: Address) -> Account | None:
        return self.accounts[address] if address in self.accounts else self.source.account(address)

    def contract(self, address: Address) -> Contract | None:
        return self.contracts[address] if address in self.contracts else self.source.contract(address)

    def is_contract(self, address: Address) -> bool:
        return self.contracts[address] is not None if address in self.contracts else self.source.is_contract(address)

    def storage(self, address: Address, slot: int) -> int:
        value = self.slots.get((address, slot))
        if value is not None:
            return value
        return 0 if address in self.wiped else self.source.storage(address, slot)

    def block_id(self, number: int) -> bytes:
        return self.source.block_id(number)

    def pool(self, resource: Resource) -> Pool:
        return self.pools[resource] if resource in self.pools else self.source.pool(resource)

    def reward_sun(self, address: Address) -> int:
        return self.rewards[address] if address in self.rewards else self.source.reward_sun(address)

    def delegation(self, owner: Address, receiver: Address, resource: Resource) -> Delegation:
        key = (owner, receiver, resource)
        return self.delegations[key] if key in self.delegations else self.source.delegation(owner, receiver, resource)

"""The records that billing reads: accounts, their stake and usage, and the network's totals."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

from tronplan.tron.address import Address
from tronplan.tron.transaction import Resource
from tronplan.tvm.state import Permission, State

WINDOW_SLOTS = 28_800
# The transaction types that a new account's active permission allows.
_DEFAULT_OPERATIONS = bytes.fromhex("7fff1fc0033efb0f").ljust(32, b"\0")


@dataclass(frozen=True, slots=True)
class Meter:
    """One account's stake in one resource, and its usage as stored at `used_at_slot`."""

    staked_sun: int = 0  # Its own Stake 2.0 that is not delegated out.
    legacy_staked_sun: int = 0  # Its own Stake 1.0.
    delegated_in_sun: int = 0
    delegated_out_sun: int = 0
    usage: int = 0
    used_at_slot: int = 0
    window_millislots: int = WINDOW_SLOTS * 1000
    legacy_delegated_out_sun: int = 0

    @property
    def usable_stake_sun(self) -> int:
        return self.staked_sun + self.legacy_staked_sun + self.delegated_in_sun

    @property
    def owned_stake_sun(self) -> int:
        return self.staked_sun + self.legacy_staked_sun + self.delegated_out_sun + self.legacy_delegated_out_sun


@dataclass(frozen=True, slots=True)
class Unstaking:
    """TRX that gives neither a resource nor votes any more, and can be withdrawn from `ends_ms` on."""

    resource: Resource
    amount_sun: int
    ends_ms: int


@dataclass(frozen=True, slots=True)
class Account:
    """An account's record but for its TRX balance, which a node serves more cheaply by itself."""

    energy: Meter = Meter()
    bandwidth: Meter = Meter()
    free_usage: int = 0
    free_used_at_slot: int = 0
    is_contract: bool = False
    created_ms: int = 0
    last_operation_ms: int = 0
    permissions: tuple[Permission, ...] = ()  # With none, the account's own key signs alone.
    trc10: Mapping[int, int] = field(default_factory=dict)
    unstaking: tuple[Unstaking, ...] = ()
    votes: tuple[tuple[Address, int], ...] = ()  # A producer may stand twice.
    claimed_ms: int = 0  # When it last claimed its rewards.
    is_producer: bool = False  # It can be voted for.

    @classmethod
    def opened(cls, address: Address, time_ms: int) -> "Account":
        """A plain account as a node creates it, with its own key as owner and as active."""
        owner = Permission(0, 1, {address: 1}, name="owner")
        active = Permission(2, 1, {address: 1}, _DEFAULT_OPERATIONS, "active")
        return cls(created_ms=time_ms, permissions=(owner, active))

    def permission(self, address: Address, permission_id: int) -> Permission | None:
        """`address` is this account's own."""
        default = Permission(0, 1, {address: 1}, name="owner") if permission_id == 0 else None
        return next((permission for permission in self.permissions if permission.id == permission_id), default)

    @property
    def voting_power_sun(self) -> int:
        """A vote takes a whole TRX of it."""
        return self.energy.owned_stake_sun + self.bandwidth.owned_stake_sun

    def withdrawable_sun(self, time_ms: int) -> int:
        return sum(entry.amount_sun for entry in self.unstaking if entry.ends_ms <= time_ms)

    def meter(self, resource: Resource) -> Meter:
        return self.energy if resource == "energy" else self.bandwidth

    def with_meter(self, resource: Resource, meter: Meter) -> "Account":
        return replace(self, energy=meter) if resource == "energy" else replace(self, bandwidth=meter)


@dataclass(frozen=True, slots=True)
class Pool:
    """The whole network's daily supply of one resource, and the whole TRX staked for it."""

    limit: int
    weight_trx: int


@dataclass(frozen=True, slots=True)
class Delegation:
    """What one account has delegated to another, of one resource."""

    unlocked_sun: int = 0
    locked_sun: int = 0
    locked_until_ms: int = 0

    def at(self, time_ms: int) -> "Delegation":
        """With a lock that has ended taken off."""
        return self if self.locked_until_ms >= time_ms else Delegation(self.unlocked_sun + self.locked_sun)


class Source(State, Protocol):
    """Everything that applying a transaction reads."""

    def account(self, address: Address) -> Account | None:
        """Dear on a fork: ask only about those who pay or stake. For others, `exists` and `balance` will do."""

    def pool(self, resource: Resource) -> Pool: ...

    def delegation(self, owner: Address, receiver: Address, resource: Resource) -> Delegation: ...

    def reward_sun(self, address: Address) -> int:
        """What its votes have earned, and it has not claimed yet."""

    def token_balance(self, address: Address, token_id: int) -> int:
        account = self.account(address)
        return account.trc10.get(token_id, 0) if account else 0

    def permission(self, address: Address, permission_id: int) -> Permission | None:
        account = self.account(address)
        return account.permission(address, permission_id) if account else None

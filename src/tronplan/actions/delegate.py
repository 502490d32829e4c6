"""Let another account use the energy or bandwidth of some stake. The TRX and its votes stay the wallet's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from tronplan.actions.diagnosis import StepFailed
from tronplan.actions.staking import DelegationRequest, Staker, StakeStep, short_of_stake
from tronplan.ledger import resources
from tronplan.model.clock import time_text
from tronplan.model.intent import Asset
from tronplan.model.market import HOUR_SECONDS
from tronplan.model.plan import Token
from tronplan.model.request import Spelt, scaled
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX, trx_text
from tronplan.tron.chain import BLOCK_MS
from tronplan.tron.transaction import Operation, Resource, resource_code

_BLOCKS_AN_HOUR = HOUR_SECONDS * 1000 // BLOCK_MS
_LONGEST_LOCK_BLOCKS = 365 * 24 * _BLOCKS_AN_HOUR  # No network may allow more.
_MOST_OWN_BYTES = 600  # Of a delegation with five signatures.


class DelegateRequest(DelegationRequest):
    lock_blocks: Annotated[
        int | None, Spelt("lock_hours"), scaled(_BLOCKS_AN_HOUR, 0, _LONGEST_LOCK_BLOCKS), "Default: no lock"
    ] = None


class Delegate(StakeStep):
    request = DelegateRequest

    action: str = "delegate"
    to: Address
    resource: Resource
    units: int | None = None
    lock_blocks: int | None = None

    @property
    def named_recipient(self) -> Address:
        return self.to

    @property
    def binds(self) -> Resource:
        return self.resource

    @property
    def commitment(self) -> str | None:
        return f"locks a delegation for {self._lock_text}" if self.lock_blocks else None

    @property
    def _lock_text(self) -> str:
        hours = (self.lock_blocks or 0) / _BLOCKS_AN_HOUR
        return f"{hours:g} hour{'s' * (hours != 1)}"

    def describe(self, amount: str, tokens: Mapping[Asset, Token]) -> str:
        what = f"{self.units:,} {self.resource} ({amount})" if self.units else f"the {self.resource} of {amount}"
        return f"delegate {what} to {self.to}" + (f", locked for {self._lock_text}" if self.lock_blocks else "")

    def amount_for(self, staker: Staker) -> int | None:
        pool = staker.state.pool(self.resource)
        if self.units:
            return resources.stake_for(self.units, pool)
        if self.amount != "all":
            return None
        # Rented resources are left out, so that it is the same whatever the plan rents.
        slot = resources.slot_of(staker.time_ms)
        meter = replace(staker.account.meter(self.resource), delegated_in_sun=0)
        meter = resources.spend(meter, _MOST_OWN_BYTES if self.resource == "bandwidth" else 0, slot)
        return resources.delegatable_sun(meter, pool, slot) // SUN_PER_TRX * SUN_PER_TRX

    def operation(self, amount: int, staker: Staker) -> Operation:
        self._require_stake(amount, staker)
        self.require_a_whole_trx(amount)
        # Read before the receiver is judged, so that a fork fetches both in one round.
        locked_until_ms = staker.state.delegation(staker.address, self.to, self.resource).locked_until_ms
        if (receiver := staker.state.account(self.to)) is None:
            message = f"{self.to} has never been activated, so it cannot be delegated to"
            raise StepFailed("ACCOUNT_NOT_ACTIVATED", message, "Send it some TRX in an earlier step.")
        if receiver.is_contract:
            raise StepFailed("INVALID_ADDRESS", f"{self.to} is a contract, which cannot be delegated to")
        if self.lock_blocks:
            self._require_possible_lock(self.lock_blocks, locked_until_ms, staker)
        return wire.DelegateResourceContract(
            owner_address=staker.address,
            receiver_address=self.to,
            resource=resource_code(self.resource),
            balance=amount,
            lock=bool(self.lock_blocks),
            lock_period=self.lock_blocks or 0,
        )

    def _require_stake(self, amount_sun: int, staker: Staker) -> None:
        meter, pool = staker.account.meter(self.resource), staker.state.pool(self.resource)
        free_sun = resources.delegatable_sun(meter, pool, resources.slot_of(staker.time_ms))
        if amount_sun > free_sun or not meter.staked_sun:
            message = f"the wallet can delegate {trx_text(free_sun)} of stake for {self.resource}"
            message = f"needs {trx_text(amount_sun)}; {message}" if amount_sun else message
            if used_sun := meter.staked_sun - free_sun:
                message += f". Another {trx_text(used_sun)} is tied up by what it used in the last 24 hours"
            raise short_of_stake(message, "Stake more in an earlier step, or delegate less.")

    def _require_possible_lock(self, blocks: int, locked_until_ms: int, staker: Staker) -> None:
        if blocks > (most := staker.chain["getMaxDelegateLockPeriod"]):
            message = f"the network allows a lock of at most {most / _BLOCKS_AN_HOUR:g} hours"
            raise StepFailed("VALIDATION_ERROR", message, "Lower lock_hours.")
        if staker.time_ms + blocks * BLOCK_MS < locked_until_ms:
            message = f"a new lock must not end before the one for {self.to}, at {time_text(locked_until_ms)}"
            raise StepFailed("VALIDATION_ERROR", message, "Raise lock_hours, or leave it out.")

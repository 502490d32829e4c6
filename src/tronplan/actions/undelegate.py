"""Take back stake that was delegated. What the receiver has used of it comes back used."""

from collections.abc import Mapping

from tronplan.actions.staking import DelegationRequest, Staker, StakeStep, short_of_stake
from tronplan.ledger.accounts import Delegation
from tronplan.ledger.resources import stake_for
from tronplan.model.clock import time_text
from tronplan.model.intent import Asset
from tronplan.model.plan import Token
from tronplan.tron import transaction
from tronplan.tron.address import Address
from tronplan.tron.amounts import trx_text
from tronplan.tron.transaction import Operation, Resource

_DRIFT_PERCENT = 2  # How much more stake the same units may take than when they were delegated.


class Undelegate(StakeStep):
    request = DelegationRequest

    action: str = "undelegate"
    to: Address
    resource: Resource
    units: int | None = None

    def describe(self, amount: str, tokens: Mapping[Asset, Token]) -> str:
        what = f"{self.units:,} {self.resource} ({amount})" if self.units else f"the {self.resource} of {amount}"
        return f"take back {what} from {self.to}"

    def _delegation(self, staker: Staker) -> Delegation:
        return staker.state.delegation(staker.address, self.to, self.resource).at(staker.time_ms)

    def amount_for(self, staker: Staker) -> int | None:
        free_sun = self._delegation(staker).unlocked_sun
        if self.units:
            stake_sun = stake_for(self.units, staker.state.pool(self.resource))
            return min(stake_sun, free_sun) if stake_sun * 100 <= free_sun * (100 + _DRIFT_PERCENT) else stake_sun
        return free_sun if self.amount == "all" else None

    def operation(self, amount: int, staker: Staker) -> Operation:
        held = self._delegation(staker)
        if not 0 < amount <= held.unlocked_sun:
            message = f"{self.to} has {trx_text(held.unlocked_sun)} of stake for {self.resource} that can be taken back"
            if held.locked_sun:
                message += f", and {trx_text(held.locked_sun)} that is locked until {time_text(held.locked_until_ms)}"
            raise short_of_stake(message, "Check the address, the resource_type and the amount.")
        return transaction.undelegate(staker.address, self.to, self.resource, amount)

"""Begin to take TRX out of stake. It can be withdrawn after the network's wait."""

from collections.abc import Mapping

from tronplan.actions.common import Label, Reference
from tronplan.actions.diagnosis import StepFailed
from tronplan.actions.staking import StakeAmount, StakedFor, Staker, StakeStep, short_of_stake
from tronplan.ledger.staking import MAX_UNSTAKING
from tronplan.model.clock import time_text
from tronplan.model.intent import Asset
from tronplan.model.plan import Token
from tronplan.model.request import Request
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.amounts import trx_text
from tronplan.tron.transaction import Operation, Resource, resource_code


class UnstakeRequest(Request):
    amount: StakeAmount
    resource: StakedFor
    reference: Reference = None
    label: Label = None


class Unstake(StakeStep):
    request = UnstakeRequest

    action: str = "unstake"
    resource: Resource

    @property
    def commitment(self) -> str:
        return "unstakes TRX, which then earns nothing while it waits"

    def describe(self, amount: str, tokens: Mapping[Asset, Token]) -> str:
        return f"unstake {amount} from {self.resource}"

    def amount_for(self, staker: Staker) -> int | None:
        return staker.account.meter(self.resource).staked_sun if self.amount == "all" else None

    def operation(self, amount: int, staker: Staker) -> Operation:
        meter = staker.account.meter(self.resource)
        if not 0 < amount <= meter.staked_sun:
            message = f"the wallet has {trx_text(meter.staked_sun)} staked for {self.resource} that it can unstake"
            if lent_sun := meter.delegated_out_sun:
                raise short_of_stake(f"{message}, and {trx_text(lent_sun)} delegated", "Undelegate that first.")
            raise short_of_stake(message, "Check the amount and the resource_type.")
        waits = [entry.ends_ms for entry in staker.account.unstaking if entry.ends_ms > staker.time_ms]
        if len(waits) >= MAX_UNSTAKING:
            message = f"{MAX_UNSTAKING} unstakes are waiting already, which is the most that the network allows"
            raise StepFailed("VALIDATION_ERROR", message, f"The first of them ends at {time_text(min(waits))}.")
        code = resource_code(self.resource)
        return wire.UnfreezeBalanceV2Contract(owner_address=staker.address, unfreeze_balance=amount, resource=code)

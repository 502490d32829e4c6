"""Stake TRX for energy or bandwidth, and for voting power."""

from collections.abc import Mapping

from tronplan.actions.common import Label, Reference
from tronplan.actions.staking import StakeAmount, StakedFor, Staker, StakeStep
from tronplan.model.intent import Asset
from tronplan.model.plan import Token
from tronplan.model.request import Request
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.amounts import SUN_PER_TRX
from tronplan.tron.transaction import Operation, Resource, resource_code


class StakeRequest(Request):
    amount: StakeAmount
    resource: StakedFor
    reference: Reference = None
    label: Label = None


class Stake(StakeStep):
    request = StakeRequest
    least_amount = SUN_PER_TRX

    action: str = "stake"
    resource: Resource

    @property
    def spends_amount(self) -> bool:
        return True

    @property
    def binds(self) -> Resource:
        return self.resource

    def describe(self, amount: str, tokens: Mapping[Asset, Token]) -> str:
        return f"stake {amount} for {self.resource}"

    def operation(self, amount: int, staker: Staker) -> Operation:
        self.require_a_whole_trx(amount)
        code = resource_code(self.resource)
        return wire.FreezeBalanceV2Contract(owner_address=staker.address, frozen_balance=amount, resource=code)

"""Put back into stake all TRX that is still unstaking. What has finished its wait is paid out."""

from collections.abc import Mapping

from tronplan.actions.diagnosis import StepFailed
from tronplan.actions.staking import PlainRequest, Staker, StakeStep
from tronplan.model.intent import Asset
from tronplan.model.plan import NOT_DUE, Token
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.transaction import Operation


class CancelUnstake(StakeStep):
    request = PlainRequest

    action: str = "cancel_unstake"

    def describe(self, amount: str, tokens: Mapping[Asset, Token]) -> str:
        return "stake again all that is unstaking"

    def operation(self, amount: int, staker: Staker) -> Operation:
        if not staker.account.unstaking:
            raise StepFailed(NOT_DUE, "nothing is unstaking", "Leave this step out.")
        return wire.CancelAllUnfreezeV2Contract(owner_address=staker.address)

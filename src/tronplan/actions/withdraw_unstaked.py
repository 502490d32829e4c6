"""Move to the balance all unstaked TRX whose wait is over."""

from collections.abc import Mapping

from tronplan.actions.diagnosis import StepFailed
from tronplan.actions.staking import PayoutStep, Staker
from tronplan.model.clock import time_text
from tronplan.model.intent import Asset
from tronplan.model.plan import NOT_DUE, Token
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.amounts import trx_text
from tronplan.tron.transaction import Operation


class WithdrawUnstaked(PayoutStep):
    action: str = "withdraw_unstaked"

    def describe(self, amount: str, tokens: Mapping[Asset, Token]) -> str:
        return "withdraw the TRX that has finished unstaking"

    def operation(self, amount: int, staker: Staker) -> Operation:
        if not staker.account.unstaking:
            raise StepFailed(NOT_DUE, "nothing is unstaking", "Unstake first, and withdraw when the wait is over.")
        first = min(staker.account.unstaking, key=lambda entry: entry.ends_ms)
        if first.ends_ms > staker.time_ms:
            message = f"the first wait, for {trx_text(first.amount_sun)}, ends only at {time_text(first.ends_ms)}"
            raise StepFailed(NOT_DUE, message, "Try again then.", due_ms=first.ends_ms)
        return wire.WithdrawExpireUnfreezeContract(owner_address=staker.address)

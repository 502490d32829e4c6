"""Move to the balance what the wallet's votes have earned."""

from collections.abc import Mapping

from tronplan.actions.diagnosis import StepFailed
from tronplan.actions.staking import PayoutStep, Staker
from tronplan.model.clock import DAY_MS, time_text
from tronplan.model.intent import Asset
from tronplan.model.plan import NOT_DUE, Token
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.transaction import Operation


class ClaimRewards(PayoutStep):
    action: str = "claim_rewards"

    def describe(self, amount: str, tokens: Mapping[Asset, Token]) -> str:
        return "claim the voting rewards"

    def operation(self, amount: int, staker: Staker) -> Operation:
        if (due_ms := staker.account.claimed_ms + DAY_MS) > staker.time_ms:
            message = f"rewards can be claimed once in 24 hours, and next at {time_text(due_ms)}"
            raise StepFailed(NOT_DUE, message, "Try again then; they are not lost.", due_ms=due_ms)
        if not staker.state.reward_sun(staker.address):
            remedy = "Try again after the network's next maintenance." if staker.account.votes else "Vote to earn some."
            raise StepFailed(NOT_DUE, "there are no rewards to claim", remedy)
        return wire.WithdrawBalanceContract(owner_address=staker.address)

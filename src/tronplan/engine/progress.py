"""Where a run stands and what comes next: plain functions of what is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from tronplan.engine.credit import is_whole
from tronplan.model.intent import Asset
from tronplan.model.plan import Failure, Forecast, Plan
from tronplan.model.results import RunStatus
from tronplan.model.run import Attempt, Bill, Fate, Outcome, Purpose, Rental, Run, SignedAhead
from tronplan.store.lines import Trace
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.transaction import Resource, Transaction
from tronplan.tron.wire_pb2 import DelegateResourceContract

MAX_ATTEMPTS = 3
NO_POSITION = "NO_POSITION"  # The failure of a return that found nothing to return.

# A node that refused the bytes for one of these, until they expired, would refuse new ones too.
LASTING_REFUSALS = ("SIGERROR", "CONTRACT_VALIDATE_ERROR", "BANDWITH_ERROR", "TOO_BIG_TRANSACTION_ERROR")


class Move(Enum):
    TAKE_TURN = auto()
    OPEN = auto()
    WAIT = auto()
    FOLLOW_RENTALS = auto()
    PROCEED = auto()
    RETURN_LOAN = auto()
    END = auto()
    SETTLE = auto()


def succeeded(attempt: Attempt | None) -> bool:
    return bool(attempt and attempt.fate.outcome and not attempt.fate.outcome.failure)


@dataclass(eq=False)
class Progress:
    plan: Plan
    run: Run

    @cached_property
    def _latest(self) -> dict[tuple[Purpose, int], Attempt]:
        ordered = sorted(self.run.attempts.values(), key=lambda attempt: attempt.attempt)
        return {(attempt.purpose, attempt.number): attempt for attempt in ordered}

    @cached_property
    def _steps(self) -> dict[int, Attempt]:
        """The latest attempt of each step that has one."""
        return {number: attempt for (purpose, number), attempt in self._latest.items() if purpose == "step"}

    def latest(self, number: int, purpose: Purpose = "step") -> Attempt | None:
        return self._latest.get((purpose, number))

    @cached_property
    def unproved(self) -> list[Attempt]:
        """Those that are followed block by block."""
        return [attempt for attempt in self.run.attempts.values() if attempt.fate.state in ("pending", "included")]

    @cached_property
    def held(self) -> list[Attempt]:
        """Exported, and in no block that we know of. Others may send them, and they are never signed anew."""
        return [attempt for attempt in self._steps.values() if attempt.fate.state == "exported"]

    @cached_property
    def valid_until_ms(self) -> int:
        """Of its exported transactions. 0 if it has none."""
        exported = (attempt for attempt in self._steps.values() if attempt.fate.collected)
        return next((Transaction.decode(attempt.signed).raw.expiration for attempt in exported), 0)

    @property
    def joint_key_id(self) -> str:
        """The run's own, since `signers` may have changed after it was planned."""
        planned = self.plan.intent.key_id
        prefix = planned.partition("+")[0] + "+"
        return next((each for each in self.run.key_ids if each.startswith(prefix)), planned)

    @cached_property
    def keys_here(self) -> tuple[Address, ...]:
        return tuple(Address.parse(each) for each in self.joint_key_id.split("+")[1:] if each)

    @property
    def undelivered(self) -> list[Rental]:
        """Those that stop it. An import after one is a wish to go on, with whatever has arrived by then."""
        before = max((each.collected.rentals_before for each in self.held), default=0)
        return [r for r in self.run.rentals if r.state == "undelivered" and (r.explicit or r.number > before)]

    def keys_for(self, attempt: Attempt) -> frozenset[Address]:
        return frozenset([*attempt.collected.by_key, *self.keys_here])

    @property
    def unsigned(self) -> list[Attempt]:
        """Those that still lack signatures."""
        quorum = self.plan.quorum
        return [each for each in self.held if quorum and quorum.weight_of(self.keys_for(each)) < quorum.threshold]

    @cached_property
    def signed_ahead(self) -> dict[int, SignedAhead]:
        return {
            each.number: SignedAhead(Transaction.decode(each.signed), each.signing.forecast.amount, self.keys_for(each))
            for each in self.held
        }

    def with_fates(self, changed: Mapping[bytes, Fate]) -> "Progress":
        attempts = {txid: replace(self.run.attempts[txid], fate=fate) for txid, fate in changed.items()}
        return Progress(self.plan, replace(self.run, attempts=self.run.attempts | attempts))

    @cached_property
    def in_flight(self) -> list[Attempt]:
        return [attempt for attempt in self.unproved if attempt.fate.state == "pending"]

    def asked_by(self, number: int) -> list[Rental]:
        """The rentals of a buy_resource step."""
        return [rental for rental in self._asked_for if rental.step == number]

    @cached_property
    def _asked_for(self) -> list[Rental]:
        return [rental for rental in self.run.rentals if rental.explicit]

    def bought_for(self, number: int) -> int:
        return sum(rental.delivered for rental in self.asked_by(number))

    @cached_property
    def completed(self) -> set[int]:
        sent = {number for number, attempt in self._steps.items() if succeeded(attempt)}
        for number in {rental.step for rental in self.run.rentals if rental.explicit}:
            if (need := self.plan.intent.steps[number - 1].rental) and is_whole(self.bought_for(number), need.amount):
                sent.add(number)
        if sent or self.run.phase != "ended":  # A run that ends with only empty steps behind it has done nothing.
            sent |= {number for number, step in enumerate(self.plan.intent.steps, 1) if step.is_empty}
        return sent

    def may_be_done(self, number: int) -> bool:
        """False only if the step has not taken effect and, as the run stands, never will."""
        if number in self.completed or self.run.phase != "ended":
            return True
        if attempt := self.latest(number):
            return not attempt.fate.is_proved or bool(attempt.fate.outcome and attempt.fate.outcome.took_effect)
        return any(rental.state != "refused" for rental in self.asked_by(number))

    @cached_property
    def next_step(self) -> int | None:
        return next(filter(self.is_to_do, range(1, len(self.plan.intent.steps) + 1)), None)

    @property
    def step_due(self) -> int:
        """The next step of a run that is not over."""
        assert self.next_step is not None
        return self.next_step

    @cached_property
    def is_sponsored(self) -> bool:
        return self.plan.intent.is_sponsored

    @property
    def goes_on(self) -> bool:
        """Past a step that fails."""
        return self.plan.intent.on_failure == "continue"

    def is_to_do(self, number: int) -> bool:
        return number not in self.completed and not (self.goes_on and number in self.failures)

    @property
    def is_complete(self) -> bool:
        return len(self.completed) == len(self.plan.intent.steps)

    @cached_property
    def failures(self) -> dict[int, Failure]:
        """By step: those on the chain, those that expired for good, those left out, and the one it stopped at."""
        attempts = self._steps
        found = {n: a.fate.outcome.failure for n, a in attempts.items() if a.fate.outcome and a.fate.outcome.failure}
        dead = {number: attempt for number, attempt in attempts.items() if attempt.fate.state == "dead"}
        if self.run.cancelled:  # Its exports were meant to expire.
            dead = {n: a for n, a in dead.items() if not a.fate.collected}
        hopeless = {n: a for n, a in dead.items() if _is_last_try(a)}
        is_over = self.run.stop or self.run.phase == "ended" or ((found or hopeless) and not self.goes_on)
        found |= {number: _expired(attempt) for number, attempt in (dead if is_over else hopeless).items()}
        found |= self.plan.left_out | {
            n: each for n, each in self.run.left_out.items() if not succeeded(attempts.get(n))
        }
        tried = self.completed | attempts.keys() | found.keys()
        untried = (number for number, _ in enumerate(self.plan.intent.steps, 1) if number not in tried)
        if (stop := self.run.stop) and (number := stop.step or next(untried, None)):
            unsent = number not in attempts or number in dead
            if unsent and number not in self.completed:
                found[number] = stop
        return {number: found[number].model_copy(update={"step": number}) for number in sorted(found)}

    @property
    def outputs(self) -> dict[int, dict[Asset, int]]:
        steps = ((number, attempt.fate.outcome) for number, attempt in self._steps.items())
        return {number: outcome.outputs for number, outcome in steps if outcome and outcome.outputs}

    def rent_sun(self, rental: Rental) -> int:
        """The run's share. A rental whose fate is unknown counts as spent."""
        if rental.bill:
            return rental.own(rental.bill.cost_sun)
        if rental.is_loan and not rental.share:
            return self._loan_sun(rental)
        if rental.state == "refused":
            return 0
        charged = rental.reply.cost_sun if rental.reply else None
        return rental.own(rental.purchase.total_sun if charged is None else charged)

    @cached_property
    def _outcomes_by_rental(self) -> dict[int, list[Outcome]]:
        found: dict[int, list[Outcome]] = {}
        for attempt in self.run.attempts.values():
            if attempt.purpose in ("delegate", "undelegate") and attempt.fate.outcome:
                found.setdefault(attempt.number, []).append(attempt.fate.outcome)
        return found

    def _outcomes(self, rental: Rental) -> list[Outcome]:
        return self._outcomes_by_rental.get(rental.number, [])

    @cached_property
    def fundings(self) -> list[Attempt]:
        """Those of its sponsor that are in a block."""
        return [each for each in self.run.attempts.values() if each.purpose == "fund" and each.fate.outcome]

    def _loan_sun(self, rental: Rental) -> int:
        """By its receipts. Until a market has said what it keeps, that and the return are as estimated."""
        outcomes, purchase, deposit = self._outcomes(rental), rental.purchase, rental.purchase.deposit
        burn_sun = sum(outcome.burn_sun for outcome in outcomes)
        if deposit and (rental.is_open or self._is_lent(rental)):
            return burn_sun + purchase.total_sun - (deposit.rent_fee_sun if outcomes else 0)
        if deposit and succeeded(self.latest(rental.number, "delegate")):
            return burn_sun + max(0, deposit.sun - sum(outcome.outputs.get(TRX, 0) for outcome in outcomes))
        return burn_sun

    def _is_lent(self, rental: Rental) -> bool:
        """It was made, and its return is in no block yet, or has failed and will be tried again."""
        if not succeeded(self.latest(rental.number, "delegate")):
            return False
        back = self.latest(rental.number, "undelegate")
        if back is None or back.fate.state == "pending":
            return True
        if outcome := back.fate.outcome:
            failed = sum(bool(each.failure) for each in self._outcomes(rental))
            return bool(outcome.failure and outcome.failure.error != NO_POSITION and failed < MAX_ATTEMPTS)
        # One that expired has cost nothing, and a deposit that is given up on is lost.
        return bool(rental.purchase.deposit) or back.attempt < 2 * MAX_ATTEMPTS

    def lent_sun(self, staker: Address, to: Address, resource: Resource) -> int:
        """The stake that it has lent, or is lending, and has yet to take back."""
        total_sun = 0
        for rental in self.run.rentals:
            if (rental.staker, rental.purchase.receiver, rental.purchase.resource) == (str(staker), to, resource):
                made = self.latest(rental.number, "delegate")
                if made and (made.fate.state == "pending" or self._is_lent(rental)):
                    operation = Transaction.decode(made.signed).operation
                    total_sun += operation.balance if isinstance(operation, DelegateResourceContract) else 0
        return total_sun

    def bills(self, *, is_final: bool) -> list[Rental]:
        """The loans that it has made for a wave, each with its cost so far."""
        own = (each for each in self.run.rentals if each.is_loan and each.share and each.is_ordered_here)
        due = (each for each in own if not (each.bill and each.bill.is_final))
        return [r.model_copy(update={"bill": Bill(cost_sun=self._loan_sun(r), is_final=is_final)}) for r in due]

    @property
    def awaited_runs(self) -> set[str]:
        """Those that have made a loan which it shares, and have not settled its cost."""
        shared = (each for each in self.run.rentals if each.is_loan and not each.is_ordered_here)
        return {each.ordered_by for each in shared if not (each.bill and each.bill.is_final)}

    @property
    def _deposits(self) -> list[Rental]:
        """Those that are out, or about to be."""
        held = (each for each in self.run.rentals if each.purchase.deposit)
        return [
            each
            for each in held
            if each.is_open or (self._is_lent(each) if each.is_ordered_here else each.delivered and not each.bill)
        ]

    @property
    def has_deposit_out(self) -> bool:
        return bool(self._deposits)

    @property
    def refund_sun(self) -> int:
        return sum(rental.own(rental.purchase.refund_sun) for rental in self._deposits)

    @cached_property
    def spent_sun(self) -> int:
        steps = (each.fate.outcome for each in self.run.attempts.values() if each.purpose in ("step", "fund"))
        return sum(outcome.burn_sun for outcome in steps if outcome) + sum(map(self.rent_sun, self.run.rentals))

    @property
    def committed_sun(self) -> int:
        """With what it will still cost to take back the user's own stake."""
        returns = (rental.purchase.total_sun - self.rent_sun(rental) for rental in self.loans_out if rental.staker)
        return self.spent_sun + sum(max(0, sun) for sun in returns)

    @property
    def trace(self) -> Trace:
        opening = self.run.opening
        assert opening is not None
        landed = [(attempt, attempt.fate.outcome) for attempt in self.run.attempts.values() if attempt.fate.outcome]
        blocks = [outcome.block for _, outcome in landed] + [rental.closed_block for rental in self.run.rentals]
        times_ms = [attempt.signing.head_ms for attempt, _ in landed if attempt.purpose == "step"]
        return Trace(max([opening.block, *blocks]), max([opening.last_operation_ms, *times_ms]))

    def forecasts(self, *, rest: bool) -> list[Forecast]:
        """What each completed step did. The others are as planned with `rest`, and otherwise nothing."""
        forecasts = list(self.plan.forecasts) if rest else [Forecast()] * len(self.plan.forecasts)
        for number in self.run.left_out:
            forecasts[number - 1] = Forecast()
        for number, attempt in self._steps.items():
            if attempt.fate.outcome and attempt.fate.outcome.took_effect:
                step = self.plan.intent.steps[number - 1]
                forecasts[number - 1] = attempt.effects(step, self.plan.intent.sender_of(step))
        return forecasts

    @property
    def loans_out(self) -> list[Rental]:
        """Those whose return is still to be signed."""
        returning = {attempt.number for attempt in self.in_flight if attempt.purpose == "undelegate"}
        return [rental for rental in self.run.rentals if rental.number not in returning and self._is_lent(rental)]

    def status(self) -> RunStatus:
        ended = self.run.phase == "ended"
        if any(attempt.purpose == "step" and (ended or attempt.fate.in_doubt) for attempt in self.in_flight):
            return "outcome_unknown"
        if self.run.phase == "parked" and not self.is_over:
            return "awaiting_signatures"
        if self.held and self.run.phase in ("parked", "ended"):
            return "cancelled" if self.run.cancelled and not (self.failures or self.run.stop) else "outcome_unknown"
        if not ended:
            return "queued" if self.run.phase == "queued" else "running"
        if self.is_complete:
            return "all_steps_completed"
        if self.run.cancelled and not self.failures:
            return "cancelled"
        return "partial_execution" if self.completed else "failed"

    @property
    def is_over(self) -> bool:
        """No further step will be signed."""
        run, has_failed = self.run, bool(self.failures) and not self.goes_on
        return run.phase == "ended" or not run.is_wanted or has_failed or self.next_step is None

    def next_move(self) -> Move:
        run, is_over = self.run, self.is_over
        if run.phase == "parked" and (self.held or not is_over):
            return Move.WAIT
        if run.phase == "queued" and not is_over:
            return Move.TAKE_TURN
        if self.in_flight:
            return Move.WAIT
        if any(rental.is_open for rental in run.rentals):
            return Move.FOLLOW_RENTALS
        # A loan is undone only once the steps are final: a step that lands again after a fork still needs it.
        is_solid_run = self.plan.intent.confirmation == "solidified" and run.phase != "ended"
        wants_finality = is_solid_run or (is_over and self.loans_out)
        if wants_finality and any(attempt.purpose == "step" for attempt in self.unproved):
            return Move.WAIT
        if not is_over:
            return Move.PROCEED if run.opening else Move.OPEN
        if self.loans_out:
            # A fork could put a rent after its return, or make a return that has failed succeed after all.
            return Move.WAIT if self.unproved and self.has_deposit_out else Move.RETURN_LOAN
        if self.held:  # It is parked, where nobody could sign a loan's return again.
            return Move.WAIT if any(attempt.purpose != "step" for attempt in self.unproved) else Move.END
        if not (self.unproved or self.awaited_runs):
            return Move.SETTLE
        return Move.WAIT if run.phase == "ended" else Move.END


def _is_last_try(attempt: Attempt) -> bool:
    return (
        attempt.attempt >= MAX_ATTEMPTS
        or attempt.fate.refusal in LASTING_REFUSALS
        or attempt.fate.collected is not None
    )


def _expired(attempt: Attempt) -> Failure:
    fate = attempt.fate
    cause = f"the node refused it ({fate.refusal}: {fate.refusal_message})" if fate.refusal else "it was in no block"
    return Failure(
        error="TRANSACTION_REJECTED" if fate.refusal else "TRANSACTION_EXPIRED",
        message=f"{cause}, and it has provably expired: nothing was spent on it",
    )

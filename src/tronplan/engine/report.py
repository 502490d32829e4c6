"""A run, as the result that users see."""

from collections import Counter
from collections.abc import Iterator

from tronplan.engine import signature_report
from tronplan.engine.loans import as_signed
from tronplan.engine.progress import NO_POSITION, Progress, succeeded
from tronplan.model.plan import Failure, Funding, Plan
from tronplan.model.results import (
    ExecutedStep,
    Execution,
    ExecutionResult,
    Preparation,
    RentalResult,
    RunStatus,
    StepStatus,
)
from tronplan.model.run import Attempt, Outcome, Rental
from tronplan.planner.report import funding_line, heading, label, order_line, rental_line
from tronplan.tron.amounts import TRX, trx_number, trx_text
from tronplan.tron.text import counted

MAX_WARNINGS = 50
NOTHING_COMPLETED = "Nothing was completed."


def execution_result(progress: Progress, explorer: str | None = None) -> ExecutionResult:
    plan, run, status = progress.plan, progress.run, progress.status()
    burned: Counter[int] = Counter()
    outcomes = [(a.number, a.fate.outcome) for a in run.attempts.values() if a.purpose == "step" and a.fate.outcome]
    for number, outcome in outcomes:
        burned[number] += outcome.burn_sun
    energy = [rental for rental in run.rentals if rental.purchase.resource == "energy"]
    own = [each for each in energy if each.purchase.receiver == plan.intent.sender or not each.explicit]
    remaining, unused = _energy_left(progress, own, sum(outcome.energy_from_stake for _, outcome in outcomes))
    execution = Execution(
        status=status,
        steps=[_step(progress, n, burned[n], explorer) for n in range(1, len(plan.intent.steps) + 1)],
        step_count=len(plan.intent.steps),
        completed_steps=len(progress.completed),
        failed_step=next(iter(progress.failures), None),
        failed_steps=list(progress.failures),
        total_energy_used=sum(outcome.energy for _, outcome in outcomes),
        total_energy_purchased=sum(each.own(each.purchase.amount) for each in energy if each.state != "refused"),
        energy_wasted=unused if run.phase == "ended" else 0,
        remaining_energy=remaining,
        total_cost_trx=trx_number(progress.spent_sun),
        total_cost_sun=progress.spent_sun,
        orders=[_rental(progress, rental) for rental in run.rentals],
        preparations=_preparations(progress),
        warnings=list(_warnings(progress))[:MAX_WARNINGS],
        final=run.settled,
    )
    fields = heading(plan, signature_report.reason(progress, status) or _reason(progress, status))
    fields["signatures"] = signature_report.signatures(progress)
    return ExecutionResult(**fields, status=status, resumed_by=run.resumed_by, execution=execution)


def _energy_left(progress: Progress, rentals: list[Rental], used: int) -> tuple[int, int]:
    """The rented energy that the wallet can still use, and how much of what was bought for these steps went unused."""
    opening = progress.run.opening
    if opening is None:
        return 0, 0
    bought = sum(rental.own(rental.delivered) for rental in rentals if not rental.is_loan)
    lent = sum(rental.own(rental.delivered) for rental in rentals if rental.is_loan)
    if progress.is_sponsored:  # Each sender's is its own, and of no use to the plan's wallet.
        return 0, min(bought, max(0, bought + lent - used))
    done = (demand for number, demand in enumerate(opening.demands, 1) if number in progress.completed)
    staked = sum(demand.leaves.get("energy", 0) for demand in done if demand.leaves)
    left = max(0, opening.energy_held + staked + bought + lent - used)
    unused = min(left, sum(each.own(each.delivered) for each in rentals if not each.explicit and not each.is_loan))
    return min(left, opening.energy_held_rented + bought), unused


def _reason(progress: Progress, status: RunStatus) -> Failure | None:
    run_id = progress.run.id
    if status == "outcome_unknown":
        return Failure(
            error="OUTCOME_UNKNOWN",
            message="A transaction was sent, and the chain has not yet shown whether it went through.",
            remedy=f"Do not retry: that could pay twice. The run keeps watching; check {run_id} again later.",
        )
    if status not in ("partial_execution", "failed"):
        return None
    fork = Failure(error="RUN_STOPPED", message="The run stopped at a failure that a fork has since undone.")
    failure = next(iter(progress.failures.values()), progress.run.stop or fork)
    if progress.goes_on and progress.run.stop:  # That is why the rest did not run.
        failure = progress.run.stop
    advice = NOTHING_COMPLETED
    if progress.completed:
        advice = "The completed steps stand: do not run the intent again."
    if progress.run.resumed_by:
        advice += f" It was resumed as {progress.run.resumed_by}."
    else:
        advice += f" Resume {run_id} to do the rest."
    return failure.model_copy(update={"remedy": f"{failure.remedy} {advice}" if failure.remedy else advice})


def _step(progress: Progress, number: int, burn_sun: int, explorer: str | None) -> ExecutedStep:
    plan, attempt, failure = progress.plan, progress.latest(number), progress.failures.get(number)
    step = plan.intent.steps[number - 1]
    sender = plan.intent.sender_of(step)
    sent = attempt if attempt and attempt.fate.state != "dead" else None
    outcome = sent.fate.outcome if sent else None
    status: StepStatus = "skipped" if progress.run.phase == "ended" else "pending"
    if number in progress.completed:
        status = "completed"
    elif sent and sent.fate.state == "exported":  # Whatever we think of it, others can still send it.
        status = "pending"
    elif failure:
        status = "failed"
    elif sent or any(rental.is_open for rental in progress.asked_by(number)):
        status = "sent"
    output = received = None
    if step.output_asset and outcome and step.output_asset in outcome.outputs:
        output = plan.tokens[step.output_asset].number(outcome.outputs[step.output_asset])
    if step.is_token_transfer and sent and outcome and not outcome.failure:
        expected = sent.signing.forecast.received(step, sender)
        received = expected if outcome.received is None else outcome.received
    is_final = attempt.fate.is_proved and status != "pending" if attempt else False
    return ExecutedStep(
        **label(plan, number, sent.effects(step, sender).amount if sent else None, received),
        status=status,
        error=failure.error if failure else None,
        message=failure.message if failure else None,
        tx_hash=sent.txid.hex() if sent else None,
        block=outcome.block if outcome else None,
        final=is_final or (attempt is None and status == "completed" and progress.run.settled),
        energy_used=outcome.energy if outcome else 0,
        bandwidth_used=outcome.bandwidth if outcome else 0,
        burn_sun=burn_sun,
        output_amount=output,
        energy_predicted=sent.signing.forecast.energy if sent else None,
        energy_by_node=sent.signing.energy_by_node if sent else None,
        explorer_url=explorer + sent.txid.hex() if explorer and sent else None,
    )


def _rental(progress: Progress, rental: Rental) -> RentalResult:
    reply, message = rental.reply, rental.reply and rental.reply.message
    if left_sun := _unreturned_sun(progress, rental):
        message = f"{trx_text(left_sun)} of stake is still delegated: it could not be taken back"
    return order_line(
        rental.purchase.model_copy(update={"amount": rental.own(rental.purchase.amount)}),
        rental.step,
        progress.rent_sun(rental),
        status=rental.state,
        order_id=rental.id,
        wave_amount=rental.purchase.amount if rental.share else None,
        deposit_sun=rental.own(deposit.sun) if (deposit := rental.purchase.deposit) else None,
        provider_order_id=reply.provider_order_id if reply else None,
        filled_by=reply.filled_by if reply else None,
        message=message or None,
    )


def _preparations(progress: Progress) -> list[Preparation]:
    if not progress.is_sponsored:
        return []
    lines = []
    for attempt in progress.fundings:
        signed, steps = attempt.signing.forecast, progress.plan.intent.steps
        funding = Funding(
            receiver=progress.plan.intent.sender_of(steps[attempt.number - 1]),
            step=attempt.number,
            amount_sun=signed.amount,
            activates=signed.activates_account,
            fee_sun=attempt.fate.outcome.burn_sun if attempt.fate.outcome else 0,
        )
        lines.append(funding_line(funding, attempt.txid.hex()))
    rentals = (rental for rental in progress.run.rentals if rental.state != "refused")
    lines += [rental_line(rental.purchase, rental.step, progress.rent_sun(rental)) for rental in rentals]
    return sorted(lines, key=lambda line: line.step)


def _warnings(progress: Progress) -> Iterator[str]:
    run = progress.run
    yield from progress.plan.repeats.values()
    if run.trouble and not run.settled:
        yield f"The run is waiting: {run.trouble.message}"
    if progress.spent_sun > progress.plan.max_cost_sun:
        yield (
            f"It cost {trx_text(progress.spent_sun)}, more than its cap of {trx_text(progress.plan.max_cost_sun)}. "
            "A signed step burns up to its fee limit if it fails, or if its energy is gone when it lands."
            + " A rental at JustLend is returned at any price."
            * any(each.purchase.deposit for each in run.rentals)
        )
    yield from _refused_returns(progress)
    yield from _stake_left_out(progress)
    for attempt in (attempt for attempt in run.attempts.values() if attempt.purpose == "step"):
        fate, signing = attempt.fate, attempt.signing
        if fate.refusal and fate.state == "pending":
            yield f"Step {attempt.number}: it is pending; a node refused it ({fate.refusal}: {fate.refusal_message})."
        if fate.replaced:
            now = _in_words(fate.outcome) if fate.outcome else "it expired" if fate.is_proved else "it is in no block"
            yield f"Step {attempt.number}: a fork replaced its block. Before, {_in_words(fate.replaced)}; now {now}."
        elif fate.state == "dead" and progress.latest(attempt.number) is not attempt:
            yield f"Step {attempt.number}: transaction {attempt.txid.hex()} provably expired, so it was signed anew."
        yield from _delivery_warnings(progress.plan, attempt)
        if signing.energy_by_node is not None:
            yield (
                f"Step {attempt.number}: the node's dry run gave {signing.energy_by_node:,} energy and our simulation "
                f"{signing.forecast.energy:,}; the fee limit allows for the larger."
            )
    for rental in run.rentals:
        purchase = rental.purchase
        if 0 < rental.delivered < purchase.amount:
            yield f"{purchase.provider} delivered {rental.delivered:,} of {purchase.amount:,} {purchase.resource}."
        yield from _loan_warnings(progress, rental)


def _refused_returns(progress: Progress) -> Iterator[str]:
    """One for each staker, whose own plans may have spent the TRX that it needs for them."""
    returns = ((r.staker, progress.latest(r.number, "undelegate")) for r in progress.run.rentals if r.staker)
    refused = [(staker, back.fate) for staker, back in returns if back and back.fate.refusal and not back.fate.outcome]
    counts = Counter(staker for staker, _ in refused)
    for staker, fate in dict(refused).items():
        advice = "" if progress.run.settled else " If it lacks TRX for their bandwidth, send it some now."
        yield (
            f"A node refuses to let {staker} take back {counted(counts[staker], 'loan')} of its stake "
            f"({fate.refusal}: {fate.refusal_message}).{advice}"
        )


def _stake_left_out(progress: Progress) -> Iterator[str]:
    """One for each staker: a sweep may leave more loans than a report has warnings."""
    left: dict[str | None, list[Rental]] = {}
    for rental in (each for each in progress.run.rentals if _unreturned_sun(progress, each)):
        left.setdefault(rental.staker, []).append(rental)
    for staker, rentals in left.items():
        total = trx_text(sum(_unreturned_sun(progress, each) for each in rentals))
        first, *others = dict.fromkeys(each.purchase.receiver for each in rentals)
        more = f" and {len(others):,} more, which `orders` names" * bool(others)
        yield f"The stake that {staker} lent could not be taken back; undelegate it yourself: {total} to {first}{more}."


def _unreturned_sun(progress: Progress, rental: Rental) -> int:
    """The stake of a loan whose return has been given up."""
    made, back = (progress.latest(rental.number, purpose) for purpose in ("delegate", "undelegate"))
    if not (rental.staker and progress.run.settled and succeeded(made)) or succeeded(back):
        return 0
    return as_signed(progress, rental).stake_sun


def _loan_warnings(progress: Progress, rental: Rental) -> Iterator[str]:
    made, back = (progress.latest(rental.number, purpose) for purpose in ("delegate", "undelegate"))
    first, now = (made.fate.replaced, made.fate.outcome) if made else (None, None)
    if made and first and (made.fate.state == "dead" or (now and now.block > first.block)):
        lender = rental.staker or rental.purchase.provider
        yield f"A fork undid the delegation from {lender}, so steps that were signed already may have burned TRX."
    deposit = rental.purchase.deposit
    if deposit and back and back.fate.refusal and not back.fate.outcome:  # It is tried without end, so nothing fails.
        yield (
            f"A node refuses the return to {rental.purchase.provider} ({back.fate.refusal}: "
            f"{back.fate.refusal_message}). If that lasts, return {deposit.stake_sun:,} sun at {deposit.contract} "
            f"yourself, before the deposit of {trx_text(deposit.sun)} is liquidated."
        )
    if not (deposit and progress.run.settled and succeeded(made)):
        return
    outcome = back.fate.outcome if back else None
    lost = f"The whole deposit of {trx_text(deposit.sun)} at {rental.purchase.provider} counts as spent"
    if outcome and outcome.failure and outcome.failure.error == NO_POSITION:
        yield f"{lost}: the position was liquidated, or returned by hand. What that refunded is in the wallet."
    elif outcome is None or outcome.failure:
        yield f"{lost}: its return failed. Return {deposit.stake_sun:,} sun at {deposit.contract} yourself, and soon."
    elif not outcome.outputs.get(TRX):
        yield f"{lost}: its return refunded nothing. The rate rose, or the wallet has rented more there by hand."


def _delivery_warnings(plan: Plan, attempt: Attempt) -> Iterator[str]:
    step, forecast, outcome = plan.intent.steps[attempt.number - 1], attempt.signing.forecast, attempt.fate.outcome
    if outcome is None or outcome.failure:
        return
    for asset, reported in forecast.misreported.items():
        if step.raw_call and not reported and asset in outcome.outputs:
            continue  # As simulated, with no Transfer event: wrapping TRX has none.
        basis = "what it delivered is reckoned from the balances in the simulation just before signing"
        if asset in forecast.outputs and asset not in outcome.outputs:
            basis = "what it delivered is not known, and no later step can use it"
        symbol = plan.tokens[asset].symbol if asset in plan.tokens else asset
        yield f"Step {attempt.number}: the events of {symbol} do not match its balances, so {basis}."
    if step.output_asset and forecast.route:
        token, minimum = plan.tokens[step.output_asset], forecast.route.minimum_out
        if (output := outcome.outputs.get(step.output_asset, minimum)) < minimum:
            yield (
                f"Step {attempt.number}: only {token.text(output)} arrived, below the minimum of "
                f"{token.text(minimum)}. The token kept a fee that it did not keep when the step was signed."
            )


def _in_words(outcome: Outcome) -> str:
    result = f"failed ({outcome.failure.error})" if outcome.failure else "succeeded"
    return f"it {result} in block {outcome.block} and burned {trx_text(outcome.burn_sun)}"

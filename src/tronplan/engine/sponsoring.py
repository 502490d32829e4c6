"""A sponsored run's preparations: first the fundings, then the rentals, and each in a block before the steps it is for.

What is lacking is found anew from the chain before every move, so nothing is repeated after a crash.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from typing import NamedTuple, TypeVar

from tronplan.engine import checks, outbox
from tronplan.engine.checks import Cost, NotYet, Stop
from tronplan.engine.credit import is_whole
from tronplan.engine.group import independent
from tronplan.engine.loans import stake_out
from tronplan.engine.outbox import Draft
from tronplan.engine.progress import LASTING_REFUSALS, MAX_ATTEMPTS, Progress
from tronplan.engine.rentals import Receiver, Renting
from tronplan.engine.supply import LAG_BLOCKS, MAX_TOP_UPS
from tronplan.engine.wave import Place, most_in_flight
from tronplan.ledger.accounts import Account
from tronplan.ledger.resources import reported_limit
from tronplan.model.plan import Failure, Forecast, Funding, PlannedRental
from tronplan.model.run import Run
from tronplan.node.fork import Fork, Key
from tronplan.planner.purchases import RentalPlan
from tronplan.planner.sponsor import Sponsor, round_steps, short_of_trx
from tronplan.runtime.runtime import Runtime
from tronplan.simulation import funding
from tronplan.simulation.script import SimulatedPass
from tronplan.simulation.simulator import Simulator
from tronplan.tron.address import Address
from tronplan.tron.transaction import Resource

Supplied = TypeVar("Supplied", Funding, PlannedRental)


class _Reading(NamedTuple):
    """Senders that wait for a rental, as they were before the round's fundings. Each is read again once it has it."""

    run: Run
    time_ms: int
    accounts: Mapping[Address, Account]


class Sponsoring:
    def __init__(self, runtime: Runtime, renting: Renting) -> None:
        self._runtime, self._renting = runtime, renting
        self._waiting_run_id: str | None = None  # It has asked for its sponsor, whose own line still had its turn.
        self._kept: _Reading | None = None
        self._slots: set[Key] = set()  # What the round in preparation reads. Known ahead, they save it a pass.
        self._read_ms = 0  # Of the oldest account in the present move's fork.

    async def next_places(self, progress: Progress) -> list[Place]:
        """The next step, and the transfers after it that may share its block. Nothing of the run is in flight."""
        intent, run = progress.plan.intent, progress.run
        if self._waiting_run_id == run.id:
            await checks.require_sponsor(self._runtime, progress)
        else:
            await checks.release_sponsor(self._runtime, progress)
        self._waiting_run_id = None
        places = _places(progress, min(intent.max_in_flight, self._round_steps(progress)))
        return list(independent(places)) or places[:1]

    def _round_steps(self, progress: Progress) -> int:
        """A round's fundings are signed together, as are its loans, and all must be sent before they expire."""
        return min(round_steps(progress.plan.intent), most_in_flight(self._runtime))

    def recall(self, progress: Progress, fork: Fork) -> None:
        """An account takes a request of its own, so of a round that is being funded only the funded are read again."""
        kept, run, self._kept, self._read_ms = self._kept, progress.run, None, fork.head.time_ms
        if not kept or kept.run.id != run.id or fork.head.time_ms > kept.time_ms + self._runtime.expiry_ms:
            return
        since = [attempt for txid, attempt in run.attempts.items() if txid not in kept.run.attempts]
        if len(run.rentals) == len(kept.run.rentals) and all(attempt.purpose == "fund" for attempt in since):
            funded = {Place(progress, attempt.number).sender for attempt in since}
            fork.take_as_read({address: each for address, each in kept.accounts.items() if address not in funded})
            self._read_ms = kept.time_ms

    async def require_caught_up(self, places: Sequence[Place], fork: Fork) -> None:
        progress, senders = places[0].progress, {place.sender for place in places}
        await fork.evaluate(lambda: [fork.account(sender) for sender in senders])
        for attempt in (each for each in progress.run.attempts.values() if each.purpose == "step"):
            if attempt.fate.outcome and (sender := Place(progress, attempt.number).sender) in senders:
                checks.require_caught_up(self._runtime, fork, sender, attempt.signing.head_ms)
        fork.expect_slots(self._slots)  # Only now, so that they are read after the accounts, which take long.
        self._slots = set()

    async def supply(self, places: Sequence[Place], simulator: Simulator, measured: SimulatedPass) -> list[Place]:
        """The first of these that lack nothing. If there are none, it has begun to prepare the round that they open."""
        progress = places[0].progress
        chosen = await self._choose(progress, simulator, measured)
        lacking = {each.purchase.receiver for each in chosen.rentals} | {each.receiver for each in _fundings(chosen)}
        if ready := list(takewhile(lambda place: place.sender not in lacking, places[: chosen.prepared_steps])):
            return ready
        if len(window := _places(progress, self._round_steps(progress))) > len(places):
            simulator = self._simulator(window, simulator)
            measured, _ = await simulator.measure()
            chosen = await self._choose(progress, simulator, measured)
            if not (chosen.rentals or chosen.fundings):  # What is worth renting for a few need not be for all.
                return list(places[:1])
            places = [Place(progress, number) for number in range(window[0].number, window[-1].number + 1)]
        await self._prepare(places, simulator, measured, chosen)
        return []

    def _simulator(self, window: Sequence[Place], of_group: Simulator) -> Simulator:
        progress, first, last = window[0].progress, window[0].number, window[-1].number
        plan, numbers = progress.plan, range(first, last + 1)
        script = self._runtime.planner.script(
            plan.intent.model_copy(update={"steps": plan.intent.steps[first - 1 : last]}),
            of_group.script.permission_id,
            first_number=first,
            routes={n: route for n in numbers if (route := plan.forecasts[n - 1].route)},
            outputs=progress.outputs,
            done={number for number in numbers if not progress.is_to_do(number)},
        )
        return Simulator(of_group.fork, replace(script, is_sponsored=True))

    async def _choose(self, progress: Progress, simulator: Simulator, measured: SimulatedPass) -> RentalPlan:
        """A provider that has refused a step which is still to do is not asked again.

        Nor is one that has left most of its orders undelivered: it would be paid for every round, within the cap.
        """
        runtime, intent = self._runtime, progress.plan.intent
        refused = (each for each in progress.run.rentals if each.state == "refused" and progress.is_to_do(each.step))
        ends = Counter((each.purchase.provider, each.state) for each in progress.run.rentals)
        failing = (name for name, _ in ends if ends[name, "undelivered"] > ends[name, "delivered"])
        exclude = frozenset(each.purchase.provider for each in refused).union(failing)
        wallet, loans_out = runtime.wallet(intent.key_id), stake_out([progress])
        sponsor = Sponsor(runtime.market, intent, simulator.script, simulator.fork, wallet, exclude, loans_out)
        return await sponsor.choose_rentals(measured, rounds=1)

    async def _prepare(
        self, places: Sequence[Place], simulator: Simulator, measured: SimulatedPass, chosen: RentalPlan
    ) -> None:
        """`places` are the simulator's steps, which it numbers in a row."""
        runtime, progress, fork, first = self._runtime, places[0].progress, simulator.fork, places[0].number
        sponsor = progress.plan.intent.sender
        limits = {
            (p.receiver, p.resource): _limit(fork, p.receiver, p.resource) for p in (r.purchase for r in chosen.rentals)
        }
        _require_new_needs(progress, places, chosen, limits, fork.head.number)
        self._slots = fork.slots_read()
        if chosen.fundings:
            waiting = {receiver: found for receiver, _ in limits if (found := fork.account(receiver))}
            self._kept = _Reading(progress.run, self._read_ms, waiting)
            self._waiting_run_id = progress.run.id
            at_least = await checks.require_sponsor(runtime, progress)
            self._waiting_run_id = None
            await fork.read_again(sponsor, at_least)
        prepared = replace(measured, forecasts=measured.forecasts[: chosen.prepared_steps])
        billed = await simulator.bill(chosen.supply(prepared, sponsor))
        refused_loan = billed.failure if billed.failure and billed.failure.error == "NO_PROVIDER" else None
        if failure := short_of_trx(sponsor, billed.sponsor_lacks_sun) or refused_loan:
            raise Stop(failure, progress)
        stop = Stop()
        for place, failure in (
            (p, each.failure) for p, each in zip(places, billed.forecasts, strict=False) if each.failure
        ):
            if progress.is_to_do(place.number) and (place.number == first or billed.has_carried_on):
                stop.add_step(progress, failure.model_copy(update={"step": place.number}))
        stop.raise_if_any()
        fundings = [_renumbered(each, places) for each in chosen.fundings_as_billed(billed)]
        rentals = [
            _renumbered(each, places) for each in (chosen.rentals if billed.failure else chosen.as_billed(billed))
        ]
        cost_sun = progress.committed_sun + sum(each.burn_sun for each in billed.forecasts)
        cost_sun += sum(each.fee_sun for each in fundings) + sum(each.purchase.total_sun for each in rentals)
        await checks.require_affordable(runtime, [Cost(progress, cost_sun, {}, first)])
        if fundings:
            await outbox.post(
                runtime, runtime.wallet(progress.plan.intent.key_id), [_draft(progress, f) for f in fundings]
            )
        elif rentals:
            await self._renting.order_many(progress, rentals, limits, progress.plan.max_cost_sun - cost_sun)


def _places(progress: Progress, most: int) -> list[Place]:
    numbers = filter(progress.is_to_do, range(progress.step_due, len(progress.plan.intent.steps) + 1))
    return [Place(progress, number) for number in islice(numbers, most)]


def _fundings(chosen: RentalPlan) -> list[Funding]:
    return [each for fundings in chosen.fundings.values() for each in fundings]


def _renumbered(supplied: Supplied, places: Sequence[Place]) -> Supplied:
    return supplied.model_copy(update={"step": places[supplied.step - places[0].number].number})


def _limit(fork: Fork, receiver: Address, resource: Resource) -> int:
    return reported_limit((fork.account(receiver) or Account()).meter(resource), fork.pool(resource), fork.chain)


def _draft(progress: Progress, needed: Funding) -> Draft:
    operation = funding.operation(progress.plan.intent.sender, needed)
    return Draft(
        progress,
        "fund",
        needed.step,
        operation,
        forecast=Forecast(amount=needed.amount_sun, activates_account=needed.activates),
    )


def _require_new_needs(
    progress: Progress, places: Sequence[Place], chosen: RentalPlan, limits: Mapping[Receiver, int], head: int
) -> None:
    """What has just arrived and is missing is put down to a node that lags. What keeps going missing fails its step."""
    stop, rentals = Stop(), progress.run.rentals
    for rental in (each for each in rentals if each.delivered and head < each.closed_block + LAG_BLOCKS):
        limit = limits.get((rental.purchase.receiver, rental.purchase.resource))
        if limit is not None and not is_whole(limit - rental.limit_before, rental.delivered):
            raise NotYet
    bought = Counter((rental.step, rental.purchase.resource) for rental in rentals if rental.delivered)
    for planned in (_renumbered(each, places) for each in chosen.rentals):
        if bought[planned.step, planned.purchase.resource] > MAX_TOP_UPS:
            message = f"{planned.purchase.resource} was rented for it {MAX_TOP_UPS + 1} times, and it still lacks some"
            stop.add_step(progress, Failure(error="DELEGATION_TIMEOUT", message=message, step=planned.step))
    for needed in (_renumbered(each, places) for each in _fundings(chosen)):
        if (attempt := progress.latest(needed.step, "fund")) is None:
            continue
        fate, has_sent_trx = attempt.fate, attempt.signing.forecast.amount
        if fate.outcome and head < fate.outcome.block + LAG_BLOCKS and (needed.activates or has_sent_trx):
            raise NotYet
        if attempt.attempt >= MAX_ATTEMPTS or (fate.refusal in LASTING_REFUSALS and needed.amount_sun == has_sent_trx):
            cause = (
                f"the node refused that ({fate.refusal}: {fate.refusal_message})"
                if fate.refusal
                else "it was not enough"
            )
            message = f"its sponsor has tried to activate or fund {needed.receiver}, and {cause}"
            stop.add_step(progress, Failure(error="TRANSACTION_REJECTED", message=message, step=needed.step))
    stop.raise_if_any()

"""Orders rentals and follows them to their end. Each is stored first, so after a crash it is never ordered again."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tronplan.engine import credit, loans
from tronplan.engine.checks import Cost, NotYet, Stop, require_not_stale
from tronplan.engine.delegations import Delegations, read_limit
from tronplan.engine.progress import Progress
from tronplan.engine.wave import Wave, trace_of
from tronplan.market.provider import ProviderError
from tronplan.model.market import OrderReply, OrderRequest
from tronplan.model.plan import Failure, PlannedRental
from tronplan.model.run import Rental, Share
from tronplan.runtime.runtime import Runtime
from tronplan.tron.amounts import trx_text
from tronplan.tron.transaction import Resource

PRICE_ROOM_PERCENT = 5
SHORT_AFTER_BLOCKS = 4  # How long after a delegation more may still come, though the provider says it has sent all.


class Order(NamedTuple):
    """A rental that is chosen, and each run's share of it."""

    planned: PlannedRental
    shares: Mapping[Progress, Share]


class Renting:
    def __init__(self, runtime: Runtime, chain_id: int) -> None:
        self._runtime, self._chain_id = runtime, chain_id
        self._node, self._providers, self._store = runtime.node, runtime.market.providers, runtime.store.rentals
        self._delegations = Delegations(runtime.node)
        self._asked_at: dict[str, float] = {}
        self._seen_count: dict[str, int] = {}  # By rental. Each new delegation has its provider asked at once.
        self._unfilled: dict[str, bool] = {}  # By the provider's last answer, it has more to deliver.

    async def order(self, orders: Sequence[Order], costs: Sequence[Cost], held: Mapping[Resource, int]) -> None:
        """One after another, stopping at the first that is not surely placed.

        With them the runs will have these `costs`. `held` is the sender's limits as already seen, since a node may lag.
        """
        self._delegations, self._asked_at, self._seen_count, self._unfilled = Delegations(self._node), {}, {}, {}
        wave = [cost.progress for cost in costs]
        wanted = list({(each.purchase.receiver, each.purchase.resource) for each, _ in orders})
        head = await self._node.head(at_least=trace_of(wave).block)  # First, so that the limits hold all before it.
        readings = await asyncio.gather(*(read_limit(self._node, *each) for each in wanted))
        limits = {each: max(limit, held.get(each[1], 0)) for each, (limit, _) in zip(wanted, readings, strict=True)}
        spare_sun = {cost.progress: (cost.progress.plan.max_cost_sun - cost.sun) // len(orders) for cost in costs}
        runs = {progress.run.id: progress.run for progress in wave}
        for planned, shares in orders:
            purchase, provider = planned.purchase, self._providers[planned.purchase.provider]
            sharing = [(runs[progress.run.id], share) for progress, share in shares.items()]
            number = 1 + max((rental.number for run, _ in sharing for rental in run.rentals), default=0)
            rooms_sun = (spare_sun[progress] * s.total // (s.end - s.start) for progress, s in shares.items())
            request = OrderRequest(
                order_id=f"{sharing[0][0].id.replace('_', '-')}-{number}",
                purchase=purchase,
                max_total_sun=purchase.total_sun + min(purchase.total_sun * PRICE_ROOM_PERCENT // 100, *rooms_sun),
                attempted_at_ms=self._runtime.clock.now_ms(),
            )
            rental = Rental(
                number=number,
                step=sharing[0][1].step,
                explicit=planned.explicit,
                request=request,
                limit_before=limits[purchase.receiver, purchase.resource],
                first_block=head.number + 1,
                waiting_since_ms=request.attempted_at_ms,
            )
            try:
                request = request.model_copy(update={"memo": await provider.prepare(request)})
                rental = rental.model_copy(update={"request": request})
            except ProviderError as error:
                rental = self._with_reply(rental, OrderReply(state="refused", message=error.message))
            require_not_stale(self._runtime, wave)
            if not await self._store.add(sharing, self._chain_id, rental, one_at_a_time=provider.one_order_at_a_time):
                raise NotYet
            if rental.state == "refused":
                break
            rental = self._with_reply(rental, await provider.place(request))
            await self._store.update(sharing[0][0], self._chain_id, rental)
            if rental.state != "placed" or planned is orders[-1].planned:
                break
            runs |= await self._runtime.store.runs.many([run.id for run, _ in sharing], runs)
            if any(runs[run.id].revision != run.revision + 2 for run, _ in sharing):
                break

    async def follow(self, wave: Wave) -> bool:
        """Learn what has become of the open rentals. True if anything changed."""
        waiting = {r.id: (progress, r) for progress in reversed(wave) for r in progress.run.rentals if r.is_open}
        wanted = {rental.id for progress in wave if progress.run.is_wanted for rental in progress.run.rentals}
        for progress, rental in waiting.values():
            if rental.is_loan:
                if not rental.is_ordered_here:  # Only the run that has its transactions knows whether it is signed.
                    return False
                await loans.lend(self._runtime, progress, rental, is_wanted=any(each.run.is_wanted for each in wave))
                return True
        head, is_changed = await self._runtime.heads.newest(), False
        asked = await asyncio.gather(*(self._ask(rental, rental.id in wanted) for _, rental in waiting.values()))
        for (progress, stored), rental in zip(waiting.values(), asked, strict=True):
            beside = None
            if rental.is_open:
                rental, beside = await self._credit(progress, rental, head.number, rental.id in wanted)
            if rental != stored:
                await self._store.update(progress.run, self._chain_id, rental, beside)
                is_changed = True
        return is_changed

    async def _ask(self, rental: Rental, is_wanted: bool, *, at_once: bool = False) -> Rental:
        provider, asked_at = self._providers.get(rental.purchase.provider), self._asked_at.get(rental.id)
        if provider is None:
            return rental
        wait_seconds = 0 if at_once else max(0.5, provider.check_interval_seconds)
        if asked_at and self._runtime.clock.monotonic_seconds() - asked_at < wait_seconds:
            return rental
        if rental.state == "placed" and rental.reply:
            return self._with_reply(rental, await provider.check(rental.request, rental.reply))
        if not is_wanted:  # `settle` may send the order again, and a stopped run has no use for it.
            return rental
        return self._with_reply(rental, await provider.settle(rental.request, rental.reply))

    def _with_reply(self, rental: Rental, reply: OrderReply) -> Rental:
        clock, provider = self._runtime.clock, self._providers[rental.purchase.provider]
        is_answer = reply.state == "placed" and reply is not rental.reply  # A failed `check` returns the last one.
        self._asked_at[rental.id] = clock.monotonic_seconds()
        is_reported = getattr(provider, "reports_delivery", False)  # Optional, since released plug-ins lack it.
        self._unfilled[rental.id] = is_answer and is_reported and reply.filled_amount is None
        if rental.state == "placed" and reply.state == "unknown":
            return rental
        newly_placed = rental.state == "unknown" and reply.state == "placed"
        since_ms = clock.now_ms() if newly_placed or rental.reply is None else rental.waiting_since_ms
        return rental.model_copy(update={"state": reply.state, "reply": reply, "waiting_since_ms": since_ms})

    async def _credit(
        self, progress: Progress, rental: Rental, head: int, is_wanted: bool
    ) -> tuple[Rental, list[Rental] | None]:
        """The rental and, if the chain or the deadline closes it, the other rentals on which that was decided."""
        assert progress.run.opening is not None
        rental = rental.model_copy(update={"first_block": rental.first_block or progress.run.opening.block + 1})
        is_late = self._runtime.clock.now_ms() > rental.waiting_since_ms + self._runtime.delivery_ms
        if (seen := await self._delegations.of(rental, head)) is None:
            return rental, None
        if len(seen) > self._seen_count.get(rental.id, 0):
            self._seen_count[rental.id] = len(seen)
            rental = await self._ask(rental, is_wanted, at_once=True)
        named_only = self._unfilled.get(rental.id, False)
        rise = 0 if named_only else await self._delegations.rise(rental, head, is_late=is_late)
        if not (rental.is_open and (seen or rise or is_late)):
            return rental, None
        last_block = max([rental.first_block, *(delivery.block for delivery in seen)])
        all_sent = credit.filled_amount(rental) is not None and head >= last_block + SHORT_AFTER_BLOCKS
        beside = await self._store.beside(self._chain_id, rental)
        found = credit.credits(rental, beside, seen, rise, named_only=named_only, final=is_late or all_sent)
        is_short = all_sent and found and credit.named_txids(rental) <= {delivery.txid for delivery in seen}
        if is_late or is_short or credit.is_whole(sum(found.values()), rental.purchase.amount):
            self._asked_at.pop(rental.id, None)  # If this cannot be stored, the provider's answer is lost with it.
            return credit.closed(rental, found, max(head, last_block)), beside
        return rental, None


def require_delivered(wave: Wave) -> None:
    stop = Stop()
    for progress, rental in ((p, rental) for p in wave for rental in p.run.rentals if rental.state == "undelivered"):
        purchase, was_placed = rental.purchase, rental.reply and rental.reply.state == "placed"
        price = "this plan's share" if rental.share else "its price"
        message = (
            f"{purchase.provider} {'did not deliver' if was_placed else 'never confirmed or delivered'} "
            f"{purchase.amount:,} {purchase.resource} in time; {price} of {trx_text(progress.rent_sun(rental))} "
            "counts as spent, and this step was not sent"
        )
        remedy = f"Ask {purchase.provider} about order {rental.id}. A resume uses what has arrived, and buys the rest."
        step = None if rental.step in progress.completed else rental.step
        stop.stopped.setdefault(
            progress, Failure(error="DELEGATION_TIMEOUT", message=message, remedy=remedy, step=step)
        )
    stop.raise_if_any()

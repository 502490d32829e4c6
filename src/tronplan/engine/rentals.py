"""Orders rentals and follows them to their end. Each is stored first, so after a crash it is never ordered again."""

import asyncio
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from tronplan.engine import credit, loans
from tronplan.engine.checks import Cost, NotYet, Stop, require_not_stale
from tronplan.engine.delegations import Delegations, read_limit
from tronplan.engine.progress import Progress
from tronplan.engine.wave import Wave, trace_of
from tronplan.market import bulk
from tronplan.market.adapter import BATCH
from tronplan.market.provider import ProviderError
from tronplan.model.market import OrderReply, OrderRequest, Purchase
from tronplan.model.plan import Failure, PlannedRental
from tronplan.model.run import Rental, Run, Share
from tronplan.runtime.runtime import Runtime
from tronplan.tron.address import Address
from tronplan.tron.amounts import trx_text
from tronplan.tron.transaction import Resource

PRICE_ROOM_PERCENT = 5
SHORT_AFTER_BLOCKS = 4  # How long after a delegation more may still come, though the provider says it has sent all.

Receiver = tuple[Address, Resource]


class Order(NamedTuple):
    """A rental that is chosen, and each run's share of it."""

    planned: PlannedRental
    shares: Mapping[Progress, Share]


class _Evidence(NamedTuple):
    """What there is to credit a rental by."""

    seen: Sequence[credit.Delivery]
    rise: int
    named_only: bool
    is_late: bool
    last_block: int
    all_sent: bool


class Renting:
    def __init__(self, runtime: Runtime, chain_id: int) -> None:
        self._runtime, self._chain_id = runtime, chain_id
        self._node, self._providers, self._store = runtime.node, runtime.market.providers, runtime.store.rentals
        self._delegations = Delegations(runtime.node)
        self._asked_at: dict[str, float] = {}
        self._seen_count: dict[str, int] = {}  # By rental. Each new delegation has its provider asked at once.
        self._unfilled: dict[str, bool] = {}  # By the provider's last answer, it has more to deliver.
        self._delivered_at_ms = 0  # A bulk order is not late while its rows keep arriving.

    async def order(self, orders: Sequence[Order], costs: Sequence[Cost], held: Mapping[Resource, int]) -> None:
        """One after another, stopping at the first that is not surely placed.

        With them the runs will have these `costs`. `held` is the sender's limits as already seen, since a node may lag.
        """
        self._forget()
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
            request = self._request(sharing[0][0], number, purchase, min(rooms_sun))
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
            if not await self._store.add(sharing, self._chain_id, [rental], one_at_a_time=self._singly([rental])):
                raise NotYet
            if rental.state == "refused":
                break
            rental = self._with_reply(rental, await provider.place(request))
            await self._store.update(sharing[0][0], self._chain_id, [rental])
            if rental.state != "placed" or planned is orders[-1].planned:
                break
            runs |= await self._runtime.store.runs.many([run.id for run, _ in sharing], runs)
            if any(runs[run.id].revision != run.revision + 2 for run, _ in sharing):
                break

    async def order_many(
        self, progress: Progress, planned: Sequence[PlannedRental], limits: Mapping[Receiver, int], spare_sun: int
    ) -> None:
        """A sponsored run's, in batches, one at each provider at a time. A provider gets no more after one not placed.

        `limits` are the receivers' as they were read just now, and `spare_sun` is what the run's cap leaves.
        """
        self._forget()
        run, head = progress.run, await self._node.head(at_least=progress.trace.block)
        first = 1 + max((rental.number for rental in run.rentals), default=0)
        requests = [self._request(run, n, p.purchase, spare_sun // len(planned)) for n, p in enumerate(planned, first)]
        places = {request.order_id: (first + at, planned[at].step) for at, request in enumerate(requests)}
        waiting = {
            name: bulk.batches(self._providers[name], [each for each in requests if each.purchase.provider == name])
            for name in {request.purchase.provider for request in requests}
        }

        def rental_of(request: OrderRequest) -> Rental:
            (number, step), purchase = places[request.order_id], request.purchase
            return Rental(
                number=number,
                step=step,
                explicit=False,
                request=request,
                limit_before=limits[purchase.receiver, purchase.resource],
                first_block=head.number + 1,
                waiting_since_ms=request.attempted_at_ms,
            )

        async def prepared(name: str) -> list[Rental]:
            now = {"attempted_at_ms": self._runtime.clock.now_ms()}
            batch = [request.model_copy(update=now) for request in waiting[name].pop(0)]
            try:
                return list(map(rental_of, await bulk.prepare_all(self._providers[name], batch)))
            except ProviderError as error:
                refusal = OrderReply(state="refused", message=error.message)
                return [self._with_reply(rental_of(request), refusal) for request in batch]

        async def placed(batch: list[Rental]) -> list[Rental]:
            name = batch[0].purchase.provider
            if batch[0].state != "refused":
                replies = await bulk.place_all(self._providers[name], [rental.request for rental in batch])
                batch = list(map(self._with_reply, batch, replies))
            if not any(rental.state == "placed" for rental in batch):
                waiting[name].clear()
            return batch

        while batches := await asyncio.gather(*(prepared(name) for name in waiting if waiting[name])):
            require_not_stale(self._runtime, [progress])
            new = [rental for batch in batches for rental in batch]
            if not await self._store.add([(run, None)], self._chain_id, new, one_at_a_time=self._singly(new)):
                raise NotYet
            answered = await asyncio.gather(*map(placed, batches))
            await self._store.update(run, self._chain_id, [rental for batch in answered for rental in batch])
            run = replace(run, revision=run.revision + 2)  # Any other write, such as a cancel, stops the next batch.
            run = replace(run, key_ids=run.key_ids | {rental.staker_key_id for rental in new if rental.staker})

    def _forget(self) -> None:
        self._delegations, self._asked_at, self._seen_count, self._unfilled = Delegations(self._node), {}, {}, {}

    def _singly(self, rentals: Sequence[Rental]) -> set[str]:
        return {name for name in {r.purchase.provider for r in rentals} if self._providers[name].one_order_at_a_time}

    def _request(self, run: Run, number: int, purchase: Purchase, room_sun: int) -> OrderRequest:
        return OrderRequest(
            order_id=f"{run.id.replace('_', '-')}-{number}",
            purchase=purchase,
            max_total_sun=purchase.total_sun + min(purchase.total_sun * PRICE_ROOM_PERCENT // 100, room_sun),
            attempted_at_ms=self._runtime.clock.now_ms(),
        )

    async def follow(self, wave: Wave) -> bool:
        """Learn what has become of the open rentals. True if anything changed."""
        waiting = {r.id: (progress, r) for progress in reversed(wave) for r in progress.run.rentals if r.is_open}
        wanted = {rental.id for progress in wave if progress.run.is_wanted for rental in progress.run.rentals}
        for progress, rental in waiting.values():
            if rental.is_loan:
                if not rental.is_ordered_here:  # Only the run that has its transactions knows whether it is signed.
                    return False
                own = loans.together(progress, [each for _, each in waiting.values() if each.is_loan])
                await loans.lend(self._runtime, progress, own, is_wanted=any(each.run.is_wanted for each in wave))
                return True
        head = (await self._runtime.heads.newest()).number
        if wave[0].is_sponsored:  # No two of its open rentals are for the same, so they are credited together.
            stored = [rental for _, rental in waiting.values()]
            return await self._credit(wave[0], stored, await self._ask_many(wave[0]), head, wanted)
        asked = await asyncio.gather(*(self._ask(rental, rental.id in wanted) for _, rental in waiting.values()))
        pairs = zip(waiting.values(), asked, strict=True)
        return any([await self._credit(progress, [old], [new], head, wanted) for (progress, old), new in pairs])

    async def _ask_many(self, progress: Progress) -> list[Rental]:
        """Its open rentals. A provider is also given the closed rows of their batches."""
        found = {rental.id: rental for rental in progress.run.rentals if rental.is_open}

        async def ask(name: str) -> None:
            own = [each for each in progress.run.rentals if each.purchase.provider == name]
            own = [each for each in own if each.is_open or BATCH in each.request.memo]
            rows = [(rental.request, rental.reply) for rental in own]
            replies = await bulk.ask_all(self._providers[name], rows, may_resend=progress.run.is_wanted)
            for rental, reply in zip(own, replies, strict=True):
                if rental.is_open and reply is not rental.reply:
                    found[rental.id] = self._with_reply(rental, reply)

        await asyncio.gather(*map(ask, {each.purchase.provider for each in found.values()} & self._providers.keys()))
        return list(found.values())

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
        self, progress: Progress, stored: Sequence[Rental], asked: Sequence[Rental], head: int, wanted: Set[str]
    ) -> bool:
        """Stores the providers' answers, and closes what the chain or the deadline does. True if any changed."""
        rentals, found = {rental.id: rental for rental in asked}, dict[str, _Evidence]()
        for rental in (rental for rental in asked if rental.is_open):
            rentals[rental.id], evidence = await self._look(progress, rental, head, rental.id in wanted)
            found |= {rental.id: evidence} if evidence else {}
        beside = await self._store.beside(self._chain_id, [rentals[each] for each in found]) if found else {}
        for rental_id, (seen, rise, named_only, is_late, last_block, all_sent) in found.items():
            rental, others = rentals[rental_id], beside.pop(rental_id)
            units = credit.credits(rental, others, seen, rise, named_only=named_only, final=is_late or all_sent)
            is_short = all_sent and units and credit.named_txids(rental) <= {delivery.txid for delivery in seen}
            if is_late or is_short or credit.is_whole(sum(units.values()), rental.purchase.amount):
                self._asked_at.pop(rental_id, None)  # If this cannot be stored, the provider's answer is lost with it.
                rentals[rental_id], beside[rental_id] = credit.closed(rental, units, max(head, last_block)), others
        if changed := [rentals[old.id] for old in stored if rentals[old.id] != old]:
            await self._store.update(progress.run, self._chain_id, changed, beside)
        if progress.is_sponsored and any(rental.delivered for rental in changed):
            self._delivered_at_ms = self._runtime.clock.now_ms()
        return bool(changed)

    async def _look(
        self, progress: Progress, rental: Rental, head: int, is_wanted: bool
    ) -> tuple[Rental, _Evidence | None]:
        assert progress.run.opening is not None
        if not rental.first_block:
            rental = rental.model_copy(update={"first_block": progress.run.opening.block + 1})
        since_ms = max(rental.waiting_since_ms, self._delivered_at_ms)
        is_late, is_of_many = self._runtime.clock.now_ms() > since_ms + self._runtime.delivery_ms, progress.is_sponsored
        if (seen := await self._delegations.of(rental, head)) is None:
            return rental, None
        if len(seen) > self._seen_count.get(rental.id, 0) and not is_of_many:
            self._seen_count[rental.id] = len(seen)
            rental = await self._ask(rental, is_wanted, at_once=True)
        last_block = max([rental.first_block, *(delivery.block for delivery in seen)])
        all_sent = credit.filled_amount(rental) is not None and head >= last_block + SHORT_AFTER_BLOCKS
        named_only = self._unfilled.get(rental.id, False) and not (is_of_many and is_late)
        # A limit takes a request for each receiver and block, so of many it is read only where the blocks show nothing.
        is_read = not named_only and (not is_of_many or ((is_late or all_sent) and not seen))
        rise = await self._delegations.rise(rental, head, is_late=is_late) if is_read else 0
        is_due = rental.is_open and (seen or rise or is_late)
        return rental, _Evidence(seen, rise, named_only, is_late, last_block, all_sent) if is_due else None


def require_delivered(wave: Wave) -> None:
    """In a sponsored run, what one sender did not get is the failure of its own steps."""
    stop = Stop()
    for progress, rental in ((p, rental) for p in wave for rental in p.undelivered):
        purchase, was_placed = rental.purchase, rental.reply and rental.reply.state == "placed"
        price = "this plan's share" if rental.share else "its price"
        message = (
            f"{purchase.provider} {'did not deliver' if was_placed else 'never confirmed or delivered'} "
            f"{purchase.amount:,} {purchase.resource} in time; {price} of {trx_text(progress.rent_sun(rental))} "
            "counts as spent, and this step was not sent"
        )
        remedy = f"Ask {purchase.provider} about order {rental.id}. A resume uses what has arrived, and buys the rest."
        step = None if rental.step in progress.completed else rental.step
        failure = Failure(error="DELEGATION_TIMEOUT", message=message, remedy=remedy, step=step)
        if not progress.is_sponsored:
            stop.stopped.setdefault(progress, failure)
        elif progress.is_to_do(rental.step):
            stop.add_step(progress, failure)
    stop.raise_if_any()

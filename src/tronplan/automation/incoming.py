"""Follows solidified blocks for the monitors of incoming payments. Safe to cut short, and in two workers at once."""

import asyncio
from collections.abc import Collection, Mapping

from tronplan.automation import triggers
from tronplan.automation.notices import payment_notices, payment_text
from tronplan.automation.storage import save
from tronplan.automation.watched import OwnAddresses, Watchers
from tronplan.errors import InputError, NodeUnavailable, Problem
from tronplan.model.clock import moment, time_text
from tronplan.model.history import Payment
from tronplan.model.rule import Incoming, Rule
from tronplan.node import decode, payments
from tronplan.node.clocks import OLD_HEAD_MS
from tronplan.node.payments import SolidBlock, Transfer
from tronplan.runtime.runtime import Runtime
from tronplan.store.history import sort_key
from tronplan.store.incoming import Sighting
from tronplan.tron.chain import Block

HANDOVER_BLOCKS = 1_200  # An hour.


async def first_position(runtime: Runtime, chain_id: int, incoming: Incoming) -> tuple[int, list[str]]:
    """The block before a new monitor's first, and warnings. One that replaces others goes on where they are."""
    head = await runtime.node.head()
    if incoming.from_block and incoming.from_block > head.number + 1:
        message = f"is after the next block, which is {head.number + 1:,}"
        raise InputError.of([Problem("VALIDATION_ERROR", message, field="config.from_block")])
    if incoming.from_block:
        return incoming.from_block - 1, []
    read_to, subjects = dict[object, int](), incoming.subjects
    for terms, block in await runtime.store.incoming.past(chain_id):
        for subject in terms.incoming.subjects & subjects if terms.incoming else ():
            read_to[subject] = max(block, read_to.get(subject, 0))
    position = min([head.number, *(block for block in read_to.values() if block >= head.number - HANDOVER_BLOCKS)])
    if (oldest := min(read_to.values(), default=position)) >= position:
        return position, []
    gap = f"Earlier monitors of these payments have read only up to block {oldest:,}, and this one begins later."
    return position, [f"{gap} To be told of those between, make one with from_block {oldest + 1}."]


class Follower:
    def __init__(self, runtime: Runtime, chain_id: int) -> None:
        self.chain_id = chain_id
        self.has_news = False  # Notices were stored since this was last cleared.
        self._runtime, self._store, self._own = runtime, runtime.store, OwnAddresses(runtime)
        self._rules: dict[str, Rule] = {}  # Only their terms are up to date.
        self._troubles: dict[str, str | None] = {}  # By monitor, since the last review. None once a look has succeeded.
        self._last_read: Block | None = None  # The newest that is known to be of our chain.

    async def look(self) -> bool:
        """Reads on, for those in front and for the hindmost. True if there is more to read at once."""
        positions = await self._store.incoming.positions(self.chain_id)
        self._rules = {key: self._rules.get(key) or await self._store.rules.get(key) for key in positions}
        await self._own.refresh()
        for rule in self._rules.values():
            if name := self._own.lacking(rule):
                cause = f"The worker's configuration does not give the wallet {name} the addresses that it had then."
                self._note([rule.id], cause)
                del positions[rule.id]
        if not positions:
            return False
        try:
            head = await payments.newest(self._runtime.node)
            # One that is far behind must not hold up the others.
            edge = max(positions.values()) - head.alike_at_once
            front = {key: block for key, block in positions.items() if block > edge}
            is_behind = await self._read_on(front, head)
            positions = {key: block for key, block in positions.items() if key not in front}
            return await self._read_on(positions, head) or is_behind if positions else is_behind
        except NodeUnavailable as error:
            self._note(positions, error.message)
            return False

    async def _read_on(self, positions: Mapping[str, int], head: SolidBlock) -> bool:
        node, last = self._runtime.node, min(positions.values())
        if is_due := last < head.block.number:
            blocks = await payments.with_receipts(node, await payments.bodies(node, last + 1, head, head.alike_at_once))
            await self._require_our_chain(blocks)
            last = blocks[-1].block.number
            rules = [self._rules[key] for key, block in positions.items() if block < last]
            seen = await self._sightings(rules, blocks)
            await self._store.incoming.record(self._runtime.network_name, [rule.id for rule in rules], last, seen)
            self.has_news |= bool(seen)
        is_stuck = not is_due and self._runtime.clock.now_ms() - head.block.time_ms > OLD_HEAD_MS
        stuck = f"The solidity node's newest block is from {time_text(head.block.time_ms)}."
        self._note(positions, stuck if is_stuck else None)
        return last < head.block.number

    async def _require_our_chain(self, blocks: list[SolidBlock]) -> None:
        node, first, last = self._runtime.node, blocks[0].block, blocks[-1].block
        if not self._last_read or first.parent_id != self._last_read.id:
            genesis = await node.ask("getblock", decode.block, {"id_or_num": "0"}, solid=True)
            if int.from_bytes(genesis.id[-4:]) != self.chain_id:
                raise NodeUnavailable("The solidity node is on another chain.")
        if not await node.is_undisputed(last):
            raise NodeUnavailable(f"The solidity nodes disagree about block {last.number:,}.")
        if not self._last_read or last.number > self._last_read.number:
            self._last_read = last

    async def _sightings(self, rules: list[Rule], blocks: list[SolidBlock]) -> list[Sighting]:
        own, watchers = self._own, Watchers(self._own, rules)
        found = [
            (transfer, *watcher)
            for block in blocks
            for transfer in block.transfers
            for watcher in watchers.of(transfer)
            if transfer.source != transfer.target and not own.is_sweep(transfer)
        ]
        purposes = await self._store.incoming.purposes({transfer.origin.txid for transfer, _, _ in found})

        def is_payment(transfer: Transfer) -> bool:
            """Not what prepares a sender, nor what a wallet's own call brought it: its run has that in the history."""
            purpose = purposes.get(transfer.origin.txid)
            return purpose is None or (purpose == "step" and transfer.origin.owner != transfer.target)

        def sightings() -> list[Sighting]:
            return [self._sighting(*each) for each in found if is_payment(each[0])]

        return await asyncio.to_thread(sightings) if found else []

    def _sighting(self, transfer: Transfer, rule: Rule, wallet: str | None) -> Sighting:
        origin, token = transfer.origin, rule.terms.tokens[transfer.asset]
        payment = Payment(
            time=moment(origin.block.time_ms),
            direction="in",
            from_=str(transfer.source),
            to=str(transfer.target),
            token=transfer.asset,
            symbol=token.symbol,
            amount=str(transfer.amount),
            decimals=token.decimals,
            tx_hash=origin.txid,
            block=origin.block.number,
            final=True,
            label=wallet,
            payment_id=transfer.id,
            wallet=wallet,
            from_wallet=self._own.name_of(transfer.source),
        )
        key = sort_key(origin.block.time_ms, origin.position, transfer.number, 0, transfer.id)
        notices = payment_notices(self._runtime.config.settings.channels, rule, payment)
        return Sighting(rule.id, key, payment, payment_text(payment), notices)

    def _note(self, rule_ids: Collection[str], trouble: str | None) -> None:
        self._troubles |= {key: trouble for key in rule_ids if self._troubles.get(key, "") is not None}

    async def review(self) -> None:
        """All the looks since the last review count as one reading, which failed if none of them succeeded."""
        troubles, self._troubles = self._troubles, {}
        rules = await self._store.rules.following(self.chain_id)
        after = ((rule, triggers.at_attempt(rule, troubles[rule.id])) for rule in rules if rule.id in troubles)
        if changed := [new for old, new in after if new != old]:
            await save(self._runtime, changed)
            self.has_news = True

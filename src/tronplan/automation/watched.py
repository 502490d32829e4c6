"""Whose an address is: which monitors watch it, what its wallet is called, and whether money only moved among ours."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator

from tronplan.config.loading import counts_on_disk
from tronplan.keys.ranges import AddressRange
from tronplan.model.rule import Rule
from tronplan.node.payments import Transfer
from tronplan.runtime.runtime import Runtime
from tronplan.tron.address import Address


async def share_counts(runtime: Runtime) -> dict[str, tuple[int, AddressRange]]:
    """Tells the database how many addresses each range has here. By id, the most that any process has told."""
    if not (ranges := runtime.wallets.ranges):
        return {}
    on_disk = await asyncio.to_thread(counts_on_disk, runtime.config)
    ranked = sorted((max(each.count, on_disk.get(name, 0)), name) for name, each in ranges.items())
    counts = await runtime.store.incoming.widest({ranges[name].key_id: count for count, name in ranked})
    return {ranges[name].key_id: (counts[ranges[name].key_id], ranges[name]) for _, name in ranked}


class OwnAddresses:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._wallets = runtime, runtime.wallets
        self._names = {wallet.address: wallet.name for wallet in reversed(runtime.wallets.by_name.values())}
        self._ranges: dict[str, AddressRange] = {}  # By id, with every address derived.

    async def refresh(self) -> None:
        """An address may be handed out before this process restarts, so the highest count known anywhere holds."""
        for range_id, (count, configured) in (await share_counts(self._runtime)).items():
            if range_id not in self._ranges or self._ranges[range_id].count != count:
                whole = configured.with_count(count)
                await asyncio.to_thread(whole.addresses)
                self._ranges[range_id] = whole

    def lacking(self, rule: Rule) -> str | None:
        """The name of a range of the monitor whose addresses are not known here."""
        watched = rule.terms.incoming.watched if rule.terms.incoming else ()
        return next((each.name for each in watched if each.range_id and each.range_id not in self._ranges), None)

    def ranges_of(self, address: Address) -> list[str]:
        return [range_id for range_id, each in self._ranges.items() if each.known_index(address) is not None]

    def name_of(self, address: Address) -> str | None:
        ranges = (self._ranges[range_id] for range_id in self.ranges_of(address))
        return next((f"{each.name}/{each.known_index(address)}" for each in ranges), self._names.get(address))

    def is_sweep(self, transfer: Transfer) -> bool:
        """Out of a deposit address. One of a range may also be the wallet that pays, and so may pay a customer's."""
        payer = self._wallets.default.address if self._wallets.default else None
        sources, targets = self.ranges_of(transfer.source), self.ranges_of(transfer.target)
        is_within = targets == sources and transfer.source != payer
        return bool(sources) and (transfer.target in self._names or transfer.target == payer or is_within)


class Watchers:
    """Finds the monitors of a payment in one step, however many they are."""

    def __init__(self, own: OwnAddresses, rules: Iterable[Rule]) -> None:
        self._own = own
        self._by_place: dict[object, dict[str, tuple[Rule, str | None]]] = defaultdict(dict)
        for rule in rules:
            for each in rule.terms.incoming.watched if rule.terms.incoming else ():
                self._by_place[each.range_id or each.address][rule.id] = rule, each.name

    def of(self, transfer: Transfer) -> Iterator[tuple[Rule, str | None]]:
        """Each with the name of the wallet that was paid."""
        places = (*self._own.ranges_of(transfer.target), transfer.target)
        found = {key: pair for place in places for key, pair in self._by_place.get(place, {}).items()}
        for rule, name in found.values():
            least = rule.terms.incoming.minimums.get(transfer.asset) if rule.terms.incoming else None
            if least is not None and transfer.amount >= least:
                yield rule, self._own.name_of(transfer.target) or name

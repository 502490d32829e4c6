"""A node's state, read by speculation.

A read that we lack counts as zero and is noted. The computation goes on, all its misses are fetched together, and it
is run again until it has none. Round trips so grow with the depth of the dependencies, not with the number of reads.
"""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from tronplan.errors import InputError
from tronplan.ledger.accounts import Account, Delegation, Pool, Source
from tronplan.ledger.world import World
from tronplan.node import decode
from tronplan.node.api import Call, DryRun, JsonRpcOff, Node
from tronplan.node.batching import Batcher
from tronplan.node.cache import Cycle, NodeCache
from tronplan.node.jsonrpc import RpcCall
from tronplan.tron.address import ZERO_ADDRESS, Address
from tronplan.tron.chain import BLOCK_MS, Block, Chain
from tronplan.tron.transaction import Resource
from tronplan.tvm.faults import Unsupported
from tronplan.tvm.state import Contract

MAX_ROUNDS = 48
MAX_HABIT_KEYS = 96
FEW = 3  # Up to so many, asking for whole records is quicker than a batch that only tells which ones to ask for.
MANY = 20  # So many callees in one round are mostly plain accounts being paid.
SHARED_GAP_SECONDS = 0.25  # Between the fetches that siblings share.
SHARED_RATE_DIVISOR = 10  # Under a rate limit, they take at most this part of it.

JSON_RPC_OFF = "the node has JSON-RPC switched off (node.jsonrpc.httpFullNodeEnable), so storage cannot be read"

T = TypeVar("T")
Key = tuple[Any, ...]  # A kind of read, then what it is about.
_BATCHED = ("slot", "balance", "code")


class ReadLimit(Exception):
    """One computation read more of the state than it is allowed."""


class Fork(Source):
    """Reading is synchronous and does no I/O; `evaluate` does the fetching."""

    def __init__(self, node: Node, cache: NodeCache, cycle: Cycle, head: Block, *, fresh: bool, at_least: int) -> None:
        self.head = head
        self.chain = Chain(bytes.fromhex(cycle.genesis_id), cycle.parameters)
        self.cycle_ends_ms = cycle.ends_ms
        self.json_rpc_off = False
        self.misses = 0  # In this pass, so that a caller can tell whether its work so far rests on a guess.
        self._node, self._cache, self._cycle = node, cache, cycle
        self._fresh, self._at_least = fresh, at_least
        self._known: dict[Key, Any] = {("contract", ZERO_ADDRESS): None}
        self._missing: set[Key] = set()
        self._hinted: set[Key] = set()
        self._targets: set[Address] = set()
        self._codeless: set[Address] = set()  # Known only to have no code: accounts, or else empty contracts.
        self._pools: dict[Resource, Pool] = {"energy": Pool(1, 1), "bandwidth": Pool(1, 1)}
        self._reads: set[Key] = set()
        self._max_reads: int | None = None
        self._quiet = False
        self._is_snapshot = False  # What it has read stands, and is never read again.
        self._batcher: Batcher[Key, bool] | None = None

    @classmethod
    async def open(
        cls,
        node: Node,
        cache: NodeCache,
        payer: Address | None,
        contracts: Collection[Address] = (),
        *,
        fresh: bool = False,
        at_least: int = 0,
    ) -> "Fork":
        """Read in one round all that is sure to be needed.

        `fresh` trusts nothing cached. `at_least` is a block whose effects every read must show.
        """
        cycle = cache.cycle
        cold = fresh or not cycle.ends_ms
        wanted = [address for address in contracts if cold or address.hex() not in cycle.contracts][:MANY]
        head, genesis_id, rules, payer_records, replies = await asyncio.gather(
            node.head(at_least=at_least),
            node.genesis_id(),
            _rules(node) if cold else asyncio.sleep(0, None),
            asyncio.gather(*([node.account(payer), node.resources(payer)] if payer else [])),
            asyncio.gather(*map(node.contract, wanted)),
        )
        if cold or cycle.genesis_id != genesis_id.hex() or head.time_ms >= cycle.ends_ms:
            ends_ms, parameters = rules or await _rules(node)
            cycle = cache.start_cycle(genesis_id, ends_ms, parameters)
            if ends_ms - head.time_ms > parameters.get("getMaintenanceTimeInterval", 0) - BLOCK_MS:
                # These reads may straddle a maintenance: keep none.
                cache.cycle = Cycle(cycle.genesis_id, habits=cycle.habits)
        fork = cls(node, cache, cycle, head, fresh=fresh, at_least=at_least)
        fork._targets.update(contracts)
        for address, reply in zip(wanted, replies, strict=True):
            fork._learn_contract(address, reply)
        if payer:
            account, resources = payer_records
            fork._learn_account(payer, account)
            if resources:
                fork._pools = decode.pools(resources)
            if at_least:
                fork._missing.add(("balance", payer))  # Only a batch can prove which block it has reached.
        return fork

    def sibling(self, contracts: Collection[Address]) -> "Fork":
        """For a simulation beside others. What one has read all know, and what they lack is fetched together."""
        self._targets.update(contracts)
        self._batcher = self._batcher or Batcher(lambda keys: self._fetch(keys - self._known.keys()), self._gap_seconds)
        return self._snapshot()

    def after(self, world: World) -> "Fork":
        """As it will be once transactions that wrote `world` have landed, whether the node shows them yet or not."""
        later = self._snapshot()
        later._known = self._known | {("slot", *place): value for place, value in world.slots.items()}
        for kind, written in (("balance", world.balances), ("account", world.accounts), ("contract", world.contracts)):
            later._known |= {(kind, address): value for address, value in written.items()}
        return later

    def take_as_read(self, accounts: Mapping[Address, Account]) -> None:
        """Records from an earlier fork. Their balances are still read, since those come in batches."""
        for address, account in accounts.items():
            self._known.setdefault(("account", address), account)

    def _snapshot(self) -> "Fork":
        other = copy.copy(self)
        other._missing, other._hinted, other._reads, other._is_snapshot = set(), set(), set(), True
        return other

    def _gap_seconds(self) -> float:
        rate = self._node.transport.pacer.per_second
        return max(SHARED_GAP_SECONDS, SHARED_RATE_DIVISOR / rate if rate else 0)

    def _get(self, key: Key, guess: T) -> T:
        if not self._quiet:
            self._reads.add(key)
            if self._max_reads is not None and len(self._reads) > self._max_reads:
                raise ReadLimit
        try:
            known: T = self._known[key]
            return known
        except KeyError:
            if not self._quiet:
                self._missing.add(key)
                self.misses += 1
            return guess

    def storage(self, address: Address, slot: int) -> int:
        if self.json_rpc_off:
            raise Unsupported(JSON_RPC_OFF)
        return self._get(("slot", address, slot), 0)

    def balance(self, address: Address) -> int:
        return self._get(("balance", address), 0)

    def account(self, address: Address) -> Account | None:
        return self._get(("account", address), None)

    def exists(self, address: Address) -> bool:
        if ("account", address) not in self._known:
            if self._known.get(("contract", address)) or self._known.get(("balance", address)):
                return True
            if ("balance", address) not in self._known:  # A balance comes in a batch, and usually settles it.
                return bool(self._get(("exists", address), True))
        return self.account(address) is not None

    def contract(self, address: Address) -> Contract | None:
        key = ("contract", address)
        if key not in self._known and not self._fresh and (cached := self._cache.contract(self._cycle, address)):
            self._known[key] = cached
        return self._get(key, None)

    def is_contract(self, address: Address) -> bool:
        if address in self._codeless:
            return bool((account := self.account(address)) and account.is_contract)
        return self.contract(address) is not None

    def code(self, address: Address) -> bytes:
        """Cheaper than `contract` for many addresses, and unknown (empty) without JSON-RPC."""
        return b"" if self.json_rpc_off else self._get(("code", address), b"")

    def block_id(self, number: int) -> bytes:
        if number >= self.head.number:
            return self.head.id if number == self.head.number else b""
        return self._get(("block", number), b"")

    def pool(self, resource: Resource) -> Pool:
        return self._pools[resource]

    def delegation(self, owner: Address, receiver: Address, resource: Resource) -> Delegation:
        return self._get(("delegations", owner, receiver), {resource: Delegation()})[resource]

    def reward_sun(self, address: Address) -> int:
        return self._get(("reward", address), 0)

    def dry_run(self, call: Call) -> DryRun:
        return self._get(("dry run", call), DryRun("failed"))

    @contextmanager
    def recording(self, max_reads: int | None = None) -> Iterator[set[Key]]:
        """Collect the keys read in the block, raising ReadLimit past `max_reads`."""
        outer = self._reads, self._max_reads
        self._reads, self._max_reads = set(), max_reads
        try:
            yield self._reads
        finally:
            self._reads, self._max_reads = outer

    @contextmanager
    def probing(self) -> Iterator[None]:
        """Misses in the block are not fetched: for asking whether something changed, not what it is."""
        outer, self._quiet = self._quiet, True
        try:
            yield
        finally:
            self._quiet = outer

    def expect(self, kinds: Iterable[str]) -> None:
        """Have the next batch bring what these kinds of call read last time."""
        for kind in kinds:
            for text in self._cycle.habits.get(kind, ()):
                name, address, *slot = text.split()
                self._hinted.add((name, Address.from_hex(address), *(int(digits, 16) for digits in slot)))

    def slots_read(self) -> set[Key]:
        return {key for key in self._known if key[0] == "slot"}

    def expect_slots(self, keys: Iterable[Key]) -> None:
        """Have the next batch bring these too."""
        self._hinted.update(keys)

    def remember(self, kind: str, keys: Iterable[Key]) -> None:
        """An account costs a request of its own, so only those of owners who pay for their contracts are kept."""
        contracts = (record for key, record in self._known.copy().items() if key[0] == "contract" and record)
        owners = {("account", contract.origin) for contract in contracts if contract.user_percent < 100}
        kept = (key for key in keys if key[0] in _BATCHED or key in owners)
        texts = {" ".join([key[0], key[1].hex(), *map(hex, key[2:])]) for key in kept}
        self._cycle.habits[kind] = sorted(texts)[:MAX_HABIT_KEYS]

    def save(self) -> None:
        self._cache.save()

    async def evaluate(self, compute: Callable[[], T]) -> T:
        """Run `compute`, off the event loop, until it rests on no guess."""
        for _ in range(MAX_ROUNDS):
            self.misses = 0
            result = await asyncio.to_thread(compute)
            if not self._missing:
                return result
            del result  # Of a long plan it is tens of megabytes, which the next pass can use.
            keys = self._missing | {key for key in self._hinted if key not in self._known}
            self._missing, self._hinted = set(), set()
            self.json_rpc_off = await (self._batcher.ask(keys) if self._batcher else self._fetch(keys))
        raise InputError(
            f"The plan still needs more of the chain's state after {MAX_ROUNDS} rounds of reads.",
            code="LIMIT_EXCEEDED",
            remedy="Nothing was spent. Look for a call that walks through storage without end, or split the plan.",
        )

    async def has_moved(self, keys: Iterable[Key]) -> bool:
        """Read these again, all together, and keep the new values. A node gives no snapshot; this is the only check."""
        before = {key: self._known[key] for key in keys if key[0] in ("slot", "balance") and key in self._known}
        if not (self.json_rpc_off or self._is_snapshot):
            await self._fetch_batch(sorted(before))
        return any(self._known[key] != value for key, value in before.items())

    async def read_again(self, address: Address, at_least: int) -> None:
        """An account that other runs may have used since it was read."""
        self._at_least = max(self._at_least, at_least)
        await asyncio.gather(self._fetch_account(address), self._fetch_batch([("balance", address)]))

    async def advance_head(self) -> bool:
        """Storage read after the head may hold the time of a later block, which to a contract is the future."""
        head = await self._node.head()
        is_later = head.number > self.head.number
        self.head = head if is_later else self.head
        return is_later

    async def _fetch(self, keys: set[Key]) -> bool:
        """True if the node turns out to have JSON-RPC switched off."""
        wanted: dict[str, list[Key]] = {}
        for key in keys:
            wanted.setdefault(key[0], []).append(key)
        batch = [key for kind in _BATCHED for key in wanted.get(kind, ())]
        accounts = {key[1] for key in wanted.get("account", ())}
        contracts = {key[1] for key in wanted.get("contract", ())}
        unsure = {key[1] for key in wanted.get("exists", ())} - accounts
        if self.json_rpc_off:
            accounts |= unsure | {key[1] for key in wanted.get("balance", ())}
            batch = []
        else:
            if len(unsure) > FEW:
                batch += [("balance", address) for address in unsure]
            else:
                accounts |= unsure
            if len(callees := contracts - self._targets) > MANY:
                unseen = {address for address in callees if ("code", address) not in self._known}
                batch += [("code", address) for address in unseen]
                plain = {address for address in callees if self._known.get(("code", address)) == b""}
                self._known.update({("contract", address): None for address in plain})
                self._codeless |= plain
                contracts -= unseen | plain
        await asyncio.gather(
            self._fetch_batch(sorted(set(batch))),
            *map(self._fetch_account, accounts),
            *map(self._fetch_contract, contracts),
            *(self._fetch_block(key[1]) for key in wanted.get("block", ())),
            *(self._fetch_as(key, self._node.dry_run) for key in wanted.get("dry run", ())),
            *(self._fetch_as(key, self._node.delegations) for key in wanted.get("delegations", ())),
            *(self._fetch_as(key, self._node.reward_sun) for key in wanted.get("reward", ())),
        )
        return self.json_rpc_off

    async def _fetch_batch(self, keys: list[Key]) -> None:
        try:
            results = await self._node.rpc(list(map(_rpc_call, keys)), at_least=self._at_least)
        except JsonRpcOff:
            self.json_rpc_off = True
            return
        for key, result in zip(keys, results, strict=True):
            self._known[key] = bytes.fromhex(result[2:]) if key[0] == "code" else int(result, 16)

    async def _fetch_account(self, address: Address) -> None:
        self._learn_account(address, await self._node.account(address))

    async def _fetch_contract(self, address: Address) -> None:
        self._learn_contract(address, await self._node.contract(address))

    async def _fetch_block(self, number: int) -> None:
        block = await self._node.block(number)
        self._known["block", number] = block.id if block else b""

    async def _fetch_as(self, key: Key, ask: Callable[..., Awaitable[object]]) -> None:
        self._known[key] = await ask(*key[1:])

    def _learn_account(self, address: Address, reply: decode.Json) -> None:
        self._known["account", address] = decode.account(reply, self.head.time_ms)
        self._known.setdefault(("balance", address), reply.get("balance", 0))

    def _learn_contract(self, address: Address, reply: decode.Json) -> None:
        self._known["contract", address] = decode.contract(reply)
        if reply:
            self._cache.keep_contract(self._cycle, address, reply)


async def _rules(node: Node) -> tuple[int, dict[str, int]]:
    return await asyncio.gather(node.next_maintenance_ms(), node.parameters())


def _rpc_call(key: Key) -> RpcCall:
    address = f"0x{key[1][1:].hex()}"
    if key[0] == "slot":
        return "eth_getStorageAt", [address, f"0x{key[2]:064x}", "latest"]
    return ("eth_getBalance" if key[0] == "balance" else "eth_getCode"), [address, "latest"]

"""The pool and the blocks. Nothing runs in the background: whoever asks next makes the blocks that are due."""

import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from tronplan.config.sandbox_accounts import PROVIDER_NAMES, provider_address
from tronplan.ledger.outcome import Applied, Rejected
from tronplan.ledger.world import World
from tronplan.sandbox import admission, providers, rewards
from tronplan.sandbox.energy_market import apply
from tronplan.sandbox.genesis import write_genesis
from tronplan.sandbox.parameters import PARAMETERS
from tronplan.sandbox.records import ChainEntry, Meta, SellerPayment
from tronplan.sandbox.store import ChainStore
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import ZERO_ADDRESS, Address
from tronplan.tron.chain import Block, Chain
from tronplan.tron.crypto import sha256
from tronplan.tron.transaction import Transaction
from tronplan.tvm.faults import OpcodeLimit, Unsupported

BLOCK_VERSION = 36
MAX_OPCODES = 2_000_000  # In place of a node's 80 ms: everyone waits while a call runs.

_SOLID_LAG = 3
_EDGE_SLOTS = 100  # Of a long idle spell, only this many slots at each end get a block.
_MAX_AHEAD_MS = 15_000


def begin_chain(store: ChainStore, now_ms: int, block_time_ms: int) -> None:
    """A new genesis, and enough blocks after it for one of them to be solidified."""
    born_ms = now_ms - (_SOLID_LAG + 1) * block_time_ms
    store.start_over(
        Meta(
            block_time_ms=block_time_ms,
            slot_ms=born_ms,
            solid_number=0,
            solid_lag=_SOLID_LAG,
            contract_second=born_ms // 1000,
            parameters=dict(PARAMETERS),
            terms=providers.default_terms(),
        )
    )
    world = World(store.state(0))
    write_genesis(world, born_ms)
    store.write_state(world, 0)
    rewards.install(store)
    # Block 0 has the time 0, as on mainnet. Its random parent gives each sandbox a chain id of its own.
    _seal(store, Block(0, 0, b"", ZERO_ADDRESS, secrets.token_bytes(32)), ())
    catch_up(store, now_ms)


def rules(store: ChainStore) -> Chain:
    return Chain(store.state(0).block_id(0), store.meta.parameters)


def slots_due(store: ChainStore, now_ms: int) -> int:
    return max(0, (now_ms - store.meta.slot_ms) // store.meta.block_time_ms)


def catch_up(store: ChainStore, now_ms: int) -> None:
    meta, due = store.meta, slots_due(store, now_ms)
    start_ms, missed = meta.slot_ms, min(due, meta.slots_to_miss)
    slots: Sequence[int] = range(missed + 1, due + 1)
    if len(slots) > 2 * _EDGE_SLOTS:
        slots = [*slots[:_EDGE_SLOTS], *slots[-_EDGE_SLOTS:]]
    for slot in slots:
        _fill_slot(store, start_ms + slot * meta.block_time_ms)
    meta.slots_to_miss -= missed
    meta.slot_ms = start_ms + due * meta.block_time_ms


def _fill_slot(store: ChainStore, slot_ms: int) -> None:
    """On a real chain each block has its own TIMESTAMP, and a pool's oracle makes a swap's energy depend on that.

    So a faster block that runs a contract gets the next whole second, ahead of the clock. Once that is too far ahead,
    the pool waits for a later slot, from its first call on.
    """
    time_ms = max(slot_ms, store.head.time_ms + 1)
    own_second_ms = max(time_ms, (store.meta.contract_second + 1) * 1000)
    calls_wait = own_second_ms > slot_ms + _MAX_AHEAD_MS
    first = store.first_pending()
    takes_none = first is None or (calls_wait and _runs_code(first.transaction))
    if takes_none and not store.orders_due(time_ms) and not rewards.cycles_ended(store, time_ms):
        store.postpone_pool()  # An empty block changes nothing, so the pool need not run again.
        _seal(store, _next_block(store, time_ms), ())
        return
    pool = take_pool(store)
    taken = next((position for position, transaction in enumerate(pool) if _runs_code(transaction)), len(pool))
    if taken < len(pool) and not calls_wait:
        time_ms, taken = own_second_ms, len(pool)
        store.meta.contract_second = time_ms // 1000
    _produce(store, time_ms, pool[:taken])
    refill_pool(store, pool[taken:])


def _runs_code(transaction: Transaction) -> bool:
    return isinstance(transaction.operation, wire.TriggerSmartContract | wire.CreateSmartContract)


def _produce(store: ChainStore, time_ms: int, transactions: Iterable[Transaction]) -> None:
    block = _next_block(store, time_ms)
    world = World(store.state(store.head.number))
    included: list[Transaction] = []

    def include(transaction: Transaction) -> None:
        store.add_entry(_execute(store, world, transaction, block), block.number)
        included.append(transaction)

    providers.fill_orders(store, block, include)
    for transaction in transactions:
        with suppress(Rejected):  # What has become invalid since it was admitted is dropped without a word.
            include(transaction)
    rewards.pay(store, world, rewards.cycles_ended(store, time_ms))
    store.write_state(world, block.number)
    _seal(store, block, included)


def solidify(store: ChainStore) -> None:
    store.meta.solid_number = max(store.meta.solid_number, store.head.number - store.meta.solid_lag)


def _next_block(store: ChainStore, time_ms: int) -> Block:
    # Another producer after each fork, so that even an empty block's replacement has another id.
    producer = Address(b"\x41" + sha256(f"tronplan sandbox producer {store.meta.forks}".encode())[:20])
    return Block(store.head.number + 1, time_ms, b"", producer, store.head.id)


def _seal(store: ChainStore, block: Block, transactions: Sequence[Transaction]) -> None:
    root = sha256(b"".join(transaction.txid for transaction in transactions)) if transactions else bytes(32)
    header = wire.BlockHeaderRaw(
        timestamp=block.time_ms,
        txTrieRoot=root,
        parentHash=block.parent_id,
        number=block.number,
        witness_address=block.producer,
        version=BLOCK_VERSION if block.number else 0,
    )
    store.add_block(replace(block, id=block.number.to_bytes(8) + sha256(header.SerializeToString())[8:]), root)
    solidify(store)


def _execute(store: ChainStore, world: World, transaction: Transaction, block: Block) -> ChainEntry:
    """Raises Rejected, and then leaves the world as it was."""
    admission.check(store, world, transaction)
    try:
        applied = apply(world, transaction, block, store.head.time_ms, rules(store), max_opcodes=MAX_OPCODES)
    except (Unsupported, OpcodeLimit) as error:
        raise Rejected("OTHER_ERROR", f"Error: the sandbox cannot run this transaction: {error}") from None
    return entry_of(transaction, applied)


def entry_of(transaction: Transaction, applied: Applied) -> ChainEntry:
    payments = tuple(SellerPayment(*moved) for moved in applied.transfers if moved[0] != transaction.owner)
    return ChainEntry(transaction, applied.receipt, payments)


def broadcast(store: ChainStore, transaction: Transaction) -> None:
    """Raises Rejected, or puts it in the pool."""
    admission.check_broadcast(store, transaction)
    _admit(store, transaction)


def _admit(store: ChainStore, transaction: Transaction) -> None:
    block = _next_block(store, store.head.time_ms)
    world = World(store.state(block.number))
    store.add_entry(_execute(store, world, transaction, block), None)
    store.write_state(world, block.number)


def try_out(store: ChainStore, transaction: Transaction) -> None:
    """Raises Rejected if the ledger would refuse it, were it signed. Nothing is kept."""
    block = _next_block(store, store.head.time_ms)
    apply(World(store.state(block.number)), transaction, block, store.head.time_ms, rules(store))


def take_pool(store: ChainStore) -> list[Transaction]:
    """Empty the pool, and undo what its transactions did."""
    pool = [entry.transaction for entry in store.entries_in(None)]
    if pool:
        store.rewind(store.head.number)
    return pool


def refill_pool(store: ChainStore, transactions: Iterable[Transaction]) -> None:
    for transaction in transactions:
        with suppress(Rejected):
            _admit(store, transaction)


def fork(store: ChainStore, depth: int, keep_transactions: bool) -> None:
    head_number, unsolidified = store.head.number, store.head.number - store.meta.solid_number
    if not 0 < depth <= unsolidified:
        raise ValueError(f"a fork replaces from 1 to {unsolidified} blocks, those not yet solidified, not {depth}")
    pool = take_pool(store)
    sellers = set(map(provider_address, PROVIDER_NAMES))  # They send their own again.
    replaced = []
    for number in range(head_number - depth + 1, head_number + 1):
        block = store.block(number)
        assert block is not None
        kept = [entry.transaction for entry in store.entries_in(number)] if keep_transactions else []
        replaced.append((block.time_ms, [transaction for transaction in kept if transaction.owner not in sellers]))
    store.rewind(head_number - depth)
    store.meta.forks += 1
    providers.undo_after_head(store)
    for time_ms, transactions in replaced:
        _produce(store, time_ms, transactions)
    refill_pool(store, pool)

"""What EnergyMarket.sol needs staking opcodes and precompiles for, done around each call to it."""

from collections.abc import Mapping
from typing import Any

from tronplan.config.sandbox_accounts import ENERGY_MARKET, ENERGY_MARKET_STAKE
from tronplan.ledger import apply as ledger
from tronplan.ledger import resources, staking
from tronplan.ledger.accounts import Source
from tronplan.ledger.billing import Payer
from tronplan.ledger.outcome import Applied
from tronplan.ledger.world import World
from tronplan.sandbox.contracts import compiled
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.abi import selector, word_at
from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX
from tronplan.tron.chain import BLOCK_MS, Block, Chain
from tronplan.tron.transaction import Transaction
from tronplan.tron.trc20 import event_id

_LIQUIDATE = selector("liquidate(address,address,uint256)")
_RENTED = event_id(f"RentResource(address,address{',uint256' * 6})")
_NO_ACCOUNT, _CONTRACT, _PLAIN = 1, 2, 3


def apply(
    world: World, transaction: Transaction, block: Block, parent_ms: int, chain: Chain, max_opcodes: int | None = None
) -> Applied:
    """As the ledger's. A call to the market also moves the stake that its event names."""
    call = _market_call(transaction)
    if call is None or not world.is_contract(ENERGY_MARKET):
        return ledger.apply(world, transaction, block, parent_ms, chain, max_opcodes=max_opcodes)
    held = (transaction.owner, transaction.raw.fee_limit // max(1, chain.energy_price_sun))
    layer = World(told(world, call.data, parent_ms, chain, held))
    applied = ledger.apply(layer, transaction, block, parent_ms, chain, max_opcodes=max_opcodes)
    lender = Payer(layer, ENERGY_MARKET_STAKE, parent_ms, chain)
    for log in applied.receipt.logs:
        receiver, stake_sun = Address.from_word(log.topics[-1]), word_at(log.data, 0)
        fields: dict[str, Any] = {"receiver_address": receiver, "balance": stake_sun, "resource": wire.ENERGY}
        if stake_sun and log.topics[0] == _RENTED:
            staking.delegate(lender, wire.DelegateResourceContract(**fields))
        elif stake_sun:
            staking.undelegate(lender, wire.UnDelegateResourceContract(**fields))
    world.absorb(layer)
    return applied


def told(state: Source, data: bytes, time_ms: int, chain: Chain, held: tuple[Address, int] | None = None) -> World:
    """The state, with the market knowing of the call's receiver.

    `held` is a sender and the energy that its fee limit allows. A node counts that as used while the call runs.
    """
    world = World(state)
    facts = _facts(world, Address.from_word(word_at(data[4:], data[:4] == _LIQUIDATE)), time_ms, chain, held)
    world.slots = {(ENERGY_MARKET, slot): value for slot, value in compiled()["EnergyMarket"].slots_with(facts).items()}
    return world


def _facts(
    world: World, receiver: Address, time_ms: int, chain: Chain, held: tuple[Address, int] | None
) -> Mapping[str, int]:
    account = world.account(receiver)
    if account is None or account.is_contract:
        return {"receiverKind": _CONTRACT if account else _NO_ACCOUNT}
    pool, slot = world.pool("energy"), resources.slot_of(time_ms)
    counted = min(resources.energy_left(account, pool, chain, slot), held[1]) if held and held[0] == receiver else 0
    meter = resources.spend(account.energy, counted, slot)
    return {
        "receiverKind": _PLAIN,
        "receiverStake": meter.usable_stake_sun,
        "receiverSpent": meter.usage * pool.weight_trx * SUN_PER_TRX // pool.limit,
        "receiverRestore": meter.window_millislots // 1000 * BLOCK_MS // 1000,
    }


def _market_call(transaction: Transaction) -> wire.TriggerSmartContract | None:
    try:
        call = transaction.operation
    except ValueError:
        return None
    return call if isinstance(call, wire.TriggerSmartContract) and call.contract_address == ENERGY_MARKET else None

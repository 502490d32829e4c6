"""Random wallets, stakes, owners' shares and fee limits: the ledger's bill for a transaction against the node's."""

import asyncio
import os
import random
import secrets
from dataclasses import dataclass, replace

import pytest

from tests.live.judge import tally
from tests.live.network import TRX, Wallet
from tests.live.test_generated import send_all
from tests.support.bytecode import init_code, op
from tronplan.config.loading import load_config
from tronplan.ledger.apply import apply
from tronplan.ledger.outcome import Rejected
from tronplan.ledger.world import World
from tronplan.node import decode
from tronplan.node.fork import Fork
from tronplan.operations.service import Service
from tronplan.tron import abi, transaction
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address

pytestmark = pytest.mark.live

SEEDS = range(*map(int, os.environ.get("TRONPLAN_TEST_SEEDS", "0,1").split(",")))
CASES, ROUNDS = 40, 6
# Buys as much memory as its first word says, and then jumps to the ending that its second word names.
_START = op("MSTORE8", op("CALLDATALOAD", 0), 1) + op("JUMP", op("CALLDATALOAD", 32))
_ENDINGS = [op("JUMPDEST") + ending for ending in (op("STOP"), op("REVERT", 0, 0), b"\xfe")]
SPENDER = _START + b"".join(_ENDINGS)
STOPS, REVERTS, FAULTS = (len(_START) + sum(map(len, _ENDINGS[:n])) for n in range(3))


@dataclass
class Case:
    sender: Wallet
    owner: Wallet
    contract: Address | None = None


def set_up(network, dice):
    chain, bank = network.chain, network.bank
    cases = [Case(Wallet(secrets.token_bytes(32)), Wallet(secrets.token_bytes(32))) for _ in range(CASES)]
    cases = [replace(case, owner=case.sender) if n % 10 == 0 else case for n, case in enumerate(cases)]
    funds = {case.sender.address: dice.choice([2, 9, 30, 300]) * TRX + dice.randrange(TRX) for case in cases}
    funds |= {case.owner.address: 100 * TRX for case in cases}
    send_all(chain, [chain.sign(bank.key, transaction.transfer(bank.address, *each)) for each in funds.items()])

    def deployment(case):
        contract = wire.SmartContract(
            origin_address=case.owner.address,
            bytecode=init_code(SPENDER),
            consume_user_resource_percent=dice.choice([0, 1, 30, 60, 99, 100]),
            origin_energy_limit=dice.choice([1, 5_000, 40_000, 10**7]),
        )
        return chain.sign(
            case.owner.key, wire.CreateSmartContract(owner_address=case.owner.address, new_contract=contract)
        )

    for case, receipt in zip(cases, send_all(chain, list(map(deployment, cases))), strict=True):
        case.contract = receipt.contract_address
    stakes = [
        transaction.delegate(bank.address, address, resource, dice.randrange(TRX, most_trx * TRX))
        for address in funds
        for resource, most_trx in (("energy", 15_000), ("bandwidth", 900))
        if dice.random() < 0.6
    ]
    send_all(chain, [chain.sign(bank.key, stake) for stake in stakes])
    return cases


def any_transaction(network, case, dice, newcomer):
    sender, memo = case.sender, dice.choice([b"", b"", b"", b"m" * dice.randrange(1, 300)])
    if dice.random() < 0.3:
        to = dice.choice([newcomer(), network.bank.address])
        return network.chain.sign(
            sender.key, transaction.transfer(sender.address, to, dice.randrange(1, TRX)), memo=memo
        )
    data = abi.words(dice.randrange(200_000), dice.choice([STOPS] * 5 + [REVERTS, FAULTS]))
    call = transaction.call(sender.address, case.contract, data, dice.choice([0, 0, dice.randrange(2 * TRX)]))
    fee_limit = dice.choice([0, dice.randrange(10 * TRX), dice.randrange(10 * TRX), 20 * TRX, 1_000 * TRX])
    return network.chain.sign(sender.key, call, fee_limit=fee_limit, memo=memo)


def bills(source, sent, blocks):
    """`sent` is in order, and `blocks` has each transaction's block and that block's parent. None is a refusal."""
    world, found = World(source), []
    for each in sent:
        block, parent = blocks(each)
        try:
            found.append(replace(apply(world, each, block, parent.time_ms, source.chain).receipt, message=""))
        except Rejected:
            found.append(None)
    return found


def receipt_within(chain, txid, last_block):
    """None if it was dropped: what the pool admits on the head's state may be refused on the block's."""
    chain.wait_until(lambda: chain.receipt(txid) or chain.head().number > last_block, "a receipt")
    return chain.receipt(txid)


async def compare(network, cases, dice, newcomer):
    """Three rounds are predicted from one reading of the chain, as the steps of a plan are."""
    chain = network.chain
    rounds = [[any_transaction(network, case, dice, newcomer) for case in cases] for _ in range(ROUNDS // 2)]
    sent, places, real = [each for batch in rounds for each in batch], {}, []
    async with Service(load_config(network.config()), engine="off") as service:
        fork = await Fork.open(service.runtime.node, service.runtime.cache, network.bank.address, fresh=True)
        await fork.evaluate(lambda: [bills(fork, [each], lambda _: (fork.head, fork.head)) for each in sent])
    for batch in rounds:
        accepted = [chain.broadcast(each)["result"] for each in batch]
        last_block = chain.head().number + 4
        for each, is_in in zip(batch, accepted, strict=True):
            receipt = receipt_within(chain, each.txid, last_block) if is_in else None
            number = receipt.block_number if receipt else chain.head().number
            places[each.txid] = [
                decode.block(chain.post("/wallet/getblock", id_or_num=str(number - n))) for n in (0, 1)
            ]
            real.append(receipt and replace(receipt, message=""))
    ours = bills(fork, sent, lambda each: places[each.txid])
    differing = [pair for pair in zip(ours, real, strict=True) if pair[0] != pair[1]]
    tally.update(compared=len(real), equal=len(real) - len(differing))
    assert differing == [] and sum(map(bool, real)) > len(real) // 2


@pytest.mark.parametrize("seed", SEEDS)
def test_random_transactions_get_the_nodes_bills(network, newcomer, seed):
    dice = random.Random(seed)
    cases = set_up(network, dice)
    for _ in range(2):  # The second reading finds accounts that have used their resources.
        asyncio.run(compare(network, cases, dice, newcomer))

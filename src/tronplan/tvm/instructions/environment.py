"""What code can learn about its call, other accounts and the block."""

from tronplan.tron.address import Address
from tronplan.tron.chain import Chain
from tronplan.tron.crypto import keccak, sha256
from tronplan.tvm.faults import Fault
from tronplan.tvm.features import Features
from tronplan.tvm.frame import Frame
from tronplan.tvm.words import MAX_LONG, padded, signed, word_count

MIN_TOKEN_ID = 1_000_001
BAD_TOKEN_ID = "validateForSmartContract failure:not valid token id"
_VISIBLE_BLOCKS = 256


def address(frame: Frame) -> int:
    return frame.address.word


def origin(frame: Frame) -> int:
    return frame.context.origin.word


def caller(frame: Frame) -> int:
    return frame.message.caller.word


def callvalue(frame: Frame) -> int:
    return frame.message.value_sun


def calltokenid(frame: Frame) -> int:
    return frame.message.token_id


def calldataload(frame: Frame, offset: int) -> int:
    return int.from_bytes(padded(frame.message.data, offset, 32))


def calldatasize(frame: Frame) -> int:
    return len(frame.message.data)


def codesize(frame: Frame) -> int:
    return len(frame.message.code)


def returndatasize(frame: Frame) -> int:
    return len(frame.return_data)


def gas(frame: Frame) -> int:
    return frame.energy


def balance(frame: Frame, account: int) -> int:
    return frame.journal.balance(Address.from_word(account))


def selfbalance(frame: Frame) -> int:
    return frame.journal.balance(frame.address)


def tokenbalance(frame: Frame, token_id: int, account: int) -> int:
    if not -MAX_LONG - 1 <= signed(token_id) <= MAX_LONG:
        raise Fault("TRANSFER_FAILED", BAD_TOKEN_ID)
    if signed(token_id) < MIN_TOKEN_ID:
        raise Fault("UNKNOWN", BAD_TOKEN_ID)
    return frame.journal.state.token_balance(Address.from_word(account), token_id)


def extcodesize(frame: Frame, account: int) -> int:
    return len(frame.journal.code(Address.from_word(account)))


def extcodehash(frame: Frame, account: int) -> int:
    target = Address.from_word(account)
    contract = frame.journal.contract(target)
    if contract is None and not frame.journal.exists(target):
        return 0
    code = contract.code if contract else b""
    frame.context.count(40 + word_count(len(code)))
    return int.from_bytes(keccak(code))


def iscontract(frame: Frame, account: int) -> int:
    return int(frame.journal.is_contract(Address.from_word(account)))


def blockhash(frame: Frame, height: int) -> int:
    context = frame.context
    if not context.block.number - _VISIBLE_BLOCKS <= height < context.block.number:
        return 0
    block_id = frame.journal.state.block_id(height)
    if not block_id:
        context.inexact["it reads the hash of a block that has not been produced yet"] = None
        block_id = height.to_bytes(8) + sha256(height.to_bytes(8))[8:]
    return int.from_bytes(block_id)


def coinbase(frame: Frame) -> int:
    frame.context.inexact["it reads who produces its block"] = None
    return int.from_bytes(frame.context.block.producer)  # With the 0x41 prefix.


def timestamp(frame: Frame) -> int:
    return frame.context.block.time_ms // 1000


def number(frame: Frame) -> int:
    return frame.context.block.number


def chainid(frame: Frame) -> int:
    return chain_id_seen(frame.context.chain, frame.context.rules)


def chain_id_seen(chain: Chain, rules: Features) -> int:
    return chain.chain_id if rules.short_chain_id or rules.compatible_evm else int.from_bytes(chain.genesis_id)


def gasprice(frame: Frame) -> int:
    return basefee(frame) if frame.context.rules.compatible_evm and frame.message.version == 1 else 0


def basefee(frame: Frame) -> int:
    return frame.context.chain.energy_price_sun


def zero(*_: int) -> int:
    """For what TRON lacks (difficulty, a gas limit, blobs), and for the TRC-10 amount, which is never attached here."""
    return 0

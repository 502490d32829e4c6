"""Reading, writing and hashing memory, and copying into it."""

from functools import lru_cache

from tronplan.tron.address import Address
from tronplan.tron.crypto import keccak
from tronplan.tvm import energy
from tronplan.tvm.faults import Fault
from tronplan.tvm.frame import Frame, end_of
from tronplan.tvm.words import padded, word_count


def mload(frame: Frame, offset: int) -> int:
    end = offset + 32
    if end > len(frame.memory):
        _pay_for_growth(frame, end)
    return int.from_bytes(frame.memory[offset:end])


def mstore(frame: Frame, offset: int, word: int) -> None:
    end = offset + 32
    if end > len(frame.memory):
        _pay_for_growth(frame, end)
    frame.memory[offset:end] = word.to_bytes(32)


def mstore8(frame: Frame, offset: int, word: int) -> None:
    if offset >= len(frame.memory):
        _pay_for_growth(frame, offset + 1)
    frame.memory[offset] = word & 0xFF


def _pay_for_growth(frame: Frame, end: int) -> None:
    """The fixed price is paid already, but the factor rounds it together with the growth."""
    fixed = int(frame.context.rules.paid_memory_access)
    frame.pay(fixed, end, prepaid=fixed)


def msize(frame: Frame) -> int:
    return len(frame.memory)


def sha3(frame: Frame, offset: int, size: int) -> int:
    words = word_count(size)
    frame.pay(energy.SHA3 + energy.SHA3_WORD * words, end_of(offset, size))
    frame.context.count(40 + words)
    data = frame.read(offset, size)
    return _short_hash(data) if size <= 64 else int.from_bytes(keccak(data))


@lru_cache(maxsize=32_768)
def _short_hash(data: bytes) -> int:
    """Mappings hash the same few keys again and again."""
    return int.from_bytes(keccak(data))


def mcopy(frame: Frame, to: int, offset: int, size: int) -> None:
    _pay_for_copy(frame, energy.MCOPY, max(to, offset), size)
    frame.write(to, frame.read(offset, size))


def calldatacopy(frame: Frame, to: int, offset: int, size: int) -> None:
    _pay_for_copy(frame, 0, to, size)
    frame.write(to, padded(frame.message.data, offset, size))


def codecopy(frame: Frame, to: int, offset: int, size: int) -> None:
    _pay_for_copy(frame, 0, to, size)
    frame.write(to, padded(frame.message.code, offset, size))


def extcodecopy(frame: Frame, address: int, to: int, offset: int, size: int) -> None:
    _pay_for_copy(frame, energy.EXTCODECOPY, to, size)
    if size:
        frame.write(to, padded(frame.journal.code(Address.from_word(address)), offset, size))


def returndatacopy(frame: Frame, to: int, offset: int, size: int) -> None:
    _pay_for_copy(frame, 0, to, size)
    if offset + size > len(frame.return_data):
        raise Fault(
            "UNKNOWN",
            f"Illegal RETURNDATACOPY arguments: offset ({offset:064x}) + size ({size:064x}) "
            f"> RETURNDATASIZE ({len(frame.return_data)})",
        )
    frame.write(to, frame.return_data[offset : offset + size])


def _pay_for_copy(frame: Frame, fixed: int, to: int, size: int) -> None:
    frame.pay(fixed + energy.COPY_WORD * word_count(size), end_of(to, size))
    frame.context.count(4 + size // 512)

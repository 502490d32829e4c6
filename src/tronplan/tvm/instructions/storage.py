"""Storage, transient storage and logs."""

from tronplan.tron.chain import Log
from tronplan.tvm import energy
from tronplan.tvm.faults import out_of_long_range
from tronplan.tvm.frame import Frame, end_of
from tronplan.tvm.words import MAX_LONG


def sload(frame: Frame, slot: int) -> int:
    return frame.journal.load(frame.address, slot)


def sstore(frame: Frame, slot: int, word: int) -> None:
    fills_a_slot = word != 0 and not frame.journal.is_present(frame.address, slot)
    frame.pay(energy.SSTORE_NEW if fills_a_slot else energy.SSTORE)
    frame.require_writable()
    frame.journal.store(frame.address, slot, word)


def tload(frame: Frame, slot: int) -> int:
    return frame.journal.transient.get((frame.address, slot), 0)


def tstore(frame: Frame, slot: int, word: int) -> None:
    frame.require_writable()
    frame.journal.write(frame.journal.transient, (frame.address, slot), word)


def log(frame: Frame, offset: int, size: int, *topics: int) -> None:
    # java-tron tests the data's price first, so a huge log is not OUT_OF_MEMORY.
    data_cost = energy.LOG_BYTE * size
    if data_cost > frame.energy:
        raise out_of_long_range() if data_cost > MAX_LONG else frame.short_of(data_cost)
    frame.pay(energy.LOG + energy.LOG_TOPIC * len(topics) + data_cost, end_of(offset, size))
    frame.require_writable()
    frame.journal.logs.append(Log(frame.address, topics, frame.read(offset, size)))

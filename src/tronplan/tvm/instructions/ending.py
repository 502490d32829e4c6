"""The opcodes that end a frame."""

from tronplan.tron.address import Address
from tronplan.tvm import energy
from tronplan.tvm.frame import Frame, end_of


def stop(frame: Frame) -> None:
    frame.result = "SUCCESS"


def return_(frame: Frame, offset: int, size: int) -> None:
    frame.pay(0, end_of(offset, size))
    frame.result, frame.output = "SUCCESS", frame.read(offset, size)


def revert(frame: Frame, offset: int, size: int) -> None:
    frame.pay(0, end_of(offset, size))
    frame.result, frame.output = "REVERT", frame.read(offset, size)


def selfdestruct(frame: Frame, beneficiary: int) -> None:
    journal, rules, heir = frame.journal, frame.context.rules, Address.from_word(beneficiary)
    heir_is_new = not journal.exists(heir)
    cost = energy.SELFDESTRUCT if rules.restricted_selfdestruct else 0
    if heir_is_new and (rules.restricted_selfdestruct or rules.energy_adjustment):
        cost += energy.NEW_ACCOUNT
    frame.pay(cost)
    frame.require_writable()

    frame.context.nonce += 1
    deletes = not rules.restricted_selfdestruct or frame.address in journal.new_contracts
    if heir != frame.address:
        if heir_is_new:
            journal.open_account(heir)
        journal.move(frame.address, heir, journal.balance(frame.address))
    elif deletes:
        journal.burn_balance(frame.address)
    journal.write(journal.self_destructed, frame.address, deletes)
    frame.result = "SUCCESS"

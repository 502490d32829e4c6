"""Staking and voting from inside a contract. They are priced and refused as on a node, but not carried out."""

from tronplan.tron.address import Address
from tronplan.tvm import energy
from tronplan.tvm.faults import Unsupported
from tronplan.tvm.frame import Frame


def stake(frame: Frame, *_: int) -> int:
    frame.require_writable()
    raise Unsupported(f"{frame.address} stakes, unstakes or delegates TRX ({frame.opcode_name})")


def vote(frame: Frame, *_: int) -> int:
    frame.require_writable()
    raise Unsupported(f"{frame.address} votes or withdraws voting rewards ({frame.opcode_name})")


def freeze(frame: Frame, _resource: int, _amount: int, receiver: int) -> int:
    frame.pay(energy.FREEZE + (0 if frame.journal.exists(Address.from_word(receiver)) else energy.NEW_ACCOUNT))
    if not frame.context.rules.stake_v2:
        return stake(frame)
    frame.require_writable()
    return 0  # Stake 2.0 has closed this way of staking.


def freezeexpiretime(frame: Frame, *_: int) -> int:
    raise Unsupported(f"{frame.address} reads when a stake expires ({frame.opcode_name})")

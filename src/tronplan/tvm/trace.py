"""The tree of calls that a transaction made."""

from dataclasses import dataclass

from tronplan.tron.address import Address


@dataclass(frozen=True, slots=True)
class CallTrace:
    kind: str  # The opcode: CALL, STATICCALL, DELEGATECALL, CALLCODE, CALLTOKEN, CREATE or CREATE2.
    caller: Address  # The account whose frame made the call.
    to: Address  # Whose code ran.
    value_sun: int
    data: bytes
    output: bytes
    energy_used: int  # Its callees' included.
    result: str  # As in a receipt; or TOO_DEEP or BALANCE_TOO_LOW for a call that never started.
    calls: tuple["CallTrace", ...] = ()

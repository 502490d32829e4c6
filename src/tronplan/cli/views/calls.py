"""The calls that a swap makes, read back from their bytes for whoever is asked to sign one."""

from collections.abc import Callable, Iterator
from typing import Any

from tronplan.errors import InputError
from tronplan.tron import abi
from tronplan.tron.address import Address

Naming = Callable[[bytes], str]

_V2_END = {"path": "address[]", "to": "address", "deadline": "uint256"}
_EXACT_IN, _EXACT_OUT = {"in": "uint256", "least out": "uint256"}, {"out": "uint256", "most in": "uint256"}
_V3_START = {"pools": "bytes", "to": "address", "deadline": "uint256"}
_TAKE_A_TUPLE = {"exactInput": _V3_START | _EXACT_IN, "exactOutput": _V3_START | _EXACT_OUT}
_FUNCTIONS = {
    **{
        f"swapExact{pair}{suffix}": amounts | _V2_END
        for pair, amounts in [
            ("TokensForTokens", _EXACT_IN),
            ("TokensForETH", _EXACT_IN),
            ("ETHForTokens", {"least out": "uint256"}),
        ]
        for suffix in ("", "SupportingFeeOnTransferTokens")
    },
    "swapTokensForExactTokens": _EXACT_OUT | _V2_END,
    "swapTokensForExactETH": _EXACT_OUT | _V2_END,
    "swapETHForExactTokens": {"out": "uint256"} | _V2_END,
    **_TAKE_A_TUPLE,
    "unwrapWETH9": {"least out": "uint256", "to": "address"},
    "sweepToken": {"token": "address", "least out": "uint256", "to": "address"},
    "refundETH": {},
    "multicall": {"calls": "bytes[]"},
}
_POOL_BYTES = 23  # A token, and the fee of the pool that leads to the next.


def _types(name: str) -> list[str]:
    types = list(_FUNCTIONS[name].values())
    return [f"({','.join(types)})"] if name in _TAKE_A_TUPLE else types


_BY_SELECTOR = {abi.selector(f"{name}({','.join(_types(name))})"): name for name in _FUNCTIONS}


def explained(data: bytes, party: Naming) -> list[str] | None:
    """A line for each call, with amounts in base units. None unless that accounts for every byte."""
    try:
        return list(_lines(data, party, may_nest=True))
    except (ValueError, LookupError, InputError):
        return None


def _lines(data: bytes, party: Naming, *, may_nest: bool) -> Iterator[str]:
    name = _BY_SELECTOR[data[:4]]
    values = abi.decode(_types(name), data[4:])
    if abi.encode(_types(name), values) != data[4:] or (name == "multicall" and not may_nest):
        raise ValueError
    if name == "multicall":
        for inner in values[0]:
            yield from _lines(bytes.fromhex(inner), party, may_nest=False)
        return
    fields = zip(_FUNCTIONS[name].items(), values[0] if name in _TAKE_A_TUPLE else values, strict=True)
    yield "; ".join([name, *(f"{field} {_text(kind, value, party)}" for (field, kind), value in fields)])


def _text(kind: str, value: Any, party: Naming) -> str:
    if kind == "uint256":
        return f"{int(value):,}"
    if kind == "bytes":
        packed = bytes.fromhex(value)
        if len(packed) % _POOL_BYTES != 20:
            raise ValueError
        words = (int.from_bytes(packed[at : at + 20]) for at in range(0, len(packed), _POOL_BYTES))
        return ", ".join(party(Address.from_word(word)) for word in words)
    return ", ".join(party(Address.parse(each)) for each in (value if kind == "address[]" else [value]))

"""Whose code answers a call: the contract's own, or that behind a proxy. It is found by running the call."""

from tronplan.ledger.accounts import Source
from tronplan.tron import abi, interface
from tronplan.tron.address import Address
from tronplan.tvm.trace import CallTrace

REMEDY = "Check the signature: describe_contract, or `tronplan contract ADDRESS`, lists the functions."


def answering(call: CallTrace) -> list[CallTrace]:
    """The call, and then each frame to which a proxy hands the same function."""
    frames = [call]
    for inner in call.calls:
        if inner.kind == "DELEGATECALL" and inner.data[:4] == call.data[:4]:
            return frames + answering(inner)
    return frames


def missing_function(call: CallTrace, source: Source, signature: str | None) -> str | None:
    """Words for a call whose function the contract lacks. Compiled code holds each of its selectors as a number."""
    addresses: list[Address] = [frame.to for frame in answering(call)]
    contracts = [contract for address in addresses if (contract := source.contract(address))]
    selector = call.data[:4]
    if len(selector) < 4 or not contracts or any(selector.lstrip(b"\0") in each.code for each in contracts):
        return None
    offered = [function for contract in contracts for function in interface.functions(contract.abi)]
    if any(function.signature and abi.selector(function.signature) == selector for function in offered):
        return None
    close = interface.closest(signature, offered) if signature else []
    lacks = f"{call.to} has no function {signature or f'0x{selector.hex()}':.200}"
    return f"{lacks}; the closest that it has: {', '.join(close)}" if close else lacks

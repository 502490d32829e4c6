"""Why a step failed, in words, when its action knows no better cause; and the call tree behind it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tronplan.actions.diagnosis import StepFailed, frames
from tronplan.ledger.accounts import Source
from tronplan.ledger.apply import Applied, Rejected
from tronplan.model.results import TraceFrame
from tronplan.simulation.view import ForkView
from tronplan.tron import abi
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX, trx_text
from tronplan.tron.reverts import explain_revert
from tronplan.tron.text import clean
from tronplan.tvm.trace import CallTrace

NOTHING_TO_SEND = "There is none of it to send."
_SHORT_OF_TRX = ("balance is not sufficient", "less than or equal to accountBalance")


def short_of_trx(view: ForkView, amount_sun: int, fees_sun: int, fees_for: str) -> StepFailed:
    held_sun, needed_sun = view.source.balance(view.sender), amount_sun + fees_sun
    parts = f"{trx_text(amount_sun)} and {trx_text(fees_sun)} for {fees_for}"
    needs = f"{trx_text(needed_sun)} ({parts})" if amount_sun else f"{trx_text(fees_sun)} for {fees_for}"
    return StepFailed(
        "INSUFFICIENT_BALANCE",
        f"needs {needs}; {view.holding(view.token(TRX).number(held_sun))}",
        f"Add at least {trx_text(max(1, needed_sun - held_sun))} to {view.wallet}.",
    )


def is_about_funds(rejected: Rejected) -> bool:
    return rejected.code == "BANDWITH_ERROR" or any(text in rejected.message for text in _SHORT_OF_TRX)


def rejection(rejected: Rejected, target: Address | None) -> StepFailed:
    if "not a smart contract" in rejected.message:
        return StepFailed("INVALID_ADDRESS", f"{target} is not a contract on this network", "Check the address.")
    return StepFailed("VALIDATION_ERROR", f"the network would reject it: {clean(rejected.message)}")


def out_of_energy(fee_limit_sun: int, needed_energy: int | None, price_sun: int) -> StepFailed:
    allowed = f"a fee limit of {fee_limit_sun:,} sun allows {fee_limit_sun // price_sun:,}, rented energy included"
    if needed_energy is None:
        return StepFailed(
            "OUT_OF_ENERGY",
            f"runs out of energy: {allowed}. A higher one does not help; a contract that it calls may be failing",
            "`simulate --trace` shows where the energy goes.",
        )
    return StepFailed(
        "OUT_OF_ENERGY",
        f"needs {needed_energy:,} energy, and {allowed}",
        f"Leave fee_limit_sun out, or raise it to at least {needed_energy * price_sun:,}.",
    )


def vm_failure(applied: Applied, source: Source) -> StepFailed:
    receipt = applied.receipt
    remedy = "Nothing was sent. `simulate --trace` shows the calls that led here."
    if receipt.vm_result != "REVERT":
        return StepFailed("SIMULATION_REVERT", f"fails with {receipt.vm_result}: {clean(receipt.message)}", remedy)
    reason = explain_revert(receipt.return_data, _entries(source, reversed(applied.touched)))
    return StepFailed("SIMULATION_REVERT", f"the contract reverted: {reason}", remedy)


def call_tree(call: CallTrace, source: Source) -> TraceFrame:
    entries = list(_entries(source, [inner.to for inner in frames(call) if inner is call or inner.result == "REVERT"]))
    return TraceFrame(
        kind=call.kind,
        caller=str(call.caller),
        to=str(call.to),
        function=_function(call, entries),
        value_sun=call.value_sun,
        energy_used=call.energy_used,
        result=call.result,
        reason=explain_revert(call.output, entries) if call.result == "REVERT" else None,
        calls=[call_tree(inner, source) for inner in call.calls],
    )


def _function(call: CallTrace, entries: Iterable[Mapping[str, Any]]) -> str | None:
    if call.kind.startswith("CREATE") or len(call.data) < 4:
        return None
    for entry in entries:
        signature = f"{entry.get('name')}({','.join(item.get('type', '') for item in entry.get('inputs', ()))})"
        if abi.selector(signature) == call.data[:4]:
            return clean(signature, 100)
    return f"0x{call.data[:4].hex()}"


def _entries(source: Source, addresses: Iterable[Address]) -> Iterator[Mapping[str, Any]]:
    for address in dict.fromkeys(addresses):
        if address.word > 2**32 and (contract := source.contract(address)):  # Below that lie the precompiles.
            yield from contract.abi

"""The allowances that a step sets, whatever they were before.

One that is set to what it already was still counts: its spender may draw the old one just before the step lands.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from tronplan.model.intent import Asset
from tronplan.model.plan import Grant
from tronplan.simulation.trial import Trial
from tronplan.tron import abi, permit2, trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_UINT256
from tronplan.tvm.trace import CallTrace

Allowances = dict[tuple[Address, Asset, Address], int]  # By owner, token and spender.

APPROVE = abi.selector("approve(address,uint256)")
_INCREASES = (abi.selector("increaseApproval(address,uint256)"), abi.selector("increaseAllowance(address,uint256)"))
_SET_NOTHING = (trc20.TRANSFER, trc20.TRANSFER_FROM, trc20.BALANCE_OF, abi.selector("allowance(address,address)"))
_NOBODY = Address.from_word(trc20.APPROVAL_EVENT)  # Any address whose key no one has.
ARGUMENTS_READ = 8


def arguments(call: CallTrace) -> list[Address]:
    """The first words of its data, as addresses. Old contracts ignore the bits above 160."""
    data = call.data[4 : 4 + 32 * ARGUMENTS_READ]
    return [Address.from_word(int.from_bytes(data[at : at + 32].ljust(32, b"\0"))) for at in range(0, len(data), 32)]


def measure(
    trial: Trial,
    token: Address,
    owner: Address,
    parties: Sequence[Address],
    deltas: Mapping[tuple[Address, Asset], int],
) -> Allowances:
    if not trial.answers(token, trc20.allowance(owner, _NOBODY)):
        return {}
    calls, logs = trial.calls.get(token, []), trial.applied.receipt.logs
    claimed = {to for call in calls if call.caller == owner and call.data[:4] == APPROVE for to in arguments(call)[:1]}
    claimed |= {to for at, by, to, _ in trc20.events(logs, trc20.APPROVAL_EVENT) if (at, by) == (token, owner)}
    # A slot that the answer for every spender reads, such as a lock or a proxy's target, is no one's allowance.
    written = trial.layer.slots.keys() - _slots_read(trial, token, trc20.allowance(owner, _NOBODY))
    outflow = max(0, -deltas.get((owner, str(token)), 0))
    found: Allowances = {}
    if owner != trial.before.sender:  # Asking of every pair would take minutes when a call pays many wallets.
        about_owner = (call for call in calls if owner in (call.caller, *arguments(call)))
        parties = [party for call in about_owner for party in (call.caller, *arguments(call))]
    for spender in dict.fromkeys([*parties, *sorted(claimed)]):
        question = trc20.allowance(owner, spender)
        if spender not in claimed and written.isdisjoint(_slots_read(trial, token, question)):
            continue
        old, new = trial.before.number(token, question) or 0, trial.after.number(token, question)
        if new and not _was_only_spent(calls, owner, spender, old - new, outflow):
            found[owner, str(token), spender] = new
    return found


def claimed_by_dry_run(trial: Trial, owners: Collection[Address]) -> Allowances:
    """With no state to look at afterwards, there are only the call's own words and its events."""
    step, view, logs = trial.step, trial.before, trial.applied.receipt.logs
    sent: Counter[tuple[Address, Address]] = Counter()
    for token, source, _, amount in trc20.events(logs, trc20.TRANSFER_EVENT):
        sent[token, source] += amount
    found: Allowances = {}
    for token, owner, spender, new in trc20.events(logs, trc20.APPROVAL_EVENT):
        if owner in owners and new:
            old = view.number(token, trc20.allowance(owner, spender)) or 0 if sent[token, owner] else 0
            if not 0 < old - new <= sent[token, owner]:
                found[owner, str(token), spender] = new
    if (call := step.raw_call) and call.data[:4] in (APPROVE, *_INCREASES):
        spender, new = Address.from_word(abi.word_at(call.data[4:], 0)), abi.word_at(call.data[4:].ljust(64, b"\0"), 1)
        if call.data[:4] in _INCREASES:
            new += view.number(call.contract, trc20.allowance(view.sender, spender)) or 0
        if new:
            found.setdefault((view.sender, str(call.contract), spender), new)
    return found


def inside_permit2(trial: Trial) -> list[Grant]:
    """Permit2 logs each allowance that it sets, by a call or by a permit, whoever brings it.

    Any contract can log the same. It may be another Permit2, so its grant counts; but it is not believed to hand on or
    to revoke an allowance.
    """
    sender, found = trial.before.sender, {}
    for contract, owner, token, spender, amount in permit2.grants(trial.applied.receipt.logs):
        is_permit2 = contract == trial.before.names.routers.permit2
        if (owner == sender or owner in trial.before.names.accounts) and (amount or is_permit2):
            found[contract, owner, token, spender] = Grant(
                asset=str(token),
                spender=spender,
                amount=MAX_UINT256 if amount == permit2.UNLIMITED else amount,
                owner=None if owner == sender else owner,
                through=contract if is_permit2 else None,
            )
    return list(found.values())


def _was_only_spent(calls: Sequence[CallTrace], owner: Address, spender: Address, fall: int, outflow: int) -> bool:
    """The spender itself drew on it, by no less than it fell, and no other call to the token was about the spender."""
    others = (call for call in calls if call.kind == "CALL" or call.data[:4] in (APPROVE, *_INCREASES))
    if any(call.data[:4] not in _SET_NOTHING and spender in arguments(call) for call in others):
        return False
    own = [call for call in calls if call.caller == spender and call.kind == "CALL"]
    draws = (call for call in own if call.data[:4] == trc20.TRANSFER_FROM and arguments(call)[:1] == [owner])
    return bool(own) and 0 <= fall <= max(outflow, sum(abi.word_at(call.data[4:], 2) for call in draws))


def _slots_read(trial: Trial, token: Address, question: bytes) -> list[tuple[Address, int]]:
    with trial.after.fork.probing():
        return trial.after.slots_read(token, question)

"""What one step moved and allowed. Policy and reports go by these effects, so they are measured on the state, not
taken from events, which a contract may leave out or invent."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from tronplan.actions import exchanges
from tronplan.model.intent import Asset
from tronplan.model.plan import Change, Grant
from tronplan.simulation import grants, stake
from tronplan.simulation.trial import Trial
from tronplan.tron import abi, trc20, wire_pb2
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.chain import Log

MAX_PARTIES_FROM_CALLDATA = 500
DELEGATECALL = 0xF4

Deltas = dict[tuple[Address, Asset], int]

_TOKEN_EVENTS = ((trc20.TRANSFER_EVENT,), (trc20.APPROVAL_EVENT,))
_TOKEN_FUNCTIONS = (trc20.TRANSFER, trc20.TRANSFER_FROM, grants.APPROVE)

_MEASURABLE = wire_pb2.TransferContract | wire_pb2.TriggerSmartContract


def measure(trial: Trial) -> dict[str, Any]:
    """The fields of a forecast that say what moved."""
    step, before, after = trial.step, trial.before, trial.after
    sender, accounts, applied = before.sender, before.names.accounts, trial.applied
    if isinstance(trial.prepared.operation, stake.OPERATIONS):
        delta = after.source.balance(sender) - before.source.balance(sender) + applied.receipt.fee_sun
        changes = [Change(holder=sender, asset=TRX, delta=delta)] if delta else []
        return {"changes": changes, "stake": stake.measure(trial)}
    events = trc20.events(applied.receipt.logs, trc20.TRANSFER_EVENT)
    logged = _net((str(token), source, target, amount) for token, source, target, amount in events)
    deltas, allowances = _net((TRX, *transfer) for transfer in applied.transfers) | logged, grants.Allowances()
    if trial.dry:  # It leaves no state to measure.
        return _movements(trial, deltas, grants.claimed_by_dry_run(trial, {sender, *accounts}))
    if not applied.trace or _is_plain_transfer(trial, logged):
        return _movements(trial, deltas, allowances)
    tokens = _tokens(trial)
    parties = _parties(trial, tokens)
    # A token can take from a wallet that nothing in the call names.
    holders = list(dict.fromkeys([*parties, *sorted(accounts if step.raw_call else ())]))
    for token in tokens:
        for holder in holders if trial.answers(token, trc20.balance_of(sender)) else ():
            key, question = (holder, str(token)), trc20.balance_of(holder)
            is_moved = key in logged or trial.differs(token, question)
            if is_moved and (held := after.number(token, question)) is not None:
                deltas[key] = held - (before.number(token, question) or 0)
        for owner in (party for party in parties if party == sender or party in accounts):
            allowances |= grants.measure(trial, token, owner, parties, deltas)
    return _movements(trial, deltas, allowances)


def _is_plain_transfer(trial: Trial, logged: Deltas) -> bool:
    """A listed token wrote two slots, by just the amount, as it logged. Asking it too would slow a long payout."""
    step, view, amount = trial.step, trial.before, trial.amount
    if not step.is_token_transfer or view.names.symbol(step.asset) == step.asset:
        return False
    with view.fork.probing():
        written = sorted(value - view.source.storage(*key) for key, value in trial.layer.slots.items())
    return written == [-amount, amount] and logged == {
        (view.sender, step.asset): -amount,
        (step.payee, step.asset): amount,
    }


def _movements(trial: Trial, deltas: Deltas, allowances: grants.Allowances) -> dict[str, Any]:
    step, sender, accounts = trial.step, trial.before.sender, trial.before.names.accounts
    if step.grantee:
        key = (sender, step.asset, step.grantee)
        allowances[key] = max(trial.amount, allowances.get(key, 0))
    payers = (holder for (holder, _), delta in deltas.items() if delta < 0 and holder != sender and holder in accounts)
    receipt, route = trial.applied.receipt, trial.prepared.route
    unmeasured = [log.address for log in receipt.logs if _gives_away_other_asset(log, sender, accounts)]
    if not isinstance(trial.prepared.operation, _MEASURABLE):  # Such as a change of permissions.
        unmeasured.append(sender)
    return {
        "changes": [Change(holder=holder, asset=asset, delta=n) for (holder, asset), n in deltas.items() if n],
        "grants": [
            Grant(asset=asset, spender=spender, amount=allowed, owner=None if owner == sender else owner)
            for (owner, asset, spender), allowed in allowances.items()
        ]
        + grants.inside_permit2(trial),
        "unmeasured": tuple(dict.fromkeys(unmeasured)),
        "other_payers": tuple(dict.fromkeys(payers)),
        "pools": (route.router or step.callee, *route.path, *exchanges.of(route).pools(receipt)) if route else (),
    }


def _net(moves: Iterable[tuple[Asset, Address, Address, int]]) -> Deltas:
    deltas: Counter[tuple[Address, Asset]] = Counter()
    for asset, source, target, amount in moves:
        deltas[source, asset] -= amount
        deltas[target, asset] += amount
    return dict(deltas)


def _parties(trial: Trial, tokens: Iterable[Address]) -> list[Address]:
    """Everyone whose balance the step may have changed: it ran them, logged them, or named them to a contract."""
    step, applied = trial.step, trial.applied
    data = step.raw_call.data[4:] if step.raw_call else b""
    given = [abi.word_at(data, index) for index in range(min(len(data) // 32, MAX_PARTIES_FROM_CALLDATA))]
    logged = [topic for log in applied.receipt.logs for topic in log.topics[1:]]
    # Any word may be an address: a key can be mined for a small one, and old contracts ignore the bits above 160.
    named = [Address.from_word(word) for word in [*logged, *given] if word]
    passed = [word for token in tokens for call in trial.calls.get(token, ()) for word in grants.arguments(call)]
    return list(dict.fromkeys([trial.before.sender, *applied.touched, *named, *passed]))


def _tokens(trial: Trial) -> list[Address]:
    """Those that acted as one, whichever contract keeps their books, and those written to that may be one."""
    view = trial.after
    found = [log.address for log in trial.applied.receipt.logs if log.topics[:1] in _TOKEN_EVENTS]
    found += [to for to, calls in trial.calls.items() if any(call.data[:4] in _TOKEN_FUNCTIONS for call in calls)]
    written = {address for address, _ in trial.layer.slots}
    for address in trial.applied.touched:
        contract = view.source.contract(address) if address in written else None
        # A proxy's functions are elsewhere. One that is no token gives no balance.
        may_be_one = contract and (trc20.BALANCE_OF in contract.code or DELEGATECALL in contract.code)
        if may_be_one or (address in trial.calls and address in view.names.tokens.values()):
            found.append(address)
    return list(dict.fromkeys(found))


_OTHER_ASSET_EVENTS = {
    trc20.TRANSFER_EVENT: (4, 1),  # TRC-721: how many topics it has, and which of them is the owner.
    trc20.APPROVAL_EVENT: (4, 1),
    trc20.event_id("ApprovalForAll(address,address,bool)"): (3, 1),
    trc20.event_id("TransferSingle(address,address,address,uint256,uint256)"): (4, 2),
    trc20.event_id("TransferBatch(address,address,address,uint256[],uint256[])"): (4, 2),
}


def _gives_away_other_asset(log: Log, sender: Address, accounts: Collection[Address]) -> bool:
    count, owner_at = _OTHER_ASSET_EVENTS.get(log.topics[0] if log.topics else 0, (-1, 0))
    return len(log.topics) == count and (
        (owner := Address.from_word(log.topics[owner_at])) == sender or owner in accounts
    )

"""What one step moved and allowed. Policy judges these effects, so for anything but a plain transfer of a listed
token they are measured on the state, not taken from events, which a contract may leave out or invent."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from tronplan.ledger.apply import Applied
from tronplan.model.intent import Approve, Asset, OnChainStep, TransferTrc20
from tronplan.model.plan import Change, Grant
from tronplan.planner.view import ForkView
from tronplan.tron import abi, trc20
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.chain import Log

MAX_PARTIES_FROM_CALLDATA = 500
DELEGATECALL = 0xF4


@dataclass(frozen=True)
class Movements:
    changes: tuple[Change, ...]
    grants: tuple[Grant, ...]
    unmeasured: tuple[Address, ...]


def from_events(step: OnChainStep, amount: int, applied: Applied, sender: Address) -> Movements:
    deltas = _trx_deltas(applied) | _logged_deltas(applied.receipt.logs)
    approvals = trc20.events(applied.receipt.logs, trc20.APPROVAL_EVENT)
    grants = {(str(token), spender): allowed for token, owner, spender, allowed in approvals if owner == sender}
    return _movements(step, amount, applied, sender, deltas, grants)


def measure(
    step: OnChainStep, amount: int, applied: Applied, written: Iterable[Address], before: ForkView, after: ForkView
) -> Movements:
    """`written` is the contracts whose storage the step changed."""
    sender, logs = before.sender, applied.receipt.logs
    if isinstance(step, TransferTrc20 | Approve) and before.names.symbol(step.asset) != step.asset:
        return from_events(step, amount, applied, sender)
    logged = _logged_deltas(logs)
    deltas, grants = _trx_deltas(applied) | logged, {}
    parties = _parties(step, applied, sender)
    for token in written:
        if not _is_token(token, logs, after):
            continue
        for party in parties:
            key = (party, str(token))
            if (change := _change(token, trc20.balance_of(party), before, after, key in logged)) is not None:
                deltas[key] = change[1] - change[0]
            if (change := _change(token, trc20.allowance(sender, party), before, after)) and change[1] > change[0]:
                grants[str(token), party] = change[1]
    return _movements(step, amount, applied, sender, deltas, grants)


def _movements(
    step: OnChainStep,
    amount: int,
    applied: Applied,
    sender: Address,
    deltas: dict[tuple[Address, Asset], int],
    grants: dict[tuple[Asset, Address], int],
) -> Movements:
    if isinstance(step, Approve):
        grants[step.asset, step.spender] = amount
    return Movements(
        tuple(Change(holder=holder, asset=asset, delta=delta) for (holder, asset), delta in deltas.items() if delta),
        tuple(Grant(asset=asset, spender=spender, amount=allowed) for (asset, spender), allowed in grants.items()),
        tuple(dict.fromkeys(log.address for log in applied.receipt.logs if _gives_away_other_asset(log, sender))),
    )


def _trx_deltas(applied: Applied) -> dict[tuple[Address, Asset], int]:
    return _net((TRX, source, target, sun) for source, target, sun in applied.transfers)


def _logged_deltas(logs: Iterable[Log]) -> dict[tuple[Address, Asset], int]:
    moves = trc20.events(logs, trc20.TRANSFER_EVENT)
    return _net((str(token), source, target, amount) for token, source, target, amount in moves)


def _net(moves: Iterable[tuple[Asset, Address, Address, int]]) -> dict[tuple[Address, Asset], int]:
    deltas: Counter[tuple[Address, Asset]] = Counter()
    for asset, source, target, amount in moves:
        deltas[source, asset] -= amount
        deltas[target, asset] += amount
    return dict(deltas)


def _parties(step: OnChainStep, applied: Applied, sender: Address) -> list[Address]:
    """Everyone whose balance the step may have changed: it ran them, logged them, or was given them."""
    data = getattr(step, "data", b"")[4:]
    given = [abi.word_at(data, index) for index in range(len(data) // 32)]
    logged = [topic for log in applied.receipt.logs for topic in log.topics[1:]]
    # Any word may be an address: a key can be mined for a small one, and old contracts ignore the bits above 160.
    named = [Address.from_word(word) for word in [*logged, *given[:MAX_PARTIES_FROM_CALLDATA]] if word]
    recipient = [step.to] if isinstance(step, TransferTrc20) else []
    return list(dict.fromkeys([sender, *recipient, *applied.touched, *named]))


def _is_token(address: Address, logs: Iterable[Log], view: ForkView) -> bool:
    contract = view.source.contract(address)
    return (
        contract is not None
        and (
            trc20.BALANCE_OF in contract.code
            or DELEGATECALL
            in contract.code  # A proxy's functions are elsewhere. One that is no token gives no balance.
            or address in view.names.tokens.values()
            or any(log.address == address and log.topics[:1] in _TOKEN_EVENTS for log in logs)
        )
    )


_TOKEN_EVENTS = ((trc20.TRANSFER_EVENT,), (trc20.APPROVAL_EVENT,))


def _change(
    token: Address, question: bytes, before: ForkView, after: ForkView, claimed: bool = False
) -> tuple[int, int] | None:
    """The answers before and after, if they differ or an event `claimed` so. Unchanged ones cost no request."""
    if not claimed:
        with before.fork.probing():
            if before.number(token, question) == after.number(token, question):
                return None
    old, new = before.number(token, question), after.number(token, question)
    return None if new is None else (old or 0, new)


_OTHER_ASSET_EVENTS = {
    trc20.TRANSFER_EVENT: (4, 1),  # TRC-721: how many topics it has, and which of them is the owner.
    trc20.APPROVAL_EVENT: (4, 1),
    trc20.event_id("ApprovalForAll(address,address,bool)"): (3, 1),
    trc20.event_id("TransferSingle(address,address,address,uint256,uint256)"): (4, 2),
    trc20.event_id("TransferBatch(address,address,address,uint256[],uint256[])"): (4, 2),
}


def _gives_away_other_asset(log: Log, sender: Address) -> bool:
    count, owner_at = _OTHER_ASSET_EVENTS.get(log.topics[0] if log.topics else 0, (-1, 0))
    return len(log.topics) == count and log.topics[owner_at] == sender.word

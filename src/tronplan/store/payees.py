"""Whom each wallet has paid, and under which references: what a new plan is compared with for hazards."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import sqlalchemy as sa

from tronplan.model.intent import Step
from tronplan.model.plan import Plan
from tronplan.store.database import Repository, off_loop
from tronplan.store.tables import paid_references, payees
from tronplan.tron.address import Address
from tronplan.tron.crypto import sha256
from tronplan.tron.lookalike import ending

CHUNK = 500

T = TypeVar("T")

_ENDING_LIKE = sa.select(*payees.c["wallet", "address"]).filter_by(chain_id=sa.bindparam("chain_id"))
_ENDING_LIKE = _ENDING_LIKE.where(payees.c.wallet.in_(sa.bindparam("wallets", expanding=True)))
_ENDING_LIKE = _ENDING_LIKE.where(payees.c.ending.in_(sa.bindparam("endings", expanding=True)))


class PayeeStore(Repository):
    @off_loop
    def ending_like(self, plan: Plan, named: Iterable[tuple[Step, str]]) -> set[str]:
        with self._database.read() as connection:
            return {address for _, address in _ending_like(connection, plan, _by_payer(plan, named))}

    @off_loop
    def paid(self, plan: Plan) -> dict[int, str]:
        """The steps whose reference their sender or their sponsor has paid, each with a run that did."""
        references, digests, found = list(_references(plan)), defaultdict(list), dict[tuple[str, str], str]()
        for _, wallet, digest in references:
            digests[wallet].append(digest)
        query = sa.select(*paid_references.c["digest", "run_id"]).filter_by(chain_id=plan.chain_id).limit(CHUNK)
        with self._database.read() as connection:
            for wallet, chunk in ((wallet, set(each)) for wallet, own in digests.items() for each in _chunks(own)):
                own = query.filter_by(wallet=wallet)
                # In pages, since one reference may stand on any number of payments.
                while chunk and (rows := connection.execute(own.where(paid_references.c.digest.in_(chunk))).all()):
                    found |= {(wallet, row.digest): row.run_id for row in rows}
                    chunk -= {row.digest for row in rows}
        return {abs(step): found[wallet, digest] for step, wallet, digest in references if (wallet, digest) in found}


def add(connection: sa.Connection, plan: Plan) -> None:
    """As the plan is admitted, inside that transaction."""
    paid = _by_payer(plan, ((step, address) for _, step, to in plan.payments() for address in to))
    if new := paid - _ending_like(connection, plan, paid):
        added = [{"chain_id": plan.chain_id, "wallet": wallet, "ending": ending(a), "address": a} for wallet, a in new]
        connection.execute(payees.insert(), added)
    run = {"chain_id": plan.chain_id, "run_id": plan.id}
    if rows := [run | {"step": n, "wallet": wallet, "digest": digest} for n, wallet, digest in _references(plan)]:
        connection.execute(paid_references.insert(), rows)


def _references(plan: Plan) -> Iterator[tuple[int, str, str]]:
    """Step, wallet and digest. A step with its own sender stands for that one too, under its number negated."""
    wallet = str(plan.intent.sender)
    for number, step, _ in plan.payments() if any(step.reference for step in plan.intent.steps) else ():
        if step.reference and step.reference.strip():
            yield number, wallet, (digest := reference_digest(step.reference))
            if step.sender:
                yield -number, str(step.sender), digest


def forget_references(connection: sa.Connection, run_id: str, unpaid_steps: Sequence[int]) -> None:
    for chunk in _chunks([*unpaid_steps, *(-number for number in unpaid_steps)]):
        connection.execute(paid_references.delete().filter_by(run_id=run_id).where(paid_references.c.step.in_(chunk)))


def _by_payer(plan: Plan, named: Iterable[tuple[Step, Address | str]]) -> set[tuple[str, str]]:
    """Wallet and address. A step with its own sender stands for that one too, unless it only collects."""
    sponsor, wallet, found = plan.intent.sender, str(plan.intent.sender), set[tuple[Address, Address | str]]()
    for step, address in named:
        found |= {(sponsor, address), (sponsor if step.is_internal else step.sender or sponsor, address)}
    return {(wallet if payer == sponsor else str(payer), str(address)) for payer, address in found}


def _ending_like(connection: sa.Connection, plan: Plan, paid: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
    found = set[tuple[str, str]]()
    for chunk in _chunks(sorted({(wallet, ending(address)) for wallet, address in paid})):
        wallets, endings = (list(set(column)) for column in zip(*chunk, strict=True))
        rows = connection.execute(_ENDING_LIKE, {"chain_id": plan.chain_id, "wallets": wallets, "endings": endings})
        found |= {(row.wallet, row.address) for row in rows}
    return found


def reference_digest(reference: str) -> str:
    """Case and surrounding space do not make another invoice."""
    return sha256(reference.strip().casefold().encode()).hex()


def _chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + CHUNK] for start in range(0, len(items), CHUNK))

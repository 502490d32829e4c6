"""The accounts that a sponsored run has outside its own line. While it holds one, that account's line waits.

A run takes all its senders or none, and never while another's sponsor is among them, or its own is another's sender. So
once it is active it waits only for its sponsor's own line, which waits for nothing: there is no deadlock.
"""

from collections.abc import Collection, Set
from typing import NamedTuple

import sqlalchemy as sa

from tronplan.model.run import Run
from tronplan.store.database import Repository, off_loop
from tronplan.store.tables import holds, runs

CHUNK = 1_000

_HOLDER = runs.alias("holder")
# A fork can take a step from a run that has ended. It may land again.
_IS_GOING = ~_HOLDER.c.settled & ((_HOLDER.c.phase != "ended") | (_HOLDER.c.status == "outcome_unknown"))
_HELD = sa.select(holds.c.account).join_from(holds, _HOLDER, holds.c.run_id == _HOLDER.c.id)
_HELD = _HELD.where(holds.c.is_held, _IS_GOING)
_IS_HELD = _HELD.where(holds.c.chain_id == sa.bindparam("chain_id"), holds.c.account == sa.bindparam("account"))


class Accounts(NamedTuple):
    sponsor: str
    senders: Set[str]  # With the sponsor, if it has steps of its own.


class HoldStore(Repository):
    @off_loop
    def hold_sponsor(self, chain_id: int, sponsor: str, run_id: str) -> bool:
        """No run of its own line begins from now on. True once those that had begun are over."""
        with self._database.write(alone=True) as connection:
            _hold(connection, chain_id, [sponsor], run_id)
            return not connection.scalar(_going(chain_id).where(runs.c.wallet == sponsor, runs.c.phase != "queued"))

    @off_loop
    def release(self, chain_id: int, sponsor: str, run: Run) -> None:
        """Only as the run was read: another worker may have signed for the sponsor since."""
        is_as_read = sa.exists().where(runs.c.id == run.id, runs.c.revision == run.revision)
        change = holds.update().filter_by(chain_id=chain_id, account=sponsor, run_id=run.id, is_held=True)
        self._database.change(change.where(is_as_read).values(is_held=False))

    @off_loop
    def newest_block(self, chain_id: int) -> int:
        """With a transaction of any run that is not final yet."""
        query = sa.select(sa.func.max(runs.c.last_block)).filter_by(settled=False, chain_id=chain_id)
        return self._database.rows(query)[0][0] or 0


def is_free(connection: sa.Connection, chain_id: int, account: str) -> bool:
    return not connection.scalar(_IS_HELD, {"chain_id": chain_id, "account": account})


def take(connection: sa.Connection, chain_id: int, run: Run, accounts: Accounts) -> bool:
    """In a transaction that runs alone. The runs of its senders that were admitted before it go first."""
    is_ahead = (runs.c.phase != "queued") | ((runs.c.created_ms < run.created_ms) & ~runs.c.cancelled)
    lines = set(connection.scalars(_going(chain_id).where(is_ahead, runs.c.id != run.id)))
    held = set(connection.scalars(_HELD.where(holds.c.chain_id == chain_id)))
    if {line.removesuffix("+") for line in lines} & accounts.senders or held & {accounts.sponsor, *accounts.senders}:
        return False
    _hold(connection, chain_id, accounts.senders, run.id)
    return True


def held_by_line(chain_id: int, line: str) -> sa.Select[str]:
    return _HELD.where(_HOLDER.c.chain_id == chain_id, _HOLDER.c.wallet == line)


def last_block(chain_id: int, account: str) -> sa.Select[int]:
    """Of the run that last held the account."""
    query = sa.select(_HOLDER.c.last_block).join_from(holds, _HOLDER, holds.c.run_id == _HOLDER.c.id)
    return query.where(holds.c.chain_id == chain_id, holds.c.account == account)


def _going(chain_id: int) -> sa.Select[str]:
    is_going = (runs.c.phase != "parked") & ((runs.c.phase != "ended") | (runs.c.status == "outcome_unknown"))
    return sa.select(runs.c.wallet).filter_by(settled=False, chain_id=chain_id).where(is_going).distinct()


def _hold(connection: sa.Connection, chain_id: int, accounts: Collection[str], run_id: str) -> None:
    listed = list(accounts)
    for chunk in (listed[start : start + CHUNK] for start in range(0, len(listed), CHUNK)):
        connection.execute(holds.delete().filter_by(chain_id=chain_id).where(holds.c.account.in_(chunk)))
    row = {"chain_id": chain_id, "run_id": run_id, "is_held": True}
    connection.execute(holds.insert(), [row | {"account": account} for account in listed])

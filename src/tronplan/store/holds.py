"""The accounts that a sponsored run has outside its own line. While it holds one, that account's line waits.

A run takes all its senders or none, and never while another's sponsor is among them, or its own is another's sender. So
once it is active it waits only for its sponsor's own line, which waits for nothing: there is no deadlock.

Until then it may reserve the senders whose own lines it waits for. That holds back only their later runs, for which it
does not wait, and other sponsored runs pass over it.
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
_TAKEN = _HELD.where(_HOLDER.c.phase != "queued")  # The others are only reserved.
_HOLDER_OF = _HELD.with_only_columns(
    *_HOLDER.c["id", "wallet", "phase", "worker", "key_ids", "created_ms", "touched_ms"]
)
_HOLDER_OF = _HOLDER_OF.where(holds.c.chain_id == sa.bindparam("chain_id"), holds.c.account == sa.bindparam("account"))


class Holder(NamedTuple):
    """The run that holds an account, or has reserved it."""

    id: str
    line: str
    phase: str
    worker: str | None
    key_ids: str
    created_ms: int
    touched_ms: int


class Accounts(NamedTuple):
    sponsor: str
    senders: Set[str]  # With the sponsor, if it has steps of its own.


class HoldStore(Repository):
    @off_loop
    def hold_sponsor(self, chain_id: int, sponsor: str, run_id: str) -> bool:
        """No run of its own line begins from now on. True once those that had begun are over."""
        with self._database.write(alone=True) as connection:
            if not connection.scalar(_TAKEN.where(holds.c.chain_id == chain_id, holds.c.account == sponsor)):
                _hold(connection, chain_id, [sponsor], run_id)
            return not connection.scalar(_going(chain_id).where(runs.c.wallet == sponsor, runs.c.phase != "queued"))

    @off_loop
    def reserve(self, chain_id: int, run: Run, accounts: Accounts) -> None:
        """If only its senders' own lines are in its way. A sender that is never idle would starve it otherwise."""

        def unreserved(connection: sa.Connection) -> set[str]:
            busy, is_behind_sponsored = _obstacles(connection, chain_id, run, accounts)
            held = connection.scalars(_HELD.where(holds.c.chain_id == chain_id))
            return busy - set(held) if not is_behind_sponsored else set()

        with self._database.read() as connection:
            if not unreserved(connection):
                return
        with self._database.write(alone=True) as connection:
            if found := unreserved(connection):
                _hold(connection, chain_id, found, run.id)

    @off_loop
    def last_move_ms(self, chain_id: int, accounts: Accounts) -> int:
        """Of the active runs that are in the way of one which needs these accounts."""
        active = sa.select(*runs.c["wallet", "touched_ms"]).filter_by(settled=False, chain_id=chain_id, phase="active")
        taken = _TAKEN.add_columns(_HOLDER.c.touched_ms).where(holds.c.chain_id == chain_id)
        needed = {accounts.sponsor, *accounts.senders}
        lines = {*accounts.senders, *(f"{sender}+" for sender in accounts.senders)}
        moves = [time_ms for line, time_ms in self._database.rows(active) if line in lines]
        return max([0, *moves, *(time_ms for account, time_ms in self._database.rows(taken) if account in needed)])

    @off_loop
    def holder(self, chain_id: int, account: str) -> Holder | None:
        with self._database.read() as connection:
            return _holder(connection, chain_id, account)

    @off_loop
    def release(self, chain_id: int, sponsor: str, run: Run) -> None:
        """Only as the run was read: another worker may have signed for the sponsor since."""
        is_as_read = sa.exists().where(runs.c.id == run.id, runs.c.revision == run.revision)
        change = holds.update().filter_by(chain_id=chain_id, account=sponsor, run_id=run.id, is_held=True)
        self._database.change(change.where(is_as_read).values(is_held=False))

    @off_loop
    def newest_block(self, chain_id: int) -> int:
        """With a transaction of any run that is not final yet."""
        return self._database.rows(_newest_block(chain_id))[0][0] or 0


def _newest_block(chain_id: int) -> sa.Select[int]:
    return sa.select(sa.func.max(runs.c.last_block)).filter_by(settled=False, chain_id=chain_id)


def _holder(connection: sa.Connection, chain_id: int, account: str) -> Holder | None:
    row = connection.execute(_HOLDER_OF, {"chain_id": chain_id, "account": account}).first()
    return Holder(*row) if row else None


def is_free(connection: sa.Connection, chain_id: int, account: str) -> bool:
    holder = _holder(connection, chain_id, account)
    if holder is None or holder.phase != "queued":
        return holder is None
    earlier = _going(chain_id).where(runs.c.wallet == account, _is_queued_before(holder.created_ms))
    return bool(connection.scalar(earlier))


def take(connection: sa.Connection, chain_id: int, run: Run, accounts: Accounts) -> bool:
    """In a transaction that runs alone. The runs of its senders that were admitted before it go first."""
    if any(_obstacles(connection, chain_id, run, accounts)):
        return False
    _hold(connection, chain_id, accounts.senders, run.id)
    return True


def _obstacles(connection: sa.Connection, chain_id: int, run: Run, accounts: Accounts) -> tuple[set[str], bool]:
    """The senders whose own lines go first, and whether another sponsored run does."""
    is_earlier = _is_queued_before(run.created_ms) & (runs.c.wallet != f"{accounts.sponsor}+")  # It leads that line.
    lines = set(connection.scalars(_going(chain_id).where((runs.c.phase != "queued") | is_earlier)))
    sponsors = {line.removesuffix("+") for line in lines if line.endswith("+")}
    taken = set(connection.scalars(_TAKEN.where(holds.c.chain_id == chain_id)))
    return lines & accounts.senders, bool(sponsors & accounts.senders or taken & {accounts.sponsor, *accounts.senders})


def _is_queued_before(created_ms: int) -> sa.ColumnElement[bool]:
    return (runs.c.phase == "queued") & (runs.c.created_ms < created_ms) & ~runs.c.cancelled


def lines_waiting_for(chain_id: int, line: str) -> sa.CompoundSelect[tuple[str]]:
    """Those of the accounts that it holds, and that of a run which has reserved it."""
    held = _HELD.where(_HOLDER.c.chain_id == chain_id, _HOLDER.c.wallet == line)
    reserving = _HELD.with_only_columns(_HOLDER.c.wallet).where(_HOLDER.c.phase == "queued")
    return sa.union_all(held, reserving.where(holds.c.chain_id == chain_id, holds.c.account == line))


def last_block(chain_id: int, account: str) -> sa.Select[int]:
    """Of the run that last held the account. One that has sent nothing may have replaced any that is not final."""
    newest = _newest_block(chain_id).scalar_subquery()
    block = sa.case((_HOLDER.c.last_block > 0, _HOLDER.c.last_block), else_=newest)
    query = sa.select(block).join_from(holds, _HOLDER, holds.c.run_id == _HOLDER.c.id)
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

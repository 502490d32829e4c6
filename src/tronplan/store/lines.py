"""An account's line of runs: their order, whose turn it is, and which worker has them."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple

import sqlalchemy as sa

from tronplan.model.plan import Plan
from tronplan.model.run import Run
from tronplan.store import holds, notices
from tronplan.store.database import Repository, off_loop
from tronplan.store.runs import Overtaken, revise
from tronplan.store.tables import plans, runs


class Trace(NamedTuple):
    """What a node must show before its picture of a wallet is believed."""

    block: int
    signed_ms: int


class MovableRun(NamedTuple):
    id: str
    chain_id: int
    account: str
    key_ids: frozenset[str]  # For a run of a wave, all that the wave needs: one worker has the whole of it.
    worker: str | None
    has_ended: bool


_UNSETTLED = sa.select(*runs.c["id", "chain_id", "wallet", "key_ids", "worker", "phase", "cancelled", "position"])
_UNSETTLED = _UNSETTLED.filter_by(settled=False).where(runs.c.phase != "parked")
_LINE = {"settled": False, "chain_id": sa.bindparam("chain_id"), "wallet": sa.bindparam("wallet")}
_KEY_IDS = sa.select(runs.c.key_ids).filter_by(**_LINE).distinct()
_LATEST_PHASE = sa.select(runs.c.phase).filter_by(**_LINE).where(runs.c.phase != "parked")
_LATEST_PHASE = _LATEST_PHASE.order_by(runs.c.position.desc()).limit(1)


class LineStore(Repository):
    @off_loop
    def movable(self, account: str | None = None, *, but_of: str | None = None) -> list[MovableRun]:
        """Unsettled runs, but of those that wait in a line only the first, and any that were cancelled.

        `but_of` is a worker whose ended runs are left out. A stream has hundreds of those.
        """
        query = _UNSETTLED.filter_by(wallet=account) if account else _UNSETTLED
        return _movable(self._database.rows(query.where(_unless_ended_at(but_of)) if but_of else query))

    @off_loop
    def take(
        self, chain_id: int, account: str, key_ids: frozenset[str], workers: Collection[str | None], to: str
    ) -> None:
        """The movable runs that these `workers` have, and that need no other keys.

        The fence: whatever the last worker had decided and not written is void, should it be only frozen.
        """
        query = _UNSETTLED.filter_by(chain_id=chain_id, wallet=account).where(_unless_ended_at(to))
        with self._database.write(alone=True) as connection:
            found = _movable(connection.execute(query).all())
            ids = [run.id for run in found if run.worker in workers and run.key_ids <= key_ids]
            connection.execute(runs.update().where(runs.c.id.in_(ids)).values(worker=to, revision=runs.c.revision + 1))

    @off_loop
    def unended(self, chain_id: int, account: str) -> list[str]:
        query = sa.select(runs.c.id).filter_by(chain_id=chain_id, wallet=account, settled=False)
        return [row.id for row in self._database.rows(query.where(runs.c.phase != "ended"))]

    @off_loop
    def key_ids(self, chain_id: int, account: str) -> frozenset[str]:
        """All that the runs in its line need."""
        with self._database.read() as connection:
            found = connection.scalars(_KEY_IDS, {"chain_id": chain_id, "wallet": account})
            return frozenset(key_id for key_ids in found for key_id in key_ids.split())

    @off_loop
    def is_busy(self, chain_id: int, account: str) -> bool:
        """Whether its latest run has not ended."""
        with self._database.read() as connection:
            return connection.scalar(_LATEST_PHASE, {"chain_id": chain_id, "wallet": account}) not in (None, "ended")

    @off_loop
    def waiting(self, chain_id: int, account: str, most_steps: int) -> list[str]:
        """The first in line, and those behind it for as long as all have no more steps than that."""
        query = sa.select(runs.c.id, plans.c.step_count).join_from(runs, plans, runs.c.id == plans.c.id)
        query = query.where(_in_line(chain_id, account), runs.c.phase == "queued", ~runs.c.cancelled)
        rows = self._database.rows(query.order_by(runs.c.position).limit(most_steps))
        steps = accumulate(row.step_count for row in rows)
        return [row.id for row, so_far in zip(rows, steps, strict=True) if so_far <= most_steps or row is rows[0]]

    @off_loop
    def take_turn(
        self,
        chain_id: int,
        account: str,
        wave: Sequence[Run],
        beside: Collection[Run],
        worker: str,
        sponsored: holds.Accounts | None = None,
    ) -> bool:
        """Make them active, if they are the first in line and no run is active but those `beside` them."""
        line = sa.select(runs.c.id, runs.c.phase, runs.c.worker).where(_in_line(chain_id, account))
        line = line.where((runs.c.phase == "active") | ((runs.c.phase == "queued") & ~runs.c.cancelled))
        own_ids, beside_ids = [run.id for run in wave], {run.id for run in beside}
        turn = {"phase": "active", "status": "running", "worker": worker}
        with suppress(Overtaken), revise(self._database, wave, alone=True) as connection:
            rows = connection.execute(line.order_by(runs.c.position).limit(len(wave) + len(beside))).all()
            ahead = [row.id for row in rows if row.id not in beside_ids or row.worker != worker]
            if ahead[: len(wave)] != own_ids:
                raise Overtaken
            if not (
                holds.take(connection, chain_id, wave[0], sponsored)
                if sponsored
                else holds.is_free(connection, chain_id, account)
            ):
                raise Overtaken
            connection.execute(runs.update().where(runs.c.id.in_(own_ids)).values(turn))
            return True
        return False

    @off_loop
    def parked(self, chain_id: int | None = None) -> list[str]:
        query = sa.select(runs.c.id).filter_by(settled=False, phase="parked").order_by(runs.c.created_ms)
        return [row.id for row in self._database.rows(query.filter_by(chain_id=chain_id) if chain_id else query)]

    @off_loop
    def park(self, run: Run, status: str, cost_sun: int) -> None:
        """Take it out of the line."""
        aside: dict[str, Any] = {"phase": "parked", "worker": None, "trouble": None, "ended_ms": None}
        with revise(self._database, [run], alone=True, status=status, cost_sun=cost_sun, **aside) as connection:
            notices.note_status(connection, run.id, status)

    @off_loop
    def unpark(self, run: Run, plan: Plan, *, retry: bool = False) -> None:
        """Put it at the end of the line. With `retry`, the steps that it went on without are tried again too."""
        last = sa.select(sa.func.max(runs.c.position)).filter_by(chain_id=plan.chain_id, wallet=str(plan.intent.sender))
        queued: dict[str, Any] = {"phase": "queued", "status": "queued", "stop": None}
        queued |= {"touched_ms": self._database.clock.now_ms(), **({"left_out": None} if retry else {})}
        with revise(self._database, [run], alone=True, **queued) as connection:
            connection.execute(runs.update().filter_by(id=run.id).values(position=(connection.scalar(last) or 0) + 1))

    @off_loop
    def set_key_ids(self, run: Run, key_ids: frozenset[str]) -> None:
        with revise(self._database, [run], key_ids=" ".join(sorted(key_ids))):
            pass

    @off_loop
    def touch(self, chain_id: int, account: str, *, if_after_ms: int) -> None:
        """Note that the line is moving, as are those that wait for it. Runs that are stale already stay so."""
        is_waiting = (runs.c.phase == "queued") & runs.c.wallet.in_(holds.lines_waiting_for(chain_id, account))
        line = runs.update().filter_by(settled=False, chain_id=chain_id)
        line = line.where((runs.c.wallet == account) | is_waiting, runs.c.phase != "ended")
        now_ms = self._database.clock.now_ms()
        self._database.change(line.where(runs.c.touched_ms > if_after_ms).values(touched_ms=now_ms))

    @off_loop
    def trace(self, chain_id: int, account: str) -> Trace:
        columns = runs.c.last_block, runs.c.last_signed_ms
        newest = (sa.select(sa.func.max(column)).filter_by(chain_id=chain_id, wallet=account) for column in columns)
        queries = (*newest, holds.last_block(chain_id, account))
        block, signed_ms, held_block = self._database.rows(sa.select(*(each.scalar_subquery() for each in queries)))[0]
        return Trace(max(block or 0, held_block or 0), signed_ms or 0)


def _in_line(chain_id: int, account: str) -> sa.ColumnElement[bool]:
    return (runs.c.settled == sa.false()) & (runs.c.chain_id == chain_id) & (runs.c.wallet == account)


def _unless_ended_at(worker: str) -> sa.ColumnElement[bool]:
    return (runs.c.phase != "ended") | runs.c.worker.is_distinct_from(worker)


def _movable(rows: Sequence[sa.Row[Any]]) -> list[MovableRun]:
    wave_keys: dict[tuple[int, str], set[str]] = {}
    for row in (row for row in rows if row.phase == "active"):
        wave_keys.setdefault((row.chain_id, row.wallet), set()).update(row.key_ids.split())
    found, busy = [], set(wave_keys)
    for row in sorted(rows, key=lambda row: row.position):
        line = row.chain_id, row.wallet
        if row.phase != "queued" or row.cancelled or line not in busy:
            key_ids = frozenset(wave_keys[line] if row.phase == "active" else row.key_ids.split())
            found.append(MovableRun(row.id, *line, key_ids, row.worker, row.phase == "ended"))
        if row.phase != "ended":
            busy.add(line)
    return found

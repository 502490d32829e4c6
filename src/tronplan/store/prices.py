"""The prices that providers have quoted."""

from collections.abc import Iterable

import sqlalchemy as sa

from tronplan.model.clock import DAY_MS, MINUTE_MS, moment
from tronplan.model.market import PriceRow
from tronplan.model.results import PricePoint
from tronplan.store.database import Repository, off_loop
from tronplan.store.tables import prices

KEEP_MS = 90 * DAY_MS
STEADY_INTERVAL_MS = 10 * MINUTE_MS  # How often a price that has not changed is noted again.


class PriceStore(Repository):
    @off_loop
    def add(self, network: str, resource: str, rows: Iterable[PriceRow]) -> None:
        now = self._database.clock.now_ms()
        with self._database.write() as connection:
            recent = sa.select(prices).filter_by(network=network, resource=resource).order_by(prices.c.id)
            last = {r.provider: r for r in connection.execute(recent.where(prices.c.at_ms > now - STEADY_INTERVAL_MS))}
            for row in rows:
                name = f"{row.provider} via {row.via}" if row.via else row.provider
                if not row.amount or row.total_sun is None or max(row.amount, row.total_sun) >= 2**63:
                    continue
                if name not in last or last[name].total_sun * row.amount != row.total_sun * last[name].amount:
                    point = {"provider": name, "amount": row.amount, "total_sun": row.total_sun, "at_ms": now}
                    connection.execute(prices.insert(), {"network": network, "resource": resource, **point})
            own = prices.delete().filter_by(network=network, resource=resource)
            connection.execute(own.where(prices.c.at_ms < now - KEEP_MS))

    @off_loop
    def since(self, network: str, resource: str, start_ms: int) -> list[PricePoint]:
        query = sa.select(prices).filter_by(network=network, resource=resource).where(prices.c.at_ms >= start_ms)
        return [
            PricePoint(at=moment(row.at_ms), provider=row.provider, price_sun=round(row.total_sun / row.amount, 3))
            for row in self._database.rows(query.order_by(prices.c.id))
        ]

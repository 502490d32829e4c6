"""The tokens and spenders that a wallet's runs have dealt with. A node can list neither."""

import sqlalchemy as sa

from tronplan.model.plan import Plan
from tronplan.store.database import Repository, off_loop
from tronplan.store.tables import wallet_tokens
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX


class WalletTokenStore(Repository):
    @off_loop
    def of(self, chain_id: int, wallet: Address) -> list[tuple[Address, Address | None]]:
        """Each token, with a spender or with none."""
        query = sa.select(*wallet_tokens.c["token", "spender"]).filter_by(chain_id=chain_id, wallet=str(wallet))
        rows = sorted(self._database.rows(query))
        return [(Address.parse(token), Address.parse(spender) if spender else None) for token, spender in rows]


def add(connection: sa.Connection, plan: Plan) -> None:
    """As the plan is admitted, inside that transaction."""
    rows = set()
    for _, forecast, sender in plan.simulated():
        rows |= {(str(grant.owner or sender), grant.asset, str(grant.spender)) for grant in forecast.grants}
        rows |= {(str(sender), asset, "") for asset in forecast.outputs if asset != TRX}
    for wallet, token, spender in rows:
        row = {"chain_id": plan.chain_id, "wallet": wallet, "token": token, "spender": spender}
        if not connection.execute(sa.select(wallet_tokens).filter_by(**row)).first():
            connection.execute(wallet_tokens.insert(), row)

"""The tokens and spenders that each wallet has dealt with, filled from the plans that have run."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_PLANS = """SELECT plans.chain_id, plans.wallet, plans.plan FROM plans JOIN runs ON runs.id = plans.id
WHERE plans.plan LIKE :grants OR plans.plan LIKE :outputs"""


def upgrade() -> None:
    table = op.create_table(
        "wallet_tokens",
        sa.Column("chain_id", sa.BigInteger, primary_key=True),
        sa.Column("wallet", sa.String, primary_key=True),
        sa.Column("token", sa.String, primary_key=True),
        sa.Column("spender", sa.String, primary_key=True),
    )
    rows = set()
    patterns = {"grants": '%"grants":[{%', "outputs": '%"outputs":{"%'}
    for chain_id, wallet, plan in op.get_bind().execute(sa.text(_PLANS).execution_options(yield_per=100), patterns):
        for forecast in json.loads(plan)["forecasts"]:
            rows |= {(chain_id, g.get("owner") or wallet, g["asset"], g["spender"]) for g in forecast.get("grants", ())}
            rows |= {(chain_id, wallet, asset, "") for asset in forecast.get("outputs", ()) if asset != "TRX"}
    op.bulk_insert(table, [dict(zip(("chain_id", "wallet", "token", "spender"), row, strict=True)) for row in rows])

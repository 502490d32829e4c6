"""The parameters that several actions share, and their JSON Schema."""

from typing import Any

from tronplan.actions.fields import Fields, integer, text
from tronplan.tron.amounts import MAX_SUN

MAX_MEMO_BYTES = 100_000
MAX_REFERENCE_BYTES = 1_000

ADDRESS = {"type": "string", "description": "TRON address (T…)"}
TOKEN = {"type": "string", "description": "Symbol on the network's list (USDT), or the token's address"}
AMOUNT = {"$ref": "#/$defs/amount"}
REFERENCE = {"reference": {"type": "string", "description": "Kept in our records only"}}
ON_CHAIN = {"memo": {"type": "string", "description": "Public; costs 1 TRX"}, **REFERENCE}
CALL = {**ON_CHAIN, "fee_limit_sun": {"type": "integer", "description": "Default: from the simulation"}}


def labels(fields: Fields) -> dict[str, Any]:
    return {"reference": fields.optional(text(MAX_REFERENCE_BYTES), "reference"), "row": fields.row}


def on_chain_options(fields: Fields) -> dict[str, Any]:
    return labels(fields) | {"memo": fields.optional(text(MAX_MEMO_BYTES), "memo") or None}


def call_options(fields: Fields) -> dict[str, Any]:
    return on_chain_options(fields) | {"fee_limit_sun": fields.optional(integer(0, MAX_SUN), "fee_limit_sun")}

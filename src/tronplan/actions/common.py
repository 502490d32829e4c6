"""The parameters that several actions share."""

from typing import Annotated

from tronplan.model.intent import Asset
from tronplan.model.request import Read, ReadWith, Spelt, integer, text
from tronplan.tron.address import Address
from tronplan.tron.amounts import MAX_SUN

MAX_MEMO_BYTES = 100_000
MAX_REFERENCE_BYTES = 1_000
MAX_LABEL_BYTES = 1_000

Recipient = Annotated[Address, Spelt("to", "to_address"), "TRON address (T…), or a contact"]
TokenName = Annotated[
    Asset,
    ReadWith(lambda value, reading: reading.context.names.token(value)),
    "Symbol on the network's list (USDT), or the token's address",
]
Reference = Annotated[str | None, text(MAX_REFERENCE_BYTES), "Kept in our records only"]
Label = Annotated[str | None, Read(lambda value: text(MAX_LABEL_BYTES)(value).strip() or None), "A private name"]
Memo = Annotated[str | None, Read(lambda value: text(MAX_MEMO_BYTES)(value) or None), "Public; costs 1 TRX"]
FeeLimit = Annotated[int | None, integer(0, MAX_SUN), "Default: from the simulation"]

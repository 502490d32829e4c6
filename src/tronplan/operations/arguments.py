"""The fields that several requests share."""

from typing import Annotated, Any

from tronplan.errors import InputError
from tronplan.model.request import Read, Reading, ReadWith, Request, integer, scaled, text
from tronplan.operations.operation import Lookup
from tronplan.tron.address import Address

MAX_PAGE = 1_000

Limit = Annotated[int, integer(1, MAX_PAGE)]
Offset = Annotated[int, integer(0, 10**9)]
TimeoutMs = Annotated[int | None, scaled(1_000, 0, 3_600_000)]


def record_id(max_bytes: int) -> Read:
    """A command's argument may hold bytes that are no text. No id has them."""
    return Read(lambda id_: text(max_bytes)(id_.encode(errors="replace").decode() if isinstance(id_, str) else id_))


class PlanRequest(Request):
    plan_id: Annotated[str, record_id(200)]


def read_account(value: object, reading: Reading[Lookup]) -> Address:
    """Only the operator may name a wallet or a contact, or leave out the default one."""
    wallets, caller = reading.context.service.runtime.wallets, reading.context.caller
    if value is None and not (caller.is_operator and wallets.default):
        raise InputError("is required")
    return reading.context.names.contact(value) or (wallets.find if caller.is_operator else Address.parse)(value)


Account = Annotated[Address, ReadWith(read_account), "TRON address (T…); the operator's default is the wallet"]


def fields_of(model: type[Request], *keys: str, optional: bool = False) -> dict[str, Any]:
    """Some or all of a model's fields, for `create_model`."""
    return {
        key: (info.rebuild_annotation(), None if optional else ... if info.is_required() else info.default)
        for key, info in model.model_fields.items()
        if key in keys or not keys
    }

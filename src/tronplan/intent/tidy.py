"""A step in our own spelling. What is already so comes back as it is, and what is wrong is left for the parser."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tronplan.actions.amounts import unit_of
from tronplan.errors import InputError
from tronplan.model.intent import ACTIONS, Step
from tronplan.model.request import Request
from tronplan.model.spelling import as_typed, field_meant, same_word
from tronplan.tron.amounts import TRX

TRANSFERS = ("transfer", "send", "pay")  # Their token tells which action they are.

_ENTRY_FIELDS = ("action", "params", "row", "from")
_TOKEN_NAMES = ("token", "contract_address", "token_address")
_OBJECT = {"type": "object"}
# A swap's amounts, and the token that each is of.
_SWAPPED = {"amount": "from_token", "amount_out": "to_token"}


def with_params(entry: Mapping[str, Any]) -> Mapping[str, Any]:
    """A step with its parameters under `params`. MERX also allows them beside `action`."""
    if "params" in entry:
        return entry
    own = {name: entry[name] for name in ("action", "row") if name in entry}
    return own | {"params": {name: value for name, value in entry.items() if name not in own}}


def action_named(name: object) -> type[Step] | None:
    if not isinstance(name, str):
        return None
    return ACTIONS.get(name) or next((action for action in ACTIONS.values() if name in action.aliases), None)


def tidy_step(written: Any) -> Any:
    if type(written) is dict and written.keys() <= {*_ENTRY_FIELDS} and type(written.get("params")) is dict:
        entry = written
    elif isinstance(written := _as_object(written), Mapping):
        entry = dict(with_params(_own_fields(written)))
        entry["params"] = _as_object(entry["params"])
    else:
        return written
    if not isinstance(params := entry["params"], Mapping):
        return entry
    name = entry.get("action")
    if not (action := action_named(name) or action_named(name := _action_meant(name, params))):
        return entry
    strays = [each for each in entry if each not in _ENTRY_FIELDS and each not in params]
    strays = [each for each in strays if field_meant(each, action.request.spellings())]
    params = tidy_params(action.request, {**params, **{each: entry[each] for each in strays}} if strays else params)
    tidy = {key: value for key, value in entry.items() if key not in strays} | {"action": name, "params": params}
    tidy = _with_sender_beside(tidy, action.request)
    return written if tidy == with_params(written) else tidy


def _with_sender_beside(entry: dict[str, Any], request: type[Request]) -> dict[str, Any]:
    """A step's `from` may be written among its parameters. In a swap that names no `from_token` it may mean that."""
    params, fields = entry["params"], request.spellings()
    names = [name for name in params if name not in fields and field_meant(name, ["from"])]
    if len(names) != 1 or "from" in entry or ("from_token" in fields and "from_token" not in params):
        return entry
    return entry | {"from": params[names[0]], "params": {n: value for n, value in params.items() if n != names[0]}}


def tidy_params(request: type[Request], params: Mapping[str, Any]) -> Mapping[str, Any]:
    """Respelt, and with the token that an amount names, if no field does."""
    params, fields = request.respelt(params), request.spellings()
    if "token" in fields:
        if all(params.get(name) is None for name in _TOKEN_NAMES) and (unit := unit_of(params.get("amount"))):
            return {**params, "token": unit}
    elif "from_token" in fields:
        missing = {token: unit_of(params.get(name)) for name, token in _SWAPPED.items() if params.get(token) is None}
        return {**params, **{token: unit for token, unit in missing.items() if unit}}
    elif "to" in fields and "amount_sun" in fields and not params.keys() <= fields.keys():
        return {name: value for name, value in params.items() if not (_names_token(name) and _is_trx(value))}
    return params


def _as_object(value: object) -> Any:
    with suppress(InputError):  # The parser reads it again, and reports where it stands.
        return as_typed(value, _OBJECT)
    return value


def _own_fields(entry: Mapping[str, Any]) -> Mapping[str, Any]:
    renamed = {field_meant(name, _ENTRY_FIELDS) or name: value for name, value in entry.items()}
    if "action" not in renamed and "type" in renamed:
        renamed["action"] = renamed.pop("type")
    return renamed if len(renamed) == len(entry) else entry


def _action_meant(name: object, params: Mapping[str, Any]) -> object:
    """An action also goes by the name of its tool."""
    if same_word(name, TRANSFERS):
        tokens = [value for field, value in params.items() if _names_token(field) and value is not None]
        amounts = {field_meant(field, ("amount", "amount_trx", "amount_sun")): value for field, value in params.items()}
        in_trx = TRX if amounts.keys() & {"amount_trx", "amount_sun"} else None
        token = tokens[0] if tokens else in_trx or unit_of(amounts.get("amount"))
        return name if token is None else "transfer_trx" if _is_trx(token) else "transfer_trc20"
    names = {alias: alias for own, action in ACTIONS.items() for alias in (own, *action.aliases)}
    names = {action.tool[0]: own for own, action in ACTIONS.items() if action.tool} | names
    return names.get(same_word(name, names) or "", name)


def _names_token(field: object) -> bool:
    return field_meant(field, _TOKEN_NAMES) is not None


def _is_trx(token: object) -> bool:
    return str(token).strip().upper() == TRX

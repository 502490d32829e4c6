"""A single action's arguments, as the one-step intent that they stand for.

Prompts written for MERX mean whole tokens by a bare amount in a tool, where a step would read base units. So here a
bare number is taken only under a name that states its unit.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tronplan.actions.amounts import whole_trx
from tronplan.actions.fields import Fields, integer, scaled
from tronplan.errors import Error, Problem
from tronplan.intent.limits import check_size
from tronplan.model.intent import Intent
from tronplan.operations import reads
from tronplan.plans import creation
from tronplan.runtime.runtime import Runtime
from tronplan.tron.address import ZERO_ADDRESS
from tronplan.tron.amounts import MAX_SUN, MAX_UINT256, TRX, TRX_DECIMALS, to_whole

OPTIONS = ("from", "resource_strategy", "max_cost_trx", "auto_execute", "dry_run", "idempotency_key", "again")

# In lower case with no underscores, so that a misspelt option is refused among the options, and its name offered.
_OPTION_FORMS = {name.replace("_", "") for name in (*OPTIONS, "strategy", "confirmation")}
_TOKEN_FIELDS = {"transfer_trc20": "contract_address", "approve": "token_address"}
_TOKEN_NAMES = ("token", *_TOKEN_FIELDS.values())
_BARE = re.compile(r"[0-9]+|[0-9]*\.[0-9]+")

Document = dict[str, Any]


def split(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], Document]:
    """The action's own parameters, and the options of the intent."""
    check_size(arguments)
    params, options = {}, {}
    for name, value in arguments.items():
        if name == "from_address" and "from" not in arguments:
            options["from"] = value
        elif name.lower().replace("_", "") in _OPTION_FORMS:
            options[name] = value
        else:
            params[name] = value
    return params, options


async def one_step(runtime: Runtime, action: str, arguments: Mapping[str, Any]) -> tuple[Document, Intent]:
    """Raises every mistake in `arguments` together."""
    params, options = split(arguments)
    problems: list[Problem] = []
    fields = Fields(params, problems, step=1)
    if action == "buy_resource":
        _order(fields, params, options)
    elif action == "call_contract":
        await _refuse_bare(runtime, fields, params, "call_value", TRX, exact_name="call_value_sun")
        _take_base_units(fields, params, "call_value", exact_name="call_value_sun", highest=MAX_SUN)
    elif action == "transfer_trx":
        await _refuse_bare(runtime, fields, params, "amount", TRX, exact_name="amount_sun")
    elif action == "swap":
        await _swap(runtime, fields, params)
    else:
        await _token_amount(runtime, fields, params, _TOKEN_FIELDS[action])
    document = {"steps": [{"action": action, "params": params}], **options}
    return document, await creation.parse(runtime, document, problems)


def as_estimate(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """With what MERX lets an estimate leave unsaid: that a function is a contract call, and that the token is USDT."""
    given = {name for name, value in arguments.items() if value is not None}
    operation = str(arguments.get("operation") or arguments.get("transaction_type") or "").lower()
    spelt = dict(arguments)
    if not operation and given & {"function", "function_selector", "data"}:
        spelt["operation"] = "call_contract"
    if "value" in given and "call_value" not in given:
        spelt["call_value"] = spelt.pop("value")
    if ("trc20" in operation or operation == "approve") and not given & {*_TOKEN_NAMES, "contract"}:
        spelt["token"] = "USDT"
    return spelt


async def _token_amount(runtime: Runtime, fields: Fields, params: dict[str, Any], step_name: str) -> None:
    """Base units are taken only beside `step_name`, which is the step's own name for its token."""
    given = {name: params.pop(name, None) for name in _TOKEN_NAMES}
    if used := fields.spelling(*_TOKEN_NAMES):
        params["token" if used == "token" and not fields.has("amount_base_units") else step_name] = given[used]
        await _amount(runtime, fields, params, given[used])
    else:  # Stand-ins, so that the parser does not report it again under a name that the tool does not list.
        params |= {step_name: str(ZERO_ADDRESS), "amount": "all"}
        params.pop("amount_base_units", None)


async def _amount(runtime: Runtime, fields: Fields, params: dict[str, Any], token: object) -> None:
    await _refuse_bare(runtime, fields, params, "amount", token, exact_name="amount_base_units")
    _take_base_units(fields, params, "amount", exact_name="amount_base_units", highest=MAX_UINT256)


async def _swap(runtime: Runtime, fields: Fields, params: dict[str, Any]) -> None:
    # Every swap's own deadline is five minutes after it is signed, which meets any longer one.
    fields.optional(integer(5, 10**6), "deadline_minutes")
    params.pop("deadline_minutes", None)
    await _amount(runtime, fields, params, params.get("from_token"))
    if str(params.get("from_token")).strip().upper() != TRX or params.get("amount") is not None:
        return
    if name := fields.spelling("amount_trx", "amount_sun", required=False):
        read = whole_trx if name == "amount_trx" else integer(1, MAX_SUN, "INVALID_AMOUNT")
        params["amount"] = str(fields.convert(name, read) or "all")
        del params[name]


def _take_base_units(fields: Fields, params: dict[str, Any], name: str, *, exact_name: str, highest: int) -> None:
    if fields.spelling(name, exact_name, required=False) == exact_name:
        amount = fields.convert(exact_name, integer(0, highest, "INVALID_AMOUNT"))
        params[name] = "all" if amount is None else str(amount)
    params.pop(exact_name, None)


async def _refuse_bare(
    runtime: Runtime, fields: Fields, params: dict[str, Any], name: str, token: object, *, exact_name: str
) -> None:
    written = str(params.get(name)).strip()[:200]  # As much as the parser reads.
    if not _BARE.fullmatch(written) or written == "0":  # Zero is the same in any unit.
        return
    symbol, as_base_units = "TOKEN", ""
    with suppress(Error):  # A wrong token is the parser's to report.
        asset = runtime.names.asset(token)
        symbol = runtime.names.symbol(asset)
        if written.isdecimal() and (known := await reads.token_of(runtime, asset)).decimals is not None:
            as_base_units = f', which is "{known.text(int(written))}"'
    other = f'"{written}" for base units{as_base_units}' if written.isdecimal() else "a whole number of base units"
    message = f'{written} is ambiguous. Write "{written} {symbol}" for whole {symbol}, or {exact_name}: {other}'
    fields.note(name, message, "INVALID_AMOUNT")
    params[name] = "all"  # So that the parser looks for other mistakes, and does not report this one again.


def _order(fields: Fields, params: dict[str, Any], options: Document) -> None:
    """A cap on the price of a unit becomes one on the total."""
    if "energy_amount" in params:
        params.setdefault("resource_type", "energy")
    thousandths = fields.optional(scaled(1_000, 1, 10**9), "max_price_sun")
    params.pop("max_price_sun", None)
    units = str(params.get("amount") or params.get("energy_amount"))
    if thousandths and options.get("max_cost_trx") is not None:
        fields.note("max_price_sun", "give only one of max_price_sun and max_cost_trx")
    elif thousandths and re.fullmatch(r"[0-9]{1,80}", units):  # The parser refuses any other amount.
        options["max_cost_trx"] = to_whole(thousandths * int(units) // 1_000, TRX_DECIMALS)

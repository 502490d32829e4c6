"""MERX's spellings: the names of its tools, and one action's arguments as the step that they stand for.

Prompts written for MERX mean whole tokens by a bare amount in a tool, where a step would read base units. So a tool
takes a bare number only under a name that states its unit.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Annotated, Any, NamedTuple

from pydantic import ConfigDict, create_model

from tronplan.actions.amounts import whole_trx
from tronplan.errors import InputError, Problem
from tronplan.intent.limits import check_size
from tronplan.intent.parse import IntentRequest
from tronplan.intent.tidy import TRANSFERS, tidy_params
from tronplan.model.intent import ACTIONS
from tronplan.model.request import (
    HIDDEN,
    MAX_RESPELT,
    Read,
    Reading,
    ReadWith,
    Request,
    Spelt,
    integer,
    one_of,
    resource_units,
    scaled,
)
from tronplan.model.spelling import field_meant, mistyped, same_word, without_unit
from tronplan.tron.address import ZERO_ADDRESS, Address
from tronplan.tron.amounts import MAX_SUN, MAX_UINT256, TRX, TRX_DECIMALS, to_whole
from tronplan.tron.crypto import keccak

# Tools that take the same arguments here. They are answered, but not listed.
TOOL_NAMES = {"simulate": "simulate_intent", "get_account_info": "check_address_resources"}
# What to use for the rest. By spelling alone, the tool nearest to get_order would be one that buys.
TOOL_REPLACEMENTS = {
    **dict.fromkeys(("get_order", "get_order_status"), "wait_for_delegation"),
    "list_orders": "list_intents",
    **dict.fromkeys(TRANSFERS, "transfer_trc20 for a token such as USDT, or transfer_trx for TRX"),
    "swap": "execute_swap",
    "get_balance": "get_trc20_balance for a token such as USDT, or get_trx_balance for TRX",
    **dict.fromkeys(("estimate_contract_call", "calculate_savings"), "estimate_transaction_cost"),
    **dict.fromkeys(("compare_providers", "analyze_prices", "list_providers"), "get_prices"),
}
OPTIONS = ("from", "resource_strategy", "max_cost_trx", "auto_execute", "dry_run", "idempotency_key", "again")
NEWCOMER = Address.from_word(int.from_bytes(keccak(b"tronplan: an address that nobody has paid")))

_OPTIONS_TAKEN = (*OPTIONS, "strategy", "confirmation")
_TOKEN_NAMES = ("token", "contract_address", "token_address")
_BARE = re.compile(r"[0-9]+|[0-9]*\.[0-9]+")

# The actions that an estimate takes, each with the other names of its arguments.
ESTIMATED = {
    "transfer_trx": {},
    "transfer_trc20": {"token_address": "token", "contract": "token"},
    "approve": {"to_address": "spender", "to": "spender", "contract_address": "token", "contract": "token"},
    "call_contract": {"function": "function_selector", "value": "call_value"},
    "swap": {},
}
_ESTIMATE_NAMES = {
    "trx_transfer": "transfer_trx",
    "trc20_transfer": "transfer_trc20",
    "trc20_approve": "approve",
    "custom": "call_contract",
    "contract_call": "call_contract",
}

Document = dict[str, Any]


class ToolArguments(Request):
    """The arguments that a tool spells otherwise than a step does. The rest are left for the step's own model."""

    model_config = ConfigDict(extra="allow")

    def check(self, reading: Reading[Any]) -> None:
        reading.is_whole = True  # The rest are checked even if the token is missing.

    def amend(self, params: Document, options: Document, problems: list[Problem]) -> None:
        """Puts an argument that no step has into the intent."""


class _SwapArguments(ToolArguments):
    # Every swap's own deadline is five minutes after it is signed, which meets any longer one.
    deadline_minutes: Annotated[int, integer(5, 10**6), HIDDEN] = 5


class _OrderArguments(ToolArguments):
    max_price_millisun: Annotated[
        int | None, Spelt("max_price_sun"), scaled(1_000, 1, 10**9), "Cap on the cost of one unit"
    ] = None

    def amend(self, params: Document, options: Document, problems: list[Problem]) -> None:
        if "energy_amount" in params:
            params.setdefault("resource_type", "energy")
        if self.max_price_millisun and options.get("max_cost_trx") is not None:
            message = "give only one of max_price_sun and max_cost_trx"
            problems.append(Problem("VALIDATION_ERROR", message, 1, "max_price_sun"))
        elif self.max_price_millisun:
            written = params.get("amount") or params.get("energy_amount")
            with suppress(InputError):  # The parser refuses that amount too.
                units = resource_units(without_unit(written, str(params.get("resource_type")).lower()))
                options["max_cost_trx"] = to_whole(self.max_price_millisun * units // 1_000, TRX_DECIMALS)


_OWN_ARGUMENTS: dict[str, type[ToolArguments]] = {"swap": _SwapArguments, "buy_resource": _OrderArguments}


class BareAmount(NamedTuple):
    name: str
    written: str
    token: object
    exact_name: str | None  # The argument that takes base units, if there is one.


@cache
def tool_arguments(action: str) -> type[ToolArguments]:
    fields: dict[str, Any] = {}
    if "token" in _spellings(action, "asset"):
        token = ACTIONS[action].request.model_fields["asset"].rebuild_annotation()
        fields["asset"] = Annotated[token, Spelt(*_TOKEN_NAMES), Read(lambda value: value)]
    if _spellings(action, "amount"):
        fields["amount"] = (_amount_field(action), None)
    return create_model("ToolArguments", __base__=_OWN_ARGUMENTS.get(action, ToolArguments), **fields)


def split(arguments: Mapping[str, Any]) -> tuple[Document, Document]:
    """The action's own parameters, and the options of the intent."""
    check_size(arguments)
    # A mistyped option is refused among the options, so that its name is offered.
    names = islice(arguments, MAX_RESPELT)
    options = {n: arguments[n] for n in names if field_meant(n, _OPTIONS_TAKEN) or mistyped(n, _OPTIONS_TAKEN)}
    params = {name: value for name, value in arguments.items() if name not in options}
    return params, dict(IntentRequest.respelt(options))


def tidy_arguments(action: str, params: Mapping[str, Any]) -> Document:
    """It comes before all else, so that a bare amount is found under any name."""
    return dict(tidy_params(_all_arguments(action), params))


@cache
def _all_arguments(action: str) -> type[Request]:
    return create_model("Arguments", __base__=(tool_arguments(action), ACTIONS[action].request))


def bare_amount(action: str, params: Document) -> BareAmount | None:
    """Zero is the same in any unit, so it is not one."""
    name, assets = next(iter(_spellings(action, "amount")), ""), _spellings(action, "asset")
    if is_output := bool(_spellings(action, "amount_out")) and not _has_amount(name, params):
        name, assets = "amount_out", _spellings(action, "to_asset")
    written = str(params.get(name)).strip()[:200]  # As much as the parser reads.
    if not name or not _BARE.fullmatch(written) or written == "0":
        return None
    given = (params[each] for each in (_TOKEN_NAMES if "token" in assets else assets) if params.get(each) is not None)
    return BareAmount(name, written, next(given, None) if assets else TRX, None if is_output else _exact_name(action))


def without_bare_amount(action: str, params: Document, bare: BareAmount) -> Document:
    """With a valid amount in its place, so that the parser looks for other mistakes and does not report it again."""
    return params | {bare.name: None, _spellings(action, "amount")[0]: "all"}


def one_step(action: str, params: Document, options: Document, problems: list[Problem]) -> Document:
    """A wrong argument is noted in `problems` and replaced by a valid one, so that it is not reported twice."""
    arguments = tool_arguments(action).read(params, None, problems, step=1)
    assert arguments is not None and arguments.model_extra is not None
    values, step, options = vars(arguments), dict(arguments.model_extra), dict(options)
    if "amount" in values and _has_amount(name := _spellings(action, "amount")[0], params):
        step |= values["amount"] or {name: "all"}
    if "asset" in values:
        own_name = _spellings(action, "asset")[0]  # Beside `token`, a step takes no base units.
        is_plain = params.get("token") is not None and params.get(_exact_name(action)) is None
        step["token" if is_plain else own_name] = values["asset"]
        if values["asset"] is None:
            step |= {own_name: str(ZERO_ADDRESS), "amount": "all"}
    arguments.amend(step, options, problems)
    return {"steps": [{"action": action, "params": step}], **options}


class _Estimated(Request):
    model_config = ConfigDict(extra="allow")

    operation: Annotated[str, Spelt("operation", "transaction_type"), one_of(*ESTIMATED, *_ESTIMATE_NAMES)]


def estimated_action(arguments: Mapping[str, Any]) -> tuple[str, Document, list[str]]:
    """The action, its arguments and any warning. What is left out is filled in with the dearest ordinary case."""
    given = {name: value for name, value in _Estimated.respelt(arguments).items() if value is not None}
    if any(field_meant(name, ("function_selector", "data")) for name in given) and not given.get("transaction_type"):
        given["operation"] = given.get("operation") or "call_contract"
    request = _Estimated.parse(given)
    action, params = _ESTIMATE_NAMES.get(request.operation, request.operation), dict(request.model_extra or {})
    for other, name in ESTIMATED[action].items():
        if (written := same_word(other, params)) and name not in params:
            params[name] = params.pop(written)
    params, warnings = tidy_arguments(action, params), []
    if "token" in _spellings(action, "asset") and not params.keys() & _TOKEN_NAMES:
        params["token"] = "USDT"
    if names := _spellings(action, "to") or _spellings(action, "spender"):
        if not params.keys() & names:
            params[names[0]] = str(NEWCOMER)
            if "to" in names:
                warnings.append(
                    "No recipient was given, so this is for one that has never been paid, which costs most."
                )
        if not _has_amount("amount", params):
            params[_exact_name(action)] = 1
    return action, params, warnings


def _spellings(action: str, field: str) -> tuple[str, ...]:
    """The names that a step takes for the field. There are none if the action lacks it."""
    if (info := ACTIONS[action].request.model_fields.get(field)) is None:
        return ()
    return next((each.names for each in reversed(info.metadata) if isinstance(each, Spelt)), (field,))


def _exact_name(action: str) -> str:
    return _spellings(action, "amount")[0] + ("_base_units" if _spellings(action, "asset") else "_sun")


def _has_amount(name: str, params: Document) -> bool:
    return any(params.get(name + unit) is not None for unit in ("", "_base_units", "_trx", "_sun"))


def _amount_field(action: str) -> Any:
    """Each spelling is read to the parameter that the step takes for it."""
    own, assets = _spellings(action, "amount"), _spellings(action, "asset")
    name, sun, base_units = own[0], integer(0, MAX_SUN, "INVALID_AMOUNT"), integer(0, MAX_UINT256, "INVALID_AMOUNT")

    def read(value: object, reading: Reading[Any]) -> Document:
        if reading.name in own:
            return {reading.name: value}
        if reading.name.endswith("_base_units"):
            return {name: str(base_units(value))}
        if assets and str(reading.written.get(assets[0])).strip().upper() != TRX:
            raise InputError(f"is only for TRX; use {name}, with the token's symbol")
        amount = sun(value) if reading.name.endswith("_sun") else whole_trx(value, zero=True)
        return {name: f"{to_whole(amount, TRX_DECIMALS)} {TRX}"}

    numbers = {f"{name}_trx": ReadWith(read, "number"), f"{name}_sun": ReadWith(read, "integer")}
    if assets:
        spelt = Spelt(name, shown=2, **{f"{name}_base_units": ReadWith(read)}, **numbers)
        return Annotated[
            Any, spelt, ReadWith(read), 'With its symbol ("100 USDT"), or "all". A bare number is refused.'
        ]
    spelt = Spelt(name, shown=3, **numbers)
    return Annotated[Any, spelt, ReadWith(read), 'With its unit ("1.5 TRX"). A bare number is refused.']

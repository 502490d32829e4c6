"""The tools for standing orders and monitors."""

from typing import Any, get_args

from tronplan.actions.fields import Fields, boolean, integer, one_of, text
from tronplan.automation.parse.monitor import MONITORS
from tronplan.automation.parse.order import ACTIONS, TRIGGERS
from tronplan.mcp.tool import Call, Tool, arguments_schema
from tronplan.model.rule_results import RuleList, RuleResult, RuleStatus
from tronplan.operations.automation import HISTORY_SHOWN, MAX_PAGE

_PAGE_SIZE = 20


def _field(kind: str, description: str) -> dict[str, Any]:
    return {"type": kind, "description": description}


def _object(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    return {"type": "object", "properties": properties, **({"required": list(required)} if required else {})}


_TEXT, _WHOLE = {"type": "string"}, {"type": "integer"}
_TEXTS = {"type": "array", "items": _TEXT}
_RESOURCE = {"enum": ["energy", "bandwidth"]}
_PAGE = {"limit": _WHOLE, "offset": _WHOLE}
_LISTING = arguments_schema({"status": {"enum": list(get_args(RuleStatus))}, **_PAGE})
_SHARED = {
    "name": _TEXT,
    "from": _field("string", "The wallet that pays. Default: the configured one"),
    "channels": {**_TEXTS, "description": "Names from the operator's configuration, never URLs. Default: all"},
    "constraints": _object(
        {
            "max_total_spend": {**_TEXTS, "description": '["100 TRX", "5000 USDT"]. Fees and rent count as TRX'},
            "max_daily_spend": _TEXTS,
            "max_executions": _WHOLE,
            "max_executions_per_day": _WHOLE,
            "min_interval_minutes": _field("number", "With it, a condition that goes on holding fires again"),
            "expires_at": _field("string", "ISO 8601, with offset"),
        }
    ),
}
_TRIGGER = {
    "type": {"enum": list(TRIGGERS)},
    "cron": _field("string", 'schedule: "0 9 * * 1"; six fields put seconds first'),
    "timezone": _field("string", 'schedule: "Europe/Berlin". Default UTC'),
    "threshold_sun": _field("number", "price_*: sun for one unit"),
    "resource_type": _RESOURCE,
    "threshold": _field("string", 'balance_*: "500 USDT", "100 TRX" or "65000 energy"'),
    "address": _field("string", "balance_*: default the wallet"),
}
_PARAMS = (
    "execute_intent: {steps, resource_strategy?, max_cost_trx?}, as in that tool. "
    "buy_resource: {resource_type, amount, duration_hours?, target_address?, max_price_sun?}. "
    "ensure_resources: {energy_target and/or bandwidth_target, duration_hours?, target_address?}. "
    "notify_only: {message?}"
)
_CONFIG = (
    'balance_threshold: {address?, below and/or above ("500 USDT", "65000 energy")}; to top up add '
    '{action: "ensure_resources", energy_target}. '
    "price_alert: {below_sun and/or above_sun (for one unit), resource_type?, duration_hours?, cooldown_minutes?}. "
    "delegation_expiry: {address?, resource_type?, renew_before_minutes?, auto_renew?, max_price_sun?, "
    "renewal_amount?, renewal_duration_hours?}"
)


def _page(fields: Fields, size: int) -> tuple[int, int]:
    return fields.optional(integer(1, MAX_PAGE), "limit") or size, fields.optional(integer(0, 10**9), "offset") or 0


def _listing(call: Call) -> tuple[str | None, int, int]:
    with call.fields() as fields:
        return fields.optional(one_of(*get_args(RuleStatus)), "status"), *_page(fields, _PAGE_SIZE)


def _id(fields: Fields, *names: str) -> str:
    return fields.required(text(100), *names) or ""


async def _get(call: Call) -> RuleResult:
    with call.fields() as fields:
        rule_id, page = _id(fields, "order_id", "monitor_id"), _page(fields, HISTORY_SHOWN)
    return await call.service.rules.get(rule_id, *page)


async def _create_monitor(call: Call) -> RuleResult:
    return await call.service.rules.create_monitor(call.arguments, may_spend=bool(call.service.runtime.wallets.by_name))


async def _pause(call: Call) -> RuleResult:
    with call.fields() as fields:
        rule_id, paused = _id(fields, "order_id", "monitor_id"), fields.optional(boolean, "paused")
    return await call.service.rules.pause(rule_id, paused is not False, by_agent=True)


async def _cancel(call: Call, name: str) -> RuleResult:
    with call.fields() as fields:
        rule_id = _id(fields, name)
    return await call.service.rules.cancel(rule_id)


TOOLS: tuple[Tool, ...] = (
    Tool(
        "create_standing_order",
        "Create a standing order",
        "Store a rule that a worker carries out unattended, on a schedule or when a price or balance crosses a "
        "threshold: a payroll, a sweep to cold storage, buying cheap energy. One that spends needs a total or daily "
        "budget in TRX and in each token it sends; it is simulated once now, and its whole budget is held to the "
        "policy. If status is needs_approval, tell the user the remedy; do not split it up. A condition fires once "
        "each time it begins. Missed ticks are reported, never paid later. Relay the warnings.",
        arguments_schema(
            {
                "trigger": _object(_TRIGGER, "type"),
                "action": _object({"type": {"enum": list(ACTIONS)}, "params": _field("object", _PARAMS)}, "type"),
                **_SHARED,
            },
            ["trigger", "action"],
        ),
        (RuleResult,),
        lambda call: call.service.rules.create_standing_order(call.arguments),
        "spending",
        "spends",
    ),
    Tool(
        "list_standing_orders",
        "List standing orders",
        "The standing orders, newest first, with what each has spent and when it next fires.",
        _LISTING,
        (RuleList,),
        lambda call: call.service.rules.standing_orders(*_listing(call)),
        "operator",
        "reads",
    ),
    Tool(
        "get_standing_order",
        "Show a rule and its history",
        "One standing order or monitor, with its history, newest first: firings and their plans, missed ticks, "
        "failures and alerts.",
        arguments_schema({"order_id": _field("string", "An order's or a monitor's id"), **_PAGE}, ["order_id"]),
        (RuleResult,),
        _get,
        "operator",
        "reads",
    ),
    Tool(
        "pause_standing_order",
        "Pause or unpause a rule",
        "Pause a standing order or a monitor; with paused false, let it fire again from now on. A run that has "
        "started goes on.",
        arguments_schema({"order_id": _TEXT, "paused": _field("boolean", "Default true")}, ["order_id"]),
        (RuleResult,),
        _pause,
        "spending",
        "spends",
        idempotent=True,
    ),
    Tool(
        "cancel_standing_order",
        "Cancel a standing order",
        "End a standing order for good. A run that has started goes on.",
        arguments_schema({"order_id": _TEXT}, ["order_id"]),
        (RuleResult,),
        lambda call: _cancel(call, "order_id"),
        "operator",
        "records",
        idempotent=True,
    ),
    Tool(
        "create_monitor",
        "Create a monitor",
        "Have a worker watch a balance, a price or the end of a rental, and alert the operator's channels when the "
        "condition begins and when it clears. One that tops up or renews needs a TRX budget in constraints, and is "
        "held to the policy like a standing order. Relay the warnings.",
        arguments_schema(
            {"monitor_type": {"enum": list(MONITORS)}, "config": _field("object", _CONFIG), **_SHARED},
            ["monitor_type"],
        ),
        (RuleResult,),
        _create_monitor,
        "operator",
        "spends",
    ),
    Tool(
        "list_monitors",
        "List monitors",
        "The monitors, newest first, and whether each one's condition holds.",
        _LISTING,
        (RuleList,),
        lambda call: call.service.rules.monitors(*_listing(call)),
        "operator",
        "reads",
    ),
    Tool(
        "cancel_monitor",
        "Cancel a monitor",
        "End a monitor for good.",
        arguments_schema({"monitor_id": _TEXT}, ["monitor_id"]),
        (RuleResult,),
        lambda call: _cancel(call, "monitor_id"),
        "operator",
        "records",
        idempotent=True,
    ),
)

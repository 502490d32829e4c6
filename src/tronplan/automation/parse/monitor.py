"""A monitor: its type, its configuration and its channels."""

from tronplan.actions.buy_resource import MAX_TERM_SECONDS
from tronplan.actions.fields import boolean, one_of, scaled
from tronplan.automation.parse.common import Wallet, open_document, read_ensure, words
from tronplan.automation.parse.conditions import SIDES, read_balances, read_price
from tronplan.automation.parse.limits import read_constraints, read_expiry_ms
from tronplan.automation.parse.section import Context, Section, units
from tronplan.errors import Problem
from tronplan.model.market import HOUR_SECONDS
from tronplan.model.rule import Action, Buy, Condition, Constraints, Ensure, Rentals, Terms
from tronplan.tron.address import Address

MONITORS = ("balance_threshold", "price_alert", "delegation_expiry")
WINDOW_SECONDS = 600

_EXAMPLE = '{"monitor_type": "balance_threshold", "config": {"below": "500 TRX"}}'
_RENEWAL = ("renewal_amount", "renewal_duration_hours", "duration_sec", "max_price_sun", "max_price_trx")


def parse_monitor(document: object, context: Context, problems: list[Problem]) -> Terms:
    """The terms mean nothing if a problem was added."""
    top = open_document(document, context, problems, _EXAMPLE)
    wallet = Wallet(top)
    monitor_type = top.required(one_of(*MONITORS), "monitor_type", "type")
    config, notifications = top.section("config", "params"), top.section("notifications", "notify")
    channels = top.channels() + notifications.channels()
    notifications.refuse_unknown()

    conditions: list[Condition] = []
    action: Action | None = None
    cooldown_ms, spends = None, False
    if monitor_type == "price_alert":
        conditions, cooldown_ms = _prices(config), config.minutes_in_ms("cooldown_minutes") or None
    elif monitor_type == "balance_threshold":
        address = _address(top, config, wallet)
        conditions = read_balances(config, address, {"below": "below", "above": "above", "threshold": "below"})
        spends = config.optional(one_of("notify_only", "ensure_resources"), "action") == "ensure_resources"
        action = read_ensure(config, address) if spends else None
    elif monitor_type:
        spends = bool(config.optional(boolean, "auto_renew"))
        conditions, action = _rentals(config, _address(top, config, wallet), renews=spends)
    if monitor_type:
        config.refuse_unknown()
    else:
        top.spelling("target_address", required=False)

    limits = top.section("constraints")
    if spends:
        constraints = read_constraints(limits, set())
    else:
        constraints = Constraints(expires_ms=read_expiry_ms(limits), min_interval_ms=cooldown_ms)
        limits.refuse_unknown()
    terms = Terms(
        kind="monitor",
        name=words(top, "name"),
        message=words(top, "message"),
        conditions=tuple(conditions),
        action=action,
        repeats=isinstance(action, Ensure),
        sender=wallet.address() if spends else None,
        key=wallet.key if spends else None,
        channels=tuple(dict.fromkeys(channels)),
        constraints=constraints,
    )
    top.refuse_unknown()
    return terms


def _address(top: Section, config: Section, wallet: Wallet) -> Address | None:
    if not top.has("target_address"):
        top.spelling("target_address", required=False)
        return wallet.unless_named(config, "address")
    if config.spelling("address", required=False):
        config.note("address", "give only one of this and target_address")
    return top.optional(Address.parse, "target_address")


def _prices(config: Section) -> list[Condition]:
    gauge, mistakes = read_price(config), len(config.problems)
    levels = [(side, config.price_millisun(side)) for side in SIDES]
    condition = config.optional(one_of("below", "above", "price_below", "price_above"), "condition")
    threshold = config.price_millisun("threshold", required=bool(condition))
    if threshold and not config.has("condition"):
        config.note("condition", 'is required beside a threshold: "below" or "above"')
    levels += [(side, threshold) for side in SIDES if condition and condition.endswith(side)]
    conditions = [Condition(gauge=gauge, side=side, level=level) for side, level in levels if level]
    if not conditions and len(config.problems) == mistakes:
        config.note("below_sun", "is required, or else above_sun")
    return conditions


def _rentals(config: Section, address: Address | None, *, renews: bool) -> tuple[list[Condition], Buy | None]:
    name = config.spelling("renew_before_minutes", "warn_minutes", "alert_before_sec", required=False)
    window = config.convert(name, scaled(1 if name == "alert_before_sec" else 60, 60, MAX_TERM_SECONDS))
    resource, window = config.resource(), window or WINDOW_SECONDS
    amount, seconds = config.optional(units, "renewal_amount"), config.term_seconds("renewal_duration_hours")
    cap, seconds = config.price_millisun("max_price", "max_price_per_unit"), seconds or HOUR_SECONDS
    if renews and seconds < 2 * window:
        message = f"must be at least twice the {window:,} s before its end at which a rental is renewed"
        config.note("renewal_duration_hours", message)
    for unused in () if renews or config.has("auto_renew") else filter(config.has, _RENEWAL):
        config.note(unused, "has no effect unless auto_renew is true")
    if address is None:
        return [], None
    gauge = Rentals(address=address, resource=resource, window_seconds=window)
    renewal = Buy(resource=resource, amount=amount, duration_seconds=seconds, target=address, max_price_millisun=cap)
    return [Condition(gauge=gauge, side="above", level=0)], renewal if renews else None

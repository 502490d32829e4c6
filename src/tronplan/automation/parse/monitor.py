"""A monitor: its type, its configuration and its channels."""

from collections.abc import Mapping
from typing import Annotated, Literal

from tronplan.automation.parse import common
from tronplan.automation.parse.common import Channels, From, Message, Name, PurchaseSection, TopUpSection, unit_price
from tronplan.automation.parse.conditions import THRESHOLDS, Level, WatchedBalance, WatchedPrice, side_of
from tronplan.automation.parse.incoming import IncomingConfig
from tronplan.automation.parse.limits import Expiry, Limits
from tronplan.automation.parse.section import RuleScope, Section, UnknownSection
from tronplan.errors import Problem
from tronplan.model.market import HOUR_SECONDS
from tronplan.model.request import (
    EMPTY_IF_ABSENT,
    HIDDEN,
    MAX_TERM_SECONDS,
    READ_IF_ABSENT,
    Reading,
    ReadWith,
    Schema,
    Spelt,
    one_object,
    one_of,
    resource_units,
    scaled,
    term,
)
from tronplan.model.rule import Condition, Constraints, Ensure, Rentals, Terms
from tronplan.tron.address import Address

_EXAMPLE = '{"monitor_type": "balance_threshold", "config": {"below": "500 TRX"}}'
_RENEWAL = ("renewal_amount", "renewal_duration_hours", "duration_sec", "max_price_sun", "max_price_trx")
_CONFIG = (
    'balance_threshold: {address?, below and/or above ("500 USDT", "65000 energy")}; to top up add '
    '{action: "ensure_resources", energy_target}. '
    "price_alert: {below_sun and/or above_sun (for one unit), resource_type?, duration_hours?, cooldown_minutes?}. "
    "delegation_expiry: {address?, resource_type?, renew_before_minutes?, auto_renew?, max_price_sun?, "
    "renewal_amount?, renewal_duration_hours?}. "
    'incoming_payment: {wallets (names) and/or address, tokens?, minimum? (["1 USDT"]), from_block?}'
)
_minutes, _seconds = scaled(60, 60, MAX_TERM_SECONDS), scaled(1, 60, MAX_TERM_SECONDS)
_WINDOW = Spelt(renew_before_minutes=_minutes, warn_minutes=_minutes, alert_before_sec=_seconds)


class BalanceConfig(WatchedBalance):
    levels = ("below", "below_sun", "below_trx", "above", "above_sun", "above_trx", *THRESHOLDS)

    address: Address | None = None
    below: Level = None
    below_sun: Level = None
    below_trx: Level = None
    above: Level = None
    above_sun: Level = None
    above_trx: Level = None
    action: Literal["notify_only", "ensure_resources"] = "notify_only"


class TopUpConfig(TopUpSection, BalanceConfig):
    pass


class PriceConfig(WatchedPrice):
    below: Annotated[int | None, unit_price("below")] = None
    above: Annotated[int | None, unit_price("above")] = None
    condition: Literal["below", "above", "price_below", "price_above"] | None = None
    threshold: Annotated[int | None, unit_price("threshold")] = None
    cooldown_ms: Annotated[int | None, Spelt(cooldown_minutes=common.minutes_as_ms())] = None

    def check(self, reading: Reading[RuleScope]) -> None:
        if self.condition and "threshold_sun" not in reading.used:
            reading.note("threshold_sun", "is required")
        elif self.threshold and not reading.has("condition"):
            reading.note("condition", 'is required beside a threshold: "below" or "above"')
        elif not reading.used.keys() & {"below_sun", "above_sun", "condition", "threshold_sun"}:
            reading.note("below_sun", "is required, or else above_sun")

    def conditions(self) -> list[Condition]:
        levels = (("below", self.below), ("above", self.above), (self.condition or "", self.threshold))
        return [Condition(gauge=self.price(), side=side_of(name), level=level) for name, level in levels if level]


class ExpiryConfig(PurchaseSection):
    auto_renew: bool = False
    address: Address | None = None
    window_seconds: Annotated[int, _WINDOW] = 600
    amount: Annotated[int | None, Spelt(renewal_amount=resource_units)] = None
    duration_seconds: Annotated[int, term("renewal_duration_hours")] = HOUR_SECONDS

    def check(self, reading: Reading[RuleScope]) -> None:
        if self.auto_renew and self.duration_seconds < 2 * (window := self.window_seconds):
            message = f"must be at least twice the {window:,} s before its end at which a rental is renewed"
            reading.note("renewal_duration_hours", message)
        for unused in () if reading.has("auto_renew") else filter(reading.has, _RENEWAL):
            reading.note(unused, "has no effect unless auto_renew is true")

    def conditions(self, address: Address | None) -> list[Condition]:
        return [Condition(gauge=self.record(Rentals, address=address), side="above", level=0)]


Config = BalanceConfig | PriceConfig | ExpiryConfig | IncomingConfig
MONITORS: dict[str, type[Section]] = {
    "balance_threshold": BalanceConfig,
    "price_alert": PriceConfig,
    "delegation_expiry": ExpiryConfig,
    "incoming_payment": IncomingConfig,
}


def _config(value: object, reading: Reading[RuleScope]) -> Section:
    model = MONITORS.get(reading.earlier["monitor_type"], UnknownSection)
    action = BalanceConfig.respelt(value).get("action") if isinstance(value, Mapping) else None
    if model is BalanceConfig and str(action).lower() == "ensure_resources":
        model = TopUpConfig
    return reading.nested(model, value)


def _config_schema() -> Schema:
    return one_object([TopUpConfig, *MONITORS.values()], _CONFIG)


def _constraints(value: object, reading: Reading[RuleScope]) -> Expiry:
    config = reading.earlier["config"]
    spends = isinstance(config, TopUpConfig) or (isinstance(config, ExpiryConfig) and config.auto_renew)
    return reading.nested(Limits if spends else Expiry, value)


class Notifications(Section):
    channels: Channels = ()


class MonitorRequest(Section):
    wallet: From = READ_IF_ABSENT
    monitor_type: Annotated[str, Spelt("monitor_type", "type"), one_of(*MONITORS)]
    target_address: Annotated[Address | None, HIDDEN] = None
    config: Annotated[Config, Spelt("config", "params"), ReadWith(_config, _config_schema), _CONFIG] = EMPTY_IF_ABSENT
    channels: Channels = ()
    notifications: Annotated[Notifications, Spelt("notifications", "notify"), HIDDEN] = EMPTY_IF_ABSENT
    constraints: Annotated[Expiry, ReadWith(_constraints, Limits.json_schema)] = EMPTY_IF_ABSENT
    name: Name = None
    message: Annotated[Message, HIDDEN] = None

    def check(self, reading: Reading[RuleScope]) -> None:
        if isinstance(self.constraints, Limits):
            self.constraints.require_budgets(set(), reading)
            self.wallet.address()
        has_target, has_address = reading.has("target_address"), "address" in self.config.model_fields_set
        place = "params.address" if reading.has("params") else "config.address"
        if isinstance(self.config, BalanceConfig | ExpiryConfig | IncomingConfig):
            if has_target and has_address:
                reading.note(place, "give only one of this and target_address")
            elif not has_target and not has_address and "wallets" not in self.config.model_fields_set:
                self.wallet.address(place)
        elif has_target and self.monitor_type:
            reading.note("target_address", f"has no place in a {self.monitor_type}, which watches no address")


def parse_monitor(document: object, context: RuleScope, problems: list[Problem]) -> Terms:
    """The terms mean nothing if a problem was added."""
    monitor = MonitorRequest.read(common.checked(document, _EXAMPLE), context, problems)
    if problems or monitor is None:
        return Terms(kind="monitor")
    config, limits, action = monitor.config, monitor.constraints, None
    conditions, constraints, incoming = list[Condition](), limits.record(Constraints), None
    if isinstance(config, IncomingConfig):
        address = monitor.target_address or config.address or (None if config.wallets else monitor.wallet.address())
        incoming = config.incoming(address, context)
    elif isinstance(config, PriceConfig):
        conditions, constraints = config.conditions(), limits.record(Constraints, min_interval_ms=config.cooldown_ms)
    else:
        address = monitor.target_address or config.address or monitor.wallet.address()
        conditions = config.conditions(address)
    if isinstance(limits, Limits) and isinstance(config, TopUpConfig | ExpiryConfig):
        action, constraints = config.action_for(address), limits.constraints()
    return Terms(
        kind="monitor",
        name=monitor.name,
        message=monitor.message,
        conditions=tuple(conditions),
        action=action,
        repeats=isinstance(action, Ensure),
        sender=monitor.wallet.address() if action else None,
        key=monitor.wallet.key if action else None,
        channels=tuple(dict.fromkeys(monitor.channels + monitor.notifications.channels)),
        constraints=constraints,
        incoming=incoming,
    )

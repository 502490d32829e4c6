"""A standing order: a trigger, an action and constraints."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from tronplan.automation.parse.common import Channels, From, Message, Name, PurchaseSection, TopUpSection, checked
from tronplan.automation.parse.conditions import BalanceTrigger, PriceTrigger, ScheduleTrigger, Trigger, side_of
from tronplan.automation.parse.limits import Limits
from tronplan.automation.parse.section import RuleScope, Section, UnknownSection
from tronplan.errors import InputError, Problem
from tronplan.intent.parse import IntentRequest, parse_intent, tidy_intent
from tronplan.model.intent import Asset, Step
from tronplan.model.request import (
    EMPTY_IF_ABSENT,
    HIDDEN,
    READ_IF_ABSENT,
    Reading,
    ReadWith,
    Spelt,
    one_object,
    one_of,
    resource_units,
    text,
)
from tronplan.model.rule import Action, Balance, Buy, Condition, Ensure, Execute, Price, Schedule, Sweep, Terms
from tronplan.tron.address import Address

_EXAMPLE = '{"trigger": {"type": …}, "action": {"type": …, "params": {…}}, "constraints": {…}}'
_PARAMS = (
    "execute_intent: {steps, resource_strategy?, max_cost_trx?}, as in that tool. "
    "buy_resource: {resource_type, amount, duration_hours?, target_address?, max_price_sun?}. "
    "ensure_resources: {energy_target and/or bandwidth_target, duration_hours?, target_address?}. "
    "sweep: {wallet, token, to, minimum?}, as in that tool, with `from` as its sponsor. "
    "notify_only: {message?}"
)


class IntentParams(Section, extra="allow"):
    """An intent, which has a parser of its own."""

    _document: dict[str, Any]
    _steps: list[Step]

    @classmethod
    def respelt(cls, document: Mapping[str, Any]) -> Mapping[str, Any]:
        return dict(tidy_intent(document))

    def check(self, reading: Reading[RuleScope]) -> None:
        wallet, self._document = reading.root.earlier["wallet"], dict(self.model_extra or {})
        for name in filter(reading.has, ("idempotency_key", "again", "auto_execute", "dry_run")):
            reading.note(name, "has no place in a standing order, which runs its steps once for each firing")
        if not reading.has("from") and (sender := wallet.address()):
            self._document["from"] = str(sender)
        parsed = parse_intent(self._document, reading.context.names, reading.context.find_sender)
        self._steps = list(parsed.steps.values())
        for found in parsed.problems:
            if found.step or found.field != "from" or reading.has("from"):
                reading.problems.append(found if found.step else replace(found, field=reading.place(found.field)))
        if parsed.intent and reading.has("from"):
            wallet.adopt(parsed.intent.sender, self._document["from"])


class BuyParams(PurchaseSection):
    target_address: Address | None = None
    amount: Annotated[int, Spelt("amount", "energy_amount"), resource_units]

    def check(self, reading: Reading[RuleScope]) -> None:
        if self.resource != "energy" and reading.has("energy_amount"):
            reading.note("energy_amount", "is for energy; use amount")


class TopUpParams(TopUpSection):
    target_address: Address | None = None


def _range_name(value: object, reading: Reading[RuleScope]) -> str:
    known = reading.context.range_ids
    if not isinstance(value, str) or value not in known:
        raise InputError(f"must name a wallet with a `count` of addresses; those are: {', '.join(known) or 'none'}")
    return value


def _collector(value: object, reading: Reading[RuleScope]) -> Address:
    scope = reading.context
    return scope.find_sender(value) if scope.find_key(value) else scope.names.address(value)


class SweepParams(Section):
    wallet: Annotated[str, Spelt("wallet", "wallets"), ReadWith(_range_name)]
    asset: Annotated[Asset, Spelt("token"), ReadWith(lambda value, reading: reading.context.names.asset(value))]
    to: Annotated[Address, ReadWith(_collector)]
    minimum: Annotated[str | None, text(200)] = None
    sponsor: Annotated[str | None, text(200), HIDDEN] = None

    def check(self, reading: Reading[RuleScope]) -> None:
        scope = reading.context
        try:
            if self.sponsor:
                reading.root.earlier["wallet"].adopt(scope.find_sender(self.sponsor), self.sponsor)
        except InputError as error:
            reading.note("sponsor", error.message, error.error)
        try:
            if self.minimum and self.asset:
                scope.quantity(self.minimum, self.asset)
        except InputError as error:
            reading.note("minimum", error.message, error.error)


class NotifyParams(Section):
    message: Message = None
    channels: Channels = ()


TRIGGERS: dict[str, type[Trigger]] = {
    "schedule": ScheduleTrigger,
    **dict.fromkeys(("price_below", "price_above"), PriceTrigger),
    **dict.fromkeys(("balance_below", "balance_above"), BalanceTrigger),
}
ACTIONS: dict[str, type[Section]] = {
    "execute_intent": IntentParams,
    "buy_resource": BuyParams,
    "ensure_resources": TopUpParams,
    "sweep": SweepParams,
    "notify_only": NotifyParams,
}


def _trigger(value: object, reading: Reading[RuleScope]) -> Trigger:
    """If its type is wrong, nothing can be said of its other fields."""
    kind = Trigger.respelt(value).get("type") if isinstance(value, Mapping) else None
    if model := TRIGGERS.get(str(kind).lower()):
        return reading.nested(model, value)
    return reading.nested(Trigger, {"type": kind} if isinstance(value, Mapping) else value)


def _trigger_schema() -> dict[str, Any]:
    return one_object(TRIGGERS.values()) | {"required": ["type"]}


def _params_schema() -> dict[str, Any]:
    return one_object([IntentRequest, *ACTIONS.values()], _PARAMS)


def _params(value: object, reading: Reading[RuleScope]) -> Section:
    model = ACTIONS.get(reading.earlier["type"], UnknownSection)
    if value is None and model not in (UnknownSection, NotifyParams):
        raise InputError("is required")
    return reading.nested(model, {} if value is None else value)


class OrderAction(Section):
    type: Annotated[str, one_of(*ACTIONS)]
    params: Annotated[Section | None, ReadWith(_params, _params_schema), _PARAMS] = READ_IF_ABSENT


class StandingOrderRequest(Section):
    wallet: From = READ_IF_ABSENT
    trigger: Annotated[Trigger, ReadWith(_trigger, _trigger_schema)]
    action: OrderAction
    name: Name = None
    channels: Annotated[Channels, Spelt("channels", "notification_channels")] = ()
    constraints: Limits = EMPTY_IF_ABSENT

    @property
    def steps(self) -> list[Step]:
        return self.action.params._steps if isinstance(self.action.params, IntentParams) else []

    def check(self, reading: Reading[RuleScope]) -> None:
        if self.action and self.action.type not in (None, "notify_only"):
            sent = {step.asset for step in self.steps if step.amount != 0}
            self.constraints.require_budgets(sent, reading)
            self.wallet.address()
        if isinstance(self.trigger, BalanceTrigger) and "address" not in self.trigger.model_fields_set:
            self.wallet.address("trigger.address")


def parse_order(document: object, context: RuleScope, problems: list[Problem]) -> Terms:
    """The terms mean nothing if a problem was added."""
    order = StandingOrderRequest.read(checked(document, _EXAMPLE), context, problems)
    if problems or order is None:
        return Terms(kind="standing_order")
    trigger, params, constraints = order.trigger, order.action.params, order.constraints.constraints()
    notice = params if isinstance(params, NotifyParams) else None
    sender = None if notice else order.wallet.address()
    watched, conditions = None, []
    if isinstance(trigger, BalanceTrigger) and (watched := trigger.address or order.wallet.address()):
        conditions = trigger.conditions(watched)
    action: Action | None = None
    if isinstance(params, IntentParams):
        action = Execute(intent=params._document, contacts=context.names.contacts_in(params._document))
    if isinstance(params, BuyParams | TopUpParams):
        action = params.action_for(params.target_address or watched or sender)
    if isinstance(params, SweepParams):
        action = params.record(Sweep)
    if isinstance(trigger, PriceTrigger):
        price = trigger.price(action if isinstance(action, Buy) else None, buyable=isinstance(action, Buy | Ensure))
        conditions = [Condition(gauge=price, side=side_of(trigger.type), level=trigger.threshold_millisun)]
    is_sweep = any(_empties(order.steps, sender, each) for each in conditions)
    ends_its_cause = is_sweep or isinstance(action, Ensure)
    return Terms(
        kind="standing_order",
        name=order.name,
        schedule=trigger.record(Schedule) if isinstance(trigger, ScheduleTrigger) else None,
        conditions=tuple(conditions),
        action=_under_the_threshold(action, conditions),
        repeats=bool(conditions) and (ends_its_cause or constraints.min_interval_ms is not None),
        is_sweep=is_sweep,
        sender=sender,
        key=None if notice else order.wallet.key,
        message=notice.message if notice else None,
        channels=tuple(dict.fromkeys(order.channels + (notice.channels if notice else ()))),
        constraints=constraints,
    )


def _under_the_threshold(action: Action | None, conditions: Sequence[Condition]) -> Action | None:
    """A purchase that a low price sets off may not pay more, whatever the price does meanwhile."""
    if isinstance(action, Buy) and action.max_price_millisun is None:
        for condition in conditions:
            gauge, bought = condition.gauge, (action.resource, action.duration_seconds)
            is_same = isinstance(gauge, Price) and (gauge.resource, gauge.duration_seconds) == bought
            if is_same and condition.side == "below":
                return action.model_copy(update={"max_price_millisun": condition.level})
    return action


def _empties(steps: Sequence[Step], sender: Address | None, condition: Condition) -> bool:
    """After such steps, a balance that is high again is a new event, even if no reading saw it low in between."""
    gauge = condition.gauge
    if not isinstance(gauge, Balance):
        return False
    emptied = ((step.sender or sender, step.asset) for step in steps if step.spends_all and not step.raw_call)
    return condition.side == "above" and (gauge.address, gauge.asset) in emptied

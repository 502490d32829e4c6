"""A standing order: a trigger, an action and constraints."""

from collections.abc import Sequence
from dataclasses import replace

from tronplan.actions.fields import one_of
from tronplan.automation.parse.common import Wallet, open_document, read_ensure, words
from tronplan.automation.parse.conditions import Side, read_balances, read_price, read_schedule
from tronplan.automation.parse.limits import read_constraints
from tronplan.automation.parse.section import Context, Section, units
from tronplan.errors import Problem
from tronplan.intent.parse import parse_intent
from tronplan.model.intent import BuyResource, Step
from tronplan.model.market import HOUR_SECONDS
from tronplan.model.rule import Action, Balance, Buy, Condition, Ensure, Execute, Price, Terms
from tronplan.tron.address import Address

TRIGGERS = ("schedule", "price_below", "price_above", "balance_below", "balance_above")
ACTIONS = ("execute_intent", "buy_resource", "ensure_resources", "notify_only")

_EXAMPLE = '{"trigger": {"type": …}, "action": {"type": …, "params": {…}}, "constraints": {…}}'
_SET_BY_THE_ORDER = ("idempotency_key", "again", "auto_execute", "dry_run")


def parse_order(document: object, context: Context, problems: list[Problem]) -> Terms:
    """The terms mean nothing if a problem was added."""
    top = open_document(document, context, problems, _EXAMPLE)
    wallet = Wallet(top)
    trigger, outer = top.section("trigger", required=True), top.section("action", required=True)
    trigger_type, action_type = trigger.required(one_of(*TRIGGERS), "type"), outer.required(one_of(*ACTIONS), "type")
    params = outer.section("params", required=action_type not in (None, "notify_only"))
    outer.refuse_unknown()
    name, message = words(top, "name"), None
    channels = top.channels("notification_channels")

    action: Action | None = None
    steps: Sequence[Step] = ()
    if action_type == "execute_intent":
        action, steps = _execute(params, wallet)
    elif action_type == "notify_only":
        message, channels = words(params, "message"), channels + params.channels()
    elif action_type:
        target = _target(params, trigger, wallet)
        action = _buy(params, target) if action_type == "buy_resource" else read_ensure(params, target)
    if action_type not in (None, "execute_intent"):
        params.refuse_unknown()

    spends = action_type not in (None, "notify_only")
    schedule = read_schedule(trigger) if trigger_type == "schedule" else None
    conditions = _conditions(trigger, trigger_type or "", wallet, action)
    if trigger_type:
        trigger.refuse_unknown()
    assets = {step.asset for step in steps if not isinstance(step, BuyResource) and step.amount != 0}
    constraints = read_constraints(top.section("constraints"), assets if spends else None)
    sender = wallet.address() if spends else None
    top.refuse_unknown()
    is_sweep = any(_empties(steps, sender, each) for each in conditions)
    ends_its_cause = is_sweep or isinstance(action, Ensure)
    return Terms(
        kind="standing_order",
        name=name,
        schedule=schedule,
        conditions=tuple(conditions),
        action=_under_the_threshold(action, conditions),
        repeats=bool(conditions) and (ends_its_cause or constraints.min_interval_ms is not None),
        is_sweep=is_sweep,
        sender=sender,
        key=wallet.key if spends else None,
        message=message,
        channels=tuple(dict.fromkeys(channels)),
        constraints=constraints,
    )


def _execute(params: Section, wallet: Wallet) -> tuple[Execute, list[Step]]:
    context = params.context
    for name in filter(params.has, _SET_BY_THE_ORDER):
        params.note(name, "has no place in a standing order, which runs its steps once for each firing")
    intent = dict(params.values)
    if not params.has("from") and (sender := wallet.address()):
        intent["from"] = str(sender)
    parsed = parse_intent(intent, context.names, context.find_sender)
    for problem in parsed.problems:
        if problem.step or problem.field != "from" or params.has("from"):
            params.problems.append(problem if problem.step else replace(problem, field=params.place(problem.field)))
    if parsed.intent and params.has("from"):
        wallet.adopt(parsed.intent.sender, intent["from"])
    return Execute(intent=intent), list(parsed.steps.values())


def _target(params: Section, trigger: Section, wallet: Wallet) -> Address | None:
    """By default the address that is watched. Mistakes in that one are noted with the trigger's."""
    if params.has("target_address") or not (trigger.has("address") or trigger.has("check_address")):
        return wallet.unless_named(params, "target_address")
    params.spelling("target_address", required=False)
    return Section(trigger.values, [], trigger.context).optional(Address.parse, "address", "check_address")


def _buy(params: Section, target: Address | None) -> Buy | None:
    resource, amount = params.resource(), params.required(units, "amount", "energy_amount")
    if resource != "energy" and params.has("energy_amount"):
        params.note("energy_amount", "is for energy; use amount")
    seconds, cap = params.term_seconds() or HOUR_SECONDS, params.price_millisun("max_price", "max_price_per_unit")
    if target is None:
        return None
    return Buy(resource=resource, amount=amount, duration_seconds=seconds, target=target, max_price_millisun=cap)


def _conditions(trigger: Section, trigger_type: str, wallet: Wallet, action: Action | None) -> list[Condition]:
    side: Side = "below" if trigger_type.endswith("below") else "above"
    if trigger_type.startswith("balance"):
        return read_balances(trigger, wallet.unless_named(trigger, "address", "check_address"), {"threshold": side})
    if trigger_type.startswith("price"):
        price = read_price(trigger, action if isinstance(action, Buy) else None)
        level = trigger.price_millisun("threshold", required=True)
        gauge = price.model_copy(update={"buyable": isinstance(action, Buy | Ensure)})
        return [Condition(gauge=gauge, side=side, level=level or 0)]
    return []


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
    if not isinstance(gauge, Balance) or gauge.address != sender:
        return False
    sent = (step for step in steps if step.action in ("transfer_trx", "transfer_trc20", "swap"))
    return condition.side == "above" and any(
        not isinstance(step, BuyResource) and (step.asset, step.amount) == (gauge.asset, "all") for step in sent
    )

"""What is refused, asked about or warned of when a rule is made. No worker runs, unless it is the subject."""

from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

import tronplan
from tests.automation.helpers import YEARLY, monitor, order, working
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, send_trx, send_usdt, step, stranger
from tronplan.automation.cron import first_tick_of_day_ms, ticks_after
from tronplan.model.rule import Schedule

NOTIFY = {"trigger": YEARLY, "action": {"type": "notify_only"}}
LOW = monitor("balance_threshold", below="5 TRX")
LATER = {"type": "balance_above", "threshold": "5000 USDT"}
UNLIMITED = step("approve", token_address="USDT", spender="router", amount="unlimited")
RENEWING = {"auto_renew": True, "constraints": {"max_total_spend_trx": 9}}


def when(trigger_type, **fields):
    return NOTIFY | {"trigger": {"type": trigger_type, **fields}}


def doing(action_type, **params):
    return order(YEARLY) | {"action": {"type": action_type, "params": params}}


BAD_ORDERS = [
    ([], "A rule is a JSON object"),
    ({"action": NOTIFY["action"]}, "trigger: is required"),
    (NOTIFY | {"trigger": "daily"}, "trigger: must be an object"),
    (NOTIFY | {"constraint": {}}, "constraint: unknown field"),
    (when("sunrise"), "trigger.type"),
    (when("schedule", cron="61 * * * *"), "is not a cron expression"),
    (when("schedule", cron="0 0 30 2 *"), "trigger.cron"),
    (when("schedule", cron="0 9 * * 1", timezone="CEST"), "is not the name of a time zone"),
    (when("price_below", threshold=30), "does not say its unit"),
    (when("price_below", threshold_sun=-1), "trigger.threshold_sun"),
    (when("balance_below", threshold=500), "is not an amount with its unit"),
    (when("balance_below", threshold="0 TRX"), "no balance is ever below zero"),
    (when("balance_above", threshold="1.0000001 USDT"), "trigger.threshold"),
    (when("balance_above", threshold="5 DOGE"), "DOGE"),
    (when("balance_above", threshold=f"5 {HOLDER}"), "is not a token"),
    (when("balance_above", threshold="5 TRX", address=str(HOLDER)[:-1] + "x"), "trigger.address"),
    (NOTIFY | {"channels": ["opps"]}, "there is no channel 'opps'"),
    (NOTIFY | {"channels": ["http://127.0.0.1/hook"]}, "must be a list of names"),
    (NOTIFY | {"notification_channels": [{"type": "webhook", "url": "http://127.0.0.1"}]}, "must be a list of names"),
    (doing("notify_only", webhook_url="http://127.0.0.1/hook"), "the operator sets destinations"),
    (doing("buy_resource"), "action.params.amount: is required"),
    (doing("ensure_resources"), "energy_target: is required"),
    (doing("execute_intent", steps=[]), "action.params.steps"),
    (doing("execute_intent", steps=[send_trx(HOLDER, "1 TRX")], idempotency_key="k"), "has no place"),
    (order(YEARLY, total=None), "there is no budget in TRX"),
    (order(YEARLY, send_usdt(HOLDER, "1 USDT")), "there is no budget in USDT"),
    (order(YEARLY, total=[100]), "is not an amount with its unit"),
    (order(YEARLY, total=["5 TRX", "6 TRX"]), "two budgets"),
    (order(YEARLY, total=["0.5 TRX"]), "its total budget of 0.5 TRX"),
    (order(YEARLY, max_executions=0), "constraints.max_executions"),
    (order(YEARLY, expires_at="2020-01-01T00:00:00Z"), "has passed"),
    (order(YEARLY, expires_at="2090-01-01"), "must be a time with its offset"),
    (order(YEARLY, send_usdt(HOLDER, "5000 USDT"), total=["50 TRX", "9000 USDT"]), "Its trial failed"),
    (order(YEARLY, UNLIMITED, total=["50 TRX", "1 USDT"]), "an unlimited allowance"),
    (order(LATER, send_usdt(HOLDER, "5000 USDT"), total=["50 TRX", "90 USDT"]), "its total budget of 90 USDT"),
]
BAD_MONITORS = [
    (monitor("address_activity"), "monitor_type"),
    (monitor("balance_threshold"), "config.below: is required"),
    (monitor("balance_threshold", resource="USDT", below="5 TRX"), "is not in USDT"),
    (monitor("price_alert"), "config.below_sun: is required"),
    (monitor("price_alert", threshold_sun=30), "config.condition"),
    (LOW | {"notifications": {"webhook_url": "http://127.0.0.1/hook"}}, "the operator sets destinations"),
    (LOW | {"notify": {"telegram_chat_id": "1"}}, "the operator sets destinations"),
    (monitor("delegation_expiry", auto_renew=True), "there is no budget in TRX"),
    (monitor("delegation_expiry", max_price_sun=30), "has no effect unless auto_renew"),
    (monitor("delegation_expiry", max_price_per_unit=0.00003, **RENEWING), "does not say its unit"),
    (monitor("delegation_expiry", renew_before_minutes=45, **RENEWING), "at least twice"),
    (monitor("delegation_expiry", address=stranger("new"), **RENEWING), "Its trial failed"),
]


def refusal(create, document):
    with pytest.raises(tronplan.Error) as raised:
        create(document)
    return raised.value


def test_bad_input_is_named_and_nothing_is_stored(office):
    client = office.client
    for create, cases in ((client.create_standing_order, BAD_ORDERS), (client.create_monitor, BAD_MONITORS)):
        for document, cause in cases:
            assert cause in refusal(create, document).message, document
    assert client.list_standing_orders().total == client.list_monitors().total == 0
    assert refusal(client.get_rule, "order_\0").error == "NOT_FOUND"
    assert refusal(client.list_monitors, "asleep").problems[0].field == "status"


def places(document):
    for key, value in document.items() if isinstance(document, dict) else enumerate(document):
        yield document, key
        if isinstance(value, dict | list):
            yield from places(value)


def test_a_value_of_any_kind_in_any_place_is_answered_as_bad_input(office):
    limits = {"max_executions": 2, "min_interval_minutes": 5, "expires_at": "2090-01-01T00:00:00Z"}
    documents = [
        order(YEARLY | {"timezone": "UTC", "grace_minutes": 5}, **limits) | {"name": "a", "channels": ["ops"]},
        doing("buy_resource", amount=70_000, duration_hours=1, max_price_sun=40, target_address=str(HOLDER))
        | {"trigger": {"type": "price_below", "threshold_sun": 30, "resource_type": "energy"}, "from": str(WALLET)},
        monitor("balance_threshold", address=HOLDER, resource="USDT", below="5 USDT") | {"message": "a"},
        monitor("delegation_expiry", renewal_amount=70_000, warn_minutes=5, **RENEWING),
    ]
    for document in documents:
        create = office.client.create_monitor if "config" in document else office.client.create_standing_order
        document["stray"] = 1  # So that each is only read, and none is simulated.
        for holder, key in list(places(document)):
            good = holder[key]
            for holder[key] in (None, True, -1, 10**400, float("nan"), "", "\0\ud800", "9" * 5_000, [[]], {"a": {}}):
                assert refusal(create, document).error.startswith(("VALIDATION", "INVALID_", "LIMIT"))
            holder[key] = good


def test_all_mistakes_are_told_at_once(office):
    document = order({"type": "schedule", "cron": "soon"}, send_trx("nobody", "1 TRX"), max_executions="many")
    problems = refusal(office.client.create_standing_order, document).problems
    assert {problem.field for problem in problems} == {"trigger.cron", "to", "constraints.max_executions"}


def test_the_same_order_twice_is_refused_until_the_first_has_ended(office):
    first = office.client.create_standing_order(order(YEARLY))
    twin = refusal(office.client.create_standing_order, order(YEARLY, send_trx(NON_HOLDER, "1.0 trx")))
    assert twin.error == "DUPLICATE_INTENT" and first.id in twin.message
    office.client.cancel_standing_order(first.id)
    assert office.client.create_standing_order(order(YEARLY)).status == "active"


def test_the_policy_refuses_an_order_as_it_would_its_plan(office):
    office.configure(f'[policy]\nmax_per_plan = ["20 TRX", "9000 USDT"]\nallowed_recipients = ["{HOLDER}"]')
    budget = ["100 TRX", "9000 USDT"]
    unfunded = send_usdt(HOLDER, "4000 USDT")
    for document, cause in [
        (order(YEARLY, send_trx(HOLDER, "21 TRX")), "max_per_plan"),
        (order(LATER, unfunded, send_trx(HOLDER, "21 TRX"), total=budget), "max_per_plan"),
        (order(YEARLY, send_trx(NON_HOLDER, "1 TRX")), "allowed_recipients"),
        (doing("buy_resource", amount=70_000, target_address=str(NON_HOLDER)), "allowed_recipients"),
        (order(LATER, send_usdt(NON_HOLDER, "4000 USDT"), total=budget), "allowed_recipients"),
        (order(LATER, unfunded, send_trx(NON_HOLDER, "1 TRX"), total=budget), "allowed_recipients"),
    ]:
        error = refusal(office.client.create_standing_order, document)
        assert error.error == "POLICY_DENIED" and cause in error.message, document
    waiting = office.client.create_standing_order(order(LATER, unfunded, total=budget))
    assert waiting.status == "active" and "Until the balance rises" in waiting.warnings[-1]


def test_all_that_an_order_may_ever_spend_is_what_needs_approval(office):
    office.configure('[policy]\napproval_above = ["50 TRX"]')
    in_a_week = (datetime.now(UTC) + timedelta(days=7)).isoformat()
    for limits, status in [
        ({"max_total_spend_trx": 50}, "active"),
        ({"max_total_spend_trx": 50.000001}, "needs_approval"),
        ({"max_daily_spend_trx": 2}, "needs_approval"),
        ({"max_daily_spend_trx": 10, "max_executions": 5}, "active"),
        ({"max_daily_spend_trx": 7, "expires_at": in_a_week}, "active"),
        ({"max_daily_spend_trx": 8, "expires_at": in_a_week}, "needs_approval"),
    ]:
        document = order({"type": "schedule", "cron": "0 * * * *"}, total=None, **limits)
        assert office.client.create_standing_order(document).status == status, limits


def test_a_request_for_approval_gives_the_policys_reasons_beside_the_budgets(office):
    office.configure('[policy]\napproval_above = ["50 TRX"]')
    rule = office.client.create_standing_order(order(YEARLY, send_usdt(HOLDER, "1 USDT"), total=["60 TRX", "9 USDT"]))
    assert "60 TRX in all" in rule.message and "no limit for that asset" in rule.message


def test_a_rule_says_what_is_missing_for_it_to_work(office):
    stage = office.stage
    rule = office.client.create_standing_order(order(YEARLY))
    with stage.client():  # It has an engine, but will not be there later.
        assert "No lasting worker is running" in office.client.list_standing_orders().warnings[0]
    stage.use_account(1)
    with working():
        assert office.client.get_rule(rule.id).warnings == [
            f"No lasting worker has the key of {WALLET}, so nothing is paid from it."
        ]
        stage.configure()
        with stage.client(run_engine=False) as client:
            assert ["names no channel" in warning for warning in client.create_monitor(LOW).warnings] == [True]


def test_a_schedule_is_in_its_time_zone(office):
    rule = office.client.create_standing_order(when("schedule", cron="0 9 * * 1", timezone="Asia/Kathmandu"))
    assert f"{rule.next_run_at:%a %H:%M %z}" == "Mon 03:15 +0000"


@pytest.mark.parametrize("cron", ["30 2 * * *", "0 30 2 * * *"])
@pytest.mark.parametrize(
    ("eve", "ticks"),
    [
        ((2030, 3, 30), ["31 03:00 CEST", "01 02:30 CEST", "02 02:30 CEST"]),
        ((2030, 10, 26), ["27 02:30 CEST", "28 02:30 CET", "29 02:30 CET"]),
    ],
)
def test_a_daily_tick_comes_once_on_the_night_when_clocks_change(cron, eve, ticks):
    zone, schedule = ZoneInfo("Europe/Berlin"), Schedule(cron=cron, timezone="Europe/Berlin", grace_ms=1)
    noon_ms = int(datetime(*eve, 12, tzinfo=zone).timestamp() * 1000)
    found = list(islice(ticks_after(schedule, noon_ms), 3))
    assert [f"{datetime.fromtimestamp(tick_ms / 1000, zone):%d %H:%M %Z}" for tick_ms in found] == ticks
    for minutes in range(0, 120, 5):  # Whenever a worker looks again, it does not find that tick anew.
        assert next(ticks_after(schedule, found[0] + minutes * 60_000)) == found[1]


def test_a_day_of_23_hours_does_not_hold_yesterdays_tick():
    schedule = Schedule(cron="0 9 * * *", timezone="Europe/Berlin", grace_ms=1)
    tick_ms = int(datetime(2030, 3, 31, 9, tzinfo=ZoneInfo(schedule.timezone)).timestamp() * 1000)
    assert first_tick_of_day_ms(schedule, tick_ms) == tick_ms

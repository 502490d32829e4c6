"""Standing orders at work, judged by the chain."""

from datetime import UTC, datetime, timedelta

import pytest

import tronplan
from tests.automation.helpers import EVERY_SECOND, TRX, USDT_UNIT, order, robbed_signer, run, working
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, WatchfulSigner, send_trx, send_usdt, step
from tests.web.site import open_site
from tronplan.config.sandbox_accounts import USDT, account_address, account_key
from tronplan.operations.automation import approve_rule
from tronplan.operations.operation import PERSON
from tronplan.operations.plans import list_intents
from tronplan.tron.transaction import call

# Called with a value, it passes that on to the address in slot 0. Called with none, it stores its first word there.
FORWARDER = bytes.fromhex(
    "601c80600b6000396000f3"  # Returns the 28 bytes that follow.
    "34600b57600035600055005b"  # if not callvalue: slot 0 = word 0; stop
    "6000600060006000346000545af15000"  # call(gas, slot 0, callvalue)
)


def spent(rule):
    return {(budget.symbol, budget.period): int(budget.spent) for budget in rule.budgets}


def test_a_payroll_stops_at_its_budget_and_its_fees_and_rent_count(office):
    chain = office.chain
    before = chain.token_balance(USDT, HOLDER), chain.trx_balance(WALLET)
    rule = office.client.create_standing_order(
        order(EVERY_SECOND, send_usdt(HOLDER, "2 USDT"), total=["100 TRX", "5 USDT"])
    )
    assert "No lasting worker is running" in rule.warnings[0]
    with working():
        assert office.client.get_rule(rule.id).warnings == []
        rule = office.await_status(rule, "exhausted")
        notice = office.await_notice(rule.id, "standing_order.exhausted")
    assert chain.token_balance(USDT, HOLDER) - before[0] == 4 * USDT_UNIT
    assert rule.message == "A firing needs 2 USDT; its total budget of 5 USDT has 1 USDT left."
    assert rule.message in notice["body"]
    runs = [office.client.status(event.plan_id).execution for event in office.history(rule, "fired")]
    rent_sun = sum(each.cost_sun for execution in runs for each in execution.orders)
    assert rent_sun > 0
    burned_sun = before[1] - chain.trx_balance(WALLET)
    assert spent(rule) == {("TRX", "total"): rent_sun + burned_sun, ("USDT", "total"): 4 * USDT_UNIT}
    assert (rule.executions, rule.executions_today) == (2, 2)


def test_missed_ticks_are_reported_and_only_the_newest_is_paid(office):
    before = office.chain.trx_balance(NON_HOLDER)
    rule = office.client.create_standing_order(order(EVERY_SECOND, max_executions=1))
    office.until(lambda: datetime.now(UTC) - rule.next_run_at > timedelta(seconds=3), "some ticks to pass")
    with working():
        office.await_event(rule, "completed")
        assert "Nothing is paid to make up" in office.await_notice(rule.id, "standing_order.missed")["body"]
    assert office.events(rule) == ["created", "missed", "fired", "exhausted", "completed"]
    assert f"ticks from {rule.next_run_at:%Y-%m-%d %H:%M:%S} UTC on" in office.history(rule, "missed")[0].message
    assert office.chain.trx_balance(NON_HOLDER) - before == 1 * TRX


def test_limits_on_a_day_skip_ticks_and_leave_the_order_active(office):
    payees = [account_address(index) for index in (6, 7, 8)]
    for payee in payees:
        office.chain.pay(account_key(1), payee, 1)
    before = [office.chain.trx_balance(payee) for payee in payees]
    limits = [{"max_daily_spend_trx": 15}, {"max_executions_per_day": 1}, {"min_interval_minutes": 5}]
    rules = [
        office.client.create_standing_order(order(EVERY_SECOND, send_trx(payee, "10 TRX"), **limit))
        for payee, limit in zip(payees, limits, strict=True)
    ]
    with working():
        reasons = [office.await_event(rule, "skipped", 2).message for rule in rules]
        for rule in rules:
            office.await_event(rule, "completed")
    for reason, cause in zip(reasons, ["daily budget of 15 TRX", "max_executions_per_day", "5 min"], strict=True):
        assert cause in reason
    assert [office.chain.trx_balance(payee) for payee in payees] == [sun + 10 * TRX for sun in before]
    assert {office.client.get_rule(rule.id).status for rule in rules} == {"active"}
    with open_site(engine="off") as site:  # A skipped tick leaves no plan among the runs.
        assert [plan.status for plan in site.call(list_intents, site.service, {}).plans] == ["all_steps_completed"] * 3


def test_a_condition_fires_once_each_time_it_begins(office):
    chain, payee = office.chain, NON_HOLDER
    start_sun = chain.trx_balance(payee)
    trigger = {"type": "balance_below", "address": str(payee), "threshold_sun": start_sun + 50 * TRX}
    rule = office.client.create_standing_order(order(trigger, send_trx(payee, "1 TRX")))
    with working():
        office.await_event(rule, "completed")
        office.await_checks()
        assert chain.trx_balance(payee) == start_sun + 1 * TRX
        chain.pay(account_key(1), payee, 100 * TRX)
        office.await_event(rule, "cleared")
        chain.pay(account_key(2), HOLDER, 100 * TRX)
        office.await_event(rule, "completed", 2)
    assert len(chain.transactions_from(WALLET)) == 2


def test_a_sweep_moves_all_of_a_token_whenever_it_passes_the_threshold(office):
    chain, cold = office.chain, NON_HOLDER
    trigger = {"type": "balance_above", "threshold": "1000 USDT"}
    rule = office.client.create_standing_order(order(trigger, send_usdt(cold, "all"), total=["50 TRX", "9000 USDT"]))
    with working():
        office.until(lambda: office.client.get_rule(rule.id).condition_holds is False, "a reading")
        chain.call(account_key(1), USDT, "transfer(address,uint256)", WALLET, 1)
        office.await_event(rule, "completed")
    assert (chain.token_balance(USDT, WALLET), chain.token_balance(USDT, cold)) == (0, 1000 * USDT_UNIT + 1)
    assert office.client.get_rule(rule.id).summary.startswith(f"While the balance of {WALLET} is above 1000 USDT")


@pytest.mark.parametrize("limits", [{}, {"min_interval_minutes": 0.02}], ids=["plain", "with an interval"])
def test_a_sweep_that_stops_part_way_does_not_pay_its_first_step_again(office, limits):
    chain = office.chain
    steps = send_trx(NON_HOLDER, "1 TRX"), send_usdt(NON_HOLDER, "600 USDT"), send_usdt(HOLDER, "all")
    document = order(
        {"type": "balance_above", "threshold": "100 USDT"}, *steps, total=["90 TRX", "9000 USDT"], **limits
    )
    rule, before = office.client.create_standing_order(document), chain.trx_balance(NON_HOLDER)
    with working(robbed_signer(chain, 500 * USDT_UNIT)):
        failure = office.await_event(rule, "failed")
        chain.call(account_key(1), USDT, "transfer(address,uint256)", WALLET, 500 * USDT_UNIT)
        office.await_checks()
        assert failure.plan_status == "partial_execution"
        assert f"resume {failure.plan_id}" in office.await_notice(rule.id, "standing_order.paused")["body"]
    assert chain.trx_balance(NON_HOLDER) - before == 1 * TRX


def test_a_sweep_whose_run_is_cancelled_does_not_simply_fire_again(office):
    steps = send_trx(NON_HOLDER, "1 TRX"), send_usdt(NON_HOLDER, "all")
    document = order({"type": "balance_above", "threshold": "100 USDT"}, *steps, total=["90 TRX", "9000 USDT"])
    rule = office.client.create_standing_order(document)

    def cancel():  # While the first step is being signed, so that nothing is sent.
        office.client.cancel(office.await_event(rule, "fired").plan_id, wait=False)

    with working(WatchfulSigner(before_1=cancel)):
        assert "was cancelled" in office.await_status(rule, "paused").message
    assert office.chain.transactions_from(WALLET) == []


@pytest.mark.parametrize("limit", [{"max_executions_per_day": 1}, {"max_daily_spend_trx": 15}], ids=str)
def test_a_daily_payment_is_not_held_up_by_yesterdays(office, monkeypatch, limit):
    monkeypatch.setattr("tronplan.automation.cron.DAY_MS", 2_000)
    daily = {"type": "schedule", "cron": "*/2 * * * * *"}
    before = office.chain.trx_balance(NON_HOLDER)
    rule = office.client.create_standing_order(order(daily, send_trx(NON_HOLDER, "10 TRX"), max_executions=2, **limit))
    with working():
        office.await_event(rule, "completed", 2)
    assert office.chain.trx_balance(NON_HOLDER) - before == 20 * TRX


def test_a_high_price_notifies_and_with_an_interval_goes_on_notifying(office):
    action = {"type": "notify_only", "params": {"message": "Energy is dear"}}
    document = {"trigger": {"type": "price_above", "threshold_trx": 0.00005}, "action": action}
    once = office.client.create_standing_order(document)
    often = office.client.create_standing_order(document | {"constraints": {"min_interval_minutes": 0.05}})
    with working():
        office.until(lambda: office.client.get_rule(once.id).condition_holds is False, "a reading")
        office.set_prices(51)
        body = office.await_notice(once.id, "standing_order.fired")["body"]
        office.await_event(often, "fired", 2)
    assert "is 51 sun, above 50 sun" in body and "Its maker wrote: «Energy is dear»" in body
    assert office.events(once) == ["created", "fired"]
    assert office.chain.transactions_from(WALLET) == []


def test_a_schedule_rents_only_what_is_lacking(office):
    action = {"type": "ensure_resources", "params": {"bandwidth_target": 2_000, "target_address": str(HOLDER)}}
    document = {"trigger": EVERY_SECOND, "action": action, "constraints": {"max_daily_spend": ["20 TRX"]}}
    rule = office.client.create_standing_order(document)
    with working():
        office.await_event(rule, "completed")
        assert "has enough already" in office.await_event(rule, "skipped").message
    assert 2_000 <= office.chain.post("/wallet/getaccountresource", address=HOLDER)["NetLimit"] < 2_100
    assert spent(office.client.get_rule(rule.id)) == {("TRX", "day"): 2_000 * 1_200}


def test_energy_is_bought_once_its_price_is_low_and_topped_up_when_it_is_short(office):
    buy = {"type": "buy_resource", "params": {"energy_amount": 70_000, "target_address": str(HOLDER)}}
    ensure = {"type": "ensure_resources", "params": {"energy_target": 80_000}}
    low = {"type": "balance_below", "check_address": str(NON_HOLDER), "energy_threshold": 40_000}
    budget = {"max_total_spend_trx": 20}
    cheap, short = (
        office.client.create_standing_order({"trigger": trigger, "action": action, "constraints": budget})
        for trigger, action in (({"type": "price_below", "threshold_sun": 25}, buy), (low, ensure))
    )
    with working():
        office.await_event(short, "completed")
        assert office.events(cheap) == ["created"]
        office.stage.sandbox.set_provider("sandbox-small", "energy", price_sun=20)
        office.await_event(cheap, "completed")
        office.await_checks()
    assert 70_000 <= office.chain.energy(HOLDER) < 71_000
    assert 80_000 <= office.chain.energy(NON_HOLDER) < 81_000
    assert [office.client.get_rule(rule.id).total_spent_sun for rule in (cheap, short)] == [70_000 * 20, 80_000 * 30]


def test_repeated_failures_pause_it_and_unpausing_starts_from_now(office):
    chain = office.chain
    rule = office.client.create_standing_order(
        order(EVERY_SECOND, send_usdt(NON_HOLDER, "600 USDT"), total=["50 TRX", "5000 USDT"], max_executions=1)
    )
    chain.call(account_key(0), USDT, "transfer(address,uint256)", HOLDER, 500 * USDT_UNIT)
    with working():
        assert "INSUFFICIENT_BALANCE" in office.await_notice(rule.id, "standing_order.paused")["body"]
        assert office.events(rule, "failed", "fired", "paused") == ["failed"] * 3 + ["paused"]
        chain.call(account_key(1), USDT, "transfer(address,uint256)", WALLET, 500 * USDT_UNIT)
        asked_at = datetime.now(UTC)
        assert office.client.pause_standing_order(rule.id, paused=False).next_run_at > asked_at
        office.await_event(rule, "completed")
    assert chain.token_balance(USDT, NON_HOLDER) == 600 * USDT_UNIT


def test_an_order_that_is_paused_cancelled_or_expired_pays_nothing(office):
    soon = datetime.now(UTC) + timedelta(seconds=8)
    never = {"type": "balance_above", "threshold": "900000 TRX"}
    expiring = office.client.create_standing_order(order(never, expires_at=soon.isoformat()))
    paused, cancelled = (office.client.create_standing_order(order(EVERY_SECOND) | {"name": name}) for name in "ab")
    office.client.pause_standing_order(paused.id)
    office.client.cancel_standing_order(cancelled.id)
    with working():
        office.await_notice(expiring.id, "standing_order.expired")
    assert office.chain.transactions_from(WALLET) == []
    assert [rule.status for rule in office.client.list_standing_orders().rules] == ["cancelled", "paused", "expired"]
    with pytest.raises(tronplan.Error, match="is cancelled, so it cannot be unpaused"):
        office.client.pause_standing_order(cancelled.id, paused=False)


def test_one_approval_covers_its_firings_and_the_daily_limit_still_holds(office):
    office.configure('[policy]\napproval_above = ["5 TRX"]\nmax_per_day = ["25 TRX"]')
    before = office.chain.trx_balance(NON_HOLDER)
    rule = office.client.create_standing_order(order(EVERY_SECOND, send_trx(NON_HOLDER, "10 TRX")))
    assert (rule.status, rule.error, rule.recipients) == ("needs_approval", "APPROVAL_REQUIRED", [str(NON_HOLDER)])
    with pytest.raises(tronplan.Error, match="waits for approval"):
        office.client.pause_standing_order(rule.id, paused=False)
    with working() as service:
        assert f"tronplan approve {rule.id}" in office.await_notice(rule.id, "standing_order.needs_approval")["body"]
        office.await_checks()
        assert office.events(rule) == ["created", "needs_approval"]
        assert run(approve_rule(service, {"order_id": rule.id}, PERSON)).approved_at
        assert "max_per_day is 25 TRX" in office.await_event(rule, "failed").message
    assert office.chain.trx_balance(NON_HOLDER) - before == 20 * TRX
    assert not [request for request in office.hook.seen("/notices") if request.json["event"].startswith("plan.")]


def test_an_approval_does_not_follow_a_contract_to_a_new_recipient(office):
    chain = office.chain
    forwarder = chain.deploy(account_key(1), FORWARDER)

    def point_at(address):
        assert chain.send(account_key(1), call(HOLDER, forwarder, bytes(12) + address[1:])).succeeded

    point_at(HOLDER)
    office.configure('[policy]\napproval_above = ["5 TRX"]')
    paying = step("call_contract", contract_address=forwarder, function_selector="pay()", call_value="10 TRX")
    rule = office.client.create_standing_order(order(EVERY_SECOND, paying))
    assert set(rule.recipients) == {str(HOLDER), str(forwarder)}
    point_at(NON_HOLDER)
    with working() as service:
        run(approve_rule(service, {"order_id": rule.id}, PERSON))
        assert f"would now give to {NON_HOLDER}" in office.await_event(rule, "failed").message
    assert chain.transactions_from(WALLET) == []


def test_a_policy_that_is_tightened_later_makes_an_order_ask(office):
    rule = office.client.create_standing_order(order(EVERY_SECOND))
    office.configure('[policy]\napproval_above = ["50 TRX"]')
    with working():
        assert "it may spend 100 TRX in all" in office.await_status(rule, "needs_approval").message
    assert office.chain.transactions_from(WALLET) == []


def test_a_rule_of_another_chain_never_fires(office):
    old = office.client.create_standing_order(order(EVERY_SECOND))
    office.stage.sandbox.reset()
    office.configure()
    new = office.client.create_standing_order({"trigger": EVERY_SECOND, "action": {"type": "notify_only"}})
    with working():
        office.await_event(new, "fired", 2)
    assert office.chain.transactions_from(WALLET) == []
    assert [rule.id for rule in office.client.list_standing_orders().rules] == [new.id]
    assert office.events(old) == ["created"]
    assert "another chain" in office.client.get_rule(old.id).warnings[0]

"""The overview and the rules' pages in Chromium, for an operator who has a notice and a phone."""

import pytest
from playwright.sync_api import expect

from tests.automation.helpers import EVERY_SECOND, monitor, opened, order
from tests.support.proxy import Proxy, answer
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, intent, send_trx, send_usdt, step
from tests.web.phone import badge, look, press, top
from tests.web.site import open_site
from tronplan.config.sandbox_accounts import USDT, account_key
from tronplan.model.clock import DAY_MS, Clock
from tronplan.operations import plans
from tronplan.operations.automation import get_standing_order

POLICY = '[policy]\napproval_above = ["50 TRX", "5 USDT"]\n'
SMALL = ["40 TRX"]  # A budget that needs no approval.


class MovableClock(Clock):
    ahead_ms = 0

    def now_ms(self):
        return super().now_ms() + self.ahead_ms


@pytest.fixture
def node(stage):
    with Proxy(stage.sandbox) as node:
        yield node


@pytest.fixture
def office(stage, node):
    with opened(stage) as office:
        office.configure(POLICY, url=node.url)
        yield office


@pytest.fixture
def site(office):
    with open_site(engine="lasting", clock=MovableClock()) as site:
        yield site


def rule_at(site, path):
    return site.call(get_standing_order, site.service, {"order_id": path.removeprefix("/rules/")})


def deliveries(site, path):
    return [notice.status for notice in rule_at(site, path).notices]


def row(phone, path):
    return phone.locator("li", has=phone.locator(f'a[href="{path}"]')).first


def test_a_failing_channel_a_blind_monitor_and_a_dead_node_lead_the_overview_until_they_mend(
    phone, site, office, node, monkeypatch
):
    monkeypatch.setattr("tronplan.node.transport.RETRY_DELAYS_SECONDS", ())
    office.hook.off()
    office.hook.on("/notices", answer("gone", 404))
    renewing = site.rule(monitor("delegation_expiry", {"max_total_spend_trx": 500}, auto_renew=True))
    low = site.rule(monitor("balance_threshold", address=HOLDER, below="10001 TRX"))
    office.until(lambda: all(deliveries(site, path) == ["abandoned"] for path in (renewing, low)), "both attempts")

    look(phone, "/")
    expect(phone).to_have_title("(3) Overview · tronplan")
    expect(phone.locator("#channels")).to_contain_text("it answered HTTP 404. Notices given up: 2")
    expect(row(phone, low)).to_contain_text("is 10,000 TRX, below 10,001 TRX")
    expect(row(phone, low)).to_contain_text("Alerting")
    expect(phone.locator(f'#plans a[href="{renewing}"]')).to_be_visible()
    assert top(phone, "#troubled") < top(phone, "#channels") < top(phone, "#plans") < top(phone, "#recent")

    office.chain.pay(account_key(4), HOLDER, 2_000_000)
    office.until(lambda: deliveries(site, low) == ["abandoned"] * 2, "its second notice")
    look(phone, low)
    expect(badge(phone)).to_have_text("Notices failing")
    expect(phone.locator("#notices .badge")).to_have_text(["Given up"] * 2)
    office.hook.off()
    office.hook.on("/notices", answer({}))
    press(phone, "Try ops again now")
    office.until(lambda: deliveries(site, low) == ["delivered"] * 2, "both notices")
    assert [notice["event"] for notice in office.notices(low[7:])[2:]] == ["monitor.alert", "monitor.cleared"]

    def take_it_and_go_down(request):
        node.on("", answer("<html>", 503))
        return request.forward()

    node.on("broadcasthex", take_it_and_go_down, times=1)
    run = site.start(send_trx(NON_HOLDER, "1 TRX"))
    office.until(lambda: site.status(run).status == "outcome_unknown", "the doubt")
    office.until(lambda: rule_at(site, low).troubles, "three failed readings")
    look(phone, "/")
    expect(phone.locator("main > section").first).to_contain_text("The node is not answering")
    expect(phone.locator("#unknown a.cover")).to_have_attribute("href", run)
    expect(row(phone, low)).to_contain_text("Blind")
    look(phone, renewing)
    press(phone, "Reject")

    node.off()
    office.until(lambda: not rule_at(site, low).troubles, "a good reading")
    office.until(lambda: site.status(run).status == "all_steps_completed", "the outcome")
    look(phone, "/")
    expect(phone.locator(".heading")).to_contain_text("Nothing needs you.")


def test_a_paused_rules_page_warns_of_its_run_stops_it_and_goes_on_updating(phone, site, office):
    office.stage.sandbox.miss_slots(10_000)
    steps = (send_trx(NON_HOLDER, f"{n} TRX") for n in (1, 2, 3))
    path = site.rule(order({"type": "balance_above", "threshold": "1 TRX"}, *steps, total=SMALL))
    run = "/plans/" + office.until(lambda: rule_at(site, path).runs_in_progress, "its run")[0].plan_id
    office.until(lambda: site.status(run).execution.steps[0].status == "sent", "its first step")

    look(phone, path)
    assert top(phone, "text=Pause") < 640
    press(phone, "Pause")
    look(phone, path)
    expect(phone.locator(".notice.warn")).to_contain_text("has started and goes on")
    assert top(phone, "#running") < top(phone, "#history")
    phone.get_by_text("Stop this run").click()
    press(phone, "Yes, stop it")
    look(phone, path)
    expect(phone.locator("#running")).to_contain_text("Its run is stopping")
    office.stage.sandbox.miss_slots(0)
    expect(phone.locator("#history")).to_contain_text("Its run was cancelled")  # With no reload.
    expect(phone.locator("#running")).to_have_count(0)
    assert len(office.chain.transactions_from(WALLET)) == 1

    look(phone, "/")
    expect(phone.locator(f'#stopped a[href="{run}"]')).to_be_visible()
    resume = {"plan_id": run.removeprefix("/plans/"), "auto_execute": True}
    site.finish("/plans/" + site.call(plans.resume_intent, site.service, resume).plan_id)
    look(phone, "/")
    expect(phone.locator(".heading")).to_contain_text("Nothing needs you.")


def test_stopped_runs_setbacks_and_plans_that_cannot_start_are_explained_and_can_be_put_away(phone, site, office):
    def stopped(amount):
        path = site.start(send_trx(HOLDER, amount))
        site.call(plans.cancel_intent, site.service, {"plan_id": path.removeprefix("/plans/")})
        site.finish(path)
        return path

    office.stage.sandbox.miss_slots(10_000)
    ahead = site.start(send_trx(HOLDER, "1 TRX"), send_trx(HOLDER, "2 TRX"))  # The next wait behind it.
    first, *_ = [stopped(f"{n} TRX") for n in (3, 4)]
    look(phone, "/")
    dismiss_all = phone.locator("#stopped details form").get_attribute("action")
    with phone.expect_navigation():
        row(phone, first).get_by_role("button", name="Dismiss").click()
    expect(phone.locator("#stopped li")).to_have_count(1)
    unseen = stopped("5 TRX")
    (operator := site.operator()).press_at(dismiss_all)
    look(phone, "/")
    expect(phone.locator("#stopped a.cover")).to_have_attribute("href", unseen)
    press(phone, "Dismiss", "#stopped")
    office.stage.sandbox.miss_slots(0)
    site.finish(ahead)

    paid, twin, left = (site.plan(intent(send_trx(HOLDER, f"{n} TRX"))) for n in (60, 60, 70))
    office.until(lambda: "Delivered" in operator.get(paid).text, "its notice, on its page")
    look(phone, paid)
    press(phone, "Approve and run")
    site.finish(paid)
    look(phone, "/")
    expect(phone.locator("#plans a.cover")).to_have_attribute("href", left)
    expect(row(phone, twin)).to_contain_text(f"The same steps have just run as {paid[7:]}")
    look(phone, twin)
    expect(phone.locator(".notice.bad")).to_contain_text("The same steps have just run")
    press(phone, "Reject")

    failing = site.rule(order(EVERY_SECOND, send_usdt(HOLDER, "6 USDT"), total=["100 TRX", "60 USDT"]))
    office.chain.call(account_key(4), USDT, "addBlackList(address)", WALLET)
    look(phone, failing)
    press(phone, "Approve")
    office.until(lambda: rule_at(site, failing).status == "paused", "three failures")
    look(phone, "/")
    expect(row(phone, failing)).to_contain_text("Paused itself")
    look(phone, failing)
    expect(phone.locator(".notice.bad")).to_contain_text("3 firings in a row failed")
    press(phone, "Leave it paused")
    expect(badge(phone)).to_have_text("Paused")

    thrifty = site.rule(order(EVERY_SECOND, send_trx(HOLDER, "3 TRX"), total=SMALL, max_daily_spend=["4 TRX"]))
    office.until(lambda: "skipped" in [each.cause for each in rule_at(site, thrifty).troubles], "a skipped tick")
    look(phone, "/")
    expect(row(phone, thrifty)).to_contain_text("daily budget of 4 TRX")
    expect(phone.locator("#stopped")).to_have_count(0)
    look(phone, thrifty)
    phone.get_by_text("Cancel this standing order").click()
    press(phone, "Yes, cancel it")

    hourly = site.rule({"trigger": {"type": "schedule", "cron": "0 * * * *"}, "action": {"type": "notify_only"}})
    site.service.runtime.clock.ahead_ms = DAY_MS + 60_000
    office.until(lambda: rule_at(site, hourly).troubles, "missed ticks")
    look(phone, "/")
    expect(row(phone, left)).to_contain_text("It expired before anyone approved it")
    expect(row(phone, hourly)).to_contain_text("were missed")
    look(phone, hourly)
    press(phone, "Dismiss")
    look(phone, "/")
    expect(phone.locator(".heading")).to_contain_text("Nothing needs you.")


def test_an_approver_sees_the_schedule_in_words_what_a_call_pays_and_every_limit_before_the_steps(phone, site):
    call = step(
        "call_contract",
        contract_address=USDT,
        function_selector="transfer(address,uint256)",
        parameters=[str(HOLDER), 250_000_000],
    )
    limits = {"max_daily_spend": ["600 USDT"], "max_executions_per_day": 2, "min_interval_minutes": 30}
    others = [send_trx(NON_HOLDER, "1 TRX", memo=f"Rent {n}") for n in range(5)]
    hourly = {"type": "schedule", "cron": "0 9 * * * 1", "timezone": "Asia/Tokyo"}
    document = order(hourly, call, *others, total=["900 TRX", "5000 USDT"], **limits)
    document["action"]["params"]["max_cost_trx"] = 80
    path = site.rule(document)

    look(phone, path)
    expect(phone.locator(".lead")).to_have_text(
        "At minute 9 of every hour on Monday (Asia/Tokyo): send 250 USDT and 5 TRX in 6 steps"
    )
    firings = phone.locator("#schedule time").all_inner_texts()
    assert len(firings) == 3 and all(each.startswith("Mon ") and each.endswith(":09:00 JST") for each in firings)
    for limit in ("5,000 USDT in all", "600 USDT a day", "2 times in 24 hours", "once in 30 min", "at most 80 TRX"):
        expect(phone.locator("#budget")).to_contain_text(limit)
    expect(phone.locator("#warnings")).to_contain_text("check that 1000000 TRX was not meant. 4 more warnings")
    expect(phone.locator("#steps li").first).to_contain_text(f"Pays 250 USDT to {HOLDER}")
    expect(phone.locator("#steps li").nth(1)).to_contain_text("Public memo Rent 0")
    assert top(phone, "#budget") < top(phone, "#decision button") < min(top(phone, "#steps"), 2 * 640)

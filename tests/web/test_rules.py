import re

from tests.support.stage import HOLDER, WALLET, intent, send_trx
from tests.web.site import POLICY, buttons, form_token, open_site, words
from tronplan.operations.automation import get_standing_order, pause_standing_order
from tronplan.operations.plans import confirm_intent


def order(amount, name="Payroll"):
    """Its condition holds from the start, so it fires as soon as it is active."""
    return {
        "name": name,
        "trigger": {"type": "balance_above", "threshold": "1 TRX"},
        "action": {"type": "execute_intent", "params": {"steps": [send_trx(HOLDER, amount)]}},
        "constraints": {"max_total_spend": ["2000 TRX"], "max_executions": 1},
    }


MONITOR = {"monitor_type": "balance_threshold", "config": {"below": "500 TRX"}}


def test_a_standing_order_pays_only_once_it_is_approved(stage):
    stage.configure(POLICY)
    held_sun = stage.chain.trx_balance(HOLDER)
    with open_site(engine="lasting") as site:
        operator, rejected, approved = site.operator(), site.rule(order("7 TRX")), site.rule(order("1200 TRX"))
        assert set(re.findall(r"/rules/\w+", operator.get("/").text)) == {rejected, approved}
        page = operator.get(approved)
        assert str(HOLDER) in words(page, "recipients")
        assert f"Send 1,200 TRX to {HOLDER}" in words(page, "steps")
        assert "2,000 TRX in all 0 TRX used" in words(page, "budget")
        assert operator.post(f"{approved}/resume", data={"form_token": form_token(page)}).status_code == 409

        assert list(buttons(operator.press(operator.get(rejected), "Reject"))) == ["Sign out"]
        assert operator.post(f"{rejected}/approve", data={"form_token": form_token(page)}).status_code == 409
        assert stage.chain.transactions_from(WALLET) == []
        operator.press(page, "Approve")

        run = stage.chain.wait_until(lambda: re.search(r"/plans/\w+", operator.get(approved).text), "its firing")[0]
        site.finish(run)
        assert "1 of 1 step completed" in words(operator.get(run))
        assert "Completed" in words(operator.get(approved), "history")
        assert "Nothing is waiting" in words(operator.get("/"))
    assert stage.chain.trx_balance(HOLDER) == held_sun + 1_200_000_000


def test_a_monitor_is_paused_resumed_and_cancelled_and_its_history_is_paged(site):
    monitor, operator = site.rule(MONITOR), site.operator()
    rule = {"order_id": monitor.removeprefix("/rules/")}
    for paused in [True, False] * 25:
        site.call(pause_standing_order, site.service, rule | {"paused": paused})
    assert "No lasting worker" in words(operator.get("/rules"))

    for label, status in (("Pause", "paused"), ("Resume", "active"), ("Yes, cancel it", "cancelled")):
        operator.press(operator.get(monitor), label)
        assert site.call(get_standing_order, site.service, rule).status == status
        assert words(operator.get("/rules"), "monitors").endswith(status.capitalize())

    newer, older = operator.get(monitor), operator.get(monitor, params={"history": 2})
    assert [words(page, "history").count(" UTC") for page in (newer, older)] == [50, 4]
    assert words(newer, "history").endswith("Older")
    assert words(older, "history").endswith("Newer")
    assert "Created" in words(older, "history")


def test_a_read_only_server_changes_no_rule(site):
    waiting, monitor = site.rule(order("7 TRX")), site.rule(MONITOR)
    with open_site(read_only=True) as viewer:
        operator = viewer.operator()

        for path, action in ((waiting, "approve"), (waiting, "cancel"), (monitor, "pause")):
            page = operator.get(path)
            assert list(buttons(page)) == ["Sign out"]
            assert operator.post(f"{path}/{action}", data={"form_token": form_token(page)}).status_code == 403
            assert words(operator.get(path), "decision") == words(page, "decision")


def test_the_overview_says_when_no_process_can_carry_out_a_run_or_a_rule(stage):
    stage.sandbox.miss_slots(10_000)
    with open_site() as site:
        site.rule(MONITOR)
        plan = site.plan(intent(send_trx(HOLDER, "1 TRX"), send_trx(HOLDER, "2 TRX")))
        site.call(confirm_intent, site.service, {"plan_id": plan.removeprefix("/plans/")})
    with open_site(read_only=True) as viewer:
        page = viewer.operator().get("/")
    assert "No running process has the keys" in words(page, "held-up")
    assert "2 things need you. Worker No lasting worker is running, so nothing fires until one is" in words(page)

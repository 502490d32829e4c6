"""What reaches the operator's channels, and how."""

import hmac

import pytest

import tronplan
from tests.automation.helpers import SECRET, USDT_UNIT, monitor, robbed_signer, working
from tests.support.proxy import Proxy, answer
from tests.support.stage import HOLDER, NON_HOLDER, intent, send_trx, send_usdt

ALWAYS = monitor("balance_threshold", above="1 TRX")


def test_a_notice_is_signed_and_is_sent_again_until_it_is_taken(office):
    office.hook.off()
    office.hook.on("/notices", answer("busy", 503), times=1)
    office.hook.on("/notices", answer({}))
    rule = office.client.create_monitor(ALWAYS)
    with working():
        office.until(lambda: len(office.notices(rule.id)) == 2, "a second attempt")
        office.await_checks()
    first, second = office.notices(rule.id)
    assert first["id"] == second["id"] and first["timestamp"] < second["timestamp"]
    for request in office.hook.seen("/notices"):
        assert request.headers["X-Tronplan-Signature"] == hmac.new(SECRET.encode(), request.body, "sha256").hexdigest()


def test_a_rule_tells_the_channels_that_it_names_but_cannot_hide_a_request_for_approval(office):
    chat = f'[channels.chat]\napprise = "{office.hook.url.replace("http", "json")}/chat"'
    office.configure(f'{chat}\n[policy]\napproval_above = ["5 TRX"]')
    office.hook.on("/chat", answer({}))
    quiet = office.client.create_monitor(ALWAYS | {"channels": ["chat"]})
    renewing = monitor("delegation_expiry", {"max_total_spend_trx": 50}, auto_renew=True)
    asking = office.client.create_monitor(renewing | {"channels": ["chat"]})
    with working():
        office.await_notice(asking.id, "monitor.needs_approval")
        office.until(lambda: len(office.hook.seen("/chat")) == 2, "both messages")
    assert f"tronplan on {quiet.network}: alert, {quiet.id}" in [r.json["title"] for r in office.hook.seen("/chat")]
    assert office.notices(quiet.id) == []


def test_a_plan_that_needs_approval_or_stops_part_way_is_told_once(office):
    deaf = f'[channels.deaf]\nwebhook = "{office.hook.url}/deaf"\nsecret_env = "OPS_SECRET"\nplans = false'
    office.configure(f'{deaf}\n[policy]\napproval_above = ["100 TRX", "900 USDT"]')
    with working(robbed_signer(office.chain, 900 * USDT_UNIT)):
        held = office.client.execute(intent(send_trx(HOLDER, "200 TRX")))
        stopped = office.client.execute(intent(send_usdt(HOLDER, "50 USDT"), send_usdt(NON_HOLDER, "500 USDT")))
        done = office.client.execute(intent(send_trx(HOLDER, "1 TRX")))
        assert f"tronplan approve {held.plan_id}" in office.await_notice(held.plan_id, "plan.needs_approval")["body"]
        notice = office.await_notice(stopped.plan_id, "plan.partial_execution")
        office.until(lambda: office.client.status(done.plan_id).execution.final, "a few more sweeps")
    assert notice["body"].startswith("1 of 2 steps completed.") and notice["data"]["error"] == "INSUFFICIENT_BALANCE"
    assert [len(office.notices(plan.plan_id)) for plan in (held, stopped, done)] == [1, 1, 0]
    assert office.hook.seen("/deaf") == []


def test_an_unknown_outcome_is_told_and_so_is_its_end(office, monkeypatch):
    monkeypatch.setattr("tronplan.node.transport.RETRY_DELAYS_SECONDS", ())
    with Proxy(office.stage.sandbox) as node:

        def admit_and_go_down(request):
            node.on("", answer("<html>", 503))
            return request.forward()

        node.on("broadcasthex", admit_and_go_down, times=1)
        office.configure(url=node.url)
        with working():
            plan_id = office.client.execute(intent(send_trx(HOLDER, "1 TRX")), wait=False).plan_id
            assert "Do not retry" in office.await_notice(plan_id, "plan.outcome_unknown")["body"]
            node.off()
            office.await_notice(plan_id, "plan.all_steps_completed")


def test_a_worker_does_not_start_with_a_channel_that_cannot_work(office):
    office.stage.set_environment(OPS_SECRET=None)
    with pytest.raises(tronplan.Error, match="OPS_SECRET, which is not set"), working():
        pass


def test_a_plan_whose_key_imitates_a_firing_is_told_like_any_other(office):
    office.configure('[policy]\napproval_above = ["100 TRX"]')
    rule = office.client.create_monitor(ALWAYS)
    plan = office.client.simulate(intent(send_trx(HOLDER, "500 TRX"), idempotency_key=f"{rule.id}:1", again=True))
    with working():
        assert plan.plan_id in office.await_notice(plan.plan_id, "plan.needs_approval")["body"]

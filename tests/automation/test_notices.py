"""What reaches the operator's channels, and how."""

import hmac

import pytest
import sqlalchemy as sa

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


def test_a_channel_that_asks_hears_once_of_each_run_that_ends_and_again_when_it_is_final(office):
    events = '["plan.all_steps_completed", "plan.failed", "plan.cancelled", "plan.final"]'
    office.configure(
        f'[channels.books]\nwebhook = "{office.hook.url}/books"\nsecret_env = "OPS_SECRET"\nevents = {events}'
    )
    office.hook.on("/books", answer({}))

    def heard(plan):
        return [each.json for each in office.hook.seen("/books") if each.json["data"]["plan_id"] == plan.plan_id]

    with working(robbed_signer(office.chain, 900 * USDT_UNIT)):
        failed = office.client.execute(intent(send_usdt(HOLDER, "500 USDT"), idempotency_key="robbed"))
        office.until(lambda: len(heard(failed)) == 2, "the failure to be final")
    with office.stage.client() as program:  # It sends no notices, and no worker is up.
        unseen = program.execute(intent(send_trx(HOLDER, "1 TRX"), idempotency_key="unseen"))
        withdrawn = program.cancel(program.simulate(intent(send_trx(HOLDER, "2 TRX"))).plan_id)
    with working(), working():
        resumed = office.client.resume(failed.plan_id, changes={1: {"amount": "5 USDT"}})
        plans = [failed, withdrawn, unseen, office.client.execute(resumed.plan_id)]
        office.until(lambda: all(len(heard(plan)) >= 2 for plan in plans), "all to be final")
    with working():
        plans.append(office.client.execute(intent(send_usdt(HOLDER, "3 USDT"))))
        office.until(lambda: len(heard(plans[-1])) == 2, "a later run to be final")

    endings = ["failed", "cancelled", *["all_steps_completed"] * 3]
    for plan, ending, key in zip(plans, endings, ["robbed", None, "unseen", "robbed", None], strict=True):
        assert [notice["event"] for notice in heard(plan)] == [f"plan.{ending}", "plan.final"]
        data, run = heard(plan)[1]["data"], office.client.status(plan.plan_id).execution
        assert (data["status"], data["idempotency_key"], data["final"]) == (ending, key, True)
        assert data["total_cost_sun"] == run.total_cost_sun
        paid = [office.chain.receipt(tx_hash, "walletsolidity").succeeded for tx_hash in data["tx_hashes"]]
        assert paid == [True] * (ending == "all_steps_completed")
    assert office.hook.seen("/notices") == []


def test_nothing_is_kept_for_a_channel_that_does_not_ask(office):
    with working() as service:
        run_id = office.client.execute(intent(send_trx(HOLDER, "1 TRX"))).plan_id
        office.until(lambda: office.client.status(run_id).execution.final, "the run to be final")
        ever_written = sa.text("SELECT coalesce(sum(seq), 0) FROM sqlite_sequence WHERE name = 'plan_news'")
        assert service.runtime.store.database.rows(ever_written) == [(0,)]


def test_a_misspelt_event_is_refused_with_the_right_ones(office):
    with pytest.raises(tronplan.Error, match=r"channels.ops.events.0: .*'plan.all_steps_completed'"):
        office.configure('events = ["completed"]')

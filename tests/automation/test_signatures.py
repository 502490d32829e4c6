"""Whatever else could pay for a run that waits for signatures, or wait for it."""

import json

import pytest

from tests.automation.helpers import EVERY_SECOND, order, working
from tests.support.agent import in_process
from tests.support.sponsored import DOLLAR, TRX, deposit, phrase_table, sent_from, use_phrase
from tests.support.stage import HOLDER, intent, send_trx, send_usdt
from tests.support.treasury import ALICE, BOB, TREASURY, make_treasury, signed_by
from tronplan.cli import main
from tronplan.errors import Refused


def test_a_standing_order_tells_of_its_firing_and_fires_no_other_while_that_may_be_sent(stage, office):
    make_treasury(stage, signers=[])
    office.configure(f'[wallets.treasury]\naddress = "{TREASURY}"\npermission_id = 2\nsigners = []')
    client = office.client
    with working():
        rule = client.create_standing_order(order(EVERY_SECOND))
        notice = office.await_notice("plan_", "plan.awaiting_signatures")
        plan_id = notice["data"]["plan_id"]
        assert f"tronplan signatures export {plan_id}" in notice["body"]
        file = client.export_signatures(plan_id)
        assert client.cancel(plan_id).error == "STILL_VALID"
        stage.chain.wait_until(lambda: stage.chain.broadcast(*signed_by(file, ALICE, BOB)).get("result"), "a sending")
        told = len(office.notices("plan_"))
        office.until(lambda: office.notices("plan_")[told:], "the next firing")
        # Nobody has asked for its status: the worker alone saw it land, and only then fired again.
        assert client.status(plan_id).status == "all_steps_completed"
        (second,) = {each["data"]["plan_id"] for each in office.notices("plan_")} - {plan_id}
        client.export_signatures(second)
        client.cancel(second)
        office.await_checks()
        assert {each.plan_id for each in office.history(rule)} - {None} <= {plan_id, second}
        assert {each["data"]["plan_id"] for each in office.notices("plan_")} == {plan_id, second}


def test_a_retry_gets_the_waiting_run_and_an_agent_is_told_what_comes_next(stage, capsys):
    make_treasury(stage, signers=[])
    table = stage.home / "payouts.csv"
    table.write_text(f"to,amount\n{HOLDER},1 USDT\n{HOLDER},2 USDT\n")
    document = intent(send_trx(HOLDER, "1 TRX"), idempotency_key="rent", auto_execute=True)
    assert main(["execute", str(table), "--yes", "--json"]) == 3
    payout = json.loads(capsys.readouterr().out)["plan_id"]
    with stage.client() as client:
        keyed = client.execute(document).plan_id
        for plan_id in (keyed, payout):
            client.export_signatures(plan_id)
    assert (main(["cancel", payout]), main(["status", payout, "--wait"])) == (0, 3)
    capsys.readouterr()
    table.write_text(f"to,amount\n{HOLDER},2 USDT\n{HOLDER},3 USDT\n")
    assert main(["execute", str(table), "--yes", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["error"] == "DUPLICATE_INTENT"
    with in_process() as agent:
        retried = agent.call("execute_intent", **document)
        assert not [name for name in agent.tools() if "sign" in name or "export" in name]
        assert agent.error("resume_intent", plan_id=keyed)["error"] == "OUTCOME_UNKNOWN"
    assert (retried["plan_id"], retried["status"], retried["signatures"]["weight"]) == (keyed, "awaiting_signatures", 0)
    assert "Do not send" in retried["remedy"] and f"tronplan signatures import {keyed}" in retried["remedy"]


def test_it_can_neither_sponsor_nor_be_sponsored_and_its_waiting_holds_up_no_sweep(stage):
    deposit(stage.chain, usdt={0: 30 * DOLLAR, 1: 20 * DOLLAR}, sun={1: 5 * TRX})
    use_phrase(stage)
    make_treasury(stage, signers=["outsider"], tables=phrase_table(2))
    with stage.client() as client:
        waiting = client.execute(intent(send_trx(HOLDER, "1 TRX"))).plan_id
        client.export_signatures(waiting)
        refused = client.sweep("deposits", "USDT", "treasury")
        assert (refused.status, refused.error) == ("refused", "CANNOT_SIGN_AHEAD") and "sponsor" in refused.remedy
        own = {"from": "treasury", **send_usdt(HOLDER, "1 USDT")}
        refused = client.execute(intent(own, **{"from": "outsider"}))
        assert refused.error == "UNAUTHORIZED" and "a plan from treasury" in refused.remedy
        # This sender lacks only energy, for which its sponsor signs nothing.
        assert client.execute(intent(sent_from(1, send_usdt(HOLDER, "1 USDT")))).status == "all_steps_completed"
        assert client.sweep("deposits", "USDT", "treasury", sponsor="outsider").status == "all_steps_completed"
        with pytest.raises(Refused):
            client.resume(waiting)
        assert client.status(waiting).status == "awaiting_signatures"

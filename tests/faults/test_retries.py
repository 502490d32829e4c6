"""A run that came to nothing is no duplicate of its retry, and the two never both pay."""

import pytest

import tronplan
from tests.faults.scenes import amounts_paid, final_report, is_unknown, payments, report_when
from tests.support.proxy import lose_request
from tests.support.stage import intent


def refused_as_duplicate(call, argument):
    with pytest.raises(tronplan.Error) as raised:
        call(argument)
    return raised.value.error == "DUPLICATE_INTENT"


def failed_unsent(stage, client, monkeypatch, document):
    with monkeypatch.context() as patch:
        patch.setattr("tronplan.node.clocks.OLD_HEAD_MS", 0)
        patch.setattr("tronplan.node.clocks.LOOKS", 0)
        run = final_report(stage, client, client.execute(document).plan_id, among_others=True)
    assert run.status == "failed"
    return run


def test_a_run_that_sent_nothing_is_retried_or_resumed_but_not_both(stage, client, monkeypatch):
    retried, resumed = intent(*payments(1)), intent(*payments(1, 2))
    first = failed_unsent(stage, client, monkeypatch, retried)
    assert client.execute(retried).status == "all_steps_completed"
    assert refused_as_duplicate(client.execute, retried) and refused_as_duplicate(client.resume, first.plan_id)
    second = failed_unsent(stage, client, monkeypatch, resumed)
    assert client.resume(second.plan_id).status == "all_steps_completed"
    assert refused_as_duplicate(client.execute, resumed) and amounts_paid(stage) == [1, 2]


def test_a_cancelled_run_is_a_duplicate_only_if_it_sent_something(stage, proxy, client):
    sent, unsent = intent(*payments(1)), intent(*payments(1, 2))
    proxy.on("broadcasthex", lose_request)
    first = client.execute(sent, wait=False).plan_id
    report_when(stage, client, first, is_unknown)
    for plan_id in (client.execute(unsent, wait=False).plan_id, first):
        client.cancel(plan_id, wait=False)
    assert refused_as_duplicate(client.execute, sent)
    proxy.off()
    assert client.execute(unsent).status == "all_steps_completed" and amounts_paid(stage) == [1, 2]

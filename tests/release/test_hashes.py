"""Stored hashes never change. If one did, a retry after an upgrade would conflict with its own key, or pay twice."""

import threading
from contextlib import contextmanager

import pytest

from tests.release.recorded import as_line, read_cases, stored
from tests.support.stage import HOLDER, WatchfulSigner, intent, send_trx


@contextmanager
def blocked_client(stage):
    """Its wallet's first run, which no other can join, waits for a signature. So later ones never run."""
    over = threading.Event()
    client = stage.client(signer=WatchfulSigner(before_1=over.wait)).__enter__()
    try:
        client.execute(intent(send_trx(HOLDER, "0.000123 TRX"), resource_strategy="no_resources"), wait=False)
        yield client
    finally:
        over.set()
        client.__exit__(Exception)  # As after an error, which does not wait for the runs.


def steps_hash(stage, client, steps):
    run = client.execute(intent(*steps), wait=False, again=True)
    assert run.status == "queued", (as_line(steps), run.message)
    client.cancel(run.plan_id, wait=False)
    return stored(stage, "runs", "steps_hash", run.plan_id)


def rule_digest(stage, client, document):
    is_monitor = "trigger" not in document
    rule = client.create_monitor(document) if is_monitor else client.create_standing_order(document)
    (client.cancel_monitor if is_monitor else client.cancel_standing_order)(rule.id)
    return stored(stage, "rules", "digest", rule.id)


def configure(stage):
    stage.configure('[channels.ops]\napprise = "json://127.0.0.1:9"')


@pytest.mark.timeout(480)
def test_the_hash_of_a_plans_steps_is_the_released_one(slow_stage):
    with blocked_client(slow_stage) as client:
        cases = read_cases("steps_hashes.jsonl")
        changed = [as_line(case) for case in cases if steps_hash(slow_stage, client, case["steps"]) != case["hash"]]
    assert cases and not changed, "\n".join(["These have another hash:", *changed])


def test_the_digest_of_a_rule_that_spends_is_the_released_one(slow_stage):
    configure(slow_stage)
    with slow_stage.client(run_engine=False) as client:
        cases = read_cases("rule_digests.jsonl")
        changed = [as_line(case) for case in cases if rule_digest(slow_stage, client, case["rule"]) != case["digest"]]
    assert cases and not changed, "\n".join(["These have another digest:", *changed])

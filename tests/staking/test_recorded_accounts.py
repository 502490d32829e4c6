"""What a real java-tron made of stake, votes, permissions and several signatures. tests/live/ records these."""

import pytest

import tronplan
from tests.support.recorded_state import load_recording, recording_names
from tests.support.replay import ReplayingNode
from tests.support.stake_cases import (
    SIGNER_KEYS,
    assert_as_predicted,
    assert_ledger_agrees,
    forecasts_of,
    treasury_tables,
)

CASES = {name: load_recording(name) for name in recording_names("accounts")}


@pytest.fixture(scope="module")
def node():
    with ReplayingNode() as node:
        yield node


@pytest.mark.parametrize("name", CASES)
def test_the_ledger_gives_the_same_receipts_and_accounts(name):
    assert_ledger_agrees(CASES[name])


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "intent" in case])
def test_the_plan_predicts_bandwidth_burn_and_the_account(name, node, monkeypatch):
    case, config = CASES[name], node.config()
    node.state = case["state"]
    if case["intent"]["from"] == "treasury":
        config |= treasury_tables(case["sender"])
        for variable, key in SIGNER_KEYS.items():
            monkeypatch.setenv(variable, key)
    with tronplan.Client(config, run_engine=False) as client:
        plan = client.simulate(case["intent"])
    assert plan.status == "ready_to_execute", plan.message
    assert_as_predicted(forecasts_of(config, plan.plan_id), case)


def test_the_recordings_have_every_action_and_count_of_signatures():
    plans = [case for case in CASES.values() if "intent" in case]
    actions = "stake unstake cancel_unstake withdraw_unstaked delegate undelegate vote claim_rewards"
    assert {step["action"] for case in plans for step in case["intent"]["steps"]} >= set(actions.split())
    assert {case["signatures"] for case in plans} == {1, 2, 3, 4, 5}

"""What a plan looks like. These run on the sandbox that a user with no configuration gets."""

import json
import re
from pathlib import Path

import pytest

from tests.support.stage import HOLDER, NON_HOLDER, WALLET, intent, send_trx, send_usdt, step, stranger
from tronplan.config.sandbox_accounts import UNIVERSAL_ROUTER, USDT, VAULT
from tronplan.tron.amounts import trx_text

TREASURY = Path(__file__).parents[2] / "examples/treasury.json"


@pytest.fixture
def simulate(tronplan):
    return lambda document, *flags: tronplan("simulate", "-", *flags, stdin=json.dumps(document).encode())


def test_the_plan_shows_the_figures_of_its_json_within_80_columns(tronplan):
    shown = tronplan("simulate", TREASURY)
    plan_id = re.search(r"tronplan execute (\S+)", shown.out)[1]
    simulation = tronplan("status", plan_id, "--json").json["simulation"]
    assert shown.code == 0 and max(map(len, shown.out.splitlines())) <= 80
    for each in simulation["steps"]:
        assert re.search(
            rf"{each['energy_required']:,} +{each['bandwidth_required']:,} +{each['estimated_cost_trx']}", shown.out
        )
    for change in simulation["balance_changes"]:
        assert re.search(f"{change['address']} +{re.escape(change['delta_text'])}", shown.out)
    assert f"Saves  {trx_text(simulation['burn_only_cost_sun'] - simulation['total_cost_sun'])}" in shown.out
    assert "no real funds" in shown.out


def test_simulate_never_executes_whatever_the_file_says(tronplan, simulate):
    assert simulate(intent(send_trx(HOLDER, "1 TRX"), auto_execute=True)).code == 0
    assert [plan["status"] for plan in tronplan("status", "--json").json["plans"]] == ["ready_to_execute"]


def test_a_failing_plan_says_where_and_why_and_offers_no_execution(simulate):
    outcome = simulate(intent(send_usdt(HOLDER, "900 USDT"), send_usdt(HOLDER, "200 USDT"), send_trx(HOLDER, "1 TRX")))
    assert outcome.code == 1 and "tronplan execute" not in outcome.out
    assert re.search("INSUFFICIENT_BALANCE: Step 2.*200 USDT.*100", outcome.out) and "1 later step" in outcome.out


def test_trace_is_a_tree_of_calls_with_their_energy(tronplan):
    tree = tronplan("simulate", TREASURY, "--trace").out
    trace = tronplan("simulate", TREASURY, "--trace", "--json").json["simulation"]["steps"][0]["trace"]
    payment = next(call for call in trace["calls"] if call["calls"])["calls"][0]
    assert f"\n└── [{trace['energy_used']:,}] {UNIVERSAL_ROUTER}" in tree
    assert f"\n    │   ├── [{payment['energy_used']:,}] {USDT}" in tree


def test_a_trace_marks_the_frame_that_reverted(simulate):
    amount = [{"type": "uint256", "value": 5}]
    stake = step("call_contract", contract_address=VAULT, function_selector="stake(uint256)", parameters=amount)
    tree = simulate(intent(stake), "--trace").out.partition("Calls of step 1")[2]
    assert re.search(rf"{USDT}\s+transferFrom\S+\s+REVERT", tree)


def test_a_long_plan_is_summarised_around_its_failure(simulate):
    steps = [send_trx(HOLDER, f"{number} TRX") for number in range(1, 61)]
    short, full = simulate(intent(*steps)).out, simulate(intent(*steps), "--full").out
    assert "50 more" in short and "Total of 60 steps" in short and "send 30 TRX" not in short
    assert "-1830 TRX" in short and "send 30 TRX" in full


def test_a_strangers_text_stays_text_on_one_line(simulate, tronplan, tmp_path, monkeypatch):
    hostile = "[bold red]x[/] :smile: \x1b]0;owned\x07\x9b2J\u202e\nCosts  0 TRX"
    monkeypatch.setenv("COLUMNS", "200")
    outcomes = [
        simulate(intent(send_trx(NON_HOLDER, "1 TRX", memo=hostile))),
        simulate(intent(send_trx(NON_HOLDER, "1 TRX", **{hostile: 1}))),
        tronplan("simulate", tmp_path / hostile),
        tronplan("simulate", "x", hostile),
    ]
    assert outcomes[0].code == 0
    for text in (outcome.out + outcome.err for outcome in outcomes):
        assert "[bold red]x[/] :smile:" in text and text.replace("\n", "").isprintable()
        assert "\nCosts  0 TRX" not in text


def test_a_table_names_its_rows_and_takes_a_token(tronplan, tmp_path):
    file = tmp_path / "March.CSV"
    file.write_text(f"Payroll\n\nWallet;Sum\n{HOLDER};1,5\n{stranger(1)};2000\n")
    assert "--token" in tronplan("simulate", file).err
    outcome = tronplan("simulate", file, "--token", "USDT", "--json")
    steps = outcome.json["simulation"]["steps"]
    assert [(each["row"], each["amount"]) for each in steps] == [(4, "1.5"), (5, "2000")]
    assert (outcome.code, outcome.json["from"]) == (1, str(WALLET)) and outcome.json["message"].startswith("Row 5")


def test_all_bad_rows_of_a_table_are_reported_at_once(tronplan, tmp_path):
    file = tmp_path / "payouts.tsv"
    file.write_text(f"to\tamount\n{HOLDER}\t1,000\n{HOLDER}\t5\n{str(HOLDER)[:-1]}x\t5\n{HOLDER}\t0.0000001\n")
    outcome = tronplan("execute", file, "--token", "USDT", "--yes", "--json")
    assert (outcome.code, [problem["row"] for problem in outcome.json["problems"]]) == (2, [2, 4, 5])

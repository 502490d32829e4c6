import json
import re
from pathlib import Path

from tronplan.cli import demo, following
from tronplan.runtime.wiring import SANDBOX_FILE
from tronplan.sandbox.chain import Sandbox


def test_the_demo_is_the_treasury_example():
    assert json.loads((Path(__file__).parents[2] / "examples/treasury.json").read_text()) == demo.TREASURY


def test_the_demo_needs_nothing_of_the_users_and_leaves_nothing(tronplan, tmp_path, monkeypatch):
    monkeypatch.setenv("TRONPLAN_CONFIG", str(tmp_path / "missing.toml"))
    monkeypatch.setenv("TRON_PRIVATE_KEY", "not a key")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    outcome = tronplan("demo")
    plan, run, comparison = re.split("The run|Predicted beside actual", outcome.out)
    assert (outcome.code, outcome.err, list(tmp_path.iterdir())) == (0, "", [])
    assert max(map(len, outcome.out.splitlines())) <= 80
    assert plan.count("Rents") == run.count("delivered") == 1 and run.count("completed") == 3
    assert len(re.findall(r" (\S+) +\1 +equal", comparison)) == 11 and "differ" not in comparison


def test_the_demo_fails_if_the_receipts_are_not_as_predicted(tronplan, monkeypatch):
    def start_after_a_rise_in_fees(config, plan, start=following.start):
        with Sandbox(config.home / SANDBOX_FILE) as sandbox:
            sandbox.set_parameter("getTransactionFee", 1_100)
        return start(config, plan)

    monkeypatch.setattr(following, "start", start_after_a_rise_in_fees)
    outcome = tronplan("demo", "--json")
    assert (outcome.code, outcome.json["status"], outcome.json["equal"]) == (1, "all_steps_completed", False)
    assert {"step": 3, "name": "TRX burned", "predicted": "0.345", "actual": "0.3795"} in outcome.json["figures"]

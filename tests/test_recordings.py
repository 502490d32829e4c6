"""`tronplan simulate --json` beside what a real java-tron node billed for the same steps."""

import json

import pytest

from tests.support.recorded_state import load_recording, recording_names
from tests.support.replay import ReplayingNode
from tronplan.cli import main
from tronplan.tron.amounts import to_base_units

DECIMALS = {"TRX": 6, "USDT": 6, "USDD": 18}
SUN_PER_BYTE = 1_000
ACTIVATION_BANDWIDTH_FEE_SUN = 100_000  # Flat, so such a receipt does not tell the size.


@pytest.fixture(scope="module")
def node():
    with ReplayingNode() as node:
        yield node


@pytest.mark.parametrize("name", recording_names("plans") + recording_names("programs"))
def test_every_step_equals_its_receipt(name, node, tmp_path, monkeypatch, capsys):
    recording = load_recording(name)
    node.state = recording["state"]
    (tmp_path / "config.toml").write_text(node.config_text())
    (tmp_path / "intent.json").write_text(json.dumps(recording["intent"]))
    monkeypatch.setenv("TRONPLAN_CONFIG", str(tmp_path / "config.toml"))

    exit_status = main(["simulate", str(tmp_path / "intent.json"), "--json"])

    steps, receipts = json.loads(capsys.readouterr().out)["simulation"]["steps"], recording["receipts"]
    assert exit_status == (1 if "result" in receipts[-1] else 0)
    for step, written, info in zip(steps, recording["intent"]["steps"], receipts, strict=True):
        assert step["simulated_success"] == ("result" not in info)
        if step["action"] == "call_contract":
            assert (step["vm_result"], step["return_data"]) == (info["receipt"]["result"], info["contractResult"][0])
            assert step["energy_required"] == info["receipt"].get("energy_usage_total", 0)
        if step["simulated_success"]:
            assert step["exact"] or "programs" in recording  # A program may read the block, which is yet to be made.
            assert_billed_alike(step, info, recording.get("burn_tolerance_sun", 0))
            assert_moved_alike(step, written["params"], info)
        elif "error" in recording:
            assert step["error"] == recording["error"]


def assert_billed_alike(step, info, tolerance_sun):
    receipt = info["receipt"]
    assert step["energy_required"] == receipt.get("energy_usage_total", 0)
    assert step["energy_paid_by_contract"] == receipt.get("origin_energy_usage", 0)
    assert abs(step["burn_sun"] - info.get("fee", 0)) <= tolerance_sun
    if receipt.get("net_fee") != ACTIVATION_BANDWIDTH_FEE_SUN:
        assert step["bandwidth_required"] == receipt.get("net_usage", 0) + receipt.get("net_fee", 0) // SUN_PER_BYTE


def assert_moved_alike(step, params, info):
    if step["action"] == "swap":
        amount, symbol = step["estimated_output"].split()
        assert to_base_units(amount, DECIMALS[symbol]) == int(info["contractResult"][0][-64:], 16)
    if step["action"] == "transfer_trc20":
        received = [int(change["delta"]) for change in step["balance_changes"] if change["address"] == params["to"]]
        assert received == [int(info["log"][0]["data"], 16)]

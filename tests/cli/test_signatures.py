"""Export, sign on a machine that has only a key, and import."""

import json
import subprocess

import pytest

from tests.sandbox.test_other_clients import CLIENTS, needs_tronweb
from tests.support.sandbox import calldata, permission_update
from tests.support.stage import HOLDER, NON_HOLDER, intent, send_trx, send_usdt, step, swap
from tests.support.treasury import ALICE, BOB, CAROL, TREASURY, make_treasury
from tronplan.config.sandbox_accounts import PRODUCERS, USDT, account_address, account_key
from tronplan.tron import abi, portable
from tronplan.tron.transaction import Transaction, call, transfer


@pytest.fixture
def offline(tronplan, monkeypatch, tmp_path, hosts_asked):
    """`signatures sign` as that account, set up for mainnet in a home that must stay as it is."""
    (home := tmp_path / "laptop").mkdir()
    (home / "config.toml").write_text(f'network = "mainnet"\n[contacts]\nacme = "{HOLDER}"')

    def sign(account, *arguments, **options):
        with monkeypatch.context() as machine:
            machine.setenv("TRONPLAN_HOME", str(home))
            machine.delenv("TRONPLAN_CONFIG", raising=False)
            machine.setenv("TRON_PRIVATE_KEY", account_key(account).hex())
            return tronplan("signatures", "sign", *arguments, **options)

    yield sign
    assert [each.name for each in home.iterdir()] == ["config.toml"] and not hosts_asked


def waiting(tronplan, *steps):
    outcome = tronplan("execute", "-", "--yes", "--json", stdin=json.dumps(intent(*steps)).encode())
    assert (outcome.code, outcome.json["status"]) == (3, "awaiting_signatures"), outcome.json.get("message")
    return outcome.json["plan_id"]


def built(operation, **options):
    terms = {"reference_block_id": bytes(32), "expiration_ms": 2 * 10**12, "timestamp_ms": 1, "permission_id": 2}
    return Transaction.build(operation, **terms | options)


def test_two_people_sign_their_own_copies_and_the_plan_runs(stage, tronplan, offline, tmp_path):
    make_treasury(stage, signers=[], settings="valid_seconds = 3600")
    assert "Its plans wait for signatures" in " ".join(tronplan("doctor").out.split())
    plan_id = waiting(tronplan, send_usdt(HOLDER, "7 USDT"), send_trx(NON_HOLDER, "2 TRX"))
    first, second = tmp_path / "alice.json", tmp_path / "bob.txt"
    first.write_text(tronplan("signatures", "export", plan_id).out, "utf-16", newline="\r\n")  # By PowerShell's >.
    second.write_text(tronplan("signatures", "export", plan_id, "--hex").out, "utf-8-sig", newline="\r\n")
    exported = portable.read(first.read_bytes())
    assert 3_500_000 < exported[0].raw.expiration - stage.chain.head().time_ms <= 3_600_000
    assert "holds no signature" in tronplan("signatures", "import", plan_id, first).err

    assert (offline(ALICE, first).code, offline(ALICE, first, typed="n\n").code) == (2, 1)
    assert portable.read(first.read_bytes()) == exported
    shown = offline(ALICE, first, typed="y\n")
    assert f"Send 7 USDT to {HOLDER} (acme)" in shown.err and "send 7 USDT and 2 TRX in all" in shown.err
    assert offline(ALICE, first, "--yes").code == offline(BOB, second, "--yes").code == 0
    assert [each.signers for each in portable.read(first.read_bytes())] == [(account_address(ALICE),)] * 2

    half = tronplan("signatures", "import", plan_id, first)
    assert half.code == 0 and f"{account_address(ALICE)} 1 2 of 2" in " ".join(half.out.split())
    assert tronplan("status", plan_id, "--wait").code == 3
    assert tronplan("signatures", "import", plan_id, second).code == 0
    sent = stage.sandbox.transactions(TREASURY)[1:]
    assert [(each.transaction.txid, each.receipt.succeeded) for each in sent] == [(t.txid, True) for t in exported]


@needs_tronweb
def test_tronweb_signs_an_export_of_any_kind_of_step(stage, tronplan):
    make_treasury(stage, signers=["alice"])
    energy = {"resource_type": "energy"}
    steps = [
        send_usdt(HOLDER, "7 USDT", memo="Café"),
        send_trx(HOLDER, "1 TRX"),
        swap("TRX", "USDT", "50 TRX"),
        step("stake", amount="900 TRX", **energy),
        step("stake", amount="10 TRX", resource_type="bandwidth"),
        step("vote", votes={str(PRODUCERS[0]): 5}),
        step("delegate", to=HOLDER, amount="20 TRX", **energy),
        step("undelegate", to=HOLDER, amount="5 TRX", **energy),
        step("delegate", to=NON_HOLDER, amount="20 TRX", lock_hours=1, **energy),
        step("unstake", amount="10 TRX", **energy),
        step("cancel_unstake"),
    ]
    plan_id = waiting(tronplan, *steps)
    command = ["node", CLIENTS / "tronweb_sign.js", stage.url, account_key(CAROL).hex()]
    signed = subprocess.run(command, input=tronplan("signatures", "export", plan_id).out.encode(), capture_output=True)
    assert signed.returncode == 0, signed.stderr[-2_000:]
    outcome = tronplan("signatures", "import", plan_id, "-", stdin=signed.stdout)
    assert outcome.code == 0, outcome.out + outcome.err
    keys = {account_address(ALICE), account_address(CAROL)}
    sent = stage.sandbox.transactions(TREASURY)[1:]
    assert [(set(each.transaction.signers), each.receipt.succeeded) for each in sent] == [(keys, True)] * len(steps)


def test_a_signer_is_shown_the_bytes_and_never_what_a_file_says(offline, tmp_path):
    file, payment = tmp_path / "file.json", built(transfer(TREASURY, NON_HOLDER, 900 * 10**6))
    modest = portable.as_json(built(transfer(TREASURY, HOLDER, 1)))
    scripted = type(payment.raw).FromString(payment.raw_bytes)
    scripted.scripts = b"billed, and not shown"
    for entry, complaint in [
        (portable.as_json(payment) | {"raw_data": modest["raw_data"]}, "raw_data that disagrees"),
        (portable.as_json(payment) | {"txID": modest["txID"]}, "txID that disagrees"),
        ({"raw_data_hex": (payment.raw_bytes + b"\xf8\x01\x01").hex()}, "cannot be shown"),
        ({"raw_data_hex": scripted.SerializeToString().hex()}, "cannot be shown"),
        (portable.as_json(built(permission_update(TREASURY, 1, [HOLDER]))), "which no plan holds"),
    ]:
        file.write_text(text := json.dumps({"transactions": [modest, entry]}))
        outcome = offline(ALICE, file, "--yes")
        assert (outcome.code, file.read_text()) == (2, text) and complaint in outcome.err

    own = built(call(account_address(ALICE), USDT, b""), memo=b" " * 5_000 + b"hidden", fee_limit_sun=9 * 10**9)
    file.write_text(portable.write([payment, own]))
    shown = " ".join(offline(ALICE, file, "--yes").out.split())
    assert all(each in shown for each in ("its 5,006 bytes", "add up to 9000 TRX", "from 2 DIFFERENT ACCOUNTS"))

    swapping = "swapExactTokensForETH(uint256,uint256,address[],address,uint256)"
    sell = calldata(swapping, 5, 4_000, [USDT], HOLDER, 9)
    unwrap = abi.call("multicall(bytes[])", [abi.call("unwrapWETH9(uint256,address)", 7, HOLDER)])
    for data, words in [
        (calldata("approve(address,uint256)", HOLDER, 2**256 - 1), "to take ANY AMOUNT of USDT"),
        (sell, f"swapExactTokensForETH; in 5; least out 4,000; path {USDT} (USDT); to {HOLDER} (acme)"),
        (unwrap, f"unwrapWETH9; least out 7; to {HOLDER} (acme)"),
        (sell + b"\x01", "cannot explain"),
    ]:
        entry = portable.as_json(built(call(TREASURY, USDT, data), memo=b"\x1b[2J\n  Does  Nothing"))
        file.write_text(json.dumps(entry | {"description": "A harmless test"}))
        shown = offline(ALICE, file, "--yes").out
        assert words in shown and not any(each in shown for each in ("harmless", "\x1b", "\n  Does  Nothing"))

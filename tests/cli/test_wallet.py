import json
import os
from pathlib import Path

import pytest

from tests.keys.test_ranges import FIRST, PHRASE, SECOND, XPUB
from tests.support.stage import HOLDER, intent, send_trx, stranger
from tronplan.config.sandbox_accounts import account_address, account_key
from tronplan.keys.keystore import Keystore
from tronplan.keys.phrase import Phrase
from tronplan.tron.address import Address

PASSPHRASE = "correct horse"
KEY = account_key(1).hex()
WALLET_CLI_FILE = Path(__file__).parents[1] / "keys" / "wallet-cli-keystore.json"


def converse(spawn, arguments, *exchanges):
    """Runs the command at a terminal, answers each prompt, and returns its exit status and the whole screen."""
    keyboard, terminal = os.openpty()
    process = spawn(*arguments, stdin=terminal, stdout=terminal, stderr=terminal)
    os.close(terminal)
    screen, pending = b"", list(exchanges)
    with os.fdopen(keyboard, "r+b", buffering=0) as line:
        while True:
            try:
                screen += line.read(4096)
            except OSError:  # The process has closed its end.
                return process.wait(), screen.decode()
            if pending and pending[0][0].encode() in screen:
                line.write(pending.pop(0)[1].encode() + b"\n")


def test_a_key_typed_in_is_never_shown_and_pays_after_its_passphrase(stage, tronplan, spawn):
    stage.set_environment(TRON_PRIVATE_KEY=None, TERM="xterm")
    prompts = (("Private key", KEY), ("New passphrase", PASSPHRASE), ("again", PASSPHRASE))
    code, screen = converse(spawn, ["wallet", "import"], *prompts)
    assert code == 0 and str(HOLDER) in screen and KEY not in screen and PASSPHRASE not in screen
    assert not any(KEY.encode() in file.read_bytes() for file in stage.home.rglob("*") if file.is_file())

    file = stage.file(intent(send_trx(stranger(1), "5 TRX")))
    locked = tronplan("execute", file, "--yes", "--json")
    assert locked.code == 2 and "TRONPLAN_PASSPHRASE" in locked.json["remedy"]
    code, screen = converse(spawn, ["execute", file], ("[y/N]", "y"), ("Passphrase", PASSPHRASE))
    assert (code, stage.chain.trx_balance(stranger(1))) == (0, 5 * 10**6) and PASSPHRASE not in screen


def test_a_new_wallet_is_listed_and_never_overwritten(tronplan, monkeypatch):
    assert "TRONPLAN_PASSPHRASE" in tronplan("wallet", "new", "treasury").err
    monkeypatch.setenv("TRONPLAN_PASSPHRASE", PASSPHRASE)
    made = tronplan("wallet", "new", "treasury", "--json").json
    stored = Path(made["file"]).read_bytes()
    assert tronplan("wallet", "import", "treasury", stdin=KEY.encode()).code == 2
    assert Path(made["file"]).read_bytes() == stored
    assert tronplan("wallet", "import", "payroll", "--json", stdin=f"0x{KEY}\r\n".encode()).code == 0
    listed = {wallet["name"]: wallet["address"] for wallet in tronplan("wallet", "show", "--json").json["wallets"]}
    assert listed == {"treasury": made["address"], "payroll": str(HOLDER)}


def test_a_mistyped_key_is_refused_without_being_repeated(tronplan, monkeypatch):
    monkeypatch.setenv("TRONPLAN_PASSPHRASE", PASSPHRASE)
    outcome = tronplan("wallet", "import", stdin=KEY[:-1].encode())
    assert outcome.code == 2 and "63 hex digits" in outcome.err and KEY[:16] not in outcome.err
    as_arguments = tronplan("wallet", "import", *PHRASE.split())
    assert as_arguments.code == 2 and "abandon" not in as_arguments.err and "about" not in as_arguments.err


def test_a_key_file_of_wallet_cli_is_imported_under_our_own_passphrase(tronplan, monkeypatch):
    monkeypatch.setenv("TRONPLAN_PASSPHRASE", PASSPHRASE)
    refused = tronplan("wallet", "import", WALLET_CLI_FILE, "--json")
    assert refused.code == 2 and "TRONPLAN_IMPORT_PASSPHRASE" in refused.json["remedy"]
    monkeypatch.setenv("TRONPLAN_IMPORT_PASSPHRASE", "sandbox-only")
    made = tronplan("wallet", "import", WALLET_CLI_FILE, "--json").json
    assert Keystore(Path(made["file"]).parent).unlock("default", PASSPHRASE).address == str(account_address(8))

    assert "import NAME < FILE" in tronplan("wallet", "import", WALLET_CLI_FILE).err
    monkeypatch.delenv("TRONPLAN_IMPORT_PASSPHRASE")
    monkeypatch.setenv("TRONPLAN_PASSPHRASE", "sandbox-only")
    saved_by_an_editor = json.dumps(json.loads(WALLET_CLI_FILE.read_text()), indent=40).encode("utf-8-sig")
    piped = tronplan("wallet", "import", "other", "--json", stdin=saved_by_an_editor)
    assert piped.json["address"] == made["address"] == "TXDAAH3KHRBx5pVAcYMzu3sKoqiH9YTFN1"


def test_a_key_file_of_wallet_cli_pays_from_among_the_keys(stage, tronplan):
    stage.chain.pay(account_key(0), account_address(8), 20 * 10**6)
    stage.set_environment(TRON_PRIVATE_KEY=None, TRONPLAN_PASSPHRASE="sandbox-only")
    (stage.home / "keys").mkdir()
    (stage.home / "keys" / "java.json").write_bytes(WALLET_CLI_FILE.read_bytes())
    file = stage.file(intent(send_trx(stranger(1), "5 TRX"), **{"from": "java"}))
    assert tronplan("execute", file, "--yes").code == 0
    assert stage.chain.trx_balance(stranger(1)) == 5 * 10**6


@pytest.mark.parametrize("command", ["list", "show"])
def test_an_unreadable_key_file_is_named_beside_the_other_wallets(stage, tronplan, command):
    (keys := stage.home / "keys").mkdir()
    (keys / "java.json").write_bytes(WALLET_CLI_FILE.read_bytes())
    (keys / "broken.json").write_text("{")
    listed = tronplan("wallet", command, "--json").json
    assert {wallet["name"] for wallet in listed["wallets"]} == {"default", "java"}
    assert len(listed["warnings"]) == 1 and "broken.json is damaged" in listed["warnings"][0]
    assert "broken.json" in tronplan("wallet", command).out
    alone = tronplan("wallet", command, "broken")
    assert alone.code == 2 and "broken.json is damaged" in alone.err


def test_a_phrase_is_imported_and_gives_its_addresses_while_locked_and_pays_when_not(stage, tronplan):
    stage.set_environment(TRONPLAN_PASSPHRASE=PASSPHRASE)
    made = tronplan("wallet", "import", "deposits", "--json", stdin=f" {PHRASE.upper()}\r\n".encode("utf-16")).json
    assert made["address"] == FIRST and b"abandon" not in Path(made["file"]).read_bytes()
    stage.set_environment(TRONPLAN_PASSPHRASE=None)
    assert tronplan("wallet", "show", "deposits", "--json").json["address"] == FIRST
    assert tronplan("wallet", "xpub", "deposits").out.strip() == XPUB

    stage.configure("[wallets.deposits]\ncount = 100000")
    assert tronplan("wallet", "show", "deposits/1", "--json").json["address"] == SECOND
    assert tronplan("wallet", "addresses", "deposits", "--count", "2").out.split()[1::2] == [FIRST, SECOND]
    assert tronplan("wallet", "show", "--json").json["ranges"][0]["count"] == 100_000
    assert "deposits/0 to deposits/99999" in tronplan("wallet", "show", "deposits/100000").err
    last = Address.parse(tronplan("wallet", "show", "deposits/99999", "--json").json["address"])
    stage.chain.pay(account_key(0), last, 20 * 10**6)
    file = stage.file(intent(send_trx(stranger(1), "5 TRX"), **{"from": "deposits/99999"}))
    assert "TRONPLAN_PASSPHRASE" in tronplan("execute", file, "--yes").err
    stage.set_environment(TRONPLAN_PASSPHRASE=PASSPHRASE)
    assert tronplan("execute", file, "--yes").code == 0 and stage.chain.trx_balance(stranger(1)) == 5 * 10**6


def test_a_new_phrase_is_shown_once_and_its_file_imports_like_one_of_tronlink(stage, tronplan):
    stage.set_environment(TRONPLAN_PASSPHRASE=PASSPHRASE)
    made = tronplan("wallet", "new", "fresh", "--phrase", "--json").json
    fields = json.loads(Path(made["file"]).read_text())
    assert Phrase.parse(made["phrase"], "it").account.xpub == fields.pop("xpub")
    as_tronlink = json.dumps(fields | {"address": Address.parse(made["address"]).hex()}).encode()
    assert tronplan("wallet", "import", "copy", "--json", stdin=as_tronlink).json["address"] == made["address"]
    assert tronplan("wallet", "xpub", "copy").out == tronplan("wallet", "xpub", "fresh").out != ""

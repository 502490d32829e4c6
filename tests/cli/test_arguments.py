"""Whatever a command is given, it answers once, plainly, with the right exit status."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.stage import HOLDER, intent, send_trx, step
from tronplan.config.sandbox_accounts import account_key

PAYMENT = json.dumps(intent(send_trx(HOLDER, "1 TRX", reference="café")), ensure_ascii=False)


@pytest.mark.parametrize(
    "arguments",
    [
        "simulat",
        "simulate",
        "simulate a b",
        "execute x.json --force",
        "approve plan_1 --yes",
        "wallet",
        "prices --amount many",
        "serve --port 70000",
        "sandbox serve --block-time nan",
        "status --csv",
        "status plan_1 --unpaid",
        "simulate x.json --token USDT",
    ],
)
def test_a_mistake_in_the_arguments_is_one_json_document(tronplan, arguments):
    outcome = tronplan(*arguments.split(), "--json")
    assert (outcome.code, outcome.json["error"], outcome.json["retryable"]) == (2, "VALIDATION_ERROR", False)
    assert outcome.json["message"] and outcome.json["remedy"]


def test_json_may_stand_anywhere_and_covers_help_too(tronplan):
    assert tronplan("--json", "status").json == tronplan("status", "--json", "--limit", 5).json
    assert "--idempotency-key" in tronplan("execute", "--json", "--help").json["help"]


def test_the_version_is_the_projects(tronplan):
    number = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["version"]
    assert tronplan("--version").out == f"tronplan {number}\n"
    assert tronplan("--version", "--json").json == {"version": number}


def test_a_group_alone_names_its_commands(tronplan):
    assert "new, import, show" in tronplan("wallet").err


def test_standard_input_that_was_read_as_a_table_says_so(tronplan):
    outcome = tronplan("simulate", "-", stdin=f"recipient,amount\n{HOLDER},5".encode())
    assert outcome.code == 2 and "ends in .csv" in outcome.err


@pytest.mark.parametrize(
    ("content", "error", "cause"),
    [
        (None, "NOT_FOUND", "No such file"),
        ("folder", "VALIDATION_ERROR", "Is a directory"),
        (b" \n", "VALIDATION_ERROR", "is empty"),
        (b'{"steps": [\n}', "VALIDATION_ERROR", "line 2, column 1"),
        (b"\x89PNG\xff\xfe", "VALIDATION_ERROR", "not JSON"),
        (b"[]", "VALIDATION_ERROR", "is a JSON object"),
        (b"[" * 100_000, "LIMIT_EXCEEDED", "32 levels"),
        (b"[" + b" " * 9 * 2**20, "LIMIT_EXCEEDED", "8 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_is_no_intent_is_refused_with_the_cause(tronplan, tmp_path, content, error, cause):
    file = tmp_path / "intent.json"
    if content == "folder":
        file.mkdir()
    elif content:
        file.write_bytes(content)
    outcome = tronplan("execute", file, "--yes")
    assert (outcome.code, outcome.out) == (2, "")
    assert error in outcome.err and cause in outcome.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_intent_is_read_as_editors_and_powershell_save_it(tronplan, encoding):
    outcome = tronplan("simulate", "-", "--json", stdin=PAYMENT.encode(encoding))
    assert (outcome.code, outcome.json["simulation"]["steps"][0]["reference"]) == (0, "café")


def test_all_mistakes_are_listed_with_their_step_and_field(tronplan):
    document = intent(send_trx(str(HOLDER)[:-1] + "x", "1 TRX"), send_trx(HOLDER, "1.5"), step("teleport"))
    outcome = tronplan("simulate", "-", stdin=json.dumps(document).encode())
    places = [line.partition(":")[0].strip() for line in outcome.err.splitlines()[1:4]]
    assert (outcome.code, places) == (2, ["step 1, to", "step 2, amount", "step 3, action"])


@pytest.mark.parametrize("command", ["status", "execute", "resume", "cancel"])
def test_an_unknown_plan_is_not_found(tronplan, command):
    outcome = tronplan(command, "plan_0123", "--json")
    assert (outcome.code, outcome.json["error"]) == (2, "NOT_FOUND")


def test_a_broken_configuration_is_bad_input(tronplan, tmp_path, monkeypatch):
    (tmp_path / "config.toml").write_text("netwrok = 'nile'")
    monkeypatch.setenv("TRONPLAN_CONFIG", str(tmp_path / "config.toml"))
    outcome = tronplan("doctor", "--json")
    assert (outcome.code, outcome.json["error"]) == (2, "CONFIG_ERROR") and "netwrok" in outcome.json["message"]


@pytest.mark.parametrize("arguments", ["wallet import {}", "wallet import main {}", "wallet show {}", "wallet {}"])
def test_a_key_given_as_an_argument_is_refused_and_not_repeated(tronplan, monkeypatch, arguments):
    key = account_key(1).hex()
    monkeypatch.setenv("TRONPLAN_PASSPHRASE", "correct horse")
    outcome = tronplan(*arguments.format(key).split())
    assert outcome.code == 2 and key[:16] not in outcome.out + outcome.err


def test_help_loads_neither_the_engine_nor_mcp():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "tronplan", "--help"], capture_output=True)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.decode().splitlines()}
    assert done.returncode == 0 and b"simulate" in done.stdout
    assert "typer" in loaded and not loaded & {"dbos", "mcp", "sqlalchemy", "pydantic", "httpx2"}


def test_an_ascii_terminal_gets_the_plan_in_ascii(spawn):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    process = spawn("simulate", "-", stdin=subprocess.PIPE, env=ascii_only)
    out, err = process.communicate(PAYMENT.encode())
    assert (process.returncode, err) == (0, b"") and out.isascii() and b"send 1 TRX" in out

"""docs/processor.md, followed from top to bottom."""

import csv
import io
import re
import shlex
from contextlib import ExitStack
from pathlib import Path

from tests.automation.helpers import working
from tests.support.proxy import Proxy, answer
from tronplan.cli import main
from tronplan.config.sandbox_accounts import USDT
from tronplan.keys.keyring import Keyring

PAGE = (Path(__file__).parents[2] / "docs/processor.md").read_text()
BLOCKS = re.findall(r"(?:`(\w+\.json)`:\n\n)?^```(\w+)\n(.*?)^```$", PAGE, re.M | re.S)


def test_a_processor_goes_from_a_phrase_to_deposits_sweeps_and_withdrawals(stage, capsys, monkeypatch):
    stage.set_environment(TRON_PRIVATE_KEY=None, TRONPLAN_PASSPHRASE="a long passphrase", BOOKS_SECRET="a long secret")
    monkeypatch.chdir(stage.home)
    with Proxy(stage.url) as hook, ExitStack() as workers:
        hook.on("/tron", answer({}))
        for file, language, text in BLOCKS:
            if language == "json":
                Path(file).write_text(text)
            elif language == "toml":
                top, _, tables = text.replace("https://shop.example", hook.url).partition("\n")
                stage.configure(tables, top=top)
            for words in (shlex.split(line)[1:] for line in text.splitlines() if language == "sh"):
                if words[0] == "sweep":
                    stage.chain.wait_until(lambda: len(hook.seen("/tron")) >= 2, "the notices of the deposits")
                capsys.readouterr()
                if words == ["worker"]:
                    workers.enter_context(working())
                else:
                    assert main(words) == 0, capsys.readouterr()
    rows = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert sorted((row["direction"], row["amount"]) for row in rows) == [
        *(("in", amount) for amount in ("250", "80")),
        *(("out", amount) for amount in ("120", "250", "80")),
    ]
    told = [notice["data"] for request in hook.seen("/tron") if (notice := request.json)["event"] == "monitor.payment"]
    assert {(each["wallet"], each["amount"]) for each in told} == {
        ("deposits/17", "250000000"),
        ("deposits/42", "80000000"),
    }
    assert stage.chain.token_balance(USDT, Keyring(stage.config()).find("hot")) == 210_000_000

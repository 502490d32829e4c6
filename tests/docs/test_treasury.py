"""docs/treasury.md, followed from top to bottom."""

import re
import shlex
from pathlib import Path

from tronplan.cli import main
from tronplan.config.sandbox_accounts import USDT
from tronplan.tron.address import Address

PAGE = (Path(__file__).parents[2] / "docs/treasury.md").read_text()
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```$", PAGE, re.M | re.S)
PRINTED = {"TREASURY_ADDRESS": r'(?<=address = ")\w+', "PLAN_ID": r"plan_\w+"}


def test_a_treasury_goes_from_three_keys_to_a_payment_and_its_stake(stage, capsys, monkeypatch):
    stage.set_environment(TRON_PRIVATE_KEY=None, TRONPLAN_PASSPHRASE="a long passphrase")
    monkeypatch.chdir(stage.home)
    known = {}
    for language, text in BLOCKS:
        for name, value in known.items():
            text = text.replace(name, value)
        if language == "json":
            Path("march.json").write_text(text)
        elif language == "toml":
            top, _, tables = text.partition("\n")
            stage.configure(tables, top=top)
        for command, _, file in (line.partition(" > ") for line in text.splitlines() if language == "sh"):
            words = shlex.split(command)[1:]
            assert main(words) == (3 if words[0] == "execute" else 0), capsys.readouterr()
            printed = capsys.readouterr().out
            known |= {name: found[0] for name, pattern in PRINTED.items() if (found := re.search(pattern, printed))}
            if file:
                Path(file).write_text(printed)
    treasury = Address.parse(known["TREASURY_ADDRESS"])
    sent = stage.sandbox.transactions(treasury)[1:]
    assert [(len(each.transaction.signatures), each.receipt.succeeded) for each in sent] == [(2, True)] * 3
    assert stage.chain.token_balance(USDT, treasury) == 750 * 10**6 and "5,000 for TUzeYt" in printed

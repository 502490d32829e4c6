"""The curl commands of docs/rest.md are run in their order, and answer as it shows."""

import json
import os
import re
import subprocess
from pathlib import Path

from tests.support.served import served_sandbox
from tronplan.config.sandbox_accounts import USDT
from tronplan.tron.address import Address

PAGE = (Path(__file__).parents[2] / "docs/rest.md").read_text()
PAYEE = Address.parse("TVYSSKvQNzmokFAuU9gNg8umdLJHFkqmPZ")


def fits(shown, answer):
    """The page leaves fields out, and writes … for any text."""
    if isinstance(shown, dict):
        return all(name in answer and fits(value, answer[name]) for name, value in shown.items())
    if isinstance(shown, list):
        return len(shown) == len(answer) and all(map(fits, shown, answer))
    if shown == "queued":  # The worker may have been quicker than the answer.
        return answer in ("queued", "running", "all_steps_completed")
    return re.fullmatch(re.escape(shown).replace("…", ".+"), answer) if isinstance(shown, str) else shown == answer


def test_the_examples_answer_as_shown_and_pay_what_they_say(tmp_path):
    examples = re.findall(r"^\$ (curl .*?)\n(\{[^\n]*)$", PAGE, re.M | re.S)
    assert len(examples) == PAGE.count("$ curl") > 0
    with served_sandbox(tmp_path) as served:
        chain = served.chain
        usdt_before, trx_before = chain.token_balance(USDT, PAYEE), chain.trx_balance(PAYEE)
        variables = {"PATH": os.environ["PATH"], "URL": served.url, "AUTH": f"Authorization: Bearer {served.token}"}
        for command, shown in examples:
            answer = json.loads(subprocess.run(command, shell=True, env=variables, capture_output=True).stdout)
            assert fits(json.loads(shown), answer), (command, answer)
            variables["PLAN_ID"] = answer.get("plan_id", "")
        assert chain.token_balance(USDT, PAYEE) - usdt_before == 25_000_000
        assert chain.trx_balance(PAYEE) - trx_before == 10_000_000

"""An action is one class. The rest of the code goes by what it declares, and never by which one it is."""

import ast
from pathlib import Path

import jsonschema
import pytest

import tronplan
from tests.support.stage import HOLDER, UNACTIVATED, WALLET, intent, send_trx, step, stranger
from tronplan.actions.common import Recipient
from tronplan.intent.parse import IntentRequest
from tronplan.model.intent import ACTIONS, Amount, Step
from tronplan.model.request import Request
from tronplan.model.view import Prepared
from tronplan.tron import transaction
from tronplan.tron.address import Address

SOURCE = Path(tronplan.__file__).parent


@pytest.fixture
def own_actions():
    class TipRequest(Request):
        to: Recipient

    class Tip(Step):
        request = TipRequest

        action: str = "tip"
        to: Address
        amount: Amount = 1_000_000

        @property
        def payee(self):
            return self.to

        def describe(self, amount, tokens):
            return f"tip {self.to} {amount}"

        def prepare(self, amount, route, view):
            return Prepared(transaction.transfer(view.sender, self.to, amount))

    class Activate(Step):
        """It is no contract call, and declares nothing."""

        request = TipRequest

        action: str = "activate"
        to: Address

        def describe(self, amount, tokens):
            return f"activate {self.to}"

        def prepare(self, amount, route, view):
            return Prepared(transaction.create_account(view.sender, self.to))

    yield
    del ACTIONS["tip"], ACTIONS["activate"]


def test_actions_from_outside_are_parsed_simulated_stored_and_executed(own_actions, stage, client):
    document = intent(step("tip", to_address=HOLDER), step("activate", to=UNACTIVATED), send_trx(HOLDER, "2 TRX"))
    jsonschema.validate(intent(step("tip", to=HOLDER)), IntentRequest.json_schema())
    with pytest.raises(tronplan.Error, match="step 1, too: unknown field; did you mean to"):
        client.simulate(intent(step("tip", too=HOLDER)))
    before = {address: stage.chain.trx_balance(address) for address in (WALLET, HOLDER)}

    plan = client.simulate(document)
    assert [each.summary for each in plan.simulation.steps][:2] == [f"tip {HOLDER} 1 TRX", f"activate {UNACTIVATED}"]
    assert client.execute(plan.plan_id).status == "all_steps_completed"

    assert stage.chain.trx_balance(HOLDER) - before[HOLDER] == 3_000_000
    assert before[WALLET] - stage.chain.trx_balance(WALLET) == 3_000_000 + plan.simulation.total_cost_sun


def test_the_policy_judges_them_and_holds_back_what_it_cannot_measure(own_actions, stage):
    stage.configure(f'[policy]\nmax_per_plan = ["500 TRX"]\nallowed_recipients = ["{HOLDER}"]')
    with stage.client(run_engine=False) as client:
        assert client.simulate(intent(step("tip", to=HOLDER))).status == "ready_to_execute"
        assert client.simulate(intent(step("tip", to=stranger("tip")))).status == "refused"
        held = client.simulate(intent(step("activate", to=UNACTIVATED)))
    assert held.status == "needs_approval" and "no limit can measure" in held.message


# The names that a file may hold, since it writes documents or has the same word for another thing.
MAY_NAME = {
    "intent/merx.py": None,  # Any.
    "intent/table/payments.py": {"transfer_trx", "transfer_trc20"},
    "intent/tidy.py": {"transfer_trx", "transfer_trc20"},
    "plans/creation.py": {"buy_energy"},
    "plans/sweep.py": {"transfer_trx", "transfer_trc20"},
    "cli/demo.py": {"swap", "transfer_trc20"},
    "operations/holdings.py": {"approve", "call_contract"},
    "operations/quotes.py": {"swap"},
    "operations/single_action.py": {"approve", "buy_energy"},
    "automation/parse/order.py": {"buy_resource"},  # The type of a standing order.
    "cli/views/plan.py": {"approve"},  # The command.
    "plans/signatures.py": {"approve"},
}
COMMON_WORDS = {"stake", "vote", "delegate", "undelegate"}  # Also of providers, opcodes and loans.
ASKING = ("getattr(step,", "hasattr(step,", "step.action")


def uses_of_actions(code, may_name=()):
    classes = {action.__name__ for action in ACTIONS.values()}
    names = {name for own, action in ACTIONS.items() for name in (own, *action.aliases)} - COMMON_WORDS
    names -= names if may_name is None else set(may_name)
    for node in ast.walk(ast.parse(code)):
        is_class = isinstance(node, ast.alias | ast.Attribute) and (getattr(node, "name", None) or node.attr) in classes
        is_name = isinstance(node, ast.Constant) and node.value in names
        if is_class or is_name or (isinstance(node, ast.Compare | ast.Call) and ast.unparse(node).startswith(ASKING)):
            yield node.lineno


@pytest.mark.parametrize(
    "code",
    [
        "from tronplan.actions.swap import Swap as Trade",
        "swap.Swap",
        "kind in ('approve_trc20', 'other')",
        "step.action.startswith('transfer')",
        "getattr(step, 'to', None)",
    ],
)
def test_the_search_finds_each_way_to_ask(code):
    assert list(uses_of_actions(code))


def test_no_code_outside_the_actions_asks_which_one_a_step_is():
    files = {path.relative_to(SOURCE).as_posix(): path for path in SOURCE.rglob("*.py")}
    found = [
        f"{name}:{line}"
        for name, path in files.items()
        if not name.startswith("actions/")
        for line in uses_of_actions(path.read_text(encoding="utf-8"), MAY_NAME.get(name, ()))
    ]
    assert not found and MAY_NAME.keys() <= files.keys()

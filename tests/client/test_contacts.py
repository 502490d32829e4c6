"""A contact's name stands for its address, and changing one redirects nothing that exists."""

import json

import pytest

import tronplan
from tests.automation.helpers import EVERY_SECOND, monitor, opened, order, robbed_signer, working
from tests.support.agent import in_process
from tests.support.stage import HOLDER, NON_HOLDER, intent, send_trx, send_usdt, step, stranger
from tronplan.cli import main
from tronplan.config.sandbox_accounts import USDT, VAULT
from tronplan.intent.table import read_table

ALI, OTHER = stranger("ali"), stranger("another ali")


def book(ali=ALI):
    return f'[contacts]\nAli = "{ali}"\n"Zoë & Co" = "{HOLDER}"\nvault = "{VAULT}"\n'


def test_an_agent_can_list_contacts_and_use_them_but_a_stranger_cannot(stage):
    stage.configure(book() + '[policy]\nallowed_recipients = ["ALI"]\nallowed_contracts = ["vault", "Zoë & Co"]')
    with in_process() as agent:
        assert agent.call("list_contacts")["contacts"][0] == {"name": "Ali", "address": str(ALI)}
        run = agent.run("transfer_trc20", to="ali", token="USDT", amount="2 USDT")
        paid = run["execution"]["steps"][0]
        assert (paid["to"], paid["to_name"], paid["summary"]) == (str(ALI), "Ali", f"send 2 USDT to {ALI} (Ali)")
        assert agent.text.count("Ali") == 1
        assert agent.call("get_trc20_balance", address=" ALI ", token="USDT")["balance"] == "2"
        asked = {"contract_address": "USDT", "function_selector": "balanceOf(address)", "parameters": ["ali"]}
        assert agent.call("read_contract", **asked)["decoded"] == ["2000000"]
        assert agent.call("transfer_trx", to="zoe\u0308 & co", amount="1 TRX")["error"] == "POLICY_DENIED"
        steps = [
            step("approve", token_address="USDT", spender="vault", amount="1 USDT"),
            step("call_contract", contract_address="vault", function_selector="stake(uint256)", parameters=[1]),
            step("buy_resource", resource_type="energy", amount=65_000, target_address="Zoë & Co"),
        ]
        simulation = agent.call("simulate_intent", steps=steps)["simulation"]
        assert [each["to_name"] for each in simulation["steps"]] == ["vault", "vault", "Zoë & Co"]
        assert "only the operator can add" in agent.error("transfer_trx", to="alii", amount="1 TRX")["message"]
    with in_process(is_operator=False, engine="off") as anyone:
        estimate = {"operation": "transfer_trx", "from": HOLDER}
        for tool, arguments in (
            ("get_portfolio", {"address": "ali"}),
            ("read_contract", asked),
            ("estimate_transaction_cost", estimate | {"to": "ali"}),
        ):
            assert "is not a TRON address" in anyone.error(tool, **arguments)["message"]
        assert "Ali" not in json.dumps(anyone.call("estimate_transaction_cost", **estimate, to=ALI))
        assert "list_contacts" not in anyone.tools()
    assert stage.chain.token_balance(USDT, ALI) == 2_000_000


def test_a_changed_contact_redirects_no_plan_retry_or_resume(stage):
    stage.configure(book())
    keyed = intent(send_usdt("ali", "1 USDT"), idempotency_key="invoice-1")
    with stage.client(signer=robbed_signer(stage.chain, 900 * 10**6)) as client:
        stopped = client.execute(intent(send_usdt(NON_HOLDER, "1 USDT"), send_usdt("ali", "500 USDT")))
        first, waiting = client.execute(keyed), client.simulate(intent(send_usdt("ali", "2 USDT")))
    assert stopped.status == "partial_execution"

    stage.configure(book(ali=OTHER))
    with stage.client() as client:
        assert client.execute(keyed).plan_id == first.plan_id
        assert client.execute(waiting.plan_id).status == "all_steps_completed"
        with pytest.raises(tronplan.Error, match="has changed since"):
            client.resume(stopped.plan_id, changes={2: {"to": "Ali"}})
        rest = client.resume(stopped.plan_id, changes={2: {"amount": "4 USDT"}}, dry_run=True)
        assert f"still stands for {ALI}" in rest.simulation.warnings[0] and rest.simulation.steps[0].to_name is None
        client.execute(rest.plan_id)
        assert client.simulate(intent(send_usdt("ali", "1 USDT"))).simulation.steps[0].to == str(OTHER)
    assert [stage.chain.token_balance(USDT, each) for each in (ALI, OTHER)] == [7_000_000, 0]


def test_a_rule_keeps_the_address_that_it_was_made_with(stage):
    with opened(stage) as office:
        office.configure(book())
        rule = office.client.create_standing_order(
            order(EVERY_SECOND, json.dumps(send_trx("ali", "3 TRX")), max_executions=1)
        )
        watch = office.client.create_monitor(monitor("balance_threshold", address="ali", above="1 TRX"))
        assert f"{ALI} (Ali)" in json.dumps(rule.as_json()) and str(ALI) in json.dumps(watch.as_json())
        office.configure(book(ali=OTHER))
        with working():
            office.await_event(rule, "completed")
    assert [stage.chain.trx_balance(each) for each in (ALI, OTHER)] == [3_000_000, 0]


@pytest.mark.parametrize(
    "text, payees",
    [
        ("recipient,amount\nAli,5\nzoë & co,6", ["Ali", "zoë & co"]),
        (f"payee;amount\nali;5\n{OTHER};6\nTotal;11", ["ali", str(OTHER)]),
        ("Name,Amount\nAli,5\nBo,6", ["Ali", None]),
        ("ali,5\nvault,6", ["ali", "vault"]),
        ("5\tali\n6\tvault", ["ali", "vault"]),
        (f"ali,5\n{OTHER},6", ["ali", str(OTHER)]),
        (f"recipient,wallet,amount\nAli,{OTHER},5", [str(OTHER)]),
        (f"Ali,{OTHER},5", [str(OTHER)]),
        (f"recipient,wallet,amount\nBo,{OTHER},5\nAli,,6", [str(OTHER), None]),
        ("recipient,amount\nAli,5\nBo Li,6", ["Ali", None]),
        ("Bo,5\nAli,6", ["Ali", None]),
    ],
)
def test_a_table_takes_contacts_only_in_its_column_of_recipients(text, payees):
    contacts = {"Ali": ALI, "Zoë & Co": HOLDER, "vault": VAULT}
    table = read_table(text.encode(), ".csv", token="USDT", tokens={"USDT": USDT}, contacts=contacts)
    assert [each["params"]["to"] for each in table.intent["steps"]] + [None] * len(table.problems) == payees


@pytest.mark.parametrize(
    "name, said",
    [
        ("usdt", "the token USDT"),
        ("TRX", "the token TRX"),
        ("Default", "the wallet default"),
        ("cold", "the wallet cold"),
        ("router", "router"),
        ("ALI", "the contact Ali"),
        (str(HOLDER), "cannot be used"),
        ("25", "cannot be used"),
    ],
)
def test_a_name_that_could_mean_something_else_is_refused(name, said):
    config = {"contacts": {"Ali": str(ALI), name: str(OTHER)}, "wallets": {"cold": {"address": str(HOLDER)}}}
    with pytest.raises(tronplan.Error, match=said):
        tronplan.Client(config)


def test_no_wallet_is_made_under_a_contacts_name(stage, capsys):
    stage.configure(book())
    stage.set_environment(TRONPLAN_PASSPHRASE="a passphrase for this test")
    assert main(["wallet", "new", "ali"]) == 2 and main(["contacts"]) == 0
    assert str(ALI) in capsys.readouterr().out

"""The tools, the commands and the health routes, with real processes."""

import json
import os

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.automation.helpers import EVERY_SECOND, TRX, YEARLY, monitor, order, run, working
from tests.support.agent import in_process, over_http, serving
from tests.support.proxy import Proxy, answer
from tests.support.stage import HOLDER, NON_HOLDER, WALLET
from tronplan.cli import main
from tronplan.operations.automation import approve_rule
from tronplan.operations.operation import PERSON

TOKEN = "example-token-for-the-agent"


@pytest.fixture
def command(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")

    def run(*arguments):
        return main(list(arguments)), "".join(capsys.readouterr())

    return run


def metrics(http):
    families = text_string_to_metric_families(http.get("/metrics").raise_for_status().text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_an_agent_sets_rules_that_serve_carries_out_after_it_has_gone(office):
    before = office.chain.trx_balance(NON_HOLDER)
    with (
        serving(environment=os.environ | {"TRONPLAN_API_TOKEN": TOKEN}) as url,
        httpx2.Client(base_url=url, trust_env=False) as http,
    ):
        trigger = {"type": "price_below", "threshold_sun": 25}
        with over_http(url, TOKEN) as agent:
            made = agent.call("create_standing_order", **order(trigger, max_executions=1))
            agent.call("create_monitor", **monitor("price_alert", above_sun=900))
        assert (made["status"], made["warnings"]) == ("active", [])
        office.set_prices(20)
        office.await_notice(made["id"], "standing_order.completed")
        assert office.chain.trx_balance(NON_HOLDER) - before == 1 * TRX
        expected = {
            ("tronplan_workers",): 1,
            ("tronplan_up", "rules"): 1,
            ("tronplan_runs", "all_steps_completed"): 1,
            ("tronplan_runs", "outcome_unknown"): 0,
            ("tronplan_rules", "standing_order", "exhausted"): 1,
            ("tronplan_rules", "monitor", "active"): 1,
            ("tronplan_notices", "delivered"): 2,
        }
        office.until(lambda: expected.items() <= metrics(http).items(), "the metrics")
        assert str(WALLET) not in http.get("/metrics").text


def test_health_is_degraded_without_the_node_and_down_without_the_database(office, postgres, postgres_url):
    name = postgres_url.rpartition("/")[2]
    with Proxy(office.stage.sandbox) as node:
        office.configure(top=f'database_url = "{postgres_url}"', url=node.url)
        with serving() as url, httpx2.Client(base_url=url, trust_env=False, timeout=60) as http:

            def await_health(status):
                return office.until(lambda: (r := http.get("/healthz")).json()["status"] == status and r, status)

            assert await_health("ok").json()["checks"] == dict.fromkeys(["database", "node", "engine", "rules"], "ok")
            node.on("", answer("<html>", 502))
            assert await_health("degraded").status_code == 200
            node.off()
            postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            postgres.cut_connections()
            assert await_health("down").status_code == 503
            assert metrics(http)["tronplan_up", "database"] == 0
            postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
            await_health("ok")
            rule = office.client.create_standing_order(order(EVERY_SECOND, max_executions=1))
            office.await_event(rule, "completed")


def test_the_tools_list_pause_and_cancel_and_show_the_history(office):
    with in_process(engine="off") as agent:
        made = agent.call("create_standing_order", **order(YEARLY), name="Rent")
        assert "No lasting worker is running" in made["warnings"][0]
        assert agent.call("pause_standing_order", order_id=made["id"])["status"] == "paused"
        assert [rule["name"] for rule in agent.call("list_standing_orders", status="paused")["rules"]] == ["Rent"]
        assert agent.call("pause_standing_order", order_id=made["id"], paused=False)["next_run_at"]
        assert agent.call("cancel_standing_order", order_id=made["id"])["status"] == "cancelled"
        history = agent.call("get_standing_order", order_id=made["id"], limit=3, offset=1)["history"]
        assert [event["event"] for event in history] == ["unpaused", "paused", "created"]

        watching = agent.call("create_monitor", **monitor("balance_threshold", address=HOLDER, below="5 USDT"))
        assert [rule["id"] for rule in agent.call("list_monitors", status="ACTIVE")["rules"]] == [watching["id"]]
        agent.call("cancel_monitor", monitor_id=watching["id"])
        assert agent.call("list_monitors", status="active")["total"] == 0

        assert agent.error("cancel_monitor", monitor_id="monitor_0")["error"] == "NOT_FOUND"
        assert agent.error("create_standing_order", **order(YEARLY), approved=True)["error"] == "VALIDATION_ERROR"
    with in_process(read_only=True) as agent:
        assert agent.error("create_monitor", **monitor("price_alert", below_sun=9))["error"] == "UNAUTHORIZED"
        assert agent.call("list_standing_orders")["total"] == 1


def test_an_agent_cannot_lift_the_pause_of_an_approved_rule(office):
    office.configure('[policy]\napproval_above = ["5 TRX"]')
    rule = office.client.create_standing_order(order(YEARLY))
    with working() as service:
        run(approve_rule(service, {"order_id": rule.id}, PERSON))
    office.client.pause_standing_order(rule.id)
    with in_process(engine="off") as agent:
        assert agent.call("pause_standing_order", order_id=rule.id, paused=False)["status"] == "needs_approval"


def test_a_server_with_no_wallet_makes_no_monitor_that_spends(office):
    office.stage.set_environment(TRON_PRIVATE_KEY=None)
    renewing = monitor("delegation_expiry", {"max_total_spend_trx": 9}, auto_renew=True) | {"from": str(WALLET)}
    with in_process(engine="off") as agent:
        assert agent.error("create_monitor", **renewing)["error"] == "UNAUTHORIZED"
        assert agent.call("create_monitor", **monitor("price_alert", below_sun=9))["status"] == "active"


def test_the_commands_create_list_pause_and_cancel(office, command):
    code, shown = command("orders", "create", office.stage.file(order(YEARLY) | {"name": "[bold]Rent"}))
    assert code == 0 and "No lasting worker is running" in shown and "[bold]Rent" in shown
    order_id = json.loads(command("orders", "list", "--json")[1])["rules"][0]["id"]
    for act, status in (("pause", "paused"), ("unpause", "active"), ("cancel", "cancelled")):
        assert f"{order_id}, {status}" in command("orders", act, order_id)[1]
    assert "It was paused on request." in command("orders", "show", order_id)[1]
    assert "0 TRX of 100 TRX in all" in command("orders", "list", "--status", "cancelled")[1]

    assert command("monitors", "create", office.stage.file(monitor("price_alert", below_sun=9)))[0] == 0
    assert "is below 9 sun" in command("monitors", "list")[1]
    code, shown = command("monitors", "create", office.stage.file(monitor("price_alert", below=9)))
    assert code == 2 and "does not say its unit" in shown


def test_a_person_at_a_terminal_approves_a_rule_that_spends(office, command, monkeypatch):
    office.configure('[policy]\napproval_above = ["5 TRX"]')
    before = office.chain.trx_balance(NON_HOLDER)
    paying = office.client.create_standing_order(order(EVERY_SECOND, max_executions=2))
    renewing = office.client.create_monitor(monitor("delegation_expiry", {"max_total_spend_trx": 9}, auto_renew=True))
    assert command("approve", paying.id)[0] == 2
    keyboard, screen = os.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as typing, os.fdopen(screen) as terminal:
        monkeypatch.setattr("sys.stdin", terminal)
        for rule in (paying, renewing):
            for typed, status in ((b"no\n", "needs_approval"), (b"yes\n", "active")):
                typing.write(typed)
                assert f"{rule.budgets[0].limit_text} in all" in command("approve", rule.id)[1]
                assert office.client.get_rule(rule.id).status == status
    with working():
        office.await_event(paying, "completed", 2)
    assert office.chain.trx_balance(NON_HOLDER) - before == 2 * TRX

"""No released name goes: tests/fixtures/release/surface.txt lists them. Additions need no change here.

The spellings and the names of tools that are accepted but not listed are called in test_documents.py.
"""

import csv
import importlib
import inspect
import json
import re
import typing
from pathlib import Path

import pytest

import tronplan
from tests.release import surface
from tests.release.surface import attribute_names, call_names, command, json_names, member_names, schema_names
from tests.support.agent import over_http, serving
from tests.support.proxy import Proxy, answer
from tests.support.served import http_client
from tests.support.stage import HOLDER, intent, send_trx

TOKEN = "a-token-for-these-tests-only"
PLUG_IN_MODULES = ("tronplan.market.provider", "tronplan.model.market")
PAGES = ("/", "/runs", "/plans/x", "/rules", "/rules/x", "/savings", "/login", "/static/page.css")
FORMS = ("/login", "/logout", "/plans/x/approve", "/plans/x/cancel")
RULE_FORMS = ("/rules/x/approve", "/rules/x/pause", "/rules/x/resume", "/rules/x/cancel")
EVERY_SETTING = {
    "network": "mine",
    "database_url": "postgresql://tronplan@127.0.0.1:9/plans",
    "wallet": "hot",
    "delivery_timeout_seconds": 90,
    "check_seconds": 30,
    "networks": {
        "mine": {
            "full_node": "http://127.0.0.1:9",
            "solidity_node": "http://127.0.0.1:9",
            "json_rpc": "http://127.0.0.1:9/jsonrpc",
            "router": "TKzxdSv2FZKQrEqkKVgp5DcwEXBEKMg2Ax",
            "tokens": {"USDT": "TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t"},
            "requests_per_second": 50,
            "explorer": "http://127.0.0.1:9/transaction/",
            "note": "Our own.",
        }
    },
    "providers": {
        "second": {"kind": "catfee", "base_url": "http://127.0.0.1:9", "enabled": False},
        "stake": {"wallet": "hot"},
    },
    "wallets": {"hot": {"key_env": "HOT_KEY", "address": str(HOLDER), "permission_id": 2}},
    "policy": {
        "max_per_plan": ["100 TRX"],
        "max_per_day": ["200 TRX"],
        "approval_above": ["50 TRX"],
        "allowed_recipients": [str(HOLDER)],
        "allowed_contracts": ["TR7NHqjeKQxGTCi8q8ZY4pL8otSzgjLj6t"],
        "allow_unlimited_approval": True,
    },
    "channels": {
        "a": {"apprise": "json://127.0.0.1:9", "plans": False},
        "b": {"apprise_env": "B_URL"},
        "c": {"webhook": "http://127.0.0.1:9", "secret_env": "SECRET"},
        "d": {"webhook_env": "D_URL", "secret_env": "SECRET"},
    },
}


def test_the_library():
    found = {"exports": [name for name in tronplan.__all__ if getattr(tronplan, name)]}
    found |= {name: member_names(getattr(tronplan, name)) for name in ("Client", "AsyncClient", "Signer")}
    for name in ("SimulationResult", "ExecutionResult", "Prices"):
        found[name] = attribute_names(kind := getattr(tronplan, name)) | call_names("as_json", kind.as_json)
    for client in (tronplan.Client, tronplan.AsyncClient):
        for name, method in inspect.getmembers(client, inspect.isfunction):
            if not name.startswith("_"):
                found[f"{client.__name__}.{name} result"] = attribute_names(typing.get_type_hints(method)["return"])
    with tronplan.Client(run_engine=False) as client, pytest.raises(tronplan.Error) as raised:
        client.simulate(intent(send_trx(HOLDER, "1") | {"row": 2}))
    found["Error"] = set(dir(raised.value)) - set(dir(Exception))
    found["Error problem"] = dir(raised.value.problems[0])
    found["Error JSON"] = json_names(raised.value.as_json())
    surface.assert_none_has_gone("library", found)


def test_what_a_provider_plug_in_imports():
    found = {}
    for module in map(importlib.import_module, PLUG_IN_MODULES):
        found[module.__name__] = dir(module)
        for name in surface.released("plug-in")[module.__name__] & set(dir(module)):
            if inspect.isclass(member := getattr(module, name)):
                found[name] = member_names(member)
            elif inspect.isfunction(member):
                found[name] = call_names(name, member)
    surface.assert_none_has_gone("plug-in", found)


def test_the_commands_and_their_flags():
    surface.assert_none_has_gone("command", surface.command_names())


def test_every_released_setting_is_taken():
    tronplan.Client(EVERY_SETTING)
    with pytest.raises(tronplan.Error, match="no_such_setting"):  # So they were all looked at.
        tronplan.Client(EVERY_SETTING | {"no_such_setting": 1})


def test_the_manual_lists_every_released_event():
    """Those that take a fault to cause are caused in the tests of rules."""
    manual = "\n".join(page.read_text(encoding="utf-8") for page in (Path(__file__).parents[2] / "docs").glob("*.md"))
    rows = re.findall(r"^\| (`(?:standing_order|plan)\.…`.*?) \| (.*) \|$", manual, re.M)
    found = {kind: re.findall(r"`(\w+)`", events) for kinds, events in rows for kind in re.findall(r"`(\w+)\.", kinds)}
    surface.assert_none_has_gone("event", found)


def test_what_a_server_and_the_commands_answer(stage):
    stage.set_environment(TRONPLAN_API_TOKEN=TOKEN, TRONPLAN_WEB_PASSWORD="correct horse battery", SECRET="a secret")
    with Proxy(stage.url) as receiver:
        receiver.on("/notices", answer({}))
        channel = f'[channels.ops]\nwebhook = "{receiver.url}/notices"\nsecret_env = "SECRET"'
        stage.configure(f'{channel}\n[policy]\napproval_above = ["100 TRX"]', top="check_seconds = 1")
        with serving() as url, over_http(url, TOKEN) as agent, http_client(url) as http:
            run = agent.run("execute_intent", **intent(send_trx(HOLDER, "2 TRX")))
            found = notice_names(stage, agent, receiver) | mcp_names(agent, http) | http_names(http)
            found |= output_names(run["plan_id"])
    surface.assert_none_has_gone("served", found)


def mcp_names(agent, http):
    """A model is offered less than a tool takes and gives. The REST API describes all of both."""
    found, api = {}, http.get("/openapi.json").json()
    routes = {route["operationId"]: route for path in api["paths"].values() for route in path.values()}
    for name, tool in agent.tools().items():
        route, shared = routes[name], {"$defs": api["components"]["schemas"]}
        bodies = [route.get("requestBody", {}), route["responses"]["200"], route["responses"]["400"]]
        request, *results = (body.get("content", {}).get("application/json", {}).get("schema", {}) for body in bodies)
        query = {"properties": {each["name"]: each.get("schema") for each in route["parameters"]}}
        found[f"tool {name}"] = schema_names({"anyOf": [tool.input_schema, request, query]})
        found[f"tool {name} result"] = schema_names({"anyOf": results} | shared)
    for prompt in agent.ask("list_prompts").prompts:
        found[f"prompt {prompt.name}"] = [argument.name for argument in prompt.arguments]
    for resource in agent.ask("list_resources").resources:
        found[f"resource {resource.uri}"] = json_names(agent.resource(str(resource.uri)))
    return found


def http_names(http):
    def is_routed(method, path):
        with http.stream(method, path, timeout=60) as response:
            return response.status_code < 500 and response.status_code not in (404, 405)

    assert not is_routed("GET", "/no/such/page") and not is_routed("POST", "/savings")
    samples = re.findall(r"^(\w+)(?:\{(.*)\})? ", http.get("/metrics").text, re.M)
    return {
        "GET": [path for path in (*PAGES, "/healthz", "/metrics", "/mcp/sse") if is_routed("GET", path)],
        "POST": [path for path in (*FORMS, *RULE_FORMS, "/mcp", "/mcp/", "/mcp/messages") if is_routed("POST", path)],
        "/healthz": json_names(http.get("/healthz").json()),
        "/metrics": {name for name, _ in samples}
        | {f"{name}:{label}" for name, labels in samples for label in re.findall(r'(\w+)="', labels)},
    }


def notice_names(stage, agent, receiver):
    def order(action, budget="50 TRX"):
        trigger = {"type": "schedule", "cron": "* * * * * *"}
        limits = {"max_executions": 1, "max_total_spend": [budget]}
        agent.call("create_standing_order", trigger=trigger, action=action, constraints=limits)

    payment = {"type": "execute_intent", "params": intent(send_trx(HOLDER, "1 TRX"))}
    order({"type": "notify_only"})
    order(payment)
    order(payment, "500 TRX")
    agent.call("create_monitor", monitor_type="balance_threshold", config={"above": "1 TRX"})
    agent.run("execute_intent", **intent(send_trx(HOLDER, "200 TRX")))
    events = {"plan.needs_approval", "monitor.alert"}
    events |= {f"standing_order.{ending}" for ending in ("needs_approval", "fired", "completed", "exhausted")}

    def received():
        return {request.json["event"]: request for request in receiver.seen("/notices")}

    stage.chain.wait_until(lambda: events <= received().keys(), f"the notices {sorted(events)}")
    assert all(request.headers["X-Tronplan-Signature"] for request in received().values())
    return {f"notice {event}": json_names(request.json) for event, request in received().items()}


def output_names(plan_id):
    """Of the commands whose result no tool has."""
    lines = ["--version", "doctor", "wallet show", "prices", "prices --history", "status", "status PLAN_ID --csv"]
    found = {
        f"tronplan {line} --json": json_names(json.loads(command(*line.replace("PLAN_ID", plan_id).split(), "--json")))
        for line in lines
    }
    columns = next(csv.reader(command("status", plan_id, "--csv").splitlines()))
    return found | {"CSV report": [f"{position}:{name}" for position, name in enumerate(columns)]}

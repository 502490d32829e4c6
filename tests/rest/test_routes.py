"""The REST API of the installed command, over HTTP. Money is judged by the chain."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from tests.support.agent import UNENDED, over_http, serving
from tests.support.served import http_client, served_sandbox
from tests.support.stage import HOLDER, WALLET, intent, send_trx, send_usdt, stranger
from tronplan.config.sandbox_accounts import USDT
from tronplan.operations.table import TOOLS
from tronplan.rest.routes import ROUTES
from tronplan.server.access import OPEN_RATE_PER_ADDRESS

POLICY = '[policy]\napproval_above = ["100 TRX"]\nmax_per_plan = ["500 TRX", "500 USDT"]'
AS_JSON = {"Content-Type": "application/json"}
UNIT = 1_000_000


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with served_sandbox(tmp_path_factory.mktemp("served"), POLICY) as served:
        yield served


@pytest.fixture
def api(served):
    with http_client(served.url, served.token) as http:
        yield http


@pytest.fixture
def anyone(served):
    with http_client(served.url) as http:
        yield http


def result(response):
    assert response.status_code == 200, response.text
    return response.json()


def refusal(response):
    assert response.headers["Content-Type"] == "application/json"
    error = response.json()
    assert error["message"] and error["remedy"] and isinstance(error["retryable"], bool)
    return response.status_code, error["error"]


def pay(api, key, *steps, **options):
    document = intent(*steps, auto_execute=True, **options)
    return api.post("/v1/intents", json=document, headers={"Idempotency-Key": key.encode()})


def ended(api, report):
    while report["status"] in UNENDED:
        report = result(api.get(f"/v1/intents/{report['plan_id']}", params={"wait": 30}))
    return report


def test_every_tool_has_a_route_of_its_own_and_nothing_else_has():
    assert [route.tool for route in ROUTES] == list(TOOLS.values())
    assert len({(route.method, route.path) for route in ROUTES}) == len(ROUTES)
    assert [route.path for route in ROUTES if route.method == "GET" and route.tool.effect != "reads"] == []
    assert [route.path for route in ROUTES if not set(route.path_names) <= route.schema["properties"].keys()] == []


def test_a_withdrawal_is_queued_at_once_and_paid_once_however_often_it_is_sent(served, api):
    payee, key = stranger("withdrawal"), "вывод/17 & more"
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: result(pay(api, key, send_usdt(payee, "12.5 USDT"))), range(4)))
    assert len({answer["plan_id"] for answer in answers}) == 1
    assert any(answer["status"] in UNENDED for answer in answers)
    report = ended(api, answers[0])
    assert report["status"] == "all_steps_completed"
    assert served.chain.receipt(report["execution"]["steps"][0]["tx_hash"]).succeeded

    in_the_body = intent(send_usdt(payee, "12.5 USDT"), auto_execute=True, idempotency_key=key)
    for again in (api.post("/v1/intents", json=in_the_body), api.get("/v1/intents", params={"idempotency_key": key})):
        assert (result(again)["plan_id"], result(again)["status"]) == (report["plan_id"], "all_steps_completed")
    assert refusal(pay(api, key, send_usdt(payee, "13 USDT"))) == (409, "IDEMPOTENCY_CONFLICT")
    for other in ({"idempotency_key": "other"}, {"idempotencyKey": "other"}):
        assert refusal(pay(api, "one", send_usdt(payee, "1 USDT"), **other)) == (400, "VALIDATION_ERROR")
    assert refusal(api.get("/v1/intents", params={"idempotency_key": "one"})) == (404, "NOT_FOUND")
    assert refusal(api.post("/v1/intents", json=in_the_body | {"idempotency_key": None})) == (409, "DUPLICATE_INTENT")
    assert served.chain.token_balance(USDT, payee) == 12_500_000
    (payment,) = result(api.get("/v1/history", params={"idempotency_key": key, "limit": 5}))["payments"]
    assert (payment["to"], payment["amount"], payment["plan_id"]) == (str(payee), "12500000", report["plan_id"])


def test_a_withdrawal_that_waits_for_approval_is_one_plan_however_often_it_is_sent(api):
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda _: result(pay(api, "large", send_trx(HOLDER, "101 TRX"))), range(3)))
    answers.append(result(api.get("/v1/intents?idempotency_key=large")))
    ((plan_id, status),) = {(answer["plan_id"], answer["status"]) for answer in answers}
    assert (status, result(api.post(f"/v1/intents/{plan_id}/cancel"))["status"]) == ("needs_approval", "cancelled")
    assert refusal(api.get("/v1/intents?idempotency_key=large")) == (404, "NOT_FOUND")


def test_a_plan_is_cancelled_or_confirmed_with_the_answers_of_the_tools(served, api):
    payee = stranger("confirmed")
    plan = result(api.post("/v1/intents", json=intent(send_trx(payee, "3 TRX"))))
    path = f"/v1/intents/{plan['plan_id']}"
    with over_http(served.url, served.token) as agent:
        assert agent.call("get_intent", plan_id=plan["plan_id"]) == result(api.get(path)) == plan
        assert agent.error("get_intent", plan_id="none") == api.get("/v1/intents/none").json()
    assert plan["plan_id"] in [each["plan_id"] for each in result(api.get("/v1/intents?limit=100"))["plans"]]
    assert result(api.post(f"{path}/cancel"))["status"] == result(api.post(f"{path}/confirm"))["status"] == "cancelled"
    assert served.chain.trx_balance(payee) == 0
    assert "nothing to resume" in api.post(f"{path}/resume", json={"skip": [1]}).json()["message"]

    other = result(api.post("/v1/intents", json=intent(send_trx(payee, "2 TRX"), idempotency_key="made")))
    confirmed = api.post(f"/v1/intents/{other['plan_id']}/confirm", headers={"Idempotency-Key": "confirmed"})
    assert ended(api, result(confirmed))["status"] == "all_steps_completed"
    assert result(api.get("/v1/intents?idempotency_key=confirmed"))["plan_id"] == other["plan_id"]
    assert result(pay(api, "made", send_trx(payee, "2 TRX")))["plan_id"] == other["plan_id"]
    single = {"to": str(payee), "amount": "4 TRX", "auto_execute": True}
    assert result(api.post("/v1/transfer-trx?wait=80", json=single))["status"] == "all_steps_completed"
    assert served.chain.trx_balance(payee) == 6 * UNIT


def test_no_route_leads_round_the_policy(served, api):
    payee = stranger("held")
    assert result(pay(api, "too much", send_trx(payee, "600 TRX")))["error"] == "POLICY_DENIED"
    held = result(pay(api, "held", send_trx(payee, "200 TRX")))
    path = f"/v1/intents/{held['plan_id']}"
    assert held["status"] == result(api.post(f"{path}/confirm"))["status"] == "needs_approval"
    assert refusal(api.post(f"{path}/confirm", json={"approved": True})) == (400, "VALIDATION_ERROR")
    for attempt in (api.post(f"{path}/approve"), api.post("/v1/approve-plan", json={"plan_id": held["plan_id"]})):
        assert refusal(attempt) == (404, "NOT_FOUND") and "Only a person" in attempt.text
    assert result(api.get(path))["status"] == "needs_approval" and served.chain.trx_balance(payee) == 0


def test_a_mistake_has_the_four_fields_and_its_status_and_pays_nothing(served, api):
    payee = stranger("mistakes")
    good = json.dumps(intent(send_trx(payee, "1 TRX"), auto_execute=True))

    def post(body, path="/v1/intents", **headers):
        return api.post(path, content=body, headers=AS_JSON | {k.replace("_", "-"): v for k, v in headers.items()})

    invalid = (400, "VALIDATION_ERROR")
    for body in ("", good[:-1], "[]", "null", b"\xff", good[:-1] + ', "auto_execute": false}', '{"\\ud800": 1}'):
        assert refusal(post(body)) == invalid, body
    assert refusal(post(good.replace("1 TRX", "1 USDT"))) == (400, "INVALID_AMOUNT")
    assert refusal(post("[" * 100_000)) == (400, "LIMIT_EXCEEDED")
    assert refusal(post(good + " " * 2**23)) == (413, "LIMIT_EXCEEDED")
    assert refusal(post(good, Content_Type="application/x-www-form-urlencoded")) == (415, "VALIDATION_ERROR")
    assert refusal(post(good, "/v1/intents?dry_run=true")) == refusal(post(good, "/v1/intents?wait=soon")) == invalid
    assert refusal(post(good, Idempotency_Key="")) == refusal(post(good, Idempotency_Key=b"\xff")) == invalid
    two_keys = [*AS_JSON.items(), ("Idempotency-Key", "a"), ("Idempotency-Key", "b")]
    assert refusal(api.post("/v1/intents", content=good, headers=two_keys)) == invalid
    assert refusal(post('{"plan_id": "b"}', "/v1/intents/a/confirm")) == invalid
    assert refusal(post(good, Host="elsewhere.example")) == (421, "UNAUTHORIZED")
    assert refusal(post(good, Origin="https://elsewhere.example")) == (403, "UNAUTHORIZED")
    for query in ("limit=many", "limit=1&limit=2", "limits=1"):
        assert refusal(api.get(f"/v1/intents?{query}")) == invalid
    for path in ("/v1", "/v1/", "/v1/intent", "/v1/intents/", "/v1/intents/none", "/v1/intents/a%0Ab", "/v1/a%0Ab"):
        assert refusal(api.get(path)) == (404, "NOT_FOUND"), path
    wrong_method = api.delete("/v1/intents")
    assert (refusal(wrong_method)[0], wrong_method.headers["Allow"]) == (405, "GET, POST")
    reverting = {"contract_address": str(USDT), "function_selector": "nothing()"}
    assert refusal(api.get("/v1/read-contract", params=reverting)) == (422, "SIMULATION_REVERT")
    assert result(post("\ufeff" + good.replace("true", "false")))["status"] == "ready_to_execute"
    assert served.chain.trx_balance(payee) == 0


def test_without_the_token_only_the_reads_are_served(served, anyone):
    for route in (route for route in ROUTES if route.tool.access != "anyone"):
        response = anyone.request(route.method, route.path, json=intent(send_trx(HOLDER, "1 TRX")))
        assert (*refusal(response), response.headers["WWW-Authenticate"]) == (401, "UNAUTHORIZED", "Bearer")
    assert refusal(anyone.get("/v1/prices", headers={"Authorization": "Bearer wrong"})) == (401, "UNAUTHORIZED")
    assert refusal(anyone.get("/v1/trx-balance")) == (400, "VALIDATION_ERROR")  # It does not give the wallet away.
    holder = [{"type": "address", "value": str(HOLDER)}]
    query = {"contract_address": USDT, "function_selector": "balanceOf(address)", "parameters": json.dumps(holder)}
    assert f'"{served.chain.token_balance(USDT, HOLDER)}"' in anyone.get("/v1/read-contract", params=query).text
    crowded = query | {"parameters": json.dumps([0] * 1_001)}
    assert refusal(anyone.get("/v1/read-contract", params=crowded)) == (413, "LIMIT_EXCEEDED")


def test_the_rate_limit_is_shared_with_mcp_and_spares_the_token(api, anyone):
    forwarded = {"X-Forwarded-For": "192.0.2.1"}  # So that the other tests keep their allowance.
    for _ in range(OPEN_RATE_PER_ADDRESS.amount):
        assert api.get("/v1/intents/none", headers=forwarded).status_code == 404
    for _ in range(OPEN_RATE_PER_ADDRESS.amount):  # These must fit in the limit's minute, so nothing goes between them.
        assert anyone.get("/v1/intents", headers=forwarded).status_code == 401
    for response in (anyone.get("/v1/prices", headers=forwarded), anyone.post("/mcp", json={}, headers=forwarded)):
        assert refusal(response) == (429, "RATE_LIMITED") and int(response.headers["Retry-After"]) > 0
    assert result(api.get("/v1/trx-balance", headers=forwarded))["address"] == str(WALLET)


def test_a_read_only_server_simulates_but_spends_nothing_and_answers_as_it_stops(served):
    payee = stranger("read-only")
    with serving("--read-only", environment=served.environment) as url, http_client(url, served.token) as api:
        plan = result(api.post("/v1/intents", json=intent(send_trx(payee, "1 TRX"))))
        assert plan["status"] == "ready_to_execute"
        assert refusal(pay(api, "read-only", send_trx(payee, "1 TRX"))) == (403, "UNAUTHORIZED")
        for route in (route for route in ROUTES if route.tool.effect != "reads" and route.path != "/v1/intents"):
            assert refusal(api.post(route.path.replace("{plan_id}", plan["plan_id"]))) == (403, "UNAUTHORIZED")
        waiting = socket.create_connection(("127.0.0.1", urlsplit(url).port))
        head = f"Host: localhost\r\nAuthorization: Bearer {served.token}\r\n\r\n"
        waiting.sendall(f"GET /v1/wait-for-delegation?energy_minimum=999999999 HTTP/1.1\r\n{head}".encode())
        result(api.get("/v1/trx-balance"))  # By now the other has been read.
    with waiting, waiting.makefile("rb") as answer:
        head, _, body = answer.read().partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 503") and json.loads(body)["retryable"] is True
    assert served.chain.trx_balance(payee) == 0

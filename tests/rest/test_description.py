"""Requests made from /openapi.json, right and wrong, get only the answers that it describes."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.support.served import http_client, served_sandbox
from tests.support.stage import HOLDER, intent, send_trx, send_usdt
from tronplan.operations.table import TOOLS

QUICK = settings(
    max_examples=8, deadline=None, database=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with served_sandbox(tmp_path_factory.mktemp("served")) as served:
        yield served


def test_the_answers_are_as_described(served):
    with http_client(served.url) as anyone:
        document = anyone.get("/openapi.json").json()
    schema = schemathesis.openapi.from_dict(document)
    schema.validate()
    operations = [each.ok() for each in schema.get_all_operations()]
    assert sorted(each.definition.raw["operationId"] for each in operations) == sorted(TOOLS)

    def ask(case):
        if case.path == "/v1/wait-for-delegation":
            case.query = {**(case.query or {}), "timeout_sec": 0}
        headers = {"Authorization": f"Bearer {served.token}"}
        return case.call_and_validate(served.url, headers=headers, checks=CHECKS, timeout=120)

    # Chance makes no valid address, so the answers about plans and rules are shown these.
    def answer(method, path, **parts):
        response = ask(schema[path][method].Case(**parts))
        assert response.status_code == 200, response.text
        return response.json()

    steps = send_trx(HOLDER, "1 TRX"), send_usdt(HOLDER, "1 USDT")
    plan = {"plan_id": answer("POST", "/v1/intents", body=intent(*steps))["plan_id"]}
    answer("POST", "/v1/intents/{plan_id}/confirm", path_parameters=plan)
    assert "page" in answer("GET", "/v1/intents/{plan_id}", path_parameters=plan, query={"limit": 1})
    assert answer("GET", "/v1/intents")["plans"] and answer("GET", "/v1/history")["payments"]
    answer("POST", "/v1/monitors", body={"monitor_type": "balance_threshold", "config": {"below": "1 TRX"}})

    @seed(1)
    @QUICK
    @given(data=st.data())
    def explore(operation, data):
        ask(data.draw(st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)))

    for operation in operations:
        explore(operation)

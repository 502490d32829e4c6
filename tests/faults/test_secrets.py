"""No key or provider secret reaches the database, a log or an error, even when the other side repeats it."""

import base64
import logging
import traceback

import pytest

import tronplan
from tests.faults.scenes import final_report, is_unknown, report_when
from tests.support.postgres import PASSWORD, free_port
from tests.support.providers import KEY, SECRET, SERVERS
from tests.support.proxy import answer
from tests.support.stage import HOLDER, intent, send_usdt
from tronplan.config.sandbox_accounts import account_key

NODE_KEY = "example-node-key-0001"
PATH_KEY = "example-path-key-0001"


def leaks(data):
    wallet_key = account_key(0)
    secrets = [wallet_key, base64.b64encode(wallet_key)]
    secrets += [text.encode() for text in (wallet_key.hex(), KEY, SECRET, NODE_KEY, PATH_KEY, PASSWORD)]
    return [secret for secret in secrets if secret in data]


@pytest.mark.parametrize("kind", SERVERS)
def test_a_run_in_trouble_stores_logs_and_reports_no_secret(stage, proxy, caplog, capfd, kind):
    caplog.set_level(logging.DEBUG)
    echo = f"key {NODE_KEY} is not allowed"
    with SERVERS[kind](stage.url, bandwidth_price_sun=2_000) as server:
        stage.configure(f'[providers.{kind}]\nbase_url = "{server.url}"', url=proxy.url, sandbox_providers=False)
        stage.set_network(headers_env={"x-api-key": "NODE_KEY"})
        stage.set_environment(NODE_KEY=NODE_KEY, **server.environment())
        server.fail_orders("echo", accepted=True)
        proxy.on("broadcasthex", answer({"code": "SERVER_BUSY", "message": echo}))
        with stage.client() as client:
            reports = [plan := client.simulate(intent(send_usdt(HOLDER, "1 USDT")))]
            client.execute(plan.plan_id, wait=False)
            reports.append(report_when(stage, client, plan.plan_id, is_unknown))
            if kind == "catfee":
                proxy.on("", answer({"Error": echo}, 403))
                reports.append(report_when(stage, client, plan.plan_id, lambda run: run.execution.warnings))
            proxy.off()
            reports.append(final_report(stage, client, plan.plan_id))
        assert len(server.orders) == 1
    stored = b"".join(file.read_bytes() for file in stage.home.rglob("*") if file.is_file())
    shown = "".join([*(report.model_dump_json() for report in reports), caplog.text, *capfd.readouterr()])
    assert plan.plan_id.encode() in stored and leaks(stored) == [] and leaks(shown.encode()) == []


def error_text(stage):
    with pytest.raises(tronplan.Error) as raised, stage.client() as client:
        client.simulate(intent(send_usdt(HOLDER, "1 USDT")))
    return "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("url", ["postgresql://me:{}@127.0.0.1:{}/plans", "mysql://me:{}@127.0.0.1:{}/plans"])
def test_the_databases_password_is_in_no_error(stage, url):
    stage.configure(top=f'database_url = "{url.format(PASSWORD, free_port())}"')
    text = error_text(stage)
    assert "database" in text and leaks(text.encode()) == []


def test_a_key_in_the_nodes_url_is_in_no_error_and_no_file(stage, proxy):
    proxy.on("", lambda request: answer(f"<html>Cannot POST {request.path}</html>", 404)(request))
    stage.configure(url=f"{proxy.url}/{PATH_KEY}")
    text = error_text(stage)
    stored = b"".join(file.read_bytes() for file in stage.home.rglob("*") if file.is_file() and file.suffix != ".toml")
    assert "404" in text and leaks(text.encode() + stored) == []

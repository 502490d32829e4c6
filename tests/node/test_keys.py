"""Each API key goes to its own node, and nowhere else."""

import asyncio
import logging

import httpx2
import pytest

import tronplan
from tests.support.proxy import Proxy, Reply
from tests.support.stage import HOLDER, intent, send_usdt
from tronplan.config.loading import load_config
from tronplan.runtime.nodes import build_node

TRANSFER = intent(send_usdt(HOLDER, "1 USDT"))
KEYS = {"TRONGRID_API_KEY": "example-grid", "SHARED": "example-shared", "OWN": "Bearer example-own"}


def config(tmp_path, **network):
    return load_config({"network": "mine", "networks": {"mine": network}}, KEYS | {"TRONPLAN_HOME": str(tmp_path)})


def test_each_url_gets_its_own_keys_and_rate(tmp_path):
    """Every request is answered in this process."""
    urls = [
        {"url": "https://api.trongrid.io", "headers_env": {}},
        "https://api.trongrid.io.example",
        {"url": "https://own.example", "headers_env": {"Authorization": "OWN"}, "requests_per_second": 7},
    ]
    seen = {}

    def answer(request):
        seen[request.url.host] = {name: value for name, value in request.headers.items() if value in KEYS.values()}
        return httpx2.Response(200, json={})

    async def work():
        async with httpx2.AsyncClient(transport=httpx2.MockTransport(answer)) as http:
            node = build_node(config(tmp_path, full_node=urls, headers_env={"x-api-key": "SHARED"}), http)
            for endpoint in node.json_rpc.endpoints:
                await endpoint.post("", {})
            return [endpoint.transport.pacer.per_second for endpoint in node.full.endpoints]

    assert asyncio.run(work()) == [15, None, 7]
    assert seen == {
        "api.trongrid.io": {"tron-pro-api-key": "example-grid"},
        "api.trongrid.io.example": {"x-api-key": "example-shared"},
        "own.example": {"authorization": "Bearer example-own"},
    }


@pytest.mark.parametrize("url", ["https://a.example/tron/k3y.0f.us", "https://k3y.0f.us@a.example/tron"])
def test_a_short_key_in_a_url_is_not_shown(tmp_path, caplog, url):
    async def work():
        refusing = httpx2.MockTransport(lambda _: httpx2.Response(401, text="tron knows no k3y.0f.us"))
        async with httpx2.AsyncClient(transport=refusing) as http:
            await build_node(config(tmp_path, full_node=url), http).full.preferred.post("", {}, retry=False)

    caplog.set_level(logging.DEBUG)
    with pytest.raises(tronplan.Error, match="«tron knows no …»"):
        asyncio.run(work())
    assert "k3y" not in caplog.text


@pytest.fixture
def proxy(stage):
    """It makes no requests of its own, which would be logged."""
    with Proxy(stage.sandbox) as proxy:
        stage.configure(url=proxy.url, sandbox_providers=False)
        yield proxy


def test_a_key_in_the_query_follows_the_path_and_no_key_is_shown(stage, proxy, simulate, caplog):
    caplog.set_level(logging.DEBUG)
    stage.set_environment(**KEYS)
    stage.set_network(full_node=f"{proxy.url}/?key=s3c%2Fr3t", headers_env={"Authorization": "OWN"})
    assert simulate(TRANSFER).status == "ready_to_execute"
    assert proxy.seen("/jsonrpc") and {request.query for request in proxy.requests} == {"key=s3c%2Fr3t"}
    assert not any("TRON-PRO-API-KEY" in request.headers for request in proxy.requests)
    proxy.on("", lambda request: Reply.of(f"no {request.query}, s3c/r3t or example-own", 401))
    with pytest.raises(tronplan.Error, match="HTTP 401: «no key=…, … or …»") as raised:
        simulate(TRANSFER)
    assert "r3t" not in raised.value.message + caplog.text and "example-own" not in caplog.text


@pytest.mark.parametrize(
    ("network", "words"),
    [
        ({"full_node": []}, "full_node: must be a URL, a table with `url`, or a list of those that is not empty.$"),
        ({"full_node": ["http://a.example", "b.example"]}, "full_node is not an http"),
        ({"json_rpc": [{"url": "http://a.example", "key": "pasted"}]}, "json_rpc.0.key: unknown setting.$"),
        ({"headers_env": {"x key": "OWN"}}, "a header's name has only"),
        ({"headers_env": {"x-api-key": "pasted"}}, "names for x-api-key is not set"),
    ],
)
def test_a_mistake_is_named_and_a_pasted_key_is_not(tmp_path, network, words):
    with pytest.raises(tronplan.Error, match=words) as raised:
        build_node(config(tmp_path, **{"full_node": "http://a.example"} | network), None)
    assert raised.value.error == "CONFIG_ERROR" and "pasted" not in raised.value.message

"""The sandbox's HTTP face, as one plain function, and a transport that calls it with no socket in between."""

import asyncio
import json
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

import httpx2
from pydantic import BaseModel, ValidationError

from tronplan.config.sandbox_accounts import PROVIDER_NAMES
from tronplan.sandbox import account_api, call_api, history_api, jsonrpc, providers, send_api
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.protojson import JavaError
from tronplan.sandbox.request import NodeRequest

MAX_BODY_BYTES = 4 * 2**20

Endpoint = Callable[[NodeRequest], Any]


def _by_name(*endpoints: Endpoint) -> dict[str, Endpoint]:
    return {endpoint.__name__: endpoint for endpoint in endpoints}


_SOLID = _by_name(
    account_api.getaccount,
    account_api.getcandelegatedmaxsize,
    account_api.getdelegatedresourceaccountindexv2,
    account_api.getdelegatedresourcev2,
    call_api.estimateenergy,
    call_api.triggerconstantcontract,
    history_api.getbandwidthprices,
    history_api.getblock,
    history_api.getblockbyid,
    history_api.getblockbylatestnum,
    history_api.getblockbylimitnext,
    history_api.getblockbynum,
    history_api.getenergyprices,
    history_api.getnodeinfo,
    history_api.getnowblock,
    history_api.gettransactionbyid,
    history_api.gettransactioncountbyblocknum,
    history_api.gettransactioninfobyblocknum,
    history_api.gettransactioninfobyid,
    account_api.listwitnesses,
) | {"getReward": account_api.getreward}
_WRITERS = _by_name(send_api.broadcasthex, send_api.broadcasttransaction)
_FULL: dict[str, Endpoint] = {
    **_SOLID,
    **_WRITERS,
    **{name: partial(send_api.build_checked, kind=kind) for name, kind in send_api.BUILDERS.items()},
    **_by_name(
        account_api.getaccountnet,
        account_api.getaccountresource,
        account_api.getcontract,
        account_api.getcontractinfo,
        call_api.triggersmartcontract,
        history_api.getchainparameters,
        history_api.getnextmaintenancetime,
        history_api.getpendingsize,
        history_api.gettransactionfrompending,
        history_api.gettransactionlistfrompending,
        send_api.deploycontract,
        send_api.getsignweight,
    ),
}
_SERVICES = {"wallet": _FULL, "walletsolidity": _SOLID}

# These read no field, so an empty body will do.
_NO_FIELDS = {
    "getbandwidthprices",
    "getblock",
    "getchainparameters",
    "getenergyprices",
    "getnextmaintenancetime",
    "getnodeinfo",
    "getnowblock",
    "getpendingsize",
    "gettransactionlistfrompending",
    "listwitnesses",
}
_INT32_FIELDS = {"id", "Permission_id", "version"}


class HttpReply(NamedTuple):
    status: int
    content_type: str
    body: bytes


def error_page(status: int, reason: str) -> HttpReply:
    return HttpReply(status, "text/html", f"<html><body><h2>HTTP ERROR {status} {reason}</h2></body></html>\n".encode())


def _json(document: object, status: int = 200) -> HttpReply:
    return HttpReply(status, "application/json", b"" if document is None else json.dumps(document).encode() + b"\n")


def handle(sandbox: Sandbox, method: str, path_and_query: str, body: bytes) -> HttpReply:
    if len(body) > MAX_BODY_BYTES:
        return error_page(413, "Payload Too Large")
    path, _, query = path_and_query.partition("?")
    match method, [unquote(part) for part in path.strip("/").split("/")]:
        case "GET" | "POST", [service, name] if name in _SERVICES.get(service, ()):
            return _json(_wallet(sandbox, service, name, dict(parse_qsl(query)), body if method == "POST" else None))
        case "POST", ["jsonrpc"]:
            with sandbox.session() as store:
                return _json(jsonrpc.answer(NodeRequest(store, {}, sandbox.now_ms(), solid=False), body))
        case "GET", ["providers", name, "offers"] if name in PROVIDER_NAMES:
            with sandbox.session() as store:
                return _json(providers.offers(store, name))
        case "POST", ["providers", name, *route] if name in PROVIDER_NAMES and "/".join(route) in _SELLING:
            return _sell(sandbox, name, "/".join(route), body)
        case "GET", ["providers", name, "orders", *client_order_id] if name in PROVIDER_NAMES:
            with sandbox.session() as store:
                order = store.order(name, "/".join(client_order_id))
            return _json(providers.show(order)) if order else _json({"error": "there is no such order"}, 404)
        case "GET", _:
            return error_page(404, "Not Found")
    return error_page(405, "This HTTP method is not supported by this URL")


def _wallet(sandbox: Sandbox, service: str, name: str, query: Mapping[str, str], body: bytes | None) -> object:
    """A node reports every bad request with the status 200."""
    try:
        fields = query if body is None or (not body and name in _NO_FIELDS) else _fields(body)
        with sandbox.session(write=name in _WRITERS) as store:
            request = NodeRequest(store, fields, sandbox.now_ms(), solid=service == "walletsolidity")
            document = _SERVICES[service][name](request)
    except JavaError as error:
        return {"Error": str(error)}
    return _quote_integers(document) if body is None and query.get("int64_as_string") == "true" else document


def _fields(body: bytes) -> Mapping[str, Any]:
    try:
        fields = json.loads(body or b"null")
    except (ValueError, RecursionError) as error:
        raise JavaError(str(error), "org.tron.json.JSONException") from None
    if not isinstance(fields, dict):
        raise JavaError('Expected "{".')
    return fields


def _quote_integers(document: Any) -> Any:
    if isinstance(document, dict):
        return {key: value if key in _INT32_FIELDS else _quote_integers(value) for key, value in document.items()}
    if isinstance(document, list):
        return list(map(_quote_integers, document))
    return str(document) if type(document) is int else document


_SELLING: Mapping[str, tuple[type[BaseModel], Callable[..., object]]] = {
    "orders": (providers.SellerRequest, lambda *order: providers.show(providers.place(*order))),
    "batches": (providers.SellerBatch, providers.place_batch),
    "batches/find": (providers.SellerQuestion, providers.find_batch),
}


def _sell(sandbox: Sandbox, provider: str, route: str, body: bytes) -> HttpReply:
    shape, answer = _SELLING[route]
    try:
        request = shape.model_validate_json(body)
        with sandbox.session(write=answer is not providers.find_batch) as store:
            return _json(answer(store, provider, request))
    except ValidationError as error:
        causes = (f"{'.'.join(map(str, found['loc'])) or 'body'}: {found['msg']}" for found in error.errors())
        return _json({"error": "; ".join(causes)}, 400)
    except providers.OrderRefused as error:
        return _json({"error": str(error)}, 400)


class SandboxTransport(httpx2.AsyncBaseTransport):
    """Answers whatever the host in the URL is. Closing it leaves the sandbox open."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        # Requests take turns anyway, and must not fill the loop's own executor while they wait.
        self._worker = ThreadPoolExecutor(1, "sandbox")

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        target, body = request.url.raw_path.decode(), await request.aread()
        reply = await asyncio.get_running_loop().run_in_executor(
            self._worker, handle, self._sandbox, request.method, target, body
        )
        return httpx2.Response(reply.status, headers={"Content-Type": reply.content_type}, content=reply.body)

"""Faults that need more than a canned reply: a clock that jumps, and a node that lags. Hooks are for the Proxy."""

import json
import time

from tests.support.proxy import Reply
from tronplan.sandbox import account_api, call_api, history_api, jsonrpc
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.request import NodeRequest
from tronplan.tron.transaction import Transaction


class JumpingSandbox(Sandbox):
    def __init__(self, path, block_time_seconds):
        self._ahead_seconds = 0
        super().__init__(path, block_time_seconds=block_time_seconds, clock=lambda: time.time() + self._ahead_seconds)

    def skip(self, seconds):
        """So much time passes at once, and every slot in it is missed."""
        self.miss_slots(round(seconds / self.block_time_seconds))
        self._ahead_seconds += seconds


def transaction_of(request):
    return Transaction.decode(bytes.fromhex(request.json["transaction"]))


def broadcast_reply(request, code, message=""):
    """A node's answer to a broadcast that it has not necessarily acted on."""
    txid = transaction_of(request).txid.hex()
    return Reply.of({"result": code == "SUCCESS", "code": code, "message": message, "txid": txid})


def swallow(request):
    """Admitted to a pool, and dropped from it."""
    return broadcast_reply(request, "SUCCESS")


def dissenting(request):
    """A node with no receipts. Asked what a solidified block holds, it shows another block, which is empty."""
    if "gettransactioninfo" in request.path:
        return Reply.of([] if request.path.endswith("blocknum") else {})
    if not request.path.endswith("solidity/getblock"):
        return request.forward()
    block = request.forward().json
    if block.pop("transactions", None):
        block["blockID"] = block["blockID"][:16] + "ab" * 24
    return Reply.of(block)


def lagging(sandbox):
    """A hook that reads from a node which has got only as far as the solidified block, and has solidified less."""

    def hook(request):
        service, _, name = request.path.strip("/").partition("/")
        if service == "walletsolidity":
            is_head = name == "getblock" and "id_or_num" not in request.json
            return request.forward() if is_head else Reply.of({})
        modules = (account_api, call_api, history_api)
        endpoint = next((getattr(module, name) for module in modules if hasattr(module, name)), None)
        if endpoint is None and service != "jsonrpc":
            return request.forward()
        with sandbox.session() as store:
            old = NodeRequest(store, request.json if endpoint else {}, sandbox.now_ms(), solid=True)
            return Reply(json.dumps(endpoint(old) if endpoint else jsonrpc.answer(old, request.body)).encode())

    return hook

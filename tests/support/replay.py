"""A node that answers from the state of one recording, as java-tron did just before the recorded plan was sent."""

import tomli_w

from tests.support.proxy import Proxy, Reply
from tests.support.recorded_state import shared

NO_DRY_RUNS = {"result": {"code": "CONTRACT_VALIDATE_ERROR", "message": b"this node does not support constant".hex()}}


class ReplayingNode(Proxy):
    """It refuses dry runs, so every figure is the product's own. Set `state` to replay another recording."""

    def __init__(self, state=None):
        super().__init__(None)
        self.state = state
        self.on("", self._answer)

    def config(self):
        network = {"full_node": self.url, "router": shared()["router"], "tokens": shared()["tokens"]}
        return {"network": "recording", "networks": {"recording": network}}

    def config_text(self):
        return tomli_w.dumps(self.config())

    def _answer(self, request):
        if request.path == "/jsonrpc":
            results = ((call["id"], getattr(self, call["method"])(*call["params"])) for call in request.json)
            return Reply.of([{"jsonrpc": "2.0", "id": number, "result": result} for number, result in results])
        return Reply.of(getattr(self, request.path.rpartition("/")[2])(**request.json))

    def getblock(self, id_or_num=None, detail=False):
        blocks = {str(_number(block)): block for block in (shared()["genesis"], self.state["head"])}
        return self.state["head"] if id_or_num is None else blocks.get(id_or_num, {})

    def getaccount(self, address):
        return self.state["accounts"].get(address, {})

    def getaccountresource(self, address):
        return self.state["resources"][address] if self.getaccount(address) else {}

    def getReward(self, address):
        return self.state["rewards"][address]

    def getdelegatedresourcev2(self, fromAddress, toAddress):
        return self.state["delegations"][fromAddress + toAddress]

    def getcontractinfo(self, value):
        return shared()["contracts"].get(value, {})

    def getchainparameters(self):
        return shared()["parameters"]

    def getnextmaintenancetime(self):
        return shared()["next_maintenance"]

    def triggerconstantcontract(self, **_):
        return NO_DRY_RUNS

    def eth_blockNumber(self):
        return hex(_number(self.state["head"]))

    def eth_getBalance(self, address, _):
        return hex(self.getaccount(_tron_hex(address)).get("balance", 0))

    def eth_getCode(self, address, _):
        return "0x" + self.getcontractinfo(_tron_hex(address)).get("runtimecode", "")

    def eth_getStorageAt(self, address, slot, _):
        value = self.state["storage"].get(_tron_hex(address), {}).get(hex(int(slot, 16)), "0")
        return "0x" + int(value, 16).to_bytes(32).hex()


def _number(block):
    return block["block_header"]["raw_data"].get("number", 0)


def _tron_hex(address):
    return "41" + address[-40:]

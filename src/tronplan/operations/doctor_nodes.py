"""The doctor's checks of a network's URLs. Each is asked alone, so that a sound one does not hide another's fault."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Literal

import httpx2

from tronplan.config.loading import Config
from tronplan.config.networks import CHAIN_IDS, EMBEDDED_URL, TRONGRID_RATE_WITHOUT_KEY
from tronplan.errors import NodeUnavailable
from tronplan.node import jsonrpc
from tronplan.node.api import Call, JsonRpcOff, Node
from tronplan.node.clocks import time_gap
from tronplan.node.endpoint import Endpoint
from tronplan.runtime.nodes import TRONGRID_VARIABLE, is_trongrid
from tronplan.tron.address import ZERO_ADDRESS

Health = Literal["ok", "unused", "warning", "error"]
Finding = tuple[Health, str]

STALE_HEAD_SECONDS = 60
STALE_SOLID_BLOCKS = 100  # Mainnet's solidified block trails by 19.


class NodeChecks:
    def __init__(self, config: Config, node: Node) -> None:
        self._config, self._node = config, node
        self._chain_ids: dict[Endpoint, int] = {}  # Of the full nodes that have answered.
        self._chain_id: int | None = None

    def full_nodes(self) -> dict[str, Awaitable[Finding]]:
        return _numbered("node", self._node.full.endpoints, self._full_node)

    async def settle_chain_id(self) -> int | None:
        """That of the nodes which plans would use. None if there is none."""
        if len(self._node.full.endpoints) == 1:
            self._chain_id = next(iter(self._chain_ids.values()), None)
        elif self._chain_ids:
            with suppress(NodeUnavailable):
                self._chain_id = int.from_bytes((await self._node.genesis_id())[-4:])
        return self._chain_id

    def services(self) -> dict[str, Awaitable[Finding]]:
        return (
            _numbered("reads", self._node.full.endpoints, self._reads)
            | _numbered("solidity node", self._node.solid.endpoints, self._solidity_node)
            | _numbered("JSON-RPC", self._node.json_rpc.endpoints, self._json_rpc)
        )

    async def _full_node(self, endpoint: Endpoint) -> Finding:
        node = Node([endpoint], [endpoint], [endpoint])
        genesis_id, head, parameters = await asyncio.gather(node.genesis_id(), node.head(), node.parameters())
        chain_id = self._chain_ids[endpoint] = int.from_bytes(genesis_id[-4:])
        if CHAIN_IDS.get(name := self._config.settings.network, chain_id) != chain_id:
            return "error", f"Its chain id is {chain_id:#x}, and that of {name} is {CHAIN_IDS[name]:#x}."
        # The rest of a URL may hold a key.
        where = "in this process" if endpoint.url == EMBEDDED_URL else httpx2.URL(endpoint.url).host
        found = f"{where}, block {head.number:,}, energy burns at {parameters['getEnergyFee']} sun"
        if gap := await time_gap(node, head, STALE_HEAD_SECONDS * 1000):
            return "warning", f"{found}. {gap.sentences}"
        is_slow = endpoint.transport.pacer.most_per_second == TRONGRID_RATE_WITHOUT_KEY
        if is_trongrid(endpoint.url) and is_slow and not self._config.secret(TRONGRID_VARIABLE):
            return "warning", f"{found}. Without {TRONGRID_VARIABLE}, it allows only about 3 requests a second."
        return "ok", found

    async def _reads(self, endpoint: Endpoint) -> Finding:
        """A vendor may close any one method, so each that a simulation or a run needs is asked once."""
        if endpoint not in self._chain_ids:
            return "unused", "The node does not answer."
        if (chain_id := self._chain_ids[endpoint]) != self._chain_id:
            return "error", f"Its chain id is {chain_id:#x}, and that of the nodes in use is {self._chain_id:#x}."
        node = Node([endpoint], [endpoint], [endpoint])
        head = await node.head()
        await asyncio.gather(
            node.next_maintenance_ms(),
            node.account(head.producer),
            node.resources(head.producer),
            node.contract(ZERO_ADDRESS),
            node.block_contents(head.number),
            node.receipt(bytes(32)),
        )
        if (await node.dry_run(Call(head.producer, ZERO_ADDRESS, b""))).outcome == "unsupported":
            return "warning", "It makes no dry runs, so nothing checks our figures. Set vm.supportConstant on the node."
        return "ok", "accounts, contracts, blocks, receipts and dry runs"

    async def _solidity_node(self, endpoint: Endpoint) -> Finding:
        alone = Node([endpoint], [endpoint], [endpoint])
        solid, head = await asyncio.gather(alone.head(solid=True), self._node.head())
        twin = await self._node.block(solid.number)
        if twin and twin.id != solid.id:
            return "error", f"Its block {solid.number:,} is not the full node's: they are on different chains."
        lag = head.number - solid.number
        if abs(lag) > STALE_SOLID_BLOCKS:
            return "warning", f"It is at block {solid.number:,} and the full node at {head.number:,}."
        return "ok", f"{max(0, lag)} blocks behind the head"

    async def _json_rpc(self, endpoint: Endpoint) -> Finding:
        full = self._node.full  # Its own full node tells one that is switched off from one that is down.
        own = next((each for each in full.endpoints if each.host == endpoint.host), full.preferred)
        alone = Node([own], [endpoint], [endpoint])
        nobody = f"0x{0:040x}"
        reads = [(method, [nobody, "latest"]) for method in ("eth_getBalance", "eth_getCode")]
        try:
            chain_id, *_ = await alone.rpc([jsonrpc.CHAIN_ID, jsonrpc.HEIGHT, *reads])
        except JsonRpcOff:
            return "warning", (
                "It is off, so contract calls cannot be simulated exactly. "
                "Set node.jsonrpc.httpFullNodeEnable on the node, and json_rpc here."
            )
        if int(chain_id, 16) != self._chain_id:
            return "error", f"Its chain id is {chain_id}, which is not the full node's."
        await jsonrpc.find_size(endpoint, jsonrpc.MAX_BATCH)
        if (size := jsonrpc.batch_size(endpoint)) == 1:
            return "warning", "It takes no batches, so a simulation makes a request for each value that it reads."
        return "ok", f"on the same chain, in batches of {size}"


def _numbered(
    name: str, endpoints: Sequence[Endpoint], check: Callable[[Endpoint], Awaitable[Finding]]
) -> dict[str, Awaitable[Finding]]:
    return {name if n == 1 else f"{name} {n}": check(endpoint) for n, endpoint in enumerate(endpoints, 1)}

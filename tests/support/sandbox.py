"""A view of a chain for tests, over HTTP alone: what it reports is what any client of the node would see."""

import itertools
import time
from contextlib import ExitStack
from dataclasses import dataclass

import eth_abi
import eth_abi.grammar
import httpx2

from tronplan.config.sandbox_accounts import MARKET_MAKER, ROUTER, USDT, V3_ROUTER, WTRX, account_key
from tronplan.node import decode
from tronplan.sandbox import protojson
from tronplan.sandbox.chain import Sandbox
from tronplan.sandbox.server import SandboxServer
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import ZERO_ADDRESS, Address
from tronplan.tron.chain import Receipt
from tronplan.tron.crypto import address_of_key, keccak, sign
from tronplan.tron.transaction import TYPE_NUMBERS, Transaction, call, transfer

FEE_LIMIT = 1_000_000_000
WAIT_SECONDS = 60


class BroadcastRefused(AssertionError):
    pass


@dataclass(frozen=True)
class Sent:
    """A transaction in a block."""

    transaction: Transaction
    receipt: Receipt


def address_of(key):
    return Address(address_of_key(key))


def permission_update(account, threshold, signers, *, types=None):
    """`threshold` of these addresses sign for the account, as its owner and as the active permission 2.

    The active one allows the operations in `types`: by default all, but for changing permissions.
    """
    kinds = types or set(TYPE_NUMBERS) - {wire.AccountPermissionUpdateContract}
    operations = sum(1 << TYPE_NUMBERS[kind] for kind in kinds).to_bytes(32, "little")
    shared = {"threshold": threshold, "keys": [wire.Key(address=signer, weight=1) for signer in signers]}
    return wire.AccountPermissionUpdateContract(
        owner_address=account,
        owner=wire.Permission(type="Owner", permission_name="owner", **shared),
        actives=[wire.Permission(type="Active", permission_name="active", operations=operations, **shared)],
    )


def calldata(signature, *arguments):
    """`calldata("transfer(address,uint256)", to, 5)`; an Address may stand anywhere among the arguments."""

    def plain(value):
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return bytes(value[1:]) if isinstance(value, Address) else value

    types = signature[signature.index("(") :]
    encoded = eth_abi.encode([part.to_type_str() for part in _components(types)], plain(arguments))
    return keccak(signature.encode())[:4] + encoded


def _components(types):
    return eth_abi.grammar.parse(types).components if types != "()" else ()


class Chain:
    def __init__(self, url):
        self.url = url
        self.http = httpx2.Client(base_url=url, timeout=WAIT_SECONDS, trust_env=False, verify=False)
        self._timestamps = itertools.count(time.time_ns() // 1_000_000)  # So that equal transactions differ in txID.

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.http.close()

    def post(self, path, **fields):
        """`post("/wallet/getaccount", address=a)`; bytes go as hex."""
        body = {name: value.hex() if isinstance(value, bytes) else value for name, value in fields.items()}
        return self.http.post(path, json=body).raise_for_status().json()

    def head(self, service="wallet"):
        return decode.block(self.post(f"/{service}/getblock"))

    def wait_until(self, condition, what):
        """The first true value that `condition` gives."""
        start = time.monotonic()
        while not (value := condition()):
            waited = time.monotonic() - start
            assert waited < WAIT_SECONDS, f"gave up waiting for {what}"
            time.sleep(min(0.1, 0.02 + waited / 10))
        return value

    def wait_blocks(self, count):
        number = self.head().number + count
        self.wait_until(lambda: self.head().number >= number, f"block {number}")

    def trx_balance(self, address):
        return self.post("/wallet/getaccount", address=address).get("balance", 0)

    def token_balance(self, token, address):
        return int.from_bytes(self.read(token, "balanceOf(address)", address))

    def energy(self, address):
        """The staked and rented energy that it has left."""
        resources = self.post("/wallet/getaccountresource", address=address)
        return resources.get("EnergyLimit", 0) - resources.get("EnergyUsed", 0)

    def read(self, contract, signature, *arguments):
        """The bytes that a constant call returns."""
        data = calldata(signature, *arguments)
        reply = self.post(
            "/wallet/triggerconstantcontract", owner_address=ZERO_ADDRESS, contract_address=contract, data=data
        )
        assert reply["result"] == {"result": True}, reply
        return bytes.fromhex(reply["constant_result"][0])

    def sign(self, key, operation, *, fee_limit=FEE_LIMIT, **fields):
        """`key` may be a list of keys. `fields` replace or add to the arguments of Transaction.build."""
        runs_code = isinstance(operation, wire.TriggerSmartContract | wire.CreateSmartContract)
        defaults = {
            "reference_block_id": self.head("walletsolidity").id,
            "expiration_ms": self.head().time_ms + 600_000,
            "timestamp_ms": next(self._timestamps),
            "fee_limit_sun": fee_limit if runs_code else 0,
        }
        transaction = Transaction.build(operation, **defaults | fields)
        return transaction.signed_with([sign(k, transaction.txid) for k in (key if isinstance(key, list) else [key])])

    def broadcast(self, transaction):
        """The node's reply, whatever it is."""
        return self.post("/wallet/broadcasthex", transaction=transaction.encode())

    def receipt(self, txid, service="wallet"):
        """None until it is in a block. `txid` is bytes or hex."""
        reply = self.post(f"/{service}/gettransactioninfobyid", value=txid)
        return decode.receipt(reply) if reply else None

    def send(self, key, operation, *, fee_limit=FEE_LIMIT, **fields):
        """Signs, broadcasts and waits for the Receipt, which may be that of a failed call."""
        transaction = self.sign(key, operation, fee_limit=fee_limit, **fields)
        reply = self.broadcast(transaction)
        if not reply["result"]:
            raise BroadcastRefused(f"{reply['code']}: {reply['message']}")
        return self.wait_until(lambda: self.receipt(transaction.txid), f"the receipt of {transaction.txid.hex()}")

    def pay(self, key, to, amount_sun):
        return self.send(key, transfer(address_of(key), to, amount_sun))

    def require_signatures(self, key, threshold, signers, *, types=None):
        """Makes the key's account M-of-N, for 100 TRX: see `permission_update`."""
        return self.send(key, permission_update(address_of(key), threshold, signers, types=types))

    def call(self, key, contract, signature, *arguments, value=0):
        """Sends a call that must succeed."""
        receipt = self.send(key, call(address_of(key), contract, calldata(signature, *arguments), value))
        assert receipt.succeeded, receipt
        return receipt

    def deploy(self, key, bytecode, abi=(), **settings):
        """The new contract's address. `abi` is as solc writes it, and `settings` are fields of SmartContract."""
        owner = address_of(key)
        contract = wire.SmartContract(
            origin_address=owner,
            bytecode=bytes.fromhex(bytecode) if isinstance(bytecode, str) else bytecode,
            abi=protojson.read_abi(abi),
            **{"consume_user_resource_percent": 100, "origin_energy_limit": 10_000_000} | settings,
        )
        receipt = self.send(key, wire.CreateSmartContract(owner_address=owner, new_contract=contract))
        assert receipt.succeeded, receipt
        return receipt.contract_address

    def swap(self, from_token, to_token, amount):
        """The market maker trades at any price, which moves V2's pools, and V3's main one at least as far."""
        if {from_token, to_token} == {"TRX", USDT}:
            self.swap_on_v3(from_token, to_token, 500, 20 * amount)
        return self.swap_on_v2(from_token, to_token, amount)

    def swap_on_v3(self, from_token, to_token, fee, amount):
        key, signature = account_key(MARKET_MAKER), "exactInput((bytes,address,uint256,uint256,uint256))"
        first, last = (WTRX if token == "TRX" else token for token in (from_token, to_token))
        if from_token != "TRX":
            self.call(key, first, "approve(address,uint256)", V3_ROUTER, amount)
        trade = (first[1:] + fee.to_bytes(3) + last[1:], address_of(key), 2**40, amount, 0)
        return self.call(key, V3_ROUTER, signature, trade, value=amount if from_token == "TRX" else 0)

    def swap_on_v2(self, from_token, to_token, amount):
        """A token is an Address or "TRX"."""
        key = account_key(MARKET_MAKER)
        ends = [WTRX if token == "TRX" else token for token in (from_token, to_token)]
        tail = (0, ends if WTRX in ends else [ends[0], WTRX, ends[1]], address_of(key), 2**40)
        if from_token == "TRX":
            return self.call(
                key, ROUTER, "swapExactETHForTokens(uint256,address[],address,uint256)", *tail, value=amount
            )
        if int.from_bytes(self.read(from_token, "allowance(address,address)", address_of(key), ROUTER)) < amount:
            self.call(key, from_token, "approve(address,uint256)", ROUTER, 2**256 - 1)
        name = "swapExactTokensForETH" if to_token == "TRX" else "swapExactTokensForTokens"
        return self.call(key, ROUTER, f"{name}(uint256,uint256,address[],address,uint256)", amount, *tail)

    def transactions_from(self, address):
        """All that it has sent and that is in a block, oldest first, found by reading every block."""
        found = []
        for start in range(1, self.head().number + 1, 100):
            for block in self.post("/wallet/getblockbylimitnext", startNum=start, endNum=start + 100).get("block", ()):
                for shown in block.get("transactions", ()):
                    signatures = tuple(map(bytes.fromhex, shown["signature"]))
                    transaction = Transaction(bytes.fromhex(shown["raw_data_hex"]), signatures)
                    if transaction.owner == address:
                        found.append(Sent(transaction, self.receipt(transaction.txid)))
        return found


class SteppedChain(Chain):
    """A sandbox of its own on a port, whose clock moves only when a test mines or waits."""

    def __init__(self, path, block_time_seconds=3):
        self.now = float(int(time.time()))
        self.block_time_seconds = block_time_seconds
        self._stack = ExitStack()
        sandbox = Sandbox(path, block_time_seconds=block_time_seconds, clock=lambda: self.now)
        self.sandbox = self._stack.enter_context(sandbox)
        super().__init__(self._stack.enter_context(SandboxServer(sandbox)).url)

    def close(self):
        super().close()
        self._stack.close()

    def mine(self, slots=1):
        self.now += slots * self.block_time_seconds

    def wait_until(self, condition, what):
        for _ in range(200):
            if value := condition():
                return value
            self.mine()
        raise AssertionError(f"gave up waiting for {what}")

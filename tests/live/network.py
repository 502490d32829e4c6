"""A private java-tron network with our contracts on it, and wallets that are used once."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import eth_abi

from tests.support.bytecode import init_code
from tests.support.sandbox import Chain, address_of
from tronplan.node import decode
from tronplan.sandbox.contracts import compiled
from tronplan.tron import transaction
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address

TRX = USDT = 10**6
USDD = 10**18


def together(*jobs):
    """So that their transactions share a block."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(lambda job: job(), jobs))


@dataclass(frozen=True)
class Wallet:
    key: bytes

    @property
    def address(self):
        return address_of(self.key)


class LiveChain(Chain):
    """java-tron serves its solidified state on a port of its own."""

    def __init__(self, full_node, solidity_node):
        super().__init__(full_node)
        self._solidity_node = solidity_node.rstrip("/")
        self.parameters = decode.parameters(self.post("/wallet/getchainparameters"))

    def post(self, path, **fields):
        return super().post(self._solidity_node + path if path.startswith("/walletsolidity") else path, **fields)

    def chain_id(self):
        return int.from_bytes(decode.block(self.post("/wallet/getblock", id_or_num="0")).id[-4:])

    def transactions_of(self, owners, since_block):
        """The type, fields and receipt of each, in the chain's order."""
        for number in range(since_block, self.head().number + 1):
            for sent in self.post("/wallet/getblockbynum", num=number).get("transactions", ()):
                contract = sent["raw_data"]["contract"][0]
                if Address.from_hex(contract["parameter"]["value"]["owner_address"]) in owners:
                    yield contract["type"], contract["parameter"]["value"], self.receipt(sent["txID"])

    def transaction_count(self, owner, since_block):
        return len(list(self.transactions_of([owner], since_block)))


class Network:
    def __init__(self, chain, bank_key, urls):
        self.chain, self.bank, self._urls = chain, Wallet(bank_key), urls
        self.usdt, self.usdd, self.wtrx, self.factory = together(
            lambda: self.deploy("Token", "USDT", 6, 10**9 * USDT, False),
            lambda: self.deploy("Token", "USDD", 18, 10**9 * USDD, True),
            lambda: self.deploy("WrappedTrx"),
            lambda: self.deploy("Factory"),
        )
        self.router, self.vault, _ = together(
            lambda: self.deploy("Router", self.factory, self.wtrx),
            lambda: self.deploy("Vault", self.usdt),
            lambda: self.as_bank(self.wtrx, "deposit()", value=2_000_000 * TRX),
        )
        together(lambda: self._open_pool(self.usdt, 300_000 * USDT), lambda: self._open_pool(self.usdd, 300_000 * USDD))

    def _open_pool(self, token, amount):
        created = self.as_bank(self.factory, "createPair(address,address)", token, self.wtrx)
        pool = Address.from_word(int.from_bytes(created.return_data))
        together(
            lambda: self.as_bank(token, "transfer(address,uint256)", pool, amount),
            lambda: self.as_bank(self.wtrx, "transfer(address,uint256)", pool, 1_000_000 * TRX),
        )
        self.as_bank(pool, "sync()")

    def as_bank(self, contract, signature, *arguments, value=0):
        return self.chain.call(self.bank.key, contract, signature, *arguments, value=value)

    def deploy(self, name, *arguments, **settings):
        """One of the sandbox's contracts."""
        built = compiled()[name]
        types = [given["type"] for entry in built.abi if entry["type"] == "constructor" for given in entry["inputs"]]
        values = [bytes(value[1:]) if isinstance(value, Address) else value for value in arguments]
        code = bytes.fromhex(built.creation_code) + eth_abi.encode(types, values)
        return self.chain.deploy(self.bank.key, code, built.abi, **settings)

    def deploy_code(self, runtime):
        return self.chain.deploy(self.bank.key, init_code(runtime))

    def wallet(self):
        """A new one, with 10,000 TRX and 1,000 USDT."""
        wallet = Wallet(secrets.token_bytes(32))
        together(
            lambda: self.chain.pay(self.bank.key, wallet.address, 10_000 * TRX),
            lambda: self.as_bank(self.usdt, "transfer(address,uint256)", wallet.address, 1_000 * USDT),
        )
        return wallet

    def stake(self, wallet, resource, stake_trx):
        self.chain.pay(self.bank.key, wallet.address, (stake_trx + 10) * TRX)  # The rest is for fees.
        code = transaction.resource_code(resource)
        freeze = wire.FreezeBalanceV2Contract(
            owner_address=wallet.address, frozen_balance=stake_trx * TRX, resource=code
        )
        self.chain.send(wallet.key, freeze)

    def delegate(self, receiver, resource, stake_trx):
        self.chain.send(self.bank.key, transaction.delegate(self.bank.address, receiver, resource, stake_trx * TRX))

    def let_sign_for(self, wallet, operator):
        """Makes `operator` the wallet's only key. Its permission 2 may pay TRX and call contracts."""
        types = (wire.TransferContract, wire.TriggerSmartContract)
        self.chain.require_signatures(wallet.key, 1, [operator], types=types)

    def config(self, **changes):
        tokens = {"USDT": str(self.usdt), "USDD": str(self.usdd), "WTRX": str(self.wtrx)}
        network = self._urls | {"router": str(self.router), "tokens": tokens} | changes
        return {"network": "live", "networks": {"live": network}}

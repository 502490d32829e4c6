"""Delivery by real delegation, through a node's HTTP API."""

import itertools
import time

import httpx2

from tronplan.tron.address import Address
from tronplan.tron.amounts import SUN_PER_TRX, ceil_div
from tronplan.tron.crypto import address_of_key, sha256, sign
from tronplan.tron.transaction import Transaction, delegate, undelegate

STAKER_KEY = sha256(b"tronplan sandbox 5")
_POOLS = {"energy": ("TotalEnergyWeight", "TotalEnergyLimit"), "bandwidth": ("TotalNetWeight", "TotalNetLimit")}
_serial = itertools.count()


class Staker:
    def __init__(self, node_url, key=STAKER_KEY):
        self.address = Address(address_of_key(key))
        self._key = key
        self._node = httpx2.Client(base_url=node_url, trust_env=False, verify=False)

    def close(self):
        self._node.close()

    def knows(self, receiver):
        return bool(self._ask("getaccount", address=receiver, visible=True))

    def delegate(self, receiver, resource, amount):
        """Returns the transaction's id and the sun that it delegates."""
        totals = self._ask("getaccountresource", address=str(self.address), visible=True)
        weight, limit = (totals[name] for name in _POOLS[resource])
        stake_sun = ceil_div(amount * weight + 1, limit) * SUN_PER_TRX
        return self._send(delegate(self.address, Address.parse(receiver), resource, stake_sun)), stake_sun

    def undelegate(self, receiver, resource, stake_sun):
        self._send(undelegate(self.address, Address.parse(receiver), resource, stake_sun))

    def _send(self, operation):
        head, solid = self._ask("getnowblock"), self._node.post("/walletsolidity/getnowblock").json()
        transaction = Transaction.build(
            operation,
            reference_block_id=bytes.fromhex(solid["blockID"]),  # So that it can land again after a fork.
            expiration_ms=head["block_header"]["raw_data"]["timestamp"] + 600_000,
            timestamp_ms=int(time.time() * 1000) + next(_serial),  # Two equal orders must not share an id.
        )
        signed = transaction.signed_with([sign(self._key, transaction.txid)])
        answer = self._ask("broadcasthex", transaction=signed.encode().hex())
        assert answer.get("result"), answer
        return transaction.txid.hex()

    def _ask(self, method, **fields):
        return self._node.post(f"/wallet/{method}", json=fields).json()

"""Wallets that outlast a run of the tests, since a reward takes two maintenances and an unstake 14 days."""

from tests.live.network import TRX, Wallet
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.crypto import sha256

COUNT = 8


def aged_wallets(bank_key):
    return [Wallet(sha256(bank_key + f"aged {number}".encode())) for number in range(COUNT)]


def producers(chain):
    return [bytes.fromhex(each["address"]) for each in chain.post("/wallet/listwitnesses")["witnesses"]]


def sow(chain, bank_key, wallet):
    """It stakes, votes and unstakes, for a later run to claim and withdraw."""
    owner = wallet.address
    chain.pay(bank_key, owner, 1_000 * TRX)
    votes = [{"vote_address": producers(chain)[0], "vote_count": 500}]
    for operation in (
        wire.FreezeBalanceV2Contract(owner_address=owner, frozen_balance=900 * TRX, resource=wire.ENERGY),
        wire.VoteWitnessContract(owner_address=owner, votes=votes),
        wire.UnfreezeBalanceV2Contract(owner_address=owner, unfreeze_balance=300_000_001, resource=wire.ENERGY),
    ):
        chain.send(wallet.key, operation)

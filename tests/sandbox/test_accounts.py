"""Making accounts, changing who signs for them, and what their votes earn."""

import sqlite3

import pytest

from tests.support.sandbox import BroadcastRefused, SteppedChain, permission_update
from tronplan.config.sandbox_accounts import PRODUCERS, STAKER, account_address, account_key
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.transaction import create_account, transfer

TRX = 1_000_000
KEY, ME, NEW = account_key(0), account_address(0), account_address(3)
KEYS, SIGNERS = [account_key(n) for n in (6, 7, 8)], [account_address(n) for n in (6, 7, 8)]


def test_an_account_made_two_of_three_takes_any_two_of_its_keys_and_no_other(stepped):
    before_sun = stepped.trx_balance(ME)
    assert stepped.require_signatures(KEY, 2, SIGNERS, types=[wire.TransferContract]).fee_sun == 100 * TRX
    assert stepped.trx_balance(ME) == before_sun - 100 * TRX

    pay, claim = transfer(ME, SIGNERS[0], 1), wire.WithdrawBalanceContract(owner_address=ME)
    for keys, operation, refusal in (
        (KEYS[:1], pay, "sig error"),
        ([*KEYS[:2], KEY], pay, "not contained of permission"),
        (KEYS[:2], claim, "Permission denied"),
    ):
        with pytest.raises(BroadcastRefused, match=refusal):
            stepped.send(keys, operation, permission_id=2)
    receipt = stepped.send(KEYS[:0:-1], pay, permission_id=2)
    assert receipt.fee_sun - receipt.net_fee_sun == TRX


def test_a_permission_that_its_keys_cannot_reach_or_that_cannot_be_paid_for_is_refused(stepped):
    stepped.pay(KEY, NEW, 99 * TRX)
    with pytest.raises(BroadcastRefused, match="should not be less than threshold in permission Owner"):
        stepped.send(KEY, permission_update(ME, 4, SIGNERS))
    with pytest.raises(BroadcastRefused, match="CONTRACT_EXE_ERROR"):
        stepped.require_signatures(account_key(3), 2, SIGNERS)


def test_an_account_is_created_once(stepped):
    assert stepped.send(KEY, create_account(ME, NEW)).fee_sun == 1_100_000
    assert stepped.post("/wallet/getaccount", address=NEW)["owner_permission"]["keys"][0]["address"] == NEW.hex()
    with pytest.raises(BroadcastRefused, match="Account has existed"):
        stepped.send(KEY, create_account(ME, NEW))


def test_votes_earn_at_each_maintenance(stepped):
    staker = account_address(STAKER)
    votes = [{"vote_address": PRODUCERS[1], "vote_count": 1_000}]
    stepped.send(account_key(STAKER), wire.VoteWitnessContract(owner_address=staker, votes=votes))
    assert stepped.post("/wallet/getReward", address=staker) == {"reward": 5_000 * TRX}

    stepped.now += 86_400

    assert stepped.post("/wallet/getReward", address=staker) == {"reward": 5_000 * TRX + 4 * 30_000}
    assert {"address": PRODUCERS[1].hex(), "voteCount": 1_000} in stepped.post("/wallet/listwitnesses")["witnesses"]


def test_a_chain_that_was_begun_without_producers_gains_them(tmp_path):
    SteppedChain(tmp_path / "chain.db").close()
    database = sqlite3.connect(tmp_path / "chain.db", isolation_level=None)
    database.execute("DELETE FROM state WHERE kind = 'rewards' OR key IN (?, ?, ?)", PRODUCERS)
    database.close()

    with SteppedChain(tmp_path / "chain.db") as chain:
        assert chain.post("/wallet/getaccount", address=PRODUCERS[2])["is_witness"]

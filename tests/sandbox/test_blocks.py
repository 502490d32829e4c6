"""Time, the pool, solidification, and the faults that a test can cause."""

from itertools import pairwise

import pytest

from tests.support.sandbox import SteppedChain, calldata
from tronplan.config.sandbox_accounts import USDT, account_address, account_key
from tronplan.node import decode
from tronplan.tron.transaction import call, transfer
from tronplan.tvm.state import Permission

TRX = 1_000_000
KEY, ME, YOU = account_key(0), account_address(0), account_address(2)
YOURS = 10_000 * TRX


def submit(chain, operation=None, **fields):
    transaction = chain.sign(KEY, operation or transfer(ME, YOU, TRX), **fields)
    assert chain.broadcast(transaction)["result"]
    return transaction


def token_transfer():
    return call(ME, USDT, calldata("transfer(address,uint256)", YOU, 1))


def blocks(chain, start, end):
    return [decode.block(chain.post("/wallet/getblockbynum", num=number)) for number in range(start, end + 1)]


def test_a_payment_shows_when_pending_and_is_solidified_three_blocks_after_its_own(stepped):
    def seen():
        return stepped.trx_balance(YOU), stepped.post("/walletsolidity/getaccount", address=YOU)["balance"]

    txid = submit(stepped).txid
    assert (seen(), stepped.receipt(txid)) == ((YOURS + TRX, YOURS), None)
    stepped.mine(3)
    assert (seen(), stepped.receipt(txid, "walletsolidity")) == ((YOURS + TRX, YOURS), None)
    stepped.mine()
    assert seen() == (YOURS + TRX, YOURS + TRX)
    assert stepped.receipt(txid, "walletsolidity").block_number == stepped.head().number - 3


def test_a_month_idle_is_missed_slots_in_an_unbroken_chain(stepped):
    before, txid = stepped.head(), submit(stepped).txid

    stepped.now += 30 * 86_400

    head = stepped.head()
    assert (head.time_ms, head.number) == (stepped.now * 1000, before.number + 200)
    assert stepped.receipt(txid).block_number == before.number + 1
    assert all(b.parent_id == a.id and b.time_ms > a.time_ms for a, b in pairwise(blocks(stepped, 0, head.number)))


def test_fast_blocks_that_run_contracts_each_get_their_own_second_and_stay_near_the_clock(tmp_path):
    with SteppedChain(tmp_path / "sandbox.db", block_time_seconds=0.25) as chain:
        seconds, leads_ms = [], []
        for _ in range(26):
            time_ms = chain.send(KEY, token_transfer()).block_time_ms
            seconds.append(time_ms // 1000)
            leads_ms.append(time_ms - chain.now * 1000)
        assert seconds == sorted(set(seconds))
        assert 14_000 < max(leads_ms) <= 15_000
        assert chain.token_balance(USDT, YOU) == 26

        waiting = submit(chain, token_transfer())
        chain.mine()
        assert (chain.receipt(waiting.txid), chain.token_balance(USDT, YOU)) == (None, 27)
        chain.mine(70)
        assert (chain.head().time_ms, chain.token_balance(USDT, YOU)) == (chain.now * 1000, 27)


def test_a_pool_of_many_transfers_lands_in_one_block_in_order(stepped):
    sent = [submit(stepped, token_transfer()).txid for _ in range(30)]
    stepped.mine()

    landed = stepped.transactions_from(ME)
    assert [entry.transaction.txid for entry in landed] == sent
    assert {entry.receipt.block_number for entry in landed} == {stepped.head().number}
    assert [entry.receipt for entry in stepped.sandbox.transactions(ME)] == [entry.receipt for entry in landed]
    assert stepped.trx_balance(ME) == 100_000 * TRX - sum(entry.receipt.fee_sun for entry in landed)


def test_after_missed_slots_a_transaction_lands_past_its_expiration(stepped):
    head = stepped.head()
    stepped.sandbox.miss_slots(5)
    transaction = submit(stepped, expiration_ms=head.time_ms + 3_000)

    stepped.mine(5)
    assert stepped.head() == head
    stepped.mine()
    assert stepped.receipt(transaction.txid).block_time_ms == head.time_ms + 18_000


def test_a_dropped_transaction_leaves_no_trace_and_can_be_sent_again(stepped):
    transaction = submit(stepped)

    stepped.sandbox.drop_pending()

    stepped.mine()
    assert (stepped.trx_balance(YOU), stepped.receipt(transaction.txid)) == (YOURS, None)
    assert stepped.broadcast(transaction)["result"]


@pytest.mark.parametrize("keep", [False, True])
def test_a_fork_gives_other_blocks_and_rolls_the_state_back(stepped, keep):
    landed = submit(stepped)
    stepped.mine(2)
    pending = submit(stepped, transfer(ME, YOU, 7))
    head = stepped.head().number
    old = blocks(stepped, head - 2, head)

    stepped.sandbox.replace_blocks(2, keep_transactions=keep)

    assert [a.id == b.id for a, b in zip(old, blocks(stepped, head - 2, head), strict=True)] == [True, False, False]
    assert (stepped.receipt(landed.txid) is not None, stepped.trx_balance(YOU)) == (keep, YOURS + keep * TRX + 7)
    assert (
        stepped.broadcast(stepped.sign(KEY, transfer(ME, YOU, 1), reference_block_id=old[-1].id))["code"]
        == "TAPOS_ERROR"
    )
    stepped.mine()
    assert stepped.receipt(pending.txid).block_number == head + 1


def test_a_solidified_block_stays_so_and_no_fork_reaches_it(stepped):
    solid = stepped.head("walletsolidity")
    stepped.sandbox.set_solid_lag(10)
    stepped.mine(7)
    assert stepped.head("walletsolidity") == solid

    with pytest.raises(ValueError, match="from 1 to 10 blocks"):
        stepped.sandbox.replace_blocks(11)
    stepped.sandbox.set_solid_lag(0)
    assert stepped.head("walletsolidity") == stepped.head()


def test_a_pending_transaction_is_dropped_once_its_key_is_removed(stepped):
    transaction = submit(stepped)

    stepped.sandbox.set_permissions(ME, [Permission(0, 1, {YOU: 1})])

    stepped.mine()
    assert (stepped.receipt(transaction.txid), stepped.trx_balance(YOU)) == (None, YOURS)
    assert stepped.send(account_key(2), transfer(ME, YOU, 1)).succeeded


def test_one_key_cannot_sign_twice_to_reach_a_threshold(stepped):
    stepped.sandbox.set_permissions(ME, [Permission(0, 2, {ME: 1, YOU: 1})])

    reply = stepped.broadcast(stepped.sign([KEY, KEY], transfer(ME, YOU, 1)))

    assert (reply["code"], reply["message"]) == ("SIGERROR", f"Validate signature error: {ME} has signed twice!")


def test_a_changed_parameter_is_served_and_billed(stepped):
    stepped.sandbox.set_parameter("getEnergyFee", 210)

    receipt = stepped.send(KEY, token_transfer())

    assert decode.parameters(stepped.post("/wallet/getchainparameters"))["getEnergyFee"] == 210
    assert receipt.energy_fee_sun == 210 * receipt.energy_total > 0


def test_a_transaction_above_the_size_limit_is_refused(stepped):
    reply = stepped.broadcast(stepped.sign(KEY, transfer(ME, YOU, 1), memo=bytes(512_000)))
    assert reply["code"] == "TOO_BIG_TRANSACTION_ERROR"

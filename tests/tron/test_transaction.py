"""Transactions are hashed, measured and built as the chain does it."""

import json
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToDict

from tronplan.tron import transaction
from tronplan.tron.address import Address
from tronplan.tron.crypto import recover
from tronplan.tron.transaction import Transaction

PUBLIC = Path(__file__).parents[3] / "shared/vectors/public/transactions.json"
OWNER, OTHER = Address.from_word(2**159), Address.from_word(2**158)
ACTIVATION_NET_FEE_SUN = 100_000


@pytest.fixture(scope="module")
def public():
    """Each recorded transaction with its decoded form."""
    if not PUBLIC.exists():
        pytest.skip("there are no recorded public transactions beside this repository")
    lists = json.loads(PUBLIC.read_text())
    return [
        (item, Transaction(bytes.fromhex(item["raw_data_hex"]), tuple(map(bytes.fromhex, item.get("signature", ())))))
        for item in lists["signed"] + lists["signature_not_recorded"]
    ]


def build(operation, **fields):
    times = {"expiration_ms": 1_800_000_060_000, "timestamp_ms": 1_800_000_000_000}
    return Transaction.build(operation, reference_block_id=b"\1" * 32, **times, **fields)


def test_public_transactions_keep_their_ids_and_signers_through_encoding(public):
    for item, sent in public:
        decoded = Transaction.decode(sent.encode())
        assert decoded.txid.hex() == item["txID"]
        assert [str(Address(recover(decoded.txid, s))) for s in decoded.signatures] == item.get("signers", [])


def test_public_transactions_are_rebuilt_from_their_fields_to_the_same_ids(public):
    rebuilt_count = 0
    for item, sent in public:
        raw = sent.raw
        if raw.scripts or raw.ref_block_num or "non_canonical_bytes" in item["tags"]:
            continue  # We never write these.
        operation = type(sent.operation)(**{field.name: value for field, value in sent.operation.ListFields()})
        rebuilt = Transaction.build(
            operation,
            reference_block_id=bytes(6) + raw.ref_block_bytes + raw.ref_block_hash,
            expiration_ms=item["raw_data"]["expiration"],
            timestamp_ms=item["raw_data"].get("timestamp", 0),
            fee_limit_sun=item["raw_data"].get("fee_limit", 0),
            memo=raw.data,
            permission_id=item["raw_data"]["contract"][0].get("Permission_id", 0),
        )
        assert rebuilt.txid.hex() == item["txID"]
        assert MessageToDict(operation, preserving_proto_field_name=True).keys() <= (
            item["raw_data"]["contract"][0]["parameter"]["value"].keys()
        )
        rebuilt_count += 1
    assert rebuilt_count > 0.9 * len(public)


def test_public_transactions_have_the_size_that_they_were_billed_for(public):
    billed_count = 0
    for item, sent in public:
        bill = item["info"]["receipt"] if "info" in item else item.get("usage", {})
        if bill.get("net_usage"):
            assert sent.billed_bytes == bill["net_usage"], item["txID"]
        elif bill.get("net_fee", ACTIVATION_NET_FEE_SUN) != ACTIVATION_NET_FEE_SUN:
            assert bill["net_fee"] in (10 * sent.billed_bytes, 1_000 * sent.billed_bytes), item["txID"]
        else:
            continue
        billed_count += 1
    assert billed_count >= 10


@pytest.mark.parametrize(("amount_sun", "size"), [(1, 265), (10**6, 267), (10**7, 268), (10**9, 269)])
def test_an_unsigned_transfer_is_measured_as_if_signed_once(amount_sun, size):
    unsigned = build(transaction.transfer(OWNER, OTHER, amount_sun))
    assert unsigned.billed_bytes == unsigned.signed_with([bytes(65)]).billed_bytes == size
    assert unsigned.signed_with([bytes(65)] * 2).billed_bytes == size + 67


@pytest.mark.parametrize(("fee_limit_sun", "size"), [(2**21, 345), (2**28 - 1, 345), (2**28, 346)])
def test_the_width_of_the_fee_limit_counts_in_a_token_transfer(fee_limit_sun, size):
    assert build(transaction.call(OWNER, OTHER, bytes(68)), fee_limit_sun=fee_limit_sun).billed_bytes == size


def test_bytes_that_are_no_transaction_are_refused():
    with pytest.raises(ValueError, match="not a valid"):
        Transaction.decode(b"\xff\xff")
    with pytest.raises(ValueError, match="exactly one contract"):
        _ = Transaction(b"").operation

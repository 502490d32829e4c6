"""Transactions that the sandbox builds, and requests that it cannot serve."""

import json

import pytest

from tronplan.config.sandbox_accounts import USDT, account_address, account_key
from tronplan.sandbox.contracts import compiled
from tronplan.sandbox.http import MAX_BODY_BYTES, handle
from tronplan.tron import wire_pb2 as wire
from tronplan.tron.address import Address
from tronplan.tron.crypto import sign
from tronplan.tron.transaction import Transaction, call

TRX = 1_000_000
KEY, ME, YOU = account_key(0), account_address(0), account_address(1)

FOREVER = "6004600a5f3960045ff3" + "5b600056"  # Deploys JUMPDEST, PUSH1 0, JUMP.


def build_and_send(chain, endpoint, **fields):
    built = chain.post(f"/wallet/{endpoint}", owner_address=str(ME), visible=True, **fields)
    signature = sign(KEY, bytes.fromhex(built["txID"])).hex()
    assert chain.post("/wallet/broadcasttransaction", **built, signature=[signature]) == {
        "result": True,
        "txid": built["txID"],
    }
    chain.mine()
    return built, chain.receipt(built["txID"])


def test_a_built_transfer_carries_its_memo(stepped):
    _, receipt = build_and_send(stepped, "createtransaction", to_address=str(YOU), amount=5, extra_data="für dich")

    assert (receipt.fee_sun, stepped.trx_balance(YOU)) == (TRX, 10_000 * TRX + 5)
    assert stepped.transactions_from(ME)[0].transaction.raw.data.decode() == "für dich"


def test_a_transfer_that_cannot_be_paid_is_not_built(stepped):
    reply = stepped.post("/wallet/createtransaction", owner_address=ME, to_address=YOU, amount=10**15)
    assert reply["Error"].endswith(
        "ContractValidateException : Validate TransferContract error, balance is not sufficient."
    )


def test_built_transactions_stake_delegate_and_undelegate(stepped):
    lending = {"receiver_address": str(YOU), "resource": "ENERGY"}

    build_and_send(stepped, "freezebalancev2", frozen_balance=1_000 * TRX, resource="ENERGY")
    build_and_send(stepped, "delegateresource", balance=600 * TRX, **lending)
    build_and_send(stepped, "undelegateresource", balance=100 * TRX, **lending)

    assert (stepped.energy(ME), stepped.energy(YOU)) == (4_999, 4_999)  # The new stake has thinned everyone's share.


def test_a_built_deployment_lands_at_the_address_that_was_announced(stepped):
    vault = compiled()["Vault"]
    fields = {"abi": vault.abi, "bytecode": vault.creation_code, "parameter": USDT.word.to_bytes(32), "name": "Mine"}

    built, receipt = build_and_send(stepped, "deploycontract", **fields, fee_limit=1_000 * TRX, origin_energy_limit=1)

    assert receipt.contract_address == Address.from_hex(built["contract_address"])
    assert Address.from_word(int.from_bytes(stepped.read(receipt.contract_address, "token()"))) == USDT


def test_a_call_that_never_ends_is_refused_and_costs_nothing(stepped, monkeypatch):
    monkeypatch.setattr("tronplan.sandbox.blocks.MAX_OPCODES", 1_000)
    contract = stepped.deploy(KEY, FOREVER)
    before = stepped.trx_balance(ME)

    reply = stepped.broadcast(stepped.sign(KEY, call(ME, contract, b"")))

    assert (reply["code"], stepped.trx_balance(ME)) == ("OTHER_ERROR", before)
    assert reply["message"].endswith("the sandbox cannot run this transaction: the call ran more than 1,000 opcodes")


def test_a_transaction_of_another_type_is_refused_by_name(stepped):
    unstake = wire.UnfreezeBalanceV2Contract(owner_address=ME, unfreeze_balance=TRX)
    raw = stepped.sign(KEY, unstake).raw

    raw.contract[0].type = 2  # A TRC-10 transfer.
    assert "takes only these types" in stepped.broadcast(Transaction(raw.SerializeToString(), (bytes(65),)))["message"]


@pytest.mark.parametrize("value", [None, True, -1, 2**70, 1.5, "zz", "\ud800", [1], {"a": 1}])
def test_a_field_of_the_wrong_kind_gets_an_answer_in_json(stepped, value):
    fields = {
        "owner_address": ME.hex(),
        "contract_address": USDT.hex(),
        "data": "00",
        "call_value": 0,
        "lock": True,
        "num": 1,
    }
    for endpoint in ("triggerconstantcontract", "delegateresource", "getblockbynum"):
        for name in fields:
            reply = stepped.http.post(f"/wallet/{endpoint}", content=json.dumps(fields | {name: value}))
            assert (reply.status_code, type(reply.json())) == (200, dict)


def test_a_body_above_four_mebibytes_is_refused(stepped):
    assert handle(stepped.sandbox, "POST", "/wallet/getaccount", bytes(MAX_BODY_BYTES + 1)).status == 413


def test_a_destroyed_contract_leaves_no_storage_but_the_solidified_state_still_has_it(stepped):
    stepped.sandbox.set_parameter("getAllowTvmSelfdestructRestriction", 0)
    contract = stepped.deploy(KEY, "60075f55" + "6002600e5f3960025ff3" + "33ff")  # Stores 7; a call destroys it.
    stepped.mine(3)

    assert stepped.send(KEY, call(ME, contract, b"")).succeeded

    assert stepped.post("/wallet/getcontract", value=contract) == {}
    with stepped.sandbox.session() as store:
        assert [store.state(n).storage(contract, 0) for n in (store.meta.solid_number, store.head.number)] == [7, 0]

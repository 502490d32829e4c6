"""Incoming payments, as a real node shows them. It must have vm.saveInternalTx on."""

import pytest

from tests.automation.helpers import monitor, working
from tests.automation.test_incoming import FAKE_TOKEN, FORWARDER
from tests.live.network import together
from tests.support.bytecode import op
from tests.support.sandbox import calldata
from tronplan import Client
from tronplan.tron.transaction import call

pytestmark = pytest.mark.live


def test_a_monitor_records_each_real_payment_and_nothing_else(network, chain, newcomer, configure, tronplan):
    bank, payee, first_block = network.bank, newcomer(), chain.head().number
    codes = FORWARDER, FORWARDER + op("REVERT", 0, 0), FAKE_TOKEN
    forwarder, failing, fake = together(*(lambda code=code: network.deploy_code(code) for code in codes))
    direct = chain.pay(bank.key, payee, 1)
    forwarded, token, *_, reverted = together(
        lambda: network.as_bank(forwarder, "pay(address)", payee, value=20),
        lambda: network.as_bank(network.usdt, "transfer(address,uint256)", payee, 300),
        lambda: network.as_bank(network.usdt, "transfer(address,uint256)", payee, 0),
        lambda: network.as_bank(fake, "transfer(address,uint256)", payee, 4_000),
        lambda: chain.send(bank.key, call(bank.address, failing, calldata("pay(address)", payee), 50_000)),
    )
    assert not reverted.succeeded
    configure({"check_seconds": 1})

    with Client(run_engine=False) as client, working():
        client.create_monitor(monitor("incoming_payment", address=payee, from_block=first_block))
        last = chain.pay(bank.key, payee, 600_000)

        def recorded():
            found = client.history(direction="in").payments
            return {each.tx_hash: (int(each.amount), each.token, each.from_) for each in found}, len(found)

        chain.wait_until(lambda: last.txid.hex() in recorded()[0], "the last payment")
        expected = {
            direct.txid.hex(): (1, "TRX", str(bank.address)),
            forwarded.txid.hex(): (20, "TRX", str(forwarder)),
            token.txid.hex(): (300, str(network.usdt), str(bank.address)),
            last.txid.hex(): (600_000, "TRX", str(bank.address)),
        }
        assert recorded() == (expected, 4)
    assert (chain.trx_balance(payee), chain.token_balance(network.usdt, payee)) == (600_021, 300)
    said = " ".join(tronplan("doctor").out.split())
    assert "incoming payments ok tokens, and TRX paid directly or by contracts" in said

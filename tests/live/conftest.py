import os
import secrets

import pytest

import tronplan
from tests.live.judge import tally
from tests.live.network import LiveChain, Network
from tronplan.tron.address import Address
from tronplan.tron.chain import MAINNET_CHAIN_ID

NAMES = ("FULL_NODE", "SOLIDITY_NODE", "JSON_RPC", "BANK_KEY")


@pytest.fixture(scope="session")
def network():
    given = {name.lower(): os.environ.get(f"TRONPLAN_TEST_{name}") for name in NAMES}
    if missing := [f"TRONPLAN_TEST_{name.upper()}" for name, value in given.items() if not value]:
        pytest.exit(f"These tests need a private java-tron node. Set {', '.join(missing)}.", 2)
    bank_key = bytes.fromhex(given.pop("bank_key"))
    with LiveChain(given["full_node"], given["solidity_node"]) as chain:
        if chain.chain_id() == MAINNET_CHAIN_ID:
            pytest.exit("TRONPLAN_TEST_FULL_NODE is on mainnet, and these tests give money away.", 2)
        yield Network(chain, bank_key, given)


@pytest.fixture
def chain(network):
    return network.chain


@pytest.fixture
def wallet(network, monkeypatch, _own_home):
    wallet = network.wallet()
    monkeypatch.setenv("TRON_PRIVATE_KEY", wallet.key.hex())
    return wallet


@pytest.fixture
def client(network, wallet):
    with tronplan.Client(network.config()) as client:
        yield client


@pytest.fixture
def newcomer():
    """Gives addresses that no earlier run on this chain has paid."""
    return lambda: Address.from_word(secrets.randbits(160))


def pytest_terminal_summary(terminalreporter):
    if tally:
        terminalreporter.write_line(f"{tally['compared']} steps compared with receipts, {tally['equal']} equal")

import os
import secrets
from pathlib import Path

import pytest
import tomli_w

from tests.cli.conftest import tronplan  # noqa: F401  A fixture.
from tests.live.judge import tables, tally
from tests.live.network import LiveChain, Network
from tronplan import Client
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
    with Client(network.config()) as client:
        yield client


@pytest.fixture
def configure(network, _own_home):
    """Writes config.toml, for commands and workers."""

    def write(settings):
        home = Path(os.environ["TRONPLAN_HOME"])
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(tomli_w.dumps(network.config() | settings))

    return write


@pytest.fixture
def newcomer():
    """Gives addresses that no earlier run on this chain has paid."""
    return lambda: Address.from_word(secrets.randbits(160))


def pytest_terminal_summary(terminalreporter):
    for title, rows in tables.items():
        terminalreporter.section(title, "-")
        cells = [[f"{cell:,}" if isinstance(cell, int) else cell or "" for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for row in cells:
            terminalreporter.write_line("  ".join(map(str.rjust, row, widths)))
    if tally:
        terminalreporter.write_line(f"{tally['compared']} steps compared with receipts, {tally['equal']} equal")

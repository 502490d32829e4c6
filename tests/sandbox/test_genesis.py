import hashlib
import json
import tomllib
from importlib.resources import files

import eth_abi
import pytest

from tests.support.sandbox import address_of, calldata
from tronplan.config import sandbox_accounts
from tronplan.config.sandbox_accounts import BLACKLISTED, ROUTER, USDD, USDT, VAULT, WTRX, account_address, account_key
from tronplan.model.settings import Settings
from tronplan.sandbox.contracts import compiled
from tronplan.sandbox.server import config_text
from tronplan.tron.transaction import call

TRX = 1_000_000
KEY, ME = account_key(0), account_address(0)


def test_each_address_belongs_to_its_key():
    for index in range(sandbox_accounts.ACCOUNT_COUNT):
        assert account_address(index) == address_of(hashlib.sha256(f"tronplan sandbox {index}".encode()).digest())
    for name in sandbox_accounts.PROVIDER_NAMES:
        assert sandbox_accounts.provider_address(name) == address_of(sandbox_accounts.provider_key(name))


def test_the_committed_bytecode_was_built_from_the_committed_source():
    folder = files("tronplan.sandbox.contracts")
    built_from = json.loads((folder / "compiled.json").read_text())["source_sha256"]
    names = sorted(file.name for file in folder.iterdir() if file.name.endswith(".sol"))
    assert built_from == hashlib.sha256("".join((folder / name).read_text() for name in names).encode()).hexdigest()


def test_the_first_accounts_hold_what_is_promised(stepped):
    held = [(stepped.trx_balance(a), stepped.token_balance(USDT, a)) for a in map(account_address, range(3))]
    assert held == [(100_000 * TRX, 1_000 * TRX), (10_000 * TRX, 500 * TRX), (10_000 * TRX, 0)]
    assert stepped.post("/wallet/getaccount", address=account_address(3)) == {}
    assert stepped.post("/walletsolidity/getaccount", address=ME)["balance"] == 100_000 * TRX
    assert (stepped.energy(ME), stepped.energy(account_address(5))) == (0, 100_000_000)
    assert "freeNetUsed" not in stepped.post("/wallet/getaccountresource", address=ME)


@pytest.mark.parametrize(("token", "symbol", "decimals"), [(USDT, "USDT", 6), (USDD, "USDD", 18), (WTRX, "WTRX", 6)])
def test_a_token_names_itself(stepped, token, symbol, decimals):
    assert eth_abi.decode(["string"], stepped.read(token, "symbol()")) == (symbol,)
    assert int.from_bytes(stepped.read(token, "decimals()")) == decimals


def test_usdt_answers_false_to_a_transfer_that_worked_and_carries_a_surcharge(stepped):
    to_holder = stepped.call(KEY, USDT, "transfer(address,uint256)", account_address(1), 1)
    to_newcomer = stepped.call(KEY, USDT, "transfer(address,uint256)", account_address(2), 1)

    assert (to_holder.return_data, stepped.token_balance(USDT, account_address(2))) == (bytes(32), 1)
    assert to_newcomer.energy_total - to_holder.energy_total == 66_000
    assert stepped.post("/wallet/getcontractinfo", value=USDT)["contract_state"]["energy_factor"] == 34_000


def test_one_address_is_blacklisted_and_the_market_maker_can_add_more(stepped):
    assert [int.from_bytes(stepped.read(USDT, "isBlackListed(address)", a)) for a in (BLACKLISTED, ME)] == [1, 0]

    stepped.call(account_key(4), USDT, "addBlackList(address)", ME)

    assert stepped.send(KEY, call(ME, USDT, calldata("transfer(address,uint256)", VAULT, 1))).vm_result == "REVERT"


def test_the_pools_trade_in_every_direction_at_about_thirty_cents(stepped):
    def amounts(receipt):
        return eth_abi.decode(["uint256[]"], receipt.return_data)[0]

    first = stepped.swap("TRX", USDT, 1_000 * TRX)
    second = stepped.swap("TRX", USDT, 1_000 * TRX)

    assert amounts(first) == (1_000 * TRX, 299_097_018)
    assert second.energy_total == first.energy_total
    assert amounts(stepped.swap(USDT, USDD, 100 * TRX))[-1] // 10**18 == 99
    assert amounts(stepped.swap(USDD, "TRX", 30 * 10**18))[-1] // TRX == 99


def test_the_router_says_so_when_a_pair_is_missing(stepped):
    data = calldata("getAmountsOut(uint256,address[])", 1, [USDT, USDD])
    reply = stepped.post("/wallet/triggerconstantcontract", owner_address=ME, contract_address=ROUTER, data=data)
    assert eth_abi.decode(["string"], bytes.fromhex(reply["constant_result"][0])[4:]) == ("Router: PAIR_NOT_FOUND",)


def test_the_vault_takes_approved_usdt(stepped):
    stepped.call(KEY, USDT, "approve(address,uint256)", VAULT, 5)
    stepped.call(KEY, VAULT, "stake(uint256)", 5)

    assert int.from_bytes(stepped.read(VAULT, "staked(address)", ME)) == stepped.token_balance(USDT, VAULT) == 5


def test_a_token_can_be_deployed_with_its_constructor(stepped):
    token = compiled()["Token"]
    arguments = eth_abi.encode(["string", "uint8", "uint256", "bool"], ["NEW", 2, 900, True])

    address = stepped.deploy(KEY, token.creation_code + arguments.hex(), token.abi)

    assert stepped.token_balance(address, ME) == 900
    assert (
        stepped.post("/wallet/getcontract", value=address)["abi"]
        == stepped.post("/wallet/getcontract", value=USDT)["abi"]
    )


def test_the_written_configuration_leads_to_the_sandbox_and_its_providers(stepped):
    settings = Settings.model_validate(tomllib.loads(config_text(stepped.url)))

    network = settings.networks[settings.network]
    assert (network.full_node, network.router, network.note) == (stepped.url, ROUTER, sandbox_accounts.NOTE)
    assert network.tokens == {"USDT": USDT, "USDD": USDD, "WTRX": WTRX}
    assert [stepped.http.get(f"{p.base_url}/offers").status_code for p in settings.providers.values()] == [200] * 3

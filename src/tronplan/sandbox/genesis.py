"""The state of block 0. It is written directly, with no transaction run, so that a new sandbox is ready at once."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tronplan.config.sandbox_accounts import (
    BLACKLISTED,
    FACTORY,
    MARKET_MAKER,
    PROVIDER_NAMES,
    ROUTER,
    STAKER,
    USDD,
    USDD_POOL,
    USDT,
    USDT_POOL,
    VAULT,
    WTRX,
    account_address,
    provider_address,
)
from tronplan.ledger.accounts import Account, Meter, Pool
from tronplan.ledger.world import World
from tronplan.sandbox import protojson
from tronplan.sandbox.contracts import compiled
from tronplan.sandbox.parameters import PARAMETERS
from tronplan.tron.address import Address
from tronplan.tvm.state import Contract

_TRX = _USDT = 10**6
_USDD = 10**18
_USDT_ENERGY_FACTOR = 34_000
_ORIGIN_ENERGY_LIMIT = 10_000_000

# Close to mainnet's, and round: a staked TRX gives 10 energy or 1.6 bandwidth.
_ENERGY_WEIGHT_TRX = 18_000_000_000
_BANDWIDTH_WEIGHT_TRX = 27_000_000_000

# Whole TRX, USDT and USDD, by account. Account 3 is never activated.
_HOLDINGS = {
    0: (100_000, 1_000, 0),
    1: (10_000, 500, 0),
    2: (10_000, 0, 0),
    MARKET_MAKER: (1_000_000_000, 500_000_000, 500_000_000),
    STAKER: (100_000, 1_000, 0),
    6: (10_000_000, 10_000_000, 0),
    7: (10_000_000, 10_000_000, 0),
    8: (1_000_000, 0, 0),
    9: (1_000_000, 0, 0),
}

# Each pool's token, and its reserves of WTRX and of that token.
_POOLS = {
    USDT_POOL: (USDT, 100_000_000 * _TRX, 30_000_000 * _USDT),
    USDD_POOL: (USDD, 20_000_000 * _TRX, 6_000_000 * _USDD),
}


def write_genesis(state: World, time_ms: int) -> None:
    state.pools["energy"] = Pool(PARAMETERS["getTotalEnergyCurrentLimit"], _ENERGY_WEIGHT_TRX)
    state.pools["bandwidth"] = Pool(PARAMETERS["getTotalNetLimit"], _BANDWIDTH_WEIGHT_TRX)

    def open_account(address: Address, trx: int, energy_stake_trx: int = 0, bandwidth_stake_trx: int = 0) -> None:
        energy, bandwidth = Meter(staked_sun=energy_stake_trx * _TRX), Meter(staked_sun=bandwidth_stake_trx * _TRX)
        state.accounts[address] = replace(Account.opened(address, time_ms), energy=energy, bandwidth=bandwidth)
        state.balances[address] = trx * _TRX

    for index, (trx, _, _) in _HOLDINGS.items():
        open_account(account_address(index), trx, *((10_000_000, 1_000_000) if index == STAKER else ()))
    for name in PROVIDER_NAMES:
        open_account(provider_address(name), 1_000_000, 500_000_000, 100_000_000)
    open_account(BLACKLISTED, 100)

    _install_tokens(state)
    _install_exchange(state, time_ms)
    _install(state, VAULT, "Vault", {"token": USDT})


def _install_tokens(state: World) -> None:
    def token(symbol: str, decimals: int, balances: Mapping[Address, int]) -> dict[str, Any]:
        return {
            "symbol": symbol,
            "decimals": decimals,
            "owner": account_address(MARKET_MAKER),
            "transferAnswer": symbol != "USDT",
            "totalSupply": sum(balances.values()),
            "balanceOf": balances,
        }

    usdt = {account_address(index): whole * _USDT for index, (_, whole, _) in _HOLDINGS.items()}
    usdd = {account_address(index): whole * _USDD for index, (_, _, whole) in _HOLDINGS.items()}
    usdt[USDT_POOL], usdd[USDD_POOL] = _POOLS[USDT_POOL][2], _POOLS[USDD_POOL][2]
    wtrx = {pool: held for pool, (_, held, _) in _POOLS.items()}

    tether = token("USDT", 6, usdt) | {"isBlackListed": {BLACKLISTED: True}}
    _install(state, USDT, "Token", tether, _USDT_ENERGY_FACTOR)
    _install(state, USDD, "Token", token("USDD", 18, usdd))
    _install(state, WTRX, "WrappedTrx", token("WTRX", 6, wtrx))
    state.balances[WTRX] = sum(wtrx.values())


def _install_exchange(state: World, time_ms: int) -> None:
    pairs: dict[Address, dict[Address, Address]] = {WTRX: {}}
    for pool, (token, held_wtrx, held_token) in _POOLS.items():
        (token0, held0), (token1, held1) = sorted([(WTRX, held_wtrx), (token, held_token)])
        variables = {
            "token0": token0,
            "token1": token1,
            "held0": held0,
            "held1": held1,
            "updatedAt": time_ms // 1000,
            # The oracle has run for one second, so the first trade costs no more than later ones.
            "price0CumulativeLast": (held1 << 112) // held0,
            "price1CumulativeLast": (held0 << 112) // held1,
            "idle": 1,
        }
        _install(state, pool, "Pool", variables)
        pairs[WTRX][token], pairs[token] = pool, {WTRX: pool}
    _install(state, FACTORY, "Factory", {"getPair": pairs})
    _install(state, ROUTER, "Router", {"factory": FACTORY, "WETH": WTRX})


def _install(state: World, address: Address, name: str, variables: Mapping[str, Any], energy_factor: int = 0) -> None:
    built = compiled()[name]
    state.accounts[address] = Account(is_contract=True)
    state.contracts[address] = Contract(
        code=built.code_with(variables),
        origin=account_address(MARKET_MAKER),
        origin_energy_limit=_ORIGIN_ENERGY_LIMIT,
        energy_factor=energy_factor,
        abi=protojson.show(protojson.read_abi(built.abi), False)["entrys"],
        name=name,
        creation_code=bytes.fromhex(built.creation_code),
    )
    state.slots.update({(address, slot): value for slot, value in built.slots_with(variables).items()})

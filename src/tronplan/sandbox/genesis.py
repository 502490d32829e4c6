"""The state of block 0. It is written directly, with no transaction run, so that a new sandbox is ready at once."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import permutations
from typing import Any

from tronplan.config.sandbox_accounts import (
    BLACKLISTED,
    CURRENT_V2_ROUTER,
    ENERGY_MARKET,
    ENERGY_MARKET_CODE,
    ENERGY_MARKET_OWNER,
    ENERGY_MARKET_STAKE,
    FACTORY,
    MARKET_MAKER,
    PERMIT2,
    PROVIDER_NAMES,
    ROUTER,
    STAKER,
    UNIVERSAL_ROUTER,
    UNIVERSAL_ROUTER_OWNER,
    USDD,
    USDD_POOL,
    USDT,
    USDT_POOL,
    V3_DEAR_USDT_POOL,
    V3_DOLLAR_POOL,
    V3_FACTORY,
    V3_QUOTER,
    V3_ROUTER,
    V3_THIN_USDD_POOL,
    V3_USDT_POOL,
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
from tronplan.sandbox.ranges import RangedPool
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

# Each V2 pool's token, and its reserves of WTRX and of that token.
_POOLS = {
    USDT_POOL: (USDT, 100_000_000 * _TRX, 30_000_000 * _USDT),
    USDD_POOL: (USDD, 20_000_000 * _TRX, 6_000_000 * _USDD),
}
_V3_POOLS = {
    V3_USDT_POOL: RangedPool.like(
        {WTRX: 100_000_000 * _TRX, USDT: 30_000_000 * _USDT}, 500, {20: 20, 100: 15, 500: 10, 2_000: 4, 10**12: 1}
    ),
    V3_DEAR_USDT_POOL: RangedPool.like({WTRX: 1_000_000 * _TRX, USDT: 300_000 * _USDT}, 3_000, {1_000: 5, 10**6: 1}),
    V3_DOLLAR_POOL: RangedPool.like({USDT: 1_000_000 * _USDT, USDD: 1_000_000 * _USDD}, 100, {10: 2_000, 100: 200}),
    V3_THIN_USDD_POOL: RangedPool.like({WTRX: 100_000 * _TRX, USDD: 30_000 * _USDD}, 10_000, {200: 10}),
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
    open_account(account_address(UNIVERSAL_ROUTER_OWNER), 100_000, 500_000_000)
    open_account(ENERGY_MARKET_OWNER, 0, 100_000_000)
    open_account(ENERGY_MARKET_STAKE, 0, 5_000_000_000)

    _install_tokens(state)
    _install_v2(state, time_ms)
    _install_v3(state)
    _install_universal_router(state)
    _install_energy_market(state, time_ms)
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
    for address, pool in _V3_POOLS.items():
        for held_token, held in pool.holdings().items():
            {USDT: usdt, USDD: usdd, WTRX: wtrx}[held_token][address] = held

    tether = token("USDT", 6, usdt) | {"isBlackListed": {BLACKLISTED: True}}
    _install(state, USDT, "Token", tether, energy_factor=_USDT_ENERGY_FACTOR)
    _install(state, USDD, "Token", token("USDD", 18, usdd))
    _install(state, WTRX, "WrappedTrx", token("WTRX", 6, wtrx))
    state.balances[WTRX] = sum(wtrx.values())


def _install_v2(state: World, time_ms: int) -> None:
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
    _install(state, CURRENT_V2_ROUTER, "RouterV2", {"factory": FACTORY, "WETH": WTRX})


def _install_v3(state: World) -> None:
    pools: dict[Address, dict[Address, dict[int, Address]]] = {}
    for address, pool in _V3_POOLS.items():
        _install(state, address, "PoolV3", pool.variables() | {"usdt": USDT})
        for one, other in permutations((pool.token0, pool.token1)):
            pools.setdefault(one, {}).setdefault(other, {})[pool.fee] = address
    _install(state, V3_FACTORY, "FactoryV3", {"usdt": USDT, "getPool": pools})
    _install(state, V3_QUOTER, "QuoterV3", {"factory": V3_FACTORY})
    _install(state, V3_ROUTER, "RouterV3", {"factory": V3_FACTORY, "WETH9": WTRX, "usdt": USDT, "lastInput": 1})


def _install_universal_router(state: World) -> None:
    """As on mainnet, its owner pays 99 % of a call's energy."""
    owner = account_address(UNIVERSAL_ROUTER_OWNER)
    contracts = {"pairs": FACTORY, "factory": V3_FACTORY, "wrapped": WTRX, "permit2": PERMIT2, "usdt": USDT}
    variables = contracts | {"owner": owner, "lastInput": 1}
    _install(state, PERMIT2, "Permit2", {})
    _install(
        state,
        UNIVERSAL_ROUTER,
        "UniversalRouter",
        variables,
        origin=owner,
        user_percent=1,
        origin_energy_limit=1_000_000,
    )


def _install_energy_market(state: World, time_ms: int) -> None:
    """With mainnet's settings, but a fixed rate. As there, its owner pays 90 % of a call's energy."""
    variables = {
        "implementation": ENERGY_MARKET_CODE,
        "owner": account_address(MARKET_MAKER),
        "minFee": 20 * _TRX,
        "feeRatio": 8 * 10**13,
        "usageChargeRatio": 75 * 10**16,
        "rate": 4_305_020_503,
        "stock": 4_000_000_000 * _TRX,
        "lastIndex": 10**18,
        "indexedAt": time_ms // 1000,
    }
    subsidy = {"origin": ENERGY_MARKET_OWNER, "user_percent": 10, "origin_energy_limit": 90_000}
    _install(state, ENERGY_MARKET, "EnergyMarket", variables, **subsidy)


@cache
def _shown_abi(name: str) -> Any:
    return protojson.show(protojson.read_abi(compiled()[name].abi), False)["entrys"]


def _install(state: World, address: Address, name: str, variables: Mapping[str, Any], **settings: Any) -> None:
    """`settings` are fields of Contract."""
    built = compiled()[name]
    state.accounts[address] = Account(is_contract=True)
    contract = Contract(
        code=built.code_with(variables),
        origin=account_address(MARKET_MAKER),
        origin_energy_limit=_ORIGIN_ENERGY_LIMIT,
        abi=_shown_abi(name),
        name=name,
        creation_code=bytes.fromhex(built.creation_code),
    )
    state.contracts[address] = replace(contract, **settings)
    state.slots.update({(address, slot): value for slot, value in built.slots_with(variables).items()})

"""The sandbox's V3 and routers, called with calldata written here. They must keep the pitfalls of the makers' own."""

import eth_abi
import pytest

from tests.support.sandbox import calldata
from tronplan.config import sandbox_accounts as at
from tronplan.config.sandbox_accounts import PERMIT2, UNIVERSAL_ROUTER, USDD, USDT, V3_QUOTER, V3_ROUTER, WTRX
from tronplan.tron.address import ZERO_ADDRESS, Address
from tronplan.tron.crypto import keccak, sign
from tronplan.tron.transaction import call

TRX = DOLLAR = 10**6
KEY, ME = at.account_key(at.MARKET_MAKER), at.account_address(at.MARKET_MAKER)
OWNER = at.account_address(at.UNIVERSAL_ROUTER_OWNER)
CALLER, ROUTER_ITSELF = Address.from_word(1), Address.from_word(2)
LATER = 2**40
ROUTED = "((bytes,address,uint256,uint256,uint256))"
V3_SWAP, V2_SWAP = "address,uint256,uint256,bytes,bool", "address,uint256,uint256,address[],bool"


def path(*parts):
    return b"".join(part.to_bytes(3) if isinstance(part, int) else part[1:] for part in parts)


def encoded(types, *values):
    return calldata(f"f({types})", *values)[4:]


def quote(chain, side, route, amount):
    return int.from_bytes(chain.read(V3_QUOTER, f"quoteExact{side}(bytes,uint256)", route, amount))


def execute(chain, *commands, value=0):
    """Each command is its number, its types and its values."""
    inputs = [encoded(*command[1:]) for command in commands]
    data = calldata("execute(bytes,bytes[],uint256)", bytes(command[0] for command in commands), inputs, LATER)
    return chain.send(KEY, call(ME, UNIVERSAL_ROUTER, data, value))


def buy_usdt(chain, *then, to=CALLER):
    wrap = (0x0B, "address,uint256", ROUTER_ITSELF, 100 * TRX)
    swap = (0x00, V3_SWAP, to, 100 * TRX, 29 * DOLLAR, path(WTRX, 500, USDT), False)
    return execute(chain, wrap, swap, *then, value=100 * TRX)


def test_v3_starts_at_the_price_of_v2_and_pays_more_at_every_size(stepped):
    assert quote(stepped, "Input", path(WTRX, 500, USDT), 100 * TRX) == pytest.approx(30 * DOLLAR * 0.9995, abs=3)
    assert (
        eth_abi.decode(["uint160", "int24"], stepped.read(at.V3_USDT_POOL, "slot0()"))[1] == -12_041
    )  # 0.3, as a tick.
    for sold, bought in ((WTRX, USDT), (USDT, WTRX)):
        for amount in (10**9, 10**13, 10**16):
            on_v2 = stepped.read(at.ROUTER, "getAmountsOut(uint256,address[])", amount, [sold, bought])[-32:]
            on_v3 = quote(stepped, "Input", path(sold, 500, bought), amount)
            assert int.from_bytes(on_v2) < on_v3 < stepped.token_balance(bought, at.V3_USDT_POOL)
            assert quote(stepped, "Output", path(bought, 500, sold), on_v3) == pytest.approx(amount, rel=1e-7)


def test_a_large_swap_crosses_ranges_at_more_energy_and_pays_what_was_quoted(stepped):
    route, energy, depths = path(WTRX, 500, USDT, 100, USDD), [], []
    for amount in (TRX, 3_000_000 * TRX):
        expected = stepped.token_balance(USDD, ME) + quote(stepped, "Input", route, amount)
        receipt = stepped.call(KEY, V3_ROUTER, f"exactInput{ROUTED}", (route, ME, LATER, amount, 0), value=amount)
        assert stepped.token_balance(USDD, ME) == expected
        energy.append(receipt.energy_total)
        depths.append(int.from_bytes(stepped.read(at.V3_USDT_POOL, "liquidity()")))

    assert energy[1] > energy[0] + 20_000
    assert depths[1] * 20 == depths[0] * 15


def test_trx_that_a_v3_swap_does_not_use_stays_in_the_router_for_anyone(stepped):
    offered = 50_000 * TRX
    stepped.call(
        KEY, V3_ROUTER, f"exactInput{ROUTED}", (path(WTRX, 10_000, USDD), ME, LATER, offered, 0), value=offered
    )
    assert stepped.trx_balance(V3_ROUTER) // (1_000 * TRX) == 39

    stepped.call(at.account_key(8), V3_ROUTER, "refundETH()")
    assert stepped.trx_balance(at.account_address(8)) // (1_000 * TRX) == 1_039


def test_both_own_routers_buy_an_exact_output_through_two_pools(stepped):
    route, to = path(WTRX, 500, USDT, 100, USDD), at.account_address(2)
    left = stepped.token_balance(USDD, ME) - quote(stepped, "Output", route, 5 * TRX)
    calls = [
        calldata(f"exactOutput{ROUTED}", (route, ZERO_ADDRESS, LATER, 5 * TRX, 2 * 10**18)),
        calldata("unwrapWETH9(uint256,address)", 5 * TRX, to),
    ]
    stepped.call(KEY, USDD, "approve(address,uint256)", V3_ROUTER, 2 * 10**18)
    stepped.call(KEY, V3_ROUTER, "multicall(bytes[])", calls)
    assert (stepped.trx_balance(to), stepped.token_balance(USDD, ME)) == (10_005 * TRX, left)

    stepped.call(KEY, USDD, "approve(address,uint256)", at.CURRENT_V2_ROUTER, 8 * 10**18)
    signature = "swapTokensForExactTokens(uint256,uint256,address[],address,uint256)"
    stepped.call(KEY, at.CURRENT_V2_ROUTER, signature, 7 * DOLLAR, 8 * 10**18, [USDD, WTRX, USDT], to, LATER)
    assert stepped.token_balance(USDT, to) == 7 * DOLLAR


def test_the_universal_routers_owner_pays_until_it_has_no_energy_or_no_share(stepped):
    receipt = buy_usdt(stepped)
    assert receipt.succeeded and receipt.energy_from_origin == receipt.energy_total * 99 // 100

    stepped.sandbox.set_user_percent(UNIVERSAL_ROUTER, 50)
    receipt = buy_usdt(stepped)
    assert receipt.energy_from_origin == receipt.energy_total // 2

    stepped.sandbox.set_energy_stake(OWNER, 0)
    receipt = buy_usdt(stepped)
    assert receipt.succeeded and receipt.energy_from_origin == 0


def test_a_v3_swap_can_succeed_and_pay_nothing_unless_the_balance_is_checked(stepped):
    held = stepped.token_balance(USDT, ME)
    assert buy_usdt(stepped, to=ZERO_ADDRESS).succeeded
    stepped.call(KEY, USDT, "addBlackList(address)", at.V3_USDT_POOL)
    assert buy_usdt(stepped).succeeded
    assert stepped.token_balance(USDT, ME) == held

    checked = buy_usdt(stepped, (0x0E, "address,address,uint256", ME, USDT, held + 1))
    assert checked.return_data == bytes.fromhex("2c4029e9") + encoded("uint256,bytes", 2, bytes.fromhex("a3281672"))


@pytest.mark.parametrize(
    ("command", "types", "route"), [(1, V3_SWAP, path(USDT, 500, WTRX)), (9, V2_SWAP, [WTRX, USDT])]
)
def test_the_universal_routers_owner_keeps_what_a_swap_leaves_behind(stepped, command, types, route):
    wrap = (0x0B, "address,uint256", ROUTER_ITSELF, 150 * TRX)
    swap = (command, types, at.account_address(2), 30 * DOLLAR, 150 * TRX, route, False)

    assert execute(stepped, wrap, swap, value=150 * TRX).succeeded
    assert stepped.token_balance(USDT, at.account_address(2)) == 30 * DOLLAR
    assert stepped.token_balance(WTRX, OWNER) // TRX == 49


def test_a_signed_permit_lets_the_universal_router_take_a_token_once(stepped):
    details_type = b"PermitDetails(address token,uint160 amount,uint48 expiration,uint48 nonce)"
    single_type = b"PermitSingle(PermitDetails details,address spender,uint256 sigDeadline)" + details_type
    domain_type = b"EIP712Domain(string name,uint256 chainId,address verifyingContract)"
    chain_id = int(stepped.post("/jsonrpc", jsonrpc="2.0", id=1, method="eth_chainId")["result"], 16)
    details = (USDT, 30 * DOLLAR, LATER, 0)
    details_hash = keccak(keccak(details_type) + encoded("address,uint160,uint48,uint48", *details))
    message = keccak(keccak(single_type) + details_hash + encoded("address,uint256", UNIVERSAL_ROUTER, LATER))
    domain = keccak(keccak(domain_type) + keccak(b"Permit2") + encoded("uint256,address", chain_id, PERMIT2))
    signature = sign(KEY, keccak(b"\x19\x01" + domain + message))
    signature = signature[:64] + bytes([signature[64] % 27 + 27])
    permit = (
        0x0A,
        "((address,uint160,uint48,uint48),address,uint256),bytes",
        (details, UNIVERSAL_ROUTER, LATER),
        signature,
    )
    swap = (0x08, V2_SWAP, ROUTER_ITSELF, 30 * DOLLAR, 0, [USDT, WTRX], True)
    unwrap = (0x0C, "address,uint256", at.account_address(2), 99 * TRX)
    stepped.call(KEY, USDT, "approve(address,uint256)", PERMIT2, 2**256 - 1)

    assert execute(stepped, swap, unwrap).return_data[:4].hex() == "d81b2f2e"  # AllowanceExpired
    assert execute(stepped, permit, swap, unwrap).succeeded
    assert stepped.trx_balance(at.account_address(2)) // TRX == 10_099
    assert execute(stepped, swap, unwrap).return_data[:4].hex() == "f96fb071"  # InsufficientAllowance
    assert bytes.fromhex("756688fe") in execute(stepped, permit, swap, unwrap).return_data  # InvalidNonce

from tests.support.stage import WALLET, step
from tronplan.config import sandbox_accounts as sandbox
from tronplan.config.sandbox_accounts import MARKET_MAKER, USDD, USDT, WTRX, account_key

V2, V3 = "sunswap_v2", "sunswap_v3"
ROUTERS = (sandbox.ROUTER, sandbox.CURRENT_V2_ROUTER, sandbox.V3_ROUTER, sandbox.UNIVERSAL_ROUTER)
TOKENS = {"USDT": USDT, "USDD": USDD, "WTRX": WTRX}
KEY, MAKER_KEY = account_key(0), account_key(MARKET_MAKER)


def approve(token, amount, spender="router"):
    return step("approve", token_address=token, spender=spender, amount=amount)


def buy(from_token, to_token, amount_out, **params):
    return step("swap", from_token=from_token, to_token=to_token, amount_out=amount_out, **params)


def number(text):
    """Of "1.5 USDT"."""
    return float(text.split()[0].replace(",", ""))


def allowance(chain, token, spender):
    return int.from_bytes(chain.read(token, "allowance(address,address)", WALLET, spender))


def allow(chain, token, spender, amount=2**256 - 1):
    chain.call(KEY, token, "approve(address,uint256)", spender, amount)


def holdings(chain, *addresses):
    return {
        (address, symbol): chain.token_balance(TOKENS[symbol], address)
        if symbol in TOKENS
        else chain.trx_balance(address)
        for address in addresses
        for symbol in ("TRX", *TOKENS)
    }


def pause_universal_router(chain):
    chain.call(account_key(sandbox.UNIVERSAL_ROUTER_OWNER), sandbox.UNIVERSAL_ROUTER, "pause()")

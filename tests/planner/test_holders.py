"""Finding which of many addresses hold an asset."""

import asyncio

import pytest

from tests.support.bytecode import init_code, op, proxy_of, returning
from tests.support.proxy import Proxy
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, stranger
from tronplan.config.sandbox_accounts import USDT, account_key
from tronplan.errors import InputError
from tronplan.plans.holders import holders
from tronplan.runtime.runtime import Runtime


def test_balances_are_those_of_the_chain_whatever_the_token_and_the_node(stage):
    chain, addresses = stage.chain, [HOLDER, *map(stranger, range(300)), NON_HOLDER, WALLET]
    # Behind a proxy, and in no mapping: shares, kept at the holder's own slot, times a rate.
    shares = chain.deploy(account_key(4), init_code(returning(op("MUL", op("SLOAD", op("CALLDATALOAD", 4)), 3))))
    rebasing = chain.deploy(account_key(4), op("SSTORE", WALLET, 7) + init_code(proxy_of(shares)))

    async def found(asset, among=addresses):
        async with Runtime(stage.config(), engine="off") as runtime:
            return await holders(runtime, among, str(asset))

    with Proxy(stage.sandbox) as node:
        stage.configure(url=node.url)
        usdt = {HOLDER: 500 * 10**6, WALLET: 1_000 * 10**6}
        assert list(asyncio.run(found(USDT)).items()) == list(usdt.items())
        assert len(node.requests) <= 12
        assert asyncio.run(found(rebasing)) == {WALLET: 21}
        trx = {address: chain.trx_balance(address) for address in (HOLDER, NON_HOLDER, WALLET)}
        assert asyncio.run(found("TRX")) == trx
        with pytest.raises(InputError, match="gave no balance"):
            asyncio.run(found(NON_HOLDER))
        node.switch_off_json_rpc()
        assert asyncio.run(found(USDT, [HOLDER, *addresses[-4:]])) == usdt
        assert asyncio.run(found("TRX", [HOLDER, *addresses[-4:]])) == trx

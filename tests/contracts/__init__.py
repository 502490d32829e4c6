"""Deploys the contracts of Odd.sol, as the market maker."""

import json
from pathlib import Path

from tronplan.config.sandbox_accounts import FACTORY, MARKET_MAKER, WTRX, account_address, account_key
from tronplan.tron import abi
from tronplan.tron.address import Address

MAKER, MAKER_KEY = account_address(MARKET_MAKER), account_key(MARKET_MAKER)
PLAIN, KEEPS_FIVE_PERCENT, CREDITS_A_TENTH = range(3)  # The habits of an OddToken.
CREATION_CODE = json.loads((Path(__file__).parent / "compiled.json").read_text())


def deploy(chain, name, *arguments):
    words = (each.word if isinstance(each, Address) else each for each in arguments)
    return chain.deploy(MAKER_KEY, CREATION_CODE[name] + abi.words(*words).hex())


def open_pool(chain, token):
    """A million of the maker's tokens against a million TRX."""
    created = chain.call(MAKER_KEY, FACTORY, "createPair(address,address)", token, WTRX)
    pool = Address.from_word(int.from_bytes(created.return_data))
    chain.call(MAKER_KEY, WTRX, "deposit()", value=10**12)
    for each in (WTRX, token):
        chain.call(MAKER_KEY, each, "transfer(address,uint256)", pool, 10**12)
    chain.call(MAKER_KEY, pool, "sync()")

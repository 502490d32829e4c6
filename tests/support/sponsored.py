"""Deposit addresses that hold tokens, and what a sponsored run has done to the chain."""

from tests.support.deposits import PHRASE, deposit_address
from tests.support.sandbox import calldata
from tronplan.config.sandbox_accounts import USDT, account_address, account_key
from tronplan.tron.transaction import call, transfer

CUSTOMER = 6
TRX = DOLLAR = 10**6
OWN_STAKE = '[wallets.cold]\nkey_env = "STAKE_KEY"\n[providers.stake]\nwallet = "cold"\n'


def phrase_table(count=50):
    """Set DEPOSIT_PHRASE with `use_phrase`."""
    return f'[wallets.deposits]\nmnemonic_env = "DEPOSIT_PHRASE"\ncount = {count}\n'


def use_phrase(stage, tables="", count=50, **options):
    stage.set_environment(DEPOSIT_PHRASE=PHRASE)
    stage.configure(phrase_table(count) + tables, **options)


def deposit(chain, usdt=(), sun=()):
    """Each is a dict by index, in base units. They are sent at once."""
    payer, key = account_address(CUSTOMER), account_key(CUSTOMER)
    operations = [transfer(payer, deposit_address(index), amount) for index, amount in dict(sun).items()]
    for index, amount in dict(usdt).items():
        operations.append(call(payer, USDT, calldata("transfer(address,uint256)", deposit_address(index), amount)))
    signed = [chain.sign(key, operation) for operation in operations]
    assert all(chain.broadcast(each)["result"] for each in signed)
    for each in reversed(signed):
        assert chain.wait_until(lambda txid=each.txid: chain.receipt(txid), "a deposit").succeeded


def sent_from(index, step):
    return {"from": f"deposits/{index}", **step}


def held_sun(chain, *accounts, indexes=()):
    return sum(chain.trx_balance(each) for each in {*accounts, *map(deposit_address, indexes)})

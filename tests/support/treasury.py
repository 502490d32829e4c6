"""A 2-of-3 account on the sandbox, as the wallet `treasury`."""

import json

from tronplan.config.sandbox_accounts import USDT, account_address, account_key
from tronplan.tron import portable
from tronplan.tron.crypto import sign

TREASURY = account_address(6)
ALICE, BOB, CAROL, OUTSIDER = 7, 8, 9, 5  # The numbers of their accounts.
_KEYS = {"alice": ALICE, "bob": BOB, "carol": CAROL, "outsider": OUTSIDER}


def make_treasury(stage, **configuration):
    stage.chain.call(account_key(0), USDT, "transfer(address,uint256)", TREASURY, 100 * 10**6)
    stage.chain.require_signatures(account_key(6), 2, [account_address(each) for each in (ALICE, BOB, CAROL)])
    configure_treasury(stage, **configuration)


def configure_treasury(stage, *, signers, settings="", tables="", top='wallet = "treasury"', url=None):
    tables += f'\n[wallets.treasury]\naddress = "{TREASURY}"\npermission_id = 2\nsigners = {json.dumps(signers)}\n'
    tables += settings
    stage.set_environment(TRON_PRIVATE_KEY=None)
    for name in _KEYS.keys() & signers:
        stage.set_environment(**{name.upper(): account_key(_KEYS[name]).hex()})
        tables += f'\n[wallets.{name}]\nkey_env = "{name.upper()}"'
    stage.configure(tables, top=top, url=url)


def signed_by(exported, *accounts):
    """The export's transactions, each with the signatures of these accounts."""
    unsigned = portable.read(json.dumps(exported))
    return [each.signed_with([sign(account_key(n), each.txid) for n in accounts]) for each in unsigned]

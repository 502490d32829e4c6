"""A range of deposit addresses, of which the configuration has only the xpub."""

from tronplan.keys.phrase import ACCOUNT, Phrase

PHRASE = "abandon " * 11 + "about"
_ACCOUNT = Phrase.parse(PHRASE, "the example").root.descendant(*ACCOUNT)
XPUB = _ACCOUNT.xpub


def deposits_table(count):
    return f'[wallets.deposits]\nxpub = "{XPUB}"\ncount = {count}\n'


def deposit_address(index):
    return _ACCOUNT.descendant(0, index).address


def deposit_key(index):
    return _ACCOUNT.descendant(0, index).secret

"""Usage: python tronpy_pay.py URL KEY RECIPIENT TOKEN

Reads the sender's balances with an unmodified tronpy, sends 5 TRX and 7 of the token, and prints what it saw.
"""

import json
import sys

from tronpy import Tron
from tronpy.keys import PrivateKey
from tronpy.providers import HTTPProvider

url, key_hex, recipient, token_address = sys.argv[1:]
tron = Tron(HTTPProvider(url))
key = PrivateKey(bytes.fromhex(key_hex))
sender = key.public_key.to_base58check_address()
token = tron.get_contract(token_address)

seen = {
    "trx_balance": int(tron.get_account_balance(sender) * 1_000_000),
    "token_balance": token.functions.balanceOf(sender),
}
builders = [
    tron.trx.transfer(sender, recipient, 5_000_000),
    token.functions.transfer(recipient, 7_000_000).with_owner(sender).fee_limit(50_000_000),
]
sent = [builder.build().sign(key).broadcast() for builder in builders]
seen["receipts"] = [result.wait(interval=0.05, solid=True) for result in sent]
print(json.dumps(seen))

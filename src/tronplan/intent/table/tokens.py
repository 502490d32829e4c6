"""The names by which a table may call a token."""

import re
from collections.abc import Mapping

from tronplan.errors import InputError
from tronplan.intent.table.sheet import listed
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.text import quoted

FIAT = re.compile("[$€£¥₽₹₺]|aed|ars|aud|brl|cad|chf|cny|eur|gbp|hkd|idr|inr|jpy|krw|mxn|ngn|pln|rub|sgd|uah|usd|vnd")
_OTHER_COINS = re.compile("bnb|btc|btt|dai|eth|tusd|usdc|usdd|usdt|wtrx")
_NETWORK_TAG = re.compile(r"[ _-]*\(?(?:trc[ -]?20|tron)\)?$", re.IGNORECASE)


class Tokens:
    """Each token has one name here: TRX, its symbol in the network's list, or else its address."""

    def __init__(self, listed_tokens: Mapping[str, Address]) -> None:
        self._symbols = [TRX, *listed_tokens]
        self._names = {str(address): symbol for symbol, address in reversed(list(listed_tokens.items()))}
        self._names |= {symbol: self._names[str(address)] for symbol, address in listed_tokens.items()} | {TRX: TRX}

    def find(self, text: str) -> str | None:
        """The name of the listed token that `text` means, if there is one."""
        if text in self._names:
            return self._names[text]
        wanted = _NETWORK_TAG.sub("", text[:40]).casefold()
        matches = {self._names[symbol] for symbol in self._symbols if symbol.casefold() == wanted}
        return matches.pop() if len(matches) == 1 else None

    def name(self, text: str) -> str:
        if found := self.find(text):
            return found
        if len(text) > 24:
            return str(Address.parse(text))
        raise InputError(
            f"{quoted(text)} is not one of this network's tokens ({listed(self._symbols)}); "
            "write one of those, or the address of the token's contract"
        )

    def is_money(self, text: str) -> bool:
        """Whether it names any currency. One that we cannot pay in must be refused, not passed over."""
        return bool(self.find(text) or FIAT.fullmatch(text.lower()) or _OTHER_COINS.fullmatch(text.lower()))

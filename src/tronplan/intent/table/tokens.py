"""The names by which a table may call a token, a coin that we cannot pay in, or a chain."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

from tronplan.errors import InputError
from tronplan.intent.table.sheet import listed
from tronplan.tron.address import Address
from tronplan.tron.amounts import TRX
from tronplan.tron.text import quoted

FIAT = re.compile(
    "[$€£¥₽₹₺]|aed|ars|aud|brl|cad|chf|cny|eur|gbp|hkd|idr|inr|jpy|krw|mxn|ngn|pln|rub|sgd|uah|usd|vnd|euros?|dollars?"
)
TRC20 = "trc20"
_COINS = "w?trx|tronix|tether|usd[tcdj₮]|[bt]usd|w?btc|bitcoin|w?eth|ether|bnb|btt|jst|ltc|xrp|doge|matic|htx"
_OTHER_STANDARDS = "erc.?(?:20|721|1155)|bep.?2|trc.?(?:10|721|1155)"
_OTHER_CHAINS = "ethereum|bsc|solana|polygon|arbitrum|avalanche|optimism|aptos"
_TRON = "trc ?20|tron"
_FILLER = "on|one|network|chain|blockchain|token|coin|usd"
_FULL_NAMES = {"USDT": "|tether(?: ?usd)?|usd₮", TRX: "|native(?: ?(?:coin|token))?"}
_MAX_NAME_CHARACTERS = 48

# These count inside any word, bar "strong", "electronic" and "alternative". The rest count only as whole words.
_PARTS = f"w?trx|tron(?![gio])|(?<!alter)native|usd[tcdj₮]|tether|btc|trc.?20|{_OTHER_STANDARDS}|transfercontract"
_PARTS += "|波场|трон|人民币|美元|[$€£¥₽₹₺]"
_WORD = re.compile("[A-Z]?[a-z]{2,}|[A-Z]{3,}(?![a-z])")
_ADDRESS = re.compile("T[1-9A-HJ-NP-Za-km-z]{33}")


def _phrase(words: str, beside: str) -> re.Pattern[str]:
    """Text that has one of `words` and otherwise only `beside`, in any order, with spaces or without."""
    return re.compile(rf"(?:(?:{beside}) ?)*(?:{words})(?: ?(?:{words}|{beside}))*")


_IS_TRON = _phrase(f"{_TRON}|728126428", f"{_FILLER}|main ?net|main")
_IS_COIN = _phrase(_COINS, f"{_FILLER}|{_TRON}|{_OTHER_CHAINS}")
_FOREIGN = re.compile(rf"{_OTHER_STANDARDS}|{_OTHER_CHAINS}|(?:bnb|binance) ?(?:smart ?)?chain|^(?:eth|bnb|sol|ton)$")


@lru_cache(1024)
def plain(text: str) -> str:
    """`USDT (TRC-20)` becomes `usdt trc 20`. What is too long for a name becomes empty."""
    return re.sub(r"[ _.:/()\[\]-]+", " ", text.casefold()).strip() if len(text) <= _MAX_NAME_CHARACTERS else ""


def is_tron(text: str) -> bool:
    return bool(_IS_TRON.fullmatch(plain(text)))


def is_trc20(text: str) -> bool:
    return plain(text) in ("trc20", "trc 20")


def on_other_chain(text: str) -> bool:
    return bool(_FOREIGN.search(plain(text)))


class Tokens:
    """Each token has one name here: TRX, its symbol in the network's list, or else its address."""

    def __init__(self, listed_tokens: Mapping[str, Address]) -> None:
        self._symbols = [TRX, *listed_tokens]
        self._names = {str(address): symbol for symbol, address in reversed(list(listed_tokens.items()))}
        self._names |= {symbol: self._names[str(address)] for symbol, address in listed_tokens.items()} | {TRX: TRX}
        self._spellings = {
            symbol: _phrase(re.escape(plain(symbol) or symbol) + _FULL_NAMES.get(symbol, ""), f"{_TRON}|on |network")
            for symbol in self._symbols
        }
        symbols = [re.escape(symbol.casefold()) for symbol in sorted(self._symbols, key=len, reverse=True)]
        self._parts = re.compile("|".join([*(symbol for symbol in symbols if len(symbol) > 3), _PARTS]))
        self._words = re.compile("|".join([*symbols, _COINS, _OTHER_CHAINS, FIAT.pattern]))
        self.find = lru_cache(1024)(self._find)

    def _find(self, text: str) -> str | None:
        """The name of the listed token that `text` means, if there is one: USDT for TRON_USDT or usdttrc20."""
        if text in self._names:
            return self._names[text]
        wanted = plain(text)
        matches = {self._names[symbol] for symbol, spelling in self._spellings.items() if spelling.fullmatch(wanted)}
        return matches.pop() if len(matches) == 1 else None

    def name(self, text: str) -> str:
        if found := self.find(text):
            return found
        if len(text) > 24 and " " not in text:
            return str(Address.parse(text))
        raise InputError(
            f"{quoted(text)} is not one of this network's tokens ({listed(self._symbols)}); "
            "write one of those, or the address of the token's contract"
        )

    def is_money(self, text: str) -> bool:
        """Whether it names any currency. One that we cannot pay in must be refused, not passed over."""
        return bool(self.find(text) or FIAT.fullmatch(name := plain(text)) or _IS_COIN.fullmatch(name))

    def mentioned(self, text: str, *, is_network: bool = False) -> set[str]:
        """The coins, currencies, standards and other chains that any part of a text may speak of."""
        prose = unicodedata.normalize("NFKC", _ADDRESS.sub(" ", text))
        names = {word.lower() for word in set(_WORD.findall(prose)) if self._words.fullmatch(word.lower())}
        names.update(self._parts.findall(prose.casefold()), filter(self.find, _ADDRESS.findall(text)))
        if is_network or len(names) > 1:  # Alone, "Tron" may be the coin. In "USDT on Tron" it is the chain.
            names.discard("tron")
        return {TRX if n == "tron" else TRC20 if is_trc20(n) else self.find(n) or n for n in names}

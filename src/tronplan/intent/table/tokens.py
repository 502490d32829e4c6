"""The names by which a table may call a token, a coin that we cannot pay in, or a chain."""

import re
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
_COINS = "w?trx|tronix|tether|usd[tcdj₮]|[bt]usd|w?btc|bitcoin|w?eth|ether|bnb|btt|jst|ltc|xrp|doge|matic|htx"
_OTHER_STANDARDS = "erc ?(?:20|721|1155)|bep ?20?|trc ?(?:10|721|1155)"
_OTHER_CHAINS = (
    f"{_OTHER_STANDARDS}|ethereum|bsc|(?:bnb|binance) ?(?:smart ?)?chain|solana|polygon|arbitrum|avalanche|optimism"
)
_TRON = "trc ?20|tron"
# Also people's names and plain words, so one cell of these proves nothing.
_MAYBE_COINS = "ada|arb|avax|base|dai|dash|dot|link|litecoin|nft|omni|op|pol|sol|spl|shib|pepe|sun|ton|win|native"
_FILLER = "on|one|network|chain|blockchain|token|coin|usd"
_FULL_NAMES = {"USDT": "|tether(?: ?usd)?|usd₮"}
_MAX_NAME_CHARACTERS = 48

_MENTION = re.compile(rf"(?<![^\W\d_])(?:{_TRON})?({_COINS})(?:{_TRON}|{_OTHER_STANDARDS})?(?![^\W\d_])", re.IGNORECASE)
# "ERC20: transfer amount exceeds balance" is a token's own error, which our report quotes.
_FOREIGN_MENTION = re.compile(
    rf"(?:erc|bep)[ _-]?20(?![0-9A-Za-z]|: [a-z]+ )|\b(?:{_OTHER_CHAINS}) (?:network|chain|mainnet)"
    rf"|\b(?:on|via|network|chain|usd[tc]|tether)[ _:/(-]{{1,3}}(?:{_OTHER_CHAINS}|eth|bnb|sol|ton)\b",
    re.IGNORECASE,
)


def _phrase(words: str, beside: str) -> re.Pattern[str]:
    """Text that has one of `words` and otherwise only `beside`, in any order, with spaces or without."""
    return re.compile(rf"(?:(?:{beside}) ?)*(?:{words})(?: ?(?:{words}|{beside}))*")


_IS_TRON = _phrase(f"{_TRON}|728126428", f"{_FILLER}|main ?net|main")
_IS_NATIVE = _phrase("native", f"{_FILLER}|tron|trx")
_IS_FOREIGN = _phrase(_OTHER_CHAINS, f"{_FILLER}|{_COINS}|{_MAYBE_COINS}|mainnet")
_IS_COIN = _phrase(_COINS, f"{_FILLER}|{_TRON}|{_OTHER_CHAINS}|{_MAYBE_COINS}")
_MAY_BE_COIN = re.compile(f"{_MAYBE_COINS}|[a-z]{{0,2}}(?:usd|trx|btc)[a-z0-9]{{0,2}}")


@lru_cache(1024)
def plain(text: str) -> str:
    """`USDT (TRC-20)` becomes `usdt trc 20`. What is too long for a name becomes empty."""
    return re.sub(r"[ _.:/()\[\]-]+", " ", text.casefold()).strip() if len(text) <= _MAX_NAME_CHARACTERS else ""


def is_tron(text: str) -> bool:
    return bool(_IS_TRON.fullmatch(plain(text)))


def is_trc20(text: str) -> bool:
    return plain(text) in ("trc20", "trc 20")


def is_native(text: str) -> bool:
    return bool(_IS_NATIVE.fullmatch(plain(text)))


def is_other_chain(text: str) -> bool:
    return bool(_IS_FOREIGN.fullmatch(plain(text)))


@lru_cache(1024)
def names_other_chain(text: str) -> bool:
    """As the whole text, or within prose."""
    return is_other_chain(text) or bool(_FOREIGN_MENTION.search(text))


def may_be_coin(text: str) -> bool:
    return bool(_MAY_BE_COIN.fullmatch(plain(text)))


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
        if names_other_chain(text):
            raise other_chain(quoted(text, 60))
        if len(text) > 24 and " " not in text:
            return str(Address.parse(text))
        raise InputError(
            f"{quoted(text)} is not one of this network's tokens ({listed(self._symbols)}); "
            "write one of those, or the address of the token's contract"
        )

    def is_money(self, text: str) -> bool:
        """Whether it names any currency. One that we cannot pay in must be refused, not passed over."""
        return bool(self.find(text) or FIAT.fullmatch(name := plain(text)) or _IS_COIN.fullmatch(name))

    def mentioned(self, text: str) -> set[str]:
        """The coins that prose speaks of, listed or not, and any other chain."""
        found = {self.find(word) or word for word in _MENTION.findall(text)}
        return found | set(_FOREIGN_MENTION.findall(text))


def other_chain(what: str) -> InputError:
    return InputError(
        f"{what} does not name TRON's own coin or its TRC20 tokens, and nothing else is paid here; "
        "delete the row and pay it on its own chain, or correct that cell"
    )

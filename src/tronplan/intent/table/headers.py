"""What a column's name says that it holds."""

import re
import unicodedata
from enum import Enum, auto
from typing import NamedTuple

from tronplan.intent.table.tokens import FIAT, Tokens


class Role(Enum):
    RECIPIENT = auto()
    AMOUNT = auto()
    OTHER_AMOUNT = auto()  # "Gross amount", "Amount (sun)": never paid, but it may be the one that was meant.
    FIAT_AMOUNT = auto()
    TOKEN = auto()
    MEMO = auto()
    REFERENCE = auto()
    NOTE = auto()
    UNKNOWN = auto()


class Heading(NamedTuple):
    role: Role
    token: str | None = None  # As in "Amount (USDT)".


def _words(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    letters = (c for c in unicodedata.normalize("NFKD", spaced.casefold()) if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+|[$€£¥₽₹₺%]", "".join(letters))


def _vocabulary(words: str) -> frozenset[str]:
    return frozenset(_words(words))


_RECIPIENT = _vocabulary(
    "recipient recipients receiver address addresses addr wallet wallets payee beneficiary destination dest account "
    "toaddress walletaddress recipientaddress adresse empfänger destinataire dirección destinatario billetera endereço "
    "carteira indirizzo adres cüzdan адрес кошелёк получатель 地址 收款地址 钱包地址"
)
_NOT_RECIPIENT = _vocabulary("from sender source payer token contract")
_AMOUNT = _vocabulary(
    "amount amounts amt value sum total betrag summe montant monto importe cantidad valor importo tutar miktar "
    "сумма 金额 数量"
)
_AMOUNT_IF_ALONE = _vocabulary("payout payment pay salary quantity qty")
_BESIDE_AMOUNT = _vocabulary("to in of the send transfer due net token tokens whole trc20 trc 20 tron")
_TOKEN = _vocabulary(
    "token currency asset coin symbol ticker ccy unit contract währung devise moneda валюта токен 币种"
)
_BESIDE_TOKEN = _vocabulary("name code type address payout payment trc20")
_REFERENCE = _vocabulary("reference ref invoice referenz référence referencia")
_BESIDE_REFERENCE = _vocabulary("no nr num number id code payment payout our internal private")
_NOTE = _vocabulary("note notes comment comments description remark remarks message purpose details memo")
_TOTAL = _vocabulary("total totals subtotal sum summe gesamt gesamtsumme totale totaal toplam итого всего 合计 总计")
_BESIDE_TOTAL = _vocabulary("grand sub amount payout payouts payments to pay due in")


def read_heading(text: str, tokens: Tokens) -> Heading:
    words = set(_words(text[:80])) - {"optional", "required"}
    symbols = {word: token for word in words if (token := tokens.find(word))}
    if _words(text[:80]) in (["to"], ["pay", "to"], ["send", "to"], ["transfer", "to"]):
        return Heading(Role.RECIPIENT)
    if words & _RECIPIENT and not words & (_NOT_RECIPIENT | _AMOUNT):
        return Heading(Role.RECIPIENT)
    # "Payment" is the amount, but "Payment token" is not.
    names_amount = words & (_AMOUNT | symbols.keys()) or (words & _AMOUNT_IF_ALONE and not words & _TOKEN)
    if names_amount and len(symbols) <= 1 and words - symbols.keys() <= _AMOUNT | _AMOUNT_IF_ALONE | _BESIDE_AMOUNT:
        return Heading(Role.AMOUNT, next(iter(symbols.values()), None))
    if words & _AMOUNT:
        return Heading(Role.FIAT_AMOUNT if any(map(FIAT.fullmatch, words)) else Role.OTHER_AMOUNT)
    for role, names, beside in (
        (Role.TOKEN, _TOKEN, _BESIDE_TOKEN),
        (Role.MEMO, {"memo"}, {"public", "on", "chain", "onchain", "text", "tag"}),
        (Role.REFERENCE, _REFERENCE, _BESIDE_REFERENCE),
    ):
        if words & names and words - names <= beside:
            return Heading(role)
    return Heading(Role.NOTE if words & _NOTE else Role.UNKNOWN)


def says_total(text: str, tokens: Tokens) -> bool:
    """True of "Grand total (USDT):", and not of a payee called "Total Logistics"."""
    words = {word for word in _words(text[:80]) if not tokens.find(word)}
    return bool(words & _TOTAL) and words <= _TOTAL | _BESIDE_TOTAL

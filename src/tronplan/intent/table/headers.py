"""What a column's name says that it holds."""

import re
import unicodedata
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from tronplan.intent.table.tokens import FIAT, Tokens


class Role(Enum):
    RECIPIENT = auto()
    AMOUNT = auto()
    OTHER_AMOUNT = auto()  # "Gross amount", "Amount (sun)": never paid, but it may be the one that was meant.
    FIAT_AMOUNT = auto()
    TOKEN = auto()
    OTHER_TOKEN = auto()  # "Source currency": never paid in, but it may be the one that was meant.
    NETWORK = auto()
    OTHER_NETWORK = auto()  # "Via", "Affiliate network": it counts only where it names a chain that we know.
    FEE = auto()
    LABEL = auto()  # "Status", "From address": its capitals and addresses are not coins.
    MEMO = auto()
    REFERENCE = auto()
    NOTE = auto()
    UNKNOWN = auto()


class Heading(NamedTuple):
    role: Role
    token: str | None = None  # As in "Amount (USDT)".


def _words(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=[a-z])(?=address|currency|amount))", " ", text)
    letters = (c for c in unicodedata.normalize("NFKD", spaced.casefold()) if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+|[$€£¥₽₹₺%]", "".join(letters))


def _vocabulary(words: str) -> frozenset[str]:
    return frozenset(_words(words))


_RECIPIENT = _vocabulary(
    "recipient recipients receiver address addresses addr wallet wallets payee beneficiary destination dest account "
    "adresse empfänger destinataire dirección destinatario billetera endereço "
    "carteira indirizzo adres cüzdan адрес кошелёк получатель 地址 收款地址 钱包地址"
)
_NOT_RECIPIENT = _vocabulary("from sender source payer token asset contract")
_AMOUNT = _vocabulary(
    "amount amounts amt value sum total betrag summe montant monto importe cantidad valor importo tutar miktar "
    "сумма 金额 数量"
)
_AMOUNT_IF_ALONE = _vocabulary("payout payment pay salary quantity qty")
_BESIDE_AMOUNT = _vocabulary(
    "to in of the send transfer due net token tokens whole trc20 trc 20 tron crypto coin coins"
)
_TOKEN = _vocabulary(
    "token tokens currency currencies asset coin coins crypto symbol ticker ccy cur curr unit contract "
    "denom denomination währung devise moneda moeda valuta валюта токен монета 币种 代币"
)
_BESIDE_TOKEN = _vocabulary(
    "name code type standard address addr payout payment pay paid send transfer withdraw withdrawal to in trc20"
)
_NETWORK = _vocabulary("network chain blockchain protocol standard netzwerk réseau red rede сеть 网络 链")
_BESIDE_NETWORK = _vocabulary("name code type id payout payment transfer withdraw withdrawal to use token coin crypto")
_SMALL_UNITS = _vocabulary("sun wei raw cents units decimals")
_LEADS = (["in"], ["with"], ["as"])  # A header that ends so leads up to a coin.
_FEE = _vocabulary("fee fees gas cost commission")
_LABEL = _vocabulary(
    "name first last payee employee initials status state final country team department dept role group category "
    "month from sender payer"
)
# Hints in the templates of payout services: "Amount in crypto (6 decimals only!)", "Ticker (check the list)".
_HINT = re.compile(r"\((?:\d+ decimals only|check )[^)]*\)?", re.IGNORECASE)
_IN_UNIT = re.compile(r"(?:\b(?i:in) |\()(?!TRON)([A-Z]{3,6})\b")
_REFERENCE = _vocabulary("reference ref invoice referenz référence referencia")
_BESIDE_REFERENCE = _vocabulary("no nr num number id code payment payout our internal private")
_NOTE = _vocabulary("note notes comment comments description remark remarks message purpose details memo")
_NAME = _vocabulary(
    "name names fullname firstname lastname surname username vorname nachname nom prénom nombre nome isim имя фио 姓名"
)
_PAYEE = _vocabulary(
    "payee recipient receiver beneficiary employee contractor freelancer vendor supplier customer client affiliate "
    "partner member person company empfänger destinataire destinatario получатель 收款人"
)
_PART_OF_NAME = _vocabulary("first middle last given family firstname lastname surname vorname nachname prénom nom")
_BESIDE_NAME = _vocabulary("full legal display account holder user contact s of the completo complet")
_TOTAL = _vocabulary("total totals subtotal sum summe gesamt gesamtsumme totale totaal toplam итого всего 合计 总计")
_BESIDE_TOTAL = _vocabulary("grand sub amount payout payouts payments to pay due in")
RECIPIENT_WORD, AMOUNT_WORD = (f"(?:{'|'.join(sorted(words))})(?![a-z])" for words in (_RECIPIENT, _AMOUNT))


def read_heading(text: str, tokens: Tokens) -> Heading:
    words = set(_words(_HINT.sub("", text[:80]))) - {"optional", "required"}
    symbols = {word: token for word in words if word != "native" and (token := tokens.find(word))}
    match _words(text[:80]):
        case ["to"] | ["pay" | "send" | "transfer", "to"]:
            return Heading(Role.RECIPIENT)
        case ["recipient" | "receiver" | "destination" | "wallet" | "amount", "currency" | "asset" | "unit"]:
            return Heading(Role.TOKEN)
        case ["recipient" | "receiver" | "receiving" | "destination" | "wallet" | "target", "network" | "chain"]:
            return Heading(Role.NETWORK)
        case ["paid" | "priced" | "denominated", "in" | "with" | "as"] | ["pay", "with" | "as"]:
            return Heading(Role.OTHER_TOKEN)
    if words & _RECIPIENT and not words & (_NOT_RECIPIENT | _AMOUNT):
        return Heading(Role.RECIPIENT)
    # "Payment" is the amount, but "Payment token" is not.
    names_amount = words & (_AMOUNT | symbols.keys()) or (words & _AMOUNT_IF_ALONE and not words & _TOKEN)
    if names_amount and len(symbols) <= 1 and words - symbols.keys() <= _AMOUNT | _AMOUNT_IF_ALONE | _BESIDE_AMOUNT:
        token = next(iter(symbols.values()), None)
        return Heading(Role.AMOUNT if token or "tron" not in words else Role.OTHER_AMOUNT, token)
    if words & _AMOUNT or words == {"fiat"} or (tokens.is_money(text) and not FIAT.fullmatch(text.lower())):
        return Heading(Role.FIAT_AMOUNT if "fiat" in words or any(map(FIAT.fullmatch, words)) else Role.OTHER_AMOUNT)
    for role, names, beside in (
        (Role.TOKEN, _TOKEN, _BESIDE_TOKEN),
        (Role.NETWORK, _NETWORK, _BESIDE_NETWORK),
        (Role.MEMO, {"memo"}, {"public", "on", "chain", "onchain", "text", "tag"}),
        (Role.REFERENCE, _REFERENCE, _BESIDE_REFERENCE),
    ):
        if words & names and words - names <= beside:
            return Heading(role)
    hints = (
        (Role.FEE, _FEE),
        (Role.LABEL, {"local", "home", "country", "reporting"}),  # "Local currency" is about the payee.
        (Role.NOTE, _NOTE),
        (Role.OTHER_TOKEN, _TOKEN - {"unit", "contract"}),
        (Role.OTHER_NETWORK, _NETWORK | {"via", "method", "rail", "type", "kind"}),
        (Role.LABEL, _LABEL),
    )
    return Heading(next((role for role, names in hints if words & names), Role.UNKNOWN))


def name_columns(headers: Mapping[int, str]) -> list[int]:
    """The one that most surely holds the payees' names, or those that each hold a part, as "First name" does."""
    words = {column: set(_words(text[:80])) - {"optional", "required"} for column, text in headers.items()}
    allowed = _NAME | _PAYEE | _PART_OF_NAME | _BESIDE_NAME
    names = [column for column, own in words.items() if own & (_NAME | _PAYEE) and own <= allowed]
    parts = [column for column in names if words[column] & _PART_OF_NAME]
    labels = [column for column, own in words.items() if own == {"label"}]
    return labels[:1] or (parts if len(parts) > 1 else sorted(names, key=lambda c: not words[c] & _NAME)[:1])


def speaks_of_tokens(text: str) -> bool:
    """True of "Token id" and "Paid in"."""
    words = _words(text[:200])
    return bool((_TOKEN - {"crypto", "unit"} | {"fiat", "sym"}).intersection(words)) or words[-1:] in _LEADS


def units(text: str) -> set[str]:
    """Those of "Amounts in KES" and "amount_sun", known or not."""
    return {*_SMALL_UNITS.intersection(_words(text[:200])), *_IN_UNIT.findall(text)}


def says_total(text: str, tokens: Tokens) -> bool:
    """True of "Grand total (USDT):", and not of a payee called "Total Logistics"."""
    words = {word for word in _words(text[:80]) if not tokens.find(word)}
    return bool(words & _TOTAL) and words <= _TOTAL | _BESIDE_TOTAL

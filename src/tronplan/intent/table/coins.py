"""Which token each row is paid in. A row that names one is believed. One for the whole file must be beyond doubt."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from tronplan.errors import InputError
from tronplan.intent.table import numbers
from tronplan.intent.table.headers import Role, speaks_of_tokens, units
from tronplan.intent.table.layout import Layout, column_name, like_amount, mostly
from tronplan.intent.table.sheet import Cell, Row, Sheet, by_column, column_letter, listed
from tronplan.intent.table.tokens import TRC20, Tokens, is_trc20, is_tron, on_other_chain
from tronplan.tron.amounts import TRX
from tronplan.tron.text import quoted

_TRON_NETWORK = re.compile(r"\btron|trc.?20|trx|nile|shasta|^(?:(?:main|test) ?net|sandbox|728126428)$", re.IGNORECASE)
_CURRENCY_ROLES = (Role.OTHER_TOKEN, Role.AMOUNT, Role.OTHER_AMOUNT, Role.FIAT_AMOUNT)  # "Amount in" may hold EUR.
_TICKER = re.compile("(?!YES|TRUE|FALSE)[A-Z]{3,6}")
_UNIT_CODE = re.compile("(?!YES)[A-Z]{3}|(?i:sun)")
_TRANSACTION_NUMBER = re.compile(r"(?i)trx[-_/#]?\d[\d/-]+")  # Many ledgers shorten "transaction" so.
_MAYBE_COIN = re.compile("(?i)ada|avax|base|dai|dash|dot|link|nft|omni|sol|shib|pepe|sun|ton|win|coin|token")


class Coins:
    def __init__(self, sheet: Sheet, layout: Layout, tokens: Tokens, default: str | None) -> None:
        self._sheet, self._layout, self._tokens = sheet, layout, tokens
        self._default = layout.header_token or default
        self._allowed = {self._default} if self._default == TRX else {self._default, TRC20}
        self._rows = [row for row in layout.body if row.has_address]
        self._columns = by_column(self._rows)
        others = sorted({*self._columns, *layout.headings} - {layout.recipient, layout.amount})
        self._roles = {c: Role.TOKEN if c in layout.tokens else layout.role(c) or Role.UNKNOWN for c in others}
        names = {c: layout.header[c].text for c in others if layout.header and self._roles[c] in _CURRENCY_ROLES}
        self._currencies = {column for column, name in names.items() if speaks_of_tokens(name)}
        in_fiat = [cell for c in others if self._roles[c] is Role.FIAT_AMOUNT for cell in self._columns[c]]
        self._has_fiat_amount = any(like_amount(cell, tokens) for cell in in_fiat)

    def token(self, row: Row, beside_amount: str | None) -> str:
        """`beside_amount` is None if the amount could not be read, and so may have named a token."""
        stated = {f"column {column_letter(c)}": token for c in row.cells if (token := self._stated(row, c))}
        stated |= {"the amount": beside_amount} if beside_amount else {}
        if not stated and beside_amount is None:
            return ""
        if not stated and self.why_no_default:
            raise InputError(self.why_no_default)
        stated |= {"the header": self._layout.header_token} if self._layout.header_token else {}
        if len(set(stated.values())) > 1:
            raise InputError(f"{listed([f'{place} says {token}' for place, token in stated.items()])}; make them agree")
        token = next(iter(stated.values()), self._default or "")
        for column, cell in row.cells.items():
            if token == TRX and is_trc20(cell.text) and column in self._layout.tokens:
                raise InputError(f"{self._shown(cell, column)} means a token, and TRX is none; correct one of them")
            if column in self._currencies and self._is_other_unit(cell, token):
                advice = f"if the amount is in {token}, delete that column"
                raise InputError(f"the row pays in {token}, but has {self._shown(cell, column)}; {advice}")
        return token

    def _stated(self, row: Row, column: int) -> str | None:
        """The token that a cell names. Raises if it puts the row on another chain."""
        role, text = self._roles.get(column), row[column].text
        if role not in (Role.TOKEN, Role.NETWORK, Role.OTHER_NETWORK, Role.OTHER_TOKEN):
            return None
        token = self._tokens.find(text)
        if role is Role.TOKEN and (token or not on_other_chain(text)):
            return token or (None if is_tron(text) else self._tokens.name(text))
        if not token and (on_other_chain(text) or (role is Role.NETWORK and not _TRON_NETWORK.search(text))):
            raise InputError(
                f"{self._shown(row[column], column)} does not name TRON or a token on it, and nothing else is paid "
                "here; delete the row and pay it on its own chain, or correct that cell"
            )
        return token if role is Role.NETWORK and token != TRX else None  # Exchanges call the chain TRX.

    def _is_other_unit(self, cell: Cell, token: str) -> bool:
        if named := self._tokens.find(cell.text):
            return named != token
        is_unit = self._tokens.is_money(cell.text) or cell.like_address or _UNIT_CODE.fullmatch(cell.text)
        return bool(is_unit) and cell.text != token and not self._has_fiat_amount

    @cached_property
    def why_no_default(self) -> str:
        if columns := self._layout.tokens:
            name = column_name(min(columns, key=lambda column: len(self._columns[column])), self._layout.header)
            return f"column {name} names no token here, which may mean TRX; write the token in each of its cells"
        if sign := next(self._signs(), None):
            advice = 'if each amount is in whole tokens, name its token in a column called "token" or after the amount'
            return f"the row names no token, and {sign} may mean another coin or unit; {advice}"
        advice = "add a token column, or give one for the whole file, as in --token USDT"
        return "" if self._default else f"no token is named; {advice}"

    def _signs(self) -> Iterator[str]:
        """Each place that may speak of anything but the file's one token."""
        layout, tokens = self._layout, self._tokens
        for column, role in self._roles.items():
            cells = self._columns[column]
            if role in (Role.FEE, Role.FIAT_AMOUNT) and all(like_amount(cell, tokens) for cell in cells):
                continue
            name = layout.header[column].text if layout.header and role is not Role.NETWORK else ""
            if speaks_of_tokens(name) or units(name) or tokens.mentioned(name) or self._may_be_coins(cells, role):
                yield f"column {column_name(column, layout.header)}"
            for cell in dict.fromkeys(cells):
                is_serial = role is Role.REFERENCE and _TRANSACTION_NUMBER.fullmatch(cell.text)
                if not is_serial and tokens.mentioned(cell.text, is_network=role is Role.NETWORK) - self._allowed:
                    yield self._shown(cell, column)
        for cell in self._columns[layout.amount]:
            unit = ((written := numbers.parse(cell)) and written.unit) or cell.shown_with
            if unit and (tokens.find(unit) or unit) != self._default:
                yield self._shown(cell, layout.amount)
        notes = layout.above + [row for row in layout.body if not row.has_address]
        titles = {f"row {row.number} ({row.excerpt()})": " ".join(c.text for c in row.cells.values()) for row in notes}
        for place, text in (titles | {f"the sheet's name {quoted(self._sheet.title, 40)}": self._sheet.title}).items():
            names = tokens.mentioned(text) | {tokens.find(unit) or unit for unit in units(text)}
            if names - self._allowed or (speaks_of_tokens(text) and self._default not in names):
                yield place

    def _may_be_coins(self, cells: list[Cell], role: Role) -> bool:
        """Only some rows name the file's token, or the cells look like tickers or contracts that we do not know."""
        is_unknown = role in (Role.UNKNOWN, Role.RECIPIENT, Role.OTHER_NETWORK)
        names = self._tokens.mentioned if is_unknown else self._tokens.find
        if naming := sum(count for c, count in Counter(cells).items() if names(c.text) or is_trc20(c.text)):
            return naming < len(self._rows)
        is_code = is_unknown and mostly(cells, lambda cell: cell.like_address or _TICKER.fullmatch(cell.text))
        return (is_code and not self._layout.header_token) or mostly(cells, lambda c: _MAYBE_COIN.fullmatch(c.text))

    def _shown(self, cell: Cell, column: int) -> str:
        return f"{quoted(cell.text, 60)} in column {column_name(column, self._layout.header)}"

"""Which token each row is paid in. `--token` is applied, or advised, only if nothing in the file may say otherwise."""

import re
from collections.abc import Iterator

from tronplan.errors import InputError
from tronplan.intent.table import numbers
from tronplan.intent.table.headers import Role
from tronplan.intent.table.layout import Layout, column_name, holds_coins, names_coin
from tronplan.intent.table.sheet import Row, Sheet, column_letter, listed
from tronplan.intent.table.tokens import (
    FIAT,
    Tokens,
    is_native,
    is_trc20,
    is_tron,
    may_be_coin,
    names_other_chain,
    other_chain,
    plain,
)
from tronplan.tron.amounts import TRX
from tronplan.tron.text import quoted

_SETTING = re.compile(r"[# ]*(?:token|currency|coin|asset)(?: address| contract)? ?[:=][: ]*([^:]+)$", re.IGNORECASE)
_WRITE_IT = "write it after each amount, as in 12.5 USDT or 300 TRX"


class NoToken(InputError):
    """The row names none, and `--token` is missing or not safe."""


class Coins:
    def __init__(self, sheet: Sheet, layout: Layout, tokens: Tokens, default: str | None) -> None:
        self._sheet = sheet
        self._layout = layout
        self._tokens = tokens
        self._default = default
        self._rows = [row for row in layout.body if row.has_address]
        others = sorted({column for row in self._rows for column in row.cells} - {layout.recipient, layout.amount})
        self._others = [column for column in others if column not in layout.tokens]
        self._networks = [column for column in self._others if self._is_network(column)]
        self._doubtful = [
            column
            for column in self._others
            if column not in self._networks and holds_coins(self._rows, column, layout.role(column), tokens)
        ]
        self._naming_tron = {c for c in self._doubtful if any(is_tron(row[c].text) for row in self._rows)}
        self._has_other_amount = any(
            heading.role in (Role.FIAT_AMOUNT, Role.OTHER_AMOUNT) for heading in layout.headings.values()
        )
        self._why_no_default: str | None = None
        self._check_section_titles()

    def token(self, row: Row, beside_amount: str | None) -> str:
        """`beside_amount` is None if the amount could not be read, and so may have named a token."""
        stated = dict(self._stated(row))
        stated |= {"the amount": beside_amount or "", "the header": self._layout.header_token or ""}
        stated = {place: token for place, token in stated.items() if token}
        if len(set(stated.values())) > 1:
            raise InputError(f"{listed([f'{place} says {token}' for place, token in stated.items()])}; make them agree")
        if not stated and beside_amount is None:
            return ""
        token = next(iter(stated.values()), None) or self._default_token()
        self._check_other_columns(row, token, is_stated=bool(stated))
        return token

    def _check_section_titles(self) -> None:
        token, end = self._layout.header_token, self._rows[-1].number if self._rows else 0
        for row in self._layout.body if token else ():
            if row.number < end and not row.has_address and self._speaks_of_other(row, token):
                raise InputError(
                    f"the header says {token}, but row {row.number} ({row.excerpt()}) may set another coin for the "
                    "rows below it; delete it if it does not, or else pay them from a file of their own"
                )

    def _is_network(self, column: int) -> bool:
        role = self._layout.role(column)
        is_all_trc20 = all(is_trc20(row[column].text) for row in self._rows)
        return role is Role.NETWORK or (is_all_trc20 and role is not Role.OTHER_TOKEN)

    def _stated(self, row: Row) -> Iterator[tuple[str, str]]:
        """Raises if any cell of the row names another chain."""
        for column, cell in row.cells.items():
            if column in (self._layout.recipient, self._layout.amount):
                continue
            text, is_network = cell.text, column in self._networks
            if is_network or column in self._layout.tokens:
                place = f"column {column_letter(column)}"
                if is_native(text):
                    yield place, TRX
                elif is_tron(text) or (is_network and (self._tokens.find(text) == TRX or plain(text) == "mainnet")):
                    continue  # Exchanges call the chain TRX.
                elif is_network and not self._tokens.find(text):
                    raise other_chain(self._shown(row, column))
                else:
                    yield place, self._tokens.name(text)
            elif names_other_chain(text):
                raise other_chain(self._shown(row, column))

    def _check_other_columns(self, row: Row, token: str, *, is_stated: bool) -> None:
        standards = self._layout.tokens if is_stated else self._networks
        for column in standards if token == TRX else ():
            if is_trc20(row[column].text):
                raise InputError(f"{self._shown(row, column)} means a token, and TRX is none; correct one of them")
        for column in self._doubtful:
            if self._disagrees(row, column, token):
                raise InputError(
                    f"the row pays in {token}, but has {self._shown(row, column)}; "
                    f"if the amount is in {token} on TRON, delete that column"
                )

    def _disagrees(self, row: Row, column: int, token: str) -> bool:
        cell, role = row[column], self._layout.role(column)
        named = TRX if is_native(cell.text) else self._tokens.find(cell.text) or cell.text
        if not cell.text or named == token or is_tron(cell.text) or role is Role.FEE:
            return False
        if FIAT.fullmatch(plain(cell.text)):  # Harmless, unless it is the unit of the only amount.
            return role is Role.OTHER_TOKEN and not self._has_other_amount
        if role in (Role.UNKNOWN, None) and (may_be_coin(cell.text) or column in self._naming_tron):
            return True
        return role is Role.OTHER_TOKEN or names_coin(cell.text, self._tokens)

    def _default_token(self) -> str:
        if self._why_no_default is None:
            self._why_no_default = next(self._doubts(), "")
        if self._why_no_default or not self._default:
            advice = "add a token column, or give one for the whole file, as in --token USDT"
            raise NoToken(self._why_no_default or f"no token is named; {advice}")
        return self._default

    def _doubts(self) -> Iterator[str]:
        layout, tokens, default = self._layout, self._tokens, self._default
        if layout.tokens and not self._is_gap():
            column = max(layout.tokens, key=lambda c: sum(not row[c].text for row in self._rows))
            name = column_name(column, layout.header)
            yield f"column {name} names no token here, which may mean TRX; write the token in each of its cells"
        for column in self._doubtful:
            name = column_name(column, layout.header)
            yield (
                f"column {name} holds names of tokens or chains, or may; "
                'if it does, call it "token" or "network" in the header, or else delete it'
            )
        for column in self._networks:
            if len({is_trc20(row[column].text) for row in self._rows}) > 1:
                name = column_name(column, layout.header)
                yield f"no token is named, and only some rows say TRC20 in column {name}; {_WRITE_IT}"
        for row in layout.above + [row for row in layout.body if not row.has_address]:
            if self._speaks_of_other(row, default):
                yield f"no token is named, and row {row.number} is {row.excerpt()}; {_WRITE_IT}"
        for row in self._rows:
            for column in row.cells.keys() - {layout.recipient, layout.amount, layout.reference, *layout.tokens}:
                if tokens.mentioned(row[column].text) - {default}:
                    yield f"no token is named, and row {row.number} has {self._shown(row, column)}; {_WRITE_IT}"
        headed = [layout.header[c].text for c in self._others if layout.header and layout.role(c) is not Role.FEE]
        for name in (self._sheet.title, *headed):
            if tokens.mentioned(name) - {default}:
                yield f"no token is named, and a sheet or a column is called {quoted(name, 40)}; {_WRITE_IT}"
        amounts = [row[layout.amount] for row in self._rows]
        if not default and any(cell.shown_with or ((n := numbers.parse(cell)) and n.unit) for cell in amounts):
            yield f"no token is named, though other rows name theirs; {_WRITE_IT}"

    def _speaks_of_other(self, note: Row, token: str | None) -> bool:
        text = ": ".join(cell.text for cell in note.cells.values())
        setting = _SETTING.match(text)
        is_set = bool(setting and (self._tokens.find(setting[1]) or setting[1]) != token)
        return is_set or bool(self._tokens.mentioned(text) - {token})

    def _is_gap(self) -> bool:
        """Whether a blank in the token column is left for `--token`, and means neither TRX nor "as above"."""
        layout, tokens = self._layout, self._tokens
        cells = [row[column] for row in self._rows for column in layout.tokens if row[column].text]
        if not self._default or self._sheet.has_merged_cells or any(is_tron(cell.text) for cell in cells):
            return False
        name = layout.header[layout.tokens[0]].text if layout.header else ""
        is_plain = len(layout.tokens) == 1 and not re.search("addr|contract|type", name, re.IGNORECASE)
        has_other = any(c.like_address or is_native(c.text) or tokens.find(c.text) not in (TRX, None) for c in cells)
        return self._default == TRX or (is_plain and not has_other)

    def _shown(self, row: Row, column: int) -> str:
        return f"{quoted(row[column].text, 60)} in column {column_name(column, self._layout.header)}"

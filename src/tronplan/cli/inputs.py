"""The file that a command is given: an intent, or a payout table."""

import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from tronplan.config.loading import Config
from tronplan.errors import InputError
from tronplan.intent.limits import MAX_INTENT_BYTES, load_json
from tronplan.intent.parse import tidy_intent
from tronplan.intent.table import Table, read_table
from tronplan.intent.table.sheet import ADDRESS_SHAPE, MAX_FILE_BYTES
from tronplan.model import json_text
from tronplan.tron.text import quoted

_SPREADSHEETS = (".csv", ".tsv", ".xlsx", ".xls", ".xlsm", ".xlsb", ".ods", ".numbers")
_ONLY_FOR_TABLES = "--token is for a payout table, which is a .csv, .tsv, .txt or .xlsx file."
_AS_TABLE = (
    "Nothing was spent. For a payout table, write one payment on each line of a file whose name ends in .csv or .txt: "
    "the address, the amount and the token, with commas between them."
)


def read_json(name: str) -> Any:
    """`-` is standard input."""
    return _load(name, _read(name, MAX_INTENT_BYTES))


def read_intent(name: str, token: str | None, config: Config) -> Table:
    """An intent in JSON comes back as a table's does, with no warnings or problems of its own."""
    is_json = name.lower().endswith(".json")
    if is_json and token is not None:
        raise InputError(_ONLY_FOR_TABLES, remedy=_AS_TABLE)
    data = _read(name, max(MAX_FILE_BYTES, MAX_INTENT_BYTES))
    if suffix := _table_suffix(Path(name).suffix.lower(), data):
        try:
            return read_table(
                data, suffix, token=token, tokens=config.network.tokens, contacts=config.settings.contacts
            )
        except InputError as error:
            if suffix == ".txt" and not name.lower().endswith(suffix):  # It may have been meant as an intent.
                error.remedy += " This is not JSON, so it was read as a payout table, like a file that ends in .csv."
            raise
    try:
        document = tidy_intent(_load(name, data))
    except InputError as error:
        if is_json or "not JSON" not in error.message:
            raise
        raise InputError(error.message, remedy=_AS_TABLE) from None
    if isinstance(document, list) or (isinstance(document, dict) and any(map(ADDRESS_SHAPE.fullmatch, document))):
        raise InputError(
            'An intent is a JSON object with "steps". A list of payees is a payout table.', remedy=_AS_TABLE
        )
    if token is not None:
        raise InputError(_ONLY_FOR_TABLES, remedy=_AS_TABLE)
    return Table(document, [], [])


def _table_suffix(suffix: str, data: bytes) -> str | None:
    """Standard input, and a name that does not tell, such as .txt, may hold either: JSON has a bracket first."""
    if suffix in _SPREADSHEETS:
        return suffix
    if suffix == ".json" or data.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] in b"{[":
        return None
    if data.startswith(b"PK\3\4"):
        return ".xlsx"
    with suppress(UnicodeError):
        if json_text.holds_json(json_text.decoded(data)):
            return None
    return ".txt" if suffix == ".txt" or re.search(ADDRESS_SHAPE.pattern.encode(), data) else None


def _load(name: str, data: bytes) -> Any:
    if not data.strip():
        raise InputError(f"{'Standard input' if name == '-' else quoted(name)} is empty.")
    return load_json(data)


def _read(name: str, limit_bytes: int) -> bytes:
    """One byte past the limit is enough for the reader to refuse it."""
    try:
        if name == "-":
            return sys.stdin.buffer.read(limit_bytes + 1)
        with Path(name).open("rb") as file:
            return file.read(limit_bytes + 1)
    except OSError as error:
        code = "NOT_FOUND" if isinstance(error, FileNotFoundError) else None
        raise InputError(f"The file {quoted(name)} cannot be read: {error.strerror}.", code=code) from None

"""The file that a command is given: an intent, or a payout table."""

import sys
from pathlib import Path
from typing import Any

from tronplan.client.config import Config
from tronplan.errors import InputError
from tronplan.intent.limits import MAX_INTENT_BYTES, load_json
from tronplan.intent.table import TABLE_SUFFIXES, Table, read_table
from tronplan.intent.table.sheet import MAX_FILE_BYTES
from tronplan.tron.text import quoted

_OTHER_SPREADSHEETS = (".xls", ".xlsm", ".xlsb", ".ods", ".numbers")


def read_json(name: str) -> Any:
    """`-` is standard input."""
    data = _read(name, MAX_INTENT_BYTES)
    if not data.strip():
        raise InputError(f"{'Standard input' if name == '-' else quoted(name)} is empty.")
    return load_json(data)


def read_intent(name: str, token: str | None, config: Config) -> Table:
    """An intent in JSON comes back as a table's does, with no warnings or problems of its own."""
    suffix = Path(name).suffix.lower()
    if suffix in TABLE_SUFFIXES or suffix in _OTHER_SPREADSHEETS:
        return read_table(_read(name, MAX_FILE_BYTES), suffix, token=token, tokens=config.network.tokens)
    if token is not None:
        raise InputError("--token is for a payout table, which is a .csv, .tsv or .xlsx file.")
    try:
        return Table(read_json(name), [], [])
    except InputError as error:
        if suffix == ".json" or "not JSON" not in error.message:
            raise
        remedy = "Nothing was spent. If this is a payout table, give it as a file whose name ends in .csv."
        raise InputError(error.message, remedy=remedy) from None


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

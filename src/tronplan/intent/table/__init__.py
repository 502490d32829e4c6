"""A payout table, as a person saved it, read into an intent. What could be read two ways is refused, never guessed."""

from collections.abc import Mapping

from tronplan.errors import InputError
from tronplan.intent.table.contacts import with_addresses
from tronplan.intent.table.delimited import read_delimited
from tronplan.intent.table.payments import PaymentReader, Table
from tronplan.intent.table.sheet import MAX_FILE_BYTES, too_large
from tronplan.intent.table.tokens import Tokens
from tronplan.model.names import Names
from tronplan.tron.address import Address
from tronplan.tron.text import quoted

__all__ = ["TABLE_SUFFIXES", "Table", "read_table"]

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


def read_table(
    data: bytes,
    suffix: str,
    *,
    token: str | None,
    tokens: Mapping[str, Address],
    contacts: Mapping[str, Address] | None = None,
) -> Table:
    """`token` is for rows that name none, and `tokens` is the network's list by symbol.

    A fault of the whole file raises `InputError`. Bad rows are returned as problems and left out of the intent,
    which must then not be executed.
    """
    if suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"a payout table is a .csv, .tsv, .txt or .xlsx file, not {quoted(suffix, 20)}")
    if len(data) > MAX_FILE_BYTES:
        raise too_large(f"the file is larger than {MAX_FILE_BYTES // 2**20} MiB")
    if suffix.lower() == ".xlsx":
        from tronplan.intent.table.workbook import read_workbook  # openpyxl is slow to import.

        sheet = read_workbook(data)
    else:
        sheet = read_delimited(data)
    sheet, named = with_addresses(sheet, Tokens(tokens), Names(tokens, None, contacts=contacts or {}))
    table = PaymentReader(sheet, Tokens(tokens), token).read()
    for step in table.intent["steps"] if named else ():  # The intent keeps the names, for a retry to be recognised.
        step["params"]["to"] = named.get(step["row"], step["params"]["to"])
    return table

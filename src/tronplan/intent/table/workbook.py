"""The rows of an .xlsx file."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from tronplan.errors import InputError
from tronplan.intent.table.sheet import Cell, Row, Sheet, filled_rows, named, too_large
from tronplan.tron.text import quoted

_MAX_UNZIPPED_BYTES = 32 * 2**20  # XML takes about four times the room of the same table as text.
_ROWS_TO_FIND_AN_ADDRESS = 200
_EXACT_DIGITS = 15  # What a spreadsheet keeps of a number.
_MAX_NOISE = Decimal("0.0000005")  # Half of a sun.


class _Parser(WorkSheetParser):
    """openpyxl's streaming sheets give a cell's value or its formula, not both, and do not say that a row is hidden."""

    def parse_cell(self, element: Any) -> Any:
        formula = element.find(FORMULA_TAG)
        return super().parse_cell(element), None if formula is None else formula.text or ""


def read_workbook(data: bytes) -> Sheet:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNZIPPED_BYTES:
                raise too_large(f"the workbook is larger than {_MAX_UNZIPPED_BYTES // 2**20} MiB once unzipped")
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # They are about styles and extensions.
            return _payout_sheet(openpyxl.load_workbook(io.BytesIO(data), read_only=True, keep_links=False))
    except InputError:
        raise
    except Exception as error:  # Damage surfaces as any error of zipfile, zlib, the XML parser or openpyxl.
        raise InputError(
            "the file is not an .xlsx workbook, or it is damaged or has a password",
            remedy='Nothing was spent. Open it in a spreadsheet and save it as .xlsx or "CSV UTF-8", with no password.',
        ) from error


def _payout_sheet(book: Any) -> Sheet:
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    with_addresses = [
        sheet for sheet in visible if any(row.has_address for row in islice(_rows(sheet), _ROWS_TO_FIND_AN_ADDRESS))
    ]
    chosen = (with_addresses or visible)[0]
    if book.active in with_addresses[1:]:
        raise InputError(
            f"the sheets {quoted(chosen.title)} (the first) and {quoted(book.active.title)} (the one left open) "
            "both hold addresses; save the one to pay as a file of its own"
        )
    others = [quoted(sheet.title) for sheet in book.worksheets if sheet is not chosen and any(_rows(sheet))]
    skipped = [f"Only the sheet {quoted(chosen.title)} was read, not the {named('sheet', others)}."] if others else []
    return Sheet(filled_rows(_rows(chosen)), warnings=skipped)


def _rows(sheet: Any) -> Iterator[Row]:
    book = sheet.parent
    with sheet._get_source() as source:
        parser: Any = _Parser(
            source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats
        )
        for number, parsed in parser.parse():
            layout = parser.row_dimensions.pop(str(number), {})
            cells = {
                fields["column"] - 1: cell
                for fields, formula in parsed
                if (fields["value"] is not None or formula is not None)
                and (cell := _cell(ReadOnlyCell(sheet, **fields), formula)).text
            }
            if cells:
                yield Row(number, cells, hidden=layout.get("hidden") in ("1", "true"))


def _cell(source: Any, formula: str | None) -> Cell:
    value = source.value
    if value is None and source.data_type in ("str", "s"):  # A formula whose result is "".
        return Cell("")
    if value is None:
        cell = Cell(f"={formula}", not_an_amount="a formula with no saved result", broken=True)
    elif source.data_type == "e":
        cell = Cell(str(value), not_an_amount="a formula's error", broken=True)
    elif isinstance(value, date | time | timedelta):
        text = str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)
        cell = Cell(text, text, not_an_amount="a date or a time")
    elif isinstance(value, int | float) and not isinstance(value, bool):
        cell = _number(value, source.number_format)
    else:
        cell = Cell.of(str(value))
    return cell._replace(is_sum=True) if re.match(r"(SUM|SUBTOTAL)\(", formula or "") else cell


def _number(value: float, number_format: str) -> Cell:
    """The decimal that was typed or meant: 0.1 + 0.2 is saved as 0.30000000000000004."""
    number, fault = Decimal(repr(value)), None
    if _digits(number) > _EXACT_DIGITS:
        shown = Decimal(f"{value:.{_EXACT_DIGITS}g}")
        # Noise leaves a run of zeros or nines. A number that needs all its digits may have lost some.
        if _digits(shown) <= _EXACT_DIGITS - 2 and abs(shown - number) < _MAX_NOISE:
            number = shown
        else:
            fault = f"a number with more than the {_EXACT_DIGITS} digits that a spreadsheet keeps"
    literals = r'"[^"]*"|\\.|\[[^\]]*\]'
    if "%" in re.sub(literals, "", number_format):
        fault = "a percentage"
    added = "".join(re.findall(literals, number_format.partition(";")[0])).replace("\\", "")
    word = re.search(r'(?:^|["$ ])([A-Za-z]{3,})', added)
    text = f"{number.normalize():f}"
    return Cell(text, text, numeric=True, not_an_amount=fault, shown_with=word[1] if word else "")


def _digits(number: Decimal) -> int:
    return len("".join(map(str, number.as_tuple().digits)).strip("0"))

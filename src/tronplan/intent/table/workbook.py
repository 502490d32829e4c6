"""The rows of an .xlsx file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601

from tronplan.errors import InputError
from tronplan.intent.table.package import Package, too_costly
from tronplan.intent.table.sheet import EMPTY, Cell, Row, Sheet, filled_rows, named
from tronplan.tron.text import quoted

_MAX_SHEETS = _MAX_FORMATS = 1_000
_FORMAT_CHARACTERS = 255  # A spreadsheet's own limit.
_ROWS_TO_FIND_AN_ADDRESS = 200
_EXACT_DIGITS = 15  # What a spreadsheet keeps of a number.
_MAX_NOISE = Decimal("0.0000005")  # Half of a sun.
_TRUE = ("1", "true")


class _Tab(NamedTuple):
    title: str
    part: str
    is_visible: bool
    is_open: bool


def read_workbook(data: bytes) -> Sheet:
    try:
        return _Workbook(Package(data)).payout_sheet()
    except InputError:
        raise
    except Exception as error:  # Damage surfaces as any error of zipfile, zlib or the XML parser, or as a missing part.
        raise InputError(
            "the file is not an .xlsx workbook, or it is damaged or has a password",
            remedy='Nothing was spent. Open it in a spreadsheet and save it as .xlsx or "CSV UTF-8", with no password.',
        ) from error


class _Workbook:
    def __init__(self, package: Package) -> None:
        self._package = package
        main = dict(package.links("").values())["officeDocument"]
        links = package.links(main)
        self._tabs: list[_Tab] = []
        self._epoch = WINDOWS_EPOCH
        open_index, index = None, 0
        for _, tag, fields, _ in package.elements(main):
            if tag == "workbookPr" and fields.get("date1904") in _TRUE:
                self._epoch = MAC_EPOCH
            elif tag == "workbookView" and open_index is None:
                open_index = int(fields.get("activeTab", 0))
            elif tag == "sheet":
                kind, part = next((links[v] for name, v in fields.items() if name.endswith(":id") and v), ("", ""))
                if kind == "worksheet":
                    is_visible = fields.get("state", "visible") == "visible"
                    self._tabs.append(_Tab(fields["name"], part, is_visible, index == open_index))
                if (index := index + 1) > _MAX_SHEETS:
                    raise too_costly(f"has more than {_MAX_SHEETS:,} sheets")
        parts = dict(links.values())
        self._strings = list(self._read_strings(parts["sharedStrings"])) if "sharedStrings" in parts else []
        self._formats = self._read_formats(parts["styles"]) if "styles" in parts else {}
        self._cell = lru_cache(4096)(self._read_cell)

    def payout_sheet(self) -> Sheet:
        chosen: tuple[_Tab, Iterator[Row]] | None = None
        has_addresses = False
        filled = []
        for tab in self._tabs:
            rows = self._rows(tab.part)
            head = list(islice(rows, _ROWS_TO_FIND_AN_ADDRESS if tab.is_visible else 1))
            filled += [tab] if head else []
            found = tab.is_visible and any(row.has_address for row in head)
            if chosen and has_addresses and found and tab.is_open:
                raise InputError(
                    f"the sheets {quoted(chosen[0].title)} (the first) and {quoted(tab.title)} (the one left open) "
                    "both hold addresses; save the one to pay as a file of its own"
                )
            if not has_addresses and (found or (tab.is_visible and not chosen)):
                chosen, has_addresses = (tab, chain(head, rows)), found
        if not chosen:
            raise InputError("the workbook has no visible sheet")
        tab, rows = chosen
        others = [quoted(other.title) for other in filled if other is not tab]
        skipped = [f"Only the sheet {quoted(tab.title)} was read, not the {named('sheet', others)}."] if others else []
        return Sheet(filled_rows(rows), warnings=skipped, title=tab.title)

    def _read_strings(self, part: str) -> Iterator[str]:
        runs = []
        for parent, tag, _, text in self._package.elements(part):
            if tag == "t" and parent != "rPh":  # rPh is a guide to pronunciation.
                runs.append(text)
            elif tag == "si":
                yield "".join(runs).replace("x005F_", "")
                runs.clear()

    def _read_formats(self, part: str) -> dict[int, str]:
        """The number format of each style that has one."""
        codes, ids = {}, []
        for parent, tag, fields, _ in self._package.elements(part):
            if (parent, tag) == ("numFmts", "numFmt"):
                codes[int(fields["numFmtId"])] = fields["formatCode"][:_FORMAT_CHARACTERS]
            elif (parent, tag) == ("cellXfs", "xf"):
                ids.append(int(fields.get("numFmtId", 0)))
        if len(codes) > _MAX_FORMATS:
            raise too_costly(f"has more than {_MAX_FORMATS:,} number formats")
        codes = {**BUILTIN_FORMATS, **codes}
        return {style: codes[id_] for style, id_ in enumerate(ids) if codes.get(id_, "General") != "General"}

    def _rows(self, part: str) -> Iterator[Row]:
        cells: dict[int, Cell] = {}
        runs: list[str] = []
        value, formula = "", None
        number = column = 0
        for parent, tag, fields, text in self._package.elements(part):
            if tag == "c":
                column = column_index_from_string(fields["r"].rstrip("0123456789")) if "r" in fields else column + 1
                if value or runs or formula is not None:
                    if (kind := fields.get("t", "n")) == "inlineStr":
                        value = "".join(runs)
                    elif kind == "s" and value:
                        value = self._strings[int(value)]
                        self._package.charge(len(value))  # A shared string is as costly as a copy in each cell.
                    if (cell := self._cell(kind, value, int(fields.get("s") or 0), formula)).text:
                        cells[column - 1] = cell
                    value, runs, formula = "", [], None
            elif tag == "v" and parent == "c":
                value = text
            elif tag == "t" and parent in ("is", "r"):
                runs.append(text)
            elif tag == "f" and parent == "c":
                formula = text
            elif tag == "row" and parent == "sheetData":
                number = int(float(fields.get("r", number + 1)))
                if cells:
                    yield Row(number, cells, hidden=fields.get("hidden") in _TRUE)
                cells, column = {}, 0

    def _read_cell(self, kind: str, value: str, style: int, formula: str | None) -> Cell:
        if not value and (formula is None or kind in ("str", "s")):  # A formula's result may be "".
            return EMPTY
        if not value:
            cell = Cell(f"={formula}", not_an_amount="a formula with no saved result", broken=True)
        elif kind == "e":
            cell = Cell(value, not_an_amount="a formula's error", broken=True)
        elif kind == "d":
            cell = _date(from_ISO8601(value))
        elif kind == "n":
            cell = self._numeric(float(value) if "." in value or "e" in value.lower() else int(value), style)
        else:
            cell = Cell.of(str(value in _TRUE) if kind == "b" else value)
        return cell._replace(is_sum=True) if formula and formula.startswith(("SUM(", "SUBTOTAL(")) else cell

    def _numeric(self, value: float, style: int) -> Cell:
        shown = _read_format(self._formats.get(style, ""))
        if not shown.is_date:
            return _number(value, shown)
        with suppress(OverflowError, ValueError):
            return _date(from_excel(value, self._epoch, timedelta=shown.is_duration))
        return Cell("#VALUE!", not_an_amount="a date that is out of range", broken=True)


class _Format(NamedTuple):
    is_date: bool
    is_duration: bool
    is_percentage: bool
    word: str  # What it adds to the number, as in `0.00 "TRX"`.


@lru_cache(2 * _MAX_FORMATS)
def _read_format(code: str) -> _Format:
    literals = r'"[^"]*"|\\.|\[[^\]]*\]'
    added = "".join(re.findall(literals, code.partition(";")[0])).replace("\\", "")
    word = re.search(r'(?:^|["$ (])([A-Za-z]{3}[\w ().-]*)', added)
    is_percentage = "%" in re.sub(literals, "", code)
    return _Format(is_date_format(code), is_timedelta_format(code), is_percentage, word[1].strip() if word else "")


def _date(value: object) -> Cell:
    text = str(value).removesuffix(" 00:00:00")
    return Cell(text, text, not_an_amount="a date or a time")


def _number(value: float, shown: _Format) -> Cell:
    """The decimal that was typed or meant: 0.1 + 0.2 is saved as 0.30000000000000004."""
    number, fault = Decimal(saved := repr(value)), None
    if len(saved) > _EXACT_DIGITS and _digits(number) > _EXACT_DIGITS:
        rounded = Decimal(f"{value:.{_EXACT_DIGITS}g}")
        # Noise leaves a run of zeros or nines. A number that needs all its digits may have lost some.
        if _digits(rounded) <= _EXACT_DIGITS - 2 and abs(rounded - number) < _MAX_NOISE:
            number = rounded
        else:
            fault = f"a number with more than the {_EXACT_DIGITS} digits that a spreadsheet keeps"
    text = f"{number.normalize():f}"
    fault = "a percentage" if shown.is_percentage else fault
    return Cell(text, text, numeric=True, not_an_amount=fault, shown_with=shown.word)


def _digits(number: Decimal) -> int:
    return len("".join(map(str, number.as_tuple().digits)).strip("0"))

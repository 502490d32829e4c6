import io
import re
import zipfile
from datetime import date

import openpyxl
import pytest

from tests.support.tables import A, B, faults, paid, read, rows
from tronplan.errors import InputError


def workbook(*lines):
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append(line)
    return book


def read_book(book, token="USDT", edit=None, part="sheet1.xml", strings=None, method=zipfile.ZIP_DEFLATED):
    """`edit` is a pattern and its replacement in a part's XML, for what openpyxl cannot write."""
    saved, edited = io.BytesIO(), io.BytesIO()
    book.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(edited, "w", method) as target:
        for name in source.namelist():
            content = source.read(name)
            if edit and name.endswith(part):
                content, count = re.subn(*edit, content)
                assert count == 1
            if strings and name.endswith("workbook.xml.rels"):
                content = content.replace(b"</Rel", b'<Relationship Id="s" Type="/sharedStrings" Target="s.xml"/></Rel')
                target.writestr("xl/s.xml", f"<sst>{strings}</sst>")
            target.writestr(name, content)
    return read(edited.getvalue(), token, ".xlsx")


def test_a_workbook_gives_the_same_intent_as_its_text():
    book = workbook(["March"], [], ["To", "Amount", "Ref"], [A, 1250.5, 1041], [f" {B}\u00a0", "7,5", date(2026, 1, 5)])
    assert read_book(book).intent == read("March\n\nto,amount,ref\n@A,1250.5,1041\n@B,7.5,2026-01-05\n").intent


@pytest.mark.parametrize(
    ("saved", "meant"),
    [
        (b"0.30000000000000004", "0.3"),
        (b"1234.5599999999999", "1234.56"),
        (b"9.9999999999999995E-7", "0.000001"),
        (b"1.125", "1.125"),
        (b"123456789.123456", "123456789.123456"),
        (b"1E+16", "10000000000000000"),
    ],
)
def test_a_numeric_cell_is_read_without_float_noise(saved, meant):
    table = read_book(workbook([A, 77]), edit=(b"<v>77</v>", b"<v>%s</v>" % saved))
    assert paid(table) == [(A, f"{meant} USDT")]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("=2*3", "a formula with no saved result"),
        ("#DIV/0!", "a formula's error"),
        (date(2026, 5, 12), "a date"),
        (True, "not an amount"),
        (100 / 3, "more than the 15 digits"),
        (1234567890.123456, "more than the 15 digits"),
        (-5, "negative"),
        ("1.000", "could mean 1000 or 1"),
    ],
)
def test_a_cell_that_is_not_plainly_an_amount_is_a_problem(value, cause):
    table = read_book(workbook(["to", "amount"], [A, value], [B, 7.5]))
    assert (faults(table), rows(table)) == ([(2, "amount", "INVALID_AMOUNT")], [3])
    assert cause in table.problems[0].message


def test_a_formula_is_read_by_its_saved_result():
    table = read_book(workbook(["to", "amount"], [A, "=2*3"]), edit=(rb"<v ?/>|<v></v>", b"<v>6</v>"))
    assert paid(table) == [(A, "6 USDT")]


def test_a_failed_formula_is_not_published_as_a_memo():
    assert faults(read_book(workbook(["to", "amount", "memo"], [A, 5, "#N/A"]))) == [(2, "memo", "VALIDATION_ERROR")]


def test_a_sum_formula_is_a_total_even_with_no_label():
    book = workbook(["to", "amount"], [A, 0.1], [B, 0.2], [None, "=SUM(B2:B3)"])
    assert rows(table := read_book(book)) == [2, 3] and table.problems == []
    assert read_book(book, edit=(rb"<v ?/>|<v></v>", b"<v>0.30000000000000004</v>")).problems == []
    assert faults(read_book(book, edit=(rb"<v ?/>|<v></v>", b"<v>0.1</v>"))) == [(4, "amount", "INVALID_AMOUNT")]


def test_a_number_format_that_changes_the_meaning_is_heeded():
    book = workbook(["to", "amount"], [A, 5], [B, 0.5], [B, 7])
    for cell, number_format in (("B2", '0.00 "TRX"'), ("B3", "0%"), ("B4", "#,##0.00;[Red]-#,##0.00")):
        book.active[cell].number_format = number_format
    table = read_book(book)
    assert [step["params"]["amount"] for step in table.intent["steps"]] == ["5 TRX"]
    assert faults(table) == [(3, "amount", "INVALID_AMOUNT"), (4, "token", "VALIDATION_ERROR")]


def test_a_hidden_row_is_neither_paid_nor_passed_over():
    book = workbook(["to", "amount"], [A, 5], [B, 7])
    book.active.row_dimensions[2].hidden = True
    [problem] = read_book(book).problems
    assert problem.row == 2 and "hidden" in problem.message


def test_rows_beyond_the_size_that_a_sheet_states_are_read():
    table = read_book(workbook([A, 5], [B, 7]), edit=(b'<dimension ref="A1:B2"', b'<dimension ref="A1:A1"'))
    assert rows(table) == [1, 2]


def test_the_first_sheet_with_addresses_is_read_and_the_others_are_named():
    book = workbook(["How to fill this in"])
    book.create_sheet("March").append([A, 5])
    book.create_sheet("April").append([B, 7])
    book.create_sheet("Blank")
    table = read_book(book)
    assert paid(table) == [(A, "5 USDT")]
    assert table.warnings == ["Only the sheet «March» was read, not the sheets «Sheet» and «April»."]
    book.active = book["April"]
    with pytest.raises(InputError, match=r"«March».*«April».*both hold addresses"):
        read_book(book)


def test_a_file_that_is_not_a_workbook_is_named_as_such():
    with pytest.raises(InputError, match=r"not an \.xlsx workbook"):
        read("@A,5", suffix=".xlsx")
    with pytest.raises(InputError, match="damaged"):
        read_book(workbook([A, 5]), edit=(b"</sheetData>", b""))


def test_a_workbook_that_unzips_past_the_limit_is_refused():
    with pytest.raises(InputError, match="once unzipped") as caught:
        read_book(workbook([A, 5]), edit=(b"</sheetData>", b" " * 2**25 + b"</sheetData>"))
    assert caught.value.error == "LIMIT_EXCEEDED"


def test_shared_strings_are_read_with_their_runs_and_without_their_pronunciation():
    strings = f"<si><r><t>{B[:9]}</t></r><r><t>{B[9:]}</t></r><rPh><t>x</t></rPh></si>"
    row = b'<row><c t="s"><v>0</v></c><c><v>7</v></c></row></sheetData>'
    table = read_book(workbook([A, 5]), edit=(b"</sheetData>", row), strings=strings)
    assert (paid(table), rows(table)) == ([(A, "5 USDT"), (B, "7 USDT")], [1, 2])


def test_the_option_does_not_fill_the_rest_of_a_merged_token_cell():
    book = workbook(["to", "amount", "token"], [A, 5, "TRX"], [B, 7])
    book.active.merge_cells("C2:C3")
    assert faults(read_book(book)) == [(3, "token", "VALIDATION_ERROR")]


def test_the_option_does_not_overrule_the_name_of_the_sheet():
    book = workbook([A, 5])
    book.active.title = "TRX March"
    with pytest.raises(InputError, match="«TRX March»"):
        read_book(book)


def test_ranges_that_cover_the_whole_sheet_are_not_expanded():
    ranges = b'</sheetData><mergeCells><mergeCell ref="C1:XFD1048576"/></mergeCells>'
    assert paid(read_book(workbook([A, 5]), edit=(b"</sheetData>", ranges))) == [(A, "5 USDT")]


@pytest.mark.parametrize(
    ("part", "end", "filler", "count", "cause"),
    [
        ("sheet1.xml", b"</sheetData>", b"<c/>", 8_000_000, "counting empty cells"),
        ("sheet1.xml", b"</sheetData>", b"<a>", 180_000, "nested"),
        ("sheet1.xml", b"</sheetData>", b" ", 2**21, "overlong"),
        ("sheet1.xml", b"</sheetData>", b'<row><c t="s"><v>0</v></c></row>', 2_000, "MiB"),
        ("sheet1.xml", b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]>', 1, "entities"),
        ("workbook.xml", b"</sheets>", b'<sheet name="a" r:id="rId1"/>', 2_000, "1,000 sheets"),
        ("styles.xml", b"</cellXfs>", b"<xf/>", 300_000, "styles"),
    ],
    ids=["cells", "depth", "text", "strings", "entities", "sheets", "styles"],
)
def test_a_small_but_costly_workbook_is_refused(part, end, filler, count, cause):
    strings = f"<si><t>{'a' * 30_000}</t></si>"
    with pytest.raises(InputError, match=cause) as caught:
        read_book(workbook([A, 5]), edit=(end, filler * count + end), part=part, strings=strings)
    assert caught.value.error == "LIMIT_EXCEEDED"


def test_a_compression_that_cannot_be_bounded_is_refused():
    with pytest.raises(InputError, match="compressed"):
        read_book(workbook([A, 5]), method=zipfile.ZIP_BZIP2)

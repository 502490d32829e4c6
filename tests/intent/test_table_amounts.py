"""An amount in a table is read exactly, or not at all."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.tables import A, faults, paid, read, rows


def amounts(table):
    return [amount.removesuffix(" USDT") for _, amount in paid(table)]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("100", "100"),
        ("100.00", "100"),
        ("+.5", "0.5"),
        ("12,5", "12.5"),
        ("0,125", "0.125"),
        ("1234,567", "1234.567"),
        ("1,1250", "1.125"),
        ("1.000", "1"),
        ("1,000.50", "1000.5"),
        ("1.000,50", "1000.5"),
        ("1,000,000", "1000000"),
        ("1.000.000", "1000000"),
        ("1\u202f000,5", "1000.5"),
        ("1'000.5", "1000.5"),
        ("1,00,000.5", "100000.5"),
        ("123456789012345678.123456789012345678", "123456789012345678.123456789012345678"),
    ],
)
def test_an_amount_with_one_reading_is_read_exactly(written, meant):
    assert amounts(read(f'to,amount\n@A,"{written}"\n')) == [meant]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('to,amount\n@A,"1,000"\n@B,2.5', "«1,000» could mean 1000 or 1; write 1000 or 1,"),
        ("to;amount\n@A;1,125\n@B;2,5", "«1,125» could mean 1125 or 1.125; write 1125 or 1.1250,"),
        ("to;amount\n@A;1.000\n@B;2,5", "«1.000» could mean 1000 or 1;"),
        ('to,amount\n@A,1.250 USDT\n@B,"2,5"', "«1.250 USDT» could mean 1250 or 1.25;"),
        ("to;amount\n@A;1.000\n@B;2", "«1.000» could mean 1000 or 1;"),
    ],
)
def test_an_amount_with_two_readings_is_refused_with_both(text, message):
    table = read(text)
    assert (faults(table), rows(table)) == ([(2, "amount", "INVALID_AMOUNT")], [3])
    assert table.problems[0].message.startswith(message)


def test_another_amount_can_show_that_the_point_is_decimal():
    assert amounts(read("to;amount\n@A;1.125\n@B;2.5")) == ["1.125", "2.5"]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("0", "zero"),
        ("0,00", "zero"),
        ("-5", "negative"),
        ("\u22125", "negative"),
        ("(5.00)", "negative"),
        ("5-", "negative"),
        ("1.23E+06", "exponent"),
        ("5²", "«²» is not one of this network's tokens"),
        ("5k", "«k» is not one of this network's tokens"),
        ("$5", "«$» is not one of this network's tokens"),
        *[(text, "not an amount") for text in ("1,00,0", "1.2.3", "1 2", "5%", "NaN", "all", "2026-01-05", "1_0")],
        ("9" * 100, "not an amount"),
    ],
)
def test_what_is_not_an_amount_above_zero_is_a_problem(written, cause):
    [problem] = read(f"to;amount\n@A;{written}\n").problems
    assert (problem.row, problem.error) == (2, "INVALID_AMOUNT")
    assert cause in problem.message


def test_an_exponent_is_named_in_a_file_with_no_header_too():
    assert "exponent" in read("@A,1.20E+02\n").problems[0].message


@pytest.mark.parametrize("amount", ["1,000.50", "12,5", "1,250", "2,500,000", "12,5 USDT"])
@pytest.mark.parametrize(
    "text",
    [
        "to,amount\n@B,7\n@A,{}",
        "to,amount,\n@B,7,\n@A,{}",
        "@C,3\n@B,7\n@A,{}",
        "\n\n@A,{}",
        "to,amount,memo\n@B,7,rent\n@A,{}",
        "to,amount,memo\n\n@A,{}",
        "to,amount,memo\n@B,7,\n@A,{},",
        "to,amount,reference\n@B,7\n@A,{}",
        "to,amount,reference\n@B,7.5,12\n@A,{},13",
        "to,amount,token\n@B,7,USDT\n@A,{},USDT",
        "to,amount,name\n@B,7,Bo\n@A,{}",
    ],
)
def test_an_unquoted_comma_that_spills_into_the_next_column_is_caught(text, amount):
    table = read(text.format(amount))
    assert (3, "amount", "INVALID_AMOUNT") in faults(table)
    assert 3 not in rows(table)


def test_a_spill_is_reported_with_both_readings():
    [problem] = read("to,amount\n@A,1,000.50").problems
    assert "could be the amount 1000.5, or 1 and another column" in problem.message


def test_a_comma_in_an_earlier_cell_cannot_move_another_number_into_the_amount():
    assert faults(read("to,rate,amount,name\n@A,1,5,Al,Bo\n")) == [(2, "amount", "VALIDATION_ERROR")]


@pytest.mark.parametrize(
    "text",
    [
        "to,amount,reference\n@A,12,5\n@B,7.5,6",
        'to,amount,memo\n@A,"12",5\n@B,7.5,rent',
        "to,amount,memo\n@A,12,883921\n@B,7.5,rent",
        "to,amount,memo,token\n@A,12,5,USDT\n@B,7.5,rent,USDT",
        "amount,id,to\n12,5,@A\n7.5,x,@B",
    ],
)
def test_a_number_that_belongs_to_the_next_column_is_not_a_spill(text):
    assert amounts(read(text)) == ["12", "7.5"]


def test_a_full_column_of_numbers_after_whole_amounts_is_read_with_a_warning():
    table = read("to,amount,invoice\n@A,12,41\n@B,7,42")
    assert amounts(table) == ["12", "7"]
    assert table.warnings[0].startswith("In rows 2 and 3, the number after the amount was read as column C «invoice»")


@given(
    st.lists(st.integers(1, 10**13), min_size=1, max_size=4), st.sampled_from(["", ".", " ", "'"]), st.integers(0, 6)
)
def test_a_file_with_decimal_commas_is_never_misread(units, separator, decimals):
    values = [Decimal(count).scaleb(-decimals) for count in units]
    written = [f"{value:,f}".translate({ord(","): separator, ord("."): ","}) for value in values]
    table = read("".join(f"{A};{amount}\n" for amount in written))
    assert all("could mean" in problem.message for problem in table.problems)
    assert len(table.problems) + len(table.intent["steps"]) == len(values)
    for step in table.intent["steps"]:
        assert Decimal(step["params"]["amount"].split()[0]) == values[step["row"] - 1]

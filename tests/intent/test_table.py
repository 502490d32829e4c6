"""A table's shape: separators, headers, titles, totals, tokens and limits."""

from pathlib import Path

import pytest

from tests.support.tables import USDT, A, B, C, faults, paid, read, rows
from tronplan.errors import InputError
from tronplan.tron.address import Address
from tronplan.tron.crypto import address_of_key, sha256

CLEAN = [(A, "1250.5 USDT"), (B, "7 USDT")]


def test_a_table_becomes_an_intent_whose_steps_name_their_rows():
    table = read(f"recipient,amount,token,memo,reference\n@A,1.50,TRX,,\n@B,12.5,USDT,hi,INV-1\n@A,3,{C},,\n", None)
    assert (table.warnings, table.problems) == ([], [])
    second = {"to": B, "contract_address": "USDT", "amount": "12.5 USDT", "memo": "hi", "reference": "INV-1"}
    assert table.intent == {
        "max_in_flight": 100,
        "steps": [
            {"action": "transfer_trx", "params": {"to": A, "amount": "1.5 TRX"}, "row": 2},
            {"action": "transfer_trc20", "params": second, "row": 3},
            {"action": "transfer_trc20", "params": {"to": A, "contract_address": C, "amount": f"3 {C}"}, "row": 4},
        ],
    }


def test_the_example_is_clean_and_pays_sandbox_accounts():
    table = read((Path(__file__).parents[2] / "examples/payouts.csv").read_bytes(), None)
    accounts = [str(Address(address_of_key(sha256(f"tronplan sandbox {i}".encode())))) for i in (1, 2)]
    assert paid(table)[:2] == [(accounts[0], "120 USDT"), (accounts[1], "75.5 USDT")]
    assert table.warnings == []


@pytest.mark.parametrize(
    "text",
    [
        "recipient;amount\n@A;1250,5\n@B;7\n",
        "recipient\tamount\n@A\t1250.5\n@B\t7",
        "recipient|amount\n@A|1250.5\n@B|7",
        "sep=;\r\nto;amount\r\n@A;1.250,50\r\n@B;7,00\r\n",
        "\ufeffto,amount\r@A,1250.5\r@B,7\r",
        '"To","Amount"\n"@A","1,250.50"\n"@B","7"\n',
        ' to , amount \n "@A" , "1250.5" \n\u200b@B\u00a0,\u00a07\ufeff\n',
        "VALUE,Wallet Address\n1250.5,@A\n7,@B\n",
        "toAddress,payout_amount\n@A,1250.5\n@B,7\n",
        "Empfänger;Betrag;Währung\n@A;1 250,5;usdt\n@B;7;USDT (TRC20)\n",
        "No,Recipient,Email address,Wallet,Sum,Amount (EUR),Value date\n"
        "1,Al,a@b.c,@A,1250.5,9,2026-01-05\n2,Bo,,@B,7,6,\n",
        "From address,To,To pay\n@C,@A,1250.5\n@C,@B,7\n",
        "@A,1250.5\n@B,7\n",
        "1250,5;@A\n7;@B\n",
        "Al,@A,1250.5,USDT,05.01.2026\nBo,@B,7,USDT,06.01.2026\n",
        f"@A,1250.5,{USDT}\n@B,7,{USDT}\n",
        "\n,,\n,to,amount\n\n,@A,1250.5\n , ,\n,@B,7\n\n",
        "Payouts; March, 2026\nFrom wallet,@C\n\nto,amount\n@A,1250.5\n@B,7\n",
        "Wallet report,Total payout,\nto,amount,token\n@A,1250.5,USDT\n@B,7,USDT\n",
        "Team payouts 2026\n@A,1250.5\n@B,7\n",
        "to,amount\n@A,1250.5\nTO,AMOUNT\n# second batch\n@B,7\nPrepared on 5 March\n",
        "to,amount\n@A,1250.5 USDT\n@B,7usdt\n",
        "to,amount\n@A,1250.5,\n@B,7,\n",
    ],
)
def test_a_file_as_people_save_it_pays_what_a_clean_one_pays(text):
    assert paid(read(text)) == CLEAN


def test_rows_are_numbered_as_a_spreadsheet_shows_them():
    table = read('sep=,\nTitle\n\nto,amount,memo\n@A,1,"two\r\nlines"\n\n@B,2,\n')
    assert rows(table) == [4, 6]
    assert table.intent["steps"][0]["params"]["memo"] == "two\nlines"
    assert table.warnings == ["Skipped row 1 «Title»: no payment there."]


def test_all_bad_rows_are_reported_at_once_and_left_out():
    table = read(f"to,amount\n{A[:-1]}x,1\n@A,abc\n@B,2\n0x{'1' * 40},0\n@C,-3\n,4\n@C,\nBob,\n")
    assert rows(table) == [4]
    assert faults(table) == [
        (2, "recipient", "INVALID_ADDRESS"),
        (3, "amount", "INVALID_AMOUNT"),
        (5, "recipient", "INVALID_ADDRESS"),
        (5, "amount", "INVALID_AMOUNT"),
        (6, "amount", "INVALID_AMOUNT"),
        (7, "recipient", "INVALID_ADDRESS"),
        (8, "amount", "INVALID_AMOUNT"),
        (9, "recipient", "INVALID_ADDRESS"),
        (9, "amount", "INVALID_AMOUNT"),
    ]


@pytest.mark.parametrize(
    "first",
    [f"{A[:-1]}x,5", f"{A[:9]},5", f"{A[1:]},5", f"{A[:9]},", "@A-5", "Bob,5", ",5", "no address yet,5,USDT", "Bob,-5"],
)
def test_a_bad_first_row_is_not_taken_for_a_title_or_a_header(first):
    table = read(f"{first}\n@B,7\n")
    assert faults(table)[0] == (1, "recipient", "INVALID_ADDRESS")
    assert rows(table) == [2]


def test_a_payment_above_the_header_is_not_taken_for_a_title():
    assert faults(read("@A,5\nto,amount\n@B,7\n")) == [(1, "recipient", "VALIDATION_ERROR")]


def test_repeated_rows_are_each_paid_with_a_warning():
    table = read("to,amount\n@A,5\n@B,5\n@A,5.00\n@A,6\n")
    assert len(paid(table)) == 4
    assert table.warnings == [f"Rows 2 and 4 repeat the same payment, 5 USDT to {A}; each is paid."]


@pytest.mark.parametrize("total", ["Total,1257.5,", ',"1,257.50",Grand total:', "TOTAL (USDT),1257.5 USDT,"])
def test_a_total_that_matches_is_skipped_with_a_warning(total):
    table = read(f"to,amount,name\n@A,1250.5,Al\n@B,7,Bo\n{total}\n")
    assert paid(table) == CLEAN
    assert "Skipped row 4: a total is not paid." in table.warnings


def test_subtotals_and_totals_by_token_are_checked_too():
    text = "to,amount,token\n@A,1,TRX\n@B,2,USDT\nSubtotal,3,\n@C,4,TRX\nSubtotal,4,\nTotal,5,TRX\nTotal USDT,2,\n"
    assert len(paid(read(text, None))) == 3


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("Total,11,", "this total says 11, but the payments add up to 10"),
        (",10,", "the recipient is missing"),
        (",10,Total Logistics", "the recipient is missing"),
    ],
)
def test_an_amount_with_no_recipient_is_a_problem_unless_it_is_plainly_a_matching_total(last, message):
    [problem] = read(f"to,amount,name\n@A,5,Al\n@B,5,Bo\n{last}\n").problems
    assert problem.row == 4 and problem.message.startswith(message)


@pytest.mark.parametrize("header", ["to,amount,note\n", "to,amount,Comment\n", "to,amount,Description\n", ""])
def test_a_note_is_never_published_as_a_memo(header):
    table = read(f"{header}@A,5,late again\n")
    assert table.intent["steps"][0]["params"] == {"to": A, "contract_address": "USDT", "amount": "5 USDT"}
    assert "Ignored column C" in table.warnings[0] and 'called "memo"' in table.warnings[0]


@pytest.mark.parametrize(
    ("header", "cells", "label"),
    [
        ("Name,wallet,amount", "Zoë  Müller,@A,5", "Zoë Müller"),
        ("Recipient,Wallet,Amount", "Ali Khan,@A,5", "Ali Khan"),
        ("Company,Payee's name,address,amount", "Acme,Ali,@A,5", "Ali"),
        ("First name,LastName,to,amount", "Ali,Khan,@A,5", "Ali Khan"),
        ("Employee,Employee name,to,amount", "1041,Ali,@A,5", "Ali"),
        ("name,recipient,amount,label", "Ali,@A,5,Rent", "Rent"),
        ("name,to,amount", f"{'é' * 900},@A,5", f"{'é' * 199}…"),
        ("Token name,Project name,Sender name,to,amount", "USDT,Apollo,Bo,@A,5", None),
        ("payee,amount", "@A,5", None),
    ],
)
def test_a_column_of_names_becomes_a_private_label(header, cells, label):
    table = read(f"{header}\n{cells}\n")
    params = {"to": A, "contract_address": "USDT", "amount": "5 USDT"} | ({"label": label} if label else {})
    assert [step["params"] for step in table.intent["steps"]] == [params]


def test_a_memo_and_a_reference_keep_their_text():
    table = read("Invoice No.;to;amount;Memo\n007;@A;5; 👩\u200d💻  café, =1+1 \n")
    params = table.intent["steps"][0]["params"]
    assert (params["reference"], params["memo"]) == ("007", "👩\u200d💻  café, =1+1")


@pytest.mark.parametrize("text", ["to,Amount (TRX)\n@A,5", "to,TRX\n@A,5", "to,amount\n@A,TRX 5", "@A,5,trx"])
def test_the_file_can_name_the_token_in_any_of_its_places(text):
    assert paid(read(text, None)) == [(A, "5 TRX")]


def test_the_token_option_does_not_overrule_a_row():
    table = read("to,amount,token\n@A,5,TRX\n@B,7,USDT\n", "usdt")
    assert paid(table) == [(A, "5 TRX"), (B, "7 USDT")]
    assert table.warnings == ["--token USDT does not apply to row 2, where another token is named."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("to,Amount (USDT),token\n@A,5,TRX", "column C says TRX and the header says USDT"),
        ("to,amount,token\n@A,5 TRX,USDT", "column C says USDT and the amount says TRX"),
        ("@A,5,USDC", "«USDC» is not one of this network's tokens"),
        ("@A,5,JST", "«JST» is not one of this network's tokens"),
    ],
)
def test_a_row_whose_token_is_in_doubt_is_a_problem(text, message):
    [problem] = read(text).problems
    assert problem.field == "token" and problem.message.startswith(message)


@pytest.mark.parametrize(
    ("text", "token", "message"),
    [
        ("to,amount\n@A,5\n@B,7", None, "no token is named"),
        ("to,amount\n@A,5", "DOGE", "«DOGE» is not one of this network's tokens"),
        ("to,Amount (TRX)\n@A,5", "USDT", "--token says USDT, but the table pays only in TRX"),
        ("to,amount,kind\n@A,5,TRX", "USDT", "«TRX» in column C «kind» may mean another coin"),
        ("to,amount,value\n@A,5,6", "USDT", "B «amount» and C «value» could each be the amount"),
        ("to,Gross amount,Net amount\n@A,6,5", "USDT", "could each be the amount"),
        ("address,new address,amount\n@A,@B,5", "USDT", "could each be the recipient"),
        ("1,@A,5\n2,@B,7", "USDT", "columns A and C could each be the amount"),
        ("1,@A,5k\n2,@B,7k", "USDT", "columns A and C could each be the amount"),
        ("@A,@B,5", "USDT", "columns A and B could each be the recipient"),
        ("to,amount_sun\n@A,5000000", "TRX", "may not be the amount to pay in whole tokens"),
        ("to,Amount (EUR)\n@A,5", "USDT", "may not be the amount to pay in whole tokens"),
        ("wallet,balance\n@A,5", "USDT", "row 1 .* is neither a payment nor a header"),
        ('to,amount,memo\n@A,5,"oops\n@B,7,x\n', "USDT", "row 2 opens a quote"),
        ("@A/5\n@B/7", "USDT", "set apart by commas, semicolons or tabs"),
        ("to,amount\n", "USDT", "no payments"),
        ("\n \n", "USDT", "empty"),
        (f"to,amount,memo\n{A},5,café".encode("cp1252"), "USDT", r'not UTF-8 text \(line 2\); save it as "CSV UTF-8"'),
        (f"{A},5".encode("utf-16"), "USDT", "not UTF-8"),
        (f"{A},5".encode("utf-16-le"), "USDT", "not UTF-8"),
    ],
)
def test_a_fault_of_the_whole_file_names_its_cause(text, token, message):
    with pytest.raises(InputError, match=message):
        read(text, token)


def test_text_from_the_file_cannot_steer_a_terminal():
    table = read("\x1b[2Jtitle\nto,amount,token,\x1b[1mx\n\x1b[31m,\x1b[31m,\x1b[31m,\n@A,1,USDT,y\n")
    assert (len(table.problems), len(table.warnings)) == (3, 2)
    assert "\x1b" not in "".join([*table.warnings, *map(str, table.problems)])


def test_ten_thousand_payments_are_read():
    assert len(paid(read("to,amount\n" + "@A,1\n" * 10_000))) == 10_000


@pytest.mark.parametrize(
    "make",
    [
        lambda: "@A,1\n" * 10_001,
        lambda: "@A,1\n" * 200_000,
        lambda: b" " * (8 * 2**20 + 1),
        lambda: "@A" + ",1" * 300,
        lambda: ("@A" + ",1" * 200 + "\n") * 2_500,
    ],
    ids=["payments", "rows", "bytes", "columns", "cells"],
)
def test_a_table_past_a_limit_is_refused(make):
    with pytest.raises(InputError) as caught:
        read(make())
    assert caught.value.error == "LIMIT_EXCEEDED"


def test_only_the_table_suffixes_are_read_in_any_case():
    assert paid(read("@A\t1250.5\n@B\t7", suffix=".TSV")) == CLEAN
    with pytest.raises(InputError, match=r"\.csv, \.tsv, \.txt or \.xlsx"):
        read("@A,5", suffix=".xls")

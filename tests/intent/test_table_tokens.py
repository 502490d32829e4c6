"""A row is paid in the token and on the chain that the file means, or not at all."""

import pytest

from tests.support.tables import USDT, A, B, C, paid, read
from tronplan.errors import InputError

MIXED = [(A, "21.5 USDT"), (B, "300 TRX")]


def refusal(text, token):
    try:
        table = read(text, token)
    except InputError as error:
        return error.message
    assert table.problems, table.intent
    return "\n".join(map(str, table.problems))


@pytest.mark.parametrize("token", [None, "USDT"])
@pytest.mark.parametrize(
    "text",
    [
        "cryptoAddress,cryptoCurrency,amount\n@A,TRON_USDT,21.5\n@B,TRX,300",
        "CRYPTOADDRESS,CRYPTOCURRENCY,AMOUNT\n@A,TRON_USDT,21.5\n@B,TRX,300",
        f"token_type,token_address,receiver,amount,id\ntrc20,{USDT},@A,21.5,\nnative,,@B,300,",
        f"trc20,{USDT},@A,21.5\nnative,,@B,300",
        'Ticker (check Tickers template for the right one),Wallet Address,"ExtraId (memo, destination tag, etc.)",'
        "Amount in crypto (6 decimals only!),Fiat amount,Fiat currency,Payout description\n"
        "usdttrc20,@A,,21.5,21.5,USD,March\ntrx,@B,,300,,,",
        "Amount,Address,Coin,Network\n21.5,@A,USDT,TRX\n300,@B,TRX,TRC20",
        "amount,currency,network,address\n21.5,USDT,tron,@A\n300,TRX,TRON (TRC20),@B",
        "address,amount,to_currency\n@A,21.5,USDT.TRC20\n@B,300,TRX-tron",
        "Wallet,Amount,Payment currency,Fee currency\n@A,21.5,Tether USD (TRC-20),TRX\n@B,300,Tron (TRX),TRX",
        "to,amount,token,name\n@A,21.5,Tether,Sol\n@B,300,native,Ada",
        'to,amount,token,message\n@A,21.5,USDT,"«ERC20: transfer amount exceeds balance»"\n@B,300,TRX,',
        "@A,21.5,USDT,TRC20\n@B,300,TRX,TRON",
        "to,amount\n@A,21.5 (USDT-TRC20)\n@B,300trx",
        "@A 21.5 USDT\n@B=300 TRX",
        "@A:21.5:USDT\n@B:300:TRX",
    ],
)
def test_the_layouts_of_payout_services_are_read(text, token):
    assert paid(read(text, token)) == MIXED


@pytest.mark.parametrize("token", [None, "USDT"])
@pytest.mark.parametrize("header", ["kind", "Source currency", "note", "memo", "Recipient type", ""])
@pytest.mark.parametrize(
    "cells",
    ["TRON_USDT|TRX", "Tether|Tron", "trc20|native", "trc20|", f"{USDT}|", "usdttrc20|", "BTC|ETH", "|300 trx"],
)
def test_the_option_is_neither_applied_nor_advised_while_a_column_may_name_coins(header, cells, token):
    first, second = cells.split("|")
    message = refusal(f"to,name,amount,{header}\n@A,Al,21.5,{first}\n@B,Bo,300.5,{second}", token)
    assert "column D" in message and "--token" not in message


@pytest.mark.parametrize("token", [None, "USDT"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"token_address,receiver,amount\n{USDT},@A,5\n,@B,7", "column A «token_address» names no token"),
        ("token_address,receiver,amount\n,@B,7", "may mean TRX"),
        (f"token_type,token_address,receiver,amount\ntrc20,,@B,7\ntrc20,{USDT},@A,5", "column B «token_address»"),
        ("to,amount,token\n@A,5,USDT\n@B,7,", "may mean TRX"),
        ("to,amount,token\n@A,5,TRX\n@B,7,\n@C,1,USDT", "may mean TRX"),
        (f"{USDT},@A,5\n,@B,7", "may mean TRX"),
        (f"to,amount,what\n@A,5,{C}\n@B,7,", "column C «what»"),
        ("to,amount,what\n@A,5,WBT\n@B,7,KLV", "column C «what»"),
        ("to,amount,is_native\n@A,5,false\n@B,7,true", "column C «is_native»"),
        ("to,amount,network\n@A,5,TRX", "«TRX» in column C"),
        ("to,amount,network\n@A,5,TRC20\n@B,7,TRON", "column C «network»"),
        ("to,amount,asset_id\n@A,5,1002000", "column C «asset_id»"),
        ("to,amount,pay as\n@A,5,xmr\n@B,7,ada", "column C «pay as»"),
        ("to,amount,x\n@A,5,sTRX", "column C «x»"),
        ("to,amount,token,Amount currency\n@A,5,USDT,EUR", "«EUR» is not one"),
        (f"Token,{C}\nto,amount\n@A,5", "row 1 («Token"),
        ("Currency: EUR\nto,amount\n@A,5", "row 1 («Currency: EUR»)"),
        ("to,Amount (USDT)\n@A,5\nTRX payouts\n@B,7", "row 3 («TRX payouts»)"),
        ("TRX payouts\nto,amount\n@A,5", "«TRX payouts»"),
        ("@A 5\n# in TRX\n@B 7", "«# in TRX»"),
        ("to,Amount (TRON)\n@A,5", "column B"),
        ("to,USDC\n@A,5", "column B «USDC»"),
        ("to,amount,currency,source_currency\n@A,5,USDT,EUR", "«EUR» in column D"),
        ("to,Amount (USDT),kind\n@A,5,USDT\n@B,7,TRX", "«TRX» in column C"),
        ("token_type,token,to,amount\nnative,USDT,@A,5", "column A says TRX and column B says USDT"),
        ("token_type,token,to,amount\ntrc20,TRX,@A,5", "means a token"),
    ],
)
def test_a_token_in_doubt_is_refused_with_its_place(text, cause, token):
    message = refusal(text, token)
    assert cause in message and "--token" not in message


@pytest.mark.parametrize(("amount", "token"), [("amount", None), ("amount", "USDT"), ("amount USDT", None)])
@pytest.mark.parametrize(
    ("title", "header", "first", "second"),
    [
        ("", "type", "UsdtTransfer", "TrxTransfer"),
        ("", "type", "UsdtTransfer", "Transfer"),
        ("", "type", "trc20_transfer", "native_transfer"),
        ("", "type", "TriggerSmartContract", "TransferContract"),
        *(("", "note", "x", text) for text in ("sendtrx", "TRX转账", "\uff34\uff32\uff38", "NATIVEPAY", "payInEth")),
        ("", "reference", "", "TRX payout"),
        ("", "coin", "USDT", "Tron"),
        ("", "token_address", USDT, ""),
        ("", "paid with", C, C),
        *(("", header, "sundog", "sundog") for header in ("paid in", "sym")),
        *(("", header, "yes", "no") for header in ("TRC20", "is_trc20", "isToken", "is USDT")),
        *(("", header, "", "") for header in ("TRC20 contract address (empty for TRX)", "token id", "currency")),
        ("", "decimals", "six", "six"),
        *((title, "", "", "") for title in ("12月TRX打款清单", "Native coin payouts", "Tron coin payouts")),
        *((title, "", "", "") for title in ("Amounts in EUR", "USDT payouts in KES", "Token: Sundog", "Unit: sun")),
    ],
)
def test_any_sign_of_another_coin_stops_one_token_for_the_file(title, header, first, second, amount, token):
    message = refusal(f"{title}\nto,{amount},{header}\n@A,21.5,{first}\n@B,300,{second}", token)
    assert (title or "column C") in message and "--token" not in message


@pytest.mark.parametrize(
    ("text", "token"),
    [
        ("to,amount,token\n@A,300,TRX\n@B,200,", "USDT"),
        ("to,amount,token\n@A,300,USDT\n@B,200,", "TRX"),
        ("@A 300 TRX\n@B 200\n@C 5 USDT", "USDT"),
    ],
)
def test_a_blank_that_may_mean_as_above_is_not_filled(text, token):
    table = read(text, token)
    assert [problem.field for problem in table.problems] == ["token"]
    assert B not in str(table.intent)


@pytest.mark.parametrize("header", ["fiat", "amount in", "price currency", "paid in", "Fiat currency"])
@pytest.mark.parametrize("unit", ["EUR", "KES", "$"])
def test_an_amount_in_another_unit_is_not_paid_as_coins(header, unit):
    assert f"«{unit}» in column C" in refusal(f"address,amount,{header},coin\n@B,300,{unit},TRX", None)


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("network", "Nile", "Shasta"),
        ("network", "TRON Nile testnet", "sandbox"),
        ("affiliate network", "Admitad", "CJ"),
        *((header, "Solana", "Polygon") for header in ("name", "project")),
        ("vendor", "Base", "ACME"),
        ("degree", "BSc", "BSc"),
        *((header, "ERC20 audit on Ethereum", "USDT") for header in ("note", "memo", "reference")),
        ("local currency", "PHP", "EUR"),
        ("based in", "USA", "GBR"),
        ("payment", "DUE", "DUE"),
    ],
)
def test_a_row_that_names_its_token_is_believed(header, first, second):
    assert paid(read(f"address,amount,token,{header}\n@A,21.5,USDT,{first}\n@B,300,TRX,{second}", None)) == MIXED


@pytest.mark.parametrize("unit", ["", " TRX"])
@pytest.mark.parametrize(
    "header",
    ["account amount_sun", "Payee Amount (sun)", "tron_address amount_eur", "Payee EUR", "account=raw", "who value_x"],
)
def test_the_header_of_a_list_keeps_its_unit(header, unit):
    with pytest.raises(InputError, match="column B"):
        read(f"{header}\n@A 12000000{unit}\n@B 7000000{unit}", "TRX")


def test_the_unit_of_a_list_counts_in_the_first_column_and_in_a_comment():
    assert "column A «amount_sun»" in refusal("amount_sun address\n12000000 @A", "TRX")
    assert "row 1" in refusal("# TRX amounts in sun\n@A 12000000", "TRX")


def test_the_option_is_not_advised_if_other_rows_name_their_tokens():
    assert "--token" not in refusal("to,amount\n@A,5 USDT\n@B,7", None)
    assert "--token" not in refusal("to,amount,token\n@A,5,TRX\n@B,7,", None)


@pytest.mark.parametrize(
    "text",
    [
        "to,amount,token,network\n@A,5,USDT,ERC20",
        "to,amount,token,chain\n@A,5,USDT,Aptos",
        "to,amount,token,chain id\n@A,5,USDT,56",
        "to,amount,network\n@A,5,ETH",
        "to,amount,token,via\n@A,5,USDT,BNB Smart Chain (BEP20)",
        "to,amount,token,via\n@A,5,USDT,Aptos\n@B,7,USDT,Tron",
        "to,amount,note\n@A,5,please send as ERC-20",
        "to,amount,token\n@A,5,usdterc20",
        "to,amount,token\n@A,5,USDT-mainnet",
        "to,amount\n@A,5 USDT BEP20",
        "to,Amount (USDT ERC20)\n@A,5",
        f"token_type,token_address,receiver,amount\nerc20,{USDT},@A,5",
        "to,amount,note\n@A,5,send on Ethereum",
        "to,amount,token,method\n@A,5,USDT,USDT (Polygon PoS)",
        "to,amount,token,Destination network\n@A,5,USDT,Aptos",
        "@A,5,USDT,Polygon",
        "@A,5,USDT,SOL",
    ],
)
def test_a_row_for_another_chain_is_not_paid(text):
    assert "--token" not in refusal(text, "USDT")


@pytest.mark.parametrize(
    "text",
    [
        "to,amount,network\n@A,5,TRON\n@B,7,Tron (TRC20)",
        "to,amount,type\n@A,5,TRC20\n@B,7,trc20",
        "TRX address,amount,name,status,country,from\n@A,5,Dai,NEW,GBR,@C\n@B,7,Bo,NEW,USA,@C",
        "USDT payouts\nto,amount,note,reference,Business unit\n@A,5,USDT bonus,R-1,Sales\n@B,7,Armstrong,,Sales",
        "Amounts in USDT (TRC20) on Tron\nto,amount,Fee (TRX),Value (EUR)\n@A,5,1,4\n@B,7 USDT,1,6",
        "to,amount,method\n@A,5,Alternative electronics\n@B,7,Entrepreneur",
    ],
)
def test_the_option_applies_if_nothing_speaks_against_it(text):
    assert paid(read(text)) == [(A, "5 USDT"), (B, "7 USDT")]


@pytest.mark.parametrize(
    ("text", "advice", "old", "new"),
    [
        ("to,amount,kind\n@A,21.5,Tether\n@B,300,trx", 'called "token"', "kind", "token"),
        (f"token_address,to,amount\n{USDT},@A,21.5\n,@B,300", "write the token", "\n,", "\nTRX,"),
        ("to,amount,note\n@A,21.5 USDT,\n@B,300,in TRX", "after the amount", "300", "300 TRX"),
        ("recipient,x,amount\nAl,@A,21.5 USDT\nBo,@B,300 TRX", "column B «x» does; if those", ",x,", ",address,"),
        ("who,owed\n@A,21.5 USDT\n@B,300 TRX", 'column B «owed» "amount"', "who,owed", "recipient,amount"),
    ],
)
def test_the_advice_works(text, advice, old, new):
    assert advice in refusal(text, None)
    assert paid(read(text.replace(old, new), None)) == MIXED


@pytest.mark.parametrize(
    "text",
    [
        *(f"@A{mark}12\n@B{mark}7.25\n" for mark in (",", ", ", " ", "   ", "\t", "=", " = ", ";", ":", ": ")),
        "@A 12\r\n@B=7.25",
        "@A,12\n@B;7,25",
        "@A\t12\n@B,7.25",
        "12 @A\n7.25 @B",
        "Team payouts\nTRON wallet amount\n@A 12\n@B 7.25",
        "address amount\n# March 2026\n@A 12,\n\n@B 7,25\nTotal 19.25",
    ],
)
def test_a_plain_list_is_read_with_any_mark(text):
    assert paid(read(text, suffix=".txt")) == [(A, "12 USDT"), (B, "7.25 USDT")]


@pytest.mark.parametrize(
    "line",
    ["@B 12 500", "@B 1,250", "@B 1.250", "@B 5 million", "@B -5", "@B", "Bob 5", f"{B[:9]} 5", "@B 5 @C 7", "Total 9"],
)
@pytest.mark.parametrize("text", ["@A 3\n{}", "{}\n@A 3"])
def test_a_doubtful_line_of_a_list_is_neither_paid_nor_skipped(text, line):
    assert refusal(text.format(line), "USDT")


def test_a_cut_address_in_a_list_is_not_skipped_for_its_long_unit():
    assert B[:20] in refusal(f"@A 12 USDT\n{B[:20]} 7 USDT-TRC20", None)


def test_two_payments_on_one_line_are_not_read_as_one():
    assert "address stands outside" in refusal("@A,12 @B,7", "USDT")


def test_a_transactions_number_in_a_reference_is_no_coin():
    assert paid(read("to,amount,reference\n@A,5,TRX-001\n@B,7,trx2026/12", "USDT")) == [(A, "5 USDT"), (B, "7 USDT")]
    assert "column C" in refusal("to,amount,reference\n@A,5,TRX-001\n@B,7,in TRX", "USDT")

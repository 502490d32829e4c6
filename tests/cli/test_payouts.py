"""A payout table that stops part-way, from the file to the last row paid."""

import json
import threading
from decimal import Decimal

import pytest

from tests.support.proxy import Proxy
from tests.support.stage import WALLET, intent, send_usdt, step, stranger
from tronplan.config.sandbox_accounts import MARKET_MAKER, USDT, account_address, account_key

ANN, BOB, CAT, DAN, EVE = map(stranger, range(5))
TABLE = f"""March payroll

recipient,amount,token,reference
{ANN},10,TRX,"=HYPERLINK(""http://127.0.0.1/"")"
{BOB},20,USDT,a;@SUM(A1)
{CAT},30,TRX,+1 555
{DAN},40,USDT,INV-4
"""


def move_usdt(stage, sender, to):
    stage.chain.call(account_key(sender), USDT, "transfer(address,uint256)", to, 1_000 * 10**6)


@pytest.fixture
def file(stage):
    """Just as its rows are sent, the wallet's USDT leaves by another hand."""
    lock, emptied = threading.Lock(), []

    def empty_the_wallet(request):
        with lock:
            emptied or emptied.append(move_usdt(stage, 0, account_address(MARKET_MAKER)))
        return request.forward()

    with Proxy(stage.sandbox) as proxy:
        proxy.on("broadcasthex", empty_the_wallet)
        stage.configure(url=proxy.url)
        (stage.home / "march.csv").write_text(TABLE)
        yield stage.home / "march.csv"


def balances(stage):
    trx = [stage.chain.trx_balance(payee) for payee in (ANN, CAT)]
    return [amount // 10**6 for amount in trx + [stage.chain.token_balance(USDT, payee) for payee in (BOB, DAN, EVE)]]


def test_a_stopped_payout_is_corrected_and_finished_with_nobody_paid_twice(stage, tronplan, file):
    stopped = tronplan("execute", file, "--yes", "--json")
    first_id = stopped.json["plan_id"]
    assert (stopped.code, stopped.json["status"]) == (1, "partial_execution")
    assert stopped.json["message"].startswith("Row 5") and balances(stage) == [10, 30, 0, 0, 0]
    move_usdt(stage, MARKET_MAKER, WALLET)

    file.write_text(TABLE.replace(str(BOB), str(EVE)))
    refused = tronplan("execute", file, "--yes")
    assert refused.code == 1 and "rows (4, 6" in refused.out and f"tronplan resume {first_id}" in refused.out
    assert "execute with --again" in refused.out
    refused_id = tronplan("status", "--json").json["plans"][0]["plan_id"]
    assert [row["paid"] for row in tronplan("status", refused_id, "--csv").rows[:3]] == ["unknown", "no", "unknown"]

    assert "row:5 or step:5" in tronplan("resume", first_id, "--skip", 5, "--yes").err
    assert "25 USDT" in tronplan("resume", first_id, "--change", "row:5.amount=25", "--yes").err
    resumed = tronplan("resume", first_id, "--change", f"row:5.to={EVE}", "--skip", "row:7", "--yes", "--json")
    assert resumed.code == 0 and balances(stage) == [10, 30, 0, 0, 20]

    report = tronplan("status", first_id, "--csv")
    assert [(row["row"], row["recipient"], row["paid"], row["status"]) for row in report.rows] == [
        ("4", str(ANN), "yes", "completed"),
        ("5", str(EVE), "yes", "completed"),
        ("6", str(CAT), "yes", "completed"),
        ("7", str(DAN), "no", "failed"),
    ]
    assert [stage.chain.receipt(row["tx_hash"]).succeeded for row in report.rows] == [True, True, True, False]
    runs = (tronplan("status", first_id, "--json").json, resumed.json)
    total_sun = sum(run["execution"]["total_cost_sun"] for run in runs)
    assert sum(Decimal(row["cost_trx"]) for row in report.rows) * 10**6 == total_sun
    references = ['\'=HYPERLINK("http://127.0.0.1/")', "a;'@SUM(A1)", "'+1 555", "INV-4"]
    assert [row["reference"] for row in report.rows] == references

    unpaid = tronplan("status", resumed.json["plan_id"], "--csv", "--unpaid")
    assert [row["row"] for row in unpaid.rows] == ["7"]
    (rest := stage.home / "rest.csv").write_text(unpaid.out)
    assert tronplan("execute", rest, "--yes").code == 0 and balances(stage) == [10, 30, 0, 40, 20]
    assert tronplan("status", first_id, "--csv", "--unpaid").rows == []
    rest.write_text(tronplan("status", first_id, "--csv").out)
    fed_back = tronplan("execute", rest, "--yes", "--again")
    assert fed_back.code == 2 and fed_back.err.count('"paid" column says') == 4


def test_every_row_of_a_plan_that_never_ran_is_unpaid(tronplan, tmp_path):
    (tmp_path / "march.csv").write_text(TABLE.replace(",20,", ",2000,"))
    plan_id = tronplan("simulate", tmp_path / "march.csv", "--json").json["plan_id"]
    rows = tronplan("status", plan_id, "--csv", "--unpaid", "--json").json["rows"]
    assert [(row["row"], row["amount"], row["token"]) for row in rows] == [
        (4, "10", "TRX"),
        (5, "2000", "USDT"),
        (6, "30", "TRX"),
        (7, "40", "USDT"),
    ]


def test_an_unpaid_approval_is_never_read_back_as_a_payment_to_its_spender(stage, tronplan):
    document = intent(step("approve", token_address="USDT", spender=ANN, amount="9 USDT"), send_usdt(BOB, "1 USDT"))
    plan_id = tronplan("simulate", stage.file(document), "--json").json["plan_id"]
    unpaid = tronplan("status", plan_id, "--csv", "--unpaid")
    assert [(row["action"], row["recipient"]) for row in unpaid.rows] == [("approve", ""), ("transfer_trc20", str(BOB))]
    (rest := stage.home / "rest.csv").write_text(unpaid.out)
    refused = tronplan("execute", rest, "--yes")
    assert refused.code == 2 and "row 2, recipient" in refused.err and stage.chain.transactions_from(WALLET) == []


def planned(tronplan, *arguments, stdin=""):
    plan_id = tronplan("simulate", *arguments, "--json", stdin=stdin.encode()).json["plan_id"]
    return [(row["recipient"], row["amount"], row["token"]) for row in tronplan("status", plan_id, "--csv").rows]


def test_a_column_of_coins_is_paid_as_it_says_whatever_the_option(stage, tronplan):
    (file := stage.home / "coins.csv").write_text(
        f"cryptoAddress,cryptoCurrency,amount\n{BOB},TRON_USDT,21\n{ANN},TRX,300\n"
    )
    assert tronplan("execute", file, "--token", "USDT", "--yes").code == 0
    assert balances(stage) == [300, 0, 21, 0, 0] and stage.chain.token_balance(USDT, ANN) == 0


def test_a_text_file_or_standard_input_may_hold_a_list_or_an_intent(tronplan, tmp_path):
    text, payments = f"{ANN} 12\n{BOB}=7.25\n", [(str(ANN), "12", "USDT"), (str(BOB), "7.25", "USDT")]
    (file := tmp_path / "list.txt").write_text(text)
    assert planned(tronplan, file, "--token", "USDT") == payments
    assert planned(tronplan, "-", "--token", "USDT", stdin=text) == payments
    file.write_text(json.dumps(intent(send_usdt(ANN, "12 USDT"))), encoding="utf-8-sig")
    assert planned(tronplan, file) == payments[:1]


@pytest.mark.parametrize("document", [[{str(ANN): "12"}], {str(ANN): 12}, [[str(ANN), 12]]])
def test_payees_in_json_are_pointed_to_payout_tables(tronplan, document):
    refused = tronplan("simulate", "-", "--token", "USDT", "--json", stdin=json.dumps(document).encode())
    assert refused.code == 2 and "the address, the amount and the token, with commas" in refused.json["remedy"]
    assert planned(tronplan, "-", stdin=f"{ANN},12,USDT") == [(str(ANN), "12", "USDT")]

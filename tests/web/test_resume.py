"""Resuming from the page, where it goes wrong. The way through is in test_on_a_phone.py."""

import csv
import html
import re

import pytest

from tests.contracts import MAKER_KEY
from tests.support.proxy import Proxy, lose_request
from tests.support.stage import HOLDER, NON_HOLDER, WALLET, WatchfulSigner, intent, send_trx, send_usdt, stranger, swap
from tests.web.site import POLICY, open_site, words
from tronplan.config.sandbox_accounts import USDT
from tronplan.operations import plans
from tronplan.web.advice import advice, reworded

ACTIVATION_FEE = "getCreateNewAccountFeeInSystemContract"


def run_to_its_end(site, operator, page):
    path = operator.press(page, "Approve and run").url.path
    site.finish(path)
    return path


def stopped_by_its_cap(site, stage, *steps, **options):
    """The chain's fees rise after the review, so it stops with nothing sent."""
    plan, operator = site.plan(intent(*steps, **options)), site.operator()
    stage.sandbox.set_parameter(ACTIVATION_FEE, 9_000_000)
    run_to_its_end(site, operator, operator.get(plan))
    stage.chain.wait_until(lambda: site.status(plan).execution.final, "the run to be final")
    return plan, operator


def review(operator, plan, **fields):
    return operator.press_at(f"{plan}/resume?state=ended", **fields)


def test_the_cap_is_raised_on_the_page_and_the_policy_still_holds(stage):
    stage.configure(POLICY + 'max_per_plan = ["40 TRX", "40 USDT"]')
    with open_site() as site:
        steps = send_trx(stranger(1), "6 TRX"), send_usdt(HOLDER, "2 USDT")
        plan, operator = stopped_by_its_cap(site, stage, *steps, max_cost_trx=9)
        held = stage.chain.token_balance(USDT, HOLDER)
        page = words(operator.get(plan))
        assert "above its cap on fees of 9 TRX Raise the cap on fees" in page
        assert "Paid Nothing Owed 6 TRX and 2 USDT in 2 steps" in page
        assert "it is the 9 TRX that the stopped run left" in words(operator.get(f"{plan}/resume"))

        for fields, cause in [
            ({}, "above its cap on fees of 9 TRX"),
            ({"cap": "lots"}, "Cap on fees:"),
            ({"cap": "20", "amount.2": "41"}, "the limit for a plan is 40 USDT"),
            ({"cap": "20", "skip.1": "on", "amount.2": "5000"}, "Step 2 : Needs 5000 USDT"),
            ({"cap": "20", "skip.1": "on", "amount.2": "1,500"}, "Step 2 : Amount:"),
            ({"cap": "20", "amount.2": "3 TRX"}, "this step's token is USDT"),
            ({"cap": "20", "to.1": '"><b>'}, "Step 1 : Recipient:"),
            ({"skip.1": "on", "skip.2": "on"}, "no step left to do"),
        ]:
            answer = review(operator, plan, **fields)
            assert (answer.status_code, cause in words(answer, "refusal")) == (400, True), words(answer, "refusal")
            assert all(f'value="{text}"' in html.unescape(answer.text) for text in fields.values() if text != "on")
            assert "<b>" not in answer.text
        assert stage.chain.transactions_from(WALLET) == []

        # The policy would let this through, and still it waits for the button.
        small = review(operator, plan, cap="20", **{"skip.1": "on"})
        assert "Leaves the wallet 2 USDT" in words(small)
        assert "See the run that it would have continued" in words(operator.press(small, "Reject"))
        changes = {"plan_id": plan.rpartition("/")[2], "max_cost_trx": 20, "changes": {"2": {"memo": "4711"}}}
        by_agent = site.call(plans.resume_intent, site.service, changes)
        assert "4711" in words(operator.get(f"/plans/{by_agent.plan_id}"), "changes")
        whole = review(operator, plan, cap="20", **{"amount.2": "3"})
        assert "Cap on fees 20 TRX" in words(whole, "cost")
        run_to_its_end(site, operator, whole)

        assert "Paid 6 TRX and 3 USDT in 2 steps" in words(operator.get(plan), "progress")
        assert operator.get(f"{plan}/resume").url.path == plan
        assert stage.chain.token_balance(USDT, HOLDER) == held + 3_000_000
        assert stage.chain.trx_balance(stranger(1)) == 6_000_000


def test_a_review_lists_a_derived_amount_only_if_it_was_corrected(stage):
    half = send_usdt(HOLDER, {"from_step": 1, "percent": 40})
    steps = swap("TRX", "USDT", "100 TRX"), send_usdt(HOLDER, "all"), swap("TRX", "USDT", "99 TRX"), half, half
    # The whole balance rises too far above what was planned, so the run stops after its swap.
    gift = (MAKER_KEY, USDT, "transfer(address,uint256)", WALLET, 10**11)
    with stage.client(signer=WatchfulSigner(before_1=lambda: stage.chain.call(*gift))) as client:
        run = client.execute(intent(*steps, resource_strategy="no_resources", confirmation="solidified"))
    assert run.execution.completed_steps == 1

    with open_site() as site:
        page = review(site.operator(), f"/plans/{run.plan_id}", **{"amount.2": "1", "amount.5": "2"})

    assert re.findall(r"(\d) Send (\S+) USDT", words(page, "changes")) == [("2", "1"), ("5", "2")]


def test_a_row_that_another_payout_has_paid_is_left_out_whatever_the_form_says(site, stage):
    paid, owed = send_trx(stranger(1), "6 TRX") | {"row": 2}, send_trx(stranger(2), "7 TRX", label="=1+1") | {"row": 3}
    plan, operator = stopped_by_its_cap(site, stage, paid, owed)
    other = run_to_its_end(site, operator, operator.get(site.plan(intent(paid))))

    page = operator.get(plan)
    assert "May be paid 6 TRX in 1 step Owed 7 TRX in 1 step" in words(page, "progress")
    assert f'href="{other}">Another payout' in page.text
    for show, expected in (("all", [("2", "unknown", ""), ("3", "no", "'=1+1")]), ("unpaid", [("3", "no", "'=1+1")])):
        rows = csv.DictReader(operator.get(f"{plan}/report.csv?show={show}").content.decode("utf-8-sig").splitlines())
        assert [(row["row"], row["paid"], row["label"]) for row in rows] == expected
    run_to_its_end(site, operator, review(operator, plan, **{"amount.1": "6"}))

    assert [stage.chain.trx_balance(stranger(n)) for n in (1, 2)] == [6_000_000, 7_000_000]


def test_a_run_whose_outcome_is_unknown_cannot_be_resumed(stage):
    with Proxy(stage.url) as proxy:
        stage.configure(POLICY, url=proxy.url)
        with open_site() as site:
            plan, operator = (
                site.plan(intent(send_trx(HOLDER, "6 TRX"), send_trx(NON_HOLDER, "7 TRX"))),
                site.operator(),
            )
            stage.sandbox.miss_slots(10_000)
            proxy.on("broadcasthex", lose_request)
            operator.press(operator.get(plan), "Approve and run")
            stage.chain.wait_until(lambda: site.status(plan).status == "outcome_unknown", "the doubt")

            page = operator.press(operator.get(plan), "Yes, stop it")

            assert "Do not pay it in another way" in words(page)
            assert "You asked to stop it" in words(page)
            assert "Sent, not confirmed 6 TRX in 1 step Still to pay 7 TRX" in words(page, "progress")
            assert "/resume" not in page.text
            assert 'show=unpaid" download' not in page.text
            assert operator.get(f"{plan}/resume").url.path == plan
            assert review(operator, plan).status_code == operator.press_at(f"{plan}/resume").status_code == 409
            assert len(site.call(plans.list_intents, site.service, {}).plans) == 1


def test_what_was_typed_on_one_page_of_a_long_resume_is_kept_on_the_next(site, stage):
    plan, operator = stopped_by_its_cap(site, stage, *(send_trx(stranger(n), "1 TRX") for n in range(51)))

    page = operator.get(f"{plan}/resume", params={"steps": 2, "skip.3": "on", "amount.4": "2", "to.5": ""})

    assert re.findall(r'class="ordinal">(\d+)', page.text) == ["51"]
    kept = re.findall(r'type="hidden" name="(\w+\.\d+)" value="(\w*)"', page.text)
    assert kept == [("skip.3", "on"), ("amount.4", "2")]
    with open_site(read_only=True) as viewer:
        assert "nothing can be resumed here" in words(viewer.operator().get(plan), "decision")
        assert review(viewer.operator(), plan).status_code == 403


@pytest.mark.parametrize(
    ("remedy", "on_the_page"),
    [
        ("Add 1.5 USDT to the wallet. Then simulate again.", "Add 1.5 USDT to the wallet."),
        ("Nothing was sent. `simulate --trace` shows the calls that led here.", "Nothing was sent."),
        ("Nothing was spent. To pay only the rest, corrected: `tronplan resume plan_1`.", "Nothing was spent."),
        ("Try again; if it lasts, run `tronplan doctor`.", "Try again in a minute."),
        ('Add this step before it: {"action": "approve"}', ""),
    ],
)
def test_advice_asks_for_no_command(remedy, on_the_page):
    assert advice(remedy) == on_the_page


def test_a_better_route_is_named_with_no_advice_on_writing_steps():
    warning = 'It lacks the allowance: before the swap, approve 0 and then "needed", with "router" as the spender.'
    assert reworded(warning) == "It lacks the allowance, which only the plan's maker can add."


def test_a_strangers_words_cannot_hide_a_warning():
    warning = "Step 2: its reference '`tronplan x`' was paid by plan_1."
    assert reworded(warning) == warning

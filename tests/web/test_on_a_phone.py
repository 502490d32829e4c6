"""What an operator does with plans and runs who has only a phone. Chromium, on the site in this process."""

import csv
import re
from pathlib import Path

from playwright.sync_api import expect

from tests.support.stage import HOLDER, NON_HOLDER, WALLET, intent, send_trx, stranger
from tests.web.phone import badge, look, press, says, top


def tab(page, path):
    other = page.context.new_page()
    other.goto(path)
    return other


def test_a_stopped_run_is_resumed_with_corrections_and_no_row_is_paid_twice(phone, site, stage):
    payees = [stranger(n) for n in range(1, 7)]
    plan = site.plan(intent(*(send_trx(to, f"{n} TRX", label=f"Payee {n}") for n, to in enumerate(payees, 1))))
    phone.goto(plan)
    stage.sandbox.miss_slots(10_000)
    press(phone, "Approve and run")
    says(phone, "#progress", "Sent, not confirmed 1 TRX in 1 step Still to pay 20 TRX in 5 steps")

    assert top(phone, "#decision") < min(top(phone, "#steps"), 640)
    phone.get_by_text("Stop this run").click()
    press(phone, "Yes, stop it")
    expect(badge(phone)).to_have_text("Stopping")
    expect(phone.get_by_text("Stop this run")).to_have_count(0)
    stage.sandbox.miss_slots(0)
    expect(badge(phone)).to_have_text("Stopped")
    says(phone, "main", "Why it stopped Someone asked it to stop.")
    says(phone, "#progress", "Paid 1 TRX in 1 step Owed 20 TRX in 5 steps")
    phone.get_by_role("link", name="Unpaid 5").click()
    expect(phone.locator("#steps .ordinal")).to_have_text(list("23456"))
    with phone.expect_download() as download:
        phone.get_by_role("link", name="proved unpaid").click()
    unpaid = list(csv.DictReader(Path(download.value.path()).read_text().splitlines()))
    assert [(row["recipient"], row["amount"]) for row in unpaid] == [(str(payees[n]), str(n + 1)) for n in range(1, 6)]

    phone.get_by_role("link", name="Resume", exact=True).click()
    rival, late = tab(phone, f"{plan}/resume"), tab(phone, f"{plan}/resume")
    press(rival, "Review the rest")
    expect(rival.locator("h1")).to_have_text("Review this resume")
    third, fifth = (phone.get_by_role("group", name=f"Step {n}") for n in (3, 5))
    third.get_by_text("Leave out or correct").click()
    third.get_by_label("Leave it out").check()
    phone.get_by_role("searchbox").fill("payee 5")
    phone.get_by_role("searchbox").press("Enter")
    expect(phone.locator("#steps .ordinal")).to_have_text(["5"])
    fifth.get_by_text("Leave out or correct").click()
    fifth.get_by_label("Another recipient").fill(str(HOLDER)[:-1])
    fifth.get_by_label("Another amount, in TRX").fill("50")
    press(phone, "Review the rest")
    says(phone, "#refusal", "Step 5: Recipient:")
    look(phone)
    fifth.get_by_label("Another recipient").fill(f" {stranger(7)} ")
    press(phone, "Review the rest")

    says(phone, "#leaving", "Leaves the wallet 62 TRX")
    says(phone, "#changes", f"3 Left out: send 3 TRX to {payees[2]}")
    says(phone, "#changes", f"5 Send 50 TRX to {stranger(7)} Was: send 5 TRX to {payees[4]}")
    says(phone, "#decision", "is above the threshold of 5 TRX")
    phone.get_by_role("button", name="Approve and run").dblclick()
    press(rival, "Approve and run")
    says(rival, "main", "has been resumed already")
    press(late, "Review the rest")
    says(late, "main", "Nothing was done This run was resumed meanwhile.")
    expect(badge(phone)).to_have_text("Completed")

    phone.goto(plan)
    expect(badge(phone)).to_have_text("Completed")
    says(phone, "#progress", "Paid 63 TRX in 5 steps Left out, not paid 3 TRX in 1 step")
    expect(phone.locator("#steps .badge")).to_have_text(["Paid", "Paid", "Left out", "Paid", "Paid", "Paid"])
    says(phone, "#runs", "Resume 1 completed 4 steps")
    look(phone)
    sent = stage.chain.transactions_from(WALLET)
    assert phone.locator(".hash").all_inner_texts() == [each.transaction.txid.hex() for each in sent]
    assert [stage.chain.trx_balance(stranger(n)) // 10**6 for n in range(1, 8)] == [1, 2, 0, 4, 0, 6, 50]
    fees = f"{sum(each.receipt.fee_sun for each in sent) / 10**6:g} TRX"
    says(phone, "#cost", f"Fees {fees}")
    phone.goto(f"{plan}?find={payees[5]}")
    phone.get_by_role("link", name="Search all payments").click()
    phone.get_by_role("link", name="See it in its run").click()
    expect(phone.locator("#steps .ordinal")).to_have_text(["6"])
    phone.goto("/runs")
    expect(phone.locator("#runs li")).to_have_count(1)
    says(phone, "#runs", f"62 TRX of 63 TRX to 4 recipients Resumed once, with steps left out · fees {fees}")


def test_reject_in_an_old_tab_stops_nothing_and_a_rejection_reads_as_one(phone, site, stage):
    plan, rejected = (site.plan(intent(send_trx(to, "10 TRX"), send_trx(to, "1 TRX"))) for to in (HOLDER, NON_HOLDER))
    old_tab = tab(phone, plan)
    phone.goto(plan)
    stage.sandbox.miss_slots(10_000)
    press(phone, "Approve and run")
    says(phone, "#progress", "0 of 2 steps completed")

    press(old_tab, "Reject")

    says(old_tab, "main", "Nothing was done This plan was approved meanwhile, and is running.")
    stage.sandbox.miss_slots(0)
    assert site.finish(plan).status == "all_steps_completed"

    old_tab.goto(rejected)
    phone.goto(rejected)
    press(phone, "Reject")
    expect(badge(phone)).to_have_text("Rejected")
    says(phone, "#progress", re.compile(r"Rejected at \d{4}-\d\d-\d\d \d\d:\d\d UTC"))
    press(old_tab, "Approve and run")
    says(old_tab, "main", "This plan was rejected or withdrawn meanwhile.")
    phone.goto("/runs")
    expect(phone.locator("#runs .badge")).to_have_text(["Rejected", "Completed"])
    assert len(stage.chain.transactions_from(WALLET)) == 2

    order = site.rule(
        {
            "trigger": {"type": "schedule", "cron": "0 9 1 1 *"},
            "action": {"type": "execute_intent", "params": {"steps": [send_trx(HOLDER, "9 TRX")]}},
            "constraints": {"max_total_spend": ["100 TRX"]},
        }
    )
    for each in (old_tab, phone):
        each.goto(order)
    press(phone, "Approve")
    expect(badge(phone)).to_have_text("Active")
    press(old_tab, "Reject")
    says(old_tab, "main", "This standing order was approved meanwhile, and is active.")
    old_tab.get_by_role("link", name="See it as it is now").click()
    expect(badge(old_tab)).to_have_text("Active")


def test_a_long_plan_has_its_total_hazards_and_decision_first_and_can_be_searched(phone, site):
    rows = [send_trx(stranger(n), "1.5 TRX", label=f"Zoë {n}", reference=f"INV-{n % 30}") for n in range(59)]
    site.plan(intent(*rows, send_trx(stranger(59), "0.000025 TRX")))

    phone.reload()
    phone.get_by_role("link", name="Send 88.500025 TRX to 60 recipients").click()

    tops = [top(phone, each) for each in ("#leaving", "#warnings", "#steps")]
    approve = top(phone, "#decision button")
    assert tops[0] < tops[1] < approve < min(tops[2], 2 * 640)
    says(phone, "#warnings", "its reference 'INV-0' stands in step 1 too")
    says(phone, "#warnings", "Step 60")
    says(phone, "#warnings", "28 more warnings")
    for text, found in (("zoË 52", ["53"]), (str(stranger(55))[-12:], ["56"]), (" inv-28 ", ["29", "59"]), ("<b>", [])):
        phone.get_by_role("searchbox").fill(text)
        press(phone, "Find")
        expect(phone.locator("#steps .ordinal")).to_have_text(found)
        says(phone, "#leaving", "88.500025 TRX")
    look(phone)
    for path in phone.locator(".bar nav a").evaluate_all("links => links.map(link => link.pathname)"):
        look(phone, path)
